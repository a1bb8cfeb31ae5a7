//! The entries of a job's append-only history.

use std::sync::Arc;

use serde::Serialize;

use crate::model::{Direction, JobId, Json, Timestamp};

/// The kind of a history event. The numbers are stored.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    strum::FromRepr,
    strum::Display,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[repr(i64)]
#[non_exhaustive]
pub enum EventKind {
    /// An attempt succeeded.
    Succeeded = 1,
    /// An attempt returned an error, or panicked.
    Failed = 2,
    /// An attempt exceeded its lock time.
    TimedOut = 3,
    /// An attempt requested compensation of the job.
    Aborted = 4,
    /// The node that had claimed the job was declared lost.
    Lost = 5,
    /// The job's stored data could not be decoded.
    #[serde(rename = "damaged")]
    #[strum(serialize = "damaged")]
    Corrupt = 6,
    /// An attempt was cancelled by an operator, a shutdown or a lost connection.
    Cancelled = 7,
    /// An attempt requested to run again later.
    Postponed = 8,
    /// An attempt began to wait for a signal.
    Waiting = 9,
    /// A broadcast was split into shards.
    Split = 10,
    /// The job's deadline passed, so that no further attempt of the step started.
    DeadlineExceeded = 11,
    /// The awaited signal was delivered.
    Signalled = 20,
    /// The wait for a signal timed out.
    SignalMissed = 21,
    /// A delivered signal was rejected because its payload has the wrong type.
    SignalRejected = 22,
    /// A step was skipped because its condition is not met.
    ConditionUnmet = 23,
    /// The output of the preceding success contains a secret. Holds the copy to display.
    OutputRedacted = 29,
    /// An operator restarted the job.
    Restart = 30,
    /// An operator skipped a step.
    Skip = 31,
    /// An operator closed the job.
    Close = 32,
    /// An operator requested compensation of the job.
    Compensate = 33,
}

impl EventKind {
    /// Whether this event ends an attempt.
    pub fn is_attempt(self) -> bool {
        (self as i64) < Self::Signalled as i64
    }

    /// Whether this event records an operator action.
    pub(crate) fn is_action(self) -> bool {
        (self as i64) >= Self::Restart as i64
    }

    /// Whether the text of this event is a signal's name.
    pub(crate) fn has_signal_name(self) -> bool {
        matches!(self, Self::Signalled | Self::SignalMissed | Self::SignalRejected)
    }

    /// Whether this event ends an attempt with an error.
    pub fn is_error(self) -> bool {
        (Self::Failed as i64..=Self::Corrupt as i64).contains(&(self as i64))
            || self == Self::DeadlineExceeded
    }
}

/// One entry of a job's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The job that the event belongs to.
    pub job: JobId,
    /// The job's version after the event.
    pub version: i64,
    /// The kind of event.
    pub kind: EventKind,
    /// The step's index in the plan.
    pub step: usize,
    /// Whether the event concerns the step or its undo.
    pub direction: Direction,
    /// The start of the attempt, or the time of any other event.
    pub started_at: Timestamp,
    /// The end of the attempt, or the time of any other event.
    pub ended_at: Timestamp,
    /// The name of the node or the operator.
    pub actor: Arc<str>,
    /// A step's output, a signal's payload, the version of a rejected signal's delivery, or the
    /// payload that a restart replaced.
    pub output: Option<Json>,
    /// An error, an operator's note, or a signal's name.
    pub text: Option<String>,
}
