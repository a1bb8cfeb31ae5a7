//! The previews of operator actions, for specific jobs.

use yyjob_core::{Action, ActionKind, Client, JobId, NewJob, Outcome, config::Route};

use crate::support::*;

conformance!([sqlite]
    restart_of_parent_repeats_only_children_without_keys,
    skip_of_parent_leaves_children_unfinished,
    restart_of_job_closed_during_undo_continues_the_undo,
    actions_on_running_step_name_the_attempt,
    restart_of_broadcast_repeats_each_shard,
);

/// Returns one line for each forecast.
async fn describe_preview(client: &Client, id: JobId, action: Action) -> Vec<String> {
    let preview = client.preview_action(id, &action).await.unwrap();
    let lines = preview.jobs.iter().map(|job| {
        let steps = job.steps.iter().map(|step| format!("{} {}", step.code, step.effect));
        let steps = Vec::from_iter(steps).join(", ");
        format!("{} {} {} -> {}: {steps}", job.count, job.relation, job.job, job.state_after)
    });
    lines.collect()
}

async fn start_with_parcels(db: &TestDb) -> TestEngine {
    let job_types =
        [build_saga("order", &["pack/unpack", "bill"]), build_saga("parcel", &["post/recall"])];
    let engine = TestEngine::start_with_types(db, job_types).await;
    engine.stub("pack", |ctx| {
        ctx.spawn(NewJob::new("shop", "parcel"));
        ctx.spawn(NewJob::new("shop", "parcel"));
        ctx.spawn(build_job("parcel", "keyed"));
        Outcome::done()
    });
    engine
}

async fn restart_of_parent_repeats_only_children_without_keys(db: TestDb) {
    let engine = start_with_parcels(&db).await;
    let id = engine.run_job(build_job("order", 1)).await.id;

    assert_eq!(
        describe_preview(&engine.client, id, Action::restart("ops").from_step("pack")).await,
        [
            "1 target order -> succeeded: pack runs a second time, bill runs a second time",
            "1 child parcel -> succeeded: ",
            "2 new child parcel -> succeeded: post runs a second time",
        ]
    );
    assert_eq!(
        describe_preview(&engine.client, id, Action::compensate("ops")).await,
        [
            "1 target order -> compensated: pack is undone, bill is not undone",
            "3 child parcel -> compensated: post is undone",
        ]
    );
}

async fn skip_of_parent_leaves_children_unfinished(db: TestDb) {
    let engine = start_with_parcels(&db).await;
    engine.stub_failure("post keyed");
    let id = engine.run_job(build_job("order", 1)).await.id;

    assert_eq!(
        describe_preview(&engine.client, id, Action::skip("ops")).await,
        ["1 target order -> succeeded: pack is skipped, bill runs", "1 child parcel -> failed: "]
    );
}

async fn restart_of_job_closed_during_undo_continues_the_undo(db: TestDb) {
    let order = build_saga("order", &["reserve/release", "charge/refund"]);
    let engine = TestEngine::start_with_types(&db, [order]).await;
    engine.stub_failure("refund");
    let id = engine.run_job(build_job("order", 1)).await.id;
    engine.apply_action(id, Action::compensate("ops")).await;
    assert_eq!(
        describe_preview(&engine.client, id, Action::close("ops")).await,
        ["1 target order -> closed: charge is not undone, reserve is not undone"]
    );
    engine.apply_action(id, Action::close("ops")).await;

    assert_eq!(
        describe_preview(&engine.client, id, Action::restart("ops")).await,
        ["1 target order -> compensated: charge is undone, reserve is undone"]
    );
    let allowed = engine.client.list_allowed_actions(id).await.unwrap();
    assert_eq!(allowed.kinds, [ActionKind::Restart]);
    assert_eq!(allowed.restart_steps, ["charge"]);
}

async fn actions_on_running_step_name_the_attempt(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["hold/a", "b"])]).await;
    let id = submit_job(&engine.client, "order", 1).await;
    engine.calls.wait_for("hold 1", 1).await;

    assert_eq!(
        describe_preview(&engine.client, id, Action::close("ops")).await,
        ["1 target order -> closed: hold is cancelled, b does not run"]
    );
    assert_eq!(
        describe_preview(&engine.client, id, Action::compensate("ops")).await,
        ["1 target order -> compensated: hold finishes its attempt, hold is undone"]
    );
}

async fn restart_of_broadcast_repeats_each_shard(db: TestDb) {
    let sweep = build_chain("sweep", &["a"]).route(Route::Broadcast).shards(3);
    let engine = TestEngine::start_with_types(&db, [sweep]).await;
    let id = engine.run_job(build_job("sweep", 1)).await.id;

    assert_eq!(
        describe_preview(&engine.client, id, Action::restart("ops")).await,
        ["1 target sweep -> succeeded: ", "3 new child sweep -> succeeded: a runs a second time"]
    );
    engine.apply_action(id, Action::restart("ops")).await;
    assert_eq!(engine.calls.entries().len(), 6);
}
