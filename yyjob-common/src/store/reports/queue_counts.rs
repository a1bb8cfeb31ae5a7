//! Counts unfinished jobs. Short queues are counted on every call. Counts of long queues are
//! cached, so that monitoring a backlog uses a bounded share of the database's time.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::store::{
    LOCK_TIMEOUT,
    jobs::poll,
    reports::ReportStore,
    reports::module_counts::EndedCount,
    sql::queue_numbers,
    sql::template::{Arg, Statement, args, statements},
};
use crate::{
    Result,
    dialect::Timeouts,
    driver::Row,
    model::{FailureId, GroupId, JobId, PlanId, Timestamp},
};

/// A queue with more jobs than this is long.
pub(super) const MAX_SHORT_QUEUE_LENGTH: i64 = 5000;
/// A cached count expires after this multiple of its query time.
const CACHE_TTL_FACTOR: u32 = 20;
/// How long an expired count is still served during a background refresh. After that, callers wait.
const MAX_STALENESS: Duration = Duration::from_secs(60);
/// The response timeout for counting a long queue.
const SCAN_TIMEOUT: Duration = Duration::from_secs(300);

statements! {
    COUNT_UP_TO_LIMIT = "SELECT {integer COUNT(*)} FROM (SELECT queue FROM #live {by_index #live_queue} \
              [WHERE queue = ?] ORDER BY queue {limit ?}) AS head";
    // A negative id is a member of a parallel group, which its job represents.
    COUNT_BY_QUEUE = "SELECT queue, {integer COUNT(*)} FROM #live {by_index #live_queue} \
             WHERE id + 0 >= 0 [AND queue IN (?)] GROUP BY queue";
    COUNT_BY_FAILURE = "SELECT place, {integer COUNT(*)}, MAX(due_at), MIN(plan_id) FROM #live {by_index #live_queue} \
              WHERE id + 0 >= 0 AND queue IN (?) GROUP BY place";
    COUNT_BY_GROUP = "SELECT group_id, {integer COUNT(*)}, MIN(due_at), MAX(id), MIN(plan_id) \
             FROM #live {by_index #live_queue} WHERE id + 0 >= 0 AND group_id > 0 \
             AND queue IN (?) GROUP BY queue, group_id";
    COUNT_BY_STEP = "SELECT queue, {integer COUNT(*)}, {integer SUM(CASE WHEN due_at <= ? THEN 1 ELSE 0 END)}, \
             MIN(due_at), plan_id, step FROM #live {by_index #live_queue} \
             WHERE id + 0 >= 0 [AND queue IN (?)] GROUP BY queue, plan_id, step";
}

/// The queues that an aggregation covers.
#[derive(PartialEq, Eq)]
pub(super) enum CountedQueues {
    All,
    Failed,
    /// The ready queues of the jobs that have a group.
    Grouped,
}

/// The row type of one aggregation over queues.
pub(super) trait CountRow: Clone + Send + Sync + 'static {
    const QUEUES: CountedQueues = CountedQueues::All;

    /// Returns the statement, and the arguments that precede its queue list.
    fn build_query(now: Timestamp) -> (&'static Statement, Vec<Arg<'static>>);
    fn decode(row: &Row) -> Result<Self>;
    fn get_slots(cache: &CountCache) -> &CacheSlots<Self>;
}

/// The number of jobs in a queue.
#[derive(Clone)]
pub(super) struct QueueSize {
    pub queue: i64,
    pub job_count: u64,
}

impl CountRow for QueueSize {
    fn build_query(_now: Timestamp) -> (&'static Statement, Vec<Arg<'static>>) {
        (COUNT_BY_QUEUE, args![])
    }

    fn decode(row: &Row) -> Result<Self> {
        Ok(Self { queue: row.integer(0)?, job_count: row.integer(1)? as u64 })
    }

    fn get_slots(cache: &CountCache) -> &CacheSlots<Self> {
        &cache.sizes
    }
}

/// The number of failed jobs with one cause.
#[derive(Clone)]
pub(super) struct FailureCount {
    pub failure: FailureId,
    pub job_count: u64,
    pub newest_at: Timestamp,
    /// The plan of one of the jobs. All have the same job type.
    pub plan_id: PlanId,
}

impl CountRow for FailureCount {
    const QUEUES: CountedQueues = CountedQueues::Failed;

    fn build_query(_now: Timestamp) -> (&'static Statement, Vec<Arg<'static>>) {
        (COUNT_BY_FAILURE, args![])
    }

    fn decode(row: &Row) -> Result<Self> {
        Ok(Self {
            failure: FailureId(row.integer(0)?),
            job_count: row.integer(1)? as u64,
            newest_at: Timestamp(row.integer(2)?),
            plan_id: PlanId(row.integer(3)?),
        })
    }

    fn get_slots(cache: &CountCache) -> &CacheSlots<Self> {
        &cache.failures
    }
}

/// The number of jobs in a queue at one step of one plan.
#[derive(Clone)]
pub(super) struct StepCount {
    pub queue: i64,
    pub job_count: u64,
    /// The jobs whose `due_at` has passed.
    pub due_count: u64,
    pub earliest_due_at: Timestamp,
    pub plan_id: PlanId,
    pub step_index: usize,
}

impl CountRow for StepCount {
    fn build_query(now: Timestamp) -> (&'static Statement, Vec<Arg<'static>>) {
        (COUNT_BY_STEP, args![now])
    }

    fn decode(row: &Row) -> Result<Self> {
        Ok(Self {
            queue: row.integer(0)?,
            job_count: row.integer(1)? as u64,
            due_count: row.integer(2)? as u64,
            earliest_due_at: Timestamp(row.integer(3)?),
            plan_id: PlanId(row.integer(4)?),
            step_index: row.integer(5)? as usize,
        })
    }

    fn get_slots(cache: &CountCache) -> &CacheSlots<Self> {
        &cache.steps
    }
}

/// The number of ready jobs of one group in a queue.
#[derive(Clone)]
pub(super) struct GroupCount {
    pub group: GroupId,
    pub job_count: u64,
    pub earliest_due_at: Timestamp,
    pub newest_id: JobId,
    /// One of the plans in the queue, which all have the same job type.
    pub plan_id: PlanId,
}

impl CountRow for GroupCount {
    const QUEUES: CountedQueues = CountedQueues::Grouped;

    fn build_query(_now: Timestamp) -> (&'static Statement, Vec<Arg<'static>>) {
        (COUNT_BY_GROUP, args![])
    }

    fn decode(row: &Row) -> Result<Self> {
        Ok(Self {
            group: GroupId(row.integer(0)?),
            job_count: row.integer(1)? as u64,
            earliest_due_at: Timestamp(row.integer(2)?),
            newest_id: JobId(row.integer(3)?),
            plan_id: PlanId(row.integer(4)?),
        })
    }

    fn get_slots(cache: &CountCache) -> &CacheSlots<Self> {
        &cache.groups
    }
}

/// The cached counts of long queues.
#[derive(Default)]
pub(in crate::store) struct CountCache {
    sizes: CacheSlots<QueueSize>,
    failures: CacheSlots<FailureCount>,
    steps: CacheSlots<StepCount>,
    groups: CacheSlots<GroupCount>,
    pub(super) ended: CacheSlots<EndedCount>,
}

/// Keyed by queue number.
pub(super) type CacheSlots<T> = parking_lot::Mutex<HashMap<i64, Arc<CacheSlot<T>>>>;

pub(super) struct CacheSlot<T> {
    cached: parking_lot::Mutex<Option<CachedCount<T>>>,
    /// Held during a scan, so that concurrent callers share it.
    scan_lock: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
struct CachedCount<T> {
    rows: Vec<T>,
    expires_at: Instant,
}

impl<T: CountRow> CacheSlot<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self { cached: None.into(), scan_lock: Arc::default() })
    }

    fn get_usable(&self) -> Option<CachedCount<T>> {
        self.cached
            .lock()
            .clone()
            .filter(|cached| Instant::now() < cached.expires_at + MAX_STALENESS)
    }
}

struct ShortQueueCounts {
    rows: Vec<Row>,
    /// The queues that `rows` omits.
    long_queues: Vec<i64>,
}

impl ReportStore<'_> {
    /// Runs the aggregation `T`. All short queues are read in one statement, so that a job which
    /// moves between them is counted once.
    pub(super) async fn count_queues<T: CountRow>(self) -> Result<Vec<T>> {
        let ShortQueueCounts { rows, long_queues } =
            self.store.run_with_retry(|| self.count_short_queues::<T>()).await?;
        T::get_slots(&self.store.count_cache).lock().retain(|queue, _| long_queues.contains(queue));
        let mut counts: Vec<_> = rows.iter().map(T::decode).collect::<Result<_>>()?;
        for queue in long_queues {
            counts.extend(self.count_long_queue::<T>(queue).await?);
        }
        Ok(counts)
    }

    async fn count_short_queues<T: CountRow>(self) -> Result<ShortQueueCounts> {
        let mut executor = self.store.connect().await?;
        let (statement, mut args) = T::build_query(self.store.clock.now());
        let queues = if T::QUEUES == CountedQueues::Failed {
            vec![queue_numbers::FAILED]
        } else if T::QUEUES == CountedQueues::Grouped {
            let mut ready = poll::list_ready_queues(&mut executor).await?;
            ready.retain(|queue| queue.representative_job.attributes.group.is_some());
            ready.iter().map(|queue| queue.id.0).collect()
        } else if executor
            .fetch_integer(COUNT_UP_TO_LIMIT, args![Arg::Absent, MAX_SHORT_QUEUE_LENGTH + 1])
            .await?
            <= Some(MAX_SHORT_QUEUE_LENGTH)
        {
            args.push(Arg::Absent);
            let rows = executor.fetch(statement, args).await?;
            return Ok(ShortQueueCounts { rows, long_queues: Vec::new() });
        } else {
            let ready =
                poll::list_ready_queues(&mut executor).await?.into_iter().map(|queue| queue.id.0);
            (queue_numbers::FAILED..=queue_numbers::DELAYED).chain(ready).collect()
        };
        let mut short_queues = Vec::new();
        let mut long_queues = Vec::new();
        for queue in queues {
            match executor
                .fetch_integer(COUNT_UP_TO_LIMIT, args![queue, MAX_SHORT_QUEUE_LENGTH + 1])
                .await?
            {
                Some(..=MAX_SHORT_QUEUE_LENGTH) | None => short_queues.push(queue),
                Some(_) => long_queues.push(queue),
            }
        }
        let rows = executor.fetch_chunked(statement, args, &short_queues).await?;
        Ok(ShortQueueCounts { rows, long_queues })
    }

    pub(super) async fn count_long_queue<T: CountRow>(self, queue: i64) -> Result<Vec<T>> {
        let slots = T::get_slots(&self.store.count_cache);
        let slot = slots.lock().entry(queue).or_insert_with(CacheSlot::new).clone();
        let Some(cached) = slot.get_usable() else {
            let _guard = slot.scan_lock.lock().await;
            return match slot.get_usable() {
                Some(cached) => Ok(cached.rows),
                None => self.refresh_count(&slot, queue).await,
            };
        };
        if cached.expires_at <= Instant::now()
            && let Ok(guard) = slot.scan_lock.clone().try_lock_owned()
        {
            let store = self.store.clone();
            tokio::spawn(async move {
                if let Err(error) = store.reports().refresh_count(&slot, queue).await {
                    tracing::debug!(%error, queue, "failed to refresh the cached count of a queue");
                }
                drop(guard);
            });
        }
        Ok(cached.rows)
    }

    async fn refresh_count<T: CountRow>(self, slot: &CacheSlot<T>, queue: i64) -> Result<Vec<T>> {
        let timeouts = Timeouts { lock_timeout: LOCK_TIMEOUT, response_timeout: SCAN_TIMEOUT };
        let store = self.store.with_timeouts(1, timeouts);
        let started_at = Instant::now();
        let (statement, args) = T::build_query(self.store.clock.now());
        let scan = || async {
            store.connect().await?.fetch_chunked(statement, args.clone(), &[queue]).await
        };
        let rows: Vec<_> =
            store.run_with_retry(scan).await?.iter().map(T::decode).collect::<Result<_>>()?;
        let expires_at = started_at + started_at.elapsed() * CACHE_TTL_FACTOR;
        *slot.cached.lock() = Some(CachedCount { rows: rows.clone(), expires_at });
        Ok(rows)
    }
}
