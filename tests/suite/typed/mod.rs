//! The typed API, middleware, submit hooks and structured errors.

mod errors;
mod floats;
mod handlers;
mod middleware;
mod parallel;
mod signals;
mod startup;
mod step_test;
mod submit_hooks;

use serde::{Deserialize, Serialize};
use yyjob_core::{
    Config, Engine, EngineBuilder, Job, JobType, SignalRef, StepContext, StepRef,
    config::JobConfig, testing::TestKit,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    item_count: u32,
}

const ORDER: Order = Order { item_count: 3 };
const CHECKOUT: JobType<Order, String> = JobType::new("shop", "checkout");
const RESERVE: StepRef<u32> = StepRef::new("reserve");
const CHARGE: StepRef<String> = StepRef::new("charge");
const PAID: SignalRef<u32> = SignalRef::new("paid");

async fn reserve_stock(_: &StepContext, order: Order) -> anyhow::Result<u32> {
    Ok(order.item_count * 250)
}

async fn charge_card(_: &StepContext, _: Order, cents: u32) -> anyhow::Result<String> {
    Ok(format!("charged {cents}"))
}

/// Builds an engine with no handlers, whose only job type is `CHECKOUT`.
fn build_engine(url: &str, configure: impl FnOnce(JobConfig) -> JobConfig) -> EngineBuilder {
    Engine::builder(url).config(Config::new().job(CHECKOUT, configure))
}

async fn assert_start_fails(engine: EngineBuilder, expected: &[&str]) {
    let error = engine.start().await.unwrap_err();
    assert!(matches!(error, yyjob_core::Error::Config(_)), "{error}");
    crate::support::assert_contains(error, expected);
}

/// Submits a `CHECKOUT` job with `key`, and returns it once the engine is idle.
async fn run_checkout(kit: &TestKit, key: &str) -> Job {
    let id = kit.client().submit(CHECKOUT.new_job(&ORDER).key(key)).await.unwrap().id;
    kit.run_until_idle().await;
    kit.client().get(id).await.unwrap()
}
