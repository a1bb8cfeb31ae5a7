//! The latency of one module's jobs while another module on the same node is busy.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::sync::mpsc;
use yyjob_core::{
    Client, Config, Engine, NewJob, Outcome,
    config::{JobConfig, ModuleConfig},
};

use crate::{
    databases::{DatabaseKind, TempDatabase},
    report::{Report, Target::AtMost},
};

const PROBE_INTERVAL: Duration = Duration::from_millis(5);
const WARM_UP_DURATION: Duration = Duration::from_secs(1);
const IDLE_DURATION: Duration = Duration::from_secs(3);
const IMPORT_JOB_COUNT: usize = 50_000;
const TIMER_COUNT: usize = 200_000;
const LARGE_JOB_COUNT: usize = 300;
const LARGE_PAYLOAD_BYTES: usize = 1_000_000;

#[derive(Clone, Copy)]
enum BackgroundLoad {
    Import,
    Timers,
    LargePayloads,
}

struct Node {
    client: Client,
    probe_starts: mpsc::UnboundedReceiver<Instant>,
    busy_step_count: Arc<AtomicUsize>,
}

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    for (label, load) in [
        ("p99 beside an import of 50,000", BackgroundLoad::Import),
        ("p99 beside 200,000 timers", BackgroundLoad::Timers),
        ("p99 beside payloads of 1 MB", BackgroundLoad::LargePayloads),
    ] {
        if !report.is_selected(label) {
            continue;
        }
        let database = TempDatabase::new(kind).await?;
        let (engine, mut node) = Node::start(&database.url).await?;
        // The first probes open connections and prepare statements, which would inflate the baseline.
        node.measure_p99(tokio::time::sleep(WARM_UP_DURATION).map(Ok)).await?;
        let idle = node.measure_p99(tokio::time::sleep(IDLE_DURATION).map(Ok)).await?;
        if let BackgroundLoad::Timers = load {
            submit_timers(&node.client).await?;
        }
        let work = run_background_load(node.client.clone(), load, node.busy_step_count.clone());
        let busy = node.measure_p99(async { tokio::spawn(work).await? }).await?;
        let results = format!("{busy:.1} against {idle:.1} ms");
        report.check_target(kind, label, results, busy / idle, AtMost(3.0));
        engine.shutdown(Duration::from_secs(1)).await;
        database.remove().await?;
    }
    Ok(())
}

impl Node {
    async fn start(url: &str) -> Result<(Engine, Self)> {
        let build_module =
            |code| ModuleConfig::new(code).workers(64).job(JobConfig::new("job").step(code));
        let (start_sender, probe_starts) = mpsc::unbounded_channel();
        let busy_step_count = Arc::<AtomicUsize>::default();
        let step_count = busy_step_count.clone();
        let engine = Engine::builder(url)
            .config(Config::new().module(build_module("probe")).module(build_module("busy")))
            .step_fn("probe", move |_| {
                _ = start_sender.send(Instant::now());
                async { Outcome::done() }
            })
            .step_fn("busy", move |_| {
                step_count.fetch_add(1, Relaxed);
                async { Outcome::done() }
            })
            .start()
            .await?;
        let client = engine.client();
        Ok((engine, Self { client, probe_starts, busy_step_count }))
    }

    /// Returns the 99th percentile, in ms, from a submit to its step's start while `work` runs.
    async fn measure_p99(&mut self, work: impl Future<Output = Result<()>>) -> Result<f64> {
        let mut work = pin!(work);
        let mut latencies = Vec::new();
        loop {
            if let Some(result) = work.as_mut().now_or_never() {
                break result?;
            }
            let submitted_at = Instant::now();
            self.client.submit(NewJob::new("probe", "job")).await?;
            let latency =
                self.probe_starts.recv().await.context("the engine stopped")? - submitted_at;
            // A stall also delays each probe that would have been submitted during it.
            let next = |latency: &Duration| latency.checked_sub(PROBE_INTERVAL);
            latencies.extend(std::iter::successors(Some(latency), next));
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
        latencies.sort();
        let p99 = latencies.get(latencies.len() * 99 / 100).context("no probe ran")?;
        Ok(p99.as_secs_f64() * 1e3)
    }
}

/// Stores `TIMER_COUNT` jobs with one due time, and returns at that time.
async fn submit_timers(client: &Client) -> Result<()> {
    const BATCH_COUNT: u32 = TIMER_COUNT as u32 / 1000;
    // A sample that never falls due shows how long the submits will take.
    let started_at = Instant::now();
    for _ in 0..BATCH_COUNT / 20 {
        client
            .submit_all(vec![NewJob::new("busy", "job").delay(Duration::from_hours(24)); 1000])
            .await?;
    }
    let due_at = SystemTime::now() + started_at.elapsed() * 30 + Duration::from_secs(2);
    for _ in 0..BATCH_COUNT {
        client.submit_all(vec![NewJob::new("busy", "job").run_at(due_at.into()); 1000]).await?;
    }
    let remaining = due_at.duration_since(SystemTime::now());
    tokio::time::sleep(remaining.context("the timers were due before all were stored")?).await;
    Ok(())
}

/// Submits the jobs of `load`, and waits until all have run.
async fn run_background_load(
    client: Client,
    load: BackgroundLoad,
    step_count: Arc<AtomicUsize>,
) -> Result<()> {
    let job = NewJob::new("busy", "job");
    let expected_count = match load {
        BackgroundLoad::Import => {
            let job = job.payload(&"x".repeat(100));
            let jobs = (0..IMPORT_JOB_COUNT).map(|index| job.clone().key(index.to_string()));
            client.submit_all(jobs.collect::<Vec<_>>()).await?.len()
        }
        BackgroundLoad::Timers => TIMER_COUNT,
        BackgroundLoad::LargePayloads => {
            // Random, so that the database cannot compress it.
            let payload: String =
                (0..LARGE_PAYLOAD_BYTES).map(|_| fastrand::alphanumeric()).collect();
            let job = job.payload(&payload);
            for _ in 0..LARGE_JOB_COUNT / 10 {
                client.submit_all(vec![job.clone(); 10]).await?;
            }
            LARGE_JOB_COUNT
        }
    };
    while step_count.load(Relaxed) < expected_count {
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
    Ok(())
}
