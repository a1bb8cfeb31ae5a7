//! A job's deadline applies to each member.

use yyjob_core::{Action, Outcome, Signal, State, StepState::*, config::OnFailure};

use super::{build_order, get_step_states};
use crate::support::*;

conformance!(
    waiting_members_fail_at_the_deadline,
    deadline_compensates_waiting_members,
    restart_of_one_member_clears_the_deadline_of_all,
);

fn stub_waits(engine: &TestEngine) {
    for handler in ["fraud", "quote"] {
        engine.stub(handler, |ctx| Outcome::output(&ctx.wait_for::<()>(ctx.step())?));
    }
}

async fn waiting_members_fail_at_the_deadline(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order().deadline(MINUTE)]).await;
    stub_waits(&engine);
    let id = engine.run_job(build_job("order", "k")).await.id;

    let job = engine.get_job_after(MINUTE, id).await;
    assert_eq!(job.state, State::Failed);
    assert_eq!(get_step_states(&job), [Succeeded, Failed, Succeeded, Failed, Pending]);
    assert_contains(job.error.unwrap(), &["deadline"]);

    for name in ["fraud", "quote"] {
        engine.send_signal(id, Signal::new(name)).await;
    }
    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.state, State::Succeeded);
}

async fn deadline_compensates_waiting_members(db: TestDb) {
    let order = build_order().deadline(MINUTE).on_failure(OnFailure::Compensate);
    let engine = TestEngine::start_with_types(&db, [order]).await;
    stub_waits(&engine);
    let id = engine.run_job(build_job("order", "k")).await.id;

    let job = engine.get_job_after(MINUTE, id).await;
    assert_eq!(job.state, State::Compensated);
    assert_eq!(get_step_states(&job), [Undone, Undone, Undone, Undone, Pending]);
    assert_eq!(db.query_integers("SELECT job_id FROM yy_job_alarm").await, [i64::from(id)]);
}

async fn restart_of_one_member_clears_the_deadline_of_all(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order().deadline(MINUTE)]).await;
    stub_waits(&engine);
    let id = engine.run_job(build_job("order", "k")).await.id;

    let mut transaction = db.begin().await;
    transaction.act(&engine.client, id, Action::restart("ops").step("fraud")).await.unwrap();
    transaction.commit().await;
    assert_eq!(engine.get_job(id).await.deadline, None);
    assert_eq!(engine.get_job_after(2 * MINUTE, id).await.state, State::Waiting);
}
