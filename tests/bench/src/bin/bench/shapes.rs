//! yyjob-only workloads: other worker counts, step durations, payloads and chain lengths.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use yyjob_core::{
    Client, NewJob,
    sea_orm::{self, TransactionTrait},
};

use crate::{
    databases::{DatabaseKind, TempDatabase},
    load::{DrainResult, Load},
    report::{Report, Target::*, compute_median},
};

/// A backlog of chains that takes a few seconds to drain on `kind`.
pub fn build_default_load(kind: DatabaseKind) -> Load {
    Load::chains(match kind {
        DatabaseKind::Sqlite => 150_000,
        DatabaseKind::Mysql => 40_000,
        DatabaseKind::Postgres => 70_000,
    })
}

pub async fn drain_new_database(kind: DatabaseKind, load: Load) -> Result<DrainResult> {
    let database = TempDatabase::new(kind).await?;
    let drained = load.drain(&database.url).await?;
    database.remove().await.map(|()| drained)
}

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let default_load = build_default_load(kind);
    let default_rate = drain_new_database(kind, default_load).await?.jobs_per_second;
    let four_worker_rate =
        drain_new_database(kind, Load { worker_count: 4, ..default_load }).await?.jobs_per_second;
    report.check_target(
        kind,
        "4 workers against 64",
        format!("{four_worker_rate:.0} against {default_rate:.0} jobs/s"),
        four_worker_rate / default_rate,
        AtLeast(0.5),
    );

    report.print_result(
        kind,
        "3 steps, 100 bytes",
        format!("{:.1} µs a step", 1e6 / default_rate / 3.0),
    );
    for (label, load) in [
        (
            "payloads of 10 KB",
            Load { payload_bytes: 10_000, job_count: default_load.job_count / 3, ..default_load },
        ),
        (
            "chains of 30 steps",
            Load { step_count: 30, job_count: default_load.job_count / 6, ..default_load },
        ),
        ("50 modules", Load { module_count: 50, worker_count: 4, ..default_load }),
    ] {
        let rate = drain_new_database(kind, load).await?.jobs_per_second;
        report.print_result(
            kind,
            label,
            format!("{:.1} µs a step", 1e6 / rate / load.step_count as f64),
        );
    }

    let slow_load = Load {
        job_count: 1600,
        worker_count: 16,
        node_count: 3,
        step_duration: Duration::from_millis(50),
        ..default_load
    };
    let ideal_rate = (slow_load.node_count * slow_load.worker_count) as f64
        / slow_load.step_duration.as_secs_f64()
        / slow_load.step_count as f64;
    let DrainResult { jobs_per_second: rate, steps_per_node } =
        drain_new_database(kind, slow_load).await?;
    report.check_target(
        kind,
        "50 ms steps on three nodes",
        format!("{rate:.0} of {ideal_rate:.0} jobs/s"),
        rate / ideal_rate,
        AtLeast(0.9),
    );
    let min_share = steps_per_node.iter().min().copied().unwrap_or(0) as f64
        / (slow_load.job_count * slow_load.step_count) as f64;
    report.check_target(
        kind,
        "the least busy node's share",
        format!("{steps_per_node:?} steps"),
        min_share,
        AtLeast(0.25),
    );

    measure_wake_up_latency(report, kind).await
}

/// Measures the latency from submit to handler start, for jobs that the node finds by polling.
async fn measure_wake_up_latency(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let database = TempDatabase::new(kind).await?;
    let (start_sender, mut start_receiver) = tokio::sync::mpsc::unbounded_channel();
    let load = Load { step_count: 1, ..Load::chains(0) };
    let engine = load
        .build_engine(&database.url, move || _ = start_sender.send(Instant::now()))
        .start()
        .await?;
    let local_client = engine.client();
    let remote_client = Client::connect(&database.url).await?;
    let application = sea_orm::Database::connect(&database.url).await?;
    for (label, is_in_transaction) in
        [("submit_in to start", true), ("another client's submit to start", false)]
    {
        let mut delays = Vec::new();
        for iteration in 0..21 {
            // Lets the poll interval back off. The delay varies, so as not to synchronize with it.
            tokio::time::sleep(Duration::from_millis(300 + iteration * 37 % 100)).await;
            let job = NewJob::new("m0", "job").payload("");
            let started_at = Instant::now();
            if is_in_transaction {
                let transaction = application.begin().await?;
                local_client.submit_in(&transaction, job).await?;
                transaction.commit().await?;
            } else {
                remote_client.submit(job).await?;
            }
            delays.push(
                (start_receiver.recv().await.context("the engine stopped")? - started_at)
                    .as_secs_f64()
                    * 1e3,
            );
        }
        report.check_target(kind, label, "median, ms", compute_median(delays), AtMost(100.0));
    }
    engine.shutdown(Duration::from_secs(1)).await;
    application.close().await?;
    database.remove().await
}
