//! Selects the follow-ups of a job that enters a state.

use super::{FollowUp, Transition};
use crate::model::State;

impl Transition<'_> {
    /// Requests the follow-ups for `state`, which the job has just entered. A broadcast has
    /// follow-ups, and its shards have none. Neither do the members of a parallel group.
    pub(super) fn request_follow_ups(&mut self, state: State) {
        if !state.is_at_rest() || self.job.attributes.shard.is_some() || self.job.is_member() {
            return;
        }
        let predecessor = self.job.id;
        let follow_ups = &mut self.effects.follow_ups;
        if state != State::Succeeded {
            for follow_up in &self.policy.failure_follow_ups {
                if follow_up.state == state {
                    follow_ups.push(FollowUp { predecessor, job_type: follow_up.job_type.clone() });
                }
            }
        } else if !self.policy.follow_ups.is_empty() && !self.job.execution.follow_ups_submitted {
            self.job.execution.follow_ups_submitted = true;
            for job_type in &self.policy.follow_ups {
                follow_ups.push(FollowUp { predecessor, job_type: job_type.clone() });
            }
        }
    }
}
