//! Limited and serial jobs on many nodes, which compete for the same rows.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::sync::Semaphore;
use yyjob_core::{
    Config, Engine, NewJob, Outcome, Scope,
    config::{JobConfig, ModuleConfig},
};

use crate::{
    databases::{DatabaseKind, TempDatabase},
    report::{Report, Target::AtMost},
};

const NODE_COUNT: usize = 20;
const JOB_COUNT: u32 = 4000;
const SERIAL_KEY_COUNT: u32 = 8;
const MAX_CONCURRENCY: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Restriction {
    Concurrency,
    SerialKeys,
}

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    for (label, restriction) in [
        ("limited jobs on 20 nodes", Restriction::Concurrency),
        ("serial jobs on 20 nodes", Restriction::SerialKeys),
    ] {
        if report.is_selected(label) {
            let one = measure_drain_seconds(kind, restriction, 1).await?;
            let many = measure_drain_seconds(kind, restriction, NODE_COUNT).await?;
            let results = format!("{many:.2} against {one:.2} s");
            report.check_target(kind, label, results, many / one, AtMost(1.3));
        }
    }
    Ok(())
}

/// Measures from the end of a pause until every job's step has run.
async fn measure_drain_seconds(
    kind: DatabaseKind,
    restriction: Restriction,
    node_count: usize,
) -> Result<f64> {
    let database = TempDatabase::new(kind).await?;
    let finished_steps = Arc::new(Semaphore::new(0));
    let mut job = JobConfig::new("job").step("step");
    if restriction == Restriction::Concurrency {
        job = job.max_concurrency(MAX_CONCURRENCY);
    }
    let config = Config::new().module(ModuleConfig::new("module").workers(16).job(job));
    let mut engines = Vec::new();
    for _ in 0..node_count {
        let finished_steps = finished_steps.clone();
        let builder = Engine::builder(&database.url).config(config.clone());
        let builder = builder.step_fn("step", move |_| {
            finished_steps.add_permits(1);
            async { Outcome::done() }
        });
        engines.push(builder.start().await?);
    }
    let (client, scope) = (engines[0].client(), Scope::module("module"));
    client.pause(&scope, "bench").await?;
    let jobs = (0..JOB_COUNT).map(|index| match restriction {
        Restriction::Concurrency => NewJob::new("module", "job"),
        Restriction::SerialKeys => {
            NewJob::new("module", "job").serial_key((index % SERIAL_KEY_COUNT).to_string())
        }
    });
    client.submit_all(jobs.collect::<Vec<_>>()).await?;
    let started_at = Instant::now();
    client.resume(&scope).await?;
    let all_steps = finished_steps.acquire_many(JOB_COUNT);
    tokio::time::timeout(Duration::from_secs(300), all_steps).await??.forget();
    let seconds = started_at.elapsed().as_secs_f64();
    for engine in engines {
        engine.shutdown(Duration::from_secs(1)).await;
    }
    database.remove().await.map(|()| seconds)
}
