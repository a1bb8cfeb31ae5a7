//! Deletion erases a job with its descendants, and keeps counts, locks and parents consistent.

use std::time::Duration;

use yyjob_core::{
    Action, BulkConfirmation, Client, Debounce, Error, Filter, JobId, Json, NewJob, Outcome, Scope,
    Signal, State, Tag, config::Route,
};

use crate::support::*;

conformance!(
    no_table_contains_marker_or_ids_after_deletion,
    bulk_action_contains_no_marker_after_deletion,
    filters_and_notes_of_bulk_actions_are_erased_with_their_jobs,
    bulk_action_that_matches_no_job_stores_no_filter_value_or_note,
    deletion_of_failed_job_releases_serial_key_and_starts_no_follow_up,
    unfinished_job_parent_or_descendant_prevents_deletion,
    bulk_deletion_erases_one_tenant_and_keeps_counts_exact,
    concurrent_restart_keeps_whole_job_or_finds_none,
);

const MARKER: &str = "erase-me-7f3a";

/// Asserts that the counters agree with the jobs that exist, and returns their total.
async fn check_counts(client: &Client) -> u64 {
    let stats = client.stats().await.unwrap();
    for (state, count) in &stats {
        let filter = Filter { state: Some(*state), ..Filter::default() };
        assert_eq!(client.count(&filter).await.unwrap().jobs, *count, "{state}");
    }
    stats.values().sum()
}

async fn start_family_engine(db: &TestDb) -> TestEngine {
    let types = [
        build_saga("parent", &["spawn", "b"]),
        build_saga("child", &["a"]),
        build_saga("broken", &["fail"]),
        build_saga("watched", &["fail"]).follow_up_on([State::Closed], "shop", "child"),
        build_chain("sweep", &["a"]).route(Route::Broadcast).shards(2),
    ];
    let engine = TestEngine::start_with_types(db, types).await;
    engine.stub("spawn", |ctx| {
        ctx.spawn(NewJob::new("shop", ctx.payload::<String>()?));
        Outcome::done()
    });
    engine
}

async fn no_table_contains_marker_or_ids_after_deletion(db: TestDb) {
    let types = [
        build_saga("root", &["note", "wait", "spawn", "reject"]),
        build_saga("child", &["note", "spawn"]),
        build_chain("sweep", &["note"]).route(Route::Broadcast).shards(2),
    ];
    let engine = TestEngine::start_with_types(&db, types).await;
    engine.stub_async("note", |ctx| async move {
        let payload: String = ctx.payload()?;
        ctx.log(&payload);
        ctx.save_progress(&payload).await?;
        Outcome::output(&payload)
    });
    engine.stub("wait", |ctx| Outcome::output(&ctx.wait_for::<String>("paid")?));
    engine.stub("spawn", |ctx| {
        let payload: String = ctx.payload()?;
        let code = if ctx.job_type().job == "root" { "child" } else { "sweep" };
        ctx.spawn(build_job(code, &payload).payload(&payload));
        Outcome::done()
    });
    engine.stub("reject", |ctx| Outcome::give_up(ctx.payload::<String>()?));
    let run_tree = async |text: &str| {
        let job = NewJob::new("shop", "root").payload(text).tag("customer", text).serial_key(text);
        let id = engine.run_job(job.debounce(Debounce::new(text, Duration::ZERO))).await.id;
        engine.send_signal(id, Signal::new("paid").payload(text)).await;
        let restart = Action::restart(text).note(text).payload(Json::of(text).unwrap());
        assert_eq!(engine.apply_action(id, restart).await.state, State::Failed);
        id
    };
    let root_id = run_tree(MARKER).await;
    let ids = db.query_integers("SELECT id FROM yy_job ORDER BY id").await;
    assert_eq!(ids.len(), 5);
    let kept_id = run_tree("kept").await;
    let kept_rows = db.find_rows_containing(&kept_id.to_string()).await;
    let marked_rows = db.find_rows_containing(MARKER).await.join("\n");
    let marked_tables =
        ["yy_job:", "_key:", "_event:", "_log:", "_progress:", "_signal:", "_alarm:"];
    assert_contains(marked_rows, &marked_tables);
    let root_rows = db.find_rows_containing(&root_id.to_string()).await.join("\n");
    assert_contains(root_rows, &["_live:", "_tag:", "_debounce:", "_child:", "_turn:"]);

    let conflict = engine.client.delete(JobId::from(ids[1]), None).await;
    assert_contains(conflict.unwrap_err(), &["its parent", "is failed"]);
    let preview = engine.client.preview_action(root_id, &Action::delete("ops")).await.unwrap();
    assert!(preview.jobs.iter().all(|forecast| forecast.deleted), "{preview:?}");
    assert_eq!(preview.jobs.iter().map(|forecast| forecast.count).sum::<u64>(), 5);
    engine.client.delete(root_id, None).await.unwrap();
    let dump = db.dump_tables().await;
    for text in ids.iter().map(i64::to_string).chain([MARKER.to_owned()]) {
        assert_eq!(dump.iter().find(|line| line.contains(&text)), None);
    }
    assert_eq!(db.find_rows_containing(&kept_id.to_string()).await.len(), kept_rows.len());
    assert_eq!(check_counts(&engine.client).await, 3);
    assert!(matches!(engine.client.delete(root_id, None).await, Err(Error::NotFound(_))));
}

async fn bulk_action_contains_no_marker_after_deletion(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["reject"])]).await;
    engine.stub("reject", |ctx| Outcome::give_up(ctx.payload::<String>()?));
    let client = &engine.client;
    let id = engine.run_job(NewJob::new("shop", "order").payload(MARKER)).await.id;
    let failure = Some(client.failures().await.unwrap().groups[0].id);
    let filter = Filter { failure, ..Filter::default() };
    let draft = client.preview_bulk_action(&filter, Action::close("ops")).await.unwrap();
    assert_eq!(draft.failure_error.as_deref(), Some(MARKER));
    let skip = Action::skip("ops").output(Json::of(MARKER).unwrap());
    assert_eq!(client.act_on_all(filter, skip).run().await.unwrap().applied, 1);
    engine.kit.run_until_idle().await;

    client.delete(id, None).await.unwrap();
    assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());
    assert_eq!(client.get_bulk_action(draft.id).await.unwrap().failure_error, None);
}

async fn filters_and_notes_of_bulk_actions_are_erased_with_their_jobs(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["fail"])]).await;
    let client = &engine.client;
    // The ids of the kept jobs surround those of the deleted ones.
    for (key, tenant) in [(1, "kept"), (2, MARKER), (3, MARKER), (4, "kept")] {
        let job = build_job("order", format!("{tenant}/{key}")).tag("tenant", tenant);
        engine.run_job(job.group(tenant)).await;
    }
    let build_filter = |tenant: &str| Filter {
        state: Some(State::Failed),
        group: Some(tenant.into()),
        key_contains: Some(tenant.into()),
        tags: vec![Tag::new("tenant", tenant)],
        ..Filter::default()
    };
    let build_restart = |tenant: &str| Action::restart("ops").note(tenant);
    for tenant in [MARKER, "kept"] {
        client.act_on_all(build_filter(tenant), build_restart(tenant)).run().await.unwrap();
        engine.kit.run_until_idle().await;
    }
    let by_key = Filter { key: Some(format!("{MARKER}/2")), ..Filter::default() };
    let draft = client.preview_bulk_action(&by_key, Action::close("ops").note(MARKER)).await;
    let filter = build_filter(MARKER);
    let running = client.preview_bulk_action(&filter, build_restart(MARKER)).await.unwrap();
    let confirmation = BulkConfirmation::new("ops").spread_over(60 * MINUTE);
    client.start_bulk_action(running.id, confirmation).await.unwrap();
    wait_until(|| async {
        (client.get_bulk_action(running.id).await.unwrap().applied == 1).then_some(())
    })
    .await;
    engine.kit.run_until_idle().await;

    for expected_count in [2, 0] {
        let deletion = client.act_on_all(filter.clone(), Action::delete("ops").note(MARKER));
        assert_eq!(deletion.run().await.unwrap().applied, expected_count);
    }
    let running = client.get_bulk_action(running.id).await.unwrap();
    assert_eq!(running.filter, build_filter("[erased]"));
    assert_eq!(running.note.as_deref(), Some(MARKER));
    client.stop_bulk_action(running.id, "ops").await.unwrap();

    assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());
    assert_eq!(client.get_bulk_action(draft.unwrap().id).await.unwrap().note, None);
    let actions = client.list_bulk_actions().await.unwrap();
    let kept = actions.iter().find(|action| action.note.is_some()).unwrap();
    assert_eq!(kept.filter, build_filter("kept"));
}

/// An operator confirms an erasure, or repeats it, with the erased tenant's name.
async fn bulk_action_that_matches_no_job_stores_no_filter_value_or_note(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["a"])]).await;
    let client = &engine.client;
    let tags = vec![Tag::new("tenant", MARKER)];
    let filter = Filter { group: Some(MARKER.into()), tags, ..Filter::default() };

    for action in [Action::close("ops").note(MARKER), Action::delete("ops").note(MARKER)] {
        let draft = client.preview_bulk_action(&filter, action.clone()).await.unwrap();
        assert_eq!((draft.matched.jobs, &draft.filter), (0, &filter));
        assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());

        let confirmation = BulkConfirmation::new("ops").note(MARKER.to_owned());
        client.start_bulk_action(draft.id, confirmation).await.unwrap();
        assert!(client.act_on_all(filter.clone(), action).run().await.unwrap().finished);
        assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());
    }
}

async fn deletion_of_failed_job_releases_serial_key_and_starts_no_follow_up(db: TestDb) {
    let engine = start_family_engine(&db).await;
    let failed = engine.run_job(build_job("watched", "k").serial_key("s")).await;
    let waiter = engine.run_job(build_job("child", "w").serial_key("s")).await;
    assert_eq!((failed.state, waiter.state), (State::Failed, State::Waiting));
    let stale = engine.client.delete(failed.id, Some(failed.version - 1)).await;
    assert_contains(stale.unwrap_err(), &["version conflict"]);

    engine.client.delete(failed.id, Some(failed.version)).await.unwrap();
    assert_eq!(engine.get_job(waiter.id).await.state, State::Succeeded);
    assert_eq!(check_counts(&engine.client).await, 1);
    let closed_totals = "SELECT reached FROM yy_job_tally WHERE state = 7";
    assert_eq!(db.query_integers(closed_totals).await, [0_i64; 0]);
    assert!(engine.client.submit(build_job("watched", "k")).await.unwrap().created);
}

async fn unfinished_job_parent_or_descendant_prevents_deletion(db: TestDb) {
    let engine = start_family_engine(&db).await;
    let assert_conflict = async |id: JobId, expected: &str| {
        let error = engine.client.delete(id, None).await.unwrap_err();
        assert!(matches!(error, Error::Conflict(_)), "{error}");
        assert_contains(error, &[expected]);
    };
    let parent = engine.run_job(build_job("parent", "p").payload("broken")).await;
    let child = engine.list_children(parent.id).await.remove(0);
    assert_conflict(parent.id, "is waiting").await;
    assert_conflict(child.id, &format!("its parent {} is waiting", parent.id)).await;
    let act = engine.client.act(child.id, Action::delete("ops")).await;
    assert_contains(act.unwrap_err(), &["Client::delete"]);

    engine.apply_action(parent.id, Action::close("ops")).await;
    engine.client.pause(&Scope::module("shop"), "ops").await.unwrap();
    engine.apply_action(child.id, Action::restart("ops")).await;
    assert_conflict(parent.id, &format!("its descendant {} is pending", child.id)).await;

    engine.client.resume(&Scope::module("shop")).await.unwrap();
    assert_eq!(engine.get_job(child.id).await.state, State::Failed);
    engine.client.delete(child.id, None).await.unwrap();
    assert_eq!(db.find_rows_containing(&child.id.to_string()).await, Vec::<String>::new());
    let parent = engine.apply_action(parent.id, Action::compensate("ops")).await;
    assert_eq!(parent.state, State::Compensated);
    assert_eq!(check_counts(&engine.client).await, 1);
}

async fn bulk_deletion_erases_one_tenant_and_keeps_counts_exact(db: TestDb) {
    let engine = start_family_engine(&db).await;
    let build_jobs = |tenant: &'static str, plain_count| {
        let special_jobs = [
            NewJob::new("shop", "parent").payload("sweep"),
            NewJob::new("shop", "broken"),
            NewJob::new("shop", "child").delay(MINUTE),
        ];
        let plain_jobs = (0..plain_count).map(|_| NewJob::new("shop", "child"));
        special_jobs.into_iter().chain(plain_jobs).map(move |job| job.tag("tenant", tenant))
    };
    engine.client.submit_all(build_jobs("a", 520).chain(build_jobs("b", 2))).await.unwrap();
    engine.kit.run_until_idle().await;

    let filter = Filter { tags: vec![Tag::new("tenant", "a")], ..Filter::default() };
    let progress = engine.client.act_on_all(filter.clone(), Action::delete("ops")).run().await;
    let progress = progress.unwrap();
    assert_eq!((progress.applied, progress.refused), (523, 1));
    assert_contains(progress.first_refusal.unwrap(), &["is pending"]);
    assert_eq!(engine.client.count(&filter).await.unwrap().jobs, 1);
    assert_eq!(check_counts(&engine.client).await, 7);
    assert_eq!(db.query_integers("SELECT id FROM yy_job").await.len(), 9);
}

async fn concurrent_restart_keeps_whole_job_or_finds_none(db: TestDb) {
    let engine = start_family_engine(&db).await;
    let jobs = run_jobs(&engine.client, (0..12).map(|key| build_job("child", key))).await;
    engine.client.pause(&Scope::module("shop"), "ops").await.unwrap();
    let mut restarted_count = 0;
    for job in jobs {
        let restart = engine.client.act(job.id, Action::restart("ops"));
        match tokio::join!(engine.client.delete(job.id, None), restart) {
            (Ok(()), Err(Error::NotFound(_))) => {}
            (Err(Error::Conflict(_)), Ok(restarted)) => {
                assert_eq!((restarted.key, restarted.steps[0].attempt_count), (job.key, 1));
                restarted_count += 1;
            }
            results => panic!("{results:?}"),
        }
    }
    assert_eq!(check_counts(&engine.client).await, restarted_count);
}
