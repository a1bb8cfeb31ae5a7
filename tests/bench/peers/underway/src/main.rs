//! underway on PostgreSQL. Only latency is compared, so only one-step jobs are supported.

use bench_harness::{JobSystem, Result, WORKER_COUNT, Workload, record_step};
use sqlx::postgres::{PgPool, PgPoolOptions};
use underway::{Job, To};

struct Underway {
    pool: PgPool,
    job: Job<String, ()>,
}

impl JobSystem for Underway {
    const UNSUPPORTED_WORKLOADS: &[Workload] = &[
        Workload::Chain,
        Workload::Backlog,
        Workload::Submit,
        Workload::SubmitOne,
        Workload::SubmitBatch,
        Workload::Transactional,
        Workload::Live,
    ];

    async fn open(_: Workload, url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new().test_before_acquire(false).connect(url).await?;
        underway::run_migrations(&pool).await?;
        let job = Job::builder()
            .step(|_, payload: String| async move {
                record_step(&payload, 0);
                To::done()
            })
            .name("bench")
            .pool(pool.clone())
            .build()
            .await?;
        Ok(Self { pool, job })
    }

    async fn submit(&self, payload: String) -> Result {
        self.job.enqueue(&payload).await?;
        Ok(())
    }

    async fn submit_batch(&self, _: Vec<String>) -> Result {
        Err("underway has no batch submit".into())
    }

    async fn run_workers(&self) -> Result {
        let mut worker = self.job.worker();
        worker.set_concurrency_limit(WORKER_COUNT);
        Ok(worker.run().await?)
    }

    async fn count_unfinished_jobs(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM underway.task WHERE state <> 'succeeded'";
        let count: i64 = sqlx::query_scalar(sql).fetch_one(&self.pool).await?;
        Ok(count.try_into()?)
    }
}

fn main() {
    bench_harness::main::<Underway>()
}
