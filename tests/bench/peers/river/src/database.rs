//! The code that differs between PostgreSQL and SQLite.

use bench_harness::Result;
use riverqueue::database::{begin_postgres, begin_sqlite_write};
use riverqueue::migrate::{PostgresMigrator, SqliteMigrator};
use riverqueue::sqlx::postgres::PgPoolOptions;
use riverqueue::sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};
use riverqueue::sqlx::{self, PgPool, SqlitePool};
use riverqueue::{Client, ClientBuilder, WorkContext};

#[derive(Clone)]
pub enum Database {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

/// Expands `$body` once for each database, with its pool and its `begin` function.
macro_rules! with_pool {
    ($database:expr, |$pool:ident, $begin:pat_param| $body:expr) => {
        match $database {
            Database::Postgres($pool) => {
                let $begin = begin_postgres;
                $body
            }
            Database::Sqlite($pool) => {
                let $begin = begin_sqlite_write;
                $body
            }
        }
    };
}

impl Database {
    pub async fn open(url: &str) -> Result<Self> {
        let database = if url.starts_with("sqlite:") {
            Self::open_sqlite(url).await?
        } else {
            Self::open_postgres(url).await?
        };
        database.execute("CREATE TABLE orders (payload TEXT NOT NULL)").await?;
        Ok(database)
    }

    async fn open_postgres(url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new()
            .max_connections(10)
            .test_before_acquire(false)
            .connect(url)
            .await?;
        PostgresMigrator::new(pool.clone()).migrate_up().await?;
        Ok(Self::Postgres(pool))
    }

    async fn open_sqlite(url: &str) -> Result<Self> {
        let options = url
            .parse::<SqliteConnectOptions>()?
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        // Queueing for one connection beats SQLite's sleeping wait for the write lock.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .connect_with(options)
            .await?;
        SqliteMigrator::new(pool.clone()).migrate_up().await?;
        Ok(Self::Sqlite(pool))
    }

    pub fn client_builder(&self) -> ClientBuilder {
        with_pool!(self, |pool, _| Client::builder(pool.clone()))
    }

    pub async fn execute(&self, sql: &'static str) -> Result {
        with_pool!(self, |pool, _| {
            sqlx::query(sql).execute(pool).await?;
        });
        Ok(())
    }

    pub async fn count(&self, sql: &'static str) -> Result<u64> {
        let count: i64 =
            with_pool!(self, |pool, _| sqlx::query_scalar(sql).fetch_one(pool).await?);
        Ok(count.try_into()?)
    }

    pub async fn commit_step(&self, context: &WorkContext) -> Result {
        with_pool!(self, |pool, begin| {
            let mut transaction = begin(pool).await?;
            context.resumable_set_step_tx(&mut transaction).await?;
            Ok(transaction.commit().await?)
        })
    }

    pub async fn insert_and_complete(&self, context: &WorkContext, payload: &str) -> Result {
        with_pool!(self, |pool, begin| {
            let mut transaction = begin(pool).await?;
            sqlx::query("INSERT INTO orders (payload) VALUES ($1)")
                .bind(payload)
                .execute(&mut *transaction)
                .await?;
            context.job_complete_tx(&mut transaction).await?;
            Ok(transaction.commit().await?)
        })
    }
}
