//! The tiberius transactions of callers and steps, on a real server.

use yyjob_common::driver::connect_tiberius;
use yyjob_core::{
    Engine, Error, Filter, Outcome, Signal, State, StepContext, StepResult, tiberius::Row,
};

use super::driver::{build_order, start_engine};
use crate::support::{app_transaction::execute_batch, *};

conformance!(
    [mssql]
    client_without_open_transaction_is_rejected,
    caller_session_options_have_no_effect_and_are_preserved,
    step_that_ends_its_transaction_commits_nothing,
    sea_orm_transaction_error_names_tiberius_alternative,
);

async fn client_without_open_transaction_is_rejected(db: TestDb) {
    let engine = start_engine(&db.url).await;
    let (client, mut connection) = (engine.client(), connect_tiberius(&db.url).await.unwrap());
    let id =
        client.submit(build_order().delay(std::time::Duration::from_secs(3600))).await.unwrap().id;

    let submit = client.submit_in(&mut connection, build_order()).await.unwrap_err();
    let signal = client.signal_in(&mut connection, id, Signal::new("paid")).await.unwrap_err();

    for error in [submit, signal] {
        assert!(
            matches!(&error, Error::Invalid(text) if text.contains("begin_transaction")),
            "{error}"
        );
    }
    assert_eq!(client.list(&Filter::default(), None, 10).await.unwrap().jobs.len(), 1);
    assert!(client.get(id).await.unwrap().signals.is_empty());
}

async fn caller_session_options_have_no_effect_and_are_preserved(db: TestDb) {
    let engine = start_engine(&db.url).await;
    let (client, mut connection) = (engine.client(), connect_tiberius(&db.url).await.unwrap());
    let read_options = |rows: Vec<Row>| rows[0].get::<i32, _>(0);
    execute_batch(&mut connection, "SET NOCOUNT ON; SET XACT_ABORT ON").await.unwrap();
    let before = read_options(execute_batch(&mut connection, "SELECT @@OPTIONS").await.unwrap());

    let mut concurrent = db.begin().await;
    let concurrent_job = concurrent.submit(&client, build_order().key("b")).await.unwrap();

    connection.begin_transaction().await.unwrap();
    let first = client.submit_in(&mut connection, build_order().key("a")).await.unwrap();
    let (again, ()) =
        tokio::join!(client.submit_in(&mut connection, build_order().key("b")), async {
            // A round trip that gives the submit time to block on the concurrent transaction's lock.
            db.execute("SELECT 1").await;
            concurrent.commit().await;
        });
    connection.commit_transaction().await.unwrap();

    let again = again.unwrap();
    assert_eq!((first.created, again.created, again.id), (true, false, concurrent_job.id));
    assert_eq!(
        read_options(execute_batch(&mut connection, "SELECT @@OPTIONS").await.unwrap()),
        before
    );
    assert_eq!(client.wait(first.id).await.unwrap().state, State::Succeeded);
}

/// Runs a job with the single `step` until it fails, and returns the error.
async fn run_failing_step<F>(db: &TestDb, step: fn(StepContext) -> F, payload: &str) -> String
where
    F: Future<Output = StepResult> + Send + 'static,
{
    let config = build_shop_config(1, [build_chain("order", &["a"]).retry_ladder([])]);
    let engine = Engine::builder(&db.url).config(config).step_fn("a", step).start().await.unwrap();
    let id = engine.client().submit(build_order().payload(payload)).await.unwrap().id;
    let job = engine.client().wait(id).await.unwrap();
    engine.shutdown(std::time::Duration::from_secs(5)).await;
    assert_eq!(job.state, State::Failed);
    job.steps[0].attempts[0].error.clone().unwrap()
}

async fn step_that_ends_its_transaction_commits_nothing(db: TestDb) {
    async fn write_around_statement(ctx: StepContext) -> StepResult {
        let mut transaction = ctx.tiberius_transaction().await?;
        transaction.execute("INSERT INTO stock VALUES (1)", &[]).await?;
        execute_batch(&mut transaction, &ctx.payload::<String>()?).await?;
        transaction.execute("INSERT INTO stock VALUES (2)", &[]).await?;
        Outcome::done()
    }
    db.execute("CREATE TABLE stock (held BIGINT)").await;

    for statement in ["COMMIT", "ROLLBACK"] {
        let error = run_failing_step(&db, write_around_statement, statement).await;

        assert!(error.contains("ended before the step did"), "{error}");
        assert_eq!(db.query_integers("SELECT held FROM stock").await, [0; 0]);
    }
}

async fn sea_orm_transaction_error_names_tiberius_alternative(db: TestDb) {
    async fn request_sea_orm(ctx: StepContext) -> StepResult {
        ctx.transaction().await?;
        Outcome::done()
    }

    assert!(
        run_failing_step(&db, request_sea_orm, "").await.contains("ctx.tiberius_transaction()")
    );
}
