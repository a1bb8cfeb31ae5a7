//! Deadlines, in each kind of wait and during an attempt.

use std::time::Duration;

use yyjob_common::store::Store;
use yyjob_core::{
    Action, Error, EventKind, Job, NewJob, Outcome, Scope, State,
    config::{OnFailure, Overlap, Route, ScheduleConfig},
};

use crate::support::*;

conformance!(
    deadline_fails_job_in_each_wait,
    deadline_compensates_job_and_its_children,
    deadline_of_submit_overrides_job_type_and_restart_clears_it,
    running_attempt_finishes_after_deadline,
    deadline_fires_in_ready_backlog,
    expired_waiter_keeps_its_position_in_serial_queue,
    shards_inherit_deadline,
    scheduled_job_expires_and_releases_its_lock,
    deadline_requires_upgraded_nodes,
);

const MILLISECOND: Duration = Duration::from_millis(1);

#[track_caller]
fn assert_expired(job: &Job, state: State) {
    let expected = (state, Some("the job exceeded its deadline"));
    assert_eq!((job.state, job.error.as_deref()), expected, "{job:#?}");
}

async fn list_timer_ids(db: &TestDb) -> Vec<i64> {
    db.query_integers("SELECT id FROM yy_job_deadline").await
}

async fn deadline_fails_job_in_each_wait(db: TestDb) {
    let job_types = [
        build_chain("order", &["a", "b"]).retry_ladder([MINUTE * 60]),
        build_chain("paused", &["a"]),
    ];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    engine.stub_failure("a retry");
    engine.stub("a signal", |ctx| Outcome::output(&ctx.wait_for::<u32>("paid")?));
    engine.stub("a children", |ctx| {
        ctx.spawn(build_job("order", "child").delay(MINUTE * 60));
        Outcome::done()
    });
    engine.client.pause(&Scope::job_type("shop", "paused"), "ops").await.unwrap();
    engine.run_job(build_job("order", "holder").serial_key("account").delay(MINUTE * 60)).await;
    let deadline = engine.get_time_after(MINUTE);
    let jobs = [
        build_job("order", "delay").delay(MINUTE * 60),
        build_job("order", "retry"),
        build_job("order", "signal"),
        build_job("order", "children"),
        build_job("order", "serial").serial_key("account"),
        build_job("paused", "pause"),
    ];
    let submitted = engine.client.submit_all(jobs.map(|job| job.deadline(deadline))).await.unwrap();

    engine.kit.advance(MINUTE - MILLISECOND).await;
    for job in &submitted {
        let job = engine.client.get(job.id).await.unwrap();
        assert_eq!((job.state.is_at_rest(), job.deadline), (false, Some(deadline)), "{job:#?}");
    }
    let call_count = engine.calls.entries().len();
    engine.kit.advance(MILLISECOND).await;
    for job in &submitted {
        assert_expired(&engine.client.get(job.id).await.unwrap(), State::Failed);
    }
    assert_eq!(engine.calls.entries().len(), call_count);
    assert_eq!(list_timer_ids(&db).await, [0; 0]);
}

async fn deadline_compensates_job_and_its_children(db: TestDb) {
    let job_types = [
        build_saga("order", &["a/undoA", "b/undoB", "c/undoC"])
            .deadline(MINUTE)
            .on_failure(OnFailure::Compensate),
        build_saga("parcel", &["pack/unpack", "ship"]),
    ];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    engine.stub("b", |ctx| {
        ctx.spawn(build_job("parcel", "1"));
        Outcome::done()
    });
    engine.stub("ship", |_| Outcome::run_again_in(MINUTE * 60));
    let job = engine.run_job(build_job("order", 1)).await;
    assert_eq!(job.state, State::Waiting);

    assert_expired(&engine.get_job_after(MINUTE, job.id).await, State::Compensated);
    assert_eq!(engine.calls.join_for_key("1"), "a b pack ship unpack undoB undoA");
    assert_eq!(list_timer_ids(&db).await, [0; 0]);
}

async fn deadline_of_submit_overrides_job_type_and_restart_clears_it(db: TestDb) {
    let job_type = build_chain("order", &["a", "b"]).deadline(MINUTE);
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    let delayed = engine.run_job(build_job("order", "type").delay(MINUTE * 5)).await;
    assert_eq!(delayed.deadline, Some(engine.get_time_after(MINUTE * 6)));
    let job = build_job("order", "submit").delay(MINUTE * 5).deadline(MINUTE * 10);
    assert_eq!(engine.run_job(job).await.deadline, Some(engine.get_time_after(MINUTE * 15)));
    let rejected = engine.client.submit(build_job("order", "zero").deadline(Duration::ZERO)).await;
    assert!(matches!(rejected, Err(Error::Invalid(_))), "{rejected:?}");

    let now = engine.get_time_after(Duration::ZERO);
    let job = engine.run_job(build_job("order", "late").deadline(now)).await;
    assert_expired(&job, State::Failed);
    let job = engine.apply_action(job.id, Action::skip("ops")).await;
    assert_expired(&job, State::Failed);
    assert_eq!(engine.calls.join_for_key("late"), "");

    let job = engine.apply_action(job.id, Action::restart("ops")).await;
    assert_eq!((job.state, job.deadline), (State::Succeeded, None));
    assert_eq!(engine.get_job_after(MINUTE * 20, delayed.id).await.state, State::Succeeded);
    assert_eq!(list_timer_ids(&db).await, [0; 0]);
}

async fn running_attempt_finishes_after_deadline(db: TestDb) {
    let job_types = [
        build_saga("last", &["hold"]),
        build_saga("fails", &["hold", "b"]),
        build_saga("undone", &["hold/undoHold", "b/undoB"]).on_failure(OnFailure::Compensate),
    ];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    let mut ids = Vec::new();
    for code in ["last", "fails", "undone"] {
        ids.push(engine.client.submit(build_job(code, code).deadline(MINUTE)).await.unwrap().id);
        engine.calls.wait_for(&format!("hold {code}"), 1).await;
    }
    // This job's expiry shows that the timers of the running jobs have fired too.
    let marker = NewJob::new("shop", "last").delay(MINUTE * 60);
    let marker =
        engine.client.submit(marker.deadline(engine.get_time_after(MINUTE))).await.unwrap();
    engine.kit.clock().advance(MINUTE);
    assert_expired(&engine.client.wait(marker.id).await.unwrap(), State::Failed);
    engine.calls.record("go");

    assert_eq!(engine.get_job(ids[0]).await.state, State::Succeeded);
    let failed = engine.get_job(ids[1]).await;
    assert_expired(&failed, State::Failed);
    assert_eq!(get_outcomes(&failed, 0), [EventKind::Succeeded]);
    assert_eq!(get_outcomes(&failed, 1), [EventKind::DeadlineExceeded]);
    assert_expired(&engine.get_job(ids[2]).await, State::Compensated);
    assert_eq!(engine.calls.join_for_key("undone"), "hold exited undoHold");
}

async fn deadline_fires_in_ready_backlog(db: TestDb) {
    let config = build_shop_config(1, [build_chain("order", &["hold"])]);
    let engine = TestEngine::start(&db, config).await;
    let running_id = submit_job(&engine.client, "order", "running").await;
    engine.calls.wait_for("hold running", 1).await;
    let jobs = (0..3).map(|key| build_job("order", key).deadline(MINUTE));
    let submitted = engine.client.submit_all(jobs).await.unwrap();

    engine.kit.clock().advance(MINUTE);
    for job in submitted {
        assert_expired(&engine.client.wait(job.id).await.unwrap(), State::Failed);
    }
    engine.calls.record("go");
    wait_for_success(&engine.client, running_id).await;
}

async fn expired_waiter_keeps_its_position_in_serial_queue(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    let run_serial = async |job: NewJob| engine.run_job(job.serial_key("account")).await.id;
    run_serial(build_job("order", "holder").delay(MINUTE * 10)).await;
    let early_id = run_serial(build_job("order", "early").deadline(MINUTE)).await;
    let late_id = run_serial(build_job("order", "late").deadline(MINUTE)).await;
    let last_id = run_serial(build_job("order", "last")).await;
    assert_expired(&engine.get_job_after(MINUTE, early_id).await, State::Failed);

    // One job restarts before it has the lock, and the other after.
    assert_eq!(engine.apply_action(early_id, Action::restart("ops")).await.state, State::Waiting);
    assert_eq!(engine.get_job_after(MINUTE * 9, last_id).await.state, State::Waiting);
    engine.apply_action(late_id, Action::restart("ops")).await;
    assert_eq!(engine.calls.join_all(), "a holder, a early, a late, a last");
}

async fn shards_inherit_deadline(db: TestDb) {
    let job_type = build_chain("report", &["a"]).route(Route::Broadcast).shards(2);
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    engine.stub("a", |_| Outcome::run_again_in(MINUTE * 60));
    let id = engine.run_job(build_job("report", 1).deadline(MINUTE)).await.id;
    assert_eq!(engine.get_job_after(MINUTE, id).await.state, State::Waiting);

    engine.clear_stub("a");
    let shards = engine.list_children(id).await;
    assert_eq!(shards.len(), 2);
    for shard in shards {
        assert_expired(&shard, State::Failed);
        engine.apply_action(shard.id, Action::restart("ops")).await;
    }
    assert_eq!(engine.get_job(id).await.state, State::Succeeded);
}

async fn scheduled_job_expires_and_releases_its_lock(db: TestDb) {
    let schedule = ScheduleConfig::every(MINUTE * 10).overlap(Overlap::Serial);
    let job_type = build_chain("sync", &["a"]).deadline(MINUTE * 5).schedule(schedule);
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    let calls = engine.calls.clone();
    engine.stub("a", move |ctx| match calls.count("a") {
        1 => Outcome::output(&ctx.wait_for::<u32>("paid")?),
        _ => Outcome::done(),
    });
    engine.kit.advance(MINUTE * 25).await;

    let jobs = engine.kit.submitted("shop", "sync").await.unwrap();
    assert_expired(&jobs[0], State::Failed);
    assert_eq!(jobs[0].deadline, jobs[0].scheduled_at.map(|time| time + MINUTE * 5));
    assert_eq!(jobs[1].state, State::Succeeded);
    let restarted = engine.apply_action(jobs[0].id, Action::restart("ops")).await;
    assert_eq!(restarted.state, State::Succeeded);
}

async fn deadline_requires_upgraded_nodes(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    let store = Store::open((&db.url).into()).await.unwrap();
    let old_id = register_old_node(&store).await;
    let id = engine.run_job(build_job("order", "plain").delay(MINUTE)).await.id;

    let job = build_job("order", 1).deadline(MINUTE);
    assert_contains(
        engine.client.submit(job.clone()).await.unwrap_err(),
        &["deadline", "old-node"],
    );
    let mut transaction = db.begin().await;
    let error = transaction.submit(&engine.client, job.clone()).await.unwrap_err();
    assert_contains(error, &["deadline", "old-node"]);
    let error = transaction.act(&engine.client, id, Action::close("ops")).await.unwrap_err();
    assert_contains(error, &["act_in", "old-node"]);
    transaction.commit().await;
    let builder = engine.build_engine([build_chain("order", &["a"]).deadline(MINUTE)]);
    assert_contains(builder.start().await.unwrap_err(), &["`deadline` in shop/order", "old-node"]);
    assert_eq!(db.query_integers("SELECT oldest_user FROM yy_job_meta").await, [1]);

    store.run_with_retry(|| store.nodes().deregister_node(old_id)).await.unwrap();
    let mut transaction = db.begin().await;
    let submitted = transaction.submit(&engine.client, job).await.unwrap();
    transaction.commit().await;
    assert!(submitted.created);
    assert_eq!(db.query_integers("SELECT oldest_user FROM yy_job_meta").await, [2]);
}
