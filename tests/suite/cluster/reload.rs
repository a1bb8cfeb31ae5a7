//! Replacing the config of a running node.

use yyjob_common::store::Store;
use yyjob_core::{
    Client, Config, Engine, Error, EventKind, JobType, NewJob, Reason, State, StepContext, StepRef,
    config::{JobConfig, ModuleConfig, Route, ScheduleConfig, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(
    running_job_keeps_its_steps_and_new_jobs_get_the_new_ones,
    rejected_config_changes_nothing,
    failed_write_restores_the_old_config,
    worker_count_is_raised_and_lowered,
    schedules_and_policies_follow_the_config,
    added_module_runs_and_removed_module_finishes_its_jobs,
    removed_module_is_handed_over_to_another_node,
    new_handlers_wait_for_the_nodes_of_the_previous_release,
);
conformance!([sqlite] typed_handlers_are_checked_again);

fn build_command_job(code: &str, script: &str) -> JobConfig {
    build_chain(code, &["a"]).step(StepConfig::command("print", script))
}

fn build_post_module() -> ModuleConfig {
    let schedule = ScheduleConfig::every(60 * MINUTE).name("hourly");
    ModuleConfig::new("post").job(build_chain("letter", &["b", "c"]).schedule(schedule))
}

async fn list_active_job_codes(client: &Client) -> Vec<String> {
    let job_types = client.job_types().await.unwrap();
    job_types.into_iter().filter(|info| !info.retired).map(|info| info.job).collect()
}

async fn running_job_keeps_its_steps_and_new_jobs_get_the_new_ones(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.block_handler("a");
    let job_types = ["order", "refund"].map(|code| build_command_job(code, "echo first"));
    let engine = fixture.build_engine(job_types).start().await.unwrap();
    let client = engine.client();
    let old_ids = [submit_job(&client, "order", 1).await, submit_job(&client, "refund", 2).await];
    fixture.calls.wait_for("a 1", 1).await;
    fixture.calls.wait_for("a 2", 1).await;

    // The second reload must keep the handlers that the first one inherited.
    for _ in 0..2 {
        let job_types = [build_chain("order", &["b"]), build_command_job("gift", "echo second")];
        engine.reload(build_shop_config(4, job_types)).await.unwrap();
    }
    assert_eq!(list_active_job_codes(&client).await, ["gift", "order"]);
    assert!(matches!(client.submit(build_job("refund", 3)).await, Err(Error::UnknownJobType(_))));
    wait_for_success(&client, submit_job(&client, "order", 4).await).await;
    assert_eq!(fixture.calls.join_for_key("4"), "b");

    fixture.unblock_handler("a");
    for id in old_ids {
        let job = wait_for_success(&client, id).await;
        assert_eq!(get_outcomes(&job, 0), [EventKind::Succeeded]);
        assert_contains(&job.steps[1].attempts[0].log, &["first"]);
    }
    let job = wait_for_success(&client, submit_job(&client, "gift", 5).await).await;
    assert_contains(&job.steps[1].attempts[0].log, &["second"]);
}

async fn rejected_config_changes_nothing(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let other_service = Config::new().module(build_post_module());
    let _other_node = fixture.build_engine_on(&db.url, other_service).start().await.unwrap();
    let read_revisions =
        || db.query_integers("SELECT revision + schedule_revision FROM yy_job_meta");
    let revisions = read_revisions().await;

    let build_gift = || build_chain("gift", &["b"]);
    let conflicting_schedule = ScheduleConfig::every(MINUTE).name("hourly");
    for (config, expected) in [
        (build_shop_config(4, [build_chain("gift", &["unknown"])]), "`unknown` is not registered"),
        (build_shop_config(4, [build_gift(), build_gift()]), "gift"),
        (build_shop_config(4, [build_gift().follow_up("mail", "send")]), "no node has published"),
        (build_shop_config(4, [build_gift().schedule(conflicting_schedule)]), "already used"),
        (build_shop_config(4, [build_gift()]).node_timeout(5 * MINUTE), "`nodeTimeout`"),
    ] {
        let error = engine.reload(config).await.unwrap_err();
        assert!(matches!(error, Error::Config(_)), "{error}");
        assert_contains(&error, &[expected]);
    }
    assert_eq!(read_revisions().await, revisions);
    let client = engine.client();
    wait_for_success(&client, submit_job(&client, "order", 1).await).await;
}

async fn failed_write_restores_the_old_config(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let with_schedule = build_chain("order", &["a"]).schedule(ScheduleConfig::every(60 * MINUTE));
    engine.reload(build_shop_config(4, [with_schedule])).await.unwrap();
    // Schedules are written after job types, and removing an overdue one inserts a missed tick.
    db.execute("DROP TABLE yy_job_tick").await;
    db.execute("UPDATE yy_job_schedule SET next_at = 1").await;

    let config = build_shop_config(4, [build_chain("gift", &["b"])]);
    engine.reload(config).await.unwrap_err();
    let client = engine.client();
    assert_eq!(list_active_job_codes(&client).await, ["order"]);
    assert!(matches!(client.submit(build_job("gift", 1)).await, Err(Error::UnknownJobType(_))));
    wait_for_success(&client, submit_job(&client, "order", 2).await).await;
}

async fn worker_count_is_raised_and_lowered(db: TestDb) {
    let fixture = Fixture::new(&db);
    let build_config = |count| build_shop_config(count, [build_chain("order", &["a"])]);
    let engine = fixture.build_engine_on(&db.url, build_config(1)).start().await.unwrap();
    let client = engine.client();
    let mut ids = Vec::new();
    for key in 1..=3 {
        fixture.block_handler(&format!("a {key}"));
        ids.push(submit_job(&client, "order", key).await);
    }
    fixture.calls.wait_for("a 1", 1).await;

    engine.reload(build_config(3)).await.unwrap();
    fixture.calls.wait_for("a 2", 1).await;
    fixture.calls.wait_for("a 3", 1).await;

    engine.reload(build_config(1)).await.unwrap();
    let queued_id = submit_job(&client, "order", 4).await;
    for (index, id) in ids.into_iter().enumerate() {
        assert_eq!(fixture.calls.count("a 4"), 0);
        fixture.unblock_handler(&format!("a {}", index + 1));
        assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0), [EventKind::Succeeded]);
    }
    wait_for_success(&client, queued_id).await;
}

async fn schedules_and_policies_follow_the_config(db: TestDb) {
    let fixture = Fixture::new(&db);
    let build_config = |schedule_name: &str, retry_count| {
        let schedule =
            ScheduleConfig::every(60 * MINUTE).name(schedule_name).payload(schedule_name);
        let order = build_chain("order", &["fail"]).retry_ladder(vec![MINUTE; retry_count]);
        build_shop_config(4, [build_chain("report", &["a"]).schedule(schedule), order])
    };
    let engine = fixture.build_engine_on(&db.url, build_config("old", 9));
    let kit = TestKit::start_with(engine, build_midnight_clock()).await.unwrap();
    let id = submit_job(&kit.client(), "order", 1).await;
    kit.run_until_idle().await;

    kit.reload(build_config("new", 2)).await.unwrap();
    kit.advance(60 * MINUTE).await;
    assert_eq!(kit.payloads::<String>("shop", "report").await.unwrap(), ["new"]);
    assert_eq!(kit.client().get(id).await.unwrap().state, State::Failed);
    assert_eq!(fixture.calls.count("fail 1"), 3);
}

async fn added_module_runs_and_removed_module_finishes_its_jobs(db: TestDb) {
    let fixture = Fixture::new(&db);
    let shop_config = build_shop_config(4, [build_chain("order", &["a"])]);
    let engine = fixture.build_engine_on(&db.url, shop_config.clone());
    let kit = TestKit::start_with(engine, build_midnight_clock()).await.unwrap();
    let client = kit.client();

    kit.reload(shop_config.clone().module(build_post_module())).await.unwrap();
    assert_eq!(client.nodes().await.unwrap()[0].modules, ["post", "shop"]);
    kit.advance(60 * MINUTE).await;
    assert_eq!(fixture.calls.join_all(), "b, c");

    let letter = NewJob::new("post", "letter").key("1").delay(MINUTE);
    let id = client.submit(letter.clone()).await.unwrap().id;
    kit.reload(shop_config).await.unwrap();
    assert!(matches!(client.submit(letter).await, Err(Error::UnknownJobType(_))));
    kit.advance(120 * MINUTE).await;
    wait_for_success(&client, id).await;
    assert_eq!(fixture.calls.join_all(), "b, c, b 1, c 1");
}

async fn removed_module_is_handed_over_to_another_node(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.block_handler("b");
    let empty_config = Config::new().node_timeout(5 * NODE_TIMEOUT);
    // The second node owns these jobs only once it has read the first node's new profile.
    let letter = build_chain("letter", &["b", "c"]).route(Route::First);
    let config = empty_config.clone().module(ModuleConfig::new("post").job(letter));
    let start = |name| fixture.build_engine_on(&db.url, config.clone()).node_name(name).start();
    let first = start("first").await.unwrap();
    let client = first.client();
    let id = client.submit(NewJob::new("post", "letter").key("1")).await.unwrap().id;
    fixture.calls.wait_for("b 1", 1).await;
    let _second = start("second").await.unwrap();

    first.reload(empty_config).await.unwrap();
    assert!(client.nodes().await.unwrap()[0].modules.is_empty());
    assert_eq!(
        client.get(id).await.unwrap().reason,
        Some(Reason::Running { node: "first".into() })
    );
    fixture.unblock_handler("b");
    let job = wait_for_success(&client, id).await;
    let attempts = job.steps.iter().flat_map(|step| &step.attempts);
    assert_eq!(Vec::from_iter(attempts.map(|attempt| &attempt.node)), ["first", "second"]);
    assert_eq!(list_active_job_codes(&client).await, ["letter"]);
}

async fn new_handlers_wait_for_the_nodes_of_the_previous_release(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let store = Store::open((&db.url).into()).await.unwrap();
    register_old_node(&store).await;

    engine.reload(build_shop_config(2, [build_chain("order", &["a", "b"])])).await.unwrap();
    let config = build_shop_config(2, [build_command_job("order", "true")]);
    assert_contains(engine.reload(config).await.unwrap_err(), &["a reload", "old-node"]);
}

async fn typed_handlers_are_checked_again(db: TestDb) {
    const DOUBLE: JobType<u32, u32> = JobType::new("math", "double");
    const MULTIPLY: StepRef<u32> = StepRef::new("multiply");
    async fn multiply(_: &StepContext, number: u32) -> anyhow::Result<u32> {
        Ok(2 * number)
    }
    let config = Config::new().job(DOUBLE, |job| job.step(MULTIPLY));
    let builder = Engine::builder(&db.url).config(config.clone()).bind(DOUBLE, MULTIPLY, multiply);
    let engine = builder.start().await.unwrap();

    assert_contains(engine.reload(Config::new()).await.unwrap_err(), &["double"]);
    engine.reload(config).await.unwrap();
    let job = engine.client().submit(DOUBLE.new_job(&4)).await.unwrap();
    assert_eq!(job.wait_for_result().await.unwrap(), 8);
}
