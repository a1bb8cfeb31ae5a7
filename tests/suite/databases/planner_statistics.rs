//! PostgreSQL's statistics after a burst of jobs.

use std::time::Duration;

use yyjob_common::store::Store;
use yyjob_core::Database;

use crate::support::{account::Account, *};

conformance!([postgres]
    burst_refreshes_statistics_of_outgrown_tables,
    account_that_owns_no_table_skips_the_analysis_and_runs_jobs,
);

const JOB_COUNT: i64 = 6000;
const SELECT_ESTIMATES: &str = "SELECT CAST(reltuples AS BIGINT) FROM pg_class \
    WHERE relname IN ('yy_job', 'yy_job_live')";

/// Analyzes the empty tables, and then submits `JOB_COUNT` delayed jobs.
async fn submit_burst(fixture: &Fixture, db: &TestDb) {
    for table in ["yy_job", "yy_job_live", "yy_job_ended"] {
        db.execute(&format!("ALTER TABLE {table} SET (autovacuum_enabled = off)")).await;
        db.execute(&format!("ANALYZE {table}")).await;
    }
    let client = fixture.connect_client().await;
    let jobs = (0..JOB_COUNT).map(|key| build_job("order", key).delay(Duration::from_hours(1)));
    client.submit_all(jobs).await.unwrap();
    // PostgreSQL flushes a connection's counters when the connection closes.
    client.disconnect().await.unwrap();
}

async fn burst_refreshes_statistics_of_outgrown_tables(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();

    submit_burst(&fixture, &db).await;

    wait_until(|| async {
        (db.query_integers(SELECT_ESTIMATES).await == [JOB_COUNT; 2]).then_some(())
    })
    .await;
    let ended_count = "SELECT pg_stat_get_analyze_count(CAST('yy_job_ended' AS regclass))";
    assert_eq!(db.query_integers(ended_count).await, [1], "an unchanged table was analyzed again");
    engine.shutdown(MINUTE).await;
}

async fn account_that_owns_no_table_skips_the_analysis_and_runs_jobs(db: TestDb) {
    let fixture = Fixture::new(&db);
    let config = || build_shop_config(1, [build_chain("order", &["a"])]);
    fixture.build_engine_on(&db.url, config()).start().await.unwrap().shutdown(MINUTE).await;
    let account = Account::create(&db).await;
    let privileges = "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public";
    db.execute(&format!("GRANT {privileges} TO {}", account.user)).await;
    submit_burst(&fixture, &db).await;
    let live_count = "SELECT pg_stat_get_live_tuples(CAST('yy_job_live' AS regclass))";
    wait_until(|| async { (db.query_integers(live_count).await == [JOB_COUNT]).then_some(()) })
        .await;

    let build_database = || Database::from(&account.build_url()).migrate(false);
    let store = Store::open(build_database()).await.unwrap();
    store.schema().analyze_outgrown_tables().await.unwrap();
    let engine = fixture.build_engine_on(build_database(), config()).start().await.unwrap();
    let client = engine.client();
    wait_for_success(&client, submit_job(&client, "order", "due").await).await;

    assert_eq!(db.query_integers(SELECT_ESTIMATES).await, [0, 0]);
    engine.shutdown(MINUTE).await;
    account.remove().await;
}
