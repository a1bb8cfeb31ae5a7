//! Submits jobs and waits for conditions. The test timeout bounds every wait.

use std::time::Duration;

use yyjob_core::{Client, Job, JobId, NewJob, State};

use super::build_job;

const POLL_INTERVAL: Duration = Duration::from_millis(15);

/// Calls `poll` until it returns `Some`. For conditions that have no event to await.
pub async fn wait_until<T, F: Future<Output = Option<T>>>(mut poll: impl FnMut() -> F) -> T {
    let mut interval = tokio::time::interval(POLL_INTERVAL);
    loop {
        interval.tick().await;
        if let Some(value) = poll().await {
            return value;
        }
    }
}

/// Polls the job `id` until it satisfies `predicate`.
pub async fn wait_for_job(client: &Client, id: JobId, predicate: impl Fn(&Job) -> bool) -> Job {
    wait_until(|| async { Some(client.get(id).await.unwrap()).filter(&predicate) }).await
}

/// Waits until the job `id` ends or fails, and asserts that it succeeded.
pub async fn wait_for_success(client: &Client, id: JobId) -> Job {
    let job = client.wait(id).await.unwrap();
    assert_eq!(job.state, State::Succeeded, "{job:#?}");
    job
}

/// Waits until at least `job_count` jobs have succeeded.
pub async fn wait_for_success_count(client: &Client, job_count: usize) {
    wait_until(|| async {
        (client.stats().await.unwrap()[&State::Succeeded] >= job_count as u64).then_some(())
    })
    .await;
}

/// Submits a job of the type `shop/{code}`.
pub async fn submit_job(client: &Client, code: &str, key: impl ToString) -> JobId {
    client.submit(build_job(code, key)).await.unwrap().id
}

/// Submits `jobs` in one batch, and waits until each has ended or failed.
pub async fn run_jobs(client: &Client, jobs: impl IntoIterator<Item = NewJob>) -> Vec<Job> {
    let mut finished = Vec::new();
    for submitted in client.submit_all(jobs).await.unwrap() {
        finished.push(client.wait(submitted.id).await.unwrap());
    }
    finished
}
