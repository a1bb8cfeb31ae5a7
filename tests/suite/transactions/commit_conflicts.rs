//! Commits of a successful step that meet a lock or a serialization failure.

use yyjob_common::store::LOCK_TIMEOUT;
use yyjob_core::{Action, EventKind, Outcome, State};

use crate::support::*;

conformance!(lock_during_commit_of_children_uses_no_retry);
conformance!(
    [postgres]
    progress_commits_at_repeatable_read,
    reruns_are_backed_off_and_capped,
    lock_timeout_in_step_transaction_uses_no_retry,
);

const REPEATABLE_READ: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";

async fn progress_commits_at_repeatable_read(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let import = fixture.bind_handler(|fixture, ctx| async move {
        assert_eq!(ctx.attempt(), 1);
        fixture.db.execute_in_step(&ctx, REPEATABLE_READ).await?;
        fixture.write_effect(&ctx, 1).await?;
        ctx.save_progress(&1).await?;
        Outcome::done()
    });
    fixture.stub_async("a", import);
    let kit = fixture.start_kit([build_chain("import", &["a"]).retry_ladder([])]).await;

    wait_for_success(&kit.client(), submit_job(&kit.client(), "import", 1).await).await;

    assert_eq!(fixture.read_effects().await, [1]);
}

async fn reruns_are_backed_off_and_capped(db: TestDb) {
    let import = build_chain("import", &["a"]).retry_ladder([MINUTE]);
    let engine = TestEngine::start_with_types(&db, [import]).await;
    let conflict = engine.bind_handler(|fixture, ctx| async move {
        assert!(ctx.attempt() < 20);
        fixture.db.execute_in_step(&ctx, &format!("{REPEATABLE_READ}; SELECT 1")).await?;
        fixture.db.execute("UPDATE yy_job_live SET version = version").await;
        Outcome::done()
    });
    engine.stub_async("a", conflict);

    let mut job = engine.run_job(build_job("import", 1)).await;
    assert_eq!(get_outcomes(&job, 0), [EventKind::Cancelled; 2]);
    while job.state != State::Failed {
        job = engine.get_job_after(MINUTE, job.id).await;
    }

    let outcomes = get_outcomes(&job, 0);
    assert_eq!(outcomes[..10], [EventKind::Cancelled; 10]);
    assert_eq!(outcomes[10..], [EventKind::Failed; 2]);
    assert_contains(job.error.unwrap(), &["could not serialize"]);
    let restarted = engine.apply_action(job.id, Action::restart("test")).await;
    assert_eq!(get_outcomes(&restarted, 0)[12..], [EventKind::Cancelled; 2]);
}

async fn lock_during_commit_of_children_uses_no_retry(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("a", |ctx| {
        ctx.spawn(build_job("parcel", "child"));
        Outcome::done()
    });
    fixture.block_handler("a");
    let types = [build_chain("order", &["a"]).retry_ladder([]), build_chain("parcel", &["b"])];
    let engine = fixture.build_engine(types).start().await.unwrap();
    let client = engine.client();
    let id = submit_job(&client, "order", 1).await;
    fixture.calls.wait_for("a 1", 1).await;

    // Locks the child's key, or all of SQLite.
    let mut blocker = db.begin().await;
    blocker.submit(&client, build_job("parcel", "child")).await.unwrap();
    fixture.unblock_handler("a");
    tokio::time::sleep(LOCK_TIMEOUT * 4).await;
    blocker.rollback().await;

    assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0), [EventKind::Succeeded]);
    assert_eq!(fixture.calls.entries(), ["a 1", "b child"]);
}

async fn lock_timeout_in_step_transaction_uses_no_retry(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let spawn_child = fixture.bind_handler(|fixture, ctx| async move {
        fixture.db.execute_in_step(&ctx, "SET LOCAL lock_timeout = 50").await?;
        ctx.spawn(build_job("parcel", "child"));
        fixture.write_effect(&ctx, 1).await
    });
    fixture.stub_async("a", spawn_child);
    let types = [build_chain("order", &["a"]).retry_ladder([]), build_chain("parcel", &["b"])];
    let engine = fixture.build_engine(types).start().await.unwrap();
    let client = engine.client();

    let mut blocker = db.begin().await;
    blocker.execute("LOCK TABLE yy_job_child IN EXCLUSIVE MODE").await;
    let id = submit_job(&client, "order", 1).await;
    wait_for_job(&client, id, |job| !get_outcomes(job, 0).is_empty()).await;
    blocker.rollback().await;

    wait_for_success(&client, id).await;
    assert_eq!(fixture.read_effects().await, [1]);
    assert_eq!(fixture.calls.count("b child"), 1);
}
