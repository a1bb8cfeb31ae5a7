//! Previews of operator actions. `dry_run` executes the real transitions in memory, and `forecast`
//! summarizes the events that they record.

pub(super) mod dry_run;
mod forecast;

use self::dry_run::DryRun;
use crate::{
    Error, Result,
    model::{Action, ActionPreview, AllowedActions, JobId},
    store::{
        jobs::{JobStore, change_set::ChangeSet},
        workflow::members,
    },
};

impl JobStore<'_> {
    /// Predicts the result of `action` on the job `id`, without writing or locking any row. Fails
    /// with the error that applying `action` would return.
    pub async fn preview_action(self, id: JobId, action: &Action) -> Result<ActionPreview> {
        self.check_action_size(action)?;
        self.store
            .run_with_retry(|| async {
                let mut executor = self.store.connect().await?;
                let mut dry_run = DryRun::load(&mut executor, &[id], action.kind).await?;
                dry_run.apply_action(id, action)?;
                dry_run.finish(&mut executor).await
            })
            .await
    }

    /// Returns the actions that the job `id` accepts.
    pub async fn list_allowed_actions(self, id: JobId) -> Result<AllowedActions> {
        let job = self.store.queries().load_records(&[id]).await?.pop();
        let job = job.filter(|job| !job.is_member());
        let job = job.ok_or_else(|| Error::NotFound(format!("job {id}")))?;
        let load = || async {
            members::load_members(&mut self.store.connect().await?, std::slice::from_ref(&job))
                .await
        };
        let members = self.store.run_with_retry(load).await?;
        Ok(ChangeSet::new(self.store).begin(job).list_allowed_actions(members.get(id)))
    }
}
