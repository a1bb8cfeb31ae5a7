//! Stored actions on every job that matches a filter.

use std::time::Duration;

use serde::Serialize;
use yyjob_common::{
    model::BulkMode,
    store::{BatchResult, StopCause},
};

use super::Client;
use crate::{
    Action, BulkAction, BulkConfirmation, BulkId, BulkState, Error, Fault, Filter, Result,
};

/// The delay after a batch that failed with a transient database error.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// The shortest wait of a spread restart, so that jobs which are due together share a transaction.
const MIN_BATCH_INTERVAL: Duration = Duration::from_millis(100);
/// The longest wait of a spread restart, so that its task ends soon after a stop.
const MAX_BATCH_INTERVAL: Duration = Duration::from_secs(60);

/// An action on many jobs, whose batches the caller runs. No node continues it after it is dropped,
/// unless it is [`Bulk::resumable`].
#[derive(Debug)]
#[must_use = "nothing happens until `run` or `next` is awaited"]
pub struct Bulk {
    client: Client,
    filter: Filter,
    action: Action,
    mode: BulkMode,
    /// Set by the first batch.
    id: Option<BulkId>,
    progress: BulkProgress,
}

/// The progress of a [`Bulk`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BulkProgress {
    /// The number of jobs to which the action was applied.
    pub applied: u64,
    /// The number of jobs that changed concurrently, or whose state does not allow the action.
    pub refused: u64,
    /// The error for the first refused job.
    pub first_refusal: Option<String>,
    /// Whether every matching job has been processed.
    pub finished: bool,
}

impl Client {
    /// Prepares to apply `action` to every job that matches `filter`, newest first. It is applied
    /// at most once per job, and only to jobs that matched before the first batch.
    ///
    /// A restart or a compensation fails with [`Error::Invalid`] unless `filter` has a `state` or a
    /// `failure`.
    pub fn act_on_all(&self, filter: Filter, action: Action) -> Bulk {
        Bulk {
            client: self.clone(),
            filter,
            action,
            mode: BulkMode::Foreground,
            id: None,
            progress: BulkProgress::default(),
        }
    }

    /// Selects the jobs that match `filter` now, and stores them as a draft of `action`, with a dry
    /// run. No job changes until [`Client::start_bulk_action`], which must follow within an hour.
    pub async fn preview_bulk_action(&self, filter: &Filter, action: Action) -> Result<BulkAction> {
        let filter = self.resolve_filter(filter.clone()).await?;
        let id = self.store().bulk_actions().create_draft(&filter, &action).await?;
        let mut draft = self.get_bulk_action(id).await?;
        // A draft with no jobs does not store the filter's values.
        draft.filter = filter;
        Ok(draft)
    }

    /// Starts the draft `id` in the background. If this process exits, a node continues it.
    ///
    /// Only the draft's jobs are changed. A second call returns the action, and starts nothing.
    /// Fails with [`Error::Conflict`] for a running [`Bulk`] that is not [`Bulk::resumable`].
    pub async fn start_bulk_action(
        &self,
        id: BulkId,
        confirmation: BulkConfirmation,
    ) -> Result<BulkAction> {
        let store = self.store().bulk_actions();
        let bulk = store.start_draft(id, &confirmation, BulkMode::Background).await?;
        if bulk.state == BulkState::Running {
            tokio::spawn(self.clone().run_bulk_action(id));
        }
        Ok(bulk)
    }

    /// Stops the bulk action `id` on every node, or discards its draft. The jobs that it has
    /// changed continue, and the others stay unchanged.
    pub async fn stop_bulk_action(&self, id: BulkId, by: &str) -> Result<BulkAction> {
        self.store().bulk_actions().stop_action(id, StopCause::Operator(by)).await
    }

    /// Returns the bulk action `id`, with the preview of a draft or the current states of the jobs
    /// that it has changed. It is purged 7 days after it finishes or stops.
    pub async fn get_bulk_action(&self, id: BulkId) -> Result<BulkAction> {
        self.store().bulk_actions().get_action(id).await
    }

    /// Returns the newest 100 bulk actions that are not drafts, without their results.
    pub async fn list_bulk_actions(&self) -> Result<Vec<BulkAction>> {
        self.store().bulk_actions().list_actions().await
    }

    /// Runs the batches of the background action `id` until it ends.
    pub(crate) async fn run_bulk_action(self, id: BulkId) {
        let clock = self.store().clock();
        loop {
            match self.run_bulk_batch(id).await {
                Ok(batch) if batch.bulk.state != BulkState::Running => return,
                Ok(batch) if batch.next_batch_at <= clock.now() => {}
                Ok(batch) => {
                    let wake_at = batch.next_batch_at.max(clock.now() + MIN_BATCH_INTERVAL);
                    clock.sleep_until(wake_at, MAX_BATCH_INTERVAL).await;
                }
                Err(error) if error.fault().is_some_and(Fault::is_transient) => {
                    tracing::debug!(%error, %id, "a batch of a bulk action failed; retrying");
                    tokio::time::sleep(RETRY_DELAY).await;
                }
                Err(error) => return self.stop_after_error(id, &error).await,
            }
        }
    }

    async fn run_bulk_batch(&self, id: BulkId) -> Result<BatchResult> {
        let batch = self.store().bulk_actions().run_batch(id).await?;
        self.notify_changed(&batch.changed);
        Ok(batch)
    }

    async fn stop_after_error(&self, id: BulkId, error: &Error) {
        tracing::warn!(%error, %id, "a bulk action failed");
        // A node of a later release, or one with the required key, can continue the action.
        if matches!(error, Error::Schema(_)) {
            return;
        }
        let message = error.to_string();
        let store = self.store().bulk_actions();
        if let Err(error) = store.stop_action(id, StopCause::Error(&message)).await {
            tracing::debug!(%error, %id, "failed to stop a bulk action; a node will retry it");
        }
    }
}

impl Bulk {
    /// Lets a node continue the action when this process exits, or runs no batch for 5 seconds.
    /// Has no effect after the first batch.
    pub fn resumable(self) -> Self {
        Self { mode: BulkMode::Resumable, ..self }
    }

    /// Returns the error for a filter that the action does not accept, without changing any job.
    pub fn validate(&self) -> Result<()> {
        self.filter.check_bulk_action(&self.action)
    }

    /// Processes all remaining batches.
    pub async fn run(mut self) -> Result<BulkProgress> {
        while !self.next().await?.finished {}
        Ok(self.progress)
    }

    /// Processes the next batch. Fails with [`Error::Conflict`] if an operator has stopped the
    /// action, or if the previous batch was more than an hour ago.
    pub async fn next(&mut self) -> Result<&BulkProgress> {
        if self.progress.finished {
            return Ok(&self.progress);
        }
        let store = self.client.store().bulk_actions();
        let id = match self.id {
            Some(id) => id,
            None => {
                let id = store.create_draft(&self.filter, &self.action).await?;
                let confirmation = BulkConfirmation::new(self.action.operator());
                store.start_draft(id, &confirmation, self.mode).await?;
                *self.id.insert(id)
            }
        };
        let bulk = self.client.run_bulk_batch(id).await?.bulk;
        if bulk.state == BulkState::Stopped {
            return Err(Error::Conflict(format!(
                "bulk action {id} was stopped, with {} of {} jobs unprocessed",
                bulk.count_remaining(),
                bulk.matched.jobs
            )));
        }
        self.progress = BulkProgress {
            applied: bulk.applied,
            refused: bulk.refused,
            first_refusal: bulk.first_refusal,
            finished: bulk.state == BulkState::Finished,
        };
        Ok(&self.progress)
    }
}
