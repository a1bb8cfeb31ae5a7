//! effectum on SQLite. effectum does not fsync its commits, and has no setting for that.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bench_harness::{JobSystem, Result, WORKER_COUNT, Workload, record_step};
use effectum::{Job, JobRunner, Queue, RunningJob, Worker};
use rusqlite::Connection;

const JOB_TYPES: [&str; 3] = ["first", "second", "third"];

struct Effectum {
    context: Context,
    observer: Mutex<Connection>,
}

#[derive(Clone)]
struct Context {
    queue: Arc<Queue>,
    step_count: usize,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Context")
    }
}

fn build_job(step_index: usize, payload: impl Into<Vec<u8>>) -> Job {
    Job::builder(JOB_TYPES[step_index]).payload(payload.into()).build()
}

/// effectum has no chains, so each step submits the next.
async fn run_step(step_index: usize, running: RunningJob, context: Context) -> Result {
    let payload = str::from_utf8(&running.payload)?;
    record_step(payload, step_index);
    if step_index + 1 < context.step_count {
        context.queue.add_job(build_job(step_index + 1, payload)).await?;
    }
    Ok(())
}

impl JobSystem for Effectum {
    const UNSUPPORTED_WORKLOADS: &[Workload] = &[Workload::Transactional];

    async fn open(workload: Workload, url: &str) -> Result<Self> {
        let location = url.strip_prefix("sqlite://").ok_or("expected a URL like sqlite://PATH")?;
        let path = location.split_once('?').map_or(location, |(path, _)| path);
        // effectum misspells this pragma, and is far slower without it.
        let observer = Connection::open(path)?;
        observer.pragma_update_and_check(None, "journal_mode", "wal", |_| Ok(()))?;
        let context = Context {
            queue: Arc::new(Queue::new(Path::new(path)).await?),
            step_count: workload.step_count(),
        };
        Ok(Self { context, observer: Mutex::new(observer) })
    }

    async fn submit(&self, payload: String) -> Result {
        self.context.queue.add_job(build_job(0, payload)).await?;
        Ok(())
    }

    async fn submit_batch(&self, payloads: Vec<String>) -> Result {
        let jobs = payloads.into_iter().map(|payload| build_job(0, payload));
        self.context.queue.add_jobs(jobs.collect()).await?;
        Ok(())
    }

    async fn run_workers(&self) -> Result {
        let runners: Vec<_> = (0..self.context.step_count)
            .map(|step_index| {
                let handler = move |running, context| run_step(step_index, running, context);
                JobRunner::builder(JOB_TYPES[step_index], handler).build()
            })
            .collect();
        let _worker = Worker::builder(&self.context.queue, self.context.clone())
            // Fetching only when most workers are free makes the batches large.
            .min_concurrency(16)
            .max_concurrency(WORKER_COUNT.try_into()?)
            .jobs(runners)
            .build()
            .await?;
        std::future::pending().await
    }

    async fn count_unfinished_jobs(&self) -> Result<u64> {
        let observer = self.observer.lock().map_err(|error| error.to_string())?;
        // A failed job stays active until its retries run out, long after the harness timeout.
        Ok(observer.query_row("SELECT count(*) FROM active_jobs", [], |row| row.get(0))?)
    }
}

fn main() {
    bench_harness::main::<Effectum>()
}
