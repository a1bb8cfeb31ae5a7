//! Steps that wait for external signals.

use std::time::Duration;

use futures_util::future::join_all;
use yyjob_core::{
    Action, Config, Error, Job, JobId, Outcome, Reason, Signal, State, StepContext, StepResult,
    Target,
};

use crate::support::*;

conformance!(
    step_waits_for_named_signal_without_occupying_worker,
    wait_returns_signal_or_none_at_deadline,
    early_signals_are_queued_in_order_and_deduplicated_by_id,
    undeliverable_signal_is_rejected_with_cause,
    transactional_signal_is_delivered_only_on_commit,
    retry_keeps_signal_and_restart_resets_deadline,
    signal_sent_before_deadline_is_delivered_after_downtime,
    three_nodes_lose_no_signal_that_races_with_wait,
    signal_survives_crash_at_start_of_wait,
);

fn build_config() -> Config {
    build_shop_config(
        1,
        [build_saga("order", &["pay"]).retry_ladder([MINUTE]), build_saga("other", &["work"])],
    )
}

fn build_paid_signal(amount: u32) -> Signal {
    Signal::new("paid").payload(&amount)
}

fn await_payment(ctx: &StepContext) -> StepResult {
    Outcome::output(&ctx.wait_for::<u32>("paid")?)
}

fn await_payment_for_a_minute(ctx: &StepContext) -> StepResult {
    Outcome::output(&ctx.wait_for_within::<u32>("paid", MINUTE)?)
}

fn get_output(job: &Job) -> &str {
    job.steps[0].output.as_ref().map_or("none yet", |output| output.as_str())
}

async fn step_waits_for_named_signal_without_occupying_worker(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("pay", await_payment);

    let order = engine.run_job(build_job("order", "a")).await;
    assert_eq!((order.state, order.run_at), (State::Waiting, None));
    assert_eq!(order.reason, Some(Reason::Signal { name: "paid".into(), deadline: None }));
    assert_eq!(engine.run_job(build_job("other", "b")).await.state, State::Succeeded);
    assert_eq!(engine.send_signal(order.id, Signal::new("Paid")).await.state, State::Waiting);
    assert_eq!(engine.get_job_after(MINUTE * 60 * 24 * 365, order.id).await.state, State::Waiting);

    let id = engine
        .client
        .signal(Target::key("shop", "order", "a"), build_paid_signal(7))
        .await
        .unwrap();
    let order = engine.get_job(id).await;
    assert_eq!((order.state, get_output(&order)), (State::Succeeded, "7"));
    let signals: Vec<_> = order.signals.iter().map(|sent| (&*sent.name, sent.received)).collect();
    assert_eq!(signals, [("Paid", false), ("paid", true)]);
}

async fn wait_returns_signal_or_none_at_deadline(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("pay", await_payment_for_a_minute);
    let (on_time, late) = (
        engine.run_job(build_job("order", "a")).await,
        engine.run_job(build_job("order", "b")).await,
    );
    let deadline = Some(engine.get_time_after(MINUTE));
    assert_eq!(late.reason, Some(Reason::Signal { name: "paid".into(), deadline }));

    let millisecond = Duration::from_millis(1);
    assert_eq!(engine.get_job_after(MINUTE - millisecond, late.id).await.state, State::Waiting);
    assert_eq!(get_output(&engine.send_signal(on_time.id, build_paid_signal(7)).await), "7");
    assert_eq!(get_output(&engine.get_job_after(millisecond, late.id).await), "null");
    assert_eq!(engine.calls.join_all(), "pay a, pay b, pay a, pay b");
}

async fn early_signals_are_queued_in_order_and_deduplicated_by_id(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("pay", |ctx| {
        let receive_next = || ctx.wait_for_within::<u32>("paid", Duration::ZERO);
        Outcome::output(&[receive_next()?, receive_next()?, receive_next()?, receive_next()?])
    });
    let id = engine.run_job(build_job("order", "a").delay(MINUTE)).await.id;

    for signal in [
        build_paid_signal(1).id("first"),
        build_paid_signal(9).id("first"),
        build_paid_signal(2),
        build_paid_signal(2),
    ] {
        assert_eq!(engine.send_signal(id, signal).await.state, State::Pending);
    }

    assert_eq!(get_output(&engine.get_job_after(MINUTE, id).await), "[1,2,2,null]");
}

async fn undeliverable_signal_is_rejected_with_cause(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    let ended = engine.run_job(build_job("other", "a")).await.id;
    let pending = engine.run_job(build_job("other", "b").delay(MINUTE)).await.id;

    let error = engine.client.signal(ended, build_paid_signal(1)).await.unwrap_err();
    assert!(matches!(error, Error::JobEnded { state: State::Succeeded, .. }), "{error}");
    let mut transaction = db.begin().await;
    let error = transaction.signal(&engine.client, ended, build_paid_signal(1)).await.unwrap_err();
    assert!(matches!(error, Error::JobEnded { .. }), "{error}");
    transaction.commit().await;
    for unknown in [JobId::from(1).into(), Target::key("shop", "order", "a")] {
        assert!(matches!(
            engine.client.signal(unknown, build_paid_signal(1)).await,
            Err(Error::NotFound(_))
        ));
    }
    let oversized = Signal::new("paid").payload(&"x".repeat(engine.client.max_payload()));
    for signal in [oversized, Signal::new("n".repeat(65))] {
        assert!(matches!(engine.client.signal(pending, signal).await, Err(Error::TooLarge { .. })));
    }
    assert!(
        engine.get_job(ended).await.signals.is_empty()
            && engine.get_job(pending).await.signals.is_empty()
    );
}

async fn transactional_signal_is_delivered_only_on_commit(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("pay", await_payment);
    let id = engine.run_job(build_job("order", "a")).await.id;

    let mut transaction = db.begin().await;
    transaction.signal(&engine.client, id, build_paid_signal(1)).await.unwrap();
    transaction.rollback().await;
    assert_eq!(engine.get_job(id).await.state, State::Waiting);

    let mut transaction = db.begin().await;
    for _ in 0..2 {
        transaction.signal(&engine.client, id, build_paid_signal(2).id("callback")).await.unwrap();
    }
    transaction.commit().await;
    let order = engine.get_job(id).await;
    assert_eq!((get_output(&order), order.signals.len()), ("2", 1));
}

async fn retry_keeps_signal_and_restart_resets_deadline(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("pay", |ctx| match ctx.wait_for_within::<u32>("paid", MINUTE)? {
        None => Outcome::give_up("no payment"),
        Some(_) => Err("the books are closed".into()),
    });
    let id = engine.run_job(build_job("order", "a")).await.id;
    assert_eq!(engine.get_job_after(MINUTE, id).await.state, State::Failed);

    let deadline = Some(engine.get_time_after(MINUTE));
    let order = engine.apply_action(id, Action::restart("ops")).await;
    assert_eq!(order.reason, Some(Reason::Signal { name: "paid".into(), deadline }));
    assert_eq!(engine.send_signal(id, build_paid_signal(7)).await.state, State::Pending);

    engine.stub("pay", await_payment_for_a_minute);
    assert_eq!(get_output(&engine.get_job_after(MINUTE, id).await), "7");
}

async fn signal_sent_before_deadline_is_delivered_after_downtime(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("pay", await_payment_for_a_minute);
    let (on_time, late) = (
        engine.run_job(build_job("order", "a")).await.id,
        engine.run_job(build_job("order", "b")).await.id,
    );
    let (fixture, client, clock) =
        (Fixture::clone(&engine), engine.client.clone(), engine.kit.clock().clone());
    engine.kit.shutdown().await;

    let mut transaction = db.begin().await;
    transaction.signal(&client, on_time, build_paid_signal(7)).await.unwrap();
    transaction.commit().await;
    clock.advance(MINUTE * 2);
    client.signal(late, build_paid_signal(7)).await.unwrap();
    let _node =
        yyjob_core::testing::TestKit::start_with(fixture.build_node(), clock).await.unwrap();

    assert_eq!(get_output(&client.wait(on_time).await.unwrap()), "7");
    assert_eq!(get_output(&client.wait(late).await.unwrap()), "null");
}

async fn three_nodes_lose_no_signal_that_races_with_wait(db: TestDb) {
    let fixture = &Fixture::with_config(&db, build_config());
    fixture.stub("pay", await_payment);
    let (db, (_nodes, client)) = (&db, &fixture.start_cluster().await);

    let run_race = |key: u32| async move {
        let entry = format!("pay {key}");
        fixture.block_handler(&entry);
        let id = client.submit(build_job("order", key)).await.unwrap().id;
        fixture.calls.wait_for(&entry, 1).await;
        if key.is_multiple_of(2) {
            fixture.unblock_handler(&entry);
            client.signal(id, build_paid_signal(key)).await.unwrap();
        } else {
            let mut transaction = db.begin().await;
            transaction.signal(client, id, build_paid_signal(key)).await.unwrap();
            fixture.unblock_handler(&entry);
            transaction.commit().await;
        }
        assert_eq!(get_output(&client.wait(id).await.unwrap()), key.to_string());
        assert_eq!(fixture.calls.count(&entry), 2);
    };
    join_all((0..24).map(run_race)).await;
}

async fn signal_survives_crash_at_start_of_wait(db: TestDb) {
    let fixture = Fixture::with_config(&db, build_config());
    fixture.stub("pay", await_payment);
    fixture.block_handler("pay");
    let (target_node, client) =
        (fixture.start_node("target").await, fixture.connect_client().await);
    let id = client.submit(build_job("order", "a")).await.unwrap().id;
    fixture.calls.wait_for("pay a", 1).await;

    client.signal(id, build_paid_signal(7)).await.unwrap();
    fixture.crash_node(target_node, "target").await;
    fixture.unblock_handler("pay");
    let _remaining_nodes = fixture.start_cluster().await;

    let order = client.wait(id).await.unwrap();
    assert_eq!((get_output(&order), order.signals[0].received), ("7", true));
}
