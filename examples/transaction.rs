//! An order and its job commit together, and so do a step's writes and its success.

use yyjob_core::{
    Config, Engine, JobType, StepContext, StepRef,
    sea_orm::{ConnectionTrait, Database, DbBackend, Statement, TransactionTrait},
};

const CHECKOUT: JobType<i64> = JobType::new("shop", "checkout");
const RESERVE: StepRef = StepRef::new("reserve");

async fn reserve(ctx: &StepContext, quantity: i64) -> anyhow::Result<()> {
    let update = "UPDATE stock SET quantity = quantity - ?";
    let update = Statement::from_sql_and_values(DbBackend::Sqlite, update, [quantity.into()]);
    ctx.transaction().await?.execute_raw(update).await?;
    if ctx.attempt() == 1 {
        println!("attempt 1 took the stock and then failed, so its write is rolled back");
        anyhow::bail!("the warehouse did not answer");
    }
    println!("attempt {} took the stock and succeeded", ctx.attempt());
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Database::connect("sqlite::memory:").await?;
    db.execute_unprepared(
        "CREATE TABLE orders (quantity INTEGER);
         CREATE TABLE stock (quantity INTEGER);
         INSERT INTO stock VALUES (10)",
    )
    .await?;
    let config = Config::new().job(CHECKOUT, |job| job.step(RESERVE));
    let engine =
        Engine::builder(&db).config(config).bind(CHECKOUT, RESERVE, reserve).start().await?;
    let client = engine.client();

    let transaction = db.begin().await?;
    transaction.execute_unprepared("INSERT INTO orders VALUES (5)").await?;
    let job = client.submit_in(&transaction, CHECKOUT.new_job(&5)).await?;
    transaction.rollback().await?;
    println!(
        "the order for 5 was rolled back; its job exists: {}",
        client.get(job.id).await.is_ok()
    );

    let transaction = db.begin().await?;
    transaction.execute_unprepared("INSERT INTO orders VALUES (3)").await?;
    let job = client.submit_in(&transaction, CHECKOUT.new_job(&3)).await?;
    transaction.commit().await?;
    let state = client.wait(job.id).await?.state;
    println!("the order for 3 was committed; its job has {state}");

    let stock = Statement::from_string(DbBackend::Sqlite, "SELECT quantity FROM stock");
    for row in db.query_all_raw(stock).await? {
        println!("{} of 10 are left in stock", row.try_get_by_index::<i64>(0)?);
    }
    Ok(())
}
