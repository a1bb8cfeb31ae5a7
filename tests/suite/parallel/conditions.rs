//! `when`, `unless` and closures.

use serde_json::json;
use yyjob_core::{
    Action, Outcome, State,
    StepState::*,
    config::{JobConfig, OnFailure, ParallelConfig},
};

use super::{build_step, get_step_states};
use crate::support::*;

conformance!(
    step_with_unmet_condition_is_skipped_and_not_undone,
    value_that_is_not_a_boolean_fails_the_job,
    closure_reads_the_payload_and_outputs,
);

fn build_conditional_order() -> JobConfig {
    let checks = ParallelConfig::new()
        .step(build_step("address").unless("/payload/digital"))
        .step(build_step("fraud"));
    JobConfig::new("order")
        .parallel(checks)
        .step(build_step("approve").when("/outputs/fraud/suspicious"))
}

async fn step_with_unmet_condition_is_skipped_and_not_undone(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_conditional_order()]).await;
    engine.stub("fraud", |ctx| Outcome::output(&json!({"suspicious": ctx.key() == Some("bad")})));
    let job = engine.run_job(build_job("order", "bad").payload(&json!({"digital": false}))).await;
    assert_eq!(get_step_states(&job), [Succeeded; 3]);

    let job = engine.run_job(build_job("order", "k").payload(&json!({"digital": true}))).await;
    assert_eq!(
        (job.state, get_step_states(&job)),
        (State::Succeeded, vec![Skipped, Succeeded, Skipped])
    );
    let reasons = job.steps.iter().map(|step| step.unmet_condition.as_deref());
    let expected = [Some("unless /payload/digital"), None, Some("when /outputs/fraud/suspicious")];
    assert_eq!(Vec::from_iter(reasons), expected);
    assert_eq!(job.steps[2].attempt_count, 0);

    let job = engine.apply_action(job.id, Action::compensate("ops")).await;
    assert_eq!(get_step_states(&job), [Skipped, Undone, Skipped]);
    assert_eq!(engine.calls.join_for_key("k"), "fraud undo-fraud");
}

async fn value_that_is_not_a_boolean_fails_the_job(db: TestDb) {
    let saga = JobConfig::new("saga")
        .on_failure(OnFailure::Compensate)
        .step(build_step("a"))
        .step(build_step("b").when("/outputs/a"));
    let engine = TestEngine::start_with_types(&db, [build_conditional_order(), saga]).await;

    let job = engine.run_job(build_job("order", "k").payload(&json!({}))).await;
    assert_eq!((job.state, job.step.as_str()), (State::Failed, "address"));
    assert_contains(job.error.unwrap(), &["/payload/digital", "is missing"]);

    let job = engine.run_job(build_job("saga", "s")).await;
    assert_eq!(job.state, State::Compensated);
    assert_contains(job.error.unwrap(), &["/outputs/a", "a string, not a boolean"]);
    assert_eq!(engine.calls.join_for_key("s"), "a undo-a");
}

async fn closure_reads_the_payload_and_outputs(db: TestDb) {
    let approve = build_step("approve")
        .when_fn(|input| Ok(input.payload::<u32>()? > input.output::<u32>("limit")?));
    let order = JobConfig::new("order").step("limit").step(approve);
    let engine = TestEngine::start_with_types(&db, [order]).await;
    engine.stub("limit", |_| Outcome::output(&100));

    for (amount, expected) in [(json!(101), Succeeded), (json!(99), Skipped)] {
        let job = engine.run_job(build_job("order", &amount).payload(&amount)).await;
        assert_eq!((job.state, job.steps[1].state), (State::Succeeded, expected));
    }
    let job = engine.run_job(build_job("order", "text").payload("many")).await;
    assert_eq!(job.state, State::Failed);
    assert_contains(job.error.unwrap(), &["the payload is not a u32"]);
}
