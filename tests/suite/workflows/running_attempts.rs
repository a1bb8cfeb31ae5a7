//! Compensation of a job whose attempt is running, or was interrupted.

use std::time::Duration;

use serde_json::json;
use yyjob_core::{
    Action, ActionKind, EventKind, JobId, Outcome, State, StepContext, config::JobConfig,
};

use crate::support::*;

conformance!(
    undo_waits_for_running_attempt_and_reads_its_output,
    running_attempt_commits_its_transaction_and_children_before_undo,
    parent_compensation_waits_for_running_child,
    compensated_last_step_submits_no_follow_up,
    undo_starts_when_running_attempt_times_out,
    undo_of_cancelled_attempt_waits_for_its_lock_time,
    undo_after_restart_waits_only_until_step_succeeds,
    restart_runs_deferred_undo_immediately,
    undo_reads_forward_idempotency_key,
);

const LOCK_TIME: Duration = Duration::from_secs(600);

fn build_order_type() -> JobConfig {
    build_saga("order", &["charge/refund"]).lock_time(LOCK_TIME).follow_up("shop", "parcel")
}

/// `charge` runs until `calls` has `go`. `refund` records the output that it reads.
async fn start_engine(db: &TestDb) -> TestEngine {
    let types = [
        build_order_type(),
        build_saga("cart", &["split/merge"]),
        build_saga("parcel", &["post/recall"]),
        build_saga("probe", &["hold"]),
    ];
    let engine = TestEngine::start_with_types(db, types).await;
    let calls = engine.calls.clone();
    engine.stub_async("charge", move |ctx| {
        let calls = calls.clone();
        async move {
            wait_for_gateway(&calls, &ctx).await?;
            Outcome::output("receipt")
        }
    });
    let calls = engine.calls.clone();
    engine.stub("refund", move |ctx| {
        let output = ctx.output::<Option<String>>("charge")?.unwrap_or("null".into());
        calls.record(format!("output={output} {}", ctx.key().unwrap()));
        Outcome::done()
    });
    engine
}

async fn wait_for_gateway(calls: &CallLog, ctx: &StepContext) -> Result<(), &'static str> {
    ctx.cancellation().run_until_cancelled(calls.wait_for("go", 1)).await.ok_or("cancelled")
}

async fn submit_running_order(engine: &TestEngine) -> JobId {
    let id = submit_job(&engine.client, "order", 1).await;
    engine.calls.wait_for("charge 1", 1).await;
    id
}

/// Compensates `id`, and then lets `charge` finish. The node cancels a job that is closed later
/// only after it has read the compensation.
async fn compensate_and_finish_charge(engine: &TestEngine, id: JobId) {
    let probe = submit_job(&engine.client, "probe", "probe").await;
    engine.calls.wait_for("hold probe", 1).await;
    let compensate = async {
        let job = engine.client.act(id, Action::compensate("ops")).await.unwrap();
        assert_eq!(job.audit[0].action, ActionKind::Compensate);
    };
    let close_probe = async {
        wait_for_job(&engine.client, id, |job| !job.audit.is_empty()).await;
        engine.client.act(probe, Action::close("ops")).await.unwrap();
        engine.calls.wait_for("cancelled probe", 1).await;
        engine.calls.record("go");
    };
    tokio::join!(compensate, close_probe);
}

async fn undo_waits_for_running_attempt_and_reads_its_output(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = submit_running_order(&engine).await;

    compensate_and_finish_charge(&engine, id).await;

    let order = engine.get_job(id).await;
    assert_eq!(order.state, State::Compensated);
    assert_eq!(get_outcomes(&order, 0), [EventKind::Succeeded; 2]);
    assert_eq!(engine.calls.join_for_key("1"), "charge refund output=receipt");
}

async fn running_attempt_commits_its_transaction_and_children_before_undo(db: TestDb) {
    db.execute("CREATE TABLE effects (n BIGINT)").await;
    let engine = start_engine(&db).await;
    let fixture = Fixture::clone(&engine);
    engine.stub_async("charge", move |ctx| {
        let fixture = fixture.clone();
        async move {
            // Takes the snapshot before the compensation. SQLite would block the operator instead.
            if fixture.db.kind != DatabaseKind::Sqlite {
                fixture.db.execute_in_step(&ctx, "SELECT COUNT(*) FROM effects").await?;
            }
            fixture.calls.record("started");
            wait_for_gateway(&fixture.calls, &ctx).await?;
            fixture.write_effect(&ctx, 5).await?;
            ctx.spawn(build_job("parcel", "child"));
            Outcome::output("receipt")
        }
    });
    let id = submit_running_order(&engine).await;
    engine.calls.wait_for("started", 1).await;

    compensate_and_finish_charge(&engine, id).await;

    assert_eq!(engine.get_job(id).await.state, State::Compensated);
    assert_eq!(engine.calls.join_for_key("1"), "charge refund output=receipt");
    assert_eq!(engine.read_effects().await, [5]);
    let parcels = engine.kit.submitted("shop", "parcel").await.unwrap();
    let parcels: Vec<_> = parcels.iter().map(|job| (job.parent, job.state)).collect();
    assert_eq!(parcels, [(Some(id), State::Compensated)]);
}

async fn parent_compensation_waits_for_running_child(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("split", |ctx| {
        ctx.spawn(build_job("order", 1));
        Outcome::done()
    });
    let id = submit_job(&engine.client, "cart", 1).await;
    engine.calls.wait_for("charge 1", 1).await;

    compensate_and_finish_charge(&engine, id).await;

    assert_eq!(engine.get_job(id).await.state, State::Compensated);
    assert_eq!(engine.calls.join_for_key("1"), "split charge refund output=receipt merge");
}

async fn compensated_last_step_submits_no_follow_up(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = submit_running_order(&engine).await;

    compensate_and_finish_charge(&engine, id).await;

    assert_eq!(engine.get_job(id).await.state, State::Compensated);
    assert!(engine.kit.submitted("shop", "parcel").await.unwrap().is_empty());
    assert_eq!(engine.client.daily_totals(2).await.unwrap()[0].totals.succeeded, 0);
}

async fn undo_starts_when_running_attempt_times_out(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = submit_running_order(&engine).await;

    let order = engine.client.act(id, Action::compensate("ops")).await.unwrap();
    assert_eq!(json!(order.reason)["kind"], "stopping");
    engine.kit.clock().advance(LOCK_TIME);

    let order = engine.get_job(id).await;
    assert_eq!(order.state, State::Compensated);
    assert_eq!(get_outcomes(&order, 0), [EventKind::TimedOut, EventKind::Succeeded]);
}

async fn undo_of_cancelled_attempt_waits_for_its_lock_time(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = submit_running_order(&engine).await;
    let until = engine.get_time_after(LOCK_TIME);
    assert_eq!(engine.apply_action(id, Action::close("ops")).await.state, State::Closed);
    engine.kit.advance(MINUTE).await;

    let order = engine.apply_action(id, Action::compensate("ops")).await;
    assert_eq!(json!(order.reason), json!({ "kind": "interruptedAttempt", "until": until }));
    assert_eq!(engine.calls.join_for_key("1"), "charge");

    assert_eq!(engine.get_job_after(LOCK_TIME - MINUTE, id).await.state, State::Compensated);
    assert_eq!(engine.calls.join_for_key("1"), "charge refund output=null");
}

async fn undo_after_restart_waits_only_until_step_succeeds(db: TestDb) {
    let engine = start_engine(&db).await;
    let failing = submit_running_order(&engine).await;
    let succeeding = submit_job(&engine.client, "order", 2).await;
    engine.calls.wait_for("charge 2", 1).await;
    engine.stub_failure("charge 1");
    engine.stub("charge 2", |_| Outcome::output("receipt"));
    for id in [failing, succeeding] {
        engine.client.act(id, Action::restart("ops")).await.unwrap();
    }
    engine.kit.run_until_idle().await;

    for id in [failing, succeeding] {
        engine.apply_action(id, Action::compensate("ops")).await;
    }

    assert_eq!(engine.calls.join_for_key("1"), "charge charge");
    assert_eq!(engine.calls.join_for_key("2"), "charge charge refund output=receipt");
    assert_eq!(engine.get_job_after(LOCK_TIME, failing).await.state, State::Compensated);
}

async fn restart_runs_deferred_undo_immediately(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = submit_running_order(&engine).await;
    engine.apply_action(id, Action::close("ops")).await;
    assert_eq!(engine.apply_action(id, Action::compensate("ops")).await.state, State::Pending);

    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.state, State::Compensated);
}

async fn undo_reads_forward_idempotency_key(db: TestDb) {
    let engine = start_engine(&db).await;
    let keys = CallLog::default();
    let forward_keys = keys.clone();
    engine.stub("charge", move |ctx| {
        forward_keys.record(ctx.idempotency_key());
        if forward_keys.entries().len() == 3 { Err("timeout".into()) } else { Outcome::done() }
    });
    let undo_keys = keys.clone();
    engine.stub("refund", move |ctx| {
        undo_keys.record(ctx.forward_idempotency_key());
        Outcome::done()
    });

    // The three runs succeed, fail and succeed.
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.apply_action(id, Action::compensate("ops")).await;
    for _ in 0..2 {
        engine.apply_action(id, Action::restart("ops")).await;
        engine.apply_action(id, Action::compensate("ops")).await;
    }

    let entries = keys.entries();
    assert_eq!(entries.len(), 6);
    for [forward_key, key_in_undo] in entries.as_chunks::<2>().0 {
        assert_eq!((key_in_undo, keys.count(forward_key)), (forward_key, 2));
    }
}
