//! `StepTest`, with which users call one handler without an engine.

use yyjob_core::{Direction, Outcome, OutcomeKind, StepResult, testing::StepTest};

use super::*;
use crate::support::*;

async fn collect_payment(ctx: StepContext) -> StepResult {
    let (order, cents): (Order, u32) = (ctx.payload()?, ctx.output("reserve")?);
    let Some(paid_cents) = ctx.wait_for_signal_within(PAID, MINUTE).await else {
        return Outcome::abort("no payment");
    };
    ctx.spawn(CHECKOUT.new_job(&order).key("reorder"));
    ctx.log(format_args!("attempt {} of {:?}", ctx.attempt(), ctx.key()));
    Outcome::output(&(paid_cents - cents))
}

#[tokio::test]
async fn context_has_payload_outputs_and_signals() {
    let describe_attempt = || {
        let job = CHECKOUT.new_job(&ORDER).key("1");
        StepTest::builder(job, CHARGE).output(RESERVE, &750).attempt(2)
    };

    let test = describe_attempt().build().await.unwrap();
    let error = test.run(collect_payment(test.context())).await.unwrap_err();
    assert_eq!((error.kind(), error.awaited_signal()), (OutcomeKind::Waiting, Some("paid")));

    let test = describe_attempt().signal_timeout(PAID).build().await.unwrap();
    let error = test.run(collect_payment(test.context())).await.unwrap_err();
    assert_eq!((error.kind(), error.message()), (OutcomeKind::Aborted, "no payment".into()));

    let test = describe_attempt().signal(PAID, &800).build().await.unwrap();
    let outcome = test.run(collect_payment(test.context())).await.unwrap();
    assert_eq!(outcome.get_output().unwrap().as_str(), "50");
    assert_eq!(test.get_log(), "attempt 2 of Some(\"1\")\n");
    let [child] = &test.list_children()[..] else { panic!("expected one child") };
    assert_eq!((child.get_key(), child.get_payload().unwrap()), (Some("reorder"), ORDER));
}

conformance!(transaction_is_rolled_back_after_run);

async fn transaction_is_rolled_back_after_run(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let test = StepTest::builder(CHECKOUT.new_job(&ORDER), CHARGE).build_on(&db.url).await.unwrap();

    for value in [1, 2] {
        test.run(fixture.write_effect(&test.context(), value)).await.unwrap();
    }

    assert_eq!(fixture.read_effects().await, [0; 0]);
}

#[tokio::test]
async fn undo_context_has_own_output_state_and_progress() {
    let test = StepTest::builder(CHECKOUT.new_job(&ORDER), RESERVE).undo().output(RESERVE, &750);
    let ctx = test.state(7_u8).build().await.unwrap().context();

    assert_eq!((ctx.direction(), ctx.output("reserve").unwrap()), (Direction::Undo, 750));
    assert_eq!(ctx.get_state::<u8>().unwrap(), &7);
    assert_contains(ctx.get_state::<u16>().unwrap_err(), &["`u16`", "`u8`", "`.state(..)`"]);
    assert_eq!(ctx.progress::<u8>().await.unwrap(), None);
    ctx.save_progress(&1).await.unwrap();
    assert_eq!(ctx.progress().await.unwrap(), Some(1));
}
