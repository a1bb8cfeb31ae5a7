//! Measures throughput and response times as the tables grow.

use std::time::Duration;

use anyhow::{Context, Result};
use yyjob_core::NewJob;

use crate::{
    binary::Server,
    databases::{DatabaseKind, TempDatabase},
    load::Load,
    report::{Report, Target::*},
    shapes,
};

const PATHS: &[&str] = &[
    "/console/jobListPage",
    "/console/jobListPage?key=lookup",
    "/console/jobListPage?state=failed",
    "/console/jobs/ID",
    "/console/failures",
    "/console/overview",
    "/console/jobTypes",
    "/console/schedules",
    "/console/report",
    "/console/alarms",
    "/api/jobs",
    "/api/jobs?key=lookup",
    "/api/jobs?module=m0",
    "/api/jobs?module=m0&job=job&state=succeeded",
    "/api/jobs?state=pending",
    "/api/jobs?state=running",
    "/api/jobs?state=waiting",
    "/api/jobs?state=closed",
    "/api/jobs/ID",
    "/api/stats",
    "/api/failures",
    "/api/backlog",
];

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let (small, large) = (TempDatabase::new(kind).await?, TempDatabase::new(kind).await?);
    let before = measure_response_times(&small, 10_000).await?;
    small.remove().await?;
    let empty_rate =
        shapes::drain_new_database(kind, shapes::build_default_load(kind)).await?.jobs_per_second;
    let after = measure_response_times(&large, 3_000_000).await?;
    let full_rate = shapes::build_default_load(kind).drain(&large.url).await?.jobs_per_second;
    report.check_target(
        kind,
        "chains beside 3,000,000 jobs",
        format!("{full_rate:.0} against {empty_rate:.0} jobs/s"),
        full_rate / empty_rate,
        AtLeast(0.75),
    );
    for ((path, before), after) in PATHS.iter().zip(before).zip(after) {
        report.check_target(
            kind,
            path,
            format!("{after:.2} against {before:.2} ms"),
            after / before,
            AtMost(3.0),
        );
    }
    large.remove().await
}

/// Runs two thirds of `job_count` jobs to completion, delays the rest, and times each path.
async fn measure_response_times(database: &TempDatabase, job_count: usize) -> Result<Vec<f64>> {
    let ended_load = Load { step_count: 1, ..Load::chains(job_count / 3 * 2) };
    let client = ended_load.create_producer(&database.url).await?;
    let delay_job = |job: NewJob| job.delay(Duration::from_secs(86_400));
    let id = client.submit(delay_job(NewJob::new("m0", "job").key("lookup"))).await?.id;
    ended_load.drain(&database.url).await?;
    Load::chains(job_count / 3).submit(&client, delay_job).await?;

    let server = Server::start(database, 0).await?;
    let mut durations = Vec::new();
    for path in PATHS {
        durations.push(
            server
                .measure_response_time(&path.replace("ID", &id.to_string()))
                .await
                .context(*path)?,
        );
    }
    server.stop().await.map(|()| durations)
}
