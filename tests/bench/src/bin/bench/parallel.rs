//! The latency and the cost of a parallel group.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use yyjob_core::{
    NewJob, State,
    config::{JobConfig, ParallelConfig, StepConfig},
};

use crate::{
    databases::{DatabaseKind, TempDatabase},
    load::Load,
    report::{Report, Target::AtMost, compute_median},
    shapes::{build_default_load, drain_new_database},
};

const MEMBER_DURATION: Duration = Duration::from_millis(200);

/// Adds `steps` to `job` as the members of one group.
pub fn add_group(job: JobConfig, steps: impl Iterator<Item = StepConfig>) -> JobConfig {
    job.parallel(steps.fold(ParallelConfig::new(), ParallelConfig::step))
}

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind, rounds: u16) -> Result<()> {
    let default_load = build_default_load(kind);
    let chains = Load { job_count: default_load.job_count / 3, ..default_load };
    let mut chain_rates = Vec::new();
    let mut group_rates = Vec::new();
    for _ in 0..rounds {
        chain_rates.push(drain_new_database(kind, chains).await?.jobs_per_second);
        let groups = Load { is_parallel: true, ..chains };
        group_rates.push(drain_new_database(kind, groups).await?.jobs_per_second);
    }
    let (chain_rate, group_rate) = (compute_median(chain_rates), compute_median(group_rates));
    report.check_target(
        kind,
        "cost of 3 members against 3 steps",
        format!("{group_rate:.0} against {chain_rate:.0} jobs/s"),
        chain_rate / group_rate,
        AtMost(2.0),
    );
    measure_latency(report, kind).await
}

/// Measures the time from a submit on an idle node until `Client::wait` returns the ended job.
async fn measure_latency(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let database = TempDatabase::new(kind).await?;
    let load = Load {
        step_count: 2,
        step_duration: MEMBER_DURATION,
        is_parallel: true,
        ..Load::chains(0)
    };
    let engine = load.build_engine(&database.url, || {}).start().await?;
    let client = engine.client();
    let mut latencies = Vec::new();
    for _ in 0..21 {
        tokio::time::sleep(Duration::from_millis(150)).await;
        let started_at = Instant::now();
        let job =
            client.wait(client.submit(NewJob::new("m0", "job").payload("")).await?.id).await?;
        latencies.push(started_at.elapsed().as_secs_f64() * 1e3);
        ensure!(job.state == State::Succeeded, "job {} is {}", job.id, job.state);
    }
    let latency = compute_median(latencies);
    report.check_target(kind, "two members of 200 ms", "median, ms", latency, AtMost(230.0));
    engine.shutdown(Duration::from_secs(1)).await;
    database.remove().await
}
