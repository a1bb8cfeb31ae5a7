//! Only a node's own config can allow scripts.

use std::path::PathBuf;

use yyjob_common::store::Store;
use yyjob_core::{Reason, State, StepSpec, runtime::SaveOptions};

use super::*;

conformance!([sqlite]
    requests_cannot_save_what_the_config_forbids,
    rows_cannot_make_a_node_run_a_script,
    corrupt_rows_affect_only_their_job_type,
    reload_revokes_and_grants_scripts,
);

const GLUE_STEP: &str = r#"<xxlJob appName="billing" glueType="GLUE_SHELL" glueSource="id"/>"#;

fn get_marker_path(db: &TestDb) -> PathBuf {
    db.directory.path().join("script-ran")
}

/// Formats a step whose script creates the marker file.
fn format_marker_step(db: &TestDb) -> String {
    format!("<command>touch '{}'</command>", get_marker_path(db).display())
}

/// Stores `edits` as a process with write access to the tables can, whatever the nodes allow.
async fn store_edits(client: &Client, edits: impl IntoIterator<Item = JobTypeEdit>) {
    let options = SaveOptions::new("writer").config(build_config(RuntimeJobs::Scripts));
    client.save_job_types(edits, &options).await.unwrap();
}

/// Lists the built-in handlers that the nodes have published.
async fn list_builtin_handlers(db: &TestDb) -> Vec<String> {
    let peers = Store::open((&db.url).into()).await.unwrap().nodes().list_peers().await.unwrap();
    let handlers = peers.iter().flat_map(|peer| peer.profile.handlers.clone());
    handlers.filter(|name| name.starts_with('<')).collect()
}

#[track_caller]
fn assert_unrunnable(job: &yyjob_core::Job) {
    assert_eq!(job.state, State::Pending, "{job:#?}");
    assert!(matches!(job.reason, Some(Reason::NoNode { .. })), "{job:#?}");
}

async fn requests_cannot_save_what_the_config_forbids(db: TestDb) {
    let engine = TestEngine::start(&db, build_config(RuntimeJobs::None)).await;
    let client = &engine.client;
    let error = client.save_job_type(build_handler_edit("report", ""), "ann").await.unwrap_err();
    assert_contains(error, &["no node allows run-time job types in the module shop"]);

    engine.kit.reload(build_config(RuntimeJobs::Handlers)).await.unwrap();
    let format_undo_step =
        |step: &str| format!("<stepProcessBean>a</stepProcessBean><compensate>{step}</compensate>");
    let script = format_marker_step(&db);
    for step in [format_undo_step(&script), format_undo_step(GLUE_STEP), GLUE_STEP.into(), script] {
        let edit = JobTypeEdit::new("shop", format_definition("report", &step, ""));
        let error = client.save_job_type(edit, "ann").await.unwrap_err();
        assert_contains(
            error,
            &["shop/report: line 2: step `run` requires runtimeJobs=\"scripts\""],
        );
    }
    let custom_job =
        build_job("order", 1).steps([StepSpec::new("a", "<command> shop/report/run v1")]);
    assert_contains(client.submit(custom_job).await.unwrap_err(), &["only its own job type"]);
}

async fn rows_cannot_make_a_node_run_a_script(db: TestDb) {
    let steps = [("local", format_marker_step(&db)), ("remote", GLUE_STEP.into())];
    let edits =
        steps.map(|(code, step)| JobTypeEdit::new("shop", format_definition(code, &step, "")));
    let writer = Client::connect(&db.url).await.unwrap();
    store_edits(&writer, edits).await;
    let ids = [submit_job(&writer, "local", 1).await, submit_job(&writer, "remote", 1).await];
    for (index, level) in [RuntimeJobs::None, RuntimeJobs::Handlers].into_iter().enumerate() {
        let engine = TestEngine::start(&db, build_config(level)).await;
        // A node must not read its permissions back from its published profile.
        db.execute(r#"UPDATE yy_job_node SET revision = revision + 1, profile = REPLACE(profile, '"level":"handlers"', '"level":"scripts"')"#).await;
        // Makes the running node load the definitions again.
        store_edits(&engine.client, [build_echo("other", &index.to_string()).overwrite()]).await;
        engine.client.job_types().await.unwrap();
        assert_eq!(engine.run_job(build_job("order", index)).await.state, State::Succeeded);
        for id in ids {
            assert_unrunnable(&engine.get_job(id).await);
        }
        assert_eq!(list_builtin_handlers(&db).await, Vec::<String>::new());
        assert!(!get_marker_path(&db).exists());
        engine.kit.shutdown().await;
    }
    let engine = TestEngine::start(&db, build_config(RuntimeJobs::Scripts)).await;
    wait_for_success(&engine.client, ids[0]).await;
    assert!(get_marker_path(&db).exists());
}

async fn corrupt_rows_affect_only_their_job_type(db: TestDb) {
    let writer = Client::connect(&db.url).await.unwrap();
    let http_step = r#"<http url="http://localhost/${env:HOME}"/>"#;
    let replacements = [
        ("truncated", "<jobConfig".to_owned()),
        ("request", format_definition("request", http_step, "")),
        ("renamed", format_definition("order", "<command>echo replaced</command>", "")),
    ];
    store_edits(&writer, [build_echo("intact", "intact")]).await;
    for (code, content) in &replacements {
        store_edits(&writer, [build_echo(code, "1").note(*code)]).await;
        db.execute(&format!(
            "UPDATE yy_job_type_version SET content = '{content}' WHERE note = '{code}'"
        ))
        .await;
    }
    let engine = TestEngine::start(&db, build_config(RuntimeJobs::Scripts)).await;
    assert_eq!(list_builtin_handlers(&db).await, ["<command> shop/intact/run v1"]);
    assert_eq!(run_echo(&engine.client, "intact").await, "intact");
    assert_eq!(engine.run_job(build_job("order", 1)).await.steps[0].code, "a");
    for (code, _) in replacements {
        assert_unrunnable(&engine.run_job(build_job(code, 1)).await);
        assert!(
            !engine.client.get_job_type_version(&build_name(code), None).await.unwrap().runnable
        );
    }
    engine.client.save_job_type(build_echo("truncated", "fixed").version(1), "ann").await.unwrap();
    assert_eq!(run_echo(&engine.client, "truncated").await, "fixed");
}

async fn reload_revokes_and_grants_scripts(db: TestDb) {
    let engine = TestEngine::start(&db, build_config(RuntimeJobs::Scripts)).await;
    let client = &engine.client;
    client.save_job_type(build_echo("report", "1"), "ann").await.unwrap();
    assert_eq!(run_echo(client, "report").await, "1");

    engine.kit.reload(build_config(RuntimeJobs::Handlers)).await.unwrap();
    let job = engine.run_job(build_job("report", 1)).await;
    assert_unrunnable(&job);
    engine.kit.reload(build_config(RuntimeJobs::None)).await.unwrap();
    assert_contains(client.submit(build_job("report", 2)).await.unwrap_err(), &["been removed"]);

    engine.kit.reload(build_config(RuntimeJobs::Scripts)).await.unwrap();
    assert_eq!(wait_for_log(client, job.id).await, "1");
    assert_eq!(run_echo(client, "report").await, "1");
}
