//! What a rollback or a compensation discards: saved progress, and the plans that were read.

use std::time::Duration;

use yyjob_core::{Action, Outcome, Signal, State, StepSpec};

use crate::support::*;

conformance!(
    progress_rolls_back_with_step_transaction,
    restart_after_compensation_has_no_progress,
    plan_of_rolled_back_job_is_not_cached,
);

async fn progress_rolls_back_with_step_transaction(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let import = fixture.bind_handler(|fixture, ctx| async move {
        if ctx.attempt() == 1 {
            ctx.save_progress(&1).await?;
        }
        for row in ctx.progress::<i64>().await?.unwrap_or(0)..4 {
            fixture.write_effect(&ctx, row).await?;
            ctx.save_progress(&(row + 1)).await?;
            assert_eq!(ctx.progress::<i64>().await?, Some(row + 1));
            match (ctx.attempt(), row) {
                (1, 2) => return Err("interrupted".into()),
                (2, 2) => return Outcome::run_again_in(Duration::ZERO),
                _ => {}
            }
        }
        Outcome::done()
    });
    fixture.stub_async("a", import);
    let kit = fixture.start_kit([build_chain("import", &["a"]).retry_ladder([Duration::ZERO])]);
    let kit = kit.await;

    wait_for_success(&kit.client(), submit_job(&kit.client(), "import", 1).await).await;

    assert_eq!(fixture.read_effects().await, [1, 2, 3]);
}

async fn restart_after_compensation_has_no_progress(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("import", &["a/b", "c"])]).await;
    let import = engine.bind_handler(|fixture, ctx| async move {
        fixture.calls.record(format!("resumed at {:?}", ctx.progress::<u32>().await?));
        ctx.save_progress(&7).await?;
        Outcome::abort("invalid row")
    });
    engine.stub_async("c", import);

    let job = engine.run_job(build_job("import", 1)).await;
    assert_eq!(job.state, State::Compensated);
    engine.apply_action(job.id, Action::restart("test")).await;

    assert_eq!(engine.calls.count("resumed at None"), 2, "{}", engine.calls.join_all());
}

async fn plan_of_rolled_back_job_is_not_cached(db: TestDb) {
    let fixture = Fixture::new(&db);
    let _engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let client = fixture.connect_client().await;
    let job = build_job("order", 1).steps([StepSpec::new("x", "b"), StepSpec::new("y", "c")]);

    let mut transaction = db.begin().await;
    let id = transaction.submit(&client, job.clone()).await.unwrap().id;
    transaction.signal(&client, id, Signal::new("paid")).await.unwrap();
    transaction.rollback().await;

    wait_for_success(&client, client.submit(job).await.unwrap().id).await;
    assert_eq!(fixture.calls.join_for_key("1"), "b c");
}
