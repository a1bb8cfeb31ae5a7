//! Transactions that an ignored error or their own statement has ended.

use sea_orm::{ConnectionTrait, DatabaseConnection, TransactionTrait};
use yyjob_core::{Engine, Error, Filter, Outcome, Signal, State, StepContext, StepError};

use crate::support::*;

conformance!(
    [sqlite, mysql, mariadb, postgres]
    step_fails_and_connection_is_reset,
    submit_in_and_signal_in_are_rejected,
    nested_transactions_in_step_commit,
);
conformance!([mysql, mariadb] step_that_ignores_deadlock_fails);
conformance!([sqlite] leaked_nested_transaction_releases_write_lock);

const LIBRARIES: [&str; 2] = ["sea-orm", "sqlx"];

/// The statements that end or abort a transaction on `db`.
fn list_ending_statements(db: &TestDb) -> Vec<&'static str> {
    let specific = match db.kind {
        DatabaseKind::Sqlite => "INSERT OR ROLLBACK INTO stock VALUES (1, 0)",
        DatabaseKind::Postgres => "INSERT INTO stock VALUES (1, 0)",
        _ => "DROP TABLE IF EXISTS missing",
    };
    vec!["COMMIT", "ROLLBACK", specific]
}

/// Starts an engine on a pool with one connection, so that each transaction reuses it.
async fn start_engine(db: &TestDb) -> (Fixture, DatabaseConnection, Engine) {
    let fixture = Fixture::with_effects_table(db).await;
    db.execute("CREATE TABLE stock (id BIGINT PRIMARY KEY, held BIGINT)").await;
    db.execute("INSERT INTO stock VALUES (1, 0), (2, 0)").await;
    let mut options = db.build_connect_options();
    options.max_connections(1);
    let pool = sea_orm::Database::connect(options).await.unwrap();
    let config = build_shop_config(1, [build_chain("order", &["a"]).retry_ladder([])]);
    let engine = fixture.build_engine_on(&pool, config).start().await.unwrap();
    (fixture, pool, engine)
}

/// Executes `sql` in the step's transaction of `library`, and ignores the statement's error.
async fn execute_ignoring_error(
    ctx: &StepContext,
    kind: DatabaseKind,
    library: &str,
    sql: &'static str,
) -> Result<(), StepError> {
    macro_rules! execute_with_sqlx {
        ($database:ty) => {{
            let mut transaction = ctx.sqlx_transaction::<$database>().await?;
            drop(sqlx::Executor::execute(&mut **transaction, sqlx::raw_sql(sql)).await);
        }};
    }
    match (library, kind) {
        ("sea-orm", _) => drop(ctx.transaction().await?.execute_unprepared(sql).await),
        (_, DatabaseKind::Sqlite) => execute_with_sqlx!(sqlx::Sqlite),
        (_, DatabaseKind::Postgres) => execute_with_sqlx!(sqlx::Postgres),
        _ => execute_with_sqlx!(sqlx::MySql),
    }
    Ok(())
}

async fn step_fails_and_connection_is_reset(db: TestDb) {
    let (fixture, pool, engine) = start_engine(&db).await;
    let client = engine.client();
    let kind = db.kind;
    let mut statements = list_ending_statements(&db);
    statements.push("ROLLBACK; BEGIN");
    if matches!(kind, DatabaseKind::Mysql | DatabaseKind::Mariadb) {
        statements.push("LOCK TABLES stock WRITE");
    }

    let mut write_count = 0;
    for library in LIBRARIES {
        for statement in statements.clone() {
            fixture.stub_async("a", move |ctx| async move {
                execute_ignoring_error(&ctx, kind, library, "UPDATE stock SET held = 1").await?;
                execute_ignoring_error(&ctx, kind, library, statement).await?;
                Outcome::done()
            });
            let id = submit_job(&client, "order", write_count).await;
            let job = client.wait(id).await.unwrap();

            assert_eq!(job.state, State::Failed, "{library}: {statement}");
            let error = job.error.unwrap();
            // Outside a transaction, a pooler may switch connections between a prepare and its bind.
            if !(db.is_pooled() && error.contains("unnamed prepared statement does not exist")) {
                assert_contains(error, &["ended before the step did"]);
            }
            // Autocommits only on a connection that has no open transaction and no table lock.
            pool.execute_unprepared("INSERT INTO effects VALUES (1)").await.unwrap();
            write_count += 1;
            assert_eq!(fixture.read_effects().await.len(), write_count, "{library}: {statement}");
        }
    }
}

async fn step_that_ignores_deadlock_fails(db: TestDb) {
    let (fixture, _pool, engine) = start_engine(&db).await;
    let client = engine.client();
    let kind = db.kind;

    for library in LIBRARIES {
        let calls = fixture.calls.clone();
        fixture.stub_async("a", move |ctx| {
            let calls = calls.clone();
            async move {
                let first = "UPDATE stock SET held = held + 1 WHERE id = 1";
                execute_ignoring_error(&ctx, kind, library, first).await?;
                calls.record(format!("locked {library}"));
                let second = "UPDATE stock SET held = held + 1 WHERE id = 2";
                execute_ignoring_error(&ctx, kind, library, second).await?;
                Outcome::done()
            }
        });
        // InnoDB rolls back the transaction that has written less, which is the step's.
        let mut competing_transaction = db.begin().await;
        competing_transaction
            .execute(&format!("INSERT INTO effects VALUES {}", ["(1)"; 100].join(",")))
            .await;
        competing_transaction.execute("UPDATE stock SET held = 9 WHERE id = 2").await;
        let id = submit_job(&client, "order", library).await;
        fixture.calls.wait_for(&format!("locked {library}"), 1).await;
        competing_transaction.execute("UPDATE stock SET held = 9 WHERE id = 1").await;
        competing_transaction.rollback().await;

        let job = client.wait(id).await.unwrap();
        assert_eq!(job.state, State::Failed, "{library}");
        assert_contains(job.error.unwrap(), &["ended before the step did"]);
        assert_eq!(db.query_integers("SELECT held FROM stock").await, [0, 0]);
    }
}

async fn submit_in_and_signal_in_are_rejected(db: TestDb) {
    let (fixture, pool, engine) = start_engine(&db).await;
    let client = engine.client();
    let id = client.submit(build_job("order", "recipient").delay(MINUTE * 60)).await.unwrap().id;
    let mut results = Vec::new();
    macro_rules! call_with_sqlx {
        ($pool:expr, $statement:expr) => {{
            let mut transaction = $pool.begin().await.unwrap();
            drop(sqlx::raw_sql($statement).execute(&mut *transaction).await);
            results.push(client.submit_in(&mut transaction, build_job("order", 1)).await.err());
            results.push(client.signal_in(&mut transaction, id, Signal::new("paid")).await.err());
        }};
    }

    for statement in list_ending_statements(&db) {
        let transaction = pool.begin().await.unwrap();
        drop(transaction.execute_unprepared(statement).await);
        results.push(client.submit_in(&transaction, build_job("order", 1)).await.err());
        results.push(client.signal_in(&transaction, id, Signal::new("paid")).await.err());
        drop(transaction);
        match db.kind {
            DatabaseKind::Sqlite => call_with_sqlx!(pool.get_sqlite_connection_pool(), statement),
            DatabaseKind::Postgres => {
                call_with_sqlx!(pool.get_postgres_connection_pool(), statement)
            }
            _ => call_with_sqlx!(pool.get_mysql_connection_pool(), statement),
        }
    }

    for result in results {
        let is_rejected = matches!(&result, Some(Error::Invalid(text)) if text.contains("ended"));
        assert!(is_rejected, "{result:?}");
    }
    assert_eq!(client.list(&Filter::default(), None, 10).await.unwrap().jobs.len(), 1);
    assert!(client.get(id).await.unwrap().signals.is_empty());
    pool.execute_unprepared("INSERT INTO effects VALUES (1)").await.unwrap();
    assert_eq!(fixture.read_effects().await, [1]);
}

async fn nested_transactions_in_step_commit(db: TestDb) {
    let (fixture, _pool, engine) = start_engine(&db).await;
    fixture.stub_async("a", |ctx| async move {
        let failed = ctx.transaction().await?.begin().await?;
        failed.execute_unprepared("INSERT INTO effects VALUES (1)").await?;
        failed.execute_unprepared("INSERT INTO stock VALUES (1, 0)").await.unwrap_err();
        failed.rollback().await?;
        let committed = ctx.transaction().await?.begin().await?;
        committed.execute_unprepared("INSERT INTO effects VALUES (2)").await?;
        ctx.client().submit_in(&committed, build_job("order", 2).delay(MINUTE * 60)).await?;
        committed.commit().await?;
        Outcome::done()
    });
    let client = engine.client();

    wait_for_success(&client, submit_job(&client, "order", 1).await).await;

    assert_eq!(fixture.read_effects().await, [2]);
    assert!(!client.submit(build_job("order", 2)).await.unwrap().created);
}

async fn leaked_nested_transaction_releases_write_lock(db: TestDb) {
    let (fixture, _pool, engine) = start_engine(&db).await;
    fixture.stub_async("a", |ctx| async move {
        ctx.transaction().await?.execute_unprepared("INSERT INTO effects VALUES (1)").await?;
        std::mem::forget(ctx.transaction().await?.begin().await?);
        Outcome::done()
    });
    let client = engine.client();

    wait_for_success(&client, submit_job(&client, "order", 1).await).await;

    db.execute("INSERT INTO effects VALUES (2)").await;
    assert_eq!(fixture.read_effects().await, [1, 2]);
}
