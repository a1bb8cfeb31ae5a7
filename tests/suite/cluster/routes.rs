//! Routing of jobs to nodes, and failover when a node is lost.

use std::{collections::BTreeMap, time::Duration};

use yyjob_core::{
    Action, Client, Config, Engine, Filter, JobId, NewJob, Outcome, State, StepContext, StepResult,
    config::{JobConfig, Route},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    any_route_uses_every_node_with_free_worker,
    first_and_last_routes_fail_over_to_next_node,
    consistent_hash_moves_only_keys_of_lost_node,
    broadcast_runs_one_shard_per_node_and_one_follow_up,
    fixed_shard_count_is_distributed_across_nodes,
    shard_of_lost_node_resumes_from_saved_progress,
    broadcast_waits_for_failed_shard,
    extended_sample_runs_schedules_and_broadcast,
);

/// Records `NODE KEY`, or `NODE INDEX/TOTAL` for a shard. The payload selects the rest: `hold`,
/// `save` or `fail`.
async fn run_step(calls: CallLog, node: &str, ctx: StepContext) -> StepResult {
    let (shard, mode) = (ctx.shard(), ctx.payload::<Option<String>>()?);
    let label = ctx.key().map_or(format!("{}/{}", shard.index, shard.total), str::to_owned);
    if let Some(saved) = ctx.progress::<String>().await? {
        calls.record(format!("{node} {label} after {saved}"));
        return Outcome::done();
    }
    if mode.as_deref() == Some("save") {
        ctx.save_progress(node).await?;
    }
    calls.record(format!("{node} {label}"));
    match mode.as_deref() {
        Some("hold" | "save") => calls.wait_for("go", 1).await,
        Some("fail") if shard.index == 1 && calls.count("go") == 0 => return Err("no".into()),
        _ => {}
    }
    Outcome::done()
}

/// The nodes `a`, `b` and `c`, started in that order, with one worker each. Dropping a node
/// simulates a crash.
struct ThreeNodeCluster {
    calls: CallLog,
    client: Client,
    nodes: BTreeMap<&'static str, Engine>,
}

impl ThreeNodeCluster {
    async fn start(db: &TestDb, types: impl Fn() -> Vec<JobConfig>) -> Self {
        let (calls, mut nodes) = (CallLog::default(), BTreeMap::new());
        for name in ["a", "b", "c"] {
            let (config, step_calls) =
                (build_shop_config(1, types()).node_timeout(Duration::from_secs(4)), calls.clone());
            let engine = Engine::builder(&db.url).config(config).node_name(name);
            let engine = engine.step_fn("work", move |ctx| run_step(step_calls.clone(), name, ctx));
            nodes.insert(name, calls.register_steps(engine, &["mail"]).start().await.unwrap());
        }
        Self { client: Client::connect(&db.url).await.unwrap(), calls, nodes }
    }

    async fn submit(&self, job: &str, mode: &str) -> JobId {
        self.client.submit(NewJob::new("shop", job).payload(mode)).await.unwrap().id
    }

    /// Runs one job for each of `keys`, and concatenates the names of the nodes that ran them.
    async fn run_jobs(&self, job: &str, keys: &[String]) -> String {
        let new = keys.iter().map(|key| NewJob::new("shop", job).key(key));
        let mut nodes = String::new();
        for submitted in self.client.submit_all(new).await.unwrap() {
            let job = wait_for_job(&self.client, submitted.id, |job| job.state.is_ended()).await;
            nodes.push_str(&job.steps[0].attempts.last().unwrap().node);
        }
        nodes
    }

    fn join_sorted_calls(&self) -> String {
        let mut entries = self.calls.entries();
        entries.retain(|entry| entry != "go");
        entries.sort();
        entries.join(", ")
    }
}

fn build_routed_type(code: &str, route: Route) -> JobConfig {
    build_chain(code, &["work"]).route(route)
}

fn build_keys(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

async fn any_route_uses_every_node_with_free_worker(db: TestDb) {
    let mut cluster =
        ThreeNodeCluster::start(&db, || vec![build_routed_type("any", Route::Any)]).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(cluster.submit("any", "hold").await);
    }
    for node in ["a", "b", "c"] {
        cluster.calls.wait_for(&format!("{node} 0/1"), 1).await;
    }
    cluster.nodes.retain(|name, _| *name == "b");
    cluster.calls.record("go");
    for id in ids {
        assert_eq!(cluster.client.wait(id).await.unwrap().state, State::Succeeded);
    }
    assert_eq!(cluster.calls.count("b 0/1"), 3);
}

async fn first_and_last_routes_fail_over_to_next_node(db: TestDb) {
    let build_types =
        || vec![build_routed_type("first", Route::First), build_routed_type("last", Route::Last)];
    let mut cluster = ThreeNodeCluster::start(&db, build_types).await;
    assert_eq!(cluster.run_jobs("first", &build_keys(0..5)).await, "aaaaa");
    assert_eq!(cluster.run_jobs("last", &build_keys(0..5)).await, "ccccc");

    cluster.nodes.remove("c").unwrap().shutdown(Duration::from_secs(5)).await;
    assert_eq!(cluster.run_jobs("last", &build_keys(5..8)).await, "bbb");
    cluster.nodes.remove("a");
    assert_eq!(cluster.run_jobs("first", &build_keys(5..8)).await, "bbb");
}

async fn consistent_hash_moves_only_keys_of_lost_node(db: TestDb) {
    let build_types =
        || Vec::from(["x", "y", "z"].map(|code| build_routed_type(code, Route::ConsistentHash)));
    let (mut cluster, keys) = (ThreeNodeCluster::start(&db, build_types).await, build_keys(0..50));
    let before = cluster.run_jobs("x", &keys).await;
    assert!(['a', 'b', 'c'].iter().all(|node| before.contains(*node)), "{before}");
    assert_eq!(cluster.run_jobs("y", &keys).await, before);

    cluster.nodes.remove("b");
    let after = cluster.run_jobs("z", &keys).await;
    let is_valid_assignment = |(before, after)| after != 'b' && (before == after || before == 'b');
    assert!(before.chars().zip(after.chars()).all(is_valid_assignment), "{before}\n{after}");
}

async fn broadcast_runs_one_shard_per_node_and_one_follow_up(db: TestDb) {
    let build_export_type =
        || build_routed_type("export", Route::Broadcast).follow_up("shop", "mail");
    let cluster =
        ThreeNodeCluster::start(&db, || vec![build_export_type(), build_chain("mail", &["mail"])])
            .await;
    let id = cluster.submit("export", "hold").await;
    for shard in ["a 0/3", "b 1/3", "c 2/3"] {
        cluster.calls.wait_for(shard, 1).await;
    }
    wait_for_job(&cluster.client, id, |job| job.state == State::Waiting).await;

    cluster.calls.record("go");
    assert_eq!(cluster.client.wait(id).await.unwrap().state, State::Succeeded);
    cluster.calls.wait_for("mail", 1).await;
    let mails = Filter { job: Some("mail".into()), ..Filter::default() };
    assert_eq!(cluster.client.list(&mails, None, 10).await.unwrap().jobs.len(), 1);
    assert_eq!(cluster.join_sorted_calls(), "a 0/3, b 1/3, c 2/3, mail");
}

async fn fixed_shard_count_is_distributed_across_nodes(db: TestDb) {
    let cluster = ThreeNodeCluster::start(&db, || {
        vec![build_routed_type("export", Route::Broadcast).shards(5)]
    })
    .await;
    let run = cluster.client.wait(cluster.submit("export", "").await).await.unwrap();
    assert_eq!(run.state, State::Succeeded);
    assert_eq!(cluster.join_sorted_calls(), "a 0/5, a 3/5, b 1/5, b 4/5, c 2/5");
}

async fn shard_of_lost_node_resumes_from_saved_progress(db: TestDb) {
    let mut cluster =
        ThreeNodeCluster::start(&db, || vec![build_routed_type("export", Route::Broadcast)]).await;
    let id = cluster.submit("export", "save").await;
    for shard in ["a 0/3", "b 1/3", "c 2/3"] {
        cluster.calls.wait_for(shard, 1).await;
    }
    cluster.nodes.remove("b");
    cluster.calls.record("go");
    assert_eq!(cluster.client.wait(id).await.unwrap().state, State::Succeeded);
    assert_eq!(cluster.join_sorted_calls(), "a 0/3, b 1/3, c 1/3 after b, c 2/3");
}

async fn broadcast_waits_for_failed_shard(db: TestDb) {
    let cluster = ThreeNodeCluster::start(&db, || {
        vec![build_routed_type("export", Route::Broadcast).retry_ladder([])]
    })
    .await;
    let id = cluster.submit("export", "fail").await;
    let failed = Filter { state: Some(State::Failed), ..Filter::default() };
    let shard =
        wait_until(|| async { cluster.client.list(&failed, None, 1).await.unwrap().jobs.pop() });
    let shard = shard.await.id;
    assert!(!cluster.client.get(id).await.unwrap().state.is_ended());

    cluster.calls.record("go");
    cluster.client.act(shard, Action::restart("ops")).await.unwrap();
    assert_eq!(cluster.client.wait(id).await.unwrap().state, State::Succeeded);
    assert_eq!(cluster.join_sorted_calls(), "a 0/3, b 1/3, b 1/3, c 2/3");
}

async fn extended_sample_runs_schedules_and_broadcast(db: TestDb) {
    // Removes the sample's dependencies: secrets for its alarms and HTTP step, and the export
    // program.
    let exported = db.directory.path().join("exported");
    let sample = include_str!("../../../yyjob-core/samples/extended.xml")
        .replace("${env:MAIL_SERVICE_URL}", "http://127.0.0.1/unused")
        .replace("./export-orders", &format!(">> '{}' echo", exported.display()));
    let sample: String = sample.lines().filter(|line| !line.contains("<alarm")).collect();
    // A minute before 02:30 on a Tuesday in Shanghai.
    let clock = ManualClock::at("2029-12-31T18:29:00Z".parse().unwrap());
    let start_node = async || {
        let engine = Engine::builder(&db.url).config(Config::from_xml(&sample).unwrap());
        TestKit::start_with(engine.modules(["reports"]), clock.clone()).await.unwrap()
    };
    let (one, _other) = (start_node().await, start_node().await);
    one.advance(Duration::from_secs(60)).await;

    let client = one.client();
    for (name, count) in [("reports/nightly", 1), ("reports/ping", 2)] {
        let ticks = client.schedule(name).await.unwrap().ticks;
        assert_eq!(ticks.len(), count, "{name}");
        for tick in ticks {
            assert_eq!(client.wait(tick.job_id).await.unwrap().state, State::Succeeded, "{name}");
        }
    }
    let pings = one.payloads::<serde_json::Value>("reports", "ping").await.unwrap();
    assert_eq!(pings[0], serde_json::json!({"deep": false}));
    let exported = std::fs::read_to_string(exported).unwrap();
    let mut shards: Vec<_> = exported.lines().collect();
    shards.sort_unstable();
    assert_eq!(shards, ["--shard 0 --of 2", "--shard 1 --of 2"]);
}
