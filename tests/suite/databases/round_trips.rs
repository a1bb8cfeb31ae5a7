//! The number of round trips of single operations, counted by a proxy.

use sea_orm::TransactionTrait;
use tokio::sync::mpsc;
use yyjob_core::{Engine, NewJob, Outcome, Submitted};

use crate::support::{proxy::Proxy, *};

conformance!(
    [mysql, mariadb, postgres]
    submit_takes_one_round_trip_or_two_with_a_key,
    submit_in_adds_one_round_trip,
    step_of_single_job_takes_two_round_trips,
    step_transaction_adds_one_round_trip_for_the_result,
);

/// Each count is the minimum of this many, which excludes first uses and background polls.
const SAMPLE_COUNT: usize = 15;

/// Returns the round trips of `submit`, which gets the sample's index and must return `created`.
async fn count_round_trips(
    proxy: &Proxy,
    created: bool,
    mut submit: impl AsyncFnMut(usize) -> yyjob_core::Result<Submitted>,
) -> usize {
    let mut counts = Vec::new();
    for index in 0..SAMPLE_COUNT {
        let previous_count = proxy.count_requests();
        assert_eq!(submit(index).await.unwrap().created, created);
        counts.push(proxy.count_requests() - previous_count);
    }
    counts.into_iter().min().unwrap()
}

/// Starts a node that has the job type `order` in its config, and runs no job.
async fn start_producer(db: &TestDb, url: &str) -> Engine {
    let config = build_shop_config(1, [build_chain("order", &["a"])]);
    Fixture::new(db).build_engine_on(url, config).modules([""; 0]).start().await.unwrap()
}

async fn submit_takes_one_round_trip_or_two_with_a_key(db: TestDb) {
    let proxy = Proxy::start_for(&db).await;
    let engine = start_producer(&db, &proxy.url).await;
    let client = engine.client();

    let submit_plain = async |_| client.submit(NewJob::new("shop", "order")).await;
    assert_eq!(count_round_trips(&proxy, true, submit_plain).await, 1);
    let submit_keyed =
        async |index: usize| client.submit(build_job("order", index).tag("a", "b")).await;
    assert_eq!(count_round_trips(&proxy, true, submit_keyed).await, 2);
    assert_eq!(count_round_trips(&proxy, false, submit_keyed).await, 3);
}

async fn submit_in_adds_one_round_trip(db: TestDb) {
    let engine = start_producer(&db, &db.url).await;
    let client = engine.client();
    let proxy = Proxy::start_for(&db).await;
    let options = db.through_proxy(&proxy).build_connect_options();
    let pool = sea_orm::Database::connect(options).await.unwrap();
    let transaction = pool.begin().await.unwrap();

    let submit =
        async |index: usize| client.submit_in(&transaction, build_job("order", index)).await;
    assert_eq!(count_round_trips(&proxy, true, submit).await, 1);
    // Without a statement cache, sqlx prepares the query for the key's owner each time.
    let expected_count = if db.is_pooled() { 3 } else { 2 };
    assert_eq!(count_round_trips(&proxy, false, submit).await, expected_count);

    transaction.commit().await.unwrap();
    for table in ["yy_job", "yy_job_key", "yy_job_live"] {
        let row_count = db.query_integers(&format!("SELECT COUNT(*) FROM {table}")).await;
        assert_eq!(row_count, [SAMPLE_COUNT as i64], "{table}");
    }
}

/// Returns the round trips from the start of one step of a job to the start of the next.
async fn count_step_round_trips(db: &TestDb, has_transaction: bool) -> usize {
    let proxy = std::sync::Arc::new(Proxy::start_for(db).await);
    let steps = Vec::from_iter((0..=SAMPLE_COUNT).map(|index| format!("step{index}")));
    let steps = Vec::from_iter(steps.iter().map(String::as_str));
    let config = build_shop_config(1, [build_chain("order", &steps)]);
    let mut builder = Engine::builder(&proxy.url).config(config);
    let (sender, mut receiver) = mpsc::unbounded_channel();
    for step in steps {
        let (proxy, sender) = (proxy.clone(), sender.clone());
        builder = builder.step_fn(step, move |ctx| {
            sender.send(proxy.count_requests()).unwrap();
            async move {
                if has_transaction {
                    ctx.transaction().await?;
                }
                Outcome::done()
            }
        });
    }
    let engine = builder.start().await.unwrap();
    submit_job(&engine.client(), "order", 1).await;
    let mut totals = Vec::new();
    while totals.len() <= SAMPLE_COUNT {
        totals.push(receiver.recv().await.unwrap());
    }
    engine.shutdown(MINUTE).await;
    totals.array_windows().map(|[before, after]| after - before).min().unwrap()
}

async fn step_of_single_job_takes_two_round_trips(db: TestDb) {
    assert_eq!(count_step_round_trips(&db, false).await, 2);
}

async fn step_transaction_adds_one_round_trip_for_the_result(db: TestDb) {
    // `BEGIN`, the marker, the result, `COMMIT` and the pool's ping precede the dispatcher's two.
    // Behind a pooler, the result's statement is also prepared.
    let max_count = if db.is_pooled() { 8 } else { 7 };
    let round_trip_count = count_step_round_trips(&db, true).await;
    assert!(round_trip_count <= max_count, "{round_trip_count} round trips");
}
