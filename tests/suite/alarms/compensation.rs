//! The alarm for a job that is compensated because it failed.

use yyjob_core::{Action, Outcome, State, config::OnFailure};

use crate::support::*;

conformance!(compensation_after_failure_raises_alarm);

async fn compensation_after_failure_raises_alarm(db: TestDb) {
    let order = build_saga("order", &["reserve/release", "charge"]).retry_ladder([MINUTE]);
    let engine = TestEngine::start_with_types(&db, [order.on_failure(OnFailure::Compensate)]).await;
    engine.stub_failure("charge exhausted");
    engine.stub("charge permanent", |_| Outcome::give_up("card declined"));
    engine.stub("charge aborted", |_| Outcome::abort("out of stock"));

    for key in ["exhausted", "permanent", "aborted"] {
        let id = engine.run_job(build_job("order", key)).await.id;
        assert_eq!(engine.get_job_after(MINUTE, id).await.state, State::Compensated);
    }
    let id = engine.run_job(build_job("order", "operator")).await.id;
    engine.apply_action(id, Action::compensate("ops")).await;

    let mut alarms = Vec::new();
    for entry in engine.client.alarms(None, 10).await.unwrap().alarms {
        let alarm = entry.alarm;
        let key = alarm.key.unwrap();
        alarms.push(format!("{} {key} {}: {}", alarm.kind, alarm.step.unwrap(), alarm.text));
    }
    assert_eq!(
        alarms,
        [
            "jobCompensated permanent charge: card declined",
            "jobCompensated exhausted charge: injected failure"
        ]
    );
}
