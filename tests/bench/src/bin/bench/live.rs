//! Live traffic against release 0.1, and its variants against the plain rate.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use yyjob_core::sea_orm::{self, ConnectionTrait, IsolationLevel, Statement, TransactionTrait};

use crate::{
    databases::{DatabaseKind, Link, TempDatabase},
    live_load::{LiveLoad, Traffic},
    peers::run_program,
    report::{Report, Target::AtLeast, compute_median},
};

/// What a rate is divided by.
#[derive(Clone, Copy)]
enum Baseline {
    Release,
    PlainTraffic,
}

struct Comparison {
    label: &'static str,
    link: Link,
    task_count: usize,
    traffic: Traffic,
    baseline: Baseline,
    min_ratio: f64,
}

#[rustfmt::skip]
const COMPARISONS: [Comparison; 6] = {
    use {Baseline::*, Link::*, Traffic::*};
    [
        Comparison { label: "live against 0.1, loopback", link: Loopback, task_count: 1024, traffic: Plain, baseline: Release, min_ratio: 1.5 },
        Comparison { label: "live against 0.1, remote, 64 tasks", link: Remote, task_count: 64, traffic: Plain, baseline: Release, min_ratio: 2.0 },
        Comparison { label: "callers in wait, loopback", link: Loopback, task_count: 1024, traffic: Awaited, baseline: PlainTraffic, min_ratio: 0.7 },
        Comparison { label: "callers in wait, remote", link: Remote, task_count: 1024, traffic: Awaited, baseline: PlainTraffic, min_ratio: 0.7 },
        Comparison { label: "a tenth retrying", link: Loopback, task_count: 1024, traffic: Retried, baseline: PlainTraffic, min_ratio: 0.85 },
        Comparison { label: "5,000 serial keys", link: Loopback, task_count: 1024, traffic: Serial, baseline: PlainTraffic, min_ratio: 0.7 },
    ]
};

pub async fn run_benchmarks(
    report: &mut Report,
    kind: DatabaseKind,
    peers_directory: &Path,
    round_count: u16,
) -> Result<()> {
    for Comparison { label, link, task_count, traffic, baseline, min_ratio } in COMPARISONS {
        if !report.is_selected(label) || (link == Link::Remote && kind == DatabaseKind::Sqlite) {
            continue;
        }
        let plain = LiveLoad { task_count, ..LiveLoad::default() };
        let (mut rates, mut baseline_rates) = (Vec::new(), Vec::new());
        for _ in 0..round_count {
            rates.push(measure_rate(kind, link, LiveLoad { traffic, ..plain }).await?);
            baseline_rates.push(match baseline {
                Baseline::PlainTraffic => measure_rate(kind, link, plain).await?,
                Baseline::Release => {
                    let program = peers_directory.join("peer-released");
                    let database = TempDatabase::with_link(kind, link).await?;
                    run_program(&program, database, "live", task_count.try_into()?).await?
                }
            });
        }
        let (rate, baseline_rate) = (compute_median(rates), compute_median(baseline_rates));
        let results = format!("{rate:.0} against {baseline_rate:.0} jobs/s");
        report.check_target(kind, label, results, rate / baseline_rate, AtLeast(min_ratio));
    }
    measure_retention(report, kind).await
}

async fn measure_rate(kind: DatabaseKind, link: Link, load: LiveLoad) -> Result<f64> {
    let database = TempDatabase::with_link(kind, link).await?;
    let result = load.run(&database.url).await?;
    database.remove().await.map(|()| result.jobs_per_second)
}

/// Starts with a backlog of expired jobs, so that the purge can exceed the rate of new jobs.
async fn measure_retention(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    const LABEL: &str = "retention beside a saturated node";
    if !report.is_selected(LABEL) {
        return Ok(());
    }
    let database = TempDatabase::new(kind).await?;
    let backlog_count = LiveLoad::default().run(&database.url).await?.job_count;
    let (retention, duration) = (Duration::from_secs(1), Duration::from_secs(10));
    let load = LiveLoad { retention, duration, ..LiveLoad::default() };
    let run_count = load.run(&database.url).await?.job_count;
    let purged_count = backlog_count + run_count - count_jobs(&database.url).await?;
    let results = format!("{purged_count} purged, {run_count} run");
    report.check_target(kind, LABEL, results, purged_count as f64 / run_count as f64, AtLeast(1.0));
    database.remove().await
}

async fn count_jobs(url: &str) -> Result<u64> {
    let connection = sea_orm::Database::connect(url).await?;
    let backend = connection.get_database_backend();
    let query = Statement::from_string(backend, "SELECT COUNT(*) FROM yy_job");
    let row = connection.query_one_raw(query).await?.context("COUNT returned no row")?;
    connection.close().await?;
    Ok(row.try_get_by_index::<i64>(0)?.try_into()?)
}

pub async fn measure_old_snapshot(
    report: &mut Report,
    kind: DatabaseKind,
    duration: Duration,
) -> Result<()> {
    if kind != DatabaseKind::Postgres {
        return Ok(());
    }
    let load = LiveLoad { duration, ..LiveLoad::default() };
    let baseline_rate = measure_rate(kind, Link::Loopback, load).await?;

    let database = TempDatabase::new(kind).await?;
    let connection = sea_orm::Database::connect(&database.url).await?;
    // The tables must exist first, because a concurrent index build waits for older snapshots.
    LiveLoad { duration: Duration::ZERO, task_count: 0, ..load }.run(&database.url).await?;
    let snapshot = connection.begin_with_config(Some(IsolationLevel::RepeatableRead), None).await?;
    snapshot.execute_unprepared("SELECT 1").await?;
    let rate = load.run(&database.url).await?.jobs_per_second;
    snapshot.rollback().await?;
    connection.close().await?;
    let label = format!("a snapshot held for {} s", duration.as_secs());
    let results = format!("{rate:.0} against {baseline_rate:.0} jobs/s");
    report.check_target(kind, &label, results, rate / baseline_rate, AtLeast(0.8));
    database.remove().await
}
