//! Idempotency keys: the key of a submit, and the key that a step passes to external calls.

use std::{collections::HashSet, time::Duration};

use yyjob_core::{
    Action, Client, Database, Error, Filter, NewJob, Outcome, State, Target,
    config::{JobConfig, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(
    duplicate_submit_returns_existing_job_unchanged,
    duplicate_submit_leaves_caller_transaction_usable,
    keys_are_compared_bytewise_regardless_of_collation,
    concurrent_transactions_create_one_job_per_key,
    id_collision_between_clients_loses_and_duplicates_no_job,
    step_idempotency_key_changes_only_when_finished_step_reruns,
);

async fn duplicate_submit_returns_existing_job_unchanged(db: TestDb) {
    let engine = TestEngine::start_with_types(
        &db,
        [build_chain("order", &["a"]), build_chain("refund", &["b"])],
    )
    .await;
    let client = engine.client.clone();

    let first = client.submit(build_job("order", 1).payload("first").delay(MINUTE)).await.unwrap();
    let duplicate = client.submit(build_job("order", 1).payload("second")).await.unwrap();
    engine.kit.run_until_idle().await;
    assert!(engine.calls.entries().is_empty());
    engine.kit.advance(MINUTE).await;
    let batch = [build_job("order", 1), build_job("refund", 1), build_job("refund", 1)];
    let batch = client.submit_all(batch).await.unwrap();
    engine.kit.run_until_idle().await;

    assert_eq!([first.created, duplicate.created], [true, false]);
    assert_eq!(batch.iter().map(|job| job.created).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!([duplicate.id, batch[0].id, batch[2].id], [first.id, first.id, batch[1].id]);
    assert_eq!(client.get(first.id).await.unwrap().payload.as_str(), r#""first""#);
    assert_eq!(engine.calls.entries(), ["a 1", "b 1"]);
}

async fn duplicate_submit_leaves_caller_transaction_usable(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let kit = fixture.start_kit([build_chain("order", &["a"])]).await;
    let (client, mut transaction) = (kit.client(), db.begin().await);

    let first = transaction.submit(&client, build_job("order", 1)).await.unwrap();
    let second = transaction.submit(&client, build_job("order", 1)).await.unwrap();
    transaction.execute("INSERT INTO effects VALUES (1)").await;
    transaction.commit().await;
    kit.run_until_idle().await;

    assert_eq!((second.id, second.created), (first.id, false));
    assert_eq!((fixture.read_effects().await, fixture.calls.count("a 1")), (vec![1], 1));
}

async fn keys_are_compared_bytewise_regardless_of_collation(db: TestDb) {
    let build_long_key = |end| format!("{}{end}", "🎉".repeat(254));
    let keys = [
        "e",
        "E",
        "é",
        "e\u{301}",
        "ｅ",
        "e ",
        " e",
        "e\u{200B}",
        "ss",
        "ß",
        "🎉",
        "🎊",
        "1",
        "01",
    ];
    let keys: Vec<_> = keys
        .map(String::from)
        .into_iter()
        .chain([build_long_key('😀'), build_long_key('😁')])
        .collect();
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    let client = engine.client.clone();

    let mut ids = Vec::new();
    for key in &keys {
        ids.push(submit_job(&client, "order", key).await);
    }

    assert_eq!(HashSet::<_>::from_iter(&ids).len(), keys.len());
    for (key, id) in keys.into_iter().zip(ids) {
        assert_eq!(submit_job(&client, "order", &key).await, id);
        assert_eq!(client.get(Target::key("shop", "order", &key)).await.unwrap().id, id);
        let filter = Filter { key: Some(key), ..Filter::default() };
        let found = client.list(&filter, None, 10).await.unwrap().jobs;
        assert_eq!(found.iter().map(|job| job.id).collect::<Vec<_>>(), [id]);
    }
}

async fn concurrent_transactions_create_one_job_per_key(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let engine = fixture.build_engine([build_chain("order", &["a"]), build_chain("other", &["b"])]);
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let mut older = db.begin().await;
    if db.kind == DatabaseKind::Postgres {
        older.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await;
    }
    older.query_integers("SELECT job_id FROM yy_job_key").await;
    let mut newer = db.begin().await;
    let first = newer.submit(&client, build_job("order", 1)).await.unwrap();
    let concurrent_submit = async {
        let result = older.submit(&client, build_job("order", 1)).await;
        match result {
            Ok(second) => {
                assert_eq!((second.id, second.created), (first.id, false));
                older.execute("INSERT INTO effects VALUES (1)").await;
                older.commit().await;
            }
            Err(Error::RetryTransaction(_)) => older.rollback().await,
            Err(error) => panic!("{error}"),
        }
    };
    let commit_newer = async {
        for key in (0..3).filter(|_| db.kind != DatabaseKind::Sqlite) {
            wait_for_success(&client, submit_job(&client, "other", key).await).await;
        }
        newer.commit().await;
    };
    let ((), standalone_id, ()) =
        tokio::join!(concurrent_submit, submit_job(&client, "order", 1), commit_newer);

    assert_eq!(standalone_id, first.id);
    wait_for_success(&client, first.id).await;
    assert_each_ran(&fixture.calls.entries(), 1, &["a"]);
}

async fn id_collision_between_clients_loses_and_duplicates_no_job(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    // With the clock stopped, a client's ids depend only on its first random number.
    let submit_with_same_seed = async |keys: [&str; 2]| {
        let database = Database::from(&db.url).clock(engine.kit.clock().clone());
        let client = Client::connect(database).await.unwrap();
        fastrand::seed(1);
        client.submit_all(keys.map(|key| build_job("order", key))).await.unwrap()
    };

    let first = submit_with_same_seed(["p", "q"]).await;
    let other_keys = submit_with_same_seed(["r", "s"]).await;
    let one_same_key = submit_with_same_seed(["t", "q"]).await;
    engine.kit.run_until_idle().await;

    assert_eq!((one_same_key[1].id, one_same_key[1].created), (first[1].id, false));
    for (key, job) in
        ["p", "q", "r", "s", "t"].iter().zip([first, other_keys, one_same_key].concat())
    {
        let stored = engine.client.get(Target::key("shop", "order", *key)).await.unwrap();
        assert_eq!((stored.id, stored.key.as_deref(), job.created), (job.id, Some(*key), true));
    }
    assert_each_ran(&engine.calls.entries(), 5, &["a"]);
}

async fn step_idempotency_key_changes_only_when_finished_step_reruns(db: TestDb) {
    let fixture = Fixture::new(&db);
    let order = JobConfig::new("order")
        .step(StepConfig::new("reserve", "note").undo("note"))
        .step(StepConfig::new("charge", "note"))
        .retry_ladder([Duration::ZERO]);
    let record_key = fixture.bind_handler(|fixture, ctx| async move {
        fixture.calls.record(ctx.idempotency_key());
        match ctx.step() {
            "charge" if fixture.calls.count("fixed") == 0 => Err("declined".into()),
            _ => Outcome::done(),
        }
    });
    let kit =
        TestKit::start(fixture.build_engine([order]).step_fn("note", record_key)).await.unwrap();
    let client = kit.client();
    let id = client.submit(NewJob::new("shop", "order")).await.unwrap().id;
    let apply_action = async |action, state| {
        client.act(id, action).await.unwrap();
        assert_eq!(client.wait(id).await.unwrap().state, state);
    };

    client.wait(id).await.unwrap();
    apply_action(Action::restart("test"), State::Failed).await;
    fixture.calls.record("fixed");
    apply_action(Action::restart("test").from_step("reserve"), State::Succeeded).await;
    apply_action(Action::restart("test"), State::Succeeded).await;
    apply_action(Action::compensate("test"), State::Compensated).await;
    apply_action(Action::restart("test"), State::Succeeded).await;
    wait_for_success(&client, submit_job(&client, "order", "another").await).await;

    let mut keys = fixture.calls.entries();
    keys.retain(|key| key != "fixed");
    assert!(keys.iter().all(|key| key.is_ascii() && key.len() <= 40));
    // Maps each key to the index of its first occurrence.
    let first_indexes: Vec<_> =
        keys.iter().map(|key| keys.iter().position(|other| other == key).unwrap()).collect();
    assert_eq!(first_indexes, [0, 1, 1, 1, 1, 5, 1, 7, 8, 9, 10, 11, 12]);
}
