//! A checkout in three steps.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use yyjob_core::{Client, EngineBuilder, Filter, JobType, NewJob, StepContext, StepRef};

const ORDER_COUNT: u32 = 3;

const CHECKOUT: JobType<Order> = JobType::new("orders", "checkout");
const RESERVE: StepRef = StepRef::new("reserve");
const CHARGE: StepRef<Receipt> = StepRef::new("charge");
const NOTIFY: StepRef = StepRef::new("notify");

#[derive(Serialize, Deserialize)]
struct Order {
    number: u32,
    item: String,
    cents: u64,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    reference: String,
}

pub fn add_handlers(builder: EngineBuilder) -> EngineBuilder {
    builder.bind(CHECKOUT, RESERVE, reserve_stock).bind(CHECKOUT, CHARGE, charge_card).bind(
        CHECKOUT,
        NOTIFY.reads(CHARGE),
        notify_customer,
    )
}

async fn reserve_stock(ctx: &StepContext, order: Order) -> Result<()> {
    call_service(ctx, &format!("reserved one {}", order.item)).await;
    Ok(())
}

async fn charge_card(ctx: &StepContext, order: Order) -> Result<Receipt> {
    if order.number % ORDER_COUNT == 2 && ctx.attempt() == 1 {
        call_service(ctx, "FAILED: the payment gateway timed out; yyjob will retry").await;
        bail!("the payment gateway timed out");
    }
    call_service(ctx, &format!("charged ${}.{:02}", order.cents / 100, order.cents % 100)).await;
    // Pass this key to a real gateway, so that a retry cannot charge twice.
    Ok(Receipt { reference: ctx.idempotency_key() })
}

async fn notify_customer(ctx: &StepContext, _: Order, receipt: Receipt) -> Result<()> {
    call_service(ctx, &format!("sent receipt {}", receipt.reference)).await;
    Ok(())
}

/// Simulates a call to another service, slowly enough to kill the process during it.
async fn call_service(ctx: &StepContext, result: &str) {
    tokio::time::sleep(Duration::from_secs(1)).await;
    ctx.log(result);
    let order = ctx.key().unwrap_or_default();
    let step = ctx.step();
    println!("{order}  {step:<8} attempt {}  {result}", ctx.attempt());
}

/// Waits for the previous run's unfinished orders. If there are none, submits new ones first.
pub async fn run(client: &Client) -> Result<()> {
    let filter = Filter { module: Some("orders".into()), ..Filter::default() };
    let existing_jobs = client.list(&filter, None, 100).await?.jobs;
    let unfinished = existing_jobs.iter().rev().filter(|job| !job.state.is_at_rest());
    let mut ids: Vec<_> = unfinished.map(|job| job.id).collect();
    if ids.is_empty() {
        let numbers =
            existing_jobs.iter().filter_map(|job| job.key.as_ref()?.strip_prefix("order-"));
        let last_number = numbers.filter_map(|number| number.parse().ok()).max().unwrap_or(0);
        let orders =
            (1..=ORDER_COUNT).map(|offset| build_checkout_job(offset.saturating_add(last_number)));
        ids.extend(client.submit_all(orders).await?.iter().map(|job| job.id));
        println!(
            "Submitted {ORDER_COUNT} orders. Kill this and start it again, and it finishes them.\n"
        );
    } else {
        println!("Finishing {} orders that the last run left.\n", ids.len());
    }
    for id in ids {
        let job = client.wait(id).await?;
        println!("{}  {}", job.key.unwrap_or_default(), job.state);
    }
    Ok(())
}

fn build_checkout_job(number: u32) -> NewJob<JobType<Order>> {
    let (item, cents) = match number % ORDER_COUNT {
        1 => ("teapot", 2490),
        2 => ("kettle", 5900),
        _ => ("tea tray", 1850),
    };
    let order = Order { number, item: item.into(), cents };
    CHECKOUT.new_job(&order).key(format!("order-{number}"))
}
