//! The order in which groups are served, and the number of statements that serving them takes.

use std::collections::BTreeMap;

use yyjob_core::{Scope, State, config::JobConfig, testing::TestKit};

use super::*;
use crate::support::{proxy::Proxy, *};

conformance!(
    groups_and_ungrouped_jobs_run_round_robin_across_job_types,
    new_group_from_another_process_overtakes_backlog,
    long_chain_yields_to_another_group,
    priority_precedes_fairness,
    groups_run_round_robin_under_a_limit_of_the_job_type,
    pause_blocks_grouped_jobs,
    three_nodes_run_each_grouped_step_once,
);
conformance!([mysql, mariadb, postgres, mssql] statement_count_does_not_grow_with_groups);

/// Submits `jobs` during a pause, so that the engine knows all of them before its first claim.
async fn run_backlog(kit: &TestKit, jobs: Vec<NewJob>) {
    let (client, module) = (kit.client(), Scope::module("shop"));
    client.pause(&module, "test").await.unwrap();
    client.submit_all(jobs).await.unwrap();
    client.resume(&module).await.unwrap();
    kit.run_until_idle().await;
}

/// Returns the number of calls of each group among the first `call_count`.
fn count_first_calls(calls: &CallLog, call_count: usize) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for group in list_called_groups(calls).into_iter().take(call_count) {
        *counts.entry(group).or_default() += 1;
    }
    counts
}

#[track_caller]
fn assert_equal_shares(calls: &CallLog, group_count: usize, expected_count: usize) {
    let counts = count_first_calls(calls, group_count * expected_count);
    let is_fair = counts.values().all(|count| count.abs_diff(expected_count) <= 2);
    assert!(counts.len() == group_count && is_fair, "{}", list_called_groups(calls).join(" "));
}

async fn groups_and_ungrouped_jobs_run_round_robin_across_job_types(db: TestDb) {
    let types = [build_saga("mail", &["send"]), build_saga("call", &["dial"])];
    let engine = TestEngine::start(&db, build_shop_config(1, types)).await;
    let backlogs = [("mail", "a"), ("call", "a"), ("mail", "b"), ("call", "c"), ("mail", "-")];

    let jobs = backlogs.map(|(code, group)| build_group_jobs(code, group, 40));
    run_backlog(&engine.kit, jobs.concat()).await;

    assert_equal_shares(&engine.calls, 4, 20);
    assert_eq!(engine.calls.entries().len(), 200);
    let entries = engine.calls.entries();
    let indexes = entries.iter().filter_map(|entry| entry.strip_prefix("send b/mail/"));
    assert!(indexes.map(|index| index.parse::<usize>().unwrap()).is_sorted(), "{entries:?}");
}

async fn new_group_from_another_process_overtakes_backlog(db: TestDb) {
    let fixture = Fixture::with_config(&db, build_shop_config(1, [build_saga("mail", &["send"])]));
    fixture.block_handler("send");
    let _first_node = fixture.start_node("first").await;
    let client = fixture.connect_client().await;
    client.submit_all(build_group_jobs("mail", "large", 600)).await.unwrap();
    fixture.calls.wait_for("send large/mail/0", 1).await;
    let id = client.submit_all(build_group_jobs("mail", "small", 1)).await.unwrap()[0].id;

    // The second node has one worker, and no notification of either group.
    fixture.block_handler("send large/mail/0");
    fixture.unblock_handler("send");
    let _second_node = fixture.start_node("second").await;
    wait_for_success(&client, id).await;

    let index = list_called_groups(&fixture.calls).iter().position(|group| group == "small");
    assert!(index.is_some_and(|index| index < 3), "{}", fixture.calls.join_all());
}

async fn long_chain_yields_to_another_group(db: TestDb) {
    let steps = (0..30).map(|index| yyjob_core::config::StepConfig::new(format!("s{index}"), "a"));
    let types = [steps.fold(JobConfig::new("long"), JobConfig::step), build_saga("mail", &["b"])];
    let engine = TestEngine::start(&db, build_shop_config(1, types)).await;
    engine.block_handler("a");
    engine.client.submit_all(build_group_jobs("long", "large", 2)).await.unwrap();
    engine.calls.wait_for("a large/long/0", 1).await;

    engine.client.submit_all(build_group_jobs("mail", "small", 1)).await.unwrap();
    engine.unblock_handler("a");
    engine.kit.run_until_idle().await;

    let groups = list_called_groups(&engine.calls);
    assert!(groups[..5].contains(&"small".to_owned()), "{groups:?}");
    assert_eq!(groups.len(), 61);
}

async fn priority_precedes_fairness(db: TestDb) {
    let engine =
        TestEngine::start(&db, build_shop_config(1, [build_saga("mail", &["send"])])).await;
    let priorities = [0, 513, i32::MIN, 512, -1, i32::MAX, -512, 1, -511, 7];
    let groups = [Some("a"), Some("b"), None].into_iter().cycle();
    let jobs = priorities.into_iter().zip(groups).map(|(priority, group)| {
        let job = build_job("mail", priority).priority(priority);
        group.into_iter().fold(job, NewJob::group)
    });

    run_backlog(&engine.kit, jobs.collect()).await;

    let mut expected = priorities;
    expected.sort_by_key(|priority| std::cmp::Reverse(*priority));
    assert_eq!(engine.calls.entries(), expected.map(|priority| format!("send {priority}")));
}

async fn groups_run_round_robin_under_a_limit_of_the_job_type(db: TestDb) {
    let mail = build_saga("mail", &["send"]).max_concurrency(1);
    let engine = TestEngine::start(&db, build_shop_config(4, [mail])).await;

    let jobs = ["a", "b", "-"].map(|group| build_group_jobs("mail", group, 8));
    run_backlog(&engine.kit, jobs.concat()).await;

    assert_equal_shares(&engine.calls, 3, 4);
    assert_eq!(engine.calls.entries().len(), 24);
}

async fn pause_blocks_grouped_jobs(db: TestDb) {
    let types = [build_saga("mail", &["send"]), build_saga("call", &["dial"])];
    let engine = TestEngine::start_with_types(&db, types).await;
    let scope = Scope::job_type("shop", "mail");
    engine.connect_client().await.pause(&scope, "test").await.unwrap();

    let jobs = ["mail", "call"].map(|code| build_group_jobs(code, "a", 1));
    engine.client.submit_all(jobs.concat()).await.unwrap();
    engine.kit.run_until_idle().await;
    assert_eq!(engine.calls.join_all(), "dial a/call/0");

    engine.client.resume(&scope).await.unwrap();
    engine.kit.run_until_idle().await;
    assert_eq!(engine.calls.join_all(), "dial a/call/0, send a/mail/0");
}

fn build_spread_jobs(group_count: usize, job_count: usize) -> Vec<NewJob> {
    let groups = (0..group_count).map(|index| index.to_string());
    groups.flat_map(|group| build_group_jobs("order", &group, job_count / group_count)).collect()
}

async fn three_nodes_run_each_grouped_step_once(db: TestDb) {
    let order = build_saga("order", &["a", "b", "c", "pack", "ship"]);
    let fixture = Fixture::with_config(&db, build_shop_config(8, [order]));
    let (_nodes, client) = fixture.start_cluster().await;

    client.submit_all(build_spread_jobs(100, 300)).await.unwrap();
    wait_for_success_count(&client, 300).await;

    let entries = fixture.calls.entries();
    assert_eq!(entries.len(), 1500);
    assert_eq!(std::collections::BTreeSet::from_iter(entries).len(), 1500);
}

/// A proxy counts the requests, so the test needs a server.
async fn statement_count_does_not_grow_with_groups(db: TestDb) {
    const JOB_COUNT: usize = 1000;
    let order = build_saga("order", &["a", "b", "c", "pack", "ship"]);
    let config = build_shop_config(JOB_COUNT / 2, [order]);
    let fixture = Fixture::new(&db);
    let proxy = Proxy::start_for(&db).await;
    let engine = fixture.build_engine_on(&proxy.url, config);
    let kit =
        TestKit::start(fixture.calls.register_steps(engine, &["pack", "ship"])).await.unwrap();

    // With five steps, a job returns to its group's subqueue at least once.
    run_backlog(&kit, build_spread_jobs(JOB_COUNT / 2, JOB_COUNT)).await;

    let request_count = proxy.count_requests();
    assert_eq!(kit.client().stats().await.unwrap()[&State::Succeeded], JOB_COUNT as u64);
    assert!(request_count < JOB_COUNT, "{request_count} requests");
}
