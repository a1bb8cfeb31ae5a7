//! Opening, synchronising and copying the SQLite file.

use std::path::Path;

use yyjob_core::{Client, Database, Engine, Error, Outcome, State, migrate_schema};

use crate::support::*;

conformance!(
    [sqlite]
    file_alone_is_complete_after_shutdown,
    file_alone_is_complete_after_migration,
    live_backup_is_complete,
    open_error_names_the_cause,
    step_transactions_use_fullfsync,
);

fn build_url(path: &Path) -> String {
    format!("sqlite:{}", path.display())
}

async fn count_succeeded_jobs(path: &Path) -> u64 {
    let client = Client::connect(Database::from(build_url(path)).migrate(false)).await.unwrap();
    client.stats().await.unwrap()[&State::Succeeded]
}

/// Copies the file without its `-wal`, and counts the succeeded jobs in the copy.
async fn count_jobs_in_copy(db: &TestDb) -> u64 {
    let copy = db.directory.path().join(format!("copy-{}.db", fastrand::u32(..)));
    // In another process, because closing a file releases all of this process's locks on it.
    let mut command = std::process::Command::new("cp");
    assert!(
        command.arg(db.directory.path().join("jobs.db")).arg(&copy).status().unwrap().success()
    );
    count_succeeded_jobs(&copy).await
}

async fn run_orders(db: &TestDb, database: impl Into<Database>) -> Engine {
    let config = build_shop_config(2, [build_chain("order", &["a"])]);
    let engine = Fixture::new(db).build_engine_on(database, config).start().await.unwrap();
    run_jobs(&engine.client(), (0..5).map(|_| build_job("order", fastrand::u64(..)))).await;
    engine
}

async fn file_alone_is_complete_after_shutdown(db: TestDb) {
    let pool = sqlx::SqlitePool::connect(&db.url).await.unwrap();
    for (database, expected_count) in [(Database::from(&db.url), 5), (Database::from(&pool), 10)] {
        let engine = run_orders(&db, database).await;
        let client = engine.client();

        engine.shutdown(MINUTE).await;

        assert_eq!(count_jobs_in_copy(&db).await, expected_count);
        assert_eq!(client.stats().await.unwrap()[&State::Succeeded], expected_count);
    }
}

async fn file_alone_is_complete_after_migration(db: TestDb) {
    // A clone keeps a connection open, so that SQLite does not checkpoint by itself.
    let database = Database::from(&db.url);
    migrate_schema(database.clone()).await.unwrap();

    assert_eq!(count_jobs_in_copy(&db).await, 0);
}

async fn live_backup_is_complete(db: TestDb) {
    let _engine = run_orders(&db, &db.url).await;
    let backup = db.directory.path().join("backup.db");

    db.execute(&format!("VACUUM INTO '{}'", backup.display())).await;

    assert_eq!(count_succeeded_jobs(&backup).await, 5);
}

async fn open_error_names_the_cause(db: TestDb) {
    let root = db.directory.path();
    let (missing_directory, missing_file) = (root.join("missing"), root.join("missing.db"));
    for (url, path, cause) in [
        (build_url(&missing_directory.join("jobs.db")), &*missing_directory, "does not exist"),
        (build_url(&missing_file) + "?mode=rw", &missing_file, "does not exist"),
        (build_url(&missing_file) + "?mode=ro", &missing_file, "does not exist"),
        (build_url(root), root, "is a directory"),
    ] {
        let error = Client::connect(&url).await.expect_err(&url);
        assert!(matches!(error, Error::Config(_)), "{error}");
        assert_contains(error, &[&format!("{} {cause}", path.display())]);
    }
    assert!(!missing_file.exists() && !missing_directory.exists());

    Client::connect(build_url(&missing_file)).await.unwrap();
    Client::connect(build_url(&missing_file) + "?mode=rw&cache=private").await.unwrap();
}

async fn step_transactions_use_fullfsync(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub_async("a", |ctx| async move {
        let mut transaction = ctx.sqlx_transaction::<sqlx::Sqlite>().await?;
        let query = sqlx::query_scalar::<_, i64>("PRAGMA fullfsync");
        Outcome::output(&query.fetch_one(&mut **transaction).await?)
    });
    let engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();

    let jobs = run_jobs(&engine.client(), [build_job("order", 1)]).await;

    assert_eq!(jobs[0].steps[0].output.as_ref().unwrap().as_str(), "1");
}
