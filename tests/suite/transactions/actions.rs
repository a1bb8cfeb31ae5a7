//! Operator actions by key, and in the caller's transaction.

use yyjob_core::{Action, Error, Json, State, Target};

use crate::support::*;

conformance!(
    act_in_applies_exactly_when_transaction_commits,
    act_in_rejects_invalid_action_and_keeps_transaction_usable,
    act_in_raises_alarm_if_action_has_become_invalid,
    requested_actions_apply_once_in_a_cluster,
);

async fn act_in_applies_exactly_when_transaction_commits(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["fail", "a"])]).await;
    let id = engine.run_job(build_job("order", 1)).await.id;
    let target = || Target::key("shop", "order", "1");

    let mut transaction = db.begin().await;
    transaction.act(&engine.client, target(), Action::close("ops")).await.unwrap();
    transaction.rollback().await;
    assert_eq!(engine.get_job(id).await.state, State::Failed);

    let mut transaction = db.begin().await;
    let action = Action::skip("shop").note("paid in cash").output(Json::of(&5).unwrap());
    assert_eq!(transaction.act(&engine.client, target(), action).await.unwrap(), id);
    transaction.commit().await;
    let job = engine.get_job(id).await;
    assert_eq!((job.state, job.audit.len()), (State::Succeeded, 1));
    assert_eq!((&*job.audit[0].by, job.audit[0].note.as_deref()), ("shop", Some("paid in cash")));
    assert_eq!(job.steps[0].output.as_ref().unwrap().as_str(), "5");

    let job = engine.client.act(target(), Action::compensate("ops")).await.unwrap();
    assert_eq!((job.id, job.state), (id, State::Compensated));
}

async fn act_in_rejects_invalid_action_and_keeps_transaction_usable(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    let (client, close) = (&engine.client, || Action::close("ops"));
    let ended_id = engine.run_job(build_job("order", "ended")).await.id;

    let mut transaction = db.begin().await;
    let result = transaction.act(client, ended_id, close()).await;
    assert!(matches!(result, Err(Error::Conflict(_))), "{result:?}");
    let result = transaction.act(client, Target::key("shop", "order", "absent"), close()).await;
    assert!(matches!(result, Err(Error::NotFound(_))), "{result:?}");
    let id = transaction.submit(client, build_job("order", "new").delay(MINUTE)).await.unwrap().id;
    transaction.act(client, id, close()).await.unwrap();
    transaction.commit().await;
    assert_eq!(engine.get_job(id).await.state, State::Closed);
}

async fn act_in_raises_alarm_if_action_has_become_invalid(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    let id = engine.run_job(build_job("order", 1).delay(MINUTE)).await.id;
    let mut transaction = db.begin().await;
    for name in ["first", "second"] {
        transaction.act(&engine.client, id, Action::close(name)).await.unwrap();
    }
    transaction.commit().await;

    let job = engine.get_job(id).await;
    assert_eq!((job.state, job.audit.len(), &*job.audit[0].by), (State::Closed, 1, "first"));
    assert_eq!(db.query_integers("SELECT kind FROM yy_job_alarm").await, [10]);
    assert_eq!(db.query_integers("SELECT id FROM yy_job_action").await, [0; 0]);
}

async fn requested_actions_apply_once_in_a_cluster(db: TestDb) {
    let config = build_shop_config(4, [build_saga("order", &["fail", "b", "c"])]);
    let fixture = Fixture::with_config(&db, config);
    let (_nodes, client) = fixture.start_cluster().await;
    let jobs = run_jobs(&client, (0..40).map(|key| build_job("order", key))).await;
    let mut transaction = db.begin().await;
    for job in &jobs {
        transaction.act(&client, job.id, Action::skip("ops")).await.unwrap();
    }
    transaction.commit().await;

    for job in jobs {
        let job = wait_for_job(&client, job.id, |job| job.state == State::Succeeded).await;
        assert_eq!(job.audit.len(), 1);
    }
    assert_each_ran(&fixture.calls.entries(), 40, &["fail", "b", "c"]);
}
