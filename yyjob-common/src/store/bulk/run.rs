//! Applies, stops and purges bulk actions.

use std::time::Duration;

use super::{BulkStore, rows};
use crate::{
    Error, Result,
    model::{
        BulkAction, BulkId, BulkMode, BulkRecord, BulkState, JobRecord, SelectedJob, Timestamp,
        limits::{MAX_ERROR_BYTES, MAX_KEY_CHARS, truncate},
    },
    store::{
        access::audit,
        jobs::{actions, change_set::ChangeSet, write::write_changes},
        sql::executor::Executor,
    },
};

/// A node leaves a bulk action to the process that runs it until it is overdue by this duration.
const TAKEOVER_DELAY: Duration = Duration::from_secs(5);
/// The maximum number of bulk actions that one call resumes or purges.
const MAX_OVERDUE: usize = 1000;

/// The result of [`BulkStore::run_batch`].
#[derive(Debug)]
pub struct BatchResult {
    /// The bulk action after the batch.
    pub bulk: BulkAction,
    /// When the next batch of a background action is due.
    pub next_batch_at: Timestamp,
    /// The jobs that the batch affected.
    pub changed: Vec<JobRecord>,
}

/// Why a bulk action is stopped.
#[derive(Clone, Copy, Debug)]
pub enum StopCause<'a> {
    /// The operator with this name requested it.
    Operator(&'a str),
    /// A batch failed permanently with this message.
    Error(&'a str),
}

impl BulkStore<'_> {
    /// Applies the bulk action `id` to its next jobs, if it is running and they are due.
    pub async fn run_batch(self, id: BulkId) -> Result<BatchResult> {
        self.store
            .run_with_retry(|| async {
                let mut executor = self.store.begin().await?;
                let mut record = rows::lock_record(&mut executor, id).await?;
                let changed = apply_to_due_jobs(&mut executor, &mut record).await?;
                executor.commit().await?;
                Ok(BatchResult { bulk: record.to_view(), next_batch_at: record.due_at, changed })
            })
            .await
    }

    /// Stops the bulk action `id`, unless it has ended. No job is changed after this returns.
    pub async fn stop_action(self, id: BulkId, cause: StopCause<'_>) -> Result<BulkAction> {
        self.modify_record(id, |record, now| {
            if matches!(record.state, BulkState::Draft | BulkState::Running) {
                stop_record(record, cause, now);
            }
            Ok(())
        })
        .await
    }

    /// Purges expired bulk actions, and stops those whose foreground caller has gone. Returns the
    /// background actions that no process is running.
    pub async fn maintain_actions(self) -> Result<Vec<BulkId>> {
        let overdue_at = self.store.now().await? - TAKEOVER_DELAY;
        let list_overdue = || async {
            rows::list_overdue(&mut self.store.connect().await?, overdue_at, MAX_OVERDUE).await
        };
        let mut abandoned_ids = Vec::new();
        for rows::OverdueRow { id, is_running } in self.store.run_with_retry(list_overdue).await? {
            if !is_running {
                self.purge_action(id).await?;
                continue;
            }
            let stop_if_foreground = |record: &mut BulkRecord, now| {
                if record.mode == BulkMode::Foreground && record.due_at <= overdue_at {
                    stop_record(record, StopCause::Error("its caller requested no batch"), now);
                }
                Ok(())
            };
            match self.modify_record(id, stop_if_foreground).await {
                Ok(bulk) if bulk.state == BulkState::Running => abandoned_ids.push(id),
                Ok(_) => {}
                Err(error) => tracing::debug!(%error, %id, "failed to resume a bulk action"),
            }
        }
        Ok(abandoned_ids)
    }

    async fn purge_action(self, id: BulkId) -> Result<()> {
        let delete_rows = || async {
            let mut executor = self.store.begin().await?;
            let batch_count = rows::delete_rows(&mut executor, id).await?;
            executor.commit().await.map(|()| batch_count)
        };
        while self.store.run_with_retry(delete_rows).await? > 0 {}
        Ok(())
    }

    /// Calls `modify` with the locked record of `id` and the current time, and writes the record.
    pub(super) async fn modify_record(
        self,
        id: BulkId,
        modify: impl Fn(&mut BulkRecord, Timestamp) -> Result<()> + Send + Sync,
    ) -> Result<BulkAction> {
        self.store
            .run_with_retry(|| async {
                let mut executor = self.store.begin().await?;
                let mut record = rows::lock_record(&mut executor, id).await?;
                let old_state = record.state;
                modify(&mut record, self.store.clock.now())?;
                audit::record_bulk_change(&mut executor, old_state, &record).await?;
                rows::update_record(&mut executor, &mut record).await?;
                executor.commit().await?;
                Ok(record.to_view())
            })
            .await
    }
}

fn stop_record(record: &mut BulkRecord, cause: StopCause<'_>, now: Timestamp) {
    match cause {
        StopCause::Operator(name) => record.stopped_by = Some(truncate(name, MAX_KEY_CHARS)),
        StopCause::Error(message) => record.error = Some(truncate(message, MAX_ERROR_BYTES)),
    }
    record.end(BulkState::Stopped, now);
}

/// Processes the due jobs of the locked `record`, and returns the affected jobs.
async fn apply_to_due_jobs(
    executor: &mut Executor<'_>,
    record: &mut BulkRecord,
) -> Result<Vec<JobRecord>> {
    let mut changes = ChangeSet::new(executor.store);
    let indexes = record.select_due_jobs(changes.now);
    if indexes.is_empty() {
        return Ok(Vec::new());
    }
    let batch_index = indexes.start / BulkAction::BATCH_SIZE;
    let offset = indexes.start % BulkAction::BATCH_SIZE;
    let mut batch = rows::load_batch(executor, record.id, batch_index).await?;
    let due_jobs = batch.get_mut(offset..offset + indexes.len()).ok_or_else(|| {
        Error::Schema(format!("batch {batch_index} of bulk action {} is incomplete", record.id))
    })?;
    let ids: Vec<_> = due_jobs.iter().map(|job| job.id).collect();
    actions::load_targets(executor, &mut changes, &ids, record.action.kind).await?;

    let mut action = record.action.clone();
    if record.mode == BulkMode::Background {
        action.max_jitter = Duration::ZERO;
    }
    let earlier_refused_count = record.refused_count;
    for job in due_jobs {
        let result = check_unchanged(&changes, record, job)
            .and_then(|()| actions::apply_to_job(&mut changes, job.id, &action));
        match result {
            Ok(()) => record.applied_count += 1,
            Err(error) => {
                job.is_refused = true;
                record.refused_count += 1;
                record.first_refusal.get_or_insert_with(|| error.to_string());
            }
        }
    }
    if record.refused_count > earlier_refused_count {
        rows::update_batch(executor, record.id, batch_index, &batch).await?;
    }
    record.schedule_next_batch(indexes.len(), changes.now);
    rows::update_record(executor, record).await?;
    write_changes(executor, changes).await
}

/// Rejects a job that the filter of `record` selected by its state, and that has changed since.
pub(super) fn check_unchanged(
    changes: &ChangeSet<'_>,
    record: &BulkRecord,
    selected: &SelectedJob,
) -> Result<()> {
    let filters_by_state = record.filter.state.is_some() || record.filter.failure.is_some();
    match changes.get(selected.id) {
        Some(job) if filters_by_state && !selected.is_unchanged(&job.before) => {
            Err(Error::Conflict(format!(
                "job {} has changed since it was selected (state: {})",
                selected.id,
                job.before.phase.state()
            )))
        }
        _ => Ok(()),
    }
}
