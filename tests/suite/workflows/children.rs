//! Jobs that submit other jobs: children with a join, and follow-ups.

use yyjob_common::store::Store;
use yyjob_core::{
    Action, Config, Job, JobId, NewJob, Outcome, Reason, Signal, State, StepContext, StepResult,
};

use super::wait_for_van;
use crate::support::*;

conformance!(
    next_step_reads_results_of_all_children,
    children_are_created_only_if_step_succeeds,
    failed_child_blocks_parent_until_child_ends,
    closing_parent_closes_unfinished_descendants,
    parent_compensation_cascades_at_spawning_step,
    parent_compensation_includes_children_closed_by_cascade,
    failed_child_undo_blocks_parent,
    child_ending_as_compensation_starts_does_not_resume_parent_early,
    skipping_waiting_parent_leaves_children_running,
    restarting_waiting_parent_replaces_children,
    follow_up_is_submitted_once_with_same_payload,
    client_connected_before_publish_submits_follow_ups,
    three_nodes_join_once_when_last_children_end_concurrently,
    parent_resumes_once_after_crash_as_last_children_end,
);

fn build_config(workers: usize) -> Config {
    let order = build_saga("order", &["ship/unship", "bill/unbill"]);
    let bundle = build_saga("bundle", &["pack/unpack"]);
    build_shop_config(workers, [order, bundle, build_saga("parcel", &["post/recall"])])
}

fn build_spawn_stub(
    code: &'static str,
    keys: &'static [&'static str],
) -> impl Fn(&StepContext) -> StepResult {
    move |ctx| {
        for key in keys {
            ctx.spawn(build_job(code, key));
        }
        Outcome::output("label")
    }
}

/// Stubs the step `bill` to output the key, state and output of each child.
fn stub_child_summary(fixture: &Fixture) {
    fixture.stub_async("bill", |ctx| async move {
        let children = ctx.children("ship").await?.into_iter().map(|child| {
            let output = child.output.map_or(Ok(String::new()), |output| output.to()).unwrap();
            format!("{}:{}:{output}", child.key.unwrap_or_default(), child.state)
        });
        Outcome::output(&children.collect::<Vec<_>>().join(" "))
    });
}

fn get_child_summary(order: &Job) -> String {
    order.steps[1].output.as_ref().expect("the second step has run").to().unwrap()
}

async fn start_engine(db: &TestDb, parcels: &'static [&'static str]) -> TestEngine {
    let engine = TestEngine::start(db, build_config(1)).await;
    engine.stub("ship", build_spawn_stub("parcel", parcels));
    stub_child_summary(&engine);
    engine
}

async fn get_child_states(engine: &TestEngine, parent: JobId) -> Vec<State> {
    engine.list_children(parent).await.iter().map(|child| child.state).collect()
}

async fn next_step_reads_results_of_all_children(db: TestDb) {
    let engine = start_engine(&db, &["a", "b"]).await;
    engine.stub("post a", wait_for_van);

    let order = engine.run_job(build_job("order", 1)).await;
    assert_eq!((order.state, order.has_children), (State::Waiting, true));
    assert_eq!(order.reason, Some(Reason::Children { open: 1, failed: None }));
    let first = &engine.list_children(order.id).await[0];
    assert_eq!(first.parent, Some(order.id));

    engine.clear_stub("post a");
    engine.send_signal(first.id, Signal::new("van")).await;
    assert_eq!(
        get_child_summary(&engine.get_job(order.id).await),
        "a:succeeded:post b:succeeded:post"
    );
}

async fn children_are_created_only_if_step_succeeds(db: TestDb) {
    let engine = start_engine(&db, &[]).await;
    engine.stub("ship failing", |ctx| {
        build_spawn_stub("parcel", &["a"])(ctx).and(Err("jammed".into()))
    });
    engine.stub("ship misspelt", |ctx| {
        ctx.spawn(build_job("parcel", "b"));
        build_spawn_stub("parcle", &["c"])(ctx)
    });

    assert_eq!(engine.run_job(build_job("order", "failing")).await.state, State::Failed);
    let error = engine.run_job(build_job("order", "misspelt")).await.error.unwrap();
    assert!(error.contains("did you mean `shop/parcel`"), "{error}");
    assert_eq!(get_child_summary(&engine.run_job(build_job("order", "childless")).await), "");
    assert!(engine.kit.submitted("shop", "parcel").await.unwrap().is_empty());
}

async fn failed_child_blocks_parent_until_child_ends(db: TestDb) {
    let engine = start_engine(&db, &["a", "b", "c"]).await;
    engine.stub_failure("post");
    let id = engine.run_job(build_job("order", 1)).await.id;
    let children = engine.list_children(id).await;
    engine.clear_stub("post");

    let actions = [Action::restart("ops"), Action::close("ops"), Action::compensate("ops")];
    for (ended, (child, action)) in children.iter().zip(actions).enumerate() {
        let reason = Reason::Children { open: 3 - ended, failed: Some(child.id) };
        assert_eq!(engine.get_job(id).await.reason, Some(reason));
        engine.apply_action(child.id, action).await;
    }

    assert_eq!(
        get_child_summary(&engine.get_job(id).await),
        "a:succeeded:post b:closed: c:compensated:"
    );
}

/// Starts an order that waits for a bundle, whose parcel `a` has succeeded and whose parcel `b` is
/// waiting.
async fn start_nested_jobs(db: &TestDb) -> (TestEngine, JobId, JobId) {
    let engine = start_engine(db, &[]).await;
    engine.stub("ship", build_spawn_stub("bundle", &["x"]));
    engine.stub("pack", build_spawn_stub("parcel", &["a", "b"]));
    engine.stub("post b", wait_for_van);
    let order = engine.run_job(build_job("order", 1)).await.id;
    let bundle = engine.list_children(order).await[0].id;
    (engine, order, bundle)
}

async fn closing_parent_closes_unfinished_descendants(db: TestDb) {
    let (engine, order, bundle) = start_nested_jobs(&db).await;

    assert_eq!(engine.apply_action(order, Action::close("ops")).await.state, State::Closed);

    assert_eq!(get_child_states(&engine, order).await, [State::Closed]);
    assert_eq!(get_child_states(&engine, bundle).await, [State::Succeeded, State::Closed]);
    assert_eq!(engine.get_job(bundle).await.audit[0].by, format!("job {order}"));
    assert_eq!(engine.calls.join_all(), "ship 1, pack x, post a, post b");
}

async fn parent_compensation_cascades_at_spawning_step(db: TestDb) {
    let (engine, order, bundle) = start_nested_jobs(&db).await;
    engine.apply_action(engine.list_children(bundle).await[1].id, Action::skip("ops")).await;

    assert_eq!(
        engine.apply_action(order, Action::compensate("ops")).await.state,
        State::Compensated
    );

    assert_eq!(get_child_states(&engine, bundle).await, [State::Compensated; 2]);
    assert_eq!(
        engine.calls.join_all(),
        "ship 1, pack x, post a, post b, bill 1, unbill 1, recall a, recall b, unpack x, unship 1"
    );
}

async fn parent_compensation_includes_children_closed_by_cascade(db: TestDb) {
    let engine = start_engine(&db, &["a", "b"]).await;
    engine.stub("post", wait_for_van);
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.apply_action(engine.list_children(id).await[0].id, Action::close("ops")).await;
    engine.apply_action(id, Action::close("ops")).await;

    assert_eq!(engine.apply_action(id, Action::compensate("ops")).await.state, State::Compensated);

    assert_eq!(get_child_states(&engine, id).await, [State::Closed, State::Compensated]);
    assert_eq!(engine.calls.join_all(), "ship 1, post a, post b, recall b, unship 1");
}

async fn failed_child_undo_blocks_parent(db: TestDb) {
    let engine = start_engine(&db, &["a", "b"]).await;
    engine.stub_failure("recall a");
    let id = engine.run_job(build_job("order", 1)).await.id;
    let failed_child = engine.list_children(id).await[0].id;

    let order = engine.apply_action(id, Action::compensate("ops")).await;
    assert_eq!(order.reason, Some(Reason::Children { open: 1, failed: Some(failed_child) }));
    assert_eq!((order.to_undo, engine.calls.count("unship 1")), (vec!["ship".into()], 0));

    engine.apply_action(id, Action::close("ops")).await;
    engine.clear_stub("recall a");
    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.state, State::Compensated);
    assert_eq!(get_child_states(&engine, id).await, [State::Compensated; 2]);
}

async fn child_ending_as_compensation_starts_does_not_resume_parent_early(db: TestDb) {
    let engine = start_engine(&db, &[]).await;
    engine.stub("ship", build_spawn_stub("bundle", &["x"]));
    engine.stub("pack", |ctx| {
        ctx.spawn(build_job("parcel", "unstarted").delay(MINUTE));
        build_spawn_stub("parcel", &["posted"])(ctx)
    });
    engine.stub_failure("recall");
    let order = engine.run_job(build_job("order", 1)).await.id;
    let bundle = engine.list_children(order).await[0].id;
    let parcels = engine.list_children(bundle).await;

    let store = Store::open((&db.url).into()).await.unwrap();
    store
        .jobs()
        .apply_action(&[order.into(), parcels[0].id.into()], &Action::compensate("ops"))
        .await
        .unwrap();

    let reason = Reason::Children { open: 1, failed: Some(parcels[1].id) };
    assert_eq!(engine.get_job(bundle).await.reason, Some(reason));
    assert_eq!(engine.calls.join_for_key("x"), "pack");
}

async fn skipping_waiting_parent_leaves_children_running(db: TestDb) {
    let engine = start_engine(&db, &["a"]).await;
    engine.stub("post", wait_for_van);
    let id = engine.run_job(build_job("order", 1)).await.id;

    let order = engine.apply_action(id, Action::skip("ops")).await;
    assert_eq!((order.state, get_child_summary(&order)), (State::Succeeded, "a:waiting:".into()));
    assert_eq!(order.steps[0].output.as_ref().unwrap().as_str(), "\"label\"");

    let child = engine.list_children(id).await[0].id;
    assert_eq!(engine.send_signal(child, Signal::new("van")).await.state, State::Succeeded);
    assert_eq!(engine.calls.join_for_key("1"), "ship bill");
}

async fn restarting_waiting_parent_replaces_children(db: TestDb) {
    let engine = start_engine(&db, &["a", "b"]).await;
    engine.stub("post b", wait_for_van);
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.stub("ship", build_spawn_stub("parcel", &["c"]));

    assert_eq!(
        get_child_summary(&engine.apply_action(id, Action::restart("ops")).await),
        "c:succeeded:post"
    );
    assert_eq!(
        get_child_states(&engine, id).await,
        [State::Succeeded, State::Closed, State::Succeeded]
    );

    engine.apply_action(id, Action::compensate("ops")).await;
    assert_eq!(get_child_states(&engine, id).await, [State::Compensated; 3]);
}

fn build_receipt_config() -> Config {
    build_shop_config(
        4,
        [
            build_saga("order", &["ship"]).follow_up("shop", "receipt"),
            build_saga("receipt", &["mail"]),
        ],
    )
}

async fn follow_up_is_submitted_once_with_same_payload(db: TestDb) {
    let engine = TestEngine::start(&db, build_receipt_config()).await;
    engine.stub_failure("ship failed");
    engine.stub("ship undone", |_| Outcome::abort("no such street"));
    engine.run_job(build_job("order", "undone")).await;
    engine
        .apply_action(engine.run_job(build_job("order", "failed")).await.id, Action::close("ops"))
        .await;

    let id = engine.run_job(build_job("order", 1).payload(&42)).await.id;
    for action in [Action::restart("ops"), Action::compensate("ops"), Action::restart("ops")] {
        engine.apply_action(id, action).await;
    }

    assert_eq!(engine.calls.join_for_key("1"), "ship ship ship");
    let receipts = engine.kit.submitted("shop", "receipt").await.unwrap();
    let receipts: Vec<_> =
        receipts.iter().map(|job| (job.follows, job.payload.as_str(), job.state)).collect();
    assert_eq!(receipts, [(Some(id), "42", State::Succeeded)]);
}

async fn client_connected_before_publish_submits_follow_ups(db: TestDb) {
    let early_client = yyjob_core::Client::connect(&db.url).await.unwrap();
    let engine = TestEngine::start(&db, build_receipt_config()).await;
    engine.stub_failure("ship");
    let id = engine.run_job(build_job("order", 1)).await.id;

    early_client.act(id, Action::skip("ops")).await.unwrap();

    assert_eq!(engine.kit.submitted("shop", "receipt").await.unwrap().len(), 1);
}

fn build_two_child_fixture(db: &TestDb) -> Fixture {
    let fixture = Fixture::with_config(db, build_config(1));
    fixture.stub("ship", |ctx| {
        for _ in 0..2 {
            ctx.spawn(NewJob::new("shop", "parcel"));
        }
        Outcome::done()
    });
    stub_child_summary(&fixture);
    fixture
}

async fn three_nodes_join_once_when_last_children_end_concurrently(db: TestDb) {
    let fixture = build_two_child_fixture(&db);
    let (_nodes, client) = fixture.start_cluster().await;

    // Each node has one worker, so the two blocked children run on different nodes.
    for round in 1..=8 {
        fixture.block_handler("post");
        let id = client.submit(build_job("order", round)).await.unwrap().id;
        fixture.calls.wait_for("post", 2 * round).await;
        fixture.unblock_handler("post");
        assert_eq!(
            get_child_summary(&client.wait(id).await.unwrap()),
            ":succeeded:post :succeeded:post"
        );
    }
    for order in run_jobs(&client, (9..30).map(|key| build_job("order", key))).await {
        assert_eq!(get_child_summary(&order), ":succeeded:post :succeeded:post");
    }

    assert!((1..30).all(|key| fixture.calls.join_for_key(&key.to_string()) == "ship bill"));
    assert_eq!(fixture.calls.count("post"), 2 * 29);
}

async fn parent_resumes_once_after_crash_as_last_children_end(db: TestDb) {
    let fixture = build_two_child_fixture(&db);
    fixture.block_handler("post");
    let (target_node, _remaining_node) =
        (fixture.start_node("target").await, fixture.start_node("remaining").await);
    let client = fixture.connect_client().await;
    let id = client.submit(build_job("order", 1)).await.unwrap().id;
    fixture.calls.wait_for("post", 2).await;
    wait_for_job(&client, id, |order| order.state == State::Waiting).await;

    fixture.unblock_handler("post");
    fixture.crash_node(target_node, "target").await;

    assert_eq!(
        get_child_summary(&client.wait(id).await.unwrap()),
        ":succeeded:post :succeeded:post"
    );
    assert_eq!(fixture.calls.join_for_key("1"), "ship bill");
}
