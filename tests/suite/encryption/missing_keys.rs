//! Nodes and clients that lack a job's key.

use yyjob_common::store::Store;
use yyjob_core::{
    Action, Client, Database, Filter, JobId, JobTypeName, Json, NewJob, Outcome, Reason, Signal,
    State,
    codec::Keyring,
    config::JobConfig,
    schedule::{Schedule, Timing},
    testing::TestKit,
};

use super::{MARKER, build_database, connect_client, find_tables_containing, get_key_id};
use crate::support::{proxy::Proxy, *};

conformance!(
    node_without_the_key_leaves_those_jobs_and_runs_the_others,
    rotated_key_still_decrypts_and_new_data_needs_the_new_key,
    process_without_the_key_lists_jobs_and_copies_their_data,
    signal_with_a_missing_key_blocks_its_job,
    parent_requires_the_keys_of_its_children,
    claim_that_finds_a_missing_key_requeues_the_job,
    requested_action_is_encoded_and_waits_for_a_node_with_its_key,
);
conformance!([mysql, mariadb, postgres, mssql] unreadable_requests_are_read_once_and_starve_no_others);

async fn start_kit(fixture: &Fixture, names: &[&str], job_types: &[JobConfig]) -> TestKit {
    let config = build_shop_config(1, job_types.to_vec());
    let engine = fixture.build_engine_on(build_database(&fixture.db, names), config);
    TestKit::start_with(engine, build_midnight_clock()).await.unwrap()
}

async fn assert_waits_for_key(client: &Client, id: JobId, name: &str) {
    let job = client.get(id).await.unwrap();
    assert_eq!(job.state, State::Pending, "{job:#?}");
    assert_eq!(job.reason, Some(Reason::NoKey { key_id: get_key_id(name) }));
}

async fn node_without_the_key_leaves_those_jobs_and_runs_the_others(db: TestDb) {
    let fixture = Fixture::new(&db);
    let job_types = [build_chain("order", &["a"])];
    let plain_kit = start_kit(&fixture, &[], &job_types).await;
    // The same name as the jobs' key, with other bytes.
    let database =
        Database::from(&db.url).codec(Keyring::new("new", [0; 32]).unwrap().decrypt_only());
    let config = build_shop_config(1, job_types.clone());
    let wrong_key_engine = fixture.build_engine_on(database, config);
    let wrong_key_kit =
        TestKit::start_with(wrong_key_engine, build_midnight_clock()).await.unwrap();
    let client = connect_client(&db, &["new"]).await;
    let backlog = (0..100).map(|key| build_job("order", key).priority(5));
    let id = client.submit_all(backlog).await.unwrap()[0].id;

    let plain_client = plain_kit.client();
    wait_for_success(&plain_client, submit_job(&plain_client, "order", "plain").await).await;
    plain_kit.run_until_idle().await;
    wrong_key_kit.run_until_idle().await;
    assert_waits_for_key(&client, id, "new").await;
    assert_eq!(fixture.calls.entries(), ["a plain"]);
    assert_eq!(db.query_integers("SELECT MAX(version) FROM yy_job_live").await, [0]);

    let _keyed_kit = start_kit(&fixture, &["new"], &job_types).await;
    wait_for_success_count(&client, 101).await;
}

async fn rotated_key_still_decrypts_and_new_data_needs_the_new_key(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("a", |ctx| Outcome::output(&ctx.payload::<String>()?));
    fixture.stub("b", |ctx| Outcome::output(&ctx.output::<String>("a")?));
    fixture.stub_failure("c");
    let job_types = [build_saga("order", &["a", "c", "b"])];
    let rotated_kit = start_kit(&fixture, &["new", "old"], &job_types).await;
    let old_client = connect_client(&db, &["old"]).await;
    let id = old_client.submit(build_job("order", 1).payload(MARKER)).await.unwrap().id;
    assert_eq!(old_client.wait(id).await.unwrap().missing_key_ids, [get_key_id("new")]);
    rotated_kit.shutdown().await;

    let old_kit = start_kit(&fixture, &["old"], &job_types).await;
    old_client.act(id, Action::skip("ann")).await.unwrap();
    old_kit.advance(MINUTE).await;
    assert_waits_for_key(&old_client, id, "new").await;

    let rotated_kit = start_kit(&fixture, &["new", "old"], &job_types).await;
    let job = wait_for_success(&rotated_kit.client(), id).await;
    assert_eq!(job.steps[2].output, Json::of(MARKER).ok());
    assert!(job.missing_key_ids.is_empty());
}

async fn process_without_the_key_lists_jobs_and_copies_their_data(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("a", |ctx| Outcome::give_up(ctx.payload::<String>()?));
    let job_types =
        [build_chain("order", &["a"]).follow_up("shop", "mail"), build_chain("mail", &["b"])];
    let keyed_kit = start_kit(&fixture, &["new"], &job_types).await;
    let keyed_client = keyed_kit.client();
    let id = keyed_client.submit(build_job("order", 1).payload(MARKER)).await.unwrap().id;
    keyed_client.wait(id).await.unwrap();
    let timing = Timing::every(MINUTE).unwrap();
    let mut schedule = Schedule::new("mail", JobTypeName::new("shop", "mail"), timing);
    schedule.payload = Json::of(MARKER).unwrap();
    keyed_client.create_schedule(&schedule).await.unwrap();
    keyed_kit.shutdown().await;

    let plain_kit = start_kit(&fixture, &[], &job_types).await;
    let client = plain_kit.client();
    let placeholder = format!("[unreadable without the key {}]", get_key_id("new"));
    let job = client.get(id).await.unwrap();
    assert_eq!(job.missing_key_ids, [get_key_id("new")]);
    assert_eq!(serde_json::to_value(&job).unwrap()["payload"], placeholder);
    assert_contains(job.payload.to::<String>().unwrap_err(), &["new@", "lacks"]);
    let page = client.list(&Filter::default(), None, 10).await.unwrap();
    assert_eq!(page.jobs[0].error.as_ref(), Some(&placeholder));
    assert_eq!(client.failures().await.unwrap().groups[0].error, placeholder);
    assert_eq!(client.alarms(None, 10).await.unwrap().alarms[0].alarm.text, placeholder);
    assert_eq!(client.schedule("mail").await.unwrap().fault, None);

    client.act(id, Action::skip("ann")).await.unwrap();
    client.pause_schedule("mail", "ann").await.unwrap();
    client.resume_schedule("mail").await.unwrap();
    plain_kit.advance(MINUTE).await;
    // The follow-up and the tick.
    let mails = plain_kit.submitted("shop", "mail").await.unwrap();
    assert_eq!(mails.len(), 2);
    for mail in mails {
        assert_waits_for_key(&client, mail.id, "new").await;
        assert_eq!(keyed_client.get(mail.id).await.unwrap().payload, schedule.payload);
    }
    assert!(find_tables_containing(&db, MARKER).await.is_empty());
}

async fn signal_with_a_missing_key_blocks_its_job(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("a", |ctx| Outcome::output(&ctx.wait_for::<String>("paid")?));
    let job_types = [build_chain("order", &["a"])];
    let plain_kit = start_kit(&fixture, &[], &job_types).await;
    let client = connect_client(&db, &["new"]).await;
    let id = submit_job(&plain_kit.client(), "order", 1).await;
    plain_kit.run_until_idle().await;

    // A node delivers a signal from a caller's transaction.
    let mut transaction = db.begin().await;
    transaction.signal(&client, id, Signal::new("paid").payload(MARKER)).await.unwrap();
    transaction.commit().await;
    plain_kit.run_until_idle().await;
    assert_waits_for_key(&client, id, "new").await;

    let _keyed_kit = start_kit(&fixture, &["new"], &job_types).await;
    assert_eq!(wait_for_success(&client, id).await.steps[0].output, Json::of(MARKER).ok());
    assert!(find_tables_containing(&db, MARKER).await.is_empty());
}

async fn parent_requires_the_keys_of_its_children(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("a", |ctx| {
        ctx.spawn(NewJob::new("shop", "item"));
        Outcome::done()
    });
    fixture
        .stub_async("b", |ctx| async move { Outcome::output(&ctx.children("a").await?[0].output) });
    let job_types = [build_chain("order", &["a", "b"]), build_saga("item", &["fail"])];
    let plain_kit = start_kit(&fixture, &[], &job_types).await;
    let id = submit_job(&plain_kit.client(), "order", 1).await;
    plain_kit.run_until_idle().await;

    let client = connect_client(&db, &["new"]).await;
    let child_id = plain_kit.submitted("shop", "item").await.unwrap()[0].id;
    client.act(child_id, Action::skip("ann").output(Json::of(MARKER).unwrap())).await.unwrap();
    plain_kit.run_until_idle().await;
    assert_waits_for_key(&client, id, "new").await;

    let _keyed_kit = start_kit(&fixture, &["new"], &job_types).await;
    assert_eq!(wait_for_success(&client, id).await.steps[1].output, Json::of(MARKER).ok());
}

async fn claim_that_finds_a_missing_key_requeues_the_job(db: TestDb) {
    let fixture = Fixture::new(&db);
    let plain_kit = start_kit(&fixture, &[], &[build_chain("order", &["a"])]).await;
    let client = plain_kit.client();
    let id = client.submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;
    let envelope = format!("$yyjob${}$AAAA", get_key_id("new"));
    db.execute(&format!("UPDATE yy_job SET payload = '{envelope}'")).await;

    plain_kit.advance(MINUTE).await;
    assert_waits_for_key(&client, id, "new").await;
    assert!(fixture.calls.entries().is_empty());
}

async fn requested_action_is_encoded_and_waits_for_a_node_with_its_key(db: TestDb) {
    let fixture = Fixture::new(&db);
    let job_types = [build_saga("order", &["fail"])];
    let plain_kit = start_kit(&fixture, &[], &job_types).await;
    let plain_client = plain_kit.client();
    let jobs = run_jobs(&plain_client, (0..40).map(|key| build_job("order", key))).await;
    let keyed_client = connect_client(&db, &["new"]).await;
    let mut transaction = db.begin().await;
    for job in &jobs[1..] {
        transaction.act(&keyed_client, job.id, Action::close("ops").note(MARKER)).await.unwrap();
    }
    transaction.act(&plain_client, jobs[0].id, Action::close("ops")).await.unwrap();
    transaction.commit().await;

    wait_for_job(&plain_client, jobs[0].id, |job| job.state == State::Closed).await;
    assert_eq!(db.query_integers("SELECT id FROM yy_job_action").await.len(), 39);
    assert!(find_tables_containing(&db, MARKER).await.is_empty());

    let _keyed_kit = start_kit(&fixture, &["new"], &job_types).await;
    let job = wait_for_job(&keyed_client, jobs[39].id, |job| job.state == State::Closed).await;
    assert_eq!(job.audit[0].note.as_deref(), Some(MARKER));
}

/// A proxy counts the requests, so the test needs a server.
async fn unreadable_requests_are_read_once_and_starve_no_others(db: TestDb) {
    let kit = Fixture::new(&db).start_kit([build_saga("order", &["fail"])]).await;
    let jobs = run_jobs(&kit.client(), (0..3).map(|key| build_job("order", key))).await;
    kit.shutdown().await;
    let client = connect_client(&db, &[]).await;
    let mut late_transaction = db.begin().await;
    late_transaction.act(&client, jobs[0].id, Action::close("ops")).await.unwrap();
    let row = format!("({}, '$yyjob${}$AAAA')", jobs[1].id, get_key_id("new"));
    let rows = vec![row; 320].join(", ");
    db.execute(&format!("INSERT INTO yy_job_action (job_id, content) VALUES {rows}")).await;
    let proxy = Proxy::start_for(&db).await;
    let store = Store::open((&proxy.url).into()).await.unwrap();
    let apply_requests = async || {
        let changed = store.run_with_retry(|| store.jobs().interrupt_jobs()).await.unwrap();
        Vec::from_iter(changed.iter().map(|job| job.id))
    };

    // The first two calls also prepare the statements.
    for _ in 0..2 {
        assert_eq!(apply_requests().await, []);
    }
    let previous_count = proxy.count_requests();
    assert_eq!(apply_requests().await, []);
    let request_count = proxy.count_requests() - previous_count;
    assert!(request_count < 16, "{request_count} requests");

    let mut transaction = db.begin().await;
    for job in &jobs[1..] {
        transaction.act(&client, job.id, Action::close("ops")).await.unwrap();
    }
    transaction.commit().await;
    assert_eq!(apply_requests().await, [jobs[2].id]);
    late_transaction.commit().await;
    assert_eq!(apply_requests().await, [jobs[0].id]);
}
