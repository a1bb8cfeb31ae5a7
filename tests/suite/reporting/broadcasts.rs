//! A broadcast counts as one job, whatever its number of shards.

use yyjob_core::{
    Action, Client, Filter, NewJob, Outcome, State,
    config::{JobConfig, Route},
};

use crate::support::*;

conformance!(
    each_broadcast_is_counted_once,
    broadcast_with_failed_shards_is_counted_as_one_failure,
    bulk_restart_runs_each_shard_once,
    purge_of_shards_keeps_counts_exact,
);

fn build_types() -> [JobConfig; 2] {
    [build_saga("sweep", &["a"]).route(Route::Broadcast).shards(2), build_saga("order", &["b"])]
}

fn build_state_filter(state: State) -> Filter {
    Filter { state: Some(state), ..Filter::default() }
}

/// Asserts the succeeded and failed totals of both the throughput and the daily report.
async fn assert_totals(client: &Client, succeeded_count: u64, failed_count: u64) {
    let throughput = client.throughput(MINUTE * 60).await.unwrap();
    let throughput: Vec<_> = throughput.iter().map(|bucket| bucket.totals).collect();
    let days = client.daily_totals(2).await.unwrap();
    for totals in [throughput, days.iter().map(|day| day.totals).collect()] {
        assert_eq!(totals.iter().map(|totals| totals.succeeded).sum::<u64>(), succeeded_count);
        assert_eq!(totals.iter().map(|totals| totals.failed).sum::<u64>(), failed_count);
    }
}

async fn each_broadcast_is_counted_once(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, build_types()).await;
    let client = &engine.client;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(engine.run_job(NewJob::new("shop", "sweep")).await.id);
    }

    assert_eq!(engine.calls.count("a"), 6);
    assert_eq!(client.stats().await.unwrap()[&State::Succeeded], 3);
    assert_totals(client, 3, 0).await;
    let by_type = Filter { job: Some("sweep".into()), ..Filter::default() };
    for filter in [Filter::default(), build_state_filter(State::Succeeded), by_type] {
        assert_eq!(client.count(&filter).await.unwrap().jobs, 3, "{filter:?}");
        let mut after = None;
        for id in ids.iter().rev() {
            let page = client.list(&filter, after, 1).await.unwrap();
            assert_eq!(page.jobs.iter().map(|job| job.id).collect::<Vec<_>>(), [*id]);
            after = page.next;
        }
        assert_eq!(after, None);
    }
    let shards = engine.list_children(ids[0]).await;
    assert_eq!(shards.len(), 2);
    let by_id = Filter { id: Some(shards[0].id), ..Filter::default() };
    assert_eq!(client.count(&by_id).await.unwrap().jobs, 1);
}

async fn broadcast_with_failed_shards_is_counted_as_one_failure(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, build_types()).await;
    engine.stub_failure("a");
    let id = engine.run_job(NewJob::new("shop", "sweep")).await.id;
    assert_totals(&engine.client, 0, 1).await;

    let restart_failed = async || {
        let failed = build_state_filter(State::Failed);
        let bulk = engine.client.act_on_all(failed, Action::restart("ops"));
        assert_eq!(bulk.run().await.unwrap().applied, 2);
        engine.get_job(id).await.state
    };
    assert_eq!(restart_failed().await, State::Waiting);
    assert_totals(&engine.client, 0, 2).await;
    engine.stub("a", |_| Outcome::done());
    assert_eq!(restart_failed().await, State::Succeeded);
    assert_totals(&engine.client, 1, 2).await;
}

async fn bulk_restart_runs_each_shard_once(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, build_types()).await;
    engine.run_job(NewJob::new("shop", "sweep")).await;

    let succeeded = build_state_filter(State::Succeeded);
    let progress = engine.client.act_on_all(succeeded, Action::restart("ops")).run().await.unwrap();
    engine.kit.run_until_idle().await;

    assert_eq!((progress.applied, engine.calls.count("a")), (1, 4));
    assert_eq!(engine.client.stats().await.unwrap()[&State::Succeeded], 1);
}

async fn purge_of_shards_keeps_counts_exact(db: TestDb) {
    let config = build_shop_config(4, build_types()).retention(MINUTE * 60);
    let engine = TestEngine::start(&db, config).await;
    let id = engine.run_job(NewJob::new("shop", "sweep")).await.id;
    let shard_id = engine.list_children(id).await[1].id;

    wait_until(|| async {
        engine.kit.advance(MINUTE * 10).await;
        engine.client.get(shard_id).await.err()
    })
    .await;

    engine.run_job(build_job("order", 1)).await;
    assert_eq!(engine.client.stats().await.unwrap()[&State::Succeeded], 1);
}
