//! Waits for signals through helpers, and waits whose error the step discards.

use yyjob_core::{EventKind::*, Outcome, Signal, State, testing::IN_MEMORY};

use super::*;
use crate::support::*;

conformance!(typed_wait_ends_attempt_inside_helper_and_rolls_back);

async fn typed_wait_ends_attempt_inside_helper_and_rolls_back(db: TestDb) {
    async fn receive_payment(ctx: &StepContext) -> anyhow::Result<u32> {
        Ok(ctx.wait_for_signal(PAID).await)
    }
    async fn collect_payment(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        let fixture: &Fixture = ctx.get_state()?;
        fixture.write_effect(ctx, ctx.attempt().into()).await?;
        let cents = receive_payment(ctx).await.unwrap_or_default();
        fixture.calls.record(format!("received {cents}"));
        Ok(cents.to_string())
    }
    let fixture = Fixture::with_effects_table(&db).await;
    let engine = build_engine(&db.url, |job| job.step(CHARGE)).state(fixture.clone());
    let kit = TestKit::start(engine.bind(CHECKOUT, CHARGE, collect_payment)).await.unwrap();
    let client = kit.client();
    let job = run_checkout(&kit, "1").await;
    assert_eq!(job.state, State::Waiting);

    client.signal(job.id, Signal::new("paid").payload("not a number")).await.unwrap();
    kit.run_until_idle().await;
    client.signal(CHECKOUT.key("1"), PAID.new_signal(&750)).await.unwrap();

    let job = wait_for_success(&client, job.id).await;
    assert_eq!(get_outcomes(&job, 0), [Waiting, Waiting, Succeeded]);
    assert_eq!(fixture.calls.entries(), ["received 750"]);
    assert_eq!(fixture.read_effects().await, [3]);
}

#[tokio::test]
async fn typed_wait_times_out() {
    async fn collect_payment(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        Ok(format!("{:?}", ctx.wait_for_signal_within(PAID, MINUTE).await))
    }
    let engine =
        build_engine(IN_MEMORY, |job| job.step(CHARGE)).bind(CHECKOUT, CHARGE, collect_payment);
    let kit = TestKit::start(engine).await.unwrap();
    let job = run_checkout(&kit, "1").await;
    assert_eq!(job.state, State::Waiting);

    kit.advance(MINUTE).await;

    assert_eq!(kit.client().wait_for_result(CHECKOUT, job.id).await.unwrap(), "None");
}

#[tokio::test]
async fn untyped_wait_survives_anyhow_a_discarded_error_and_another_task() {
    fn receive_payment(ctx: &StepContext) -> anyhow::Result<u32> {
        Ok(ctx.wait_for("paid")?)
    }
    let engine = build_engine(IN_MEMORY, |job| job.step(CHARGE).retry_ladder([]));
    let engine = engine.step_fn("charge", |ctx| async move {
        let cents = match ctx.key() {
            Some("anyhow") => receive_payment(&ctx)?,
            Some("discarded") => receive_payment(&ctx).unwrap_or_default(),
            Some("replaced") => receive_payment(&ctx).map_err(|_| "no payment")?,
            _ => tokio::spawn(async move { ctx.wait_for_signal(PAID).await }).await?,
        };
        Outcome::output(&cents.to_string())
    });
    let kit = TestKit::start(engine).await.unwrap();

    for key in ["anyhow", "discarded", "replaced", "task"] {
        let job = run_checkout(&kit, key).await;
        assert_eq!(get_outcomes(&job, 0), [Waiting], "{key}");
        kit.client().signal(job.id, PAID.new_signal(&750)).await.unwrap();
        assert_eq!(kit.client().wait_for_result(CHECKOUT, job.id).await.unwrap(), "750");
    }
}

#[tokio::test]
async fn invalid_signal_name_fails_attempt() {
    async fn collect_payment(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        Ok(ctx.wait_for_signal(SignalRef::new("")).await)
    }
    let engine = build_engine(IN_MEMORY, |job| job.step(CHARGE).retry_ladder([]));
    let kit = TestKit::start(engine.bind(CHECKOUT, CHARGE, collect_payment)).await.unwrap();

    let job = run_checkout(&kit, "1").await;

    assert_contains(job.error.unwrap(), &["a signal's name must not be empty"]);
}

const DENIED: SignalRef<u32> = SignalRef::new("denied");

#[tokio::test]
async fn concurrent_waits_for_different_signals_fail_permanently() {
    async fn collect_payment(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        let cents = tokio::select! {
            cents = ctx.wait_for_signal(PAID) => cents,
            cents = ctx.wait_for_signal(DENIED) => cents,
        };
        Ok(cents.to_string())
    }
    let engine =
        build_engine(IN_MEMORY, |job| job.step(CHARGE)).bind(CHECKOUT, CHARGE, collect_payment);
    let kit = TestKit::start(engine).await.unwrap();

    let job = run_checkout(&kit, "1").await;

    assert_eq!(job.state, State::Failed);
    assert_contains(job.error.unwrap(), &["\"paid\"", "\"denied\"", "an enum payload"]);
}

#[tokio::test]
async fn sequential_waits_for_different_signals_succeed() {
    async fn collect_payment(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        let paid_cents = ctx.wait_for_signal(PAID).await;
        let denied_cents = ctx.wait_for_signal(DENIED).await;
        Ok((paid_cents - denied_cents).to_string())
    }
    let engine =
        build_engine(IN_MEMORY, |job| job.step(CHARGE)).bind(CHECKOUT, CHARGE, collect_payment);
    let kit = TestKit::start(engine).await.unwrap();
    let job = run_checkout(&kit, "1").await;

    kit.client().signal(job.id, PAID.new_signal(&750)).await.unwrap();
    kit.run_until_idle().await;
    kit.client().signal(job.id, DENIED.new_signal(&50)).await.unwrap();

    assert_eq!(kit.client().wait_for_result(CHECKOUT, job.id).await.unwrap(), "700");
}
