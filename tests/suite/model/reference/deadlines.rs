//! The expected effect of a deadline.

use super::{Job, JobKind, ReferenceModel, Seconds, Status};

impl Job {
    fn should_expire(&self, now: Seconds) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
            && self.to_undo.is_none()
            && !matches!(self.status, Status::Running | Status::Failed | Status::Ended(_))
    }
}

impl ReferenceModel {
    /// Returns whether any job expired.
    pub(super) fn expire_overdue_jobs(&mut self) -> bool {
        let mut has_expired = false;
        // Children go first, so that each expires before a compensation cascades to it.
        for index in (0..self.jobs.len()).rev() {
            if self.jobs[index].should_expire(self.now) {
                has_expired = true;
                match self.jobs[index].spec.kind {
                    JobKind::Bundle => self.begin_undo(index),
                    _ => self.fail_job(index),
                }
            }
        }
        has_expired
    }
}
