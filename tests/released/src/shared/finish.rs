//! Runs every job of a fixture to its end.

use std::collections::BTreeMap;

use anyhow::ensure;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use yyjob_core::{
    Action, Client, EventKind, Filter, Job, Reason, Scope, Signal, State,
    testing::{ManualClock, TestKit},
};

use super::{
    steps::{CONFIG, DAY, Faults, MINUTE, build_engine},
    views::{Views, list_schedule_names, read_jobs},
    wait_until,
};

const MAX_DAYS: u32 = 10;

/// Starts a node on the fixture that was recorded at `recorded_at`, and returns each job's result.
pub async fn finish_jobs(url: &str, recorded_at: DateTime<Utc>) -> anyhow::Result<Views> {
    // The downtime exceeds the lock time of the lost node's job, and includes a tick.
    let clock = ManualClock::at(recorded_at + 70 * MINUTE);
    let recorded_jobs = read_jobs(&Client::connect(url).await?, &Filter::default()).await?;
    let kit = TestKit::start_with(build_engine(url, CONFIG, Faults::Disabled)?, clock).await?;
    let client = kit.client();
    kit.run_until_idle().await;
    for name in list_schedule_names(&client).await? {
        client.pause_schedule(&name, "operator").await?;
    }
    client.resume(&Scope::module("archive")).await?;
    client.resume(&Scope::job_type("reports", "sales")).await?;

    // `run_until_idle` does not wait for the takeover of the crashed node's jobs.
    let running = Filter { state: Some(State::Running), ..Filter::default() };
    wait_until(async || Ok(client.list(&running, None, 1).await?.jobs.is_empty())).await?;
    run_until_all_ended(&kit).await?;

    let mut results = Views::new();
    for job in recorded_jobs {
        results.insert(format!("job {}", job.id), summarize_job(&client.get(job.id).await?));
    }
    // Includes the children, follow-ups and ticks created above, whose ids are random.
    let mut job_counts = BTreeMap::<String, u32>::new();
    for job in read_jobs(&client, &Filter::default()).await? {
        *job_counts.entry(format!("{}/{} {}", job.module, job.job, job.state)).or_default() += 1;
    }
    results.insert("job counts".into(), json!(job_counts));
    results.insert("stats".into(), json!(client.stats().await?));
    kit.shutdown().await;
    Ok(results)
}

/// Once a day, restarts the failed jobs and signals those that wait without a deadline.
async fn run_until_all_ended(kit: &TestKit) -> anyhow::Result<()> {
    let client = kit.client();
    for day in 0.. {
        kit.run_until_idle().await;
        let mut jobs = read_jobs(&client, &Filter::default()).await?;
        jobs.retain(|job| job.ended_at.is_none());
        if jobs.is_empty() {
            break;
        }
        ensure!(day < MAX_DAYS, "jobs are unfinished after {MAX_DAYS} days: {jobs:#?}");
        for job in jobs {
            match job.reason {
                Some(Reason::Failed) => {
                    client.act(job.id, Action::restart("operator")).await?;
                }
                Some(Reason::Signal { name, deadline: None, .. }) => {
                    client.signal(job.id, Signal::new(name).payload("after the upgrade")).await?;
                }
                _ => {}
            }
        }
        kit.advance(DAY).await;
    }
    Ok(())
}

fn summarize_job(job: &Job) -> Value {
    let mut steps = Vec::new();
    for step in &job.steps {
        let outcomes = step.attempts.iter().map(|attempt| attempt.outcome);
        let success_count = outcomes.filter(|kind| *kind == Some(EventKind::Succeeded)).count();
        steps.push(
            json!({ "state": step.state, "successes": success_count, "output": step.output }),
        );
    }
    json!({ "key": job.key, "state": job.state, "steps": steps })
}
