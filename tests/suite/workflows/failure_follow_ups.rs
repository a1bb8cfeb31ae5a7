//! Follow-ups of a job that fails, is compensated or is closed.

use yyjob_core::{Action, JobTypeName, Outcome, State};

use crate::support::*;

conformance!(follow_up_starts_each_time_job_enters_its_state, child_has_its_job_type);

async fn follow_up_starts_each_time_job_enters_its_state(db: TestDb) {
    let job_types = [
        build_saga("order", &["a/undoA", "fail"])
            .follow_up_on([State::Failed], "shop", "page")
            .follow_up_on([State::Compensated, State::Closed], "shop", "refund")
            .follow_up("shop", "receipt"),
        build_chain("page", &["page"]),
        build_chain("refund", &["refund"]),
        build_chain("receipt", &["receipt"]),
    ];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    engine.stub("page", |ctx| Outcome::output(&(ctx.follows(), ctx.payload::<u32>()?)));
    let count_calls = || ["page", "refund", "receipt"].map(|name| engine.calls.count(name));

    let id = engine.run_job(build_job("order", 1).payload(&7)).await.id;
    assert_eq!(count_calls(), [1, 0, 0]);
    let page = engine.kit.submitted("shop", "page").await.unwrap().remove(0);
    let output: (_, u32) = page.steps[0].output.as_ref().unwrap().to().unwrap();
    assert_eq!((id, 7), output);

    for (action, expected_counts) in [
        (Action::restart("ops"), [2, 0, 0]),
        (Action::close("ops"), [2, 1, 0]),
        (Action::compensate("ops"), [2, 2, 0]),
        (Action::restart("ops"), [3, 2, 0]),
        (Action::skip("ops"), [3, 2, 1]),
    ] {
        engine.apply_action(id, action.clone()).await;
        assert_eq!(count_calls(), expected_counts, "{action:?}");
    }
}

async fn child_has_its_job_type(db: TestDb) {
    let job_types = [build_chain("order", &["a", "b"]), build_chain("parcel", &["c"])];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    engine.stub("a", |ctx| {
        ctx.spawn(build_job("parcel", 1));
        Outcome::done()
    });
    engine.stub_async(
        "b",
        |ctx| async move { Outcome::output(&ctx.children("a").await?[0].job_type) },
    );
    let job = engine.run_job(build_job("order", 1)).await;
    let job_type: JobTypeName = job.steps[1].output.as_ref().unwrap().to().unwrap();
    assert_eq!(job_type, JobTypeName::new("shop", "parcel"));
}
