//! Kills a node at the commit of a parallel group's join, abort or undo.
//!
//! A proxy withholds the `COMMIT` or its reply, and then disconnects the node until it is killed.
//! SQLite has no connection to intercept, so there the node is killed just as its handlers return.

use yyjob_core::{Action, Client, Direction, EventKind, Job, Reason, State};

use super::assert_call_order;
use crate::support::{
    process::ProcessCluster,
    proxy::{NetworkFault, Proxy},
    *,
};

conformance!(
    [sqlite, mysql, mariadb, postgres]
    job_succeeds_after_kill_following_join_commit,
    job_is_compensated_after_kill_following_abort_commit,
    compensation_resumes_after_kill_following_undo_commit,
);
conformance!(
    [postgres]
    job_succeeds_after_kill_preceding_join_commit,
    job_is_compensated_after_kill_preceding_abort_commit,
    compensation_resumes_after_kill_preceding_undo_commit,
);

const AFTER_COMMIT: NetworkFault = NetworkFault::ReplyLostInOutage;
const BEFORE_COMMIT: NetworkFault = NetworkFault::RequestLostInOutage;

struct KillPoint {
    aborting_handler: &'static str,
    /// The handlers that return together, just before the kill.
    blocked_handlers: &'static [&'static str],
    /// Text that only the transaction to interrupt sends.
    marker: &'static str,
    fault: NetworkFault,
}

struct KillResult {
    job: Job,
    effects: Vec<i64>,
    /// The handlers that started, in order, without immediate repetitions.
    calls: String,
    /// How often each of the blocked handlers started, if the kill was at a known commit.
    start_counts: Option<Vec<usize>>,
}

/// Runs the scenario `parallel`, and kills its node at `point`.
async fn run_with_kill(db: &TestDb, point: KillPoint) -> KillResult {
    let KillPoint { aborting_handler, blocked_handlers: blocked, marker, fault } = point;
    let fixture = Fixture::with_effects_table(db).await;
    let mut cluster = ProcessCluster::new(db);
    let proxy = match db.kind {
        DatabaseKind::Sqlite => None,
        _ => Some(Proxy::start(&db.url).await),
    };
    cluster.url = proxy.as_ref().map_or(&db.url, |proxy| &proxy.url).clone();
    let mut target_node = cluster.start_node("parallel", "target", &blocked).await;
    cluster.url = db.url.clone();
    let client = Client::connect(&db.url).await.unwrap();
    let id = client.submit(build_job("order", "k").payload(aborting_handler)).await.unwrap().id;
    for handler in blocked {
        cluster.calls.wait_for(&format!("started {handler}"), 1).await;
    }
    let _remaining_nodes = tokio::join!(
        cluster.start_node("parallel", "x", &()),
        cluster.start_node("parallel", "y", &())
    );
    let interrupted_commit = proxy.as_ref().map(|proxy| proxy.fail_next_commit(fault, marker));
    target_node.send_command("go").await;
    match interrupted_commit {
        Some(interrupted_commit) => interrupted_commit.await,
        None => {
            for handler in blocked {
                cluster.calls.wait_for(&format!("returning {handler}"), 1).await;
            }
        }
    }
    target_node.kill().await;

    let job = wait_until(|| async {
        let job = client.get(id).await.unwrap();
        // The attempt is known to be over, so its undo need not wait for the lock time.
        if let Some(Reason::Members { members }) = &job.reason {
            for member in members {
                if matches!(member.reason, Reason::InterruptedAttempt { .. }) {
                    client.act(id, Action::restart("ops").step(&member.step)).await.unwrap();
                }
            }
        }
        job.state.is_at_rest().then_some(job)
    })
    .await;
    let entries = cluster.read_entries().await;
    let mut calls: Vec<_> =
        entries.iter().filter_map(|entry| entry.strip_prefix("started ")).collect();
    let count_starts = |handler: &&str| calls.iter().filter(|call| *call == handler).count();
    let start_counts = proxy.map(|_| blocked.iter().map(count_starts).collect());
    calls.dedup();
    KillResult { job, effects: fixture.read_effects().await, calls: calls.join(" "), start_counts }
}

async fn job_succeeds_after_kill_following_join_commit(db: TestDb) {
    check_kill_at_join(&db, AFTER_COMMIT).await;
}

async fn job_succeeds_after_kill_preceding_join_commit(db: TestDb) {
    check_kill_at_join(&db, BEFORE_COMMIT).await;
}

async fn check_kill_at_join(db: &TestDb, fault: NetworkFault) {
    let point = KillPoint {
        aborting_handler: "none",
        blocked_handlers: &["fraud", "quote"],
        marker: r#""open":0"#,
        fault,
    };
    let KillResult { job, effects, calls, start_counts } = run_with_kill(db, point).await;
    assert!(start_counts.is_none_or(|counts| counts == [1, 1]), "{calls}");
    assert_eq!((job.state, effects), (State::Succeeded, vec![1, 2, 3, 4, 5]));
    assert!(calls.ends_with("ship"), "{calls}");
    assert_call_order(&calls, &["reserve", "address", "ship"]);
}

async fn job_is_compensated_after_kill_following_abort_commit(db: TestDb) {
    check_kill_at_abort(&db, AFTER_COMMIT).await;
}

async fn job_is_compensated_after_kill_preceding_abort_commit(db: TestDb) {
    check_kill_at_abort(&db, BEFORE_COMMIT).await;
}

async fn check_kill_at_abort(db: &TestDb, fault: NetworkFault) {
    let point = KillPoint {
        aborting_handler: "quote",
        blocked_handlers: &["fraud", "quote"],
        marker: "refused",
        fault,
    };
    let KillResult { job, effects, calls, start_counts } = run_with_kill(db, point).await;
    let expected_count = if fault == AFTER_COMMIT { 1 } else { 2 };
    assert!(start_counts.is_none_or(|counts| counts[1] == expected_count), "{calls}");
    assert_eq!(job.state, State::Compensated);
    // The undo of `quote` runs if its abort was lost, and `fraud` may have been rolled back.
    let mut expected = vec![-3, -2, -1, 1, 3];
    expected.extend([-4, 2].into_iter().filter(|effect| effects.contains(effect)));
    expected.sort_unstable();
    assert_eq!(effects, expected);
    let has_fraud_committed = job.steps[1].attempts.iter().any(|attempt| {
        (attempt.direction, attempt.outcome) == (Direction::Do, Some(EventKind::Succeeded))
    });
    assert_eq!(effects.contains(&2), has_fraud_committed);
    assert!(calls.ends_with("undo-reserve") && !calls.contains("ship"), "{calls}");
}

async fn compensation_resumes_after_kill_following_undo_commit(db: TestDb) {
    check_kill_at_undo(&db, AFTER_COMMIT).await;
}

async fn compensation_resumes_after_kill_preceding_undo_commit(db: TestDb) {
    check_kill_at_undo(&db, BEFORE_COMMIT).await;
}

async fn check_kill_at_undo(db: &TestDb, fault: NetworkFault) {
    let point = KillPoint {
        aborting_handler: "ship",
        blocked_handlers: &["undo-address"],
        marker: "VALUES (-3)",
        fault,
    };
    let KillResult { job, effects, calls, start_counts } = run_with_kill(db, point).await;
    let expected_count = if fault == AFTER_COMMIT { 1 } else { 2 };
    assert!(start_counts.is_none_or(|counts| counts == [expected_count]), "{calls}");
    assert_eq!((job.state, effects), (State::Compensated, vec![-4, -3, -2, -1, 1, 2, 3, 4]));
    assert!(calls.ends_with("undo-reserve"), "{calls}");
    let last_quote_undo = calls.rfind("undo-quote").expect(&calls);
    assert!(last_quote_undo < calls.find("undo-address").expect(&calls), "{calls}");
}
