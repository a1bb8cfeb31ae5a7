//! A node that is lost inside a transaction, and so keeps its row locks.

use yyjob_common::model::{JobTypeId, ModuleId};
use yyjob_core::{Client, Health, JobTypeName, Scope, State};

use crate::support::{process::*, *};

conformance!([mysql, mariadb, postgres, mssql] jobs_are_taken_over_while_the_node_row_is_locked);
// The other servers end an idle transaction after the response timeout.
conformance!([mssql] work_continues_while_shared_rows_are_locked);

async fn jobs_are_taken_over_while_the_node_row_is_locked(db: TestDb) {
    let cluster = ProcessCluster::new(&db);
    let config = build_shop_xml("2s", 8, &[build_job_xml("order", r#"route="first""#, &["hold"])]);
    let first = cluster.start_node("plain", "first", &config).await;
    let client = Client::connect(&db.url).await.unwrap();
    let id = submit_job(&client, "order", 1).await;
    cluster.calls.wait_for("hold 1 first", 1).await;

    // The state of the database between the heartbeat's `UPDATE` and its commit.
    first.kill().await;
    let node_id = db.query_integers("SELECT id FROM yy_job_node").await[0];
    let mut heartbeat = db.begin().await;
    heartbeat
        .execute(&format!("UPDATE yy_job_node SET beats = beats + 1 WHERE id = {node_id}"))
        .await;

    let mut second = cluster.start_node("plain", "second", &config).await;
    second.send_command("go").await;
    cluster.calls.wait_for("hold 1 second", 1).await;
    wait_for_success(&client, id).await;
    heartbeat.rollback().await;
}

async fn work_continues_while_shared_rows_are_locked(db: TestDb) {
    let build_limited = |code| build_chain(code, &["a"]).max_concurrency(2);
    let job_types =
        [build_chain("plain", &["a", "b"]), build_limited("locked"), build_limited("limited")];
    let engine = Fixture::new(&db).build_engine(job_types).start().await.unwrap();
    let client = Client::connect(&db.url).await.unwrap();

    let module_id = ModuleId::of("shop").0;
    let type_id = JobTypeId::of(&JobTypeName::new("shop", "locked")).0;
    let mut lock_holder = db.begin().await;
    lock_holder
        .execute(&format!(
            "UPDATE yy_job_gate SET paused = paused WHERE id IN ({module_id}, {type_id})"
        ))
        .await;
    lock_holder.execute("INSERT INTO yy_job_tally (span, began_at, type_id, state, reached, kept) VALUES (0, 0, 0, 5, 1, 1)").await;
    // Makes every process reload the pauses.
    client.resume(&Scope::job_type("shop", "plain")).await.unwrap();
    let locked_id = submit_job(&client, "locked", 1).await;
    wait_for_success(&client, submit_job(&client, "limited", 1).await).await;

    lock_holder.execute("UPDATE yy_job_meta SET revision = revision + 1 WHERE id = 1").await;
    wait_for_success(&client, submit_job(&client, "plain", 1).await).await;
    assert_eq!(client.stats().await.unwrap()[&State::Succeeded], 2);
    assert_eq!(engine.health().check(), Health::Ok);

    lock_holder.rollback().await;
    wait_for_success(&client, locked_id).await;
}
