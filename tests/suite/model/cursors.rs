//! Polls and claims from cursors, and the jobs that commit behind them.

use std::time::Duration;

use yyjob_common::{
    model::{JobId, NodeId},
    store::CursorMode,
};
use yyjob_core::{Client, Database, NewJob, Scope};

use super::{
    reference::{JobKind, JobSpec},
    run_seeds,
    store_driver::{StoreDriver, get_type_name},
};
use crate::support::{account::Account, app_transaction::AppTransaction, *};

conformance!(
    [postgres]
    store_with_cursors_matches_reference_model,
    sweep_finds_job_that_commits_behind_cursor,
    claim_from_cursor_respects_priorities_and_pauses,
    sweep_finds_timer_and_orphaned_claim_behind_cursor,
);
// `wait_for_sweep` looks for the sweeps' own session.
conformance!(
    [postgres_direct]
    engine_runs_job_that_commits_behind_cursor,
    engine_runs_late_job_while_sweeps_cannot_connect,
    engine_runs_late_job_after_sweep_connection_hangs,
);

const RECEIPT: JobSpec = JobSpec {
    kind: JobKind::Receipt,
    serial_key: None,
    priority: 0,
    delay: 0,
    deadline: None,
    key: None,
};

/// Fills the queue index with dead entries, which last as long as the returned transaction.
async fn create_dead_entries(db: &TestDb) -> AppTransaction {
    let mut snapshot = db.begin().await;
    snapshot.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1").await;
    db.execute(
        "INSERT INTO yy_job_live (id, plan_id, queue, place, due_at) \
         SELECT id, 0, 1, 0, 0 FROM generate_series(1, 60000) AS id; \
         DELETE FROM yy_job_live WHERE queue = 1",
    )
    .await;
    snapshot
}

async fn open_with_cursors(db: &TestDb) -> StoreDriver {
    let driver = StoreDriver::open(db).await;
    let jobs = driver.store.jobs();
    assert_eq!(jobs.update_cursor_mode().await.unwrap(), CursorMode::Disabled);
    let snapshot = create_dead_entries(db).await;
    assert_eq!(jobs.update_cursor_mode().await.unwrap(), CursorMode::Enabled);
    snapshot.rollback().await;
    db.execute("TRUNCATE yy_job_live").await;
    driver
}

async fn submit_spec(driver: &StoreDriver, spec: JobSpec) -> JobId {
    driver.submit_job(driver.build_submission(spec)).await
}

async fn claim_next_id(driver: &StoreDriver, node: NodeId) -> Option<JobId> {
    let queues = driver.store.jobs().poll().await.unwrap().queues;
    Some(driver.claim_from(node, queues).await?.record.id)
}

fn build_receipt() -> NewJob {
    NewJob::new("shop", get_type_name(JobKind::Receipt).job)
}

async fn store_with_cursors_matches_reference_model(db: TestDb) {
    run_seeds(&open_with_cursors(&db).await).await;
}

async fn sweep_finds_job_that_commits_behind_cursor(db: TestDb) {
    let driver = open_with_cursors(&db).await;
    let (jobs, node) = (driver.store.jobs(), driver.start_node().await);
    let mut transaction = db.begin().await;
    let late_id = transaction.submit(&driver.client, build_receipt()).await.unwrap().id;
    driver.clock.advance(MINUTE);
    let timely_id = submit_spec(&driver, RECEIPT).await;
    assert_eq!(claim_next_id(&driver, node).await, Some(timely_id));

    transaction.commit().await;
    assert_eq!(claim_next_id(&driver, node).await, None);
    assert_eq!(jobs.sweep_queues(node, MINUTE / 2).await.unwrap(), 0);
    let newer_id = submit_spec(&driver, RECEIPT).await;
    assert_eq!(jobs.sweep_queues(node, MINUTE * 2).await.unwrap(), 1);

    assert_eq!(claim_next_id(&driver, node).await, Some(late_id));
    assert_eq!(claim_next_id(&driver, node).await, Some(newer_id));
    assert_eq!(jobs.update_cursor_mode().await.unwrap(), CursorMode::Disabled);
}

async fn claim_from_cursor_respects_priorities_and_pauses(db: TestDb) {
    let driver = open_with_cursors(&db).await;
    let node = driver.start_node().await;
    let low_id = submit_spec(&driver, JobSpec { priority: -1, ..RECEIPT }).await;
    driver.clock.advance(MINUTE);
    let normal_id = submit_spec(&driver, RECEIPT).await;
    let queues = driver.store.jobs().poll().await.unwrap().queues;
    let high_id = submit_spec(&driver, JobSpec { priority: 1, ..RECEIPT }).await;

    driver.client.pause(&Scope::module("shop"), "test").await.unwrap();
    assert!(driver.claim_from(node, queues.clone()).await.is_none());
    driver.client.resume(&Scope::module("shop")).await.unwrap();

    for expected_id in [high_id, normal_id, low_id] {
        assert_eq!(driver.claim_from(node, queues.clone()).await.unwrap().record.id, expected_id);
    }
}

async fn sweep_finds_timer_and_orphaned_claim_behind_cursor(db: TestDb) {
    let driver = open_with_cursors(&db).await;
    let (jobs, node) = (driver.store.jobs(), driver.start_node().await);
    let orphaned_id = submit_spec(&driver, RECEIPT).await;
    assert_eq!(claim_next_id(&driver, node).await, Some(orphaned_id));
    let mut transaction = db.begin().await;
    let delayed = build_receipt().delay(Duration::from_secs(1));
    let delayed_id = transaction.submit(&driver.client, delayed).await.unwrap().id;
    driver.clock.advance(MINUTE);
    jobs.poll().await.unwrap();
    transaction.commit().await;
    let list_claimed_ids = async || {
        let claimed = driver.store.nodes().list_claimed_jobs(node, &[]).await.unwrap();
        Vec::from_iter(claimed.into_keys())
    };
    assert!(list_claimed_ids().await.is_empty());

    assert_eq!(jobs.sweep_queues(node, Duration::MAX).await.unwrap(), 1);

    assert_eq!(list_claimed_ids().await, [orphaned_id]);
    driver.wake_jobs().await;
    assert_eq!(claim_next_id(&driver, node).await, Some(delayed_id));
}

/// Waits until cursors are enabled, and returns the process id of the sweeps' session.
async fn wait_for_sweep(db: &TestDb) -> i64 {
    // The last statement of a sweep.
    let find_sweep = "SELECT CAST(pid AS BIGINT) FROM pg_stat_activity WHERE pid <> pg_backend_pid() \
        AND datname = current_database() AND query LIKE 'SELECT id FROM yy_job_live%due_at < %'";
    wait_until(|| async { db.query_integers(find_sweep).await.pop() }).await
}

/// Commits a job an hour after its due time, and after a newer job has run.
async fn assert_late_job_succeeds(db: &TestDb, client: &Client) {
    let mut transaction = db.begin().await;
    let late_job = build_job("order", "late").run_at(chrono::Utc::now() - MINUTE * 60);
    let late_id = transaction.submit(client, late_job).await.unwrap().id;
    wait_for_success(client, submit_job(client, "order", "timely").await).await;

    transaction.commit().await;

    wait_for_success(client, late_id).await;
}

async fn engine_runs_job_that_commits_behind_cursor(db: TestDb) {
    let fixture = Fixture::new(&db);
    let _engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let client = fixture.connect_client().await;
    let _snapshot = create_dead_entries(&db).await;
    wait_for_sweep(&db).await;

    assert_late_job_succeeds(&db, &client).await;
}

async fn engine_runs_late_job_while_sweeps_cannot_connect(db: TestDb) {
    let (fixture, account) = (Fixture::new(&db), Account::create(&db).await);
    let config = build_shop_config(4, [build_chain("order", &["a"])]);
    let engine = fixture.build_engine_on(account.build_url(), config).start().await.unwrap();
    let client = fixture.connect_client().await;
    let snapshot = create_dead_entries(&db).await;
    let sweep_pid = wait_for_sweep(&db).await;
    db.execute(&format!("ALTER USER {} CONNECTION LIMIT 0", account.user)).await;
    db.execute(&format!("SELECT pg_terminate_backend({sweep_pid})")).await;

    assert_late_job_succeeds(&db, &client).await;

    snapshot.rollback().await;
    db.execute(&format!("ALTER USER {} CONNECTION LIMIT -1", account.user)).await;
    engine.shutdown(MINUTE).await;
    account.remove().await;
}

async fn engine_runs_late_job_after_sweep_connection_hangs(db: TestDb) {
    let (fixture, proxy) = (Fixture::new(&db), proxy::Proxy::start(&db.url).await);
    let database = Database::from(&proxy.url).timeout(std::time::Duration::from_secs(2));
    let config = build_shop_config(4, [build_chain("order", &["a"])]);
    let _engine = fixture.build_engine_on(database, config).start().await.unwrap();
    let client = fixture.connect_client().await;
    let _snapshot = create_dead_entries(&db).await;
    wait_for_sweep(&db).await;

    proxy.blackhole_connections();

    assert_late_job_succeeds(&db, &client).await;
}
