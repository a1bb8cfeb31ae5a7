//! Signals whose payload does not have the type that the step waits for.

use serde_json::{Value, json};
use yyjob_core::{Job, Outcome, Reason, Signal, State, config::OnFailure};

use crate::support::*;

conformance!(
    wrongly_typed_signal_is_rejected_and_wait_continues,
    buffered_signals_are_rejected_until_one_has_expected_type,
    rejected_signal_does_not_extend_deadline,
    rejected_signal_releases_its_id,
);

async fn start_engine(db: &TestDb) -> TestEngine {
    let order = build_saga("order", &["reserve/release", "pay"]).on_failure(OnFailure::Compensate);
    let engine = TestEngine::start_with_types(db, [order]).await;
    engine.stub("pay", |ctx| Outcome::output(&ctx.wait_for_within::<u32>("paid", MINUTE * 2)?));
    engine
}

fn build_signal(payload: Value) -> Signal {
    Signal::new("paid").payload(&payload)
}

fn get_output(job: &Job) -> Option<&str> {
    job.steps[1].output.as_ref().map(|output| output.as_str())
}

fn list_signal_states(job: &Job) -> Vec<&'static str> {
    let get_state = |signal: Value| match (&signal["received"], &signal["rejected"]) {
        (Value::Bool(true), Value::Bool(false)) => "received",
        (Value::Bool(false), Value::Bool(true)) => "rejected",
        (Value::Bool(false), Value::Bool(false)) => "buffered",
        _ => panic!("inconsistent signal: {signal}"),
    };
    job.signals.iter().map(|signal| get_state(json!(signal))).collect()
}

async fn wrongly_typed_signal_is_rejected_and_wait_continues(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = engine.run_job(build_job("order", 1)).await.id;

    let order = engine.send_signal(id, build_signal(json!("4242424242424242"))).await;
    assert_eq!((order.state, list_signal_states(&order)), (State::Waiting, vec!["rejected"]));
    assert_contains(order.steps[1].attempts[1].error.as_ref().unwrap(), &["expected u32"]);

    let order = engine.send_signal(id, build_signal(json!(7))).await;
    assert_eq!((order.state, get_output(&order)), (State::Succeeded, Some("7")));
    assert_eq!(list_signal_states(&order), ["rejected", "received"]);
    let alarms = engine.client.alarms(None, 10).await.unwrap().alarms;
    let [entry] = &alarms[..] else { panic!("{alarms:?}") };
    assert_eq!(entry.alarm.kind.to_string(), "signalRejected");
    assert_eq!((entry.alarm.job_id, entry.alarm.step.as_deref()), (Some(id), Some("pay")));
    assert_contains(&entry.alarm.text, &["\"paid\"", "u32"]);
    assert!(!entry.alarm.text.contains("4242"), "{}", entry.alarm.text);
}

async fn buffered_signals_are_rejected_until_one_has_expected_type(db: TestDb) {
    let engine = start_engine(&db).await;
    engine.stub("pay", |ctx| {
        Outcome::output(&(ctx.wait_for::<String>("paid")?, ctx.wait_for::<u32>("paid")?))
    });
    let id = engine.run_job(build_job("order", 1).delay(MINUTE)).await.id;
    for payload in [json!("a"), json!("a"), json!(-1), json!(7), json!("b")] {
        engine.send_signal(id, build_signal(payload)).await;
    }

    let order = engine.get_job_after(MINUTE, id).await;

    assert_eq!(get_output(&order), Some(r#"["a",7]"#));
    assert_eq!(
        list_signal_states(&order),
        ["received", "rejected", "rejected", "received", "buffered"]
    );
}

async fn rejected_signal_does_not_extend_deadline(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = engine.run_job(build_job("order", 1)).await.id;
    let deadline = Some(engine.get_time_after(MINUTE * 2));
    engine.kit.advance(MINUTE).await;

    let order = engine.send_signal(id, build_signal(json!({}))).await;

    assert_eq!(order.reason, Some(Reason::Signal { name: "paid".into(), deadline }));
    assert_eq!(get_output(&engine.get_job_after(MINUTE, id).await), Some("null"));
}

async fn rejected_signal_releases_its_id(db: TestDb) {
    let engine = start_engine(&db).await;
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.send_signal(id, build_signal(json!("7")).id("event-1")).await;

    let order = engine.send_signal(id, build_signal(json!(7)).id("event-1")).await;

    assert_eq!(get_output(&order), Some("7"));
}
