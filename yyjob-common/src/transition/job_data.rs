//! Transitions that replace or erase a job's data: debouncing, payload correction and deletion.

use super::{PayloadChange, Transition};
use crate::model::{Json, State, Submission};

impl Transition<'_> {
    /// Replaces the payload. The event at `audit_version`, if given, keeps the previous payload.
    pub(super) fn replace_payload(&mut self, payload: &Json, audit_version: Option<i64>) {
        self.job.attributes.payload_kib = payload.estimate_bytes() >> 10;
        let change = PayloadChange { job_id: self.job.id, payload: payload.clone(), audit_version };
        self.effects.payload_changes.push(change);
    }

    /// Gives a job that is debouncing the payload, the due time and the deadline of `later`.
    pub fn merge_submission(&mut self, later: &Submission) {
        let Some(latest_run_at) = self.job.attributes.debounce_until else { return };
        self.replace_payload(&later.input.payload, None);
        self.job.attributes.deadline = later.attributes.deadline;
        self.resume(later.run_at.min(latest_run_at));
    }

    /// Ends debouncing permanently once the job has left the phases before its first claim.
    pub(super) fn end_debouncing_if_started(&mut self) {
        if self.job.attributes.debounce_until.is_some() && !self.job.is_debouncing() {
            self.job.attributes.debounce_until = None;
        }
    }

    /// Marks an ended or failed job for erasure. A failed job is first closed, which releases its
    /// serial lock and updates its parent, but starts no follow-up.
    pub fn mark_deleted(&mut self) {
        if !self.job.phase.state().is_ended() {
            let follow_up_count = self.effects.follow_ups.len();
            self.end(State::Closed);
            self.effects.follow_ups.truncate(follow_up_count);
        }
        self.effects.deleted_ids.insert(self.job.id);
    }
}
