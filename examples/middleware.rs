//! One middleware sets the tenant of every attempt, and reports errors, panics and timeouts.
//!
//! Run it with `cargo run --example middleware`.

use std::time::Duration;

use yyjob_core::{AttemptReport, Config, Engine, JobType, Next, StepContext, StepRef};

const INVOICE: JobType<u32> = JobType::new("billing", "invoice");
const SEND: StepRef = StepRef::new("send");

tokio::task_local! {
    /// The tenant of the current request or attempt.
    static TENANT: String;
}

async fn scope_and_report(ctx: &StepContext, next: Next<'_>) -> AttemptReport {
    let tenant = ctx.tags().get("tenant").cloned().unwrap_or_default();
    let report = TENANT.scope(tenant.clone(), next.run()).await;
    if let Some(error) = report.error() {
        println!("error tracker: [{tenant}] {} {}: {error}", ctx.step(), report.kind());
    }
    report
}

async fn send(_: &StepContext, number: u32) -> anyhow::Result<()> {
    match number {
        1 => println!("sent invoice {number} of {}", TENANT.get()),
        2 => anyhow::bail!("the mail server refused the message"),
        3 => panic!("the template has no total"),
        _ => std::future::pending().await,
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let lock_time = Duration::from_secs(1);
    let config =
        Config::new().job(INVOICE, |job| job.step(SEND).lock_time(lock_time).retry_ladder([]));
    let engine = Engine::builder("sqlite::memory:")
        .config(config)
        .bind(INVOICE, SEND, send)
        .middleware(scope_and_report)
        .submit_hook(|job| Ok(job.tag("tenant", TENANT.try_get()?)))
        .start()
        .await?;
    let client = engine.client();

    for number in 1..=4 {
        let job = TENANT.scope("acme".into(), client.submit(INVOICE.new_job(&number))).await?;
        client.wait(job.id).await?;
    }
    if let Err(error) = client.submit(INVOICE.new_job(&5)).await {
        println!("without a tenant: {error}");
    }
    engine.shutdown(Duration::from_secs(5)).await;
    Ok(())
}
