//! Repairs the locks of schedules after an edit, and after a node has joined, left or reloaded.

use std::{mem::take, sync::Arc, time::Duration};

use yyjob_common::store::ScheduleName;

use super::{MAX_BATCH_SIZE, Scheduler};
use crate::Result;

/// How often pending repairs run. With none pending, no query runs.
const REPAIR_INTERVAL: Duration = Duration::from_millis(500);

impl Scheduler {
    pub(in crate::engine) async fn run_lock_repairs(self: Arc<Self>) {
        let list_revisions = || {
            let peers = self.membership.peers();
            peers.iter().map(|peer| (peer.id, peer.profile.revision)).collect::<Vec<_>>()
        };
        let mut known_revisions = list_revisions();
        loop {
            tokio::time::sleep(REPAIR_INTERVAL).await;
            let revisions = list_revisions();
            if revisions != known_revisions {
                match self.request_all_repairs().await {
                    Ok(()) => known_revisions = revisions,
                    Err(error) => tracing::debug!(%error, "failed to list schedules; retrying"),
                }
            }
            let schedules = Vec::from_iter(take(&mut *self.pending_repairs.lock()));
            for schedules in schedules.chunks(MAX_BATCH_SIZE) {
                let unsettled = self.repair_locks(schedules).await.unwrap_or_else(|error| {
                    tracing::debug!(%error, "failed to repair schedule locks; retrying");
                    schedules.to_vec()
                });
                self.pending_repairs.lock().extend(unsettled);
            }
        }
    }

    async fn request_all_repairs(&self) -> Result<()> {
        let mut schedules = self.client.store().schedules().list_schedule_names().await?;
        let profile = self.membership.profile();
        schedules.retain(|schedule| profile.modules.contains(&schedule.job_type.module));
        self.pending_repairs.lock().extend(schedules);
        Ok(())
    }

    /// Returns the schedules that need another repair.
    async fn repair_locks(&self, schedules: &[ScheduleName]) -> Result<Vec<ScheduleName>> {
        let repair = self.client.store().schedules().repair_locks(schedules).await?;
        self.client.notify_changed(&repair.changed);
        Ok(repair.unsettled)
    }
}
