//! Transitions of the jobs in a run, which is a scheduled job and its descendants.

use std::time::Duration;

use super::Transition;
use crate::model::{JobId, Phase, SerialLockId};

/// A grant wakes a descendant that waits for its run's lock. This delay applies only if a node of
/// release 0.1 makes the grant.
const LOCK_RECHECK_DELAY: Duration = Duration::from_secs(600);

impl Transition<'_> {
    /// Records that the run of the scheduled job `root_id` neither holds nor awaits its lock.
    pub fn mark_passed(&mut self, root_id: JobId) {
        self.job.execution.passed_run = Some(root_id);
        self.job.version += 1;
        if self.job.id == root_id {
            // A waiter leaves the wait queue, and becomes due like a holder.
            self.acquire_serial_lock();
        }
    }

    /// Suspends a ready job of a passed run until the run has its lock again.
    pub fn wait_for_schedule_lock(&mut self) {
        if self.job.attributes.releases_lock_when_idle {
            self.set_phase(Phase::SerialBlocked { run_at: self.now });
        } else {
            self.job.execution.awaits_schedule_lock = true;
            self.set_phase(Phase::Delayed { until: self.now + LOCK_RECHECK_DELAY });
        }
    }

    /// Resumes a job that [`Self::wait_for_schedule_lock`] delayed.
    pub fn end_schedule_lock_wait(&mut self) {
        if self.job.is_awaiting_schedule_lock() {
            self.job.execution.awaits_schedule_lock = false;
            self.resume(self.now);
        }
    }

    /// Makes a running descendant of a closed run release the schedule's lock when it ends.
    pub fn hold_schedule_lock(&mut self) {
        self.job.execution.holds_schedule_lock = true;
        self.job.version += 1;
    }

    /// Subjects a job that was submitted under the overlap policy `allow` to the lock `lock_id`.
    pub fn adopt_schedule_lock(&mut self, lock_id: SerialLockId) {
        self.job.attributes.serial_lock = Some(lock_id);
        self.job.attributes.releases_lock_when_idle = true;
        self.job.version += 1;
        self.effects.serial_lock_changes.push(self.job.id);
    }
}
