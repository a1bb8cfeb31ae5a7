//! Children whose idempotency key is already in use.

use yyjob_core::{Action, JobId, Outcome, Reason, Signal, State, StepContext, StepResult};

use super::wait_for_van;
use crate::support::*;

conformance!(
    restarted_parent_reopens_and_waits_for_its_keyed_children,
    restarted_parent_reruns_compensated_children,
    reopened_child_keeps_its_delay,
    restarted_parent_reopens_child_that_is_still_stopping,
    child_closed_by_operator_is_not_reopened,
    key_of_unrelated_job_fails_attempt,
    key_of_earlier_step_fails_attempt,
    repeated_key_in_one_attempt_creates_one_child,
);

fn spawn_parcels(ctx: &StepContext, keys: &[&str]) -> StepResult {
    for key in keys {
        ctx.spawn(build_job("parcel", key));
    }
    Outcome::done()
}

/// `ship` spawns the parcels `a` and `b`, and `bill` outputs their keys and states.
async fn start_engine(db: &TestDb) -> TestEngine {
    let types = [build_saga("order", &["ship", "bill"]), build_saga("parcel", &["post/recall"])];
    let engine = TestEngine::start_with_types(db, types).await;
    engine.stub("ship", |ctx| spawn_parcels(ctx, &["a", "b"]));
    engine.stub_async("bill", |ctx| async move {
        let children = ctx.children("ship").await?.into_iter();
        let entries = children.map(|child| format!("{}:{}", child.key.unwrap(), child.state));
        Outcome::output(&entries.collect::<Vec<_>>().join(" "))
    });
    engine
}

async fn get_child_summary(engine: &TestEngine, id: JobId) -> Option<String> {
    engine.get_job(id).await.steps[1].output.as_ref().map(|output| output.to().unwrap())
}

async fn restarted_parent_reopens_and_waits_for_its_keyed_children(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("post b", wait_for_van);
    let id = engine.run_job(build_job("order", 1)).await.id;

    for _ in 0..2 {
        let order = engine.apply_action(id, Action::restart("ops")).await;
        assert_eq!(order.reason, Some(Reason::Children { open: 1, failed: None }));
    }
    engine.send_signal(engine.list_children(id).await[1].id, Signal::new("van")).await;

    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:succeeded b:succeeded");
    assert_eq!(engine.apply_action(id, Action::compensate("ops")).await.state, State::Compensated);
    assert_eq!(engine.calls.join_for_key("a"), "post recall");
    assert_eq!(engine.calls.count("recall b"), 1);
}

async fn restarted_parent_reruns_compensated_children(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.apply_action(id, Action::compensate("ops")).await;

    engine.apply_action(id, Action::restart("ops")).await;

    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:succeeded b:succeeded");
    assert_eq!(engine.calls.join_for_key("a"), "post recall post");
}

async fn reopened_child_keeps_its_delay(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("ship", |ctx| {
        ctx.spawn(build_job("parcel", "a").delay(MINUTE));
        Outcome::done()
    });
    let id = engine.run_job(build_job("order", 1)).await.id;

    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.state, State::Waiting);

    assert_eq!(engine.calls.count("post a"), 0);
    engine.kit.advance(MINUTE).await;
    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:succeeded");
}

async fn restarted_parent_reopens_child_that_is_still_stopping(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.block_handler("post b");
    let id = submit_job(&engine.client, "order", 1).await;
    engine.calls.wait_for("post b", 1).await;

    engine.client.act(id, Action::restart("ops")).await.unwrap();
    wait_for_job(&engine.client, id, |order| {
        order.steps[0].attempts.len() == 2 && order.state > State::Running
    })
    .await;
    engine.unblock_handler("post b");

    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:succeeded b:succeeded");
}

async fn child_closed_by_operator_is_not_reopened(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("post", wait_for_van);
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.apply_action(engine.list_children(id).await[0].id, Action::close("ops")).await;
    engine.clear_stub("post");

    engine.apply_action(id, Action::restart("ops")).await;

    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:closed b:succeeded");
}

async fn key_of_unrelated_job_fails_attempt(db: TestDb) {
    let engine = start_engine(&db).await;
    let owner = engine.run_job(build_job("parcel", "b").delay(MINUTE)).await.id;

    let order = engine.run_job(build_job("order", 1)).await;

    assert_eq!(order.state, State::Failed);
    assert_contains(order.error.unwrap(), &["shop/parcel", "\"b\"", &owner.to_string()]);
    assert_eq!(engine.kit.submitted("shop", "parcel").await.unwrap().len(), 1);
}

async fn key_of_earlier_step_fails_attempt(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("bill", |ctx| spawn_parcels(ctx, &["b"]));

    let order = engine.run_job(build_job("order", 1)).await;

    assert_eq!((order.state, order.step.as_str()), (State::Failed, "bill"));
    assert_contains(order.error.unwrap(), &["\"b\""]);
}

async fn repeated_key_in_one_attempt_creates_one_child(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("ship", |ctx| spawn_parcels(ctx, &["a", "a"]));
    let id = engine.run_job(build_job("order", 1)).await.id;
    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:succeeded");

    engine.apply_action(id, Action::restart("ops").from_step("ship")).await;

    assert_eq!(get_child_summary(&engine, id).await.unwrap(), "a:succeeded");
    assert_eq!(engine.calls.count("post a"), 1);
}
