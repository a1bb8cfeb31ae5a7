//! graphile_worker on PostgreSQL, which deletes succeeded jobs and so keeps no history.

use std::time::Duration;

use bench_harness::{JobSystem, Result, WORKER_COUNT, Workload, record_step};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerContextExt, WorkerOptions, WorkerUtils,
};
use serde::{Deserialize, Serialize};
use sqlx::postgres::{PgPool, PgPoolOptions};

#[derive(Clone, Deserialize, Serialize)]
struct Step {
    payload: String,
    index: usize,
    // A short key keeps the stored payload small.
    #[serde(rename = "of")]
    step_count: usize,
}

impl TaskHandler for Step {
    const IDENTIFIER: &'static str = "bench";

    /// graphile_worker has no chains, so each step submits the next.
    async fn run(mut self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        record_step(&self.payload, self.index);
        self.index += 1;
        if self.index == self.step_count {
            return Ok(());
        }
        context.add_job(self, JobSpec::default()).await.map(drop)
    }
}

struct Graphile {
    pool: PgPool,
    worker: Worker,
    client: WorkerUtils,
    step_count: usize,
}

impl Graphile {
    fn build_first_step(&self, payload: String) -> Step {
        Step { payload, index: 0, step_count: self.step_count }
    }
}

impl JobSystem for Graphile {
    const UNSUPPORTED_WORKLOADS: &[Workload] = &[Workload::Transactional];

    async fn open(workload: Workload, url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new()
            .max_connections(10)
            .test_before_acquire(false)
            .connect(url)
            .await?;
        let local_queues = LocalQueueConfig::default().with_size(2_500).with_queue_count(2);
        let worker = WorkerOptions::default()
            .pg_pool(pool.clone())
            .concurrency(WORKER_COUNT)
            .local_queue(local_queues)
            .complete_job_batch_delay(Duration::from_millis(1))
            .listen_os_shutdown_signals(false)
            .define_job::<Step>()
            .init()
            .await?;
        Ok(Self { pool, client: worker.create_utils(), worker, step_count: workload.step_count() })
    }

    async fn submit(&self, payload: String) -> Result {
        self.client.add_job(self.build_first_step(payload), JobSpec::default()).await?;
        Ok(())
    }

    async fn submit_batch(&self, payloads: Vec<String>) -> Result {
        let spec = JobSpec::default();
        let jobs: Vec<_> =
            payloads.into_iter().map(|payload| (self.build_first_step(payload), &spec)).collect();
        self.client.add_jobs(&jobs).await?;
        Ok(())
    }

    async fn before_drain(&self) -> Result {
        sqlx::query("ANALYZE graphile_worker._private_jobs").execute(&self.pool).await?;
        Ok(())
    }

    async fn run_workers(&self) -> Result {
        Ok(self.worker.run().await?)
    }

    async fn count_unfinished_jobs(&self) -> Result<u64> {
        let count: i64 = sqlx::query_scalar("SELECT count(*) FROM graphile_worker._private_jobs")
            .fetch_one(&self.pool)
            .await?;
        Ok(count.try_into()?)
    }
}

fn main() {
    bench_harness::main::<Graphile>()
}
