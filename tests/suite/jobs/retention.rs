//! Retention: all rows of an expired job are purged, unless a parent or child is unfinished.

use std::time::Duration;

use yyjob_core::{
    Action, Client, Config, Database, Engine, EngineBuilder, Error, JobId, NewJob, Outcome, Signal,
    State,
    config::{ModuleConfig, ScheduleConfig},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    purge_deletes_all_rows_of_job_and_frees_its_key,
    retention_period_starts_when_job_ends,
    purge_keeps_unfinished_jobs_and_their_parents_and_children,
    node_purges_only_its_own_modules,
    purge_does_not_repeat_ticks_or_follow_ups,
    interrupted_purge_keeps_progress_and_skips_restarted_jobs,
);

const DAY: Duration = Duration::from_secs(86_400);

fn build_config() -> Config {
    let parent = build_chain("parent", &["spawn", "check"]).retry_ladder([]);
    build_shop_config(
        8,
        [build_chain("plain", &["a"]), build_chain("rich", &["note", "wait", "spawn"]), parent],
    )
}

fn build_engine(db: &TestDb, config: Config, calls: &CallLog) -> EngineBuilder {
    let engine = Engine::builder(&db.url)
        .config(config)
        .step_fn("note", |ctx| async move {
            ctx.log("a line");
            ctx.save_progress(&1).await?;
            Outcome::done()
        })
        .step_fn("wait", |ctx| async move { Outcome::output(&ctx.wait_for::<()>("paid")?) })
        .step_fn("spawn", |ctx| async move {
            ctx.spawn(NewJob::new("shop", "plain"));
            Outcome::done()
        })
        .step_fn("check", |ctx| async move {
            if ctx.payload()? { Outcome::done() } else { Err("it is wrong".into()) }
        });
    calls.register_steps(engine, &["a"])
}

async fn start_kit(db: &TestDb, config: Config) -> TestKit {
    TestKit::start_with(build_engine(db, config, &CallLog::default()), build_midnight_clock())
        .await
        .unwrap()
}

async fn run_job(kit: &TestKit, job: NewJob) -> JobId {
    let id = kit.client().submit(job).await.unwrap().id;
    kit.run_until_idle().await;
    id
}

async fn job_exists(client: &Client, id: JobId) -> bool {
    match client.get(id).await {
        Err(Error::NotFound(_)) => false,
        found => found.map(|_| true).unwrap(),
    }
}

/// Advances the clock by `days`, and waits until a purge has scanned every job that is then
/// expired.
async fn advance_and_purge(kit: &TestKit, days: u32) {
    kit.clock().advance(DAY * days.saturating_sub(30));
    // The second sentinel expires only for a purge that starts after the first one is deleted.
    let mut sentinels = Vec::new();
    for _ in 0..2 {
        sentinels.push(run_job(kit, NewJob::new("shop", "plain")).await);
        kit.clock().advance(DAY / 24);
    }
    kit.clock().advance(DAY * 30 - DAY / 12);
    let client = kit.client();
    for sentinel in sentinels {
        wait_until(|| async { (!job_exists(&client, sentinel).await).then_some(()) }).await;
        kit.clock().advance(DAY / 24);
    }
}

async fn count_rows(db: &TestDb, selector: &str) -> usize {
    db.query_integers(&format!("SELECT {selector}")).await.len()
}

const TABLE_SELECTORS: [&str; 8] = [
    "id FROM yy_job",
    "job_id FROM yy_job_key",
    "id FROM yy_job_ended",
    "job_id FROM yy_job_event",
    "job_id FROM yy_job_log",
    "id FROM yy_job_progress",
    "job_id FROM yy_job_signal",
    "child_id FROM yy_job_child",
];

async fn purge_deletes_all_rows_of_job_and_frees_its_key(db: TestDb) {
    let kit = start_kit(&db, build_config()).await;
    let (client, order) =
        (kit.client(), NewJob::new("shop", "rich").key("订单 🎉").serial_key("s"));
    let id = run_job(&kit, order.clone()).await;
    client.signal(id, Signal::new("paid")).await.unwrap();
    assert_eq!(client.wait(id).await.unwrap().state, State::Succeeded);
    for selector in TABLE_SELECTORS {
        assert!(count_rows(&db, selector).await > 0, "{selector}");
    }

    advance_and_purge(&kit, 31).await;
    for selector in
        TABLE_SELECTORS.into_iter().chain(["id FROM yy_job_turn", "id FROM yy_job_live"])
    {
        assert_eq!(count_rows(&db, selector).await, 0, "{selector}");
    }
    assert_eq!(client.stats().await.unwrap()[&State::Succeeded], 0);
    assert!(client.submit(order).await.unwrap().created);
}

async fn retention_period_starts_when_job_ends(db: TestDb) {
    let kit = start_kit(&db, build_config()).await;
    let (client, plain) = (kit.client(), NewJob::new("shop", "plain"));
    let id = run_job(&kit, plain.clone().delay(DAY)).await;
    let sentinel = run_job(&kit, plain).await;
    kit.advance(DAY).await;

    kit.clock().advance(DAY * 29 + DAY / 2);
    wait_until(|| async { (!job_exists(&client, sentinel).await).then_some(()) }).await;
    assert!(job_exists(&client, id).await);
    kit.clock().advance(DAY);
    wait_until(|| async { (!job_exists(&client, id).await).then_some(()) }).await;
}

async fn purge_keeps_unfinished_jobs_and_their_parents_and_children(db: TestDb) {
    let kit = start_kit(&db, build_config()).await;
    let client = kit.client();
    let failed = run_job(&kit, NewJob::new("shop", "parent").payload(&false)).await;
    run_job(&kit, NewJob::new("shop", "rich")).await;
    run_job(&kit, NewJob::new("shop", "plain").delay(DAY * 999)).await;
    let ended = run_job(&kit, NewJob::new("shop", "parent").payload(&true)).await;
    let children = format!("SELECT child_id FROM yy_job_child WHERE parent_id = {ended}");
    let delayed_restart = Action::restart("ops").spread_over(DAY * 99_999);
    let child = JobId::from(db.query_integers(&children).await[0]);
    while client.act(child, delayed_restart.clone()).await.unwrap().run_at
        < Some(kit.clock().now() + DAY * 999)
    {}
    let ids_before = db.query_integers("SELECT id FROM yy_job ORDER BY id").await;

    advance_and_purge(&kit, 60).await;
    assert_eq!(db.query_integers("SELECT id FROM yy_job ORDER BY id").await, ids_before);

    for id in [failed, child] {
        client.act(id, Action::close("ops")).await.unwrap();
    }
    advance_and_purge(&kit, 31).await;
    assert_eq!(count_rows(&db, "id FROM yy_job").await, 2);
}

async fn node_purges_only_its_own_modules(db: TestDb) {
    let build_both_modules =
        || build_config().module(ModuleConfig::new("depot").job(build_chain("count", &["a"])));
    let kit = start_kit(&db, build_both_modules()).await;
    let id = run_job(&kit, NewJob::new("depot", "count")).await;
    kit.shutdown().await;

    let shop_only = build_engine(&db, build_both_modules(), &CallLog::default()).modules(["shop"]);
    let kit = TestKit::start_with(shop_only, build_midnight_clock()).await.unwrap();
    advance_and_purge(&kit, 31).await;
    assert!(job_exists(&kit.client(), id).await);
}

async fn purge_does_not_repeat_ticks_or_follow_ups(db: TestDb) {
    let (calls, clock) = (CallLog::default(), build_midnight_clock());
    let start_node = async || {
        let daily = build_chain("daily", &["a"]).schedule(ScheduleConfig::every(DAY));
        let config =
            build_shop_config(1, [daily.follow_up("shop", "plain"), build_chain("plain", &["a"])]);
        let engine = build_engine(&db, config.retention(DAY / 24), &calls);
        TestKit::start_with(engine, clock.clone()).await.unwrap()
    };
    let kit = start_node().await;
    kit.advance(DAY + DAY / 2).await;
    wait_until(|| async { (count_rows(&db, "id FROM yy_job").await == 0).then_some(()) }).await;
    kit.shutdown().await;

    let kit = start_node().await;
    kit.run_until_idle().await;
    assert_eq!(calls.count("a"), 2);
    assert_eq!(kit.client().schedule("shop/daily").await.unwrap().ticks[0].state, None);
}

async fn interrupted_purge_keeps_progress_and_skips_restarted_jobs(db: TestDb) {
    const OLD_JOB_COUNT: usize = 1100;
    let (calls, clock) = (CallLog::default(), build_midnight_clock());
    let start_node = async |clock: &ManualClock| {
        TestKit::start_with(build_engine(&db, build_config(), &calls), clock.clone()).await.unwrap()
    };
    let build_plain_job = |key: String| NewJob::new("shop", "plain").key(key);
    let kit = start_node(&clock).await;
    let client = Client::connect(Database::from(&db.url).clock(clock.clone())).await.unwrap();
    let old = client
        .submit_all((0..OLD_JOB_COUNT).map(|index| build_plain_job(index.to_string())))
        .await
        .unwrap();
    kit.run_until_idle().await;
    kit.shutdown().await;
    clock.advance(DAY * 31);

    // A row lock on one expired job keeps the purge from finishing before its node is killed.
    let mut lock = None;
    if db.kind != DatabaseKind::Sqlite {
        let last = old[OLD_JOB_COUNT - 2].id;
        let lock_sql = format!("UPDATE yy_job_ended SET version = version WHERE id = {last}");
        lock.insert(db.begin().await).execute(&lock_sql).await;
    }
    let (mut expected_ids, mut nodes) = (Vec::new(), vec![start_node(&clock).await]);
    let mut was_killed = false;
    for (index, job) in old.iter().enumerate().skip(25).step_by(50) {
        if index > OLD_JOB_COUNT / 3 && !was_killed {
            wait_until(|| async {
                clock.advance(DAY / 1440);
                (!job_exists(&client, old[0].id).await).then_some(())
            })
            .await;
            nodes.clear();
            if let Some(lock) = lock.take() {
                // Not through the client, whose read would wait for `lock` without row versions.
                let id = i64::from(old[OLD_JOB_COUNT - 2].id);
                assert_eq!(
                    db.query_integers(&format!("SELECT id FROM yy_job WHERE id = {id}")).await,
                    [id]
                );
                lock.rollback().await;
            }
            was_killed = true;
            nodes.extend([start_node(&clock).await, start_node(&clock).await]);
        }
        match client.act(job.id, Action::restart("ops")).await {
            Ok(_) => expected_ids.push(i64::from(job.id)),
            Err(error) => assert!(matches!(error, Error::NotFound(_)), "{error}"),
        }
        expected_ids
            .push(client.submit(build_plain_job(format!("new {index}"))).await.unwrap().id.into());
    }

    expected_ids.sort_unstable();
    // A batch that hit a row lock is retried by the next purge.
    wait_until(|| async {
        clock.advance(DAY / 1440);
        (db.query_integers("SELECT id FROM yy_job ORDER BY id").await == expected_ids).then_some(())
    })
    .await;
    assert_eq!(
        db.query_integers("SELECT job_id FROM yy_job_key ORDER BY job_id").await,
        expected_ids
    );
    let first_runs = db.query_integers("SELECT job_id FROM yy_job_event WHERE version = 2").await;
    let is_old = |id: &&i64| **id <= i64::from(old[OLD_JOB_COUNT - 1].id);
    assert!(expected_ids.iter().filter(is_old).all(|id| first_runs.contains(id)));
    assert!(first_runs.iter().all(|id| expected_ids.contains(id)));
}
