//! Compensation: undoing the steps that ran.

use yyjob_core::{
    Action, Config, Direction, Error, Outcome, Reason, Signal, State, StepState,
    config::{JobConfig, OnFailure},
};

use crate::support::*;

conformance!(
    abort_undoes_earlier_steps_in_reverse_order,
    exhausted_retries_also_undo_failed_step,
    compensate_undoes_executed_steps_but_not_skipped_steps,
    failed_undo_is_retried_and_reports_remaining_steps,
    compensated_job_restarts_with_new_keys_and_signals,
    undo_reads_output_of_rewound_step,
    undo_waits_for_attempt_on_another_node,
    three_nodes_undo_each_step_once_in_order,
    compensation_resumes_after_crash,
);

fn build_order_type() -> JobConfig {
    build_saga("order", &["reserve/release", "note", "charge/refund", "ship/recall"])
}

fn build_config() -> Config {
    build_shop_config(4, [build_order_type()])
}

async fn abort_undoes_earlier_steps_in_reverse_order(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("ship", |_| Outcome::abort("no such street"));
    engine.stub("refund", |ctx| {
        assert_eq!(
            (ctx.direction(), ctx.output::<String>("charge")?),
            (Direction::Undo, "charge".into())
        );
        Outcome::done()
    });

    let order = engine.run_job(build_job("order", 1)).await;

    assert_eq!(engine.calls.join_for_key("1"), "reserve note charge ship refund release");
    assert_eq!((order.state, order.error.as_deref()), (State::Compensated, Some("no such street")));
    let states: Vec<_> = order.steps.iter().map(|step| step.state).collect();
    assert_eq!(
        states,
        [StepState::Undone, StepState::Succeeded, StepState::Undone, StepState::Failed]
    );
}

async fn exhausted_retries_also_undo_failed_step(db: TestDb) {
    let order = build_order_type().retry_ladder([MINUTE]).on_failure(OnFailure::Compensate);
    let engine = TestEngine::start(&db, build_shop_config(4, [order])).await;
    engine.stub_failure("charge");

    let id = engine.run_job(build_job("order", 1)).await.id;
    assert_eq!(engine.calls.join_for_key("1"), "reserve note charge");

    assert_eq!(engine.get_job_after(MINUTE, id).await.state, State::Compensated);
    assert_eq!(engine.calls.join_for_key("1"), "reserve note charge charge refund release");
}

async fn compensate_undoes_executed_steps_but_not_skipped_steps(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub_failure("charge failed");

    let done = engine.run_job(build_job("order", "done")).await;
    let failed = engine.run_job(build_job("order", "failed")).await;
    let unstarted = engine.run_job(build_job("order", "unstarted").delay(MINUTE)).await;
    let skipped = engine.run_job(build_job("order", "skipped").delay(MINUTE)).await;
    engine.apply_action(skipped.id, Action::skip("ops")).await;
    assert_eq!(failed.reason, Some(Reason::Failed));

    for job in [&done, &failed, &unstarted, &skipped] {
        assert_eq!(
            engine.apply_action(job.id, Action::compensate("ops")).await.state,
            State::Compensated
        );
    }
    assert_eq!(engine.calls.join_for_key("done"), "reserve note charge ship recall refund release");
    assert_eq!(engine.calls.join_for_key("failed"), "reserve note charge refund release");
    assert_eq!(engine.calls.join_for_key("unstarted"), "");
    assert_eq!(engine.calls.join_for_key("skipped"), "note charge ship recall refund");
    let again = engine.client.act(done.id, Action::compensate("ops")).await;
    assert!(matches!(again, Err(Error::Conflict(_))));
}

async fn failed_undo_is_retried_and_reports_remaining_steps(db: TestDb) {
    let engine =
        TestEngine::start(&db, build_shop_config(4, [build_order_type().retry_ladder([MINUTE])]))
            .await;
    engine.stub_failure("refund");
    engine.stub_failure("release");
    let id = engine.run_job(build_job("order", 1)).await.id;

    let retrying = engine.apply_action(id, Action::compensate("ops")).await;
    let until = engine.get_time_after(MINUTE);
    assert_eq!(retrying.reason, Some(Reason::Retrying { until, retry: 1, of: 1 }));
    assert_eq!(retrying.steps[2].state, StepState::Undoing);

    let failed = engine.get_job_after(MINUTE, id).await;
    assert_eq!((failed.state, failed.direction), (State::Failed, Direction::Undo));
    assert_eq!(failed.to_undo, ["charge", "reserve"]);
    let forward = engine.client.act(id, Action::restart("ops").from_step("reserve")).await;
    assert!(forward.unwrap_err().to_string().contains("only the current undo"));

    engine.clear_stub("refund");
    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.to_undo, ["reserve"]);
    assert_eq!(engine.apply_action(id, Action::skip("ops")).await.state, State::Compensated);
    assert_eq!(
        engine.calls.join_for_key("1"),
        "reserve note charge ship recall refund refund refund release"
    );
}

async fn compensated_job_restarts_with_new_keys_and_signals(db: TestDb) {
    let (engine, keys) = (TestEngine::start(&db, build_config()).await, CallLog::default());
    for handler in ["reserve", "release"] {
        let keys = keys.clone();
        engine.stub(handler, move |ctx| {
            keys.record(ctx.idempotency_key());
            Outcome::done()
        });
    }
    engine.stub("note", |ctx| {
        if ctx.wait_for("paid")? { Outcome::done() } else { Outcome::abort("refused") }
    });
    let id = engine.run_job(build_job("order", 1)).await.id;
    assert_eq!(
        engine.send_signal(id, Signal::new("paid").payload(&false)).await.state,
        State::Compensated
    );

    let midway = engine.client.act(id, Action::restart("ops").from_step("note")).await;
    assert!(midway.unwrap_err().to_string().contains("only from its first step"));
    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.state, State::Waiting);
    assert_eq!(
        engine.send_signal(id, Signal::new("paid").payload(&true)).await.state,
        State::Succeeded
    );

    assert_eq!(
        engine.calls.join_for_key("1"),
        "reserve note note release reserve note note charge ship"
    );
    assert_eq!(std::collections::BTreeSet::from_iter(keys.entries()).len(), 3);
}

async fn undo_reads_output_of_rewound_step(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("refund", |ctx| Outcome::output(&ctx.output::<String>("charge")?));
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.stub_failure("note");
    assert_eq!(
        engine.apply_action(id, Action::restart("ops").from_step("note")).await.state,
        State::Failed
    );

    assert_eq!(engine.apply_action(id, Action::compensate("ops")).await.state, State::Compensated);
    assert_eq!(
        engine.calls.join_for_key("1"),
        "reserve note charge ship note recall refund release"
    );
}

async fn undo_waits_for_attempt_on_another_node(db: TestDb) {
    let fixture = Fixture::with_config(&db, build_config());
    let (_nodes, client) = fixture.start_cluster().await;
    fixture.block_handler("charge");
    let id = client.submit(build_job("order", 1)).await.unwrap().id;
    fixture.calls.wait_for("charge 1", 1).await;

    let order = client.act(id, Action::compensate("ops")).await.unwrap();
    assert!(matches!(order.reason, Some(Reason::Stopping { .. })), "{:?}", order.reason);
    fixture.calls.record("finished 1");
    fixture.unblock_handler("charge");

    assert_eq!(client.wait(id).await.unwrap().state, State::Compensated);
    assert_eq!(fixture.calls.join_for_key("1"), "reserve note charge finished refund release");
}

async fn three_nodes_undo_each_step_once_in_order(db: TestDb) {
    let fixture = Fixture::with_config(&db, build_config());
    fixture.stub("ship", |_| Outcome::abort("no such street"));
    let (_nodes, client) = fixture.start_cluster().await;

    for order in run_jobs(&client, (0..40).map(|key| build_job("order", key))).await {
        assert_eq!(order.state, State::Compensated);
        assert_eq!(
            fixture.calls.join_for_key(&order.key.unwrap()),
            "reserve note charge ship refund release"
        );
    }
}

async fn compensation_resumes_after_crash(db: TestDb) {
    db.execute("CREATE TABLE refunds (amount BIGINT)").await;
    let (fixture, keys) = (Fixture::with_config(&db, build_config()), CallLog::default());
    let (step_db, step_keys) = (db.clone(), keys.clone());
    fixture.stub_async("refund", move |ctx| {
        let (db, keys) = (step_db.clone(), step_keys.clone());
        async move {
            db.execute_in_step(&ctx, "INSERT INTO refunds VALUES (5)").await?;
            keys.record(ctx.idempotency_key());
            if ctx.attempt() == 1 {
                keys.record("written");
                std::future::pending::<()>().await;
            }
            Outcome::done()
        }
    });
    let (target_node, client) =
        (fixture.start_node("target").await, fixture.connect_client().await);
    let id = run_jobs(&client, [build_job("order", 1)]).await[0].id;
    client.act(id, Action::compensate("ops")).await.unwrap();
    keys.wait_for("written", 1).await;

    fixture.crash_node(target_node, "target").await;
    let _remaining_nodes = fixture.start_cluster().await;

    assert_eq!(client.wait(id).await.unwrap().state, State::Compensated);
    assert_eq!(
        fixture.calls.join_for_key("1"),
        "reserve note charge ship recall refund refund release"
    );
    assert_eq!(
        keys.count(&keys.entries()[0]),
        2,
        "both attempts must have the same idempotency key"
    );
    assert_eq!(db.query_integers("SELECT amount FROM refunds").await, [5]);
}
