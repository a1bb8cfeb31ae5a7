//! Shares a claim's capacity with the members of jobs that start with a parallel group.
//!
//! Claiming such a job creates its members. Each one that is created with a claim saves a later
//! claim, and members that start together usually end in one transaction.

use std::collections::HashMap;

use super::ready_queue::ClaimRequest;
use crate::model::{JobId, JobRecord, Plan};

/// Bounds the capacity that stays unused if the selected jobs turn out not to be at their group.
const MAX_RESERVED_MEMBERS: usize = 4;

/// The number of members that each job starts with a claim, if that is more than one.
pub(crate) type MemberClaimCounts = HashMap<JobId, usize>;

/// Removes from `request` the capacity that the further members of its next jobs need, and returns
/// it. `can_run_members` tells whether the node may claim every member of a plan without a query.
pub(crate) fn reserve_capacity(
    request: &mut ClaimRequest,
    can_run_members: impl Fn(&Plan) -> bool,
) -> usize {
    let next_queue = request.queues.iter().min_by_key(|queue| queue.head);
    let plan = next_queue.map(|queue| &*queue.representative_job.plan);
    let Some(plan) = plan.filter(|plan| plan.is_parallel(0) && can_run_members(plan)) else {
        return 0;
    };
    let member_count = plan.list_branch_starts(0).len().min(MAX_RESERVED_MEMBERS);
    let reserved = request.job_capacity - request.job_capacity.div_ceil(member_count);
    request.job_capacity -= reserved;
    reserved
}

/// Gives `spare_capacity` to the further members of the `selected` jobs, in order.
pub(crate) fn assign_capacity(
    selected: &[JobRecord],
    mut spare_capacity: usize,
    can_run_members: impl Fn(&Plan) -> bool,
) -> MemberClaimCounts {
    let mut counts = MemberClaimCounts::new();
    for job in selected.iter().filter(|job| job.is_at_parallel_group()) {
        if spare_capacity > 0 && can_run_members(&job.plan) {
            let member_count = job.plan.list_branch_starts(job.step).len().min(1 + spare_capacity);
            spare_capacity -= member_count - 1;
            counts.insert(job.id, member_count);
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{JobInput, JobTypeName, ParallelPosition, Policy, StepSpec, Submission, Timestamp},
        policy::ready_queue::ReadyQueue,
    };

    /// Builds a job whose only stage is a group of three.
    fn build_job(id: i64) -> JobRecord {
        let build_step = |branch| StepSpec {
            parallel: Some(ParallelPosition::new(0, branch)),
            ..StepSpec::new("step", "handler")
        };
        let plan = Plan::new(JobTypeName::new("shop", "order"), (0..3).map(build_step).collect());
        let now = Timestamp(0);
        Submission::new(JobId(id), plan.into(), &Policy::default(), JobInput::default(), now)
            .to_record(now)
    }

    #[test]
    fn jobs_and_members_together_fit_the_capacity() {
        let queues = vec![ReadyQueue::of(build_job(1))];
        let mut request = ClaimRequest { queues, job_capacity: 8, ..ClaimRequest::default() };
        assert_eq!(reserve_capacity(&mut request, |_| false), 0);
        assert_eq!((reserve_capacity(&mut request, |_| true), request.job_capacity), (5, 3));

        let selected = [1, 2, 3].map(build_job);
        let expected = [(JobId(1), 3), (JobId(2), 3), (JobId(3), 2)];
        assert_eq!(assign_capacity(&selected, 5, |_| true), expected.into());
        assert!(assign_capacity(&selected, 5, |_| false).is_empty());
    }
}
