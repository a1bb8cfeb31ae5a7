//! Invalid input returns an error that gives the cause, and loses no data.

use serde::Deserialize;
use yyjob_core::{Action, Client, Error, Fault, NewJob, Outcome, State, testing::TestKit};

use crate::support::{proxy::Proxy, *};

conformance!(
    invalid_job_rejects_its_batch_but_not_concurrent_submits,
    payload_at_size_limit_is_stored_intact,
    payload_type_mismatch_fails_step_and_preserves_payload,
    oversized_output_fails_job_without_retry,
);
conformance!([mysql, mariadb, postgres, mssql] unreachable_database_error_omits_password);

const MAX_PAYLOAD_BYTES: usize = 1 << 20;

async fn invalid_job_rejects_its_batch_but_not_concurrent_submits(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["a"])]).await;
    let client = engine.client.clone();
    let unserializable = std::collections::HashMap::from([((1, 2), 3)]);
    let invalid_jobs: [(NewJob, &[&str]); 7] = [
        (NewJob::new("shop", "ordre"), &["shop/ordre", "did you mean `shop/order`"]),
        (NewJob::new("warehouse", "restock"), &["unknown job type", "shop/order"]),
        (build_job("order", 0).payload(&"x".repeat(MAX_PAYLOAD_BYTES)), &["payload", "1048576"]),
        (build_job("order", 0).payload(&unserializable), &["payload", "JSON"]),
        (build_job("order", "k".repeat(256)), &["key", "255"]),
        (build_job("order", ""), &["key", "empty"]),
        (build_job("order", "a\0b"), &["key", "NUL"]),
    ];

    for (key, (invalid_job, expected)) in invalid_jobs.iter().enumerate() {
        let batch = client.submit_all([build_job("order", "in-its-batch"), invalid_job.clone()]);
        let (result, _) = tokio::join!(batch, submit_job(&client, "order", key));
        assert_contains(result.unwrap_err(), expected);
    }
    engine.kit.run_until_idle().await;

    assert_each_ran(&engine.calls.entries(), invalid_jobs.len(), &["a"]);
}

async fn payload_at_size_limit_is_stored_intact(db: TestDb) {
    let engine = Fixture::new(&db).build_engine([build_chain("order", &["echo"])]);
    let engine =
        engine.step_fn("echo", |ctx| async move { Outcome::output(&ctx.payload::<String>()?) });
    let kit = TestKit::start(engine).await.unwrap();

    let job = kit
        .client()
        .submit(build_job("order", 1).payload(&"x".repeat(MAX_PAYLOAD_BYTES - 2)))
        .await
        .unwrap();

    let job = wait_for_success(&kit.client(), job.id).await;
    assert!(
        job.payload.as_str().len() == MAX_PAYLOAD_BYTES && job.steps[0].output == Some(job.payload)
    );
}

async fn payload_type_mismatch_fails_step_and_preserves_payload(db: TestDb) {
    #[derive(Deserialize)]
    struct Order {
        cents: u64,
    }
    let engine = Fixture::new(&db).build_engine([build_chain("order", &["read"]).retry_ladder([])]);
    let engine = engine
        .step_fn("read", |ctx| async move { Outcome::output(&ctx.payload::<Order>()?.cents) });
    let kit = TestKit::start(engine).await.unwrap();

    let job = build_job("order", 1).payload(&serde_json::json!({"euros": 3}));
    let job = kit.client().wait(kit.client().submit(job).await.unwrap().id).await.unwrap();

    assert_eq!((job.state, job.payload.as_str()), (State::Failed, r#"{"euros":3}"#));
    assert_contains(job.error.unwrap(), &["payload", "Order", "missing field `cents`"]);

    let job = build_job("order", 2).payload(&serde_json::json!({"cents": "4111, expected 4111"}));
    let job = kit.client().wait(kit.client().submit(job).await.unwrap().id).await.unwrap();
    let error = job.error.unwrap();
    assert_contains(&error, &["invalid type: string, expected u64"]);
    assert!(!error.contains("4111"), "{error}");
}

async fn oversized_output_fails_job_without_retry(db: TestDb) {
    let engine = Fixture::new(&db).build_engine([build_chain("order", &["big", "a"])]);
    let engine =
        engine.step_fn("big", |_| async { Outcome::output(&"x".repeat(MAX_PAYLOAD_BYTES)) });
    let kit = TestKit::start(engine).await.unwrap();
    let client = kit.client();

    let job = client.wait(submit_job(&client, "order", 1).await).await.unwrap();

    assert_eq!((job.state, job.steps[0].attempts.len()), (State::Failed, 1));
    assert_contains(job.error.unwrap(), &["output", "1048576"]);
    client.act(job.id, Action::skip("test")).await.unwrap();
    wait_for_success(&client, job.id).await;
}

async fn unreachable_database_error_omits_password(db: TestDb) {
    let proxy = Proxy::start_for(&db).await;
    proxy.start_outage();

    let error = Client::connect(&proxy.url).await.unwrap_err();

    assert_eq!(error.fault(), Some(Fault::Unreachable));
    let url = url::Url::parse(&db.url).unwrap();
    assert!(url.password().is_none_or(|password| !format!("{error:?}").contains(password)));
}

#[tokio::test]
async fn invalid_url_error_gives_cause_and_omits_password() {
    for (url, expected) in [
        ("oracle://me:hunter2@127.0.0.1/jobs", "must start with sqlite:"),
        ("postgres://127.0.0.1:1/jobs?user=me;password=hunter2", "separated by `&`"),
        ("jobs.db", "must start with sqlite:"),
        ("postgres://me:hunter2@127.0.0.1:port/jobs", "port"),
        ("sqlite:jobs.db?mood=rwc", "mood"),
    ] {
        let error = Client::connect(url).await.unwrap_err();
        assert!(matches!(error, Error::Config(_)) && !error.to_string().contains("hunter2"));
        assert_contains(error, &[expected]);
    }
}

#[tokio::test]
async fn non_database_file_is_rejected_and_unmodified() {
    let directory = tempfile::TempDir::new().unwrap();
    let (path, text) = (directory.path().join("notes.txt"), "These are my notes.\n".repeat(50));
    std::fs::write(&path, &text).unwrap();

    let error = Client::connect(format!("sqlite:{}", path.display())).await.unwrap_err();

    assert_contains(error, &["not a database"]);
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}
