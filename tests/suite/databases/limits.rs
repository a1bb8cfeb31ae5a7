//! A database that is full, read-only or blocked.

use std::time::Duration;

use futures_util::FutureExt;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool};
use yyjob_core::{
    Client, Database, Engine, Fault, NewJob, Outcome, State, StepContext, StepResult,
};

use crate::support::{process::*, *};

conformance!([sqlite] full_sqlite_file_rejects_submits_and_recovers_without_data_loss);
conformance!([mysql, mariadb, postgres] full_server_disk_causes_no_data_loss);
// A pooler keeps its server sessions, which `ALTER DATABASE` does not reach.
conformance!([mysql, postgres_direct] temporarily_read_only_server_causes_no_data_loss);
conformance!([sqlite] read_only_sqlite_file_rejects_submits_and_keeps_jobs);
conformance!(blocked_submits_buffer_at_most_16_mib);
conformance!([sqlite] node_drains_large_backlog_in_bounded_memory);

const IN_FLIGHT_COUNT: usize = 4;

/// Larger than a database page, so that it cannot fit in a page's free space.
fn build_large_text() -> String {
    "x".repeat(20_000)
}

/// Half of the in-flight orders block in a step with a transaction, and half in a step without.
async fn run_step(ctx: StepContext, db: TestDb, calls: CallLog) -> StepResult {
    let order: usize = ctx.key().unwrap().parse()?;
    let is_booking = ctx.step() == "book";
    if is_booking == order.is_multiple_of(2) {
        calls.record("in flight");
        calls.wait_for("go", 1).await;
    }
    // A failure record can fit in a page's free space, and the retry would then hit the same fault.
    if ctx.attempt() > 1 {
        calls.wait_for("fixed", 1).await;
    }
    let booked = if is_booking {
        db.execute_in_step(&ctx, &format!("INSERT INTO booked VALUES ({order})")).await
    } else {
        Ok(())
    };
    calls.record(format!("{} {order}", ctx.step()));
    booked.and_then(|()| Outcome::output(&build_large_text()))
}

/// Makes the database reject writes while steps are running and more jobs are pending. Then clears
/// the fault, and asserts that every acknowledged job succeeds.
async fn assert_recovers(
    db: &TestDb,
    database: Database,
    inject_fault: impl Future<Output = ()>,
    expected_error: &str,
    clear_fault: impl Future<Output = ()>,
) {
    db.execute("CREATE TABLE booked (order_id BIGINT)").await;
    let calls = CallLog::default();
    // The default retry delays, so that a step that fails twice cannot succeed within the test.
    let config = build_shop_config(IN_FLIGHT_COUNT, [build_chain("order", &["book", "tell"])]);
    let engine = ["book", "tell"].into_iter().fold(Engine::builder(database), |engine, name| {
        let (db, calls) = (db.clone(), calls.clone());
        engine.step_fn(name, move |ctx| run_step(ctx, db.clone(), calls.clone()))
    });
    let engine = engine.config(config).start().await.unwrap();
    let client = engine.client();
    let build_order =
        |key: usize| NewJob::new("shop", "order").key(key.to_string()).payload(&build_large_text());
    let mut acknowledged = client.submit_all((0..IN_FLIGHT_COUNT).map(build_order)).await.unwrap();
    calls.wait_for("in flight", IN_FLIGHT_COUNT).await;
    acknowledged.extend(client.submit_all((IN_FLIGHT_COUNT..8).map(build_order)).await.unwrap());

    inject_fault.await;
    calls.record("go");
    for step in ["book 0", "tell 1", "book 2", "tell 3"] {
        calls.wait_for(step, 1).await;
    }
    let error = client.submit(build_order(8)).await.unwrap_err();
    assert_eq!(error.fault(), Some(Fault::Refused), "{error}");
    assert!(error.to_string().contains(expected_error), "{error}");
    for job in &acknowledged {
        assert!(!client.get(job.id).await.unwrap().state.is_at_rest());
    }

    clear_fault.await;
    acknowledged.push(wait_until(|| async { client.submit(build_order(8)).await.ok() }).await);
    calls.record("fixed");
    for job in acknowledged {
        assert!(job.created);
        let is_finished = |job: &yyjob_core::Job| {
            let count_failures = |step: &yyjob_core::JobStep| {
                step.attempts.iter().filter(|attempt| attempt.error.is_some()).count()
            };
            job.state.is_at_rest() || job.steps.iter().any(|step| count_failures(step) > 1)
        };
        let job = wait_for_job(&client, job.id, is_finished).await;
        assert_eq!(job.state, State::Succeeded, "{:?}", job.error);
    }
    let booked = db.query_integers("SELECT order_id FROM booked ORDER BY order_id").await;
    assert_eq!(booked, Vec::from_iter(0..9));
}

async fn full_sqlite_file_rejects_submits_and_recovers_without_data_loss(db: TestDb) {
    let options: SqliteConnectOptions = db.url.parse().unwrap();
    let pool = SqlitePool::connect_lazy_with(options.pragma("max_page_count", "1000"));
    db.execute("CREATE TABLE padding (content BLOB)").await;
    let fill = async {
        let insert_row =
            || sqlx::query("INSERT INTO padding VALUES (zeroblob(4000))").execute(&pool);
        while insert_row().await.is_ok() {}
    };
    assert_recovers(&db, (&pool).into(), fill, "disk is full", db.execute("DROP TABLE padding"))
        .await;
}

/// Filling a server's disk needs a dedicated mount, so triggers raise the same error instead.
async fn full_server_disk_causes_no_data_loss(db: TestDb) {
    const TABLES: [&str; 2] = ["yy_job", "yy_job_event"];
    let (action, expected_error) = match db.kind {
        DatabaseKind::Postgres => {
            db.execute(
                "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
                 $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$",
            )
            .await;
            ("EXECUTE FUNCTION no_space()", "No space left")
        }
        _ => (
            "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'",
            "is full",
        ),
    };
    let fill = async {
        for table in TABLES {
            let trigger = format!("{table}_full BEFORE INSERT ON {table} FOR EACH ROW {action}");
            db.execute(&format!("CREATE TRIGGER {trigger}")).await;
        }
    };
    let free = async {
        match db.kind {
            DatabaseKind::Postgres => db.execute("DROP FUNCTION no_space CASCADE").await,
            _ => {
                db.execute(&TABLES.map(|table| format!("DROP TRIGGER {table}_full;")).concat())
                    .await
            }
        }
    };
    assert_recovers(&db, (&db.url).into(), fill, expected_error, free).await;
}

/// On PostgreSQL this simulates a failover: connections opened meanwhile stay read-only.
async fn temporarily_read_only_server_causes_no_data_loss(db: TestDb) {
    let name = db.url.rsplit('/').next().unwrap();
    let proxy = proxy::Proxy::start_for(&db).await;
    let set_read_only = async |is_read_only: u8| {
        let sql = match db.kind {
            DatabaseKind::Postgres => format!(
                "BEGIN READ WRITE;
                 ALTER DATABASE {name} SET default_transaction_read_only = {is_read_only};
                 COMMIT"
            ),
            _ => format!("ALTER DATABASE {name} READ ONLY = {is_read_only}"),
        };
        db.execute(&sql).await;
    };
    let demote = async {
        set_read_only(1).await;
        proxy.close_connections();
    };
    let expected_error = if db.kind == DatabaseKind::Postgres { "read-only" } else { "read only" };
    assert_recovers(&db, (&proxy.url).into(), demote, expected_error, set_read_only(0)).await;
}

async fn read_only_sqlite_file_rejects_submits_and_keeps_jobs(db: TestDb) {
    let start_node = |url: &str| {
        let engine =
            Engine::builder(url).config(build_shop_config(1, [build_chain("order", &["a"])]));
        CallLog::default().register_steps(engine, &["a"]).start()
    };
    let first = start_node(&db.url).await.unwrap();
    let client = first.client();
    first.shutdown(Duration::from_secs(5)).await;
    let id = client.submit(NewJob::new("shop", "order")).await.unwrap().id;

    let read_only = db.url.replace("mode=rwc", "mode=ro");
    let reader = Client::connect(&read_only).await.unwrap();
    let submit_error = reader.submit(NewJob::new("shop", "order")).await.unwrap_err();
    for error in [submit_error, start_node(&read_only).await.unwrap_err()] {
        assert!(error.to_string().contains("readonly database"), "{error}");
    }
    assert_eq!(reader.get(id).await.unwrap().state, State::Pending);

    let _second = start_node(&db.url).await.unwrap();
    assert_eq!(reader.wait(id).await.unwrap().state, State::Succeeded);
}

async fn blocked_submits_buffer_at_most_16_mib(db: TestDb) {
    const SUBMIT_COUNT: usize = 48;
    let engine =
        Engine::builder(&db.url).config(build_shop_config(1, [build_chain("order", &["a"])]));
    let engine = CallLog::default().register_steps(engine, &["a"]).start().await.unwrap();
    let client = engine.client();
    let build_order = |key: usize| {
        NewJob::new("shop", "order").key(key.to_string()).delay(Duration::from_secs(3600))
    };
    let megabyte = serde_json::value::to_raw_value(&"x".repeat(1_000_000)).unwrap();
    // Submits of these keys block while this transaction is open.
    let mut blocking_transaction = db.begin().await;
    for key in 0..SUBMIT_COUNT {
        blocking_transaction.submit(&client, build_order(key)).await.unwrap();
    }

    // Each submit is dropped after one poll, so any job that is stored later was buffered.
    for key in 0..SUBMIT_COUNT {
        assert!(client.submit(build_order(key).payload(&megabyte)).now_or_never().is_none());
        tokio::task::yield_now().await;
    }
    let mut blocked_submit = Box::pin(client.submit(build_order(SUBMIT_COUNT).payload(&megabyte)));
    assert!(tokio::time::timeout(Duration::from_millis(200), &mut blocked_submit).await.is_err());
    blocking_transaction.rollback().await;
    blocked_submit.await.unwrap();

    // A submit that is as large as the buffer waits for all earlier submits.
    let flush = (1..=17).map(|_| build_order(SUBMIT_COUNT).payload(&megabyte));
    client.submit_all(flush).await.unwrap();
    let buffered = client.stats().await.unwrap()[&State::Pending] - 1;
    assert!((1..=16).contains(&buffered), "{buffered} MB were buffered");
}

async fn node_drains_large_backlog_in_bounded_memory(db: TestDb) {
    const BACKLOG_MIB: usize = 96;
    let (cluster, config) =
        (ProcessCluster::new(&db), build_shop_xml("30s", 4, &[build_job_xml("order", "", &["a"])]));
    let idle = cluster.start_node("plain", "idle", &config).await;
    let baseline_kib = idle.read_peak_memory_kib();
    idle.kill().await;
    let client = Client::connect(&db.url).await.unwrap();
    let payload = serde_json::value::to_raw_value(&"x".repeat(128 << 10)).unwrap();
    let order = NewJob::new("shop", "order").payload(&payload);
    client.submit_all(vec![order; BACKLOG_MIB * 8]).await.unwrap();

    let node = cluster.start_node("plain", "busy", &config).await;
    cluster.calls.wait_for("a - busy", BACKLOG_MIB * 8).await;

    let growth_mib = node.read_peak_memory_kib().saturating_sub(baseline_kib) >> 10;
    assert!(growth_mib < BACKLOG_MIB / 2, "peak memory grew by {growth_mib} MiB");
}
