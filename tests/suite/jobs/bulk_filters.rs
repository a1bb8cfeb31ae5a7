//! The filters that a bulk action accepts.

use yyjob_core::{Action, ActionKind, Error, Filter, State};

use crate::support::*;

conformance!(bulk_restart_and_compensate_require_state_or_failure_group);

async fn bulk_restart_and_compensate_require_state_or_failure_group(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["charge/refund"])]).await;
    engine.stub_failure("charge failed");
    let succeeded = engine.run_job(build_job("order", "succeeded")).await;
    engine.run_job(build_job("order", "failed")).await;
    let by_type = Filter { job: Some("order".into()), ..Filter::default() };
    let run_bulk = async |filter: &Filter, kind| {
        let result = engine.client.act_on_all(filter.clone(), Action::new(kind, "ops")).run().await;
        engine.kit.run_until_idle().await;
        result
    };

    for kind in [ActionKind::Restart, ActionKind::Compensate] {
        for filter in [&Filter::default(), &by_type] {
            let error = run_bulk(filter, kind).await.unwrap_err();
            assert!(matches!(error, Error::Invalid(_)), "{error:?}");
            assert_contains(error, &[&kind.to_string(), "`state`", "`failure`"]);
        }
    }
    assert_eq!(engine.calls.join_all(), "charge succeeded, charge failed");

    let failure = Some(engine.client.failures().await.unwrap().groups[0].id);
    let by_failure = Filter { failure, ..Filter::default() };
    assert_eq!(run_bulk(&by_failure, ActionKind::Restart).await.unwrap().applied, 1);
    let by_state = Filter { state: Some(State::Failed), ..by_type };
    assert_eq!(run_bulk(&by_state, ActionKind::Compensate).await.unwrap().applied, 1);
    assert_eq!(engine.get_job(succeeded.id).await.version, succeeded.version);
}
