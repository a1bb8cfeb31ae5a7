//! An order from start to end: reserve stock, wait for the payment callback with a deadline, ship
//! each parcel as a child, and compensate if a step aborts.
//!
//! Run it with `cargo run --example saga`.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use yyjob_core::{
    ChildResult, Client, Config, Engine, JobType, SignalRef, StepContext, StepError, StepRef,
    config::StepConfig,
};

/// Short, so that the example ends quickly. A wait of weeks uses no more resources.
const PAYMENT_TIMEOUT: Duration = Duration::from_secs(1);

const ORDER: JobType<Order, Vec<Label>> = JobType::new("shop", "order");
const RESERVE: StepRef<Hold> = StepRef::new("reserve");
const COLLECT: StepRef<Receipt> = StepRef::new("collect");
const SHIP: StepRef = StepRef::new("ship");
const CONFIRM: StepRef<Vec<Label>> = StepRef::new("confirm");
const PAYMENT: SignalRef<Payment> = SignalRef::new("payment");

const PARCEL: JobType<String, Label> = JobType::new("shop", "parcel");
const POST: StepRef<Label> = StepRef::new("post");

#[derive(Serialize, Deserialize)]
struct Order {
    items: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Hold(String);

#[derive(Serialize, Deserialize)]
struct Receipt(String);

#[derive(Debug, Serialize, Deserialize)]
struct Label(String);

#[derive(Serialize, Deserialize)]
enum Payment {
    Accepted,
    Refused,
}

async fn reserve(ctx: &StepContext, order: Order) -> Result<Hold> {
    println!("  reserve {}", order.items.join(", "));
    Ok(Hold(format!("hold-{}", ctx.key().unwrap_or_default())))
}

/// An undo also runs for a step whose effect is unknown. Such a step has no output.
async fn release(_: &StepContext, _: Order, hold: Option<Hold>) -> Result<()> {
    if let Some(Hold(hold)) = hold {
        println!("  release {hold}");
    }
    Ok(())
}

async fn collect(ctx: &StepContext, _: Order) -> Result<Receipt> {
    match ctx.wait_for_signal_within(PAYMENT, PAYMENT_TIMEOUT).await {
        Some(Payment::Accepted) => {
            println!("  take the payment");
            Ok(Receipt("receipt-1".into()))
        }
        Some(Payment::Refused) => Err(StepError::abort("the payment was refused").into()),
        None => Err(StepError::abort("no payment came in time").into()),
    }
}

async fn refund(_: &StepContext, _: Order, receipt: Option<Receipt>) -> Result<()> {
    if let Some(Receipt(receipt)) = receipt {
        println!("  refund {receipt}");
    }
    Ok(())
}

async fn ship(ctx: &StepContext, order: Order) -> Result<()> {
    for item in &order.items {
        ctx.spawn(PARCEL.new_job(item));
    }
    Ok(())
}

async fn confirm(
    _: &StepContext,
    _: Order,
    parcels: Vec<ChildResult<Label>>,
) -> Result<Vec<Label>> {
    let labels: Option<_> = parcels.into_iter().map(|parcel| parcel.result).collect();
    labels.ok_or_else(|| StepError::abort("a parcel could not be shipped").into())
}

async fn post(_: &StepContext, item: String) -> Result<Label> {
    if item == "piano" {
        println!("  the carrier refuses the {item}");
        return Err(StepError::abort("too heavy").into());
    }
    println!("  post the {item}");
    Ok(Label(format!("label-{item}")))
}

async fn recall(_: &StepContext, item: String, _: Option<Label>) -> Result<()> {
    println!("  recall the {item}");
    Ok(())
}

async fn run_order(
    client: &Client,
    key: &str,
    items: &[&str],
    payment: Option<Payment>,
) -> Result<()> {
    println!("Order {key}");
    let order = Order { items: items.iter().map(ToString::to_string).collect() };
    let job = client.submit(ORDER.new_job(&order).key(key)).await?;
    if let Some(payment) = payment {
        // The provider's callback. A signal may arrive before the wait; its id deduplicates it.
        client.signal(ORDER.key(key), PAYMENT.new_signal(&payment).id("event-1")).await?;
    }
    match job.wait_for_result().await {
        Ok(labels) => println!("  => {labels:?}"),
        Err(error) => println!("  => {error}"),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::new()
        .job(ORDER, |job| {
            job.step(StepConfig::from(RESERVE).undo("release"))
                .step(StepConfig::from(COLLECT).undo("refund"))
                .step(SHIP)
                .step(CONFIRM)
        })
        .job(PARCEL, |job| job.step(StepConfig::from(POST).undo("recall")));
    let engine = Engine::builder("sqlite::memory:")
        .config(config)
        .bind(ORDER, RESERVE, reserve)
        .bind(ORDER, RESERVE.undo(), release)
        .bind(ORDER, COLLECT, collect)
        .bind(ORDER, COLLECT.undo(), refund)
        .bind(ORDER, SHIP, ship)
        .bind(ORDER, CONFIRM.reads(SHIP.children(PARCEL)), confirm)
        .bind(PARCEL, POST, post)
        .bind(PARCEL, POST.undo(), recall)
        .start()
        .await?;
    let client = engine.client();

    run_order(&client, "1", &["lamp", "rug"], Some(Payment::Accepted)).await?;
    run_order(&client, "2", &["lamp"], Some(Payment::Refused)).await?;
    run_order(&client, "3", &["rug"], None).await?;
    run_order(&client, "4", &["lamp", "piano"], Some(Payment::Accepted)).await?;

    engine.shutdown(Duration::from_secs(5)).await;
    Ok(())
}
