//! New alarms, and the channels that receive them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    ChannelId, DestinationId, JobId, JobTypeName, RaisedAlarm, RecipientsId, encode, hash_parts,
};

/// The name of the built-in channel that writes every alarm to the node's log.
pub const LOG_CHANNEL_NAME: &str = "log";

/// The cause of an alarm. The numbers are stored.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    strum::FromRepr,
    strum::Display,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[repr(i64)]
#[non_exhaustive]
pub enum AlarmKind {
    /// A job failed permanently.
    JobFailed = 1,
    /// A step has failed three consecutive times.
    StepFailing = 2,
    /// Jobs are due, but no live node can run them.
    NoNode = 3,
    /// A node stopped sending heartbeats.
    NodeLost = 4,
    /// A schedule has too many unfinished jobs, and is missing ticks.
    ScheduleBacklog = 5,
    /// An operator requested a test alarm.
    Test = 6,
    /// A step failed permanently, and its job is compensated because its type says so.
    JobCompensated = 7,
    /// A signal was rejected because its payload has the wrong type.
    SignalRejected = 8,
    /// A live node makes no progress, or one of its background tasks panicked.
    NodeStalled = 9,
    /// An action from a caller's transaction was no longer valid when a node applied it.
    ActionRejected = 10,
}

/// An alarm that is not stored yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewAlarm {
    /// The cause of the alarm.
    pub kind: AlarmKind,
    /// The affected job type.
    pub job_type: Option<JobTypeName>,
    /// The affected job.
    pub job: Option<JobId>,
    /// The code of the affected step.
    pub step: Option<String>,
    /// The error message, or a description of the condition.
    pub text: String,
}

/// Selects the alarms that a channel receives. The default matches every alarm.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AlarmFilter {
    /// The required module code.
    pub module: Option<String>,
    /// The required job code.
    pub job: Option<String>,
}

/// A destination, and the filters for the alarms sent to it. Contains no secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlarmChannel {
    /// The channel's display name.
    pub name: String,
    /// The hash of the destination. Channels with the same destination share its rate limit.
    #[serde(rename = "outlet")]
    pub destination: DestinationId,
    /// The hash of the recipients, for a destination that has any.
    #[serde(rename = "audience")]
    pub recipient_hash: RecipientsId,
    /// The channel receives an alarm that matches any of these filters.
    pub filters: BTreeSet<AlarmFilter>,
}

impl AlarmChannel {
    /// Computes the id of the channel.
    pub fn id(&self) -> ChannelId {
        ChannelId(hash_parts(&[&encode(&(self.destination, self.recipient_hash, &self.filters))]))
    }

    pub(crate) fn matches(&self, alarm: &RaisedAlarm) -> bool {
        let matches_alarm = |filter: &AlarmFilter| {
            (filter.module.is_none() || filter.module == alarm.module)
                && (filter.job.is_none() || filter.job == alarm.job)
        };
        alarm.kind == AlarmKind::Test || self.filters.iter().any(matches_alarm)
    }
}
