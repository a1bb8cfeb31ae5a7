//! What a codec stores, and what is read back.

use std::collections::BTreeSet;

use yyjob_common::store::Store;
use yyjob_core::{
    Action, Client, Database, Error, JobTypeName, Json, NewJob, Outcome, Signal, State,
    StepContext, StepError, StepResult,
    config::{Config, ModuleConfig, ScheduleConfig},
    runtime::{JobTypeEdit, RuntimeJobs, SaveOptions},
    schedule::{Schedule, Timing},
    testing::TestKit,
};

use super::{MARKER, build_database, build_keyring, connect_client, find_tables_containing};
use crate::support::*;

conformance!(
    no_table_contains_job_data,
    plain_rows_stay_readable_and_new_data_is_encrypted,
    plain_data_that_resembles_an_envelope_stays_data,
    size_limits_apply_to_the_plain_text,
    modified_ciphertext_fails_only_its_job,
    encryption_waits_for_the_nodes_of_the_previous_release,
);
conformance!([sqlite] runtime_definitions_are_encrypted_with_the_current_key);

/// Stores the payload as a log, progress, an error, a child's payload and an output.
async fn copy_payload(ctx: StepContext) -> StepResult {
    let payload: String = ctx.payload()?;
    ctx.log(&payload);
    if ctx.progress::<String>().await?.as_ref() != Some(&payload) {
        ctx.save_progress(&payload).await?;
        return Err(StepError::give_up(&payload));
    }
    ctx.spawn(NewJob::new("shop", "echo").payload(&payload));
    Outcome::output(&payload)
}

/// Stores `MARKER` as every kind of job data, and asserts that each reads back.
async fn store_marker(db: &TestDb, database: Database) {
    let fixture = Fixture::new(db);
    fixture.stub_async("a", copy_payload);
    fixture.stub("b", |ctx| Outcome::output(&ctx.wait_for::<String>("paid")?));
    fixture.stub("c", |ctx| Outcome::output(&ctx.payload::<String>()?));
    let config = build_shop_config(
        4,
        [
            build_saga("order", &["a", "b", "fail"]).follow_up("shop", "echo"),
            build_chain("echo", &["c"])
                .schedule(ScheduleConfig::every(60 * MINUTE).name("configured").payload(MARKER)),
        ],
    );
    let kit = TestKit::start(fixture.build_engine_on(database, config)).await.unwrap();
    let client = kit.client().audit_as("ann");
    let expected = Json::of(MARKER).unwrap();

    let id = client.submit(build_job("order", 1).payload(MARKER)).await.unwrap().id;
    assert_eq!(client.wait(id).await.unwrap().error.unwrap(), MARKER);
    assert_eq!(client.failures().await.unwrap().groups[0].error, MARKER);
    assert_eq!(client.alarms(None, 10).await.unwrap().alarms[0].alarm.text, MARKER);
    client.act(id, Action::restart("ann").note(MARKER)).await.unwrap();
    client.signal(id, Signal::new("paid").payload(MARKER)).await.unwrap();
    assert_eq!(client.wait(id).await.unwrap().step, "fail");
    client.act(id, Action::skip("ann").output(expected.clone())).await.unwrap();
    let job = wait_for_success(&client, id).await;
    assert_eq!((&job.payload, &job.signals[0].payload), (&expected, &expected));
    assert!(job.steps.iter().all(|step| step.output.as_ref() == Some(&expected)), "{job:#?}");
    assert_contains(&job.steps[0].attempts[0].log, &[MARKER]);
    assert_eq!(job.audit[0].note.as_deref(), Some(MARKER));

    let timing = Timing::every(60 * MINUTE).unwrap();
    let mut schedule = Schedule::new("created", JobTypeName::new("shop", "echo"), timing);
    schedule.payload = expected.clone();
    // The second call must recognize the stored definition.
    for _ in 0..2 {
        client.create_schedule(&schedule).await.unwrap();
    }
    for name in ["created", "configured"] {
        assert_eq!(client.schedule(name).await.unwrap().payload, expected);
        client.fire_schedule(name, "ann").await.unwrap();
    }
    let mut transaction = db.begin().await;
    transaction.submit(&client, NewJob::new("shop", "echo").payload(MARKER)).await.unwrap();
    transaction.commit().await;
    kit.run_until_idle().await;
    // A child, a follow-up, two ticks and the submit in a transaction.
    let echoes = kit.submitted("shop", "echo").await.unwrap();
    let outputs: Vec<_> = echoes.into_iter().map(|job| job.steps[0].output.clone()).collect();
    assert_eq!(outputs, vec![Some(expected); 5]);
    kit.shutdown().await;
}

async fn no_table_contains_job_data(db: TestDb) {
    store_marker(&db, build_database(&db, &["new"])).await;
    assert_eq!(find_tables_containing(&db, MARKER).await, BTreeSet::new());
    let encrypted_tables = find_tables_containing(&db, "$yyjob$new@").await;
    let expected = ["alarm", "event", "job", "log", "progress", "schedule", "signal"];
    assert_eq!(Vec::from_iter(&encrypted_tables), expected);
}

async fn runtime_definitions_are_encrypted_with_the_current_key(db: TestDb) {
    let definition = format!(
        r#"<jobConfig jobCode="report" jobName="Report"><jobStepConfigs>
        <jobStepConfig stepCode="a" stepName="A"><command>echo {MARKER}</command></jobStepConfig>
        </jobStepConfigs></jobConfig>"#
    );
    let config = Config::new().module(ModuleConfig::new("shop").runtime_jobs(RuntimeJobs::Scripts));
    let options = SaveOptions::new("ann").config(config);
    // After a rotation, saving the same definition encrypts it again.
    for (key_names, expected_version) in
        [(&["old"][..], 1), (&["old"][..], 1), (&["new", "old"][..], 2)]
    {
        let client = Client::connect(build_database(&db, key_names)).await.unwrap();
        let edit = JobTypeEdit::new("shop", &definition).overwrite();
        client.save_job_types([edit], &options).await.unwrap();
        let name = JobTypeName::new("shop", "report");
        let saved = client.get_job_type_version(&name, None).await.unwrap();
        assert_eq!((saved.info.version, &saved.definition), (expected_version, &definition));
    }
    assert_eq!(find_tables_containing(&db, MARKER).await, BTreeSet::new());
}

async fn plain_rows_stay_readable_and_new_data_is_encrypted(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("b", |ctx| {
        ctx.wait_for::<()>("go")?;
        Outcome::output(&[ctx.payload::<String>()?, ctx.output("a")?, MARKER.into()])
    });
    let schedule = ScheduleConfig::every(365 * 24 * 60 * MINUTE).payload(MARKER);
    let config = build_shop_config(4, [build_chain("order", &["a", "b"]).schedule(schedule)]);
    let start = |names| fixture.build_engine_on(build_database(&db, names), config.clone()).start();
    let plain_node = start(&[]).await.unwrap();
    let client = plain_node.client();
    let id = client.submit(build_job("order", 1).payload("plain")).await.unwrap().id;
    wait_for_job(&client, id, |job| job.state == State::Waiting).await;
    plain_node.shutdown(MINUTE).await;
    assert_eq!(Vec::from_iter(find_tables_containing(&db, MARKER).await), ["schedule"]);

    let node = start(&["new"]).await.unwrap();
    node.client().signal(id, Signal::new("go")).await.unwrap();
    let job = wait_for_success(&node.client(), id).await;
    assert_eq!(job.steps[1].output, Json::of(&["plain", "a", MARKER]).ok());
    assert_eq!(find_tables_containing(&db, MARKER).await, BTreeSet::new());

    let database = Database::from(&db.url).codec(build_keyring(&["new"]).decrypt_only());
    let client = Client::connect(database).await.unwrap();
    assert_eq!(client.get(id).await.unwrap().steps[1].output, job.steps[1].output);
    client.submit(build_job("order", 2).payload(MARKER).delay(MINUTE)).await.unwrap();
    assert_eq!(Vec::from_iter(find_tables_containing(&db, MARKER).await), ["job"]);
}

async fn plain_data_that_resembles_an_envelope_stays_data(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub_async("a", copy_payload);
    let kit = fixture.start_kit([build_saga("order", &["a"])]).await;
    let keyed_client = connect_client(&db, &["new"]).await;
    keyed_client.submit(build_job("order", 1).payload(MARKER)).await.unwrap();
    let mut transaction = db.begin().await;
    let envelope = transaction.query_texts("SELECT payload FROM yy_job").await.remove(0);
    transaction.commit().await;
    assert!(envelope.starts_with("$yyjob$new@"), "{envelope}");

    let id = kit.client().submit(build_job("order", 2).payload(&envelope)).await.unwrap().id;
    kit.client().wait(id).await.unwrap();
    kit.client().act(id, Action::close("ann").note(&envelope)).await.unwrap();
    for client in [kit.client(), keyed_client] {
        let job = client.get(id).await.unwrap();
        assert_eq!(job.payload.to::<String>().unwrap(), envelope);
        assert_eq!(job.error.as_ref(), Some(&envelope));
        assert_eq!(job.audit[0].note.as_ref(), Some(&envelope));
        assert_contains(&job.steps[0].attempts[0].log, &[&envelope]);
        assert_eq!(client.alarms(None, 10).await.unwrap().alarms[0].alarm.text, envelope);
    }
}

async fn size_limits_apply_to_the_plain_text(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub("a", |ctx| Outcome::output(&ctx.payload::<String>()?));
    let database = build_database(&db, &["new"]).max_payload(100_000);
    let config = build_shop_config(1, [build_chain("order", &["a"])]);
    let engine = fixture.build_engine_on(database, config).start().await.unwrap();
    let client = engine.client();
    let submit = |length| client.submit(NewJob::new("shop", "order").payload(&"x".repeat(length)));

    let job = wait_for_success(&client, submit(99_998).await.unwrap().id).await;
    assert_eq!(job.steps[0].output.as_ref().unwrap().as_str().len(), 100_000);
    let error = submit(99_999).await.unwrap_err();
    assert!(matches!(error, Error::TooLarge { size: 100_001, limit: 100_000, .. }), "{error}");
}

async fn modified_ciphertext_fails_only_its_job(db: TestDb) {
    let fixture = Fixture::new(&db);
    let config = build_shop_config(1, [build_chain("order", &["a"])]);
    let engine = fixture.build_engine_on(build_database(&db, &["new"]), config);
    let kit = TestKit::start(engine).await.unwrap();
    let client = kit.client();
    let modified_id = client.submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;
    let intact_id = client.submit(build_job("order", 2).delay(MINUTE)).await.unwrap().id;
    let envelope = format!("$yyjob${}${}", super::get_key_id("new"), "A".repeat(64));
    db.execute(&format!("UPDATE yy_job SET payload = '{envelope}' WHERE id = {modified_id}")).await;

    kit.advance(MINUTE).await;
    wait_for_success(&client, intact_id).await;
    let job = client.wait(modified_id).await.unwrap();
    assert_contains(job.error.unwrap(), &["corrupt", "new@", "failed authentication"]);
    assert_eq!(fixture.calls.entries(), ["a 2"]);
}

async fn encryption_waits_for_the_nodes_of_the_previous_release(db: TestDb) {
    let store = Store::open((&db.url).into()).await.unwrap();
    let old_id = register_old_node(&store).await;
    let read_minimum = || db.query_integers("SELECT oldest_user FROM yy_job_meta");

    let error = Client::connect(build_database(&db, &["new"])).await.unwrap_err();
    assert_contains(&error, &["encoding job data", "old-node"]);
    assert_eq!(read_minimum().await, [1]);

    store.nodes().deregister_node(old_id).await.unwrap();
    connect_client(&db, &["new"]).await;
    assert_eq!(read_minimum().await, [2]);
}
