use std::{collections::BTreeMap, time::Duration};

use super::*;
use crate::model::{
    ExecutionState, JobAttributes, JobId, JobTypeName, Phase, QueueId, RateLimit, StepSpec,
    Timestamp,
};
use crate::policy::{limit_usage::LimitUsage, rate_window::SlidingWindow};

const NOW: Timestamp = Timestamp(10_000);

/// A ready job in the queue of `handler`. Lower ids became due earlier.
fn build_job(id: i64, handler: &str, priority: i32) -> JobRecord {
    let steps = vec![StepSpec::new("step", handler)];
    JobRecord {
        id: JobId(id),
        plan: Arc::new(Plan::new(JobTypeName::new("shop", "order"), steps)),
        version: 0,
        step: 0,
        phase: Phase::Ready { since: Timestamp(id) },
        attributes: JobAttributes { priority, ..JobAttributes::default() }.into(),
        execution: ExecutionState::default().into(),
        decode_error: None,
    }
}

fn build_jobs(ids: impl IntoIterator<Item = i64>, handler: &str) -> Vec<JobRecord> {
    ids.into_iter().map(|id| build_job(id, handler, 0)).collect()
}

fn get_type_scope() -> LimitScope {
    LimitScope::Type(build_job(0, "a", 0).plan.type_id)
}

/// Runs the planner's queries against in-memory queues.
struct Fixture {
    queues: BTreeMap<QueueId, Vec<JobRecord>>,
    request: ClaimRequest,
    policy: Policy,
    running_count: usize,
    byte_limit: usize,
    has_exclusive_slot: bool,
    query_count: usize,
    usage: UsageLedger,
}

impl Fixture {
    fn new(mut jobs: Vec<JobRecord>, free_workers: usize, job_capacity: usize) -> Self {
        jobs.sort_by_key(ReadyPosition::of);
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for job in jobs {
            queues.entry(job.queue()).or_default().push(job);
        }
        let request = ClaimRequest {
            queues: queues.values().map(|jobs| ReadyQueue::of(jobs[0].clone())).collect(),
            rotation: None,
            free_workers,
            job_capacity,
            byte_capacity: 0,
            has_quarantine_slot: true,
        };
        Self {
            queues,
            request,
            policy: Policy::default(),
            running_count: 0,
            byte_limit: usize::MAX,
            has_exclusive_slot: true,
            query_count: 0,
            usage: UsageLedger::default(),
        }
    }

    fn enable_batching(&mut self) {
        for queue in &mut self.request.queues {
            queue.is_batchable = true;
        }
    }

    /// Returns the ids of the selected jobs, in selection order.
    fn run_claim(&mut self) -> Vec<i64> {
        let policy = Arc::new(self.policy.clone());
        let mut selection = ClaimSelection {
            jobs: Vec::new(),
            remaining_bytes: self.byte_limit,
            has_exclusive_slot: self.has_exclusive_slot,
            usage: UsageLedger::default(),
        };
        let window = SlidingWindow::default();
        let usage = LimitUsage::new(get_type_scope(), &policy, NOW, self.running_count, window);
        selection.usage.insert(get_type_scope(), usage);
        let mut planner = ClaimPlanner::new(&mut self.request, &mut selection, 512, Rank::LAST);
        while let Some(query) = planner.next_query(|_| policy.clone()) {
            let crash_limit = planner.get_crash_count_limit().unwrap_or(u32::MAX);
            let mut read_jobs = |queues: &[ReadyQueue], row_limit| -> Vec<ReadyJob> {
                self.query_count += 1;
                self.queues
                    .iter()
                    .filter(|(id, _)| queues.iter().any(|queue| queue.id == **id))
                    .flat_map(|(_, jobs)| jobs)
                    .filter(|job| job.execution.crash_count < crash_limit)
                    .take(row_limit)
                    .map(|job| ReadyJob::of(job.clone()))
                    .collect()
            };
            match query {
                ClaimQuery::Single(mut query) => {
                    planner.apply_limits(&mut query);
                    let queues = std::slice::from_ref(&query.queue);
                    let jobs = query.row_limit().map(|row_limit| read_jobs(queues, row_limit));
                    planner.select_from_queue(query, jobs.unwrap_or_default());
                }
                ClaimQuery::Batch(query) => {
                    let jobs = read_jobs(&query.queues, query.row_limit());
                    planner.select_from_batch(query, jobs);
                }
            }
        }
        self.usage = selection.usage;
        selection.jobs.iter().map(|job| job.id.0).collect()
    }
}

#[test]
fn claim_advances_the_head_and_removes_a_drained_queue() {
    let mut fixture = Fixture::new(build_jobs(1..=3, "a"), 2, 2);
    assert_eq!(fixture.run_claim(), [1, 2]);
    assert_eq!(fixture.request.queues[0].head.due_at, Timestamp(3));

    let mut fixture = Fixture::new(build_jobs(1..=3, "a"), 3, 3);
    assert_eq!(fixture.run_claim(), [1, 2, 3]);
    assert!(fixture.request.queues.is_empty());
}

#[test]
fn no_job_overtakes_a_higher_priority_job_in_another_queue() {
    let jobs = vec![
        build_job(1, "a", 9),
        build_job(2, "a", 3),
        build_job(3, "b", 5),
        build_job(4, "b", 1),
        build_job(5, "c", 0),
    ];
    let mut fixture = Fixture::new(jobs, 5, 5);
    assert_eq!(fixture.run_claim(), [1, 3]);
    assert_eq!(fixture.query_count, 2);
    assert_eq!(fixture.request.queues.len(), 3);
}

#[test]
fn throttled_queue_is_not_read_and_blocks_no_other_queue() {
    let mut fixture = Fixture::new(vec![build_job(1, "a", 9), build_job(2, "b", 0)], 2, 2);
    for queue in &mut fixture.request.queues {
        queue.throttled_until = (queue.priority() == 9).then_some(Timestamp::NEVER);
    }
    assert_eq!(fixture.run_claim(), [2]);
    assert_eq!(fixture.request.queues.len(), 1);
}

#[test]
fn byte_capacity_limits_only_prefetched_jobs() {
    let mut jobs = build_jobs(1..=3, "a");
    for job in &mut jobs {
        job.attributes.payload_kib = 2;
    }
    jobs.push(build_job(4, "b", 0));
    let mut fixture = Fixture::new(jobs, 1, 10);
    fixture.request.byte_capacity = 3 << 10;
    assert_eq!(fixture.run_claim(), [1, 2]);
    assert_eq!(fixture.request.byte_capacity, 1 << 10);
}

#[test]
fn quarantine_slot_admits_one_quarantined_job() {
    let mut jobs = build_jobs(1..=3, "a");
    for job in &mut jobs[..2] {
        job.execution.crash_count = QUARANTINE_CRASH_COUNT;
    }
    assert_eq!(Fixture::new(jobs.clone(), 3, 3).run_claim(), [1, 3]);

    let mut fixture = Fixture::new(jobs, 3, 3);
    fixture.request.has_quarantine_slot = false;
    assert_eq!(fixture.run_claim(), [3]);
}

#[test]
fn exclusive_job_requires_both_slots() {
    let mut jobs = build_jobs(1..=3, "a");
    jobs[0].execution.crash_count = EXCLUSIVE_CRASH_COUNT;
    jobs[1].execution.crash_count = QUARANTINE_CRASH_COUNT;
    assert_eq!(Fixture::new(jobs.clone(), 3, 3).run_claim(), [1, 3]);

    let mut fixture = Fixture::new(jobs, 3, 3);
    fixture.has_exclusive_slot = false;
    assert_eq!(fixture.run_claim(), [2, 3]);
}

#[test]
fn byte_limit_applies_to_free_workers_and_admits_at_least_one_job() {
    let mut jobs = build_jobs(1..=4, "a");
    for job in &mut jobs {
        job.attributes.payload_kib = 9;
    }
    for (byte_limit, expected_ids) in [(25 << 10, vec![1, 2]), (0, vec![1])] {
        let mut fixture = Fixture::new(jobs.clone(), 4, 4);
        fixture.byte_limit = byte_limit;
        assert_eq!(fixture.run_claim(), expected_ids);
        assert_eq!(fixture.request.queues.len(), 1);
    }
}

#[test]
fn concurrency_limit_counts_running_and_selected_jobs() {
    let mut fixture = Fixture::new([build_jobs(1..=1, "a"), build_jobs(2..=5, "b")].concat(), 9, 9);
    fixture.policy.max_concurrency = Some(3);
    fixture.running_count = 1;
    assert_eq!(fixture.run_claim(), [1, 2]);
    assert_eq!(fixture.request.queues[0].throttled_until, Some(Timestamp::NEVER));
}

#[test]
fn exhausted_limit_throttles_the_queue_without_a_query() {
    let mut fixture = Fixture::new(build_jobs(1..=2, "a"), 2, 2);
    fixture.policy.max_concurrency = Some(1);
    fixture.running_count = 1;
    assert!(fixture.run_claim().is_empty());
    assert_eq!(fixture.query_count, 0);
    assert_eq!(fixture.request.queues[0].throttled_until, Some(Timestamp::NEVER));
}

#[test]
fn limited_jobs_are_not_prefetched() {
    let mut fixture = Fixture::new(build_jobs(1..=5, "a"), 2, 5);
    fixture.policy.max_concurrency = Some(5);
    assert_eq!(fixture.run_claim(), [1, 2]);
    assert_eq!(fixture.request.queues[0].throttled_until, None);
}

#[test]
fn rate_limit_records_starts_and_throttles_until_the_window_expires() {
    let limit = RateLimit { attempts: 2, per: Duration::from_secs(1) };
    let mut fixture = Fixture::new(build_jobs(1..=5, "a"), 5, 5);
    fixture.policy.rate_limit = Some(limit);
    assert_eq!(fixture.run_claim(), [1, 2]);
    assert_eq!(fixture.request.queues[0].throttled_until, Some(NOW + limit.per));
    let usage = fixture.usage.get(get_type_scope()).unwrap();
    assert!(usage.is_window_changed);
    assert_eq!(usage.get_next_allowed_at(), Some(NOW + limit.per));
}

#[test]
fn short_queues_share_one_query_from_the_minimum_batch_size() {
    for (queue_count, expected_query_count) in [(7, 7), (8, 1)] {
        let jobs = (1..=queue_count).map(|id| build_job(id, &id.to_string(), 0)).collect();
        let mut fixture = Fixture::new(jobs, 10, 10);
        fixture.enable_batching();
        assert_eq!(fixture.run_claim(), Vec::from_iter(1..=queue_count));
        assert_eq!(fixture.query_count, expected_query_count);
        assert!(fixture.request.queues.is_empty());
    }
}

#[test]
fn truncated_batch_keeps_unread_queues_and_marks_the_long_queue() {
    let mut jobs: Vec<_> = (1..=7).map(|id| build_job(id, &id.to_string(), 0)).collect();
    jobs.extend(build_jobs(100..200, "long"));
    let long_queue_id = build_job(0, "long", 0).queue();
    let mut fixture = Fixture::new(jobs, 50, 50);
    fixture.enable_batching();
    assert_eq!(fixture.run_claim().len(), 8 * MAX_SHORT_QUEUE_LENGTH + 1);
    let unread_count = fixture.queues.range(long_queue_id..).count();
    assert_eq!(fixture.request.queues.len(), unread_count);
    for queue in &fixture.request.queues {
        assert_eq!(queue.is_batchable, queue.id != long_queue_id);
    }
}
