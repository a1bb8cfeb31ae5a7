//! `TestKit`, with which users test their own jobs.

use std::time::Duration;

use yyjob_core::{
    Engine, EngineBuilder, Error, NewJob, Outcome, State,
    testing::{IN_MEMORY, TestKit},
};

use crate::support::*;

conformance!(advance_runs_each_retry_at_its_due_time, run_until_idle_runs_children_and_follow_ups,);

fn build_failing_engine(url: &str) -> EngineBuilder {
    Engine::builder(url)
        .config(build_shop_config(4, [build_chain("order", &["charge"])]))
        .step_fn("charge", |_| async { Err("declined".into()) })
}

async fn assert_default_retry_times(url: &str) {
    let kit = TestKit::start(build_failing_engine(url)).await.unwrap();
    let (client, start_time) = (kit.client(), kit.clock().now());
    let id = client.submit(build_job("order", 1)).await.unwrap().id;

    let week = MINUTE * 60 * 24 * 7;
    kit.advance(week).await;

    let order = client.get(id).await.unwrap();
    let minutes = order.steps[0]
        .attempts
        .iter()
        .map(|attempt| (attempt.started_at - start_time).num_minutes());
    assert_eq!(
        minutes.collect::<Vec<_>>(),
        [0, 0, 5, 15, 45, 105, 225, 585, 1305, 2745, 5625, 9945]
    );
    assert_eq!((order.state, kit.clock().now()), (State::Failed, start_time + week));
}

async fn advance_runs_each_retry_at_its_due_time(db: TestDb) {
    assert_default_retry_times(&db.url).await;
}

#[tokio::test]
async fn advance_runs_retries_in_memory_on_one_thread() {
    assert_default_retry_times(IN_MEMORY).await;
}

#[tokio::test]
async fn in_memory_kits_have_separate_databases() {
    let start = || TestKit::start(build_failing_engine(IN_MEMORY));
    let (one, other) = tokio::try_join!(start(), start()).unwrap();

    one.client().submit(build_job("order", 1).payload("text")).await.unwrap();

    assert_eq!(one.payloads::<String>("shop", "order").await.unwrap(), ["text"]);
    assert!(matches!(one.payloads::<u32>("shop", "order").await, Err(Error::Invalid(_))));
    assert!(other.submitted("shop", "order").await.unwrap().is_empty());
}

#[tokio::test]
async fn misspelled_job_type_returns_error() {
    let kit = TestKit::start(build_failing_engine(IN_MEMORY)).await.unwrap();

    let error = kit.submitted("shop", "ordre").await.unwrap_err().to_string();

    assert!(error.contains("did you mean `shop/order`"), "{error}");
}

async fn run_until_idle_runs_children_and_follow_ups(db: TestDb) {
    let order = build_saga("order", &["ship"]).follow_up("shop", "receipt");
    let types = [order, build_saga("parcel", &["post"]), build_saga("receipt", &["mail"])];
    let engine = TestEngine::start(&db, build_shop_config(4, types)).await;
    let step_db = db.clone();
    engine.stub_async("ship", move |ctx| {
        let db = step_db.clone();
        async move {
            let build_parcel = |n: u32| NewJob::new("shop", "parcel").payload(&n).serial_key("van");
            db.submit_in_step(&ctx, build_parcel(0)).await?;
            for n in 1..4 {
                ctx.spawn(build_parcel(n));
            }
            Outcome::done()
        }
    });
    let later =
        engine.client.submit(build_job("receipt", "later").delay(Duration::from_millis(1))).await;

    engine.run_job(build_job("order", 1)).await;

    assert_eq!(engine.calls.join_all(), "ship 1, post, post, post, post, mail");
    assert_eq!(engine.kit.payloads::<u32>("shop", "parcel").await.unwrap(), [0, 1, 2, 3]);
    assert_eq!(engine.get_job(later.unwrap().id).await.state, State::Pending);
}
