//! Schema migrations: crashes, scripts, and index builds beside other transactions.

use std::{collections::BTreeSet, time::Duration};

use yyjob_core::{
    Client, Database, Error, SchemaVersion, migrate_schema, schema_script, schema_upgrade_script,
};

use crate::support::{process::ProcessCluster, *};

// Two tests, because one would come close to the timeout.
conformance!(
    [sqlite, mysql, mariadb, postgres_direct, mssql]
    upgrade_resumes_after_a_crash_at_each_odd_statement,
    upgrade_resumes_after_a_crash_at_each_even_statement,
);
conformance!(
    creation_resumes_after_a_crash_at_each_statement,
    scripts_upgrade_to_the_same_schema_as_a_new_one,
    old_schema_is_rejected_when_migration_is_disabled,
);
conformance!([postgres] index_build_has_no_timeout_blocks_no_writer_and_resumes);

/// The exit code of `tests/node/migrate.rs`.
const CRASH_EXIT_CODE: i32 = 9;

pub(super) fn get_dialect_name(db: &TestDb) -> String {
    format!("{:?}", db.kind).to_lowercase().replace("mariadb", "mysql")
}

/// Runs release 0.1's DDL, with which its fixture starts.
pub(super) async fn create_version_1(db: &TestDb, prefix: &str) {
    let directory = env!("CARGO_MANIFEST_DIR");
    let path = format!("{directory}/suite/upgrade/data/{}.sql", get_dialect_name(db));
    let fixture = std::fs::read_to_string(path).unwrap();
    let (ddl, _rows) = fixture.split_once("DELETE FROM yy_job_meta").unwrap();
    db.execute(&ddl.replace("yy_job", prefix)).await;
}

fn open_database(db: &TestDb, prefix: &str) -> Database {
    Database::from(&db.url).prefix(prefix)
}

/// The columns and indexes of the tables with `prefix`, as the database reports them.
async fn describe_schema(db: &TestDb, prefix: &str) -> BTreeSet<String> {
    let queries: &[&str] = match db.kind {
        DatabaseKind::Sqlite => &["SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"],
        DatabaseKind::Postgres => &[
            "SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, \
             column_default) FROM information_schema.columns WHERE table_schema = 'public'",
            "SELECT concat(pg_get_indexdef(indexrelid), indisvalid) FROM pg_index",
        ],
        DatabaseKind::Mysql | DatabaseKind::Mariadb => &[
            "SELECT concat_ws(' ', table_name, ordinal_position, column_name, column_type, is_nullable, \
             column_default) FROM information_schema.columns WHERE table_schema = DATABASE()",
            "SELECT concat_ws(' ', table_name, index_name, seq_in_index, column_name) \
             FROM information_schema.statistics WHERE table_schema = DATABASE()",
        ],
        DatabaseKind::Mssql => &[
            "SELECT CONCAT_WS(' ', TABLE_NAME, ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, \
             COLUMN_DEFAULT) FROM INFORMATION_SCHEMA.COLUMNS",
            "SELECT CONCAT_WS(' ', i.name, c.key_ordinal, c.column_id) FROM sys.indexes AS i \
             JOIN sys.index_columns AS c ON c.object_id = i.object_id AND c.index_id = i.index_id \
             WHERE i.is_primary_key = 0",
        ],
    };
    let mut transaction = db.begin().await;
    let mut lines = BTreeSet::new();
    for query in queries {
        for line in transaction.query_texts(query).await {
            if line.contains(prefix) {
                lines.insert(line.replace(prefix, "").split_whitespace().collect());
            }
        }
    }
    transaction.rollback().await;
    lines
}

async fn describe_new_schema(db: &TestDb) -> BTreeSet<String> {
    assert_eq!(migrate_schema(open_database(db, "fresh")).await.unwrap().from, None);
    describe_schema(db, "fresh").await
}

/// Migrates in a process that exits after `statement_count` statements. Returns whether it did,
/// which it does not if the migration has fewer.
async fn crash_migration(db: &TestDb, prefix: &str, statement_count: usize) -> bool {
    let cluster = ProcessCluster::new(db);
    let mut process = cluster.spawn_node("migrate", "migrator", &(prefix, statement_count));
    let status = process.wait_for_exit().await;
    assert!(status.success() || status.code() == Some(CRASH_EXIT_CODE), "{status}");
    !status.success()
}

async fn upgrade_resumes_after_a_crash_at_each_odd_statement(db: TestDb) {
    assert_upgrade_resumes(db, (1..).step_by(2)).await;
}

async fn upgrade_resumes_after_a_crash_at_each_even_statement(db: TestDb) {
    assert_upgrade_resumes(db, (2..).step_by(2)).await;
}

/// Crashes an upgrade after each of `statement_counts`, until one completes.
async fn assert_upgrade_resumes(db: TestDb, statement_counts: impl Iterator<Item = usize>) {
    let expected = describe_new_schema(&db).await;
    for statement_count in statement_counts {
        let prefix = format!("crash{statement_count}x");
        create_version_1(&db, &prefix).await;
        assert_ne!(describe_schema(&db, &prefix).await, expected);

        let has_crashed = crash_migration(&db, &prefix, statement_count).await;
        migrate_schema(open_database(&db, &prefix)).await.unwrap();

        assert_eq!(describe_schema(&db, &prefix).await, expected, "after {statement_count}");
        Client::connect(open_database(&db, &prefix).migrate(false)).await.unwrap();
        if !has_crashed {
            assert!(statement_count > 3, "only {statement_count} statements ran");
            return;
        }
    }
}

async fn creation_resumes_after_a_crash_at_each_statement(db: TestDb) {
    // Each run resumes after the previous crash, and crashes one statement later.
    let mut statement_count = 1;
    while crash_migration(&db, "crashed", statement_count).await {
        statement_count += 1;
    }
    assert!(statement_count > 23, "only {statement_count} statements ran");
    assert_eq!(describe_schema(&db, "crashed").await, describe_new_schema(&db).await);
    Client::connect(open_database(&db, "crashed").migrate(false)).await.unwrap();
}

async fn scripts_upgrade_to_the_same_schema_as_a_new_one(db: TestDb) {
    let expected = describe_new_schema(&db).await;
    let dialect = get_dialect_name(&db);
    let upgrade = schema_upgrade_script(&dialect, "upgraded", SchemaVersion::V1).unwrap();
    let create = schema_script(&dialect, "recreated").unwrap();
    for (prefix, script) in [("upgraded", upgrade), ("recreated", create)] {
        create_version_1(&db, prefix).await;
        if db.kind == DatabaseKind::Postgres {
            // As psql does. One string of several statements would be a transaction.
            for statement in script.split_terminator(";\n") {
                db.execute(statement).await;
            }
        } else {
            db.execute(&script).await;
        }
        assert_eq!(describe_schema(&db, prefix).await, expected, "{prefix}");
        Client::connect(open_database(&db, prefix).migrate(false)).await.unwrap();
    }
}

async fn old_schema_is_rejected_when_migration_is_disabled(db: TestDb) {
    create_version_1(&db, "old").await;
    let error = Client::connect(open_database(&db, "old").migrate(false)).await.unwrap_err();
    assert!(matches!(error, Error::Schema(_)), "{error}");
    assert_contains(error, &["version 1", "version 2", "yyjob migrate"]);

    let upgrade = migrate_schema(open_database(&db, "old")).await.unwrap();
    assert_eq!((upgrade.from, upgrade.to), (Some(SchemaVersion::V1), SchemaVersion::V2));
    let upgrade = migrate_schema(open_database(&db, "old")).await.unwrap();
    assert_eq!((upgrade.from, upgrade.to), (Some(SchemaVersion::V2), SchemaVersion::V2));
}

async fn index_build_has_no_timeout_blocks_no_writer_and_resumes(db: TestDb) {
    const BUILD: &str = "FROM pg_stat_activity \
        WHERE datname = current_database() AND query LIKE 'CREATE INDEX CONCURRENTLY%'";
    let expected = describe_new_schema(&db).await;
    create_version_1(&db, "slow").await;
    // The build waits for this snapshot.
    let mut snapshot = db.begin().await;
    snapshot.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1").await;

    let database = open_database(&db, "slow").timeout(Duration::from_millis(300));
    let migration = tokio::spawn(migrate_schema(database));
    // Longer than both the response timeout and the lock timeout.
    let query = format!("SELECT CAST(pid AS BIGINT) {BUILD} AND now() - query_start > '1.5s'");
    let build_id = wait_until(|| async { db.query_integers(&query).await.pop() }).await;
    db.execute("INSERT INTO slow_plan (id, type_id, content) VALUES (1, 1, '')").await;

    // Leaves an invalid index.
    db.execute(&format!("SELECT pg_terminate_backend({build_id})")).await;
    snapshot.rollback().await;
    migration.await.unwrap().unwrap();
    assert_eq!(describe_schema(&db, "slow").await, expected);
}
