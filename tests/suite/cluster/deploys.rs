//! Rolling deploys, and the first start on an empty database.

use futures_util::future::join_all;
use yyjob_core::{
    Client, Config, Engine, Error, EventKind, NewJob, Outcome, Signal, State,
    config::{ModuleConfig, Route},
    testing::TestKit,
};

use super::stalls::run_with_subscriber;
use crate::support::{process::*, proxy::Proxy, *};

conformance!(
    started_job_is_not_sharded_when_route_changes_to_broadcast,
    startup_fails_until_follow_up_type_is_published,
    old_node_skips_job_types_it_does_not_know,
    job_keeps_plan_it_was_submitted_with,
    node_logs_unrunnable_jobs_at_startup,
    incompatible_schema_is_rejected_and_compatible_newer_schema_is_accepted,
    concurrent_startup_survives_kill_of_migrating_node,
);

async fn old_node_skips_job_types_it_does_not_know(db: TestDb) {
    /// More than the maximum size of one claim.
    const JOB_COUNT: usize = 2100;
    let fixture = Fixture::new(&db);
    let old = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let start_new_node = || {
        let engine =
            fixture.build_engine([build_chain("order", &["a"]), build_chain("gift", &["wrap"])]);
        fixture.calls.register_steps(engine, &["wrap"]).start()
    };
    start_new_node().await.unwrap().shutdown(MINUTE).await;
    let client = old.client();

    let gifts = client
        .submit_all((0..JOB_COUNT).map(|key| build_job("gift", key).priority(9)))
        .await
        .unwrap();
    wait_for_success(&client, submit_job(&client, "order", 1).await).await;
    assert_eq!(client.get(gifts[0].id).await.unwrap().version, 0);

    let _new = start_new_node().await.unwrap();
    wait_for_success_count(&client, JOB_COUNT + 1).await;
    assert_eq!(get_outcomes(&client.get(gifts[0].id).await.unwrap(), 0), [EventKind::Succeeded]);
    assert_each_ran(&fixture.calls.entries(), JOB_COUNT, &["wrap"]);
}

async fn job_keeps_plan_it_was_submitted_with(db: TestDb) {
    let fixture = Fixture::new(&db);
    let old =
        fixture.start_kit([build_chain("order", &["a", "fail", "b"]).retry_ladder([MINUTE])]).await;
    let (client, clock) = (fixture.connect_client().await, old.clock().clone());
    submit_job(&old.client(), "order", "begun").await;
    old.client().submit(build_job("order", "unbegun").delay(MINUTE)).await.unwrap();
    old.run_until_idle().await;
    old.shutdown().await;
    fixture.calls.record("fixed");

    let new = fixture.build_engine([build_chain("order", &["c", "b", "a"])]);
    let new = TestKit::start_with(new, clock).await.unwrap();
    submit_job(&client, "order", "new").await;
    new.advance(MINUTE * 60).await;

    let entries = fixture.calls.entries();
    let get_calls =
        |key| entries.iter().filter_map(|entry| entry.strip_suffix(key)).collect::<Vec<_>>();
    assert_eq!(get_calls(" begun"), ["a", "fail", "fail", "b"]);
    assert_eq!(get_calls(" unbegun"), ["a", "fail", "b"]);
    assert_eq!(get_calls(" new"), ["c", "b", "a"]);
}

/// Writes a tracing subscriber's output to a `CallLog`.
struct LogWriter(CallLog);

impl std::io::Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.record(String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

async fn node_logs_unrunnable_jobs_at_startup(db: TestDb) {
    let fixture = Fixture::new(&db);
    let types =
        [build_chain("due", &["a"]), build_chain("later", &["b"]), build_chain("fine", &["c"])];
    fixture.start_kit(types).await.shutdown().await;
    let client = fixture.connect_client().await;
    let due = submit_job(&client, "due", 1).await;
    let later = ["later", "fine"].map(|job| build_job(job, 2).delay(MINUTE * 60));
    let later = client.submit_all(later).await.unwrap();
    let engine =
        Engine::builder(&db.url).config(build_shop_config(4, [build_chain("fine", &["c"])]));
    let (engine, log) = (fixture.calls.register_steps(engine, &["c"]), CallLog::default());
    let lines = log.clone();
    let subscriber =
        tracing_subscriber::fmt().with_writer(move || LogWriter(lines.clone())).finish();

    run_with_subscriber(subscriber, async move || {
        let _engine = engine.start().await.unwrap();
        let warnings = wait_until(|| {
            let mut warnings = log.entries();
            warnings.retain(|line| line.contains("no running node has"));
            async { (warnings.len() >= 2).then_some(warnings) }
        })
        .await;

        let [first, second] = &warnings[..] else { panic!("{warnings:?}") };
        assert_contains(first, &["WARN", "shop/due", &due.to_string()]);
        assert_contains(second, &["shop/later", &later[0].id.to_string()]);
    })
    .await;
}

async fn incompatible_schema_is_rejected_and_compatible_newer_schema_is_accepted(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.connect_client().await;

    db.execute("UPDATE yy_job_meta SET version = 99").await;
    let kit = fixture.start_kit([build_chain("order", &["a"])]).await;
    wait_for_success(&kit.client(), submit_job(&kit.client(), "order", 1).await).await;
    db.execute("UPDATE yy_job_meta SET oldest_user = 98").await;

    let error = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap_err();
    assert_contains(error, &["too old", "98", "Upgrade"]);
    assert!(matches!(Client::connect(&db.url).await, Err(Error::Schema(_))));
}

async fn concurrent_startup_survives_kill_of_migrating_node(db: TestDb) {
    let (mut cluster, xml) =
        (ProcessCluster::new(&db), build_shop_xml("30s", 2, &[build_job_xml("order", "", &["a"])]));
    let (target_node, _proxy) = if db.kind == DatabaseKind::Sqlite {
        // SQLite has no proxy to block the migration, but the WAL file appears when it starts
        // writing.
        let (target_node, log) =
            (cluster.spawn_node("plain", "target", &xml), db.directory.path().join("jobs.db-wal"));
        wait_until(|| async { log.exists().then_some(()) }).await;
        target_node.send_signal("STOP").await;
        (target_node, None)
    } else {
        let proxy = Proxy::start_for(&db).await;
        let blocked = proxy.block_request("yy_job_progress");
        cluster.url = proxy.url.clone();
        let target_node = cluster.spawn_node("plain", "target", &xml);
        blocked.await;
        (target_node, Some(proxy))
    };

    cluster.url = db.url.clone();
    let mut others: Vec<_> =
        (0..7).map(|n| cluster.spawn_node("plain", &format!("node{n}"), &xml)).collect();
    // Lets the other nodes block on the migration lock.
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    target_node.kill().await;

    join_all(others.iter_mut().map(NodeProcess::wait_until_ready)).await;
    let client = Fixture::new(&db).connect_client().await;
    wait_for_success(&client, submit_job(&client, "order", 1).await).await;
}

async fn started_job_is_not_sharded_when_route_changes_to_broadcast(db: TestDb) {
    let calls = CallLog::default();
    let start = |route| {
        let config = build_shop_config(2, [build_chain("export", &["lock", "write"]).route(route)]);
        let engine = calls.register_steps(Engine::builder(&db.url).config(config), &["lock"]);
        engine
            .step_fn("write", |ctx| async move { Outcome::output(&ctx.wait_for::<()>("go")?) })
            .start()
    };
    let old = start(Route::Any).await.unwrap();
    let client = old.client();
    let id = client.submit(NewJob::new("shop", "export")).await.unwrap().id;
    wait_for_job(&client, id, |job| job.state == State::Waiting).await;
    old.shutdown(std::time::Duration::from_secs(30)).await;

    let _new = start(Route::Broadcast).await.unwrap();
    client.signal(id, Signal::new("go")).await.unwrap();

    let job = wait_for_job(&client, id, |job| job.has_children || job.state.is_ended()).await;
    assert_eq!((job.state, calls.count("lock")), (State::Succeeded, 1));
}

async fn startup_fails_until_follow_up_type_is_published(db: TestDb) {
    let start = |config| {
        CallLog::default().register_steps(Engine::builder(&db.url).config(config), &["run"]).start()
    };
    let build_order_config =
        || build_shop_config(1, [build_chain("order", &["run"]).follow_up("mail", "receipt")]);

    let error = start(build_order_config()).await.unwrap_err().to_string();
    assert!(error.contains("shop/order is followed by mail/receipt"), "{error}");

    drop(
        start(
            Config::new().module(ModuleConfig::new("mail").job(build_chain("receipt", &["run"]))),
        )
        .await
        .unwrap(),
    );
    drop(start(build_order_config()).await.unwrap());
}
