//! Node processes that are killed or suspended.

use yyjob_core::{Client, EventKind, JobId, State};

use crate::support::{process::*, *};

conformance!(
    takeover_reruns_only_interrupted_step,
    stale_result_is_rejected_while_another_node_runs_step,
    stale_result_is_rejected_after_another_node_finishes,
    resumed_node_does_not_start_stale_claims,
    step_that_crashes_process_fails_only_its_own_job,
    sigterm_drains_and_deregisters_node,
);

fn build_config() -> String {
    build_shop_xml("2s", 8, &[build_job_xml("order", r#"retryLadder="none""#, &["a", "hold", "b"])])
}

/// Starts the node `first`, and a job that blocks on it in the step `hold`.
async fn start_blocked_job(db: &TestDb, cluster: &ProcessCluster) -> (NodeProcess, Client, JobId) {
    let first = cluster.start_node("plain", "first", &build_config()).await;
    let client = Client::connect(&db.url).await.unwrap();
    let id = submit_job(&client, "order", 1).await;
    cluster.calls.wait_for("hold 1 first", 1).await;
    (first, client, id)
}

/// Sends SIGSTOP. MySQL and PostgreSQL abort a suspended node's transaction. SQLite and SQL Server
/// keep its locks, so there the node is suspended between transactions.
async fn suspend_node(db: &TestDb, node: &NodeProcess) {
    const PROBE_LOCKS_SQL: &str = "SET LOCK_TIMEOUT 200; UPDATE yy_job_live SET version = version; \
                                  UPDATE yy_job_node SET beats = beats";
    if db.kind == DatabaseKind::Sqlite {
        let mut transaction = db.begin().await;
        transaction.execute("UPDATE yy_job_meta SET revision = revision").await;
        node.send_signal("STOP").await;
        return transaction.rollback().await;
    }
    node.send_signal("STOP").await;
    while db.kind == DatabaseKind::Mssql
        && app_transaction::execute(&db.url, PROBE_LOCKS_SQL).await.is_err()
    {
        node.send_signal("CONT").await;
        node.send_signal("STOP").await;
    }
}

/// Resumes `node`, unblocks its handlers, and waits until it has tried to commit their results.
async fn resume_and_drain(mut node: NodeProcess) {
    node.send_command("go").await;
    node.send_signal("CONT").await;
    node.send_signal("TERM").await;
    assert!(node.wait_for_exit().await.success());
}

async fn assert_finished_by_second(cluster: &ProcessCluster, client: &Client, id: JobId) {
    let job = wait_for_success(client, id).await;
    assert_eq!(job.steps[1].output.as_ref().unwrap().as_str(), r#""second""#);
    let mut outcomes = get_outcomes(&job, 1);
    // On a loaded machine a node's lease may briefly expire, so that it cancels its own attempt.
    outcomes.retain(|outcome| *outcome != EventKind::Cancelled);
    assert_eq!(outcomes, [EventKind::Lost, EventKind::Succeeded]);
    let entries = cluster.read_entries().await;
    assert_each_ran(&entries, 1, &["a", "b"]);
    assert_eq!(entries.last().unwrap(), "b 1 second");
}

async fn takeover_reruns_only_interrupted_step(db: TestDb) {
    let cluster = ProcessCluster::new(&db);
    let (first, client, id) = start_blocked_job(&db, &cluster).await;

    first.kill().await;
    let mut second = cluster.start_node("plain", "second", &build_config()).await;
    second.send_command("go").await;

    assert_finished_by_second(&cluster, &client, id).await;
}

async fn stale_result_is_rejected_while_another_node_runs_step(db: TestDb) {
    let cluster = ProcessCluster::new(&db);
    let (first, client, id) = start_blocked_job(&db, &cluster).await;
    suspend_node(&db, &first).await;
    let mut second = cluster.start_node("plain", "second", &build_config()).await;
    cluster.calls.wait_for("hold 1 second", 1).await;

    resume_and_drain(first).await;

    let job = client.get(id).await.unwrap();
    assert_eq!(job.step, "hold");
    let last_of_first = job.steps[1].attempts.iter().rfind(|attempt| attempt.node == "first");
    assert_eq!(last_of_first.unwrap().outcome, Some(EventKind::Lost));
    second.send_command("go").await;
    assert_finished_by_second(&cluster, &client, id).await;
}

async fn stale_result_is_rejected_after_another_node_finishes(db: TestDb) {
    let cluster = ProcessCluster::new(&db);
    let (first, client, id) = start_blocked_job(&db, &cluster).await;
    suspend_node(&db, &first).await;
    let mut second = cluster.start_node("plain", "second", &build_config()).await;
    second.send_command("go").await;
    let version = wait_for_success(&client, id).await.version;

    resume_and_drain(first).await;

    assert_eq!(client.get(id).await.unwrap().version, version);
    assert_finished_by_second(&cluster, &client, id).await;
}

async fn resumed_node_does_not_start_stale_claims(db: TestDb) {
    const JOB_COUNT: usize = 600;
    let cluster = ProcessCluster::new(&db);
    let xml = build_shop_xml("2s", 16, &[build_job_xml("order", "", &["sleep"])]);
    let first = cluster.start_node("plain", "first", &xml).await;
    let client = Client::connect(&db.url).await.unwrap();
    client.submit_all((0..JOB_COUNT).map(|key| build_job("order", key))).await.unwrap();
    // By now the node prefetches claims.
    cluster.calls.wait_for("sleep 150 first", 1).await;

    suspend_node(&db, &first).await;
    let _second = cluster.start_node("plain", "second", &xml).await;
    wait_for_success_count(&client, JOB_COUNT).await;
    let before = cluster.read_entries().await.len();

    first.send_signal("CONT").await;
    wait_until(|| async { (client.nodes().await.unwrap().len() == 2).then_some(()) }).await;
    resume_and_drain(first).await;

    // Each of the node's two threads may have been suspended just as it started a step.
    let late_entries = cluster.read_entries().await.split_off(before);
    assert!(late_entries.len() <= 2, "{late_entries:?}");
}

async fn step_that_crashes_process_fails_only_its_own_job(db: TestDb) {
    let cluster = ProcessCluster::new(&db);
    let types = [build_job_xml("poison", "", &["crash"]), build_job_xml("order", "", &["sleep"])];
    let xml = build_shop_xml("800ms", 8, &types);
    cluster.start_node("plain", "publisher", &xml).await.kill().await;
    let client = Client::connect(&db.url).await.unwrap();
    let batch = ["order", "poison", "order", "order"].into_iter().zip(0..);
    let submitted = client.submit_all(batch.map(|(job, key)| build_job(job, key))).await.unwrap();

    let wait_for_all =
        || futures_util::future::try_join_all(submitted.iter().map(|job| client.wait(job.id)));
    let mut start_count = 0;
    let ended = loop {
        start_count += 1;
        let mut node = cluster.spawn_node("plain", &format!("node{start_count}"), &xml);
        tokio::select! {
            _ = node.wait_for_exit() => assert!(start_count <= 10, "the poison job has crashed {start_count} nodes"),
            ended = wait_for_all() => break ended.unwrap(),
        }
    };

    let states: Vec<_> = ended.iter().map(|job| job.state).collect();
    assert_eq!(states, [State::Succeeded, State::Failed, State::Succeeded, State::Succeeded]);
    assert_contains(ended[1].error.as_ref().unwrap(), &["crashing the process"]);
    assert!(
        get_outcomes(&ended[0], 0).contains(&EventKind::Lost),
        "job 0 never ran concurrently with the poison job"
    );
    let alarms = db.query_integers("SELECT job_id FROM yy_job_alarm WHERE kind = 1").await;
    assert_eq!(alarms, [i64::from(ended[1].id)]);
}

async fn sigterm_drains_and_deregisters_node(db: TestDb) {
    let cluster = ProcessCluster::new(&db);
    let xml = build_shop_xml("8s", 1, &[build_job_xml("order", "", &["hold"])]);
    let mut node = cluster.start_node("plain", "first", &xml).await;
    let client = Client::connect(&db.url).await.unwrap();
    let id = submit_job(&client, "order", 1).await;
    cluster.calls.wait_for("hold 1 first", 1).await;

    node.send_signal("TERM").await;
    wait_until(|| async { client.nodes().await.unwrap()[0].draining.then_some(()) }).await;
    node.send_command("go").await;

    assert!(node.wait_for_exit().await.success());
    assert_eq!(client.get(id).await.unwrap().state, State::Succeeded);
    assert!(client.nodes().await.unwrap().is_empty());
}
