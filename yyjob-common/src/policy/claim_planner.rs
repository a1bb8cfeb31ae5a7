//! Decides which queues a claim reads and which jobs it takes.
//!
//! The store calls [`ClaimPlanner::next_query`], runs the query, and passes the rows back. The
//! planner applies priorities, the byte budget, concurrency and rate limits, and quarantine.
//! Where jobs have groups, a [`Round`] first divides the capacity among them.

mod round;

use std::{cmp::Reverse, collections::HashMap, mem::take, sync::Arc};

pub(crate) use self::round::{NextRound, Round, RoundHistory, SubqueueQuery};
use super::limit_usage::{LimitScope, UsageLedger};
use super::ready_queue::{
    ClaimRequest, JOB_OVERHEAD_BYTES, Rank, ReadyJob, ReadyPosition, ReadyQueue,
};
use crate::model::{
    EXCLUSIVE_CRASH_COUNT, JobRecord, JobTypeId, Plan, Policy, QUARANTINE_CRASH_COUNT,
};

/// Fewer batchable queues than this get one query each, which reads no job that it cannot take.
const MIN_BATCH_QUEUES: usize = 8;
/// A queue that is found to hold more jobs than this is no longer batchable.
const MAX_SHORT_QUEUE_LENGTH: usize = 4;

/// The jobs that one transaction has selected, across all of its requests.
pub(crate) struct ClaimSelection {
    pub jobs: Vec<JobRecord>,
    /// What remains of the transaction's byte limit.
    pub remaining_bytes: usize,
    /// Whether one exclusive job may still be selected.
    pub has_exclusive_slot: bool,
    /// The usage of limits, including `jobs`. The store loads it before it reads a limited queue.
    pub usage: UsageLedger,
}

impl ClaimSelection {
    /// The maximum number of further jobs that `remaining_bytes` allows.
    fn get_job_capacity(&self) -> usize {
        (self.remaining_bytes / JOB_OVERHEAD_BYTES).max(usize::from(self.jobs.is_empty()))
    }

    /// The crash count from which queries must exclude jobs, or `None` while both slots are free.
    pub fn get_crash_count_limit(&self, request: &ClaimRequest) -> Option<u32> {
        if request.has_quarantine_slot {
            (!self.has_exclusive_slot).then_some(EXCLUSIVE_CRASH_COUNT)
        } else {
            Some(QUARANTINE_CRASH_COUNT)
        }
    }

    fn select_job(
        &mut self,
        request: &mut ClaimRequest,
        job: ReadyJob,
        max_rank: Rank,
    ) -> JobDecision {
        let crash_count_limit = self.get_crash_count_limit(request);
        let bytes = job.record.estimate_bytes();
        let transfer_bytes = bytes + JOB_OVERHEAD_BYTES;
        if request.free_workers == 0 && bytes > request.byte_capacity
            || transfer_bytes > self.remaining_bytes && !self.jobs.is_empty()
        {
            // Selecting smaller jobs instead would starve this job.
            request.job_capacity = 0;
            return JobDecision::Deferred;
        }
        if job.position.rank > max_rank {
            return JobDecision::Deferred;
        }
        if crash_count_limit.is_some_and(|limit| job.record.execution.crash_count >= limit) {
            return JobDecision::Skipped;
        }
        request.has_quarantine_slot &= !job.record.is_quarantined();
        self.has_exclusive_slot &= !job.record.is_exclusive();
        if request.free_workers > 0 {
            request.free_workers -= 1;
        } else {
            request.byte_capacity -= bytes;
        }
        request.job_capacity -= 1;
        self.remaining_bytes = self.remaining_bytes.saturating_sub(transfer_bytes);
        self.jobs.push(job.record);
        JobDecision::Selected
    }
}

/// A query that the planner asks for.
pub(crate) enum ClaimQuery {
    /// Reads the first jobs of one queue.
    Single(QueueQuery),
    /// Reads several short queues at once, as when thousands of job types tick together.
    Batch(BatchQuery),
}

/// A read of one queue, in execution order.
pub(crate) struct QueueQuery {
    pub queue: ReadyQueue,
    pub policy: Arc<Policy>,
    /// The number of jobs that the worker pool can take.
    capacity: usize,
    /// The number of jobs that the limits allow.
    permits: usize,
}

impl QueueQuery {
    /// The number of rows to read, or `None` if a limit allows no job. The one extra row gives
    /// the queue's next head.
    pub fn row_limit(&self) -> Option<usize> {
        (self.permits > 0).then(|| self.max_jobs() + 1)
    }

    fn max_jobs(&self) -> usize {
        self.capacity.min(self.permits)
    }

    fn list_scopes(&self) -> [LimitScope; 2] {
        let type_id = self.queue.representative_job.plan.type_id;
        [LimitScope::Type(type_id), LimitScope::Group(type_id, None)]
    }
}

/// A read of several queues, ordered by queue id and then by position.
pub(crate) struct BatchQuery {
    pub queues: Vec<ReadyQueue>,
}

impl BatchQuery {
    /// A full result proves that some queue is long, so each queue truncates at most one batch.
    pub fn row_limit(&self) -> usize {
        self.queues.len() * MAX_SHORT_QUEUE_LENGTH + 1
    }
}

/// Whether a queue may still hold jobs after a read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum QueueStatus {
    Drained,
    HasMore,
}

/// What the planner did with one job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum JobDecision {
    Selected,
    /// The job is quarantined and no slot is free. Later jobs of its queue remain eligible.
    Skipped,
    /// The job becomes the head of its queue.
    Deferred,
}

/// The limited job types that `requests` may claim from.
pub(crate) fn find_limited_types(
    requests: &[ClaimRequest],
    get_policy: impl Fn(&Plan) -> Arc<Policy>,
) -> Vec<JobTypeId> {
    let mut type_ids = Vec::new();
    for request in requests.iter().filter(|request| request.free_workers > 0) {
        for queue in &request.queues {
            let plan = &queue.representative_job.plan;
            if queue.throttled_until.is_none()
                && !queue.is_batchable
                && get_policy(plan).is_limited()
            {
                type_ids.push(plan.type_id);
            }
        }
        if let Some(rotation) = &request.rotation {
            for grouped in rotation.lock().list_claimable_queues() {
                if grouped.policy.is_limited() {
                    type_ids.push(grouped.queue.representative_job.plan.type_id);
                }
            }
        }
    }
    type_ids
}

/// Plans the claim of the ungrouped jobs of one [`ClaimRequest`].
///
/// Each queue is read at most once, because the selected jobs are not written until the end.
pub(crate) struct ClaimPlanner<'a> {
    request: &'a mut ClaimRequest,
    selection: &'a mut ClaimSelection,
    max_batch_queues: usize,
    /// Throttled queues come first, and the queue to read next is last.
    unread_queues: Vec<ReadyQueue>,
    /// The lowest `Rank` among the unselected jobs of the unthrottled queues that have been read.
    best_remaining_rank: Rank,
}

impl<'a> ClaimPlanner<'a> {
    /// Creates a planner that selects no job with a `Rank` above `max_rank`.
    pub fn new(
        request: &'a mut ClaimRequest,
        selection: &'a mut ClaimSelection,
        max_batch_queues: usize,
        max_rank: Rank,
    ) -> Self {
        let mut unread_queues = take(&mut request.queues);
        unread_queues
            .sort_unstable_by_key(|queue| Reverse((queue.throttled_until.is_some(), queue.head)));
        Self { request, selection, max_batch_queues, unread_queues, best_remaining_rank: max_rank }
    }

    /// The next query to run. `None` ends the plan and returns the unread queues to the request.
    pub fn next_query(&mut self, get_policy: impl Fn(&Plan) -> Arc<Policy>) -> Option<ClaimQuery> {
        if let Some(queues) = self.take_batchable_queues() {
            return Some(ClaimQuery::Batch(BatchQuery { queues }));
        }
        let is_eligible = |queue: &mut ReadyQueue| {
            queue.throttled_until.is_none() && queue.head.rank <= self.best_remaining_rank
        };
        if let Some(queue) = self.unread_queues.pop_if(is_eligible) {
            let policy = get_policy(&queue.representative_job.plan);
            let capacity = if policy.requires_free_worker() {
                self.request.free_workers.min(self.request.job_capacity)
            } else {
                self.request.job_capacity
            };
            let capacity = capacity.min(self.selection.get_job_capacity());
            if capacity > 0 {
                let query = QueueQuery { queue, policy, capacity, permits: usize::MAX };
                return Some(ClaimQuery::Single(query));
            }
            // Claiming from later queues would keep every worker busy and starve this queue.
            self.unread_queues.push(queue);
        }
        self.request.queues.append(&mut self.unread_queues);
        None
    }

    /// See [`ClaimSelection::get_crash_count_limit`].
    pub fn get_crash_count_limit(&self) -> Option<u32> {
        self.selection.get_crash_count_limit(self.request)
    }

    pub fn usage_mut(&mut self) -> &mut UsageLedger {
        &mut self.selection.usage
    }

    /// Restricts `query` to what the limits of its job type allow.
    pub fn apply_limits(&self, query: &mut QueueQuery) {
        query.permits = self.selection.usage.get_permits(&query.list_scopes());
    }

    /// Selects from `jobs`, the result of `query`.
    pub fn select_from_queue(&mut self, mut query: QueueQuery, jobs: Vec<ReadyJob>) {
        let previous_count = self.selection.jobs.len();
        let status = if query.permits == 0 {
            QueueStatus::HasMore
        } else {
            self.select_in_order(&mut query, jobs)
        };
        let selected_count = self.selection.jobs.len() - previous_count;
        let scopes = query.list_scopes();
        self.selection.usage.record_starts(&scopes, selected_count);
        query.queue.throttled_until = self.selection.usage.get_throttle(&scopes);
        if status == QueueStatus::HasMore {
            self.return_queue(query.queue);
        }
    }

    /// Selects the highest-priority jobs from `jobs`, the result of `query`.
    pub fn select_from_batch(&mut self, query: BatchQuery, mut jobs: Vec<ReadyJob>) {
        #[derive(Default)]
        struct QueueScan {
            length: usize,
            next_head: Option<ReadyPosition>,
        }

        let is_truncated = jobs.len() == query.row_limit();
        let truncated_at = jobs.last().filter(|_| is_truncated).map(|job| job.queue_id);
        let mut max_rank = self.get_max_rank();
        if is_truncated && let Some(queue) = query.queues.first() {
            // The queues after the truncation point are unread, and all have this rank.
            max_rank = max_rank.min(queue.head.rank);
        }
        jobs.sort_by_key(|job| (job.position, job.record.id));

        let mut scans = HashMap::<_, QueueScan>::with_capacity(query.queues.len());
        for job in jobs {
            let position = job.position;
            let scan = scans.entry(job.queue_id).or_default();
            scan.length += 1;
            if self.request.job_capacity == 0
                || self.selection.select_job(self.request, job, max_rank) == JobDecision::Deferred
            {
                scan.next_head.get_or_insert(position);
            }
        }
        for mut queue in query.queues {
            let scan = scans.remove(&queue.id).unwrap_or_default();
            if scan.next_head.is_some() || truncated_at.is_some_and(|last| queue.id >= last) {
                queue.is_batchable = scan.length <= MAX_SHORT_QUEUE_LENGTH;
                queue.head = scan.next_head.unwrap_or(queue.head);
                self.return_queue(queue);
            }
        }
    }

    /// Removes the next queues if at least [`MIN_BATCH_QUEUES`] are batchable and of equal rank.
    fn take_batchable_queues(&mut self) -> Option<Vec<ReadyQueue>> {
        let job_capacity = self.request.job_capacity.min(self.selection.get_job_capacity());
        let queues = &mut self.unread_queues;
        let rank = queues.last()?.head.rank.min(self.best_remaining_rank);
        let queue_count = queues
            .iter()
            .rev()
            .take(job_capacity.min(self.max_batch_queues))
            .take_while(|queue| queue.is_batchable && queue.head.rank == rank)
            .count();
        (queue_count >= MIN_BATCH_QUEUES).then(|| queues.split_off(queues.len() - queue_count))
    }

    /// The highest `Rank` that may be selected without a priority inversion with another queue.
    fn get_max_rank(&self) -> Rank {
        let next_queue = self.unread_queues.last().filter(|queue| queue.throttled_until.is_none());
        next_queue.map_or(Rank::LAST, |queue| queue.head.rank).min(self.best_remaining_rank)
    }

    fn select_in_order(&mut self, query: &mut QueueQuery, jobs: Vec<ReadyJob>) -> QueueStatus {
        let is_truncated = jobs.len() > query.max_jobs();
        let max_selected_count = self.selection.jobs.len() + query.max_jobs();
        let max_rank = self.get_max_rank();
        for job in jobs {
            let position = job.position;
            if self.selection.jobs.len() == max_selected_count
                || self.selection.select_job(self.request, job, max_rank) == JobDecision::Deferred
            {
                query.queue.head = position;
                return QueueStatus::HasMore;
            }
        }
        if is_truncated { QueueStatus::HasMore } else { QueueStatus::Drained }
    }

    /// Returns a queue that may hold more jobs to the request.
    fn return_queue(&mut self, queue: ReadyQueue) {
        if queue.throttled_until.is_none() {
            self.best_remaining_rank = self.best_remaining_rank.min(queue.head.rank);
        }
        self.request.queues.push(queue);
    }
}

#[cfg(test)]
mod round_tests;
#[cfg(test)]
mod tests;
