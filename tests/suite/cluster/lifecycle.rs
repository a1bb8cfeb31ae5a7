//! Engine startup and shutdown.

use std::time::Duration;

use yyjob_core::{
    Client, Config, Database, Engine, Error, EventKind, NewJob, Outcome, Reason, State, Step,
    StepContext, StepError, StepResult, async_trait, config::ModuleConfig,
};

use crate::support::*;

conformance!(
    shutdown_finishes_running_step_and_starts_no_new_step,
    shutdown_timeout_cancels_attempt_without_consuming_retry,
    drain_longer_than_node_timeout_causes_no_takeover,
    init_and_destroy_hooks_run_once,
    failed_startup_destroys_initialized_steps,
    node_runs_and_requires_handlers_of_only_its_modules,
    client_without_config_submits_and_waits_for_remote_jobs,
    table_prefix_isolates_two_services,
);

async fn wait_until_draining(client: &Client) {
    wait_until(|| async { client.nodes().await.unwrap().into_iter().find(|node| node.draining) })
        .await;
}

async fn shutdown_finishes_running_step_and_starts_no_new_step(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture
        .build_engine_on(&db.url, build_shop_config(1, [build_chain("order", &["hold", "a"])]));
    let engine = engine.start().await.unwrap();
    let client = engine.client();
    let running = submit_job(&client, "order", 1).await;
    fixture.calls.wait_for("hold 1", 1).await;
    let waiting = submit_job(&client, "order", 2).await;

    tokio::join!(biased; engine.shutdown(MINUTE), async { fixture.calls.record("go") });

    let (running, waiting) =
        (client.get(running).await.unwrap(), client.get(waiting).await.unwrap());
    assert_eq!((running.state, running.step.as_str()), (State::Pending, "a"));
    assert_eq!((waiting.state, get_outcomes(&waiting, 0)), (State::Pending, vec![]));
    assert_eq!(fixture.calls.entries(), ["hold 1", "go", "exited 1"]);
}

async fn shutdown_timeout_cancels_attempt_without_consuming_retry(db: TestDb) {
    let fixture = Fixture::new(&db);
    let start = || fixture.build_engine([build_chain("order", &["hold"]).retry_ladder([])]).start();
    let engine = start().await.unwrap();
    let client = engine.client();
    let id = submit_job(&client, "order", 1).await;
    fixture.calls.wait_for("hold 1", 1).await;

    engine.shutdown(Duration::from_millis(50)).await;
    assert_eq!(fixture.calls.entries(), ["hold 1", "cancelled 1", "exited 1"]);

    fixture.calls.record("go");
    let _engine = start().await.unwrap();
    assert_eq!(
        get_outcomes(&wait_for_success(&client, id).await, 0),
        [EventKind::Cancelled, EventKind::Succeeded]
    );
}

async fn drain_longer_than_node_timeout_causes_no_takeover(db: TestDb) {
    let (fixture, timeout) = (Fixture::new(&db), NODE_TIMEOUT * 2);
    let config = build_shop_config(4, [build_chain("order", &["hold", "a"])]).node_timeout(timeout);
    let draining_node = fixture.build_engine_on(&db.url, config.clone()).start().await.unwrap();
    let client = draining_node.client();
    let id = submit_job(&client, "order", 1).await;
    fixture.calls.wait_for("hold 1", 1).await;
    let _other_node = fixture.build_engine_on(&db.url, config).start().await.unwrap();

    let release_after_timeout = async {
        wait_until_draining(&client).await;
        tokio::time::sleep(timeout + timeout / 3).await;
        fixture.calls.record("go");
    };
    tokio::join!(draining_node.shutdown(MINUTE), release_after_timeout);

    wait_for_success(&client, id).await;
    assert_eq!(fixture.calls.entries(), ["hold 1", "go", "exited 1", "a 1"]);
}

struct HookedStep(CallLog, &'static str);

#[async_trait]
impl Step for HookedStep {
    async fn init(&self) -> Result<(), StepError> {
        if self.1 == "refuses" {
            return Err("no licence".into());
        }
        self.0.record(format!("init {}", self.1));
        Ok(())
    }

    async fn run(&self, _: &mut StepContext) -> StepResult {
        self.0.record(format!("run {}", self.1));
        Outcome::done()
    }

    async fn destroy(&self) {
        self.0.record(format!("destroy {}", self.1));
    }
}

async fn start_with_hooks(
    db: &TestDb,
    calls: &CallLog,
    steps: &[&'static str],
) -> Result<Engine, Error> {
    let engine =
        Engine::builder(&db.url).config(build_shop_config(4, [build_chain("order", steps)]));
    let register = |engine: yyjob_core::EngineBuilder, name: &&'static str| {
        engine.step(*name, HookedStep(calls.clone(), name))
    };
    steps.iter().fold(engine, register).start().await
}

async fn init_and_destroy_hooks_run_once(db: TestDb) {
    let calls = CallLog::default();
    let engine = start_with_hooks(&db, &calls, &["pay"]).await.unwrap();

    for key in 0..2 {
        wait_for_success(&engine.client(), submit_job(&engine.client(), "order", key).await).await;
    }
    engine.shutdown(MINUTE).await;

    assert_eq!(calls.entries(), ["init pay", "run pay", "run pay", "destroy pay"]);
}

async fn failed_startup_destroys_initialized_steps(db: TestDb) {
    let calls = CallLog::default();
    let error = start_with_hooks(&db, &calls, &["pay", "refuses"]).await.unwrap_err();
    assert_contains(error, &["refuses", "no licence"]);
    assert_eq!(calls.entries(), ["init pay", "destroy pay"]);

    db.execute("DROP TABLE yy_job_node").await;
    start_with_hooks(&db, &calls, &["pay"]).await.unwrap_err();
    assert_eq!(calls.count("init pay"), calls.count("destroy pay"));
}

async fn node_runs_and_requires_handlers_of_only_its_modules(db: TestDb) {
    let fixture = Fixture::new(&db);
    let config = Config::new()
        .module(ModuleConfig::new("shop").job(build_chain("order", &["a"])))
        .module(ModuleConfig::new("mail").job(build_chain("letter", &["a", "post"])));
    let build_node = |module| {
        fixture.build_engine_on(&db.url, config.clone()).modules([module]).node_name(module)
    };
    let shop = yyjob_core::testing::TestKit::start(build_node("shop")).await.unwrap();
    let client = shop.client();

    let letter = client.submit(NewJob::new("mail", "letter")).await.unwrap().id;
    wait_for_success(&client, submit_job(&client, "order", 1).await).await;
    shop.run_until_idle().await;
    assert_eq!(
        client.get(letter).await.unwrap().reason,
        Some(Reason::NoNode { handler: "a".into() })
    );

    assert_contains(build_node("mail").start().await.unwrap_err(), &["post"]);
    assert_contains(
        build_node("mial").start().await.unwrap_err(),
        &["mial", "did you mean `mail`"],
    );
    let _mail = fixture.calls.register_steps(build_node("mail"), &["post"]).start().await.unwrap();
    let letter = wait_for_success(&client, letter).await;
    assert!(letter.steps.iter().all(|step| step.attempts[0].node == "mail"));
}

async fn client_without_config_submits_and_waits_for_remote_jobs(db: TestDb) {
    let fixture = Fixture::new(&db);
    let client = fixture.connect_client().await;
    assert_contains(client.submit(build_job("order", 0)).await.unwrap_err(), &["start an engine"]);
    let types =
        [build_chain("order", &["a", "hold"]), build_chain("broken", &["fail"]).retry_ladder([])];
    let _engine = fixture.build_engine(types).start().await.unwrap();

    let (order, broken) =
        (submit_job(&client, "order", 1).await, submit_job(&client, "broken", 2).await);
    let release = async {
        fixture.calls.wait_for("hold 1", 1).await;
        fixture.calls.record("go");
    };
    tokio::join!(wait_for_success(&client, order), wait_for_success(&client, order), release);

    assert_eq!(client.wait(broken).await.unwrap().state, State::Failed);
    assert!(matches!(client.wait(yyjob_core::JobId::from(7)).await, Err(Error::NotFound(_))));
}

async fn table_prefix_isolates_two_services(db: TestDb) {
    let fixture = Fixture::new(&db);
    let start = |prefix, step| {
        let database = Database::from(&db.url).prefix(prefix);
        fixture
            .build_engine_on(database, build_shop_config(4, [build_chain("order", &[step])]))
            .start()
    };
    let (east, west) = tokio::try_join!(start("east", "a"), start("west", "b")).unwrap();

    let id = submit_job(&east.client(), "order", 1).await;
    wait_for_success(&east.client(), id).await;
    wait_for_success(&west.client(), submit_job(&west.client(), "order", 1).await).await;

    assert_eq!(fixture.calls.entries(), ["a 1", "b 1"]);
    assert!(matches!(west.client().get(id).await, Err(Error::NotFound(_))));
    assert_eq!(db.query_integers("SELECT id FROM east_ended").await, [i64::from(id)]);
    assert_contains(start("east west", "a").await.unwrap_err(), &["prefix"]);
}
