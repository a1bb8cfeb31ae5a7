//! Aggregate job counts.

use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;

use crate::model::{Direction, JobId, Pause, State, impl_string_id};

/// The number of jobs that match a filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Count {
    /// The number of matching jobs, at most [`Count::CAP`].
    pub jobs: u64,
    /// Whether counting stopped early, so that more than `jobs` jobs may match.
    pub capped: bool,
}

impl Count {
    /// The maximum number of jobs that are counted.
    pub const CAP: usize = 10_000;
}

/// Identifies a [`FailureGroup`]. Serializes as a string, like [`JobId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FailureId(pub(crate) i64);

impl_string_id!(FailureId, "the id of a failure");

/// The jobs that are currently `failed`, grouped by cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Failures {
    /// The 100 largest groups, largest first.
    pub groups: Vec<FailureGroup>,
    /// The number of failed jobs that are not in `groups`.
    pub others: u64,
}

/// Jobs of one type that failed at one step, with errors that differ only in their numbers. A
/// status, exit or error code, such as in `HTTP 503`, separates groups.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailureGroup {
    /// The value for [`Filter::failure`](crate::model::Filter::failure) that selects these jobs.
    pub id: FailureId,
    /// The module's code.
    pub module: String,
    /// The job type's code.
    pub job: String,
    /// The step's code.
    pub step: String,
    /// Whether the step or its undo failed.
    pub direction: Direction,
    /// The number of jobs in the group.
    pub count: u64,
    /// When `sample` failed.
    pub newest_at: DateTime<Utc>,
    /// The job in the group that failed most recently.
    pub sample: JobId,
    /// The error of `sample`.
    pub error: String,
    /// The first line of `error`, with `*` where the group's newest and oldest errors differ.
    pub pattern: String,
}

/// Counts of unfinished jobs by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Backlog {
    /// Pending jobs that are due.
    pub due: u64,
    /// Pending jobs that are due later, including retries.
    pub delayed: u64,
    /// Jobs claimed by a node.
    pub running: u64,
    /// Jobs waiting for a signal, for children, or for the lock on a serial key.
    pub waiting: u64,
    /// Jobs that need an operator action.
    pub failed: u64,
    /// The earliest due time among the jobs that wait for a worker.
    pub oldest_due_at: Option<DateTime<Utc>>,
}

impl Backlog {
    /// Returns the sum of all counts.
    pub fn total(&self) -> u64 {
        self.due + self.delayed + self.running + self.waiting + self.failed
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.due += other.due;
        self.delayed += other.delayed;
        self.running += other.running;
        self.waiting += other.waiting;
        self.failed += other.failed;
        self.oldest_due_at = self.oldest_due_at.into_iter().chain(other.oldest_due_at).min();
    }
}

/// The due jobs of one group in one module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupBacklog {
    /// The module's code.
    pub module: String,
    /// The group's name.
    pub group: String,
    /// The number of jobs that wait for a worker, for a limit or for the end of a pause.
    pub due: u64,
    /// The earliest due time among them.
    pub oldest_due_at: DateTime<Utc>,
}

/// The unfinished jobs of one module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ModuleBacklog {
    /// The module's code.
    pub module: String,
    /// The module's display name.
    pub title: String,
    /// The pause on the module, if any.
    pub pause: Option<Pause>,
    /// The codes of the job types that are paused themselves.
    #[serde(rename = "pausedJobs")]
    pub paused_jobs: Vec<String>,
    /// The counts for the whole module.
    #[serde(flatten)]
    pub jobs: Backlog,
    /// The counts for each step, in descending order of due jobs and then of total jobs.
    pub steps: Vec<StepBacklog>,
}

/// The unfinished jobs that are at one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StepBacklog {
    /// The job type's code.
    pub job: String,
    /// The step's code.
    pub step: String,
    /// The step's display name.
    pub title: String,
    /// The counts for the step.
    #[serde(flatten)]
    pub jobs: Backlog,
}

/// Counts of jobs that ended or failed, by state. A restarted job is counted each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Totals {
    /// Jobs that succeeded.
    pub succeeded: u64,
    /// Jobs that failed permanently. An attempt that is retried does not count.
    pub failed: u64,
    /// Jobs that were compensated.
    pub compensated: u64,
    /// Jobs that were closed.
    pub closed: u64,
}

impl Totals {
    pub(crate) fn add(&mut self, state: i64, job_count: i64) {
        let total = match State::from_repr(state) {
            Some(State::Succeeded) => &mut self.succeeded,
            Some(State::Failed) => &mut self.failed,
            Some(State::Compensated) => &mut self.compensated,
            Some(State::Closed) => &mut self.closed,
            _ => return,
        };
        *total = total.saturating_add_signed(job_count);
    }
}

/// The jobs that ended or failed in one time interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Throughput {
    /// The start of the interval, inclusive.
    pub from: DateTime<Utc>,
    /// The end of the interval, exclusive.
    pub until: DateTime<Utc>,
    /// The counts by state.
    #[serde(flatten)]
    pub totals: Totals,
}

/// The jobs of one type that ended or failed on one day.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DailyTotal {
    /// The day, in the project's time zone, which defaults to UTC.
    pub date: NaiveDate,
    /// The module's code.
    pub module: String,
    /// The job type's code.
    pub job: String,
    /// The counts by state.
    #[serde(flatten)]
    pub totals: Totals,
}
