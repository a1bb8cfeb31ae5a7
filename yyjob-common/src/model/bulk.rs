//! The stored records of a bulk action, and the pacing of a spread restart.

use std::{ops::Range, time::Duration};

use serde::{Deserialize, Serialize};

use crate::model::{
    Action, ActionKind, BulkAction, BulkId, BulkState, Count, Filter, History, JobId, JobRecord,
    Phase, State, Timestamp, UnknownFields, access::ModuleScope,
};

/// How long a draft can be started.
const DRAFT_LIFETIME: Duration = Duration::from_hours(1);
/// How long a stopped or finished bulk action is kept.
const RETENTION: Duration = Duration::from_hours(7 * 24);
/// A foreground action is stopped when its caller requests no batch for this long.
const FOREGROUND_TIMEOUT: Duration = Duration::from_hours(1);
/// A spread restart makes up for at most this delay, so that an outage causes no load spike.
const MAX_CATCH_UP: Duration = Duration::from_secs(2);
/// Replaces each value of a filter that may identify a tenant.
const ERASED_VALUE: &str = "[erased]";

/// Which process applies a bulk action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BulkMode {
    /// Any node. A spread restart changes each job only when that job is due.
    Background,
    /// Only the caller. A spread restart changes each job immediately, and delays it.
    Foreground,
    /// Like `Foreground`, but a node continues the action if the caller exits.
    Resumable,
}

/// The parameters with which an operator starts a draft.
#[derive(Clone, Debug)]
#[must_use]
pub struct BulkConfirmation {
    pub(crate) by: String,
    pub(crate) note: Option<String>,
    pub(crate) spread: Option<Duration>,
}

impl BulkConfirmation {
    /// Creates a confirmation. The audit trail of each job records `by` as the operator.
    pub fn new(by: impl Into<String>) -> Self {
        Self { by: by.into(), note: None, spread: None }
    }

    /// Replaces the draft's note for the audit trail, unless `note` is `None`.
    pub fn note(self, note: impl Into<Option<String>>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Restarts the jobs at an even rate over `duration`. `None` keeps the draft's duration.
    pub fn spread_over(self, duration: impl Into<Option<Duration>>) -> Self {
        Self { spread: duration.into(), ..self }
    }
}

/// The column `bulk.content`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BulkRecord {
    pub id: BulkId,
    pub version: i64,
    pub state: BulkState,
    pub mode: BulkMode,
    /// When the next job is due, if a node may run the action. Otherwise when the record expires.
    pub due_at: Timestamp,
    pub started_at: Timestamp,
    /// An [`Action`], as JSON text, because `unknown_fields` cannot buffer a raw JSON value.
    #[serde(with = "embedded_json")]
    pub action: Action,
    pub filter: Filter,
    /// The modules from which the jobs were selected. Only a store that has all of them can access
    /// the record.
    pub modules: ModuleScope,
    pub job_count: usize,
    pub applied_count: usize,
    pub refused_count: usize,
    pub first_refusal: Option<String>,
    pub stopped_by: Option<String>,
    pub error: Option<String>,
    /// Whether the action was read as started and without [`BulkTexts`], which then stay absent.
    #[serde(skip)]
    is_erased: bool,
    #[serde(flatten)]
    pub unknown_fields: UnknownFields,
}

/// The column `bulk.texts`: what may identify a tenant. A deletion of one of the action's jobs
/// clears the column, which requires no key.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BulkTexts {
    filter: Filter,
    note: Option<String>,
}

/// Replaces values instead of removing conditions, so that the result matches no other jobs.
fn erase_filter_values(filter: &mut Filter) {
    let Filter { key, key_contains, serial_key, group, tags, .. } = filter;
    let values = [key, key_contains, serial_key, group].into_iter().flatten();
    for value in values.chain(tags.iter_mut().map(|tag| &mut tag.value)) {
        *value = ERASED_VALUE.into();
    }
}

mod embedded_json {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::model::{Action, json::encode};

    pub fn serialize<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&encode(action))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Action, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl BulkRecord {
    /// Creates a draft with no jobs.
    pub fn new(id: BulkId, filter: Filter, action: Action, now: Timestamp) -> Self {
        Self {
            id,
            version: 0,
            state: BulkState::Draft,
            mode: BulkMode::Background,
            due_at: now + DRAFT_LIFETIME,
            started_at: now,
            action,
            filter,
            modules: ModuleScope::All,
            job_count: 0,
            applied_count: 0,
            refused_count: 0,
            first_refusal: None,
            stopped_by: None,
            error: None,
            is_erased: false,
            unknown_fields: UnknownFields::default(),
        }
    }

    /// Returns the values of the columns `content` and `texts`.
    pub fn split_texts(&self) -> (Self, Option<BulkTexts>) {
        let mut content = self.clone();
        erase_filter_values(&mut content.filter);
        // A running action needs its note for the remaining jobs.
        if self.state != BulkState::Running {
            content.action.note = None;
        }
        let has_texts = content.filter != self.filter || self.action.note.is_some();
        let texts = BulkTexts { filter: self.filter.clone(), note: self.action.note.clone() };
        (content, (has_texts && self.may_store_texts()).then_some(texts))
    }

    fn may_store_texts(&self) -> bool {
        let is_ended_deletion = self.action.kind == ActionKind::Delete
            && matches!(self.state, BulkState::Stopped | BulkState::Finished);
        // No job's deletion would erase these texts. Version 0 precedes the selection of the jobs.
        let has_no_jobs = self.version > 0 && self.job_count == 0;
        !(self.is_erased || is_ended_deletion || has_no_jobs)
    }

    /// Reverses [`BulkRecord::split_texts`].
    pub fn merge_texts(mut self, texts: Option<BulkTexts>) -> Self {
        match texts {
            Some(BulkTexts { filter, note }) => (self.filter, self.action.note) = (filter, note),
            None => self.is_erased = self.state != BulkState::Draft,
        }
        self
    }

    /// Returns the number of jobs that have been processed, which is the index of the next one.
    pub fn count_processed(&self) -> usize {
        self.applied_count + self.refused_count
    }

    pub fn start(&mut self, mode: BulkMode, now: Timestamp) {
        self.state = BulkState::Running;
        self.mode = mode;
        self.started_at = now;
        self.due_at = now;
        self.schedule_next_batch(0, now);
    }

    pub fn end(&mut self, state: BulkState, now: Timestamp) {
        self.state = state;
        self.due_at = now + RETENTION;
        // The output is job data, which must not outlive the deletion of its jobs.
        self.action.output = None;
    }

    /// Returns the time between two jobs, which is zero unless the action is paced.
    fn get_job_interval(&self) -> Duration {
        match self.mode {
            BulkMode::Background => {
                let seconds = self.action.max_jitter.as_secs_f64() / self.job_count.max(1) as f64;
                Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
            }
            BulkMode::Foreground | BulkMode::Resumable => Duration::ZERO,
        }
    }

    /// Returns the indexes of the jobs to process at `now`. They are in one stored batch.
    pub fn select_due_jobs(&self, now: Timestamp) -> Range<usize> {
        let start = self.count_processed();
        let batch_end = (start + 1).next_multiple_of(BulkAction::BATCH_SIZE).min(self.job_count);
        let interval = self.get_job_interval();
        let due_count = match self.state {
            BulkState::Running if interval.is_zero() => BulkAction::BATCH_SIZE,
            BulkState::Running if self.due_at <= now => {
                1 + now.since(self.due_at).min(MAX_CATCH_UP).div_duration_f64(interval) as usize
            }
            _ => 0,
        };
        start..batch_end.min(start + due_count)
    }

    /// Sets `due_at` after a batch of `batch_size` jobs, or finishes the action.
    pub fn schedule_next_batch(&mut self, batch_size: usize, now: Timestamp) {
        let interval = self.get_job_interval();
        if self.count_processed() >= self.job_count {
            self.end(BulkState::Finished, now);
        } else if self.mode == BulkMode::Foreground {
            self.due_at = now + FOREGROUND_TIMEOUT;
        } else if interval.is_zero() {
            self.due_at = now;
        } else {
            self.due_at =
                self.due_at.max(now - MAX_CATCH_UP) + interval.saturating_mul(batch_size as u32);
        }
    }

    pub fn to_view(&self) -> BulkAction {
        let interval = self.get_job_interval();
        let later_count = self.job_count.saturating_sub(self.count_processed() + 1);
        let is_paced = self.state == BulkState::Running && !interval.is_zero();
        let spread_until = self.due_at + interval.saturating_mul(later_count as u32);
        BulkAction {
            id: self.id,
            action: self.action.kind,
            filter: self.filter.clone(),
            failure_error: None,
            by: self.action.by.clone(),
            note: self.action.note.clone(),
            started_at: self.started_at.into(),
            spread_until: is_paced.then_some(spread_until.into()),
            matched: Count { jobs: self.job_count as u64, capped: false },
            state: self.state,
            applied: self.applied_count as u64,
            refused: self.refused_count as u64,
            first_refusal: self.first_refusal.clone(),
            stopped_by: self.stopped_by.clone(),
            error: self.error.clone(),
            preview: None,
            results: None,
        }
    }
}

/// One job of a bulk action, as it was when it was selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SelectedJob {
    pub id: JobId,
    state: State,
    step: usize,
    /// When the job failed or ended.
    since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "crate::model::json::is_default")]
    pub is_refused: bool,
}

impl SelectedJob {
    pub fn of(job: &JobRecord) -> Self {
        let since = match job.phase {
            Phase::Failed { failed_at, .. } => Some(failed_at),
            phase => phase.ended_at(),
        };
        Self { id: job.id, state: job.phase.state(), step: job.step, since, is_refused: false }
    }

    /// Whether `job` is still at the selected state and step. Its version is not compared, because
    /// a retry or a child's progress also increments that.
    pub fn is_unchanged(&self, job: &JobRecord) -> bool {
        *self == Self::of(job)
    }

    /// Returns the error that `job`, whose events are in `history`, had when it was selected.
    pub fn find_error(&self, job: &JobRecord, history: &History) -> Option<String> {
        if self.is_unchanged(job) {
            return history.find_last_error(job);
        }
        let errors = history.0.iter().filter(|event| event.kind.is_error());
        let earlier_errors = errors.filter(|event| Some(event.started_at) <= self.since);
        earlier_errors.max_by_key(|event| event.ended_at)?.text.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        Direction, Event, EventKind, FailureId, JobInput, JobTypeName, Plan, Policy, Submission,
    };

    fn start_restart(job_count: usize, spread: Duration) -> BulkRecord {
        let action = Action::restart("ops").spread_over(spread);
        let mut record = BulkRecord::new(BulkId(1), Filter::default(), action, Timestamp(0));
        record.job_count = job_count;
        record.start(BulkMode::Background, Timestamp(0));
        record
    }

    fn process_batch(record: &mut BulkRecord, now: i64) -> Range<usize> {
        let indexes = record.select_due_jobs(Timestamp(now));
        if !indexes.is_empty() {
            record.applied_count += indexes.len();
            record.schedule_next_batch(indexes.len(), Timestamp(now));
        }
        indexes
    }

    #[test]
    fn batches_end_at_stored_batch_boundaries() {
        let mut record = start_restart(1001, Duration::ZERO);
        let batches = [0; 3].map(|now| process_batch(&mut record, now));
        assert_eq!(batches, [0..500, 500..1000, 1000..1001]);
        assert_eq!(record.state, BulkState::Finished);
    }

    #[test]
    fn spread_restart_is_paced_and_does_not_catch_up_after_outage() {
        let mut record = start_restart(100, Duration::from_secs(100));
        let batches = [0, 999, 2000, 3_600_000].map(|now| process_batch(&mut record, now));
        assert_eq!(batches, [0..1, 1..1, 1..3, 3..6]);
        assert_eq!(record.due_at, Timestamp(3_601_000));
    }

    #[test]
    fn maximum_spread_does_not_overflow() {
        assert_eq!(process_batch(&mut start_restart(1, Duration::MAX), 0), 0..1);
    }

    #[test]
    fn error_of_selected_job_is_that_of_its_first_failed_member() {
        let plan = Plan::new(JobTypeName::new("shop", "order"), Vec::new()).into();
        let now = Timestamp(0);
        let submission =
            Submission::new(JobId(1), plan, &Policy::default(), JobInput::default(), now);
        let mut job = submission.to_record(now);
        job.phase = Phase::Failed { cause: FailureId(1), failed_at: Timestamp(10) };
        job.execution.failed_members.extend([(0, FailureId(1)), (1, FailureId(2))]);
        let build_failure = |step: usize| Event {
            job: JobId(-2 + step as i64),
            version: 1,
            kind: EventKind::Failed,
            step,
            direction: Direction::Do,
            started_at: now,
            ended_at: Timestamp(10 + step as i64),
            actor: "node-1".into(),
            output: None,
            text: Some(format!("error {step}")),
        };
        let history = History(vec![build_failure(0), build_failure(1)]);
        assert_eq!(SelectedJob::of(&job).find_error(&job, &history).as_deref(), Some("error 0"));
    }
}
