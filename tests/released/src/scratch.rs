//! A temporary database.

use tokio::runtime::Runtime;
use yyjob_common::driver::connect_tiberius;
use yyjob_core::sea_orm::{ConnectionTrait, Database};

/// Calls `run` with the URL of a new database on `server_url`, or of a new SQLite file without one.
pub fn run_on_scratch_database(
    server_url: Option<&str>,
    run: impl FnOnce(&str) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let Some(server_url) = server_url else {
        let directory = tempfile::tempdir()?;
        return run(&format!("sqlite:{}?mode=rwc", directory.path().join("jobs.db").display()));
    };
    let name = format!("yyjob_released_{}", std::process::id());
    let mut url = url::Url::parse(server_url)?;
    url.set_path(&name);
    let runtime = Runtime::new()?;
    runtime.block_on(execute_sql(server_url, &format!("CREATE DATABASE {name}")))?;
    let result = run(url.as_str());
    let dropped = runtime.block_on(execute_sql(server_url, &format!("DROP DATABASE {name}")));
    result.and(dropped)
}

async fn execute_sql(url: &str, sql: &str) -> anyhow::Result<()> {
    if url.starts_with("mssql:") {
        connect_tiberius(url).await?.simple_query(sql).await?.into_results().await?;
    } else {
        Database::connect(url).await?.execute_unprepared(sql).await?;
    }
    Ok(())
}
