//! River on PostgreSQL or SQLite, with every commit synced.

mod database;

use std::time::Duration;

use bench_harness::{JobSystem, Result, WORKER_COUNT, Workload, record_step};
use riverqueue::{Client, Job, JobArgs, QueueConfig, WorkContext, WorkOutcome, Workers};
use serde::{Deserialize, Serialize};

use database::Database;

#[derive(Clone, Debug, Deserialize, JobArgs, Serialize)]
#[river(kind = "bench")]
struct Args {
    payload: String,
}

struct River {
    client: Client,
    database: Database,
}

async fn run_job(
    workload: Workload,
    database: Database,
    context: WorkContext,
    job: Job<Args>,
) -> Result<WorkOutcome> {
    let payload = &job.args.payload;
    let last_step_index = workload.step_count() - 1;
    for (step_index, name) in ["first", "second"].into_iter().enumerate().take(last_step_index) {
        let checkpointed = || async {
            record_step(payload, step_index);
            database.commit_step(&context).await
        };
        context.resumable_step(name, checkpointed).await?;
    }
    // The job's completion records its last step.
    record_step(payload, last_step_index);
    if workload == Workload::Transactional {
        database.insert_and_complete(&context, payload).await?;
    }
    Ok(WorkOutcome::Complete)
}

impl JobSystem for River {
    async fn open(workload: Workload, url: &str) -> Result<Self> {
        let database = Database::open(url).await?;
        let mut workers = Workers::new();
        let shared = database.clone();
        workers.add_fn(move |context, job| run_job(workload, shared.clone(), context, job))?;
        let queue = QueueConfig::new(WORKER_COUNT)
            .with_fetch_cooldown(Duration::from_millis(1))
            .with_fetch_poll_interval(Duration::from_millis(20));
        // The client's cooldown rate-limits notifications, which lower latency but slow submits.
        let notification_cooldown = if workload == Workload::Latency { 1 } else { 100 };
        let client = database
            .client_builder()
            .fetch_cooldown(Duration::from_millis(notification_cooldown))
            .workers(workers)
            .queue("default", queue)
            .build()?;
        Ok(Self { client, database })
    }

    async fn submit(&self, payload: String) -> Result {
        self.client.insert(Args { payload }).await?;
        Ok(())
    }

    async fn submit_batch(&self, payloads: Vec<String>) -> Result {
        let jobs = payloads.into_iter().map(|payload| Args { payload });
        self.client.insert_many(jobs).await?;
        Ok(())
    }

    async fn before_drain(&self) -> Result {
        self.database.execute("ANALYZE river_job").await
    }

    async fn run_workers(&self) -> Result {
        Ok(self.client.start()?.wait().await?)
    }

    async fn count_unfinished_jobs(&self) -> Result<u64> {
        self.database.count("SELECT count(*) FROM river_job WHERE state <> 'completed'").await
    }

    async fn count_business_rows(&self) -> Result<u64> {
        self.database.count("SELECT count(*) FROM orders").await
    }
}

fn main() {
    bench_harness::main::<River>()
}
