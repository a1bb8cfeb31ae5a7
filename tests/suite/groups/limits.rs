//! `maxConcurrencyPerGroup` and `rateLimitPerGroup`.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::{join_all, try_join_all};
use parking_lot::Mutex;
use yyjob_core::{
    Outcome, Reason, State,
    config::{JobConfig, ParallelConfig},
    testing::TestKit,
};

use super::*;
use crate::support::{proxy::Proxy, *};

conformance!(
    concurrency_limit_is_reported_and_delays_no_other_group,
    rate_limit_writes_no_history_and_delays_no_other_group,
    parallel_members_count_against_the_limit_of_their_group,
    expired_rate_windows_are_purged,
    concurrency_limit_holds_on_three_nodes_with_one_killed,
    rate_limit_holds_on_three_nodes_with_one_killed,
);
conformance!([mysql, mariadb, postgres, mssql] throttled_groups_cost_other_claims_no_statement);

async fn concurrency_limit_is_reported_and_delays_no_other_group(db: TestDb) {
    let mail = build_saga("mail", &["send"]).max_concurrency_per_group(2);
    let fixture = Fixture::with_config(&db, build_shop_config(8, [mail]));
    let patterns = ["a", "-"].map(|group| [0, 1].map(|index| format!("send {group}/mail/{index}")));
    for pattern in patterns.as_flattened() {
        fixture.block_handler(pattern);
    }
    let (_nodes, client) = fixture.start_cluster().await;
    let jobs = ["a", "-"].map(|group| build_group_jobs("mail", group, 3));
    let submitted = client.submit_all(jobs.concat()).await.unwrap();
    for pattern in patterns.as_flattened() {
        fixture.calls.wait_for(pattern, 1).await;
    }

    run_jobs(&client, build_group_jobs("mail", "b", 10)).await;
    for (index, group) in [(2, Some("a".to_owned())), (5, None)] {
        let reason = client.get(submitted[index].id).await.unwrap().reason;
        assert_eq!(reason, Some(Reason::MaxConcurrencyPerGroup { group, limit: 2 }));
    }
    assert_eq!(fixture.calls.entries().len(), 14);

    for pattern in patterns.as_flattened() {
        fixture.unblock_handler(pattern);
    }
    wait_for_success_count(&client, 16).await;
}

async fn rate_limit_writes_no_history_and_delays_no_other_group(db: TestDb) {
    let mail = build_saga("mail", &["send"]).rate_limit_per_group(2, MINUTE);
    let engine = TestEngine::start(&db, build_shop_config(1, [mail])).await;
    let count_all = || ["a", "b", "-"].map(|group| count_calls(&engine.calls, group));

    let jobs = ["a", "-"].map(|group| build_group_jobs("mail", group, 5));
    let submitted = engine.client.submit_all(jobs.concat()).await.unwrap();
    let throttled = engine.get_job(submitted[4].id).await;
    let until = engine.get_time_after(MINUTE);
    assert_eq!(
        throttled.reason,
        Some(Reason::RateLimitPerGroup { group: Some("a".into()), until })
    );
    // A higher priority is another subqueue of the same group.
    engine.run_job(build_job("mail", "a/urgent").group("a").priority(9)).await;
    let other = engine.run_job(build_job("mail", "b/late").group("b").priority(-1)).await;
    assert_eq!(other.state, State::Succeeded);
    assert_eq!(count_all(), [2, 1, 2]);

    engine.kit.advance(MINUTE - Duration::from_millis(1)).await;
    assert_eq!(count_all(), [2, 1, 2]);
    engine.kit.advance(Duration::from_millis(1)).await;
    assert_eq!(count_all(), [4, 1, 4]);
    engine.kit.advance(MINUTE).await;
    assert_eq!(count_all(), [6, 1, 5]);
    assert_eq!(db.query_integers("SELECT job_id FROM yy_job_event").await.len(), 12);
}

async fn parallel_members_count_against_the_limit_of_their_group(db: TestDb) {
    let members = ParallelConfig::new().step("a").step("b").step("c");
    let order = JobConfig::new("order").parallel(members).rate_limit_per_group(2, MINUTE);
    let engine = TestEngine::start_with_types(&db, [order]).await;
    let jobs = ["a", "b"].map(|group| build_group_jobs("order", group, 1));
    let id = engine.client.submit_all(jobs.concat()).await.unwrap()[0].id;

    engine.kit.run_until_idle().await;
    assert_eq!(["a", "b"].map(|group| count_calls(&engine.calls, group)), [2, 2]);
    assert_contains(
        format!("{:?}", engine.get_job(id).await.reason),
        &["RateLimitPerGroup", "\"a\""],
    );

    assert_eq!(engine.get_job_after(MINUTE, id).await.state, State::Succeeded);
    assert_eq!(engine.calls.entries().len(), 6);
}

async fn expired_rate_windows_are_purged(db: TestDb) {
    let types = [("mail", MINUTE), ("call", MINUTE * 60)]
        .map(|(code, period)| build_saga(code, &["a"]).rate_limit_per_group(1, period));
    let engine = TestEngine::start_with_types(&db, types).await;
    let count_windows =
        || async { db.query_integers("SELECT id FROM yy_job_group_rate").await.len() };
    for code in ["mail", "call"] {
        engine.run_job(build_job(code, 1).group("a")).await;
    }
    assert_eq!(count_windows().await, 2);

    engine.kit.advance(MINUTE * 11).await;
    wait_until(|| async { (count_windows().await == 1).then_some(()) }).await;

    let throttled = engine.run_job(build_job("call", 2).group("a")).await;
    assert!(matches!(throttled.reason, Some(Reason::RateLimitPerGroup { .. })), "{throttled:?}");
}

/// Counts the running attempts of each group, and their maximum.
#[derive(Default)]
struct ConcurrencyGauge {
    running_counts: HashMap<String, usize>,
    max_count: usize,
}

/// Counts an attempt until it is dropped, which also happens when its node is killed.
struct RunningAttempt(Arc<Mutex<ConcurrencyGauge>>, String);

impl RunningAttempt {
    fn start(gauge: &Arc<Mutex<ConcurrencyGauge>>, group: &str) -> Self {
        let ConcurrencyGauge { running_counts, max_count } = &mut *gauge.lock();
        let count = running_counts.entry(group.into()).or_default();
        *count += 1;
        *max_count = (*count).max(*max_count);
        Self(gauge.clone(), group.into())
    }
}

impl Drop for RunningAttempt {
    fn drop(&mut self) {
        *self.0.lock().running_counts.get_mut(&self.1).unwrap() -= 1;
    }
}

async fn concurrency_limit_holds_on_three_nodes_with_one_killed(db: TestDb) {
    let mail = build_saga("mail", &["draft", "send"]).max_concurrency_per_group(2);
    let fixture = Fixture::with_config(&db, build_shop_config(4, [mail]));
    let gauge = Arc::<Mutex<ConcurrencyGauge>>::default();
    for step in ["draft", "send"] {
        let (gauge, calls) = (gauge.clone(), fixture.calls.clone());
        fixture.stub_async(step, move |ctx| {
            let attempt = RunningAttempt::start(&gauge, ctx.group().unwrap());
            let calls = calls.clone();
            async move {
                if ctx.group() == Some("a") {
                    calls.wait_for("killed", 1).await;
                }
                // A query keeps the attempt running long enough to overlap others.
                ctx.progress::<()>().await?;
                drop(attempt);
                Outcome::done()
            }
        });
    }
    let (target_node, client) =
        (fixture.start_node("target").await, fixture.connect_client().await);
    client.submit_all(build_group_jobs("mail", "a", 12)).await.unwrap();
    fixture.calls.wait_for("draft a/mail/1", 1).await;
    let _other_nodes = [fixture.start_node("second").await, fixture.start_node("third").await];
    let jobs = ["b", "c", "d"].map(|group| build_group_jobs("mail", group, 12));
    client.submit_all(jobs.concat()).await.unwrap();
    wait_for_success_count(&client, 6).await;
    assert_eq!(count_calls(&fixture.calls, "a"), 2);

    fixture.crash_node(target_node, "target").await;
    // A claim that races with the takeover starts two other jobs of the group instead.
    wait_until(|| async { (count_calls(&fixture.calls, "a") >= 4).then_some(()) }).await;
    fixture.calls.record("killed");
    wait_for_success_count(&client, 48).await;

    assert_eq!(gauge.lock().max_count, 2);
}

async fn rate_limit_holds_on_three_nodes_with_one_killed(db: TestDb) {
    const GROUPS: [&str; 4] = ["a", "b", "c", "-"];
    let mail = build_saga("mail", &["send"]).rate_limit_per_group(3, MINUTE);
    let fixture = Fixture::with_config(&db, build_shop_config(2, [mail]));
    let clock = build_midnight_clock();
    let start_node =
        |name| TestKit::start_with(fixture.build_node().node_name(name), clock.clone());
    fixture.block_handler("send");
    let target_node = start_node("target").await.unwrap();
    let jobs = GROUPS.map(|group| build_group_jobs("mail", group, 8));
    target_node.client().submit_all(jobs.concat()).await.unwrap();
    wait_until(|| async { (fixture.calls.entries().len() == 2).then_some(()) }).await;
    let nodes = try_join_all(["second", "third"].map(start_node)).await.unwrap();
    wait_until(|| async { (fixture.calls.entries().len() == 6).then_some(()) }).await;

    // The killed node's two starts still count, and its jobs run again.
    fixture.crash_node(target_node, "target").await;
    fixture.unblock_handler("send");
    let count_all = || GROUPS.map(|group| count_calls(&fixture.calls, group));
    for expected_count in [3, 6] {
        let is_reached = || count_all().iter().all(|count| *count >= expected_count);
        wait_until(|| async { is_reached().then_some(()) }).await;
        join_all(nodes.iter().map(TestKit::run_until_idle)).await;
        assert_eq!(count_all(), [expected_count; 4]);
        clock.advance(MINUTE);
    }
    wait_until(|| async { (fixture.calls.entries().len() >= 32).then_some(()) }).await;
    clock.advance(MINUTE);
    wait_for_success_count(&nodes[0].client(), 32).await;
    assert_eq!(fixture.calls.entries().len(), 34);
}

async fn throttled_groups_cost_other_claims_no_statement(db: TestDb) {
    let mail = build_saga("mail", &["a"]).rate_limit_per_group(40, MINUTE);
    let config =
        build_shop_config(1, [mail, build_saga("call", &["a"]).rate_limit_per_group(1, MINUTE)]);
    let (fixture, proxy) = (Fixture::new(&db), Proxy::start_for(&db).await);
    let kit = TestKit::start(fixture.build_engine_on(&proxy.url, config)).await.unwrap();
    let count_requests = async |jobs: Vec<NewJob>| {
        let previous_count = proxy.count_requests();
        kit.client().submit_all(jobs).await.unwrap();
        kit.run_until_idle().await;
        proxy.count_requests() - previous_count
    };
    let baseline_count = count_requests(build_group_jobs("mail", "first", 40)).await;

    let groups = (0..100).map(|index| index.to_string());
    count_requests(groups.flat_map(|group| build_group_jobs("call", &group, 3)).collect()).await;
    let request_count = count_requests(build_group_jobs("mail", "second", 40)).await;

    assert_eq!(fixture.calls.entries().len(), 180);
    assert!(request_count < baseline_count * 3 / 2, "{request_count} against {baseline_count}");
}
