//! Dropped connections, blackholed connections and database server outages.

use std::time::{Duration, Instant};

use yyjob_core::{Action, Database, Error, EventKind, Outcome, config::Takeover, testing::TestKit};

use crate::support::{
    proxy::{NetworkFault, Proxy},
    *,
};

conformance!(
    [mysql, mariadb, postgres, mssql]
    submit_stores_job_once_after_commit_fault,
    submit_returns_outcome_unknown_when_commit_cannot_be_verified,
    claim_is_not_orphaned_after_commit_fault,
    result_is_recorded_once_after_commit_fault,
    step_transaction_applies_once_after_commit_fault,
    skip_applies_once_after_lost_reply,
    result_survives_outage_when_handler_returns,
    partitioned_node_cancels_attempts_before_takeover,
    engine_recovers_from_repeatedly_blackholed_connections,
);
conformance!([mysql, mariadb, postgres] all_jobs_finish_after_server_crash_during_takeover);

const COMMIT_FAULTS: [NetworkFault; 2] = [NetworkFault::RequestLost, NetworkFault::ReplyLost];

async fn submit_stores_job_once_after_commit_fault(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let kit = fixture.start_kit([build_chain("order", &["a"])]).await;
    let database = Database::from(&proxy.url).clock(kit.clock().clone());
    let client = yyjob_core::Client::connect(database).await.unwrap();

    for fault in COMMIT_FAULTS {
        let injected = proxy.fail_next_commit(fault, "marked");
        let batch =
            [build_job("order", format!("{fault:?}")), yyjob_core::NewJob::new("shop", "order")];
        let (submitted, ()) =
            tokio::join!(client.submit_all(batch.map(|job| job.payload("marked"))), injected);
        for job in submitted.unwrap() {
            assert!(job.created);
            wait_for_success(&client, job.id).await;
        }
    }
    kit.run_until_idle().await;

    assert_eq!(fixture.calls.entries().len(), 4);
}

async fn submit_returns_outcome_unknown_when_commit_cannot_be_verified(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let database = Database::from(&proxy.url).timeout(Duration::from_secs(2));
    let client = yyjob_core::Client::connect(database).await.unwrap();

    let injected = proxy.fail_next_commit(NetworkFault::ReplyLostInOutage, "marked");
    let (result, ()) = tokio::join!(client.submit(build_job("order", "marked")), injected);

    let Err(Error::OutcomeUnknown { ids, .. }) = result else { panic!("{result:?}") };
    wait_for_success(&engine.client(), ids[0]).await;
    proxy.end_outage();
    assert_eq!(submit_job(&client, "order", "marked").await, ids[0]);
}

async fn claim_is_not_orphaned_after_commit_fault(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let engine = fixture.build_engine_on(
        &proxy.url,
        build_shop_config(4, [build_chain("order", &["a"]).retry_ladder([])]),
    );
    let _engine = engine.start().await.unwrap();
    let client = fixture.connect_client().await;

    for fault in COMMIT_FAULTS {
        // Only the claim statement selects payloads. It is prepared again on a new connection, so
        // the proxy sees its text.
        proxy.close_connections();
        let injected = proxy.fail_next_commit(fault, "job_key, payload");
        let id = submit_job(&client, "order", format!("{fault:?}")).await;
        injected.await;
        assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0), [EventKind::Succeeded]);
    }

    assert_each_ran(&fixture.calls.entries(), 2, &["a"]);
}

async fn result_is_recorded_once_after_commit_fault(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let mark = fixture.bind_handler(|fixture, ctx| async move {
        fixture.calls.record(format!("mark {}", ctx.key().unwrap()));
        if ctx.job_type().job == "failing" && ctx.attempt() == 1 {
            return Err("marked".into());
        }
        Outcome::output("marked")
    });
    let types = [
        build_chain("middle", &["mark", "a"]),
        build_chain("last", &["mark"]),
        build_chain("failing", &["mark"]),
    ];
    let engine =
        fixture.build_engine_on(&proxy.url, build_shop_config(4, types)).step_fn("mark", mark);
    let _engine = engine.start().await.unwrap();
    let client = fixture.connect_client().await;

    for fault in COMMIT_FAULTS {
        for (job, attempts) in [("middle", 1), ("last", 1), ("failing", 2)] {
            let (injected, key) =
                (proxy.fail_next_commit(fault, "marked"), format!("{job}{fault:?}"));
            let id = submit_job(&client, job, &key).await;
            injected.await;
            assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0).len(), attempts);
            assert_eq!(fixture.calls.count(&format!("mark {key}")), attempts);
        }
    }

    assert_each_ran(&fixture.calls.entries(), 2, &["a"]);
}

async fn step_transaction_applies_once_after_commit_fault(db: TestDb) {
    let (fixture, proxy) = (Fixture::with_effects_table(&db).await, Proxy::start_for(&db).await);
    let engine = fixture
        .build_engine_on(&proxy.url, build_shop_config(4, [build_chain("order", &["write", "a"])]));
    let _engine = engine.start().await.unwrap();
    let client = fixture.connect_client().await;

    for (n, fault) in COMMIT_FAULTS.into_iter().enumerate() {
        let injected = proxy.fail_next_commit(fault, "INTO effects");
        let id = client.submit(build_job("order", n).payload(&n)).await.unwrap().id;
        injected.await;
        wait_for_success(&client, id).await;
    }

    assert_eq!(fixture.read_effects().await, [0, 1]);
    assert_eq!(fixture.calls.entries(), ["write 0", "write 0", "a 0", "write 1", "a 1"]);
}

async fn skip_applies_once_after_lost_reply(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let engine =
        fixture.build_engine([build_chain("order", &["a", "hold", "b"])]).start().await.unwrap();
    let id = engine.client().submit(build_job("order", 1).delay(MINUTE * 60)).await.unwrap().id;
    let client = yyjob_core::Client::connect(&proxy.url).await.unwrap();

    let injected = proxy.fail_next_commit(NetworkFault::ReplyLost, "marked");
    let (result, ()) = tokio::join!(client.act(id, Action::skip("marked")), injected);

    assert!(matches!(result, Err(Error::OutcomeUnknown { .. })), "{result:?}");
    let job = client.get(id).await.unwrap();
    assert_eq!((job.step.as_str(), job.audit.len()), ("hold", 1));
}

async fn result_survives_outage_when_handler_returns(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let engine = fixture
        .build_engine_on(&proxy.url, build_shop_config(4, [build_chain("order", &["hold", "a"])]));
    let kit = TestKit::start(engine).await.unwrap();
    let id = submit_job(&kit.client(), "order", 1).await;
    fixture.calls.wait_for("hold 1", 1).await;

    proxy.start_outage();
    fixture.calls.record("go");
    fixture.calls.wait_for("exited 1", 1).await;
    proxy.end_outage();

    wait_for_success(&kit.client(), id).await;
    assert_eq!(fixture.calls.entries(), ["hold 1", "go", "exited 1", "a 1"]);
}

async fn partitioned_node_cancels_attempts_before_takeover(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let types = [
        build_chain("order", &["hold"]),
        build_chain("wire", &["hold"]).takeover(Takeover::LockTime),
    ];
    let config =
        build_shop_config(4, types.map(|job| job.retry_ladder([]))).node_timeout(NODE_TIMEOUT * 2);
    let _partitioned = fixture.build_engine_on(&proxy.url, config.clone()).start().await.unwrap();
    let client = fixture.connect_client().await;
    let (order, wire) =
        (submit_job(&client, "order", 1).await, submit_job(&client, "wire", 2).await);
    tokio::join!(fixture.calls.wait_for("hold 1", 1), fixture.calls.wait_for("hold 2", 1));
    let _remaining_node = fixture.build_engine_on(&db.url, config).start().await.unwrap();

    proxy.start_outage();
    fixture.calls.wait_for("hold 1", 2).await;
    assert_eq!(fixture.calls.entries()[2..], ["cancelled 1", "exited 1", "hold 1"]);

    proxy.end_outage();
    fixture.calls.record("go");
    assert_eq!(
        get_outcomes(&wait_for_success(&client, order).await, 0),
        [EventKind::Lost, EventKind::Succeeded]
    );
    assert_eq!(get_outcomes(&wait_for_success(&client, wire).await, 0), [EventKind::Succeeded]);
}

async fn engine_recovers_from_repeatedly_blackholed_connections(db: TestDb) {
    let (fixture, proxy) = (Fixture::with_effects_table(&db).await, Proxy::start_for(&db).await);
    let database = Database::from(&proxy.url).timeout(Duration::from_secs(1));
    let order = build_chain("order", &["a", "write"]).retry_ladder([Duration::ZERO; 5]);
    let engine =
        fixture.build_engine_on(database, build_shop_config(4, [order])).start().await.unwrap();
    let (client, observer) = (engine.client(), fixture.connect_client().await);

    for n in 0..5 {
        let job = build_job("order", n).payload(&n);
        let (submitted, _) = tokio::join!(client.submit(job.clone()), observer.submit(job));
        wait_for_success(&observer, submitted.unwrap().id).await;
        proxy.blackhole_connections();
    }

    assert_eq!(fixture.read_effects().await, Vec::from_iter(0..5));
    let start_time = Instant::now();
    engine.shutdown(Duration::ZERO).await;
    // The documented bound is 3 seconds. The rest is margin for a loaded machine.
    assert!(start_time.elapsed() < Duration::from_secs(6));
}

/// A database server that `tests/servers` runs for one test.
struct DedicatedServer(tempfile::TempDir, String);

impl DedicatedServer {
    fn build_command(&self, action: &str) -> std::process::Command {
        let mut command =
            std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/servers"));
        command.args([action, &self.1]).env("YYJOB_SERVERS_DIR", self.0.path());
        command
    }

    async fn run_action(&self, action: &str) -> String {
        let output =
            tokio::process::Command::from(self.build_command(action)).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for DedicatedServer {
    fn drop(&mut self) {
        let _ = self.build_command("stop").status();
    }
}

async fn all_jobs_finish_after_server_crash_during_takeover(db: TestDb) {
    const JOB_COUNT: usize = 12;
    let server =
        DedicatedServer(tempfile::TempDir::new().unwrap(), format!("{:?}", db.kind).to_lowercase());
    let export = server.run_action("start").await;
    let url = export.trim().split_once('=').unwrap().1;
    let fixture = Fixture::new(&db);
    let config = build_shop_config(
        JOB_COUNT / 2,
        [build_chain("order", &["a", "hold", "b"]).retry_ladder([])],
    );
    let start_node =
        || fixture.build_engine_on(url, config.clone().node_timeout(NODE_TIMEOUT)).start();
    let (lost, survivor) = tokio::try_join!(start_node(), start_node()).unwrap();
    let client = survivor.client();
    client.submit_all((0..JOB_COUNT).map(|key| build_job("order", key))).await.unwrap();
    for key in 0..JOB_COUNT {
        fixture.calls.wait_for(&format!("hold {key}"), 1).await;
    }

    drop(lost);
    wait_until(|| async { (client.nodes().await.unwrap().len() == 1).then_some(()) }).await;
    server.run_action("kill").await;
    tokio::time::sleep(NODE_TIMEOUT * 3).await;
    fixture.calls.record("go");
    server.run_action("start").await;

    wait_for_success_count(&client, JOB_COUNT).await;
    assert_each_ran(&fixture.calls.entries(), JOB_COUNT, &["a", "b"]);
    // The survivor's background tasks still run: it detects a node that is lost after the outage.
    drop(start_node().await.unwrap());
    wait_until(|| async { (client.nodes().await.unwrap().len() == 1).then_some(()) }).await;
    wait_for_success(&client, submit_job(&client, "order", "after").await).await;
}
