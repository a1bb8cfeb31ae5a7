//! The database's clock jumps by an hour while nodes run.

use std::time::Duration;

use chrono::TimeDelta;
use yyjob_core::{
    Client, EventKind, Reason, State,
    config::{ScheduleConfig, Takeover},
    testing::{ManualClock, TestKit},
};

use crate::support::{process::*, *};

conformance!(
    lock_time_ignores_clock_jumps,
    takeover_at_lock_time_ignores_forward_jump,
    takeover_at_lock_time_ignores_backward_jump,
    rate_limit_recovers_after_backward_jump,
    schedule_explains_its_wait_after_backward_jump,
);

fn jump_clock(clock: &ManualClock, hours: i64) {
    clock.jump_to(clock.now() + TimeDelta::hours(hours));
}

async fn lock_time_ignores_clock_jumps(db: TestDb) {
    let types = [
        build_chain("order", &["hold"]).lock_time(MINUTE * 10).retry_ladder([]),
        build_chain("brief", &["hold"]).lock_time(MINUTE).retry_ladder([]),
    ];
    let engine = TestEngine::start_with_types(&db, types).await;
    let (client, clock) = (&engine.client, engine.kit.clock());
    let order = submit_job(client, "order", 1).await;
    let brief = submit_job(client, "brief", 2).await;
    tokio::join!(engine.calls.wait_for("hold 1", 1), engine.calls.wait_for("hold 2", 1));

    jump_clock(clock, 1);
    clock.advance(MINUTE);
    // The check that stops `brief` also examines `order`.
    assert_eq!(get_outcomes(&client.wait(brief).await.unwrap(), 0), [EventKind::TimedOut]);
    assert_eq!(engine.calls.count("cancelled 1"), 0);

    jump_clock(clock, -2);
    clock.advance(MINUTE * 9);
    assert_eq!(get_outcomes(&client.wait(order).await.unwrap(), 0), [EventKind::TimedOut]);
}

async fn takeover_at_lock_time_ignores_forward_jump(db: TestDb) {
    assert_takeover_at_lock_time(db, 1).await;
}

async fn takeover_at_lock_time_ignores_backward_jump(db: TestDb) {
    assert_takeover_at_lock_time(db, -1).await;
}

async fn assert_takeover_at_lock_time(db: TestDb, jump_hours: i64) {
    let fixture = Fixture::new(&db);
    let clock = build_midnight_clock();
    let start_node = async || {
        let wire =
            build_chain("wire", &["hold"]).takeover(Takeover::LockTime).lock_time(MINUTE * 10);
        let config = build_shop_config(4, [wire, build_chain("order", &["hold"])]);
        let engine = fixture.build_engine_on(&db.url, config.node_timeout(NODE_TIMEOUT * 2));
        TestKit::start_with(engine, clock.clone()).await.unwrap()
    };
    let lost = start_node().await;
    let wire = submit_job(&lost.client(), "wire", 1).await;
    let order = submit_job(&lost.client(), "order", 2).await;
    tokio::join!(fixture.calls.wait_for("hold 1", 1), fixture.calls.wait_for("hold 2", 1));
    let survivor = start_node().await;
    let client = survivor.client();

    jump_clock(&clock, jump_hours);
    drop(lost);

    // The pass that takes over `order` also examines `wire`.
    fixture.calls.wait_for("hold 2", 2).await;
    assert!(matches!(client.get(wire).await.unwrap().reason, Some(Reason::NodeLost { .. })));
    fixture.calls.record("go");
    wait_for_success(&client, order).await;
    clock.advance(MINUTE * 11);
    wait_for_success(&client, wire).await;
}

async fn rate_limit_recovers_after_backward_jump(db: TestDb) {
    let job_type = build_chain("call", &["a"]).rate_limit(1, MINUTE);
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    engine.run_job(build_job("call", 1)).await;
    let throttled = engine.run_job(build_job("call", 2)).await.id;

    jump_clock(engine.kit.clock(), -1);

    let until = engine.get_time_after(MINUTE);
    assert_eq!(engine.get_job(throttled).await.reason, Some(Reason::RateLimit { until }));
    assert_eq!(engine.get_job_after(MINUTE, throttled).await.state, State::Succeeded);
}

async fn schedule_explains_its_wait_after_backward_jump(db: TestDb) {
    let job_type = build_chain("report", &["a"]).schedule(ScheduleConfig::every(MINUTE));
    let engine = Fixture::new(&db).build_engine([job_type]);
    let kit = TestKit::start_with(engine, build_midnight_clock()).await.unwrap();
    let client = kit.client();
    kit.advance(MINUTE).await;
    assert_eq!(client.schedule("shop/report").await.unwrap().fault, None);

    jump_clock(kit.clock(), -1);

    let schedule = client.schedule("shop/report").await.unwrap();
    assert_contains(schedule.fault.unwrap(), &["clock has moved back", "2030-01-01 00:02:00"]);
    assert_eq!(schedule.next_fires[0], build_midnight_clock().now() + MINUTE * 2);
    kit.advance(MINUTE * 61).await;
    let schedule = client.schedule("shop/report").await.unwrap();
    assert_eq!((schedule.fault, schedule.ticks.len(), schedule.missed), (None, 2, 0));
}

/// On SQLite the database's clock is the system clock, which libfaketime moves.
#[test]
#[cfg_attr(not(has_faketime), ignore = "needs libfaketime")]
fn real_forward_jump_does_not_time_out_attempt() {
    run_test(DatabaseKind::Sqlite, |db| async move {
        let offset_path = db.directory.path().join("clock-offset");
        std::fs::write(&offset_path, "+0h").unwrap();
        let mut cluster = ProcessCluster::new(&db);
        cluster.environment = vec![
            ("LD_PRELOAD", env!("LIBFAKETIME").into()),
            ("FAKETIME_TIMESTAMP_FILE", offset_path.display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ];
        let xml = build_shop_xml("4s", 2, &[build_job_xml("order", r#"lockTime="5m""#, &["hold"])]);
        let mut node = cluster.start_node("plain", "node", &xml).await;
        let client = Client::connect(&db.url).await.unwrap();
        let id = submit_job(&client, "order", 1).await;
        wait_until(|| async {
            cluster.calls.entries().iter().any(|entry| entry.contains("hold")).then_some(())
        })
        .await;

        let new_path = offset_path.with_extension("new");
        std::fs::write(&new_path, "+1h").unwrap();
        std::fs::rename(new_path, &offset_path).unwrap();

        // The watchdog runs many times between two heartbeats.
        let mut seen_at = client.now().await.unwrap() + MINUTE * 30;
        for _ in 0..2 {
            let threshold = seen_at + Duration::from_millis(1);
            seen_at = wait_until(|| async {
                Some(client.nodes().await.unwrap().first()?.seen_at).filter(|at| *at >= threshold)
            })
            .await;
        }
        node.send_command("go").await;
        assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0), [EventKind::Succeeded]);
    });
}
