//! Stored bulk actions.

use std::time::Duration;

use yyjob_common::{model::BulkMode, store::Store};
use yyjob_console::ModuleScope;
use yyjob_core::{
    Action, BulkAction, BulkConfirmation, BulkId, BulkState, Client, Database, Error, Filter,
    JobId, State, StepEffect,
};

use crate::support::*;

conformance!(
    action_changes_only_the_previewed_jobs,
    spread_restart_is_paced_followed_and_stopped_by_another_client,
    nodes_resume_an_abandoned_action_and_change_each_job_once,
    node_continues_a_dropped_resumable_action,
    expired_drafts_and_actions_are_purged,
    restricted_list_finds_an_action_behind_100_hidden_ones,
);
conformance!([sqlite] foreground_action_is_stoppable_and_never_resumed);

const HOUR: Duration = Duration::from_hours(1);

fn build_state_filter(state: State) -> Filter {
    Filter { state: Some(state), ..Filter::default() }
}

async fn start_engine(db: &TestDb) -> TestEngine {
    TestEngine::start_with_types(db, [build_saga("order", &["a", "fail"])]).await
}

async fn submit_failing_jobs(engine: &TestEngine, keys: std::ops::Range<usize>) -> Vec<JobId> {
    let submitted = engine.client.submit_all(keys.map(|key| build_job("order", key))).await;
    engine.kit.run_until_idle().await;
    submitted.unwrap().iter().map(|job| job.id).collect()
}

async fn submit_delayed_jobs(client: &Client, job_count: usize) {
    let jobs = (0..job_count).map(|key| build_job("order", key).delay(1000 * HOUR));
    client.submit_all(jobs).await.unwrap();
}

async fn wait_for_action(
    client: &Client,
    id: BulkId,
    predicate: impl Fn(&BulkAction) -> bool,
) -> BulkAction {
    wait_until(|| async { Some(client.get_bulk_action(id).await.unwrap()).filter(&predicate) })
        .await
}

async fn count_rows(db: &TestDb, table: &str) -> i64 {
    db.query_integers(&format!("SELECT COUNT(*) FROM yy_job_{table}")).await[0]
}

async fn action_changes_only_the_previewed_jobs(db: TestDb) {
    let engine = start_engine(&db).await;
    let client = &engine.client;
    // These jobs are older than the previewed ones, but fail after the preview.
    client.submit_all((10..30).map(|key| build_job("order", key).delay(MINUTE))).await.unwrap();
    let ids = submit_failing_jobs(&engine, 0..4).await;

    let failed = build_state_filter(State::Failed);
    let draft = client.preview_bulk_action(&failed, Action::close("alice")).await.unwrap();
    assert_eq!((draft.state, draft.matched.jobs), (BulkState::Draft, 4));
    let forecast = &draft.preview.as_ref().unwrap().jobs[0];
    assert_eq!((forecast.count, forecast.steps[0].effect), (4, StepEffect::NotRun));
    assert!(client.list_bulk_actions().await.unwrap().is_empty());

    engine.kit.advance(MINUTE).await;
    assert_eq!(engine.apply_action(ids[0], Action::restart("ops")).await.state, State::Failed);
    assert_eq!(client.count(&failed).await.unwrap().jobs, 24);
    for _ in 0..2 {
        let confirmation = BulkConfirmation::new("bob").note("obsolete".to_owned());
        client.start_bulk_action(draft.id, confirmation).await.unwrap();
    }

    let bulk = wait_for_action(client, draft.id, |bulk| bulk.state == BulkState::Finished).await;
    assert_eq!((bulk.applied, bulk.refused), (3, 1));
    assert_contains(bulk.first_refusal.unwrap(), &[&ids[0].to_string(), "has changed"]);
    assert_eq!(bulk.results.unwrap().states, [(State::Closed, 3)].into());
    assert_eq!(client.count(&failed).await.unwrap().jobs, 21);
    let audit = client.get(ids[1]).await.unwrap().audit;
    assert_eq!(
        (audit.len(), &*audit[0].by, audit[0].note.as_deref()),
        (1, "bob", Some("obsolete"))
    );
}

async fn spread_restart_is_paced_followed_and_stopped_by_another_client(db: TestDb) {
    let engine = start_engine(&db).await;
    submit_failing_jobs(&engine, 0..6).await;
    let failure = engine.client.failures().await.unwrap().groups[0].id;
    let filter = Filter { failure: Some(failure), ..Filter::default() };
    let restart = Action::restart("alice").spread_over(HOUR);
    let id = engine.client.preview_bulk_action(&filter, restart).await.unwrap().id;
    let started =
        engine.client.start_bulk_action(id, BulkConfirmation::new("alice")).await.unwrap();
    assert_eq!(started.spread_until, Some(engine.get_time_after(50 * MINUTE)));
    assert_eq!(started.failure_error.as_deref(), Some("out of stock"));

    let other = Client::connect(Database::from(&db.url).clock(engine.kit.clock().clone())).await;
    let other = other.unwrap();
    wait_for_action(&other, id, |bulk| bulk.applied == 1).await;
    engine.kit.run_until_idle().await;
    engine.calls.record("fixed");
    engine.kit.advance(10 * MINUTE).await;
    wait_for_action(&other, id, |bulk| bulk.applied == 2).await;
    engine.kit.run_until_idle().await;
    let bulk = other.get_bulk_action(id).await.unwrap();
    assert_eq!((bulk.state, bulk.count_remaining()), (BulkState::Running, 4));
    assert_eq!(bulk.results.unwrap().states, [(State::Failed, 1), (State::Succeeded, 1)].into());

    other.stop_bulk_action(id, "bob").await.unwrap();
    engine.kit.advance(HOUR).await;
    let bulk = engine.client.list_bulk_actions().await.unwrap().remove(0);
    assert_eq!((bulk.state, bulk.applied), (BulkState::Stopped, 2));
    assert_eq!(bulk.stopped_by.as_deref(), Some("bob"));
    assert_eq!(engine.client.stats().await.unwrap()[&State::Failed], 5);
}

async fn nodes_resume_an_abandoned_action_and_change_each_job_once(db: TestDb) {
    let clock = build_midnight_clock();
    let database = Database::from(&db.url).clock(clock.clone());
    let fixture = Fixture::new(&db);
    let mut nodes = Vec::new();
    for _ in 0..2 {
        let config = build_shop_config(1, [build_chain("order", &["a"])]);
        nodes.push(fixture.build_engine_on(database.clone(), config).start().await.unwrap());
    }
    let client = nodes[0].client();
    submit_delayed_jobs(&client, 1100).await;

    // A process that exits after the first batch.
    let store = Store::open(database).await.unwrap();
    let actions = store.bulk_actions();
    let id = actions.create_draft(&Filter::default(), &Action::close("ops")).await.unwrap();
    actions.start_draft(id, &BulkConfirmation::new("ops"), BulkMode::Background).await.unwrap();
    assert_eq!(actions.run_batch(id).await.unwrap().bulk.applied, 500);

    clock.advance(MINUTE);
    let bulk = wait_for_action(&client, id, |bulk| bulk.state == BulkState::Finished).await;
    assert_eq!((bulk.applied, bulk.refused), (1100, 0));
    assert_eq!(bulk.results.unwrap().states, [(State::Closed, 1100)].into());
    assert_eq!(count_rows(&db, "event").await, 1100);
}

async fn node_continues_a_dropped_resumable_action(db: TestDb) {
    let engine = start_engine(&db).await;
    let client = &engine.client;
    submit_delayed_jobs(client, 1001).await;
    let mut bulk =
        client.act_on_all(build_state_filter(State::Pending), Action::close("ops")).resumable();
    assert_eq!(bulk.next().await.unwrap().applied, 500);
    drop(bulk);

    let id = client.list_bulk_actions().await.unwrap()[0].id;
    engine.kit.clock().advance(MINUTE);
    let bulk = wait_for_action(client, id, |bulk| bulk.state == BulkState::Finished).await;
    assert_eq!((bulk.applied, bulk.refused), (1001, 0));
}

async fn expired_drafts_and_actions_are_purged(db: TestDb) {
    let engine = start_engine(&db).await;
    let client = &engine.client;
    submit_failing_jobs(&engine, 0..2).await;
    let failed = build_state_filter(State::Failed);
    let draft = client.preview_bulk_action(&failed, Action::skip("ops")).await.unwrap();
    client.act_on_all(failed, Action::close("ops")).run().await.unwrap();

    engine.kit.clock().advance(HOUR);
    let error = client.start_bulk_action(draft.id, BulkConfirmation::new("ops")).await.unwrap_err();
    assert_contains(error, &["has expired"]);
    for (duration, expected_count) in [(MINUTE, 1), (7 * 24 * HOUR, 0)] {
        engine.kit.clock().advance(duration);
        wait_until(|| async { (count_rows(&db, "bulk").await == expected_count).then_some(()) })
            .await;
        assert_eq!(count_rows(&db, "bulk_batch").await, expected_count);
    }
    assert!(matches!(client.get_bulk_action(draft.id).await, Err(Error::NotFound(_))));
}

async fn foreground_action_is_stoppable_and_never_resumed(db: TestDb) {
    let engine = start_engine(&db).await;
    let client = &engine.client;
    submit_delayed_jobs(client, 1001).await;
    let get_newest_id = async || client.list_bulk_actions().await.unwrap()[0].id;

    let mut stopped = client.act_on_all(build_state_filter(State::Pending), Action::close("ops"));
    stopped.next().await.unwrap();
    client.stop_bulk_action(get_newest_id().await, "bob").await.unwrap();
    assert_contains(stopped.next().await.unwrap_err(), &["stopped", "501 of 1001"]);

    client
        .act_on_all(build_state_filter(State::Pending), Action::close("ops"))
        .next()
        .await
        .unwrap();
    let started =
        client.start_bulk_action(get_newest_id().await, BulkConfirmation::new("bob")).await;
    assert_contains(started.unwrap_err(), &["only the process that called `act_on_all`"]);
    engine.kit.clock().advance(HOUR + MINUTE);
    let has_ended = |bulk: &BulkAction| bulk.state != BulkState::Running;
    let bulk = wait_for_action(client, get_newest_id().await, has_ended).await;
    assert_eq!((bulk.state, bulk.count_remaining()), (BulkState::Stopped, 1));
}

async fn close_one_job_in_bulk(client: &Client, key: usize) -> BulkId {
    client.submit(build_job("order", key).delay(HOUR)).await.unwrap();
    let filter = Filter { key: Some(key.to_string()), ..Filter::default() };
    let id = client.preview_bulk_action(&filter, Action::close("ops")).await.unwrap().id;
    client.start_bulk_action(id, BulkConfirmation::new("ops")).await.unwrap();
    wait_for_action(client, id, |bulk| bulk.state == BulkState::Finished).await.id
}

async fn restricted_list_finds_an_action_behind_100_hidden_ones(db: TestDb) {
    let engine = start_engine(&db).await;
    let restricted_client = engine.client.restrict_to(&ModuleScope::only(["shop"]));
    let id = close_one_job_in_bulk(&restricted_client, 0).await;
    engine.kit.advance(MINUTE).await;
    for key in 1..=100 {
        close_one_job_in_bulk(&engine.client, key).await;
    }

    assert_eq!(engine.client.list_bulk_actions().await.unwrap().len(), 100);
    let actions = restricted_client.list_bulk_actions().await.unwrap();
    assert_eq!(Vec::from_iter(actions.iter().map(|bulk| bulk.id)), [id]);
}
