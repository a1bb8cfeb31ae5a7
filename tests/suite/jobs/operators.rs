//! Operator actions: restart, skip and close.

use std::{collections::HashSet, time::Duration};

use yyjob_core::{
    Action, ActionKind, Client, Error, EventKind, Filter, JobId, Json, Outcome, State, StepState,
    config::{JobConfig, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(
    restart_runs_pending_or_failed_step_immediately_and_resets_retries,
    restart_reopens_ended_job_at_any_reached_step,
    skip_advances_with_supplied_output,
    skip_is_rejected_for_non_skippable_step,
    close_permanently_ends_pending_or_failed_job,
    action_on_running_job_applies_after_attempt_stops,
    action_with_stale_version_is_rejected,
    bulk_restart_affects_only_matching_jobs_and_spreads_run_times,
);

async fn assert_conflict(client: &Client, id: JobId, action: Action, expected: &str) {
    let before = client.get(id).await.unwrap();
    let error = client.act(id, action).await.unwrap_err();
    assert!(matches!(error, Error::Conflict(_)), "{error:?}");
    assert_contains(error, &[expected]);
    let after = client.get(id).await.unwrap();
    assert_eq!((after.version, after.audit.len()), (before.version, before.audit.len()));
}

async fn restart_runs_pending_or_failed_step_immediately_and_resets_retries(db: TestDb) {
    let engine = TestEngine::start_with_types(
        &db,
        [build_chain("order", &["a", "fail"]).retry_ladder([Duration::ZERO, MINUTE])],
    )
    .await;
    let client = engine.client.clone();
    let id = submit_job(&client, "order", 1).await;
    engine.kit.run_until_idle().await;

    client.act(id, Action::restart("night shift").note("stock is back")).await.unwrap();
    let restarted_at = engine.kit.clock().now();
    engine.kit.run_until_idle().await;
    assert_eq!(engine.calls.count("fail 1"), 4);
    engine.kit.advance(MINUTE).await;
    assert_eq!(client.get(id).await.unwrap().state, State::Failed);
    engine.calls.record("fixed");
    client.act(id, Action::restart("day shift")).await.unwrap();

    let job = wait_for_success(&client, id).await;
    assert_eq!((engine.calls.count("a 1"), engine.calls.count("fail 1")), (1, 6));
    let [first, second] = &job.audit[..] else { panic!("{:?}", job.audit) };
    assert_eq!((first.action, &*first.step, first.at), (ActionKind::Restart, "fail", restarted_at));
    assert_eq!((&*first.by, first.note.as_deref()), ("night shift", Some("stock is back")));
    assert_eq!((&*second.by, &second.note), ("day shift", &None));
}

async fn restart_reopens_ended_job_at_any_reached_step(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a", "b", "c"])]).await;
    let client = engine.client.clone();
    let id = client.submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;
    assert_conflict(&client, id, Action::restart("test").from_step("b"), "has not reached").await;
    client.act(id, Action::close("test")).await.unwrap();

    for action in [Action::restart("test"), Action::restart("test").from_step("b")] {
        client.act(id, action).await.unwrap();
        wait_for_success(&client, id).await;
    }

    assert_eq!(engine.calls.entries(), ["a 1", "b 1", "c 1", "b 1", "c 1"]);
    let unknown = client.act(id, Action::restart("test").from_step("d")).await.unwrap_err();
    assert_contains(unknown, &["no step \"d\"", "a, b, c"]);
    let stats = client.stats().await.unwrap();
    assert_eq!((stats[&State::Succeeded], stats.values().sum::<u64>()), (1, 1));
}

async fn skip_advances_with_supplied_output(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine =
        fixture.build_engine([build_chain("order", &["a", "fail", "read"]).retry_ladder([])]);
    let engine = engine.step_fn("read", |ctx| async move {
        Outcome::output(&(ctx.output::<Option<String>>("a")?, ctx.output::<i64>("fail")?))
    });
    let kit = TestKit::start(engine).await.unwrap();
    let client = kit.client();
    let id = client.submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;

    client.act(id, Action::skip("test")).await.unwrap();
    assert_eq!(client.wait(id).await.unwrap().state, State::Failed);
    client.act(id, Action::skip("test").output(Json::of(&7).unwrap())).await.unwrap();

    let job = wait_for_success(&client, id).await;
    let states: Vec<_> = job.steps.iter().map(|step| step.state).collect();
    assert_eq!(states, [StepState::Skipped, StepState::Skipped, StepState::Succeeded]);
    assert_eq!(job.steps[2].output.as_ref().unwrap().as_str(), "[null,7]");
    assert_eq!(job.audit.iter().map(|entry| &entry.step).collect::<Vec<_>>(), ["a", "fail"]);
    assert_eq!(fixture.calls.entries(), ["fail 1"]);
    assert_conflict(&client, id, Action::skip("test"), "already ended").await;
}

async fn skip_is_rejected_for_non_skippable_step(db: TestDb) {
    let order = JobConfig::new("order").step(StepConfig::new("charge", "fail").skippable(false));
    let engine = TestEngine::start_with_types(&db, [order.retry_ladder([])]).await;
    let id = submit_job(&engine.client, "order", 1).await;
    engine.kit.run_until_idle().await;

    assert_conflict(&engine.client, id, Action::skip("test"), "not skippable").await;
}

async fn close_permanently_ends_pending_or_failed_job(db: TestDb) {
    let engine =
        TestEngine::start_with_types(&db, [build_chain("order", &["fail", "a"]).retry_ladder([])])
            .await;
    let client = engine.client.clone();
    let pending = client.submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;
    let failed = submit_job(&client, "order", 2).await;
    engine.kit.run_until_idle().await;

    let (waited, _) =
        tokio::join!(client.wait(pending), client.act(pending, Action::close("test")));
    let closed = client.act(failed, Action::close("test")).await.unwrap();
    engine.kit.advance(MINUTE * 2).await;

    assert_eq!((waited.unwrap().state, closed.state), (State::Closed, State::Closed));
    assert_eq!(closed.audit[0].action, ActionKind::Close);
    assert_eq!(engine.calls.entries(), ["fail 2"]);
    assert_conflict(&client, failed, Action::close("test"), "already ended").await;
    assert!(matches!(
        client.act(yyjob_core::JobId::from(7), Action::close("test")).await,
        Err(Error::NotFound(_))
    ));
}

async fn action_on_running_job_applies_after_attempt_stops(db: TestDb) {
    let fixture = Fixture::new(&db);
    let engine = fixture.build_engine_on(
        &db.url,
        build_shop_config(8, [build_chain("order", &["hold", "a"]).retry_ladder([])]),
    );
    let engine = engine.start().await.unwrap();
    let check_action = async |client: Client, key: String, kind, next: Option<&str>| {
        let id = submit_job(&client, "order", &key).await;
        fixture.calls.wait_for(&format!("hold {key}"), 1).await;
        client.act(id, Action::new(kind, "test")).await.unwrap();
        match next {
            Some(next) => {
                fixture
                    .calls
                    .wait_for(&format!("{next} {key}"), 1 + usize::from(next == "hold"))
                    .await
            }
            None => assert_eq!(client.wait(id).await.unwrap().state, State::Closed),
        }
        let entries = fixture.calls.entries();
        let seen: Vec<_> =
            entries.iter().filter_map(|entry| entry.strip_suffix(&format!(" {key}"))).collect();
        assert_eq!(
            seen,
            ["hold", "cancelled", "exited"].into_iter().chain(next).collect::<Vec<_>>()
        );
        let job = client.get(id).await.unwrap();
        assert_eq!(
            (get_outcomes(&job, 0), job.audit[0].action),
            (vec![EventKind::Cancelled], kind)
        );
    };

    let mut checks = Vec::new();
    for (location, client) in
        [("local", engine.client()), ("remote", fixture.connect_client().await)]
    {
        for (kind, next) in [
            (ActionKind::Restart, Some("hold")),
            (ActionKind::Skip, Some("a")),
            (ActionKind::Close, None),
        ] {
            checks.push(check_action(client.clone(), format!("{kind}-{location}"), kind, next));
        }
    }
    futures_util::future::join_all(checks).await;
}

async fn action_with_stale_version_is_rejected(db: TestDb) {
    let engine = TestEngine::start_with_types(
        &db,
        [build_chain("order", &["a", "b", "fail", "c"]).retry_ladder([])],
    )
    .await;
    let client = engine.client.clone();
    let id = client.submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;
    let stale = client.get(id).await.unwrap().version;
    engine.kit.advance(MINUTE).await;

    assert_conflict(&client, id, Action::skip("test").if_version(stale), "version conflict").await;
    let restart = Action::restart("test").if_version(client.get(id).await.unwrap().version);
    let (first, second) = tokio::join!(client.act(id, restart.clone()), client.act(id, restart));
    engine.kit.run_until_idle().await;

    assert!(matches!(
        (first, second),
        (Ok(_), Err(Error::Conflict(_))) | (Err(Error::Conflict(_)), Ok(_))
    ));
    assert_eq!(engine.calls.entries(), ["a 1", "b 1", "fail 1", "fail 1"]);
}

async fn bulk_restart_affects_only_matching_jobs_and_spreads_run_times(db: TestDb) {
    /// More than one batch.
    const JOB_COUNT: usize = 520;
    let engine = TestEngine::start_with_types(
        &db,
        ["order", "other"].map(|job| build_chain(job, &["fail"]).retry_ladder([])),
    )
    .await;
    let client = engine.client.clone();
    client.submit_all((0..JOB_COUNT).map(|key| build_job("order", key))).await.unwrap();
    let other = submit_job(&client, "other", "other").await;
    let later = client.submit(build_job("order", "later").delay(MINUTE * 600)).await.unwrap().id;
    engine.kit.run_until_idle().await;
    engine.calls.record("fixed");

    let orders = Filter { job: Some("order".into()), ..Filter::default() };
    let failed = Filter { state: Some(State::Failed), ..orders.clone() };
    let action = Action::restart("test").spread_over(MINUTE * 60);
    let progress = client.act_on_all(failed, action).run().await.unwrap();

    assert_eq!((progress.applied, progress.refused), (JOB_COUNT as u64, 0));
    let listed = client.list(&orders, None, 1000).await.unwrap().jobs;
    let deciles = listed
        .iter()
        .filter_map(|job| job.run_at)
        .map(|at| (at - engine.kit.clock().now()).num_minutes() / 6);
    assert_eq!(deciles.collect::<HashSet<_>>(), (0..10).chain([100]).collect());
    engine.kit.clock().advance(MINUTE * 60);
    wait_for_success_count(&client, JOB_COUNT).await;
    assert_eq!(client.get(listed[1].id).await.unwrap().audit.len(), 1);
    for untouched in [other, later] {
        assert!(client.get(untouched).await.unwrap().audit.is_empty());
    }

    let progress = client.act_on_all(orders, Action::close("test")).run().await.unwrap();
    assert_eq!((progress.applied, progress.refused), (1, JOB_COUNT as u64));
}
