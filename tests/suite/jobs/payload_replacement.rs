//! Restarts that replace a job's payload.

use std::time::Duration;

use yyjob_core::{Action, Error, Filter, Json, Outcome, State};

use crate::support::*;

conformance!(
    restart_replaces_payload_and_audit_keeps_previous_one,
    running_job_restarts_with_new_payload,
    long_audit_trail_pages_previous_payloads,
);

fn build_restart(payload: &str) -> Action {
    Action::restart("ops").payload(Json::of(payload).unwrap())
}

async fn start_engine(db: &TestDb) -> TestEngine {
    let order = build_saga("order", &["a", "b"]).follow_up("shop", "mail");
    let engine = TestEngine::start_with_types(db, [order, build_chain("mail", &["c"])]).await;
    engine.stub("b", |ctx| match ctx.payload::<String>()?.as_str() {
        "valid" => Outcome::done(),
        _ => Outcome::give_up("invalid address"),
    });
    engine
}

async fn restart_replaces_payload_and_audit_keeps_previous_one(db: TestDb) {
    let engine = start_engine(&db).await;
    let failed = engine.run_job(build_job("order", 1).payload("错误")).await;
    let oversized = "x".repeat(1 << 20);
    for (action, expected) in [
        (build_restart("valid").if_version(0), "version conflict"),
        (build_restart(&oversized), "the payload"),
        (Action::close("ops").payload(Json::default()), "only for `restart`"),
    ] {
        assert_contains(engine.client.act(failed.id, action).await.unwrap_err(), &[expected]);
    }
    let filter = Filter { state: Some(State::Failed), ..Filter::default() };
    let bulk = engine.client.act_on_all(filter, build_restart("valid")).run().await;
    assert!(matches!(bulk, Err(Error::Invalid(_))), "{bulk:?}");
    assert_eq!(
        engine.apply_action(failed.id, Action::restart("ops")).await.payload,
        failed.payload
    );

    let job = engine.apply_action(failed.id, build_restart("valid")).await;
    assert_eq!((job.state, job.payload.as_str()), (State::Succeeded, r#""valid""#));
    let previous: Vec<_> = job.audit.into_iter().map(|entry| entry.previous_payload).collect();
    assert_eq!(previous, [None, Some(failed.payload)]);
    assert_eq!(job.steps[1].output, None);
    assert_eq!(engine.calls.join_for_key("1"), "a b b b");
    let follow_up = engine.client.list(&Filter::default(), None, 1).await.unwrap().jobs[0].id;
    assert_eq!(engine.client.get(follow_up).await.unwrap().payload, job.payload);
}

async fn running_job_restarts_with_new_payload(db: TestDb) {
    let fixture =
        Fixture::with_config(&db, build_shop_config(1, [build_chain("order", &["a", "b"])]));
    fixture.stub_async("a", |ctx| async move {
        if ctx.payload::<String>()? == "old" {
            ctx.cancellation().cancelled().await;
        }
        Outcome::done()
    });
    fixture.stub("b", |ctx| Outcome::output(&ctx.payload::<String>()?));
    let node = fixture.start_node("only").await;
    let client = node.client();
    let id = client.submit(build_job("order", 1).payload("old")).await.unwrap().id;
    fixture.calls.wait_for("a 1", 1).await;

    client.act(id, build_restart("new")).await.unwrap();
    let job = wait_for_success(&client, id).await;
    assert_eq!(job.steps[1].output.as_ref().unwrap().as_str(), r#""new""#);
    node.shutdown(Duration::ZERO).await;
}

async fn long_audit_trail_pages_previous_payloads(db: TestDb) {
    let engine = start_engine(&db).await;
    let build_payload = |index: usize| index.to_string().repeat(900_000);
    let id = engine.run_job(build_job("order", 1).payload(&build_payload(0))).await.id;
    // A high version makes the store read the history in parts.
    db.execute("UPDATE yy_job_live SET version = 1000").await;
    for index in 1..=5 {
        engine.apply_action(id, build_restart(&build_payload(index))).await;
    }

    let mut page = engine.client.get(id).await.unwrap();
    let mut entries = page.audit;
    assert!(entries.len() < 5);
    while let Some(cursor) = page.earlier {
        page = engine.client.get_page(id, cursor).await.unwrap();
        entries.splice(..0, page.audit);
    }
    assert_eq!(entries.len(), 5);
    for (index, entry) in entries.into_iter().enumerate() {
        assert!(entry.previous_payload.unwrap().to::<String>().unwrap() == build_payload(index));
    }
}
