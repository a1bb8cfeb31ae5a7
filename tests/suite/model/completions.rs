//! Fixed sequences of store calls, which the random operations reach only with rare seeds.

use yyjob_common::{
    model::{AttemptOutcome, NodeId},
    store::{ClaimedJob, Completion},
};
use yyjob_core::{
    Action, JobId, Json, State,
    config::{JobConfig, ParallelConfig},
};

use super::store_driver::StoreDriver;
use crate::support::*;

conformance!([sqlite] stale_completion_in_the_same_batch_is_discarded);
conformance!(successful_members_have_no_rows_and_can_run_again);
conformance!([sqlite, postgres] join_detects_a_stale_cached_owner);

fn build_success(driver: &StoreDriver, job: &ClaimedJob, output: &str) -> Completion {
    let result = driver.build_result(AttemptOutcome::Succeeded(Json::of(output).ok()));
    Completion { job: job.clone(), result: Some(result), log: Vec::new() }
}

/// Makes `node` claim a new job, lose it and claim it again. Returns the stale and the valid claim.
async fn claim_twice(driver: &StoreDriver, node: NodeId) -> [ClaimedJob; 2] {
    driver.submit_job(driver.build_empty_submission("order")).await;
    let stale = driver.claim_one(node).await.unwrap();
    let release = Completion { job: stale.clone(), result: None, log: Vec::new() };
    driver.complete_claim(node, release, false).await;
    [stale, driver.claim_one(node).await.unwrap()]
}

async fn stale_completion_in_the_same_batch_is_discarded(db: TestDb) {
    let driver = StoreDriver::open_with_types(&db, [build_chain("order", &["a", "b", "c"])]).await;
    let node = driver.start_node().await;
    for (is_stale_first, keep) in [(false, false), (false, true), (true, false), (true, true)] {
        let [stale, valid] = claim_twice(&driver, node).await;
        let mut completions =
            [build_success(&driver, &valid, "valid"), build_success(&driver, &stale, "stale")];
        if is_stale_first {
            completions.reverse();
        }
        driver.complete_claims(node, &completions, keep).await;

        let job = driver.client.get(valid.record.id).await.unwrap();
        let expected_state = if keep { State::Running } else { State::Pending };
        assert_eq!((job.step.as_str(), job.state), ("b", expected_state));
        let outputs = job.steps.iter().map(|step| step.output.as_ref().map(Json::as_str));
        assert_eq!(Vec::from_iter(outputs), [Some(r#""valid""#), None, None]);
        driver.client.act(job.id, Action::close("ops")).await.unwrap();
    }
}

struct StartedGroup {
    driver: StoreDriver,
    node: NodeId,
    id: JobId,
    members: Vec<ClaimedJob>,
}

/// Runs the first step of `a -> [b | c | d]`, whose completion claims the members.
async fn start_group(db: &TestDb) -> StartedGroup {
    let group = ParallelConfig::new().step("b").step("c").step("d");
    let order = JobConfig::new("order").step("a").parallel(group);
    let driver = StoreDriver::open_with_types(db, [order]).await;
    let node = driver.start_node().await;
    let id = driver.submit_job(driver.build_empty_submission("order")).await;
    let first_step = build_success(&driver, &driver.claim_one(node).await.unwrap(), "first");
    let members = driver.complete_claims(node, &[first_step], true).await.claimed;
    StartedGroup { driver, node, id, members }
}

async fn successful_members_have_no_rows_and_can_run_again(db: TestDb) {
    let StartedGroup { driver, node, id, members } = start_group(&db).await;
    assert_eq!(Vec::from_iter(members.iter().map(|member| member.record.step)), [1, 2, 3]);
    for member in &members {
        assert_eq!(member.history.find_output(0).map(Json::as_str), Some(r#""first""#));
    }
    let completions = Vec::from_iter(members.iter().map(|job| build_success(&driver, job, "one")));
    driver.complete_claims(node, &completions, true).await;
    for (table, row_count) in [("live", 0), ("ended", 1), ("child", 0), ("event", 4)] {
        let query = format!("SELECT COUNT(*) FROM yy_job_{table}");
        assert_eq!(db.query_integers(&query).await, [row_count], "{table}");
    }

    driver.client.act(id, Action::restart("ops").step("c")).await.unwrap();
    let member = driver.claim_one(node).await.unwrap();
    assert_eq!((member.record.step, member.history.count_completed_runs(2)), (2, 1));
    // The completions of the first run are stale now.
    driver.complete_claims(node, &completions, true).await;
    driver.complete_claims(node, &[build_success(&driver, &member, "two")], true).await;
    let job = driver.client.get(id).await.unwrap();
    let outputs =
        job.steps.iter().map(|step| step.output.as_ref().unwrap().to::<String>().unwrap());
    assert_eq!(Vec::from_iter(outputs), ["first", "one", "two", "one"]);
    assert_eq!(job.state, State::Succeeded);
}

async fn join_detects_a_stale_cached_owner(db: TestDb) {
    let StartedGroup { driver, node, id, members } = start_group(&db).await;
    assert!(members[0].owner.is_some());

    db.execute(&format!("UPDATE yy_job_live SET version = 50 WHERE id = {id}")).await;
    let completions = Vec::from_iter(members.iter().map(|job| build_success(&driver, job, "one")));
    let changed = driver.complete_claims(node, &completions, true).await.changed;
    let owner = changed.iter().find(|record| record.id == id).unwrap();
    assert!(owner.version > 50 && owner.phase.state() == State::Succeeded, "{owner:?}");
}
