//! On SQL Server: an order and its job are stored together, and a step commits its own write.
//!
//! `YYJOB_DB` is an ADO.NET connection string, such as
//! `Server=localhost,1433;Database=shop;User Id=app;Password=...`. Run it with
//! `cargo run --example sql_server --features mssql`.

use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpStream;
use tokio_util::compat::TokioAsyncWriteCompatExt;
use yyjob_core::{Config, Engine, JobType, StepContext, StepRef, tiberius};

const CHECKOUT: JobType<i64> = JobType::new("orders", "checkout");
const CHARGE: StepRef = StepRef::new("charge");

/// The update commits together with the step's success, so a retry never applies it twice.
async fn charge(ctx: &StepContext, order: i64) -> anyhow::Result<()> {
    let mut transaction = ctx.tiberius_transaction().await?;
    let charge = "UPDATE example_orders SET charges = charges + 1 WHERE id = @P1";
    transaction.execute(charge, &[&order]).await?;
    if ctx.attempt() == 1 {
        println!("attempt 1 charged order {order}, and then failed");
        anyhow::bail!("the receipt printer is out of paper");
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let connection_string =
        std::env::var("YYJOB_DB").context("set YYJOB_DB to a connection string")?;
    let config = tiberius::Config::from_ado_string(&connection_string)?;
    let engine = Engine::builder(config.clone())
        .config(Config::new().job(CHECKOUT, |job| job.step(CHARGE)))
        .bind(CHECKOUT, CHARGE, charge)
        .start()
        .await?;
    let jobs = engine.client();

    // The service's own connection.
    let socket = TcpStream::connect(config.get_addr()).await?;
    let mut client = tiberius::Client::connect(config, socket.compat_write()).await?;
    let create = "IF OBJECT_ID('example_orders') IS NULL \
                  CREATE TABLE example_orders (id BIGINT IDENTITY PRIMARY KEY, charges INT)";
    client.execute(create, &[]).await?;

    client.begin_transaction().await?;
    let insert = "INSERT INTO example_orders (charges) OUTPUT inserted.id VALUES (0)";
    let row = client.query(insert, &[]).await?.into_row().await?;
    let order: i64 = row.and_then(|row| row.get(0)).context("the order has no id")?;
    let job = jobs.submit_in(&mut client, CHECKOUT.new_job(&order)).await?;
    client.commit_transaction().await?;

    let job = jobs.wait(job.id).await?;
    let select = "SELECT charges FROM example_orders WHERE id = @P1";
    let row = client.query(select, &[&order]).await?.into_row().await?;
    let charges: i32 = row.and_then(|row| row.get(0)).context("the order is gone")?;
    println!("the job {}; charges of order {order}: {charges}", job.state);
    engine.shutdown(Duration::from_secs(5)).await;
    Ok(())
}
