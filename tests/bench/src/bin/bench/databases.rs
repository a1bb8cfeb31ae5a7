//! A new, empty database for each run.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use yyjob_core::sea_orm::{self, ConnectionTrait};

use crate::proxy::Proxy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DatabaseKind {
    Sqlite,
    Mysql,
    Postgres,
}

/// The network between a program and its database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Loopback,
    /// A proxy adds 1 ms to each round trip.
    Remote,
}

pub struct TempDatabase {
    pub url: String,
    pub directory: TempDir,
    /// The server URL and the `DROP DATABASE` statement.
    cleanup: Option<(String, String)>,
}

impl TempDatabase {
    pub async fn new(kind: DatabaseKind) -> Result<Self> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let directory = TempDir::new()?;
        if kind == DatabaseKind::Sqlite {
            let url = format!("sqlite://{}", directory.path().join("jobs.db").display());
            return Ok(Self { url, directory, cleanup: None });
        }
        let variable = format!("YYJOB_TEST_{kind:?}_URL").to_uppercase();
        let server_url = std::env::var(&variable).context(variable)?;
        let name = format!("yyjob_bench_{}_{}", std::process::id(), NEXT_ID.fetch_add(1, Relaxed));
        execute_statement(&server_url, &format!("CREATE DATABASE {name}")).await?;
        let mut url = url::Url::parse(&server_url)?;
        url.set_path(&name);
        let force = if kind == DatabaseKind::Postgres { " WITH (FORCE)" } else { "" };
        Ok(Self {
            url: url.into(),
            directory,
            cleanup: Some((server_url, format!("DROP DATABASE {name}{force}"))),
        })
    }

    /// Creates a database whose `url` goes over `link`.
    pub async fn with_link(kind: DatabaseKind, link: Link) -> Result<Self> {
        let mut database = Self::new(kind).await?;
        if link == Link::Remote {
            database.url = Proxy::start(&database.url, Duration::from_millis(1))?.url;
        }
        Ok(database)
    }

    /// Drops the database, so that its vacuum or purge does not run during the next measurement.
    pub async fn remove(self) -> Result<()> {
        match &self.cleanup {
            Some((server_url, statement)) => execute_statement(server_url, statement).await,
            None => Ok(()),
        }
    }
}

pub async fn execute_statement(url: &str, statement: &str) -> Result<()> {
    let connection = sea_orm::Database::connect(url).await?;
    connection.execute_unprepared(statement).await?;
    Ok(connection.close().await?)
}

/// Returns the path of the executable `name` in this executable's directory.
pub fn get_sibling_executable(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}
