//! PgBouncer in transaction mode. The tests named `pgbouncer` in other modules also run through it.

use futures_util::future::join_all;
use yyjob_core::{Client, Database, Error, Filter, Outcome, migrate_schema};

use super::migrations::create_version_1;
use crate::support::*;

conformance!(
    [pgbouncer]
    server_sessions_keep_no_state,
    search_path_option_is_rejected_with_advice,
    migration_leaves_later_schemas_unchanged,
);
conformance!([postgres] steps_that_share_connections_commit_separately);

/// Lists what a session holds beyond the settings that PgBouncer itself restores for each client.
const SELECT_SESSION_STATE: &str = "SELECT name FROM pg_settings WHERE source = 'session' \
    AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone') \
    UNION ALL SELECT statement FROM pg_prepared_statements \
    UNION ALL SELECT 'marker' WHERE current_setting('yyjob.step_transaction', true) <> '' \
    UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";

async fn server_sessions_keep_no_state(db: TestDb) {
    create_version_1(&db, "yy_job").await;
    let fixture = Fixture::with_effects_table(&db).await;
    let pool = sea_orm::Database::connect(db.build_connect_options()).await.unwrap();
    for (round, database) in
        [Database::from(&db.url), Database::from(&pool)].into_iter().enumerate()
    {
        let config = build_shop_config(4, [build_chain("order", &["write", "a"])]);
        let engine = fixture.build_engine_on(database, config).start().await.unwrap();
        let client = engine.client();
        let mut transaction = db.begin().await;
        let build_order = |key: usize| build_job("order", key).payload(&key);
        transaction.submit(&client, build_order(2 * round)).await.unwrap();
        transaction.commit().await;
        client.submit(build_order(2 * round + 1)).await.unwrap();
        wait_until(|| async {
            (fixture.read_effects().await.len() == 2 * round + 2).then_some(())
        })
        .await;
        client.list(&Filter::default(), None, 10).await.unwrap();
        engine.shutdown(MINUTE).await;
    }

    // Concurrent transactions occupy every session that the pooler has opened.
    let count_sessions = "SELECT COUNT(*) FROM pg_stat_activity \
        WHERE datname = current_database() AND backend_type = 'client backend'";
    let session_count = db.query_integers(count_sessions).await[0];
    for transaction in &mut join_all((0..session_count.min(20)).map(|_| db.begin())).await {
        assert_eq!(transaction.query_texts(SELECT_SESSION_STATE).await, [""; 0]);
    }
}

async fn search_path_option_is_rejected_with_advice(db: TestDb) {
    let error = Client::connect(format!("{}?search_path=billing", db.url)).await.unwrap_err();

    assert!(matches!(error, Error::Config(_)), "{error}");
    assert_contains(error, &["pooler", "search_path", "ALTER ROLE"]);
}

async fn migration_leaves_later_schemas_unchanged(db: TestDb) {
    let count_indexes = async |schema: &str| {
        db.query_integers(&format!("SELECT COUNT(*) FROM pg_indexes WHERE schemaname = '{schema}'"))
            .await
    };
    let database_name = db.url.rsplit('/').next().unwrap();
    db.execute(&format!(
        "CREATE SCHEMA other; ALTER DATABASE {database_name} SET search_path = public, other"
    ))
    .await;
    migrate_schema(format!("{}?search_path=other", db.direct_url)).await.unwrap();
    let expected_count = count_indexes("other").await;
    create_version_1(&db, "yy_job").await;

    migrate_schema(&db.url).await.unwrap();

    assert_eq!(count_indexes("other").await, expected_count);
    assert_eq!(count_indexes("public").await, expected_count);
}

/// With more workers than connections, a step's commit begins the next step's transaction.
async fn steps_that_share_connections_commit_separately(db: TestDb) {
    const JOB_COUNT: i64 = 200;
    let fixture = Fixture::with_effects_table(&db).await;
    let pay = fixture.bind_handler(|fixture, ctx| async move {
        let number: i64 = ctx.payload()?;
        fixture.db.execute_in_step(&ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        fixture.write_effect(&ctx, number).await?;
        match (ctx.attempt(), number % 10) {
            (1, 0) => return Err("declined".into()),
            (1, 1) => fixture.db.execute_in_step(&ctx, "ROLLBACK; BEGIN").await?,
            _ => {}
        }
        Outcome::done()
    });
    let order = build_chain("order", &["pay"]).retry_ladder([std::time::Duration::ZERO]);
    let engine = fixture.build_engine_on(&db.url, build_shop_config(64, [order]));
    let engine = engine.step_fn("pay", pay).start().await.unwrap();
    let client = engine.client();

    let jobs = Vec::from_iter((0..JOB_COUNT).map(|n| build_job("order", n).payload(&n)));
    client.submit_all(jobs).await.unwrap();
    wait_for_success_count(&client, 200).await;

    assert_eq!(fixture.read_effects().await, Vec::from_iter(0..JOB_COUNT));
}
