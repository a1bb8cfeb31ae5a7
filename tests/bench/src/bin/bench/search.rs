//! Measures searches by tag and by group as the number of jobs grows.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use yyjob_core::{Action, Client, Filter, JobId, NewJob, State, Tag};

use crate::{
    databases::{DatabaseKind, TempDatabase, execute_statement},
    load::Load,
    report::{Report, Target::AtMost, compute_median},
};

const PAGE_SIZE: usize = 50;
/// The jobs of the small tenant. They are the oldest, so a scan would reach them last.
const RARE_JOB_COUNT: usize = 60;
const SAMPLE_COUNT: usize = 31;
/// The most jobs that one statement copies.
const MAX_COPY_COUNT: i64 = 1 << 18;

pub async fn run_benchmarks(report: &mut Report, kind: DatabaseKind) -> Result<()> {
    let small_times = measure_searches(kind, 10_000).await?;
    let large_times = measure_searches(kind, 3_000_000).await?;
    for (((label, _), small), large) in list_searches().iter().zip(small_times).zip(large_times) {
        let results = format!("{large:.2} against {small:.2} ms");
        report.check_target(kind, label, results, large / small, AtMost(3.0));
    }
    Ok(())
}

fn list_searches() -> [(&'static str, Filter); 6] {
    let by_tags = |tags: &[&Tag]| Filter {
        tags: tags.iter().copied().cloned().collect(),
        ..Filter::default()
    };
    let by_group = |group: &str| Filter { group: Some(group.into()), ..Filter::default() };
    let (rare, common) = (&Tag::new("customer", "42"), &Tag::new("region", "eu"));
    [
        ("search by a rare tag", by_tags(&[rare])),
        ("search by a common tag", by_tags(&[common])),
        ("search by a common and a rare tag", by_tags(&[common, rare])),
        (
            "search by a common tag and a rare state",
            Filter { state: Some(State::Pending), ..by_tags(&[common]) },
        ),
        ("search by a small group", by_group("small")),
        ("search by a large group", by_group("large")),
    ]
}

/// Returns the median time of each search among `job_count` jobs, in milliseconds.
async fn measure_searches(kind: DatabaseKind, job_count: i64) -> Result<Vec<f64>> {
    let database = TempDatabase::new(kind).await?;
    let client = Load::chains(0).create_producer(&database.url).await?;
    let seed_id = submit_seed_jobs(&client).await?;
    copy_job(&database.url, seed_id, job_count).await?;
    let mut medians = Vec::new();
    for (label, filter) in list_searches() {
        let mut durations = Vec::new();
        for _ in 0..SAMPLE_COUNT {
            let started_at = Instant::now();
            let found_count = client.list(&filter, None, PAGE_SIZE).await?.jobs.len();
            durations.push(started_at.elapsed().as_secs_f64() * 1e3);
            ensure!(found_count == PAGE_SIZE, "{label} found {found_count} of {PAGE_SIZE} jobs");
        }
        medians.push(compute_median(durations));
    }
    client.disconnect().await?;
    database.remove().await.map(|()| medians)
}

/// Submits the small tenant's jobs, and returns an ended job of the large tenant.
async fn submit_seed_jobs(client: &Client) -> Result<JobId> {
    let job = NewJob::new("m0", "job").tag("region", "eu").delay(Duration::from_hours(24));
    client
        .submit_all(vec![job.clone().group("small").tag("customer", "42"); RARE_JOB_COUNT])
        .await?;
    let id = client.submit(job.group("large")).await?.id;
    Ok(client.act(id, Action::close("bench")).await?.id)
}

/// Copies the ended job `seed_id` inside the database until there are `job_count` of it.
async fn copy_job(url: &str, seed_id: JobId, job_count: i64) -> Result<()> {
    let first_id = i64::from(seed_id);
    for (table, id, columns) in [
        ("yy_job", "id", "type_id, origin, created_at, payload, context"),
        ("yy_job_ended", "id", "plan_id, version, step, state, ended_at, traits"),
        ("yy_job_tag", "job_id", "tag_id"),
    ] {
        let mut existing_count = 1;
        while existing_count < job_count {
            let copy_count = existing_count.min(job_count - existing_count).min(MAX_COPY_COUNT);
            let statement = format!(
                "INSERT INTO {table} ({id}, {columns}) SELECT {id} + {existing_count}, {columns} \
                 FROM {table} WHERE {id} >= {first_id} AND {id} < {}",
                first_id + copy_count
            );
            execute_statement(url, &statement).await?;
            existing_count += copy_count;
        }
    }
    Ok(())
}
