//! Sends alarms to a custom channel. A burst of failures becomes one message.
//!
//! Run it with `cargo run --example alarm`.

use std::time::Duration;

use tokio::sync::mpsc;
use yyjob_core::{
    Config, Engine, JobType, StepContext, StepError, StepRef,
    alarm::{Alarm, AlarmMessage, AlarmResult},
    async_trait,
};

const CHECKOUT: JobType<u32> = JobType::new("orders", "checkout");
const CHARGE: StepRef = StepRef::new("charge");

async fn charge(_: &StepContext, _order_id: u32) -> Result<(), StepError> {
    Err(StepError::give_up("the merchant account is closed"))
}

/// Simulates an SMS gateway or an on-call service.
struct Pager(mpsc::Sender<AlarmMessage>);

#[async_trait]
impl Alarm for Pager {
    async fn send(&self, message: &AlarmMessage) -> AlarmResult {
        Ok(self.0.send(message.clone()).await?)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (pager, mut receiver) = mpsc::channel(8);
    let config = Config::new()
        .console_url("https://shop.example/yyJob")
        .job(CHECKOUT, |job| job.step(CHARGE));
    let engine = Engine::builder("sqlite::memory:")
        .config(config)
        .bind(CHECKOUT, CHARGE, charge)
        .alarm("pager", Pager(pager))
        .start()
        .await?;

    let build_order = |id| CHECKOUT.new_job(&id).key(format!("order-{id}"));
    engine.client().submit_all((1..=200).map(build_order)).await?;

    let mut failure_count = 0;
    while failure_count < 200
        && let Some(message) = receiver.recv().await
    {
        println!("{}\n", message.text(700));
        failure_count += message.total;
    }
    engine.shutdown(Duration::from_secs(5)).await;
    Ok(())
}
