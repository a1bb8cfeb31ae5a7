//! Groups, tags, parallel steps, previews and bulk actions through HTTP, the pages and the command
//! line, at two sizes ten times apart. `bench-features` times them through the library.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use yyjob_core::{JobId, NewJob};

use crate::{
    binary::{Server, build_command},
    databases::{DatabaseKind, TempDatabase},
    load::Load,
    report::{Report, Target::AtMost, compute_median},
};

const JOB_COUNTS: [usize; 2] = [10_000, 100_000];
const JOBS_PER_GROUP: usize = 100;

/// Requests whose response has the same size for any number of jobs.
const PATHS: &[&str] = &[
    "/api/jobs?group=tenant-7",
    "/api/jobs?tag=customer:7",
    "/api/jobs?keyContains=ORDER-",
    "/api/jobs/ID",
    "/api/jobs/ID/previews/restart",
    "/api/groups",
    "/api/audit",
    "/console/jobListPage?group=tenant-7",
    "/console/jobListPage?q=order-7",
    "/console/jobs/ID",
    "/console/overview",
    "/console/audit",
];
/// Commands whose output has the same size for any number of jobs.
const QUERIES: &[&str] = &["list --group tenant-7", "list --tag customer:7", "show ID"];
/// Commands that change every job, so that their time is divided by the number of jobs.
const BULK_ACTIONS: &[&str] = &["close --state pending --yes", "delete --state closed --yes"];

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let small_times = measure_operations(kind, JOB_COUNTS[0]).await?;
    let large_times = measure_operations(kind, JOB_COUNTS[1]).await?;
    let labels = PATHS.iter().chain(QUERIES).chain(BULK_ACTIONS);
    for ((label, small), large) in labels.zip(small_times).zip(large_times) {
        let results = format!("{large:.3} against {small:.3} ms");
        report.check_target(kind, label, results, large / small, AtMost(3.0));
    }
    Ok(())
}

/// Returns the milliseconds of each operation, beside `job_count` delayed jobs.
async fn measure_operations(kind: DatabaseKind, job_count: usize) -> Result<Vec<f64>> {
    let database = TempDatabase::new(kind).await?;
    let id = submit_jobs(&database, job_count).await?.to_string();
    let mut times = Vec::new();
    let server = Server::start(&database, 0).await?;
    for path in PATHS {
        times.push(server.measure_response_time(&path.replace("ID", &id)).await.context(*path)?);
    }
    server.stop().await?;
    for query in QUERIES {
        let mut samples = Vec::new();
        for _ in 0..5 {
            samples.push(measure_command(&database, &query.replace("ID", &id)).await?);
        }
        times.push(compute_median(samples));
    }
    for action in BULK_ACTIONS {
        times.push(measure_command(&database, action).await? / job_count as f64);
    }
    database.remove().await.map(|()| times)
}

/// Returns the id of a job whose parallel steps have run.
async fn submit_jobs(database: &TempDatabase, job_count: usize) -> Result<JobId> {
    let load = Load { is_parallel: true, ..Load::chains(0) };
    let engine = load.build_engine(&database.url, || {}).start().await?;
    let client = engine.client();
    let id = client.submit(NewJob::new("m0", "job").payload("")).await?.id;
    client.wait(id).await?;
    let jobs = Vec::from_iter((0..job_count).map(|index| {
        NewJob::new("m0", "job")
            .key(format!("order-{index}"))
            .group(format!("tenant-{}", index / JOBS_PER_GROUP))
            .tag("customer", (index / JOBS_PER_GROUP).to_string())
            .delay(Duration::from_hours(24))
    }));
    for batch in jobs.chunks(1000) {
        client.submit_all(batch.to_vec()).await?;
    }
    engine.shutdown(Duration::from_secs(1)).await;
    Ok(id)
}

async fn measure_command(database: &TempDatabase, command_line: &str) -> Result<f64> {
    let started_at = Instant::now();
    let output =
        build_command(database, &Vec::from_iter(command_line.split(' ')))?.output().await?;
    let error = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "yyjob {command_line}: {error}");
    Ok(started_at.elapsed().as_secs_f64() * 1e3)
}
