//! How failed jobs are grouped, and what blocks a parent.

use yyjob_common::model::hash_parts;
use yyjob_core::{Action, Filter, NewJob, Outcome, Reason};

use crate::support::*;

conformance!(
    status_codes_separate_groups_and_ids_do_not,
    group_of_release_0_1_stays_listed_and_actionable,
    reason_names_a_failed_grandchild,
);

async fn fail_with_errors(db: &TestDb, errors: &[&str]) -> TestEngine {
    let engine = TestEngine::start_with_types(db, [build_saga("order", &["a"])]).await;
    engine.stub("a", |ctx| Outcome::give_up(ctx.payload::<String>()?));
    for error in errors {
        engine.run_job(NewJob::new("shop", "order").payload(error)).await;
    }
    engine
}

async fn list_groups(engine: &TestEngine) -> Vec<(u64, String)> {
    let groups = engine.client.failures().await.unwrap().groups;
    groups.into_iter().map(|group| (group.count, group.pattern)).collect()
}

async fn status_codes_separate_groups_and_ids_do_not(db: TestDb) {
    let errors = [
        "order 503: HTTP 503 after 12ms",
        "order 402: HTTP 503 after 9ms",
        "order 7: HTTP 402 after 9ms",
    ];
    let engine = fail_with_errors(&db, &errors).await;

    assert_eq!(
        list_groups(&engine).await,
        [(2, "order *: HTTP 503 after *".into()), (1, "order 7: HTTP 402 after 9ms".into())]
    );
}

async fn group_of_release_0_1_stays_listed_and_actionable(db: TestDb) {
    let engine = fail_with_errors(&db, &["HTTP 503", "HTTP 402"]).await;
    let old_id = hash_parts(&["shop", "order", "a", "do", "HTTP"]);
    db.execute(&format!("UPDATE yy_job_live SET place = {old_id}")).await;
    assert_eq!(list_groups(&engine).await, [(2, "HTTP *".into())]);

    let failure = Some(old_id.to_string().parse().unwrap());
    let filter = Filter { failure, ..Filter::default() };
    let progress = engine.client.act_on_all(filter, Action::restart("ops")).run().await.unwrap();
    assert_eq!(progress.applied, 2);
    engine.kit.run_until_idle().await;
    assert_eq!(list_groups(&engine).await.len(), 2);
}

async fn reason_names_a_failed_grandchild(db: TestDb) {
    let job_types =
        [build_saga("order", &["a"]), build_saga("parcel", &["b"]), build_saga("label", &["fail"])];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    for (handler, child_type) in [("a", "parcel"), ("b", "label")] {
        engine.stub(handler, move |ctx| {
            ctx.spawn(NewJob::new("shop", child_type));
            Outcome::done()
        });
    }

    let order = engine.run_job(build_job("order", 1)).await;

    let failed = Some(engine.client.failures().await.unwrap().groups[0].sample);
    assert_eq!(order.reason, Some(Reason::Children { open: 1, failed }));
}
