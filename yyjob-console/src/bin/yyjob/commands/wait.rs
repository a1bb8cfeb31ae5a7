//! `submit --wait`: waits for a job, and reports what holds it back.

use std::{convert::Infallible, time::Duration};

use anyhow::{Result, bail};
use yyjob_core::{Client, JobId, State};

use crate::output::{self, Printer};

const STATUS_INTERVAL: Duration = Duration::from_secs(1);

/// Prints the job `id` when it has ended or failed, or after `timeout`. Fails unless it succeeded.
pub async fn wait_for_job(
    client: &Client,
    id: JobId,
    timeout: Option<Duration>,
    printer: Printer,
) -> Result<()> {
    output::print_notice(&format!("Waiting for job {id}."));
    let job = tokio::select! {
        job = client.wait(id) => job?,
        never = report_status_changes(client, id) => match never {},
        () = tokio::time::sleep(timeout.unwrap_or_default()), if timeout.is_some() => {
            client.get(id).await?
        }
    };
    printer.print_job(&job)?;
    match timeout.filter(|_| !job.state.is_at_rest()) {
        Some(timeout) => bail!(
            "job {id} is still {} after --timeout {}, and is not cancelled. {}",
            job.state,
            humantime::format_duration(timeout),
            job.reason.map(|reason| reason.to_string()).unwrap_or_default()
        ),
        None if job.state != State::Succeeded => bail!("job {id} is {}", job.state),
        None => Ok(()),
    }
}

/// Prints the job's state and reason whenever they change.
async fn report_status_changes(client: &Client, id: JobId) -> Infallible {
    let mut last_status = String::new();
    loop {
        tokio::time::sleep(STATUS_INTERVAL).await;
        // `Client::wait` reports a lasting error.
        if let Ok(job) = client.get(id).await
            && let status = output::format_status(&job)
            && status != last_status
        {
            output::print_notice(&output::escape_control_chars(status.trim_end()));
            last_status = status;
        }
    }
}
