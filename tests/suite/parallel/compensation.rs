//! The order in which a job with a parallel group is undone.

use yyjob_core::{Action, Direction, Outcome, Reason, State, StepState::*, config::OnFailure};

use super::{assert_call_order, build_order, get_step_states};
use crate::support::*;

conformance!(
    later_abort_undoes_each_branch_in_reverse,
    no_undo_starts_before_running_members_finish,
    failed_undo_of_a_member_blocks_undos_of_earlier_steps,
    compensated_job_runs_its_members_again,
);

async fn later_abort_undoes_each_branch_in_reverse(db: TestDb) {
    let order = build_order().on_failure(OnFailure::Compensate);
    let engine = TestEngine::start_with_types(&db, [order]).await;
    engine.stub_failure("ship");
    for handler in ["undo-fraud", "undo-reserve"] {
        engine.stub(handler, |ctx| {
            assert_eq!(ctx.output::<String>("quote")?, "quote");
            assert_eq!(ctx.output::<String>(ctx.step())?, ctx.step());
            Outcome::done()
        });
    }

    let job = engine.run_job(build_job("order", "k")).await;
    assert_eq!((job.state, get_step_states(&job)), (State::Compensated, vec![Undone; 5]));
    let calls = engine.calls.join_for_key("k");
    assert_call_order(&calls, &["undo-ship", "undo-quote", "undo-address", "undo-reserve"]);
    assert_call_order(&calls, &["undo-ship", "undo-fraud", "undo-reserve"]);
}

async fn no_undo_starts_before_running_members_finish(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    engine.block_handler("fraud");
    engine.block_handler("quote");
    engine.stub("quote", |_| Outcome::abort("no carrier"));
    engine.stub("undo-fraud", |ctx| Outcome::output(&ctx.output::<String>("fraud")?));
    let id = submit_job(&engine.client, "order", "k").await;
    engine.calls.wait_for("fraud k", 1).await;
    engine.unblock_handler("quote");

    let job = wait_for_job(&engine.client, id, |job| job.direction == Direction::Undo).await;
    assert!(matches!(job.reason, Some(Reason::Stopping { .. })), "{job:#?}");
    assert_eq!(job.to_undo, ["address", "fraud", "reserve"]);
    assert_eq!(get_step_states(&job), [Succeeded, Running, Succeeded, Failed, Pending]);

    engine.unblock_handler("fraud");
    let job = engine.get_job(id).await;
    assert_eq!(job.state, State::Compensated);
    assert_eq!(get_step_states(&job), [Undone, Undone, Undone, Failed, Pending]);
    assert_eq!(job.error.as_deref(), Some("no carrier"));
}

async fn failed_undo_of_a_member_blocks_undos_of_earlier_steps(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    engine.stub("ship", |_| Outcome::abort("cancelled"));
    engine.stub_failure("undo-quote");
    let job = engine.run_job(build_job("order", "k")).await;
    assert_eq!((job.state, job.step.as_str()), (State::Failed, "quote"));
    assert_eq!(job.to_undo, ["quote", "address", "reserve"]);
    assert_eq!(engine.calls.count("undo-reserve k"), 0);

    let job = engine.apply_action(job.id, Action::skip("ops")).await;
    assert_eq!(job.state, State::Compensated);
    assert_eq!(get_step_states(&job), [Undone, Undone, Undone, Skipped, Failed]);
}

async fn compensated_job_runs_its_members_again(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    let id = engine.run_job(build_job("order", "k")).await.id;
    assert_eq!(engine.apply_action(id, Action::compensate("ops")).await.state, State::Compensated);

    engine.stub("address", |ctx| Outcome::output(&ctx.idempotency_key()));
    let job = engine.apply_action(id, Action::restart("ops")).await;
    assert_eq!(get_step_states(&job), [Succeeded; 5]);
    assert_eq!(job.steps[2].output.as_ref().unwrap().as_str(), format!("\"{id}-2-do-2\""));
}
