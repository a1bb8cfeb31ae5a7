//! Database setup: schema scripts, account privileges, sqlx pools and sea-orm options.

use std::{path::PathBuf, time::Duration};

use sea_orm::TransactionTrait;
use yyjob_core::{
    Client, Database, Engine, EngineBuilder, Error, Filter, NewJob, Outcome, SchemaVersion, State,
    StepContext, StepResult, schema_script, schema_upgrade_script,
};

use super::migrations::get_dialect_name;
use crate::support::*;

conformance!(uncommitted_job_is_invisible_and_blocks_no_reads);
conformance!([sqlite] database_created_from_script_runs_jobs);
conformance!([mysql, mariadb, postgres, mssql] account_without_ddl_privileges_runs_jobs);
conformance!([sqlite, mysql, mariadb, postgres] engine_runs_on_sqlx_pool_and_transactions);
// sea-orm sets the search path in the session, which a pooler does not keep.
conformance!([postgres_direct] tables_are_created_in_sea_orm_search_path);

fn get_script_path(name: &str) -> PathBuf {
    PathBuf::from(format!("{}/../doc/db/{name}.sql", env!("CARGO_MANIFEST_DIR")))
}

fn read_script(db: &TestDb) -> String {
    std::fs::read_to_string(get_script_path(&get_dialect_name(db))).unwrap()
}

fn build_engine(database: impl Into<Database>) -> EngineBuilder {
    let order = build_chain("order", &["a", "b"]).retry_ladder([]).max_concurrency(4);
    let engine = Engine::builder(database).config(build_shop_config(4, [order]));
    CallLog::default().register_steps(engine, &["b"])
}

async fn start_engine(database: impl Into<Database>) -> Engine {
    CallLog::default().register_steps(build_engine(database), &["a"]).start().await.unwrap()
}

fn build_order() -> NewJob {
    NewJob::new("shop", "order")
}

async fn run_order(client: &Client) {
    let id = client.submit(build_order().key("k").serial_key("line")).await.unwrap().id;
    assert_eq!(client.wait(id).await.unwrap().state, State::Succeeded);
}

#[test]
fn schema_scripts_are_up_to_date() {
    let scripts = ["sqlite", "mysql", "postgres", "mssql"].into_iter().flat_map(|database| {
        let upgrade = schema_upgrade_script(database, "yy_job", SchemaVersion::V1).unwrap();
        let create = schema_script(database, "yy_job").unwrap();
        [(database.to_owned(), create), (format!("{database}-from-1"), upgrade)]
    });
    for (name, script) in scripts {
        let path = get_script_path(&name);
        if std::env::var_os("YYJOB_REWRITE_SCRIPTS").is_some() {
            std::fs::write(&path, &script).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap().lines().eq(script.lines()),
            "doc/db/{name}.sql is stale: run this test with YYJOB_REWRITE_SCRIPTS=1"
        );
    }
}

async fn database_created_from_script_runs_jobs(db: TestDb) {
    db.execute(&read_script(&db)).await;
    run_order(&start_engine(&db.url).await.client()).await;
}

async fn account_without_ddl_privileges_runs_jobs(db: TestDb) {
    let mut url = url::Url::parse(&db.url).unwrap();
    let (user, password) =
        (format!("app_{}", fastrand::u32(..)), format!("Pw_{}", fastrand::u64(..)));
    let (database, privileges) = (url.path()[1..].to_owned(), "SELECT, INSERT, UPDATE, DELETE");
    url.set_username(&user).unwrap();
    url.set_password(Some(&password)).unwrap();
    let (create, grant, remove) = match db.kind {
        DatabaseKind::Postgres => (
            format!(
                "CREATE USER {user} PASSWORD '{password}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC"
            ),
            format!("GRANT {privileges} ON ALL TABLES IN SCHEMA public TO {user}"),
            format!("DROP OWNED BY {user}; DROP USER {user}"),
        ),
        DatabaseKind::Mssql => (
            format!(
                "CREATE LOGIN {user} WITH PASSWORD = '{password}'; CREATE USER {user} FOR LOGIN {user}"
            ),
            format!("GRANT {privileges} ON SCHEMA::dbo TO {user}"),
            format!("REVOKE {privileges} ON SCHEMA::dbo FROM {user}; DROP USER {user}"),
        ),
        _ => (
            format!(
                "CREATE USER {user} IDENTIFIED BY '{password}'; GRANT SELECT ON {database}.* TO {user}"
            ),
            format!("GRANT {privileges} ON {database}.* TO {user}"),
            format!("DROP USER {user}"),
        ),
    };
    db.execute(&create).await;

    let error = Client::connect(url.as_str()).await.unwrap_err();
    assert!(matches!(&error, Error::Schema(text) if text.contains("yyjob schema")), "{error}");

    db.execute(&read_script(&db)).await;
    db.execute(&grant).await;
    let engine = start_engine(url.as_str()).await;
    run_order(&engine.client()).await;
    engine.shutdown(Duration::from_secs(5)).await;
    db.execute(&remove).await;
    if db.kind == DatabaseKind::Mssql {
        // A login cannot be dropped until the server has seen its last connection close.
        let drop = format!("DROP LOGIN {user}");
        wait_until(|| async { app_transaction::execute(&db.url, &drop).await.ok() }).await;
    }
}

/// On SQL Server, a locking read would block on the open transaction indefinitely.
async fn uncommitted_job_is_invisible_and_blocks_no_reads(db: TestDb) {
    let engine = start_engine(&db.url).await;
    let (client, mut transaction) = (engine.client(), db.begin().await);
    let id = transaction.submit(&client, build_order().key("open")).await.unwrap().id;

    for target in [id.into(), yyjob_core::Target::key("shop", "order", "open")] {
        assert!(matches!(client.get(target).await, Err(Error::NotFound(_))));
    }
    assert!(client.list(&Filter::default(), None, 10).await.unwrap().jobs.is_empty());
    assert_eq!(client.stats().await.unwrap().values().sum::<u64>(), 0);
    if db.kind != DatabaseKind::Sqlite {
        run_order(&client).await;
    }

    transaction.commit().await;
    assert_eq!(client.wait(id).await.unwrap().state, State::Succeeded);
}

async fn engine_runs_on_sqlx_pool_and_transactions(db: TestDb) {
    macro_rules! start_and_submit {
        ($database:ty, $pool:expr) => {{
            async fn reserve_stock(ctx: StepContext) -> StepResult {
                let mut transaction = ctx.sqlx_transaction::<$database>().await?;
                sqlx::query("INSERT INTO stock VALUES (1)").execute(&mut **transaction).await?;
                let later = build_order().key(format!("from {}", ctx.key().unwrap_or_default()));
                ctx.client()
                    .submit_in(&mut *transaction, later.delay(Duration::from_secs(3600)))
                    .await?;
                if ctx.key() == Some("fails") { Err("no".into()) } else { Outcome::done() }
            }
            let pool = $pool.clone();
            let engine = build_engine(&pool).step_fn("a", reserve_stock).start().await.unwrap();
            let client = engine.client();
            let mut transaction = pool.begin().await.unwrap();
            client.submit_in(&mut transaction, build_order().key("rolled back")).await.unwrap();
            transaction.rollback().await.unwrap();
            let mut transaction = pool.begin().await.unwrap();
            let both = ["fails", "succeeds"].map(|key| build_order().key(key));
            let submitted = client.submit_all_in(&mut transaction, both).await.unwrap();
            transaction.commit().await.unwrap();
            (engine, submitted)
        }};
    }
    db.execute("CREATE TABLE stock (held BIGINT)").await;
    let connection = sea_orm::Database::connect(db.build_connect_options()).await.unwrap();

    let (engine, submitted) = match db.kind {
        DatabaseKind::Sqlite => {
            start_and_submit!(sqlx::Sqlite, connection.get_sqlite_connection_pool())
        }
        DatabaseKind::Postgres => {
            start_and_submit!(sqlx::Postgres, connection.get_postgres_connection_pool())
        }
        _ => start_and_submit!(sqlx::MySql, connection.get_mysql_connection_pool()),
    };

    let client = engine.client();
    assert_eq!(client.wait(submitted[0].id).await.unwrap().state, State::Failed);
    assert_eq!(client.wait(submitted[1].id).await.unwrap().state, State::Succeeded);
    assert_eq!(db.query_integers("SELECT held FROM stock").await, [1]);
    let page = client.list(&Filter::default(), None, 10).await.unwrap();
    let mut keys: Vec<_> = page.jobs.into_iter().filter_map(|job| job.key).collect();
    keys.sort();
    assert_eq!(keys, ["fails", "from succeeds", "succeeds"]);
}

async fn tables_are_created_in_sea_orm_search_path(db: TestDb) {
    db.execute("CREATE SCHEMA billing").await;
    let mut options = db.build_connect_options();
    options.set_schema_search_path("billing");
    let connection = sea_orm::Database::connect(options).await.unwrap();
    let engine = start_engine(&connection).await;
    let (client, transaction) = (engine.client(), connection.begin().await.unwrap());

    let id = client.submit_in(&transaction, build_order()).await.unwrap().id;
    transaction.commit().await.unwrap();

    assert_eq!(client.wait(id).await.unwrap().state, State::Succeeded);
    assert_eq!(db.query_integers("SELECT COUNT(*) FROM billing.yy_job").await, [1]);
    assert_eq!(
        db.query_integers("SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'").await,
        [0]
    );
}
