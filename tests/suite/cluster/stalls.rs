//! A live node that cannot make progress: slow links, rejected writes and panics in the engine.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use yyjob_core::{
    Client, Config, Database, Engine, Health, Outcome, State, TraceContext, alarm::AlarmKind,
};

use crate::support::{proxy::Proxy, *};

conformance!(
    [mysql, mariadb, postgres, mssql]
    claims_shrink_to_fit_a_slow_link,
    completions_shrink_to_fit_a_slow_link,
);
conformance!(
    rejected_content_affects_only_its_own_job,
    node_that_cannot_claim_reports_a_stall,
    node_that_cannot_write_a_result_reports_a_stall,
);
conformance!(
    [sqlite]
    dispatcher_restarts_after_a_panic,
    panic_outside_the_step_fails_the_attempt,
);

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1);
const BYTES_PER_SECOND: u32 = 2_500_000;
/// Together, these values take more than twice `RESPONSE_TIMEOUT` to transfer.
const JOB_COUNT: usize = 32;
const VALUE_BYTES: usize = 200_000;

fn build_config() -> Config {
    build_shop_config(JOB_COUNT, [build_saga("order", &["a"])])
}

/// Publishes the job type, and returns a client of a database that has no running node.
async fn publish_job_type(fixture: &Fixture) -> Client {
    let engine = fixture.build_engine_on(&fixture.db.url, build_config()).start().await.unwrap();
    engine.shutdown(MINUTE).await;
    fixture.connect_client().await
}

async fn start_with_short_timeout(fixture: &Fixture, url: &str, config: Config) -> Engine {
    let database = Database::from(url).timeout(RESPONSE_TIMEOUT);
    fixture.build_engine_on(database, config).node_name("north").start().await.unwrap()
}

async fn claims_shrink_to_fit_a_slow_link(db: TestDb) {
    let fixture = Fixture::new(&db);
    let client = publish_job_type(&fixture).await;
    let payload = "x".repeat(VALUE_BYTES);
    let jobs = (0..JOB_COUNT).map(|key| build_job("order", key).payload(&payload));
    client.submit_all(jobs).await.unwrap();

    let proxy = Proxy::start_for(&db).await;
    proxy.limit_bandwidth(BYTES_PER_SECOND);
    let _engine = start_with_short_timeout(&fixture, &proxy.url, build_config()).await;

    wait_for_success_count(&client, JOB_COUNT).await;
    assert_eq!(fixture.calls.entries().len(), JOB_COUNT);
}

async fn completions_shrink_to_fit_a_slow_link(db: TestDb) {
    let fixture = Fixture::new(&db);
    let client = publish_job_type(&fixture).await;
    fixture.stub("a", |_| Outcome::output(&"x".repeat(VALUE_BYTES)));
    fixture.block_handler("a");
    client.submit_all((0..JOB_COUNT).map(|key| build_job("order", key))).await.unwrap();
    let proxy = Proxy::start_for(&db).await;
    let _engine = start_with_short_timeout(&fixture, &proxy.url, build_config()).await;
    wait_until(|| async { (fixture.calls.entries().len() == JOB_COUNT).then_some(()) }).await;

    proxy.limit_bandwidth(BYTES_PER_SECOND);
    fixture.unblock_handler("a");

    wait_for_success_count(&client, JOB_COUNT).await;
    assert_eq!(fixture.calls.entries().len(), JOB_COUNT);
}

/// Makes the database reject the rows of `table` whose `column` satisfies `predicate`.
async fn reject_rows(db: &TestDb, table: &str, column: &str, predicate: &str) {
    let sql = if db.kind == DatabaseKind::Sqlite {
        let create_trigger = |event| {
            format!(
                "CREATE TRIGGER no_{column}_{event} BEFORE {event} ON {table} \
                 WHEN NEW.{column} {predicate} BEGIN SELECT RAISE(ABORT, 'no_{column}'); END;"
            )
        };
        ["INSERT", "UPDATE"].map(create_trigger).concat()
    } else {
        format!("ALTER TABLE {table} ADD CONSTRAINT no_{column} CHECK (NOT ({column} {predicate}))")
    };
    db.execute(&sql).await;
}

/// Reverts [`reject_rows`].
async fn accept_rows(db: &TestDb, table: &str, column: &str) {
    let sql = if db.kind == DatabaseKind::Sqlite {
        format!("DROP TRIGGER no_{column}_INSERT; DROP TRIGGER no_{column}_UPDATE")
    } else {
        format!("ALTER TABLE {table} DROP CONSTRAINT no_{column}")
    };
    db.execute(&sql).await;
}

async fn rejected_content_affects_only_its_own_job(db: TestDb) {
    let fixture = Fixture::new(&db);
    let client = publish_job_type(&fixture).await;
    reject_rows(&db, "yy_job_event", "result", "LIKE '%invalid-text%'").await;
    reject_rows(&db, "yy_job_event", "remark", "LIKE '%invalid-text%'").await;
    reject_rows(&db, "yy_job_log", "content", "LIKE '%invalid-text%'").await;
    fixture.stub("a output", |_| Outcome::output("invalid-text"));
    fixture.stub("a error", |_| Err("invalid-text".into()));
    fixture.stub("a log", |ctx| {
        ctx.log("invalid-text");
        Outcome::done()
    });
    let engine = fixture.build_engine_on(&db.url, build_config()).start().await.unwrap();

    let keys = ["output", "error", "log", "valid"];
    let jobs = run_jobs(&client, keys.map(|key| build_job("order", key))).await;

    let states: Vec<_> = jobs.iter().map(|job| job.state).collect();
    assert_eq!(states, [State::Failed, State::Failed, State::Succeeded, State::Succeeded]);
    assert_contains(jobs[0].error.as_ref().unwrap(), &["could not be stored", "no_result"]);
    assert_contains(jobs[1].error.as_ref().unwrap(), &["could not be stored", "no_remark"]);
    assert_eq!(fixture.calls.entries().len(), keys.len());
    assert_eq!(engine.health().check(), Health::Ok);
}

async fn list_stall_alarms(client: &Client) -> Vec<String> {
    let entries = client.alarms(None, 100).await.unwrap().alarms;
    let alarms = entries.into_iter().map(|entry| entry.alarm);
    alarms.filter(|alarm| alarm.kind == AlarmKind::NodeStalled).map(|alarm| alarm.text).collect()
}

async fn wait_for_stall_alarm(client: &Client) -> String {
    wait_until(|| async { list_stall_alarms(client).await.pop() }).await
}

/// Asserts that a node is stalled exactly while the database rejects the given rows.
async fn assert_reports_stall(db: &TestDb, table: &str, column: &str, predicate: &str) {
    let fixture = Fixture::new(db);
    let client = publish_job_type(&fixture).await;
    reject_rows(db, table, column, predicate).await;
    let id = submit_job(&client, "order", 1).await;
    let config = build_config().node_timeout(NODE_TIMEOUT);
    let engine = start_with_short_timeout(&fixture, &db.url, config).await;
    let probe = engine.health();

    assert_contains(wait_for_stall_alarm(&client).await, &["north", &format!("no_{column}")]);
    wait_until(|| async { (probe.check() == Health::Stalled).then_some(()) }).await;

    accept_rows(db, table, column).await;
    wait_for_job(&client, id, |job| job.state.is_at_rest()).await;
    wait_until(|| async { (probe.check() == Health::Ok).then_some(()) }).await;
    assert_eq!(fixture.calls.join_all(), "a 1");
}

async fn node_that_cannot_claim_reports_a_stall(db: TestDb) {
    assert_reports_stall(&db, "yy_job_live", "claim", "> 0").await;
}

async fn node_that_cannot_write_a_result_reports_a_stall(db: TestDb) {
    assert_reports_stall(&db, "yy_job_event", "kind", ">= 0").await;
}

/// The application's log writer panics on the dispatcher's warning about a rejected claim.
async fn dispatcher_restarts_after_a_panic(db: TestDb) {
    let should_panic = Arc::new(AtomicBool::new(true));
    let create_writer = move || {
        assert!(!should_panic.swap(false, SeqCst), "the log writer is broken");
        std::io::sink()
    };
    let subscriber =
        tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(create_writer);
    let fixture = Fixture::new(&db);
    let client = publish_job_type(&fixture).await;
    reject_rows(&db, "yy_job_live", "claim", "> 0").await;
    let id = submit_job(&client, "order", 1).await;

    run_with_subscriber(subscriber.finish(), async move || {
        let engine = fixture.build_engine_on(&db.url, build_config()).start().await.unwrap();
        let alarm = wait_for_stall_alarm(&client).await;
        assert_contains(alarm, &["dispatcher", "the log writer is broken"]);

        accept_rows(&db, "yy_job_live", "claim").await;
        wait_for_success(&client, id).await;
        assert_eq!(engine.health().check(), Health::Ok);
    })
    .await;
}

async fn panic_outside_the_step_fails_the_attempt(db: TestDb) {
    // The engine joins a trace only if the attempt's span is enabled.
    run_with_subscriber(tracing_subscriber::registry(), async move || {
        let config = build_shop_config(1, [build_saga("order", &["a"])]);
        let builder = Fixture::new(&db).build_engine_on(&db.url, config);
        let engine =
            builder.join_traces(|_, _| panic!("the tracer is broken")).start().await.unwrap();
        let trace =
            TraceContext::new("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", None);
        let traced = build_job("order", 1).trace_context(trace.unwrap());

        let jobs = run_jobs(&engine.client(), [traced, build_job("order", 2)]).await;

        assert_eq!([jobs[0].state, jobs[1].state], [State::Failed, State::Succeeded]);
        assert_contains(jobs[0].error.as_ref().unwrap(), &["the tracer is broken"]);
    })
    .await;
}

/// Runs `test` and the tasks that it spawns on one thread, so that `subscriber` affects no other
/// test.
pub(super) async fn run_with_subscriber(
    subscriber: impl tracing::Subscriber + Send + Sync + 'static,
    test: impl AsyncFnOnce() + Send + 'static,
) {
    let thread = tokio::task::spawn_blocking(move || {
        let _guard = tracing::subscriber::set_default(subscriber);
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(test());
    });
    thread.await.unwrap();
}
