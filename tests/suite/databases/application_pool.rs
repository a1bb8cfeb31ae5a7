//! Running on the application's own sea-orm connection or sqlx pool.

use std::{pin::pin, task::Poll, time::Duration};

use sea_orm::{ConnectionTrait, DatabaseConnection, Statement, TransactionTrait};
use yyjob_core::{Action, Outcome, State};

use crate::support::*;

conformance!(
    [sqlite, mysql, mariadb, postgres]
    fifty_workers_share_five_connections,
    dropped_calls_leave_no_transaction_open,
);
// Behind a pooler, a connection has no session of its own. `pooler.rs` checks the shared ones.
conformance!([sqlite, mysql, mariadb, postgres_direct] single_connection_pool_works_and_keeps_session_settings);
conformance!([sqlite] in_memory_database_is_shared_with_application, sqlx_transactions_submit_jobs_and_run_steps);

async fn connect_pool(db: &TestDb, connections: u32) -> DatabaseConnection {
    let mut options = db.build_connect_options();
    options.max_connections(connections);
    sea_orm::Database::connect(options).await.unwrap()
}

pub(super) async fn query_text(connection: &DatabaseConnection, sql: &str) -> String {
    let statement = Statement::from_string(connection.get_database_backend(), sql);
    connection.query_one_raw(statement).await.unwrap().unwrap().try_get_by_index(0).unwrap()
}

/// Submits 20 jobs in application transactions. Each job writes in its step transaction.
async fn run_orders(fixture: &Fixture, connection: &DatabaseConnection) {
    let engine = fixture
        .build_engine_on(connection, build_shop_config(4, [build_chain("order", &["write", "a"])]));
    let engine = engine.start().await.unwrap();
    let client = engine.client();
    for n in 0..20 {
        let transaction = connection.begin().await.unwrap();
        client.submit_in(&transaction, build_job("order", n).payload(&n)).await.unwrap();
        transaction.commit().await.unwrap();
    }
    wait_for_success_count(&client, 20).await;
    engine.shutdown(MINUTE).await;
    assert_each_ran(&fixture.calls.entries(), 20, &["write", "a"]);
}

async fn single_connection_pool_works_and_keeps_session_settings(db: TestDb) {
    let (fixture, connection) =
        (Fixture::with_effects_table(&db).await, connect_pool(&db, 1).await);
    let format_mysql_query = |isolation| {
        format!(
            "SELECT CONCAT_WS(' ', CONNECTION_ID(), @@{isolation}, @@innodb_lock_wait_timeout, \
             @@wait_timeout, @@autocommit, @@sql_mode, @@time_zone)"
        )
    };
    let settings = match db.kind {
        DatabaseKind::Mysql => format_mysql_query("transaction_isolation"),
        DatabaseKind::Mariadb => format_mysql_query("tx_isolation"),
        DatabaseKind::Postgres => {
            "SELECT pg_backend_pid() || string_agg(setting, ' ' ORDER BY name) \
                           FROM pg_settings"
                .into()
        }
        _ => "SELECT timeout || ' ' || synchronous || ' ' || foreign_keys \
              FROM pragma_busy_timeout, pragma_synchronous, pragma_foreign_keys"
            .into(),
    };
    let before = query_text(&connection, &settings).await;

    run_orders(&fixture, &connection).await;

    assert_eq!(fixture.read_effects().await, Vec::from_iter(0..20));
    assert_eq!(query_text(&connection, &settings).await, before);
}

async fn in_memory_database_is_shared_with_application(db: TestDb) {
    let connection = sea_orm::Database::connect("sqlite::memory:").await.unwrap();
    connection.execute_unprepared("CREATE TABLE effects (n BIGINT)").await.unwrap();

    run_orders(&Fixture::new(&db), &connection).await;

    assert_eq!(
        query_text(&connection, "SELECT COUNT(*) || ' ' || SUM(n) FROM effects").await,
        "20 190"
    );
}

async fn sqlx_transactions_submit_jobs_and_run_steps(db: TestDb) {
    let (fixture, pool) =
        (Fixture::with_effects_table(&db).await, sqlx::SqlitePool::connect(&db.url).await.unwrap());
    let engine = fixture.build_engine_on(
        &pool,
        build_shop_config(4, [build_chain("order", &["pay"]), build_chain("receipt", &["a"])]),
    );
    let engine = engine.step_fn("pay", |ctx| async move {
        let mut transaction = ctx.sqlx_transaction::<sqlx::Sqlite>().await?;
        let insert = sqlx::query("INSERT INTO effects VALUES (?)").bind(ctx.attempt());
        insert.execute(&mut **transaction).await?;
        ctx.client().submit_in(&mut *transaction, build_job("receipt", ctx.attempt())).await?;
        if ctx.attempt() == 1 { Err("declined".into()) } else { Outcome::done() }
    });
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let mut transaction = pool.begin().await.unwrap();
    client.submit_in(&mut transaction, build_job("order", 1)).await.unwrap();
    transaction.commit().await.unwrap();
    wait_for_success_count(&client, 2).await;

    assert_eq!(
        (fixture.read_effects().await, fixture.calls.entries()),
        (vec![2], vec!["a 2".into()])
    );
}

async fn fifty_workers_share_five_connections(db: TestDb) {
    const JOB_COUNT: i64 = 100;
    let (fixture, connection) =
        (Fixture::with_effects_table(&db).await, connect_pool(&db, 5).await);
    let pay = fixture.bind_handler(|fixture, ctx| async move {
        fixture.calls.record(format!("pay {}", ctx.payload::<i64>()?));
        fixture.write_effect(&ctx, ctx.payload()?).await?;
        tokio::time::sleep(Duration::from_millis(30)).await;
        Outcome::done()
    });
    let config =
        build_shop_config(50, [build_chain("order", &["pay"])]).node_timeout(NODE_TIMEOUT * 2);
    let engine =
        fixture.build_engine_on(&connection, config).step_fn("pay", pay).start().await.unwrap();
    let monitor_config = yyjob_core::Config::new().node_timeout(NODE_TIMEOUT);
    let _monitor = fixture.build_engine_on(&db.url, monitor_config).start().await.unwrap();
    let client = engine.client();

    client.submit_all((0..JOB_COUNT).map(|n| build_job("order", n).payload(&n))).await.unwrap();
    wait_for_success_count(&client, JOB_COUNT as usize).await;

    assert_eq!(fixture.read_effects().await, Vec::from_iter(0..JOB_COUNT));
    assert_each_ran(&fixture.calls.entries(), JOB_COUNT as usize, &["pay"]);
    assert!(
        db.query_integers("SELECT id FROM yy_job_alarm").await.is_empty(),
        "a node was declared lost"
    );
}

/// Drops `call` if it returns `Pending` more than `max_yields` times. Returns whether it completed.
async fn completes_within<T>(
    max_yields: usize,
    call: impl Future<Output = yyjob_core::Result<T>>,
) -> bool {
    let (mut call, mut remaining) = (pin!(call), 0..max_yields);
    let poll = std::future::poll_fn(|context| match call.as_mut().poll(context) {
        Poll::Pending => remaining.next().map_or(Poll::Ready(None), |_| Poll::Pending),
        Poll::Ready(result) => Poll::Ready(Some(result.unwrap())),
    });
    poll.await.is_some()
}

/// sqlx hangs on a MySQL connection after any query on it is dropped while being prepared. This is
/// the workaround that the manual gives.
async fn connect_guarded_mysql_pool(url: &str) -> DatabaseConnection {
    let options = sqlx::mysql::MySqlPoolOptions::new().after_release(|connection, _| {
        let ping = tokio::time::timeout(Duration::from_secs(1), sqlx::Connection::ping(connection));
        Box::pin(async { ping.await.map_err(std::io::Error::from)?.map(|()| true) })
    });
    options.max_connections(1).connect(url).await.unwrap().into()
}

async fn dropped_calls_leave_no_transaction_open(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let connection = match db.kind {
        DatabaseKind::Mysql | DatabaseKind::Mariadb => connect_guarded_mysql_pool(&db.url).await,
        _ => connect_pool(&db, 1).await,
    };
    let engine =
        fixture.build_engine_on(&connection, build_shop_config(4, [build_chain("order", &["a"])]));
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    for max_yields in 0.. {
        let plain = build_job("order", format!("plain{max_yields}"));
        let has_completed = completes_within(max_yields, client.submit(plain.clone())).await;
        wait_for_success(&client, client.submit(plain).await.unwrap().id).await;
        if has_completed {
            break;
        }
    }
    for max_yields in 0.. {
        let (transaction, job) =
            (connection.begin().await.unwrap(), build_job("order", max_yields));
        let has_completed =
            completes_within(max_yields, client.submit_in(&transaction, job.clone())).await;
        drop(transaction);
        // Autocommits, unless the dropped call left a transaction open.
        connection.execute_unprepared("INSERT INTO effects VALUES (1)").await.unwrap();
        assert_eq!(fixture.read_effects().await.len(), max_yields + 1);
        let again = client.submit(job.delay(MINUTE * 60)).await.unwrap();
        assert!(again.created);

        let is_done =
            completes_within(max_yields, client.act(again.id, Action::restart("test"))).await;
        client.act(again.id, Action::skip("test")).await.ok();
        assert_eq!(client.wait(again.id).await.unwrap().state, State::Succeeded);
        if has_completed && (is_done || max_yields >= 12) {
            break;
        }
    }
    let mut entries = fixture.calls.entries();
    entries.retain(|entry| entry.contains("plain"));
    assert_each_ran(&entries, entries.len(), &["a"]);
}
