//! `lock_time`, the timeout of one attempt.

use std::{
    sync::{Arc, Barrier},
    time::Duration,
};

use yyjob_core::{EventKind::*, Outcome, Reason, State, config::Takeover, testing::TestKit};

use crate::support::*;

conformance!(
    timeout_cancels_token_then_drops_future_then_retries,
    result_returned_after_lock_time_is_discarded,
    lock_time_restarts_for_each_step,
    step_that_blocks_its_thread_is_fenced,
    lock_time_takeover_waits_until_lock_time_expires,
);

async fn timeout_cancels_token_then_drops_future_then_retries(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["hold"])]).await;
    let id = submit_job(&engine.client, "order", 1).await;
    engine.calls.wait_for("hold 1", 1).await;

    engine.kit.clock().advance(MINUTE * 60);
    engine.calls.wait_for("hold 1", 2).await;
    assert_eq!(engine.calls.entries(), ["hold 1", "cancelled 1", "exited 1", "hold 1"]);

    engine.kit.clock().advance(MINUTE * 60);
    let job = wait_for_job(&engine.client, id, |job| get_outcomes(job, 0).len() == 2).await;
    assert_eq!(get_outcomes(&job, 0), [TimedOut, TimedOut]);
    assert!(matches!(job.reason, Some(Reason::Retrying { retry: 2, .. })), "{job:?}");
    assert_contains(job.error.unwrap(), &["lock time of 1h"]);
}

async fn result_returned_after_lock_time_is_discarded(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let late = fixture.bind_handler(|fixture, ctx| async move {
        fixture.write_effect(&ctx, 1).await?;
        fixture.calls.record("written");
        ctx.cancellation().cancelled().await;
        Outcome::done()
    });
    let order = build_chain("order", &["late"]).lock_time(MINUTE).retry_ladder([]);
    let kit = TestKit::start(fixture.build_engine([order]).step_fn("late", late)).await.unwrap();
    let id = submit_job(&kit.client(), "order", 1).await;
    fixture.calls.wait_for("written", 1).await;

    kit.clock().advance(MINUTE);

    let job = kit.client().wait(id).await.unwrap();
    assert_eq!((job.state, get_outcomes(&job, 0)), (State::Failed, vec![TimedOut]));
    assert!(fixture.read_effects().await.is_empty());
}

async fn lock_time_restarts_for_each_step(db: TestDb) {
    let fixture = Fixture::new(&db);
    let first = fixture.bind_handler(|fixture, _| async move {
        fixture.calls.record("first");
        fixture.calls.wait_for("next", 1).await;
        Outcome::done()
    });
    let order = build_chain("order", &["first", "hold"]).lock_time(MINUTE * 3).retry_ladder([]);
    let kit = TestKit::start(fixture.build_engine([order]).step_fn("first", first)).await.unwrap();
    let id = submit_job(&kit.client(), "order", 1).await;

    for (start_entry, release_entry) in [("first", "next"), ("hold 1", "go")] {
        fixture.calls.wait_for(start_entry, 1).await;
        kit.clock().advance(MINUTE * 2);
        // Spans several watchdog intervals, in which the attempt must not time out.
        tokio::time::sleep(Duration::from_millis(150)).await;
        fixture.calls.record(release_entry);
    }

    wait_for_success(&kit.client(), id).await;
}

async fn step_that_blocks_its_thread_is_fenced(db: TestDb) {
    let (fixture, barrier) = (Fixture::with_effects_table(&db).await, Arc::new(Barrier::new(2)));
    let step_barrier = barrier.clone();
    let block = fixture.bind_handler(move |fixture, ctx| {
        let barrier = step_barrier.clone();
        async move {
            if ctx.attempt() == 1 {
                fixture.calls.record("blocking");
                tokio::task::block_in_place(|| barrier.wait());
                fixture.calls.record("unblocked");
            }
            fixture.write_effect(&ctx, ctx.attempt().into()).await?;
            Outcome::output(&ctx.attempt())
        }
    });
    let config = build_shop_config(1, [build_chain("order", &["block", "a"]).lock_time(MINUTE)]);
    let engine = fixture.build_engine_on(&db.url, config).step_fn("block", block);
    let kit = TestKit::start(engine).await.unwrap();
    let id = submit_job(&kit.client(), "order", 1).await;
    fixture.calls.wait_for("blocking", 1).await;

    kit.clock().advance(MINUTE);
    let before = wait_for_success(&kit.client(), id).await;
    barrier.wait();
    fixture.calls.wait_for("unblocked", 1).await;
    kit.run_until_idle().await;

    let job = kit.client().get(id).await.unwrap();
    assert_eq!((job.version, get_outcomes(&job, 0)), (before.version, vec![TimedOut, Succeeded]));
    assert_contains(
        job.steps[0].attempts[0].error.as_ref().unwrap(),
        &["did not respond to cancellation"],
    );
    assert_eq!((fixture.read_effects().await, fixture.calls.count("a 1")), (vec![2], 1));
}

async fn lock_time_takeover_waits_until_lock_time_expires(db: TestDb) {
    let fixture = Fixture::new(&db);
    let build_node = || {
        let wire =
            build_chain("wire", &["hold"]).takeover(Takeover::LockTime).lock_time(MINUTE * 10);
        let config = build_shop_config(4, [wire, build_chain("order", &["hold"])]);
        fixture.build_engine_on(&db.url, config.node_timeout(NODE_TIMEOUT))
    };
    let lost = TestKit::start(build_node()).await.unwrap();
    let (client, clock) = (lost.client(), lost.clock().clone());
    let (wire, order) =
        (submit_job(&client, "wire", 1).await, submit_job(&client, "order", 2).await);
    tokio::join!(fixture.calls.wait_for("hold 1", 1), fixture.calls.wait_for("hold 2", 1));
    drop(lost);
    clock.advance(MINUTE * 10 - Duration::from_secs(1));
    fixture.calls.record("go");

    let _remaining_node = TestKit::start_with(build_node(), clock.clone()).await.unwrap();
    wait_for_success(&client, order).await;
    assert!(matches!(client.get(wire).await.unwrap().reason, Some(Reason::NodeLost { .. })));
    assert_eq!(fixture.calls.count("hold 1"), 1);

    clock.advance(MINUTE);
    assert_eq!(get_outcomes(&wait_for_success(&client, wire).await, 0), [Lost, Succeeded]);
}
