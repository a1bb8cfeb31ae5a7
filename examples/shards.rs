//! Shards a table's rows over three processes. One is killed, and its shard resumes on another
//! from the progress that it saved.

use std::{
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;
use yyjob_core::{
    Client, Config, Engine, JobType, Shard, StepContext, StepRef,
    config::Route,
    sqlx::{self, SqlitePool},
};

const ROW_COUNT: i64 = 90;
const BILLING: JobType<()> = JobType::new("shop", "billing");
const BILL: StepRef = StepRef::new("bill");

struct App {
    db: SqlitePool,
    node: String,
}

/// Bills the customers of one shard, in the order of their ids.
async fn bill(ctx: &StepContext, (): ()) -> Result<()> {
    let App { db, node } = ctx.get_state()?;
    let Shard { index, total } = ctx.shard();
    let mut last_id: i64 = ctx.progress().await?.unwrap_or(0);
    println!("{node} takes shard {index} of {total}, after row {last_id}");
    let select_next = "SELECT MIN(id) FROM customer WHERE id > ? AND id % ? = ?";
    while let Some(id) =
        sqlx::query_scalar(select_next).bind(last_id).bind(total).bind(index).fetch_one(db).await?
    {
        sleep(Duration::from_millis(50)).await;
        // A crash before the save repeats this one row, so the write must be idempotent.
        let bill = sqlx::query("UPDATE customer SET billed_by = ? WHERE id = ?");
        bill.bind(node).bind(id).execute(db).await?;
        last_id = id;
        ctx.save_progress(&last_id).await?;
    }
    Ok(())
}

async fn run_node(url: &str, name: String) -> Result<()> {
    let config = Config::new().node_timeout(Duration::from_secs(3));
    let db = SqlitePool::connect(url).await?;
    let _engine = Engine::builder(url)
        .config(config.job(BILLING, |job| job.route(Route::Broadcast).step(BILL)))
        .node_name(&name)
        .state(App { db, node: name })
        .bind(BILLING, BILL, bill)
        .start()
        .await?;
    // Stdin closes when the parent process exits.
    tokio::task::spawn_blocking(|| std::io::stdin().lines().count()).await?;
    Ok(())
}

fn start_node(url: &str, name: &str) -> Result<Child> {
    Ok(Command::new(std::env::current_exe()?).args([url, name]).stdin(Stdio::piped()).spawn()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    if let [_, url, name] = &std::env::args().collect::<Vec<_>>()[..] {
        return run_node(url, name.clone()).await;
    }
    let directory = tempfile::tempdir()?;
    let url = format!("sqlite:{}", directory.path().join("shop.db").display());
    let client = Client::connect(&url).await?;
    let db = SqlitePool::connect(&url).await?;
    sqlx::query("CREATE TABLE customer (id INTEGER PRIMARY KEY, billed_by TEXT)")
        .execute(&db)
        .await?;
    for id in 1..=ROW_COUNT {
        sqlx::query("INSERT INTO customer (id) VALUES (?)").bind(id).execute(&db).await?;
    }

    let mut nodes = ["a", "b", "c"]
        .map(|name| start_node(&url, name))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    while client.nodes().await?.len() < nodes.len() {
        sleep(Duration::from_millis(20)).await;
    }
    let job_id = client.submit(BILLING.new_job(&())).await?.id;

    let count_billed_by_c = "SELECT COUNT(*) FROM customer WHERE billed_by = 'c'";
    while sqlx::query_scalar::<_, i64>(count_billed_by_c).fetch_one(&db).await? < 10 {
        sleep(Duration::from_millis(20)).await;
    }
    nodes.last_mut().context("there is no node")?.kill()?;
    println!("c is killed");

    println!("the run has {}", client.wait(job_id).await?.state);
    let totals = "SELECT billed_by, COUNT(*) FROM customer WHERE billed_by NOT NULL GROUP BY 1";
    let totals: Vec<(String, i64)> = sqlx::query_as(totals).fetch_all(&db).await?;
    for (node, row_count) in &totals {
        println!("{node} billed {row_count} rows");
    }
    ensure!(
        totals.iter().map(|(_, row_count)| row_count).sum::<i64>() == ROW_COUNT,
        "some rows were left out"
    );
    for node in &mut nodes {
        node.wait()?;
    }
    Ok(())
}
