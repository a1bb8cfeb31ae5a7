//! Durability, ordering, exactly-once database effects, status reasons and module isolation.
//!
//! `jobs::keys` covers idempotency. `cluster::lost_nodes` covers at-least-once execution and
//! fencing.

use std::time::Duration;

use yyjob_core::{
    Action, Config, Error, EventKind, NewJob, Outcome, Reason, State, StepState, Target,
    config::ModuleConfig, testing::TestKit,
};

use crate::support::{process::*, *};

conformance!(
    acknowledged_jobs_survive_producer_kill,
    job_exists_only_if_its_transaction_commits,
    step_starts_only_after_previous_step_commits,
    step_writes_and_submits_commit_atomically_with_success,
    step_that_lost_its_claim_commits_nothing,
    every_unfinished_job_reports_reason,
    hung_workers_do_not_block_other_modules,
    corrupt_job_fails_without_blocking_other_jobs,
);
conformance!([sqlite] sqlite_commits_use_synchronous_full, non_transactional_submit_in_step_transaction_fails_immediately);

async fn acknowledged_jobs_survive_producer_kill(db: TestDb) {
    let (cluster, client) = (ProcessCluster::new(&db), Fixture::new(&db).connect_client().await);
    let types = [build_job_xml("order", "", &["a"]), build_job_xml("source", "", &["produce"])];
    let producer = cluster.start_node("plain", "producer", &build_shop_xml("30s", 1, &types)).await;
    submit_job(&client, "source", "source").await;

    cluster.calls.wait_for("submitted 30", 1).await;
    producer.kill().await;

    let _engine =
        Fixture::new(&db).build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    for key in
        cluster.read_entries().await.iter().filter_map(|entry| entry.strip_prefix("submitted "))
    {
        let job = client.wait(Target::key("shop", "order", key)).await.unwrap();
        assert_eq!(job.state, State::Succeeded);
    }
}

async fn sqlite_commits_use_synchronous_full(db: TestDb) {
    const FULL: i64 = 2;
    let fixture = Fixture::with_effects_table(&db).await;
    let kit = fixture.start_kit([build_chain("order", &["write"])]).await;
    // A trigger runs on the writing connection, so it reads that connection's pragmas.
    for table in ["yy_job", "yy_job_event", "yy_job_ended"] {
        db.execute(&format!(
            "CREATE TRIGGER spy_{table} AFTER INSERT ON {table} BEGIN \
             INSERT INTO effects SELECT synchronous FROM pragma_synchronous; END"
        ))
        .await;
    }

    kit.client().submit(build_job("order", 1).payload(&100)).await.unwrap();
    kit.run_until_idle().await;

    assert_eq!(fixture.read_effects().await, [FULL, FULL, FULL, 100]);
    let is_wal = "SELECT journal_mode = 'wal' FROM pragma_journal_mode";
    assert_eq!(db.query_integers(is_wal).await, [1]);
}

async fn job_exists_only_if_its_transaction_commits(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine([build_chain("order", &["a"]), build_chain("other", &["b"])]);
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let mut transaction = db.begin().await;
    let rolled_back = transaction.submit(&client, build_job("order", "dropped")).await.unwrap().id;
    transaction.rollback().await;
    let mut transaction = db.begin().await;
    let committed = transaction.submit(&client, build_job("order", "kept")).await.unwrap().id;
    if db.kind != DatabaseKind::Sqlite {
        wait_for_success(&client, submit_job(&client, "other", "meanwhile").await).await;
    }
    // Longer than any of the engine's lock timeouts.
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(fixture.calls.count("a kept"), 0);
    transaction.commit().await;

    wait_for_success(&client, committed).await;
    assert!(matches!(client.get(rolled_back).await, Err(Error::NotFound(_))));
    assert_each_ran(&fixture.calls.entries(), 1, &["a"]);
    assert!(client.submit(build_job("order", "dropped")).await.unwrap().created);
}

async fn step_starts_only_after_previous_step_commits(db: TestDb) {
    let fixture = Fixture::new(&db);
    let observer = fixture.connect_client().await;
    let engine = fixture.build_engine([build_chain("order", &["a", "observe"]).retry_ladder([])]);
    let engine = engine.step_fn("observe", move |ctx| {
        let observer = observer.clone();
        async move { Outcome::output(&observer.get(ctx.job_id()).await?.steps[0].state) }
    });
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    for job in client.submit_all((0..20).map(|key| build_job("order", key))).await.unwrap() {
        let observed_state =
            wait_for_success(&client, job.id).await.steps[1].output.clone().unwrap();
        assert_eq!(observed_state.as_str(), r#""succeeded""#);
    }
}

async fn step_writes_and_submits_commit_atomically_with_success(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let order = build_chain("order", &["pay"]).retry_ladder([Duration::ZERO; 2]);
    let pay = fixture.bind_handler(|fixture, ctx| async move {
        fixture.write_effect(&ctx, ctx.attempt().into()).await?;
        fixture.db.submit_in_step(&ctx, build_job("receipt", ctx.attempt())).await?;
        match ctx.attempt() {
            1 => Err("declined".into()),
            2 => panic!("a bug"),
            3 => Outcome::run_again_in(Duration::ZERO),
            _ => Outcome::done(),
        }
    });
    let engine = fixture.build_engine([order, build_chain("receipt", &["a"])]).step_fn("pay", pay);
    let kit = TestKit::start(engine).await.unwrap();

    let id = submit_job(&kit.client(), "order", 1).await;
    wait_for_success(&kit.client(), id).await;
    kit.run_until_idle().await;

    assert_eq!(fixture.read_effects().await, [4]);
    assert_eq!(fixture.calls.entries(), ["a 4"]);
}

/// The step returns as soon as the close is requested, usually before its node is notified, so only
/// the version guard can reject the write.
async fn step_that_lost_its_claim_commits_nothing(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let operator = fixture.connect_client().await;
    let pay = fixture.bind_handler(move |fixture, ctx| {
        let (operator, id) = (operator.clone(), ctx.job_id());
        async move {
            tokio::spawn(async move { operator.act(id, Action::close("test")).await });
            wait_for_job(ctx.client(), id, |job| !job.audit.is_empty()).await;
            fixture.write_effect(&ctx, 1).await
        }
    });
    let engine = fixture.build_engine([build_chain("order", &["pay", "a"])]).step_fn("pay", pay);
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    for key in 0..4 {
        let job = client.wait(submit_job(&client, "order", key).await).await.unwrap();
        assert_eq!((job.state, get_outcomes(&job, 0)), (State::Closed, vec![EventKind::Cancelled]));
    }
    assert!(fixture.read_effects().await.is_empty() && fixture.calls.entries().is_empty());
}

async fn non_transactional_submit_in_step_transaction_fails_immediately(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine([
        build_chain("order", &["pay"]).retry_ladder([]),
        build_chain("receipt", &["a"]),
    ]);
    let engine = engine.step_fn("pay", |ctx| async move {
        ctx.client().submit(build_job("receipt", "before")).await?;
        ctx.transaction().await?;
        ctx.client().submit(build_job("receipt", "inside")).await?;
        Outcome::done()
    });
    let kit = TestKit::start(engine).await.unwrap();

    let job = kit.client().wait(submit_job(&kit.client(), "order", 1).await).await.unwrap();
    kit.run_until_idle().await;

    assert_contains(job.error.unwrap(), &["submit_in"]);
    assert_eq!(fixture.calls.entries(), ["a before"]);
}

async fn every_unfinished_job_reports_reason(db: TestDb) {
    let fixture = Fixture::new(&db);
    let types = [
        build_chain("flaky", &["fail"]).retry_ladder([MINUTE]),
        build_chain("broken", &["fail"]).retry_ladder([]),
        build_chain("slow", &["hold"]),
    ];
    let engine = fixture.build_engine_on(&db.url, build_shop_config(1, types)).node_name("north");
    let kit = TestKit::start(engine).await.unwrap();
    let (client, until) = (kit.client(), kit.clock().now() + MINUTE);
    let get_reason = async |id| client.get(id).await.unwrap().reason.unwrap();

    let delayed = client.submit(build_job("slow", "later").delay(MINUTE)).await.unwrap().id;
    let (flaky, broken) =
        (submit_job(&client, "flaky", 1).await, submit_job(&client, "broken", 2).await);
    kit.run_until_idle().await;
    let running = submit_job(&client, "slow", 3).await;
    fixture.calls.wait_for("hold 3", 1).await;
    let queued = submit_job(&client, "slow", 4).await;

    assert_eq!(get_reason(delayed).await, Reason::Delayed { until });
    assert_eq!(get_reason(flaky).await, Reason::Retrying { until, retry: 1, of: 1 });
    assert_eq!(get_reason(broken).await, Reason::Failed);
    assert_eq!(get_reason(running).await, Reason::Running { node: "north".into() });
    wait_for_job(&client, queued, |job| job.reason == Some(Reason::Worker)).await;
    kit.shutdown().await;
    assert_eq!(get_reason(queued).await, Reason::NoNode { handler: "hold".into() });
}

async fn hung_workers_do_not_block_other_modules(db: TestDb) {
    let fixture = Fixture::new(&db);
    let hanging = build_chain("order", &["hold"]).lock_time(MINUTE).retry_ladder([]);
    let config = Config::new()
        .module(ModuleConfig::new("shop").workers(2).job(hanging).job(build_chain("quick", &["a"])))
        .module(ModuleConfig::new("mail").workers(1).job(build_chain("letter", &["b", "c"])));
    let kit = TestKit::start(fixture.build_engine_on(&db.url, config)).await.unwrap();
    let client = kit.client();
    let hung = client.submit_all([build_job("order", "same"), NewJob::new("shop", "order")]).await;
    tokio::join!(fixture.calls.wait_for("hold same", 1), fixture.calls.wait_for("hold", 1));
    let blocked = submit_job(&client, "quick", "behind").await;

    let letters = (0..20).map(|key| NewJob::new("mail", "letter").key(key.to_string()));
    client.submit_all(letters).await.unwrap();
    wait_for_success_count(&client, 20).await;
    assert_eq!(fixture.calls.count("a behind"), 0);

    kit.clock().advance(MINUTE);
    wait_for_success(&client, blocked).await;
    for job in hung.unwrap() {
        assert_eq!(get_outcomes(&client.wait(job.id).await.unwrap(), 0), [EventKind::TimedOut]);
    }
}

async fn corrupt_job_fails_without_blocking_other_jobs(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit = fixture.start_kit([build_chain("order", &["a"])]).await;
    let client = kit.client();
    kit.shutdown().await;
    let submitted = client.submit_all((0..15).map(|key| build_job("order", key))).await.unwrap();
    let corruptions = [
        "UPDATE yy_job_live SET plan_id = 7",
        "UPDATE yy_job_live SET step = 9",
        "UPDATE yy_job_live SET notes = '[1,'",
        "UPDATE yy_job SET payload = '[1,'",
        "DELETE FROM yy_job",
    ];
    for (corruption, job) in corruptions.iter().zip(&submitted) {
        db.execute(&format!("{corruption} WHERE id = {}", job.id)).await;
    }

    let _engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    wait_for_success_count(&client, 10).await;

    for job in &submitted[..corruptions.len()] {
        let job = client.wait(job.id).await.unwrap();
        assert_eq!(job.state, State::Failed);
        assert_contains(job.error.unwrap(), &["data is corrupt"]);
        assert!(job.steps.iter().all(|step| step.state != StepState::Succeeded));
    }
    let failed = yyjob_core::Filter { state: Some(State::Failed), ..Default::default() };
    assert_eq!(client.list(&failed, None, 100).await.unwrap().jobs.len(), corruptions.len());
    let closed = client.act_on_all(failed, Action::close("test")).run().await.unwrap();
    assert_eq!(closed.applied, corruptions.len() as u64);
    assert_each_ran(&fixture.calls.entries(), 10, &["a"]);
}
