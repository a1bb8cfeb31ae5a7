//! Why an unfinished job is in its current state.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::model::{ActionKind, JobId};

/// Why an unfinished job is in its current state. Displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "camelCase")]
#[allow(missing_docs, reason = "the variants explain their fields")]
#[non_exhaustive]
pub enum Reason {
    /// An attempt is running on `node`.
    Running { node: String },
    /// `action` is applied when the attempt on `node` has stopped.
    Stopping { node: String, action: ActionKind },
    /// The job's node is lost. Another node takes the job over at `until`.
    NodeLost { until: DateTime<Utc> },
    /// The job is due, and waits for a free worker.
    Worker,
    /// The job is due, but `crash_count` nodes were lost while running it, so it waits to start
    /// apart from other such jobs.
    #[serde(rename_all = "camelCase")]
    Quarantined { crash_count: u32 },
    /// The job is not due before `until`.
    Delayed { until: DateTime<Utc> },
    /// The job is due at `until`, unless another submit with the debounce key `key` postpones it.
    Debounced { key: String, until: DateTime<Utc> },
    /// The undo starts at `until`, when the lock time of the step's interrupted attempt expires.
    InterruptedAttempt { until: DateTime<Utc> },
    /// The step failed, and retry number `retry` of `of` is due at `until`.
    Retrying { until: DateTime<Utc>, retry: u32, of: u32 },
    /// The module (if `whole_module`) or the job type is paused.
    #[serde(rename_all = "camelCase")]
    Paused { whole_module: bool },
    /// The job type has reached its `limit` of concurrent attempts.
    MaxConcurrency { limit: u32 },
    /// The job type is rate-limited until `until`.
    RateLimit { until: DateTime<Utc> },
    /// The job's `group` has reached its `limit` of concurrent attempts of this job type. `None`
    /// stands for the jobs without a group.
    MaxConcurrencyPerGroup { group: Option<String>, limit: u32 },
    /// The job's `group` is rate-limited for this job type until `until`.
    RateLimitPerGroup { group: Option<String>, until: DateTime<Utc> },
    /// No live node runs the job's module and has `handler`.
    NoNode { handler: String },
    /// The job's data is encoded with the key `key_id`, which the nodes that have its handler lack.
    #[serde(rename_all = "camelCase")]
    NoKey { key_id: String },
    /// The job waits for the signal `name`, until `deadline` if there is one.
    Signal { name: String, deadline: Option<DateTime<Utc>> },
    /// The XXL-JOB executor at `address`, of the group `app_name`, is running the step. The run is
    /// killed at `deadline`.
    #[serde(rename_all = "camelCase")]
    Executor { app_name: String, address: String, deadline: DateTime<Utc> },
    /// The job waits for `open` unfinished children. `failed` is one of them, or a descendant
    /// that one of them waits for, that needs an operator.
    Children { open: usize, failed: Option<JobId> },
    /// The job waits for the unfinished `members` of a parallel group, each with its own reason.
    Members { members: Vec<MemberReason> },
    /// The job waits for the lock on the serial key `key`, which the job `holder` holds.
    SerialKey { key: String, holder: Option<JobId> },
    /// The job failed permanently, and needs an operator action.
    Failed,
}

/// Why an unfinished member of a parallel group is in its current state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct MemberReason {
    /// The code of the member's current step.
    pub step: String,
    /// What that step is doing or waiting for.
    #[cfg_attr(feature = "openapi", schema(no_recursion))]
    pub reason: Reason,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running { node } => write!(f, "Running on node {node}."),
            Self::Stopping { node, action } => {
                write!(f, "The {action} action is pending until the attempt on node {node} stops.")
            }
            Self::NodeLost { until } => {
                write!(f, "The node was lost; another node takes over at {until}.")
            }
            Self::Worker => write!(f, "Due, and waiting for a free worker."),
            Self::Quarantined { crash_count } => write!(
                f,
                "{crash_count} nodes were lost while running this step; waiting to start it apart from other such jobs."
            ),
            Self::Delayed { until } => write!(f, "Delayed until {until}."),
            Self::Debounced { key, until } => {
                write!(
                    f,
                    "Waiting until {until} for further submits with the debounce key {key:?}."
                )
            }
            Self::InterruptedAttempt { until } => write!(
                f,
                "An interrupted attempt may still take effect; its undo starts at {until}."
            ),
            Self::Retrying { until, retry, of } => {
                write!(f, "The step failed; retry {retry} of {of} is due at {until}.")
            }
            Self::Paused { whole_module: true } => write!(f, "The module is paused."),
            Self::Paused { whole_module: false } => write!(f, "The job type is paused."),
            Self::MaxConcurrency { limit } => {
                write!(f, "The job type is at its concurrency limit of {limit}.")
            }
            Self::RateLimit { until } => {
                write!(f, "The job type is rate-limited until {until}.")
            }
            Self::MaxConcurrencyPerGroup { limit, .. } => {
                write!(f, "The job's group is at its concurrency limit of {limit}.")
            }
            Self::RateLimitPerGroup { until, .. } => {
                write!(f, "The job's group is rate-limited until {until}.")
            }
            Self::NoNode { handler } => {
                write!(f, "No live node runs the module and has the handler {handler:?}.")
            }
            Self::NoKey { key_id } => {
                write!(f, "The live nodes that have the handler lack the job's key {key_id:?}.")
            }
            Self::Signal { name, deadline: None } => write!(f, "Waiting for the signal {name:?}."),
            Self::Signal { name, deadline: Some(deadline) } => {
                write!(f, "Waiting for the signal {name:?} until {deadline}.")
            }
            Self::Executor { app_name, address, deadline } => write!(
                f,
                "Running on the executor {address} of the group {app_name}, at most until {deadline}."
            ),
            Self::Children { open, failed: None } => {
                write!(f, "Waiting for {open} of the child jobs.")
            }
            Self::Children { open, failed: Some(failed) } => {
                write!(f, "Waiting for {open} of the child jobs; child {failed} has failed.")
            }
            Self::Members { members } => {
                write!(f, "Waiting for {} of the parallel members.", members.len())?;
                members
                    .iter()
                    .try_for_each(|member| write!(f, " {}: {}", member.step, member.reason))
            }
            Self::SerialKey { key, holder: None } => {
                write!(f, "Waiting for the lock on the serial key {key:?}.")
            }
            Self::SerialKey { key, holder: Some(holder) } => {
                write!(f, "Waiting for the lock on the serial key {key:?}, held by job {holder}.")
            }
            Self::Failed => write!(f, "Failed; an operator action is required."),
        }
    }
}
