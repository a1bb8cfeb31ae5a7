//! Text is stored and read exactly, whatever the character set of a MySQL connection.

use sea_orm::{DatabaseConnection, TransactionTrait};
use yyjob_core::{Database, Outcome, Signal, State};

use super::application_pool::query_text;
use crate::support::*;

conformance!([mysql, mariadb] text_is_exact_with_url_charset, text_is_exact_on_application_pool);

const TEXT: &str = "订单 🧾 café?";
const OPTIONS: [&str; 3] =
    ["charset=utf8", "charset=latin1", "charset=gbk&collation=gbk_chinese_ci"];

/// Writes `TEXT` on yyjob's connections, in step transactions and in the transactions of `pool`.
/// A signal and a serial lock handover each read a job in such a transaction, and rewrite it.
async fn assert_text_is_exact(db: &TestDb, database: Database, pool: &DatabaseConnection) {
    let fixture = Fixture::new(db);
    fixture.stub_async("a", |ctx| async move {
        ctx.transaction().await?;
        if ctx.key() == Some("parent") {
            ctx.spawn(build_job("order", format!("child {TEXT}")).payload(&TEXT));
        }
        Outcome::output(&(ctx.payload::<String>()?, TEXT))
    });
    fixture.stub_async("b", |ctx| async move {
        let signal: String = ctx.wait_for("paid")?;
        ctx.transaction().await?;
        Outcome::output(&signal)
    });
    let job_types = [build_chain("order", &["a"]), build_chain("payment", &["b"])];
    let engine = fixture.build_engine_on(database, build_shop_config(2, job_types));
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let transaction = pool.begin().await.unwrap();
    let orders =
        ["parent", TEXT].map(|key| build_job("order", key).payload(&TEXT).serial_key(TEXT));
    let orders = client.submit_all_in(&transaction, orders).await.unwrap();
    transaction.commit().await.unwrap();
    let payment = build_job("payment", TEXT).payload(&TEXT).serial_key(format!("payment {TEXT}"));
    let payment = client.submit(payment).await.unwrap().id;
    wait_for_job(&client, payment, |job| job.state == State::Waiting).await;
    let transaction = pool.begin().await.unwrap();
    client.signal_in(&transaction, payment, Signal::new("paid").payload(&TEXT)).await.unwrap();
    transaction.commit().await.unwrap();

    let json = format!("\"{TEXT}\"");
    for (submitted, key) in orders.iter().zip(["parent", TEXT]) {
        let job = wait_for_success(&client, submitted.id).await;
        assert_eq!((job.key.as_deref(), job.serial_key.as_deref()), (Some(key), Some(TEXT)));
        assert_eq!(job.payload.as_str(), json);
        assert_eq!(job.steps[0].output.as_ref().unwrap().as_str(), format!("[{json},{json}]"));
    }
    let child = yyjob_core::Target::key("shop", "order", format!("child {TEXT}"));
    assert_eq!(client.get(child).await.unwrap().payload.as_str(), json);
    let payment = wait_for_success(&client, payment).await;
    assert_eq!(payment.serial_key, Some(format!("payment {TEXT}")));
    assert_eq!(payment.steps[0].output.as_ref().unwrap().as_str(), json);
    engine.shutdown(MINUTE).await;
}

async fn text_is_exact_with_url_charset(db: TestDb) {
    let pool = sea_orm::Database::connect(&db.url).await.unwrap();
    for (index, options) in OPTIONS.iter().enumerate() {
        let database = Database::from(format!("{}?{options}", db.url));
        assert_text_is_exact(&db, database.prefix(format!("jobs{index}")), &pool).await;
    }
}

async fn text_is_exact_on_application_pool(db: TestDb) {
    for (index, options) in OPTIONS.iter().enumerate() {
        let mut options = sea_orm::ConnectOptions::new(format!("{}?{options}", db.url));
        options.max_connections(1);
        let pool = sea_orm::Database::connect(options).await.unwrap();
        let sql = "SELECT CONCAT_WS(' ', @@character_set_client, @@character_set_results, \
                   @@collation_connection, @@lock_wait_timeout)";
        let settings = query_text(&pool, sql).await;

        assert_text_is_exact(&db, Database::from(&pool).prefix(format!("jobs{index}")), &pool)
            .await;

        assert_eq!(query_text(&pool, sql).await, settings);
    }
}
