//! Ready queues, and the capacity that a node has for their jobs.

use std::sync::Arc;

use super::{group_rotation::SharedRotation, subqueue::SubqueueKey};
use crate::model::{JobRecord, QueueId, Timestamp};

/// Approximates the rows of a job without its payload and outputs, so that a limit in bytes also
/// bounds the number of jobs.
pub const JOB_OVERHEAD_BYTES: usize = 1 << 10;

/// A negated [`JobRecord::effective_priority`], so that ascending order is execution order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(pub i64);

impl Rank {
    /// Sorts after the rank of every job.
    pub const LAST: Self = Self(i64::MAX);

    pub fn of(job: &JobRecord) -> Self {
        Self(-job.effective_priority())
    }

    /// The highest rank of a job with `priority`.
    pub fn last_of(priority: i64) -> Self {
        Self(-2 * priority)
    }
}

/// The position of the first job in a ready queue. The lowest value runs first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReadyPosition {
    pub(crate) rank: Rank,
    /// When the job became due.
    pub due_at: Timestamp,
}

impl ReadyPosition {
    /// The position of the ready job `job`.
    pub fn of(job: &JobRecord) -> Self {
        Self { rank: Rank::of(job), due_at: job.phase.run_at().unwrap_or(Timestamp::NEVER) }
    }
}

/// A ready job with its stored position, which is valid even if `record` is corrupt.
#[derive(Debug)]
pub(crate) struct ReadyJob {
    pub record: JobRecord,
    pub queue_id: QueueId,
    pub position: ReadyPosition,
    /// The column `live.place`, which for a job with a group is not its rank.
    pub sort_key: i64,
}

impl ReadyJob {
    pub fn of(record: JobRecord) -> Self {
        let position = ReadyPosition::of(&record);
        let sort_key = SubqueueKey::of(&record).map_or(position.rank.0, |key| key.0);
        Self { queue_id: record.queue(), position, sort_key, record }
    }
}

/// A queue that held ready jobs when it was last read.
#[derive(Clone, Debug)]
pub struct ReadyQueue {
    /// The queue's id.
    pub id: QueueId,
    /// A job that was first in the queue. Identifies the queue's job type and handler.
    pub representative_job: Arc<JobRecord>,
    /// The position of the queue's first job.
    pub head: ReadyPosition,
    /// The buckets that are routed to this node, or `None` for all buckets.
    pub buckets: Option<Arc<[u8]>>,
    /// A limit blocks claims until this time, or until an attempt of the job type ends.
    pub throttled_until: Option<Timestamp>,
    /// Whether the queue may share a query: it has no limit or route, and is not known to be long.
    pub is_batchable: bool,
}

impl ReadyQueue {
    /// The queue of the ready job `job`.
    pub fn of(job: JobRecord) -> Self {
        Self::from_first_job(ReadyJob::of(job))
    }

    /// The priority of the queue's first job.
    pub fn priority(&self) -> i64 {
        self.head.rank.0.saturating_neg() >> 1
    }

    pub(crate) fn from_first_job(job: ReadyJob) -> Self {
        Self {
            id: job.queue_id,
            representative_job: Arc::new(job.record),
            head: job.position,
            buckets: None,
            throttled_until: None,
            is_batchable: false,
        }
    }
}

/// The capacity of one module's worker pool. A claim subtracts what it takes.
#[derive(Clone, Debug, Default)]
pub struct ClaimRequest {
    /// The queues of ungrouped jobs. A claim advances their heads and removes the empty ones.
    pub queues: Vec<ReadyQueue>,
    /// The groups, if the module has ready jobs with one.
    pub rotation: Option<SharedRotation>,
    /// The number of idle workers.
    pub free_workers: usize,
    /// The maximum number of jobs, for the idle workers and for prefetching.
    pub job_capacity: usize,
    /// The maximum total size of the prefetched jobs.
    pub byte_capacity: usize,
    /// Whether the module may start one quarantined job.
    pub has_quarantine_slot: bool,
}

/// What one transaction may claim. The default claims nothing.
#[derive(Clone, Debug, Default)]
pub struct ClaimBudget {
    /// One request for each module.
    pub requests: Vec<ClaimRequest>,
    /// The maximum total size of the claimed jobs. One job is claimed even if it is larger.
    pub byte_limit: usize,
    /// Whether the node may take one job for which [`JobRecord::is_exclusive`] is true.
    pub has_exclusive_slot: bool,
}
