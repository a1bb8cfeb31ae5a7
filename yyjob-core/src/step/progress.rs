//! The progress that a step saves for its next attempt.

use std::sync::atomic::Ordering;

use serde::{Serialize, de::DeserializeOwned};

use super::StepContext;
use crate::{Error, Json, Result};

impl StepContext {
    /// Loads the progress that this attempt or an earlier one at this step saved.
    pub async fn progress<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let mut saved = self.uncommitted_progress.lock().clone();
        if saved.is_none() {
            let job = &self.state.job.record;
            let run_start_version = self.state.job.history.get_run_start_version(job.step);
            let start_version = run_start_version.max(job.execution.reset_version);
            saved = self.client().store().jobs().load_progress(job, start_version).await?;
        }
        saved
            .map(|saved| self.deserialize_json(&saved, format_args!("the saved progress")))
            .transpose()
    }

    /// Saves `progress` for the step's next attempt.
    ///
    /// Until the step opens its transaction, this stores `progress` immediately. After that,
    /// `progress` rolls back with the transaction, so that no attempt resumes past lost writes.
    pub async fn save_progress(&self, progress: &(impl Serialize + Sync + ?Sized)) -> Result<()> {
        let progress = Json::of(progress).map_err(|error| {
            Error::Invalid(format!("the progress cannot be serialized as JSON: {error}"))
        })?;
        let store = self.client().store();
        if !self.has_transaction.load(Ordering::Acquire) {
            return store.jobs().save_progress(&self.state.job.record, &progress).await;
        }
        // No write is needed: the transaction commits only with the step's success, after which no
        // attempt reads this progress.
        store.check_size("the progress", &progress)?;
        *self.uncommitted_progress.lock() = Some(progress);
        Ok(())
    }
}
