//! A schedule's lock: who yields it, and that attempts of different ticks never overlap.

use yyjob_core::{
    Action, Client, Engine, JobId, JobTypeName, NewJob, Outcome, Reason, Signal, State,
    config::{JobConfig, Route, ScheduleConfig},
    schedule::{MissCause, Overlap, Schedule, Timing},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    unrunnable_jobs_yield_lock_to_later_ticks,
    unrunnable_job_yields_lock_when_last_capable_node_stops,
    yielded_job_requeues_when_its_signal_arrives,
    child_of_yielded_job_waits_for_lock,
    yielded_parent_requeues_when_its_last_child_is_closed,
    compensation_of_yielded_parent_waits_for_lock,
    changing_allow_to_discard_counts_running_job,
    changing_allow_to_serial_waits_for_every_running_job,
    cover_waits_for_running_shards,
);

/// Starts nodes whose handlers record `HANDLER N`, where N is the minute of the job's tick.
struct Cluster {
    db: TestDb,
    calls: CallLog,
    clock: ManualClock,
}

impl Cluster {
    fn new(db: &TestDb) -> Self {
        Self { db: db.clone(), calls: CallLog::default(), clock: build_midnight_clock() }
    }

    /// Every handler returns once the test has recorded `go N`. Before that, in the job of minute 1:
    /// `listen` waits for a signal, and `spawn` submits two children and returns.
    async fn start_node(&self, job: JobConfig, handlers: &[&'static str]) -> TestKit {
        let child = build_saga("child", &["part/undo"]).retry_ladder([MINUTE * 3 / 2]);
        let mut engine = Engine::builder(&self.db.url).config(build_shop_config(8, [job, child]));
        for &name in handlers.iter().chain(&["part", "undo"]) {
            let calls = self.calls.clone();
            engine = engine.step_fn(name, move |ctx| {
                let calls = calls.clone();
                async move {
                    let minute = ctx.scheduled_at().map_or(1, |at| at.timestamp() / 60 % 1440);
                    match (name, minute) {
                        ("listen", 1) => ctx.wait_for::<()>("wake")?,
                        ("spawn", 1) => {
                            ctx.spawn(NewJob::new("shop", "child").key("succeeding"));
                            ctx.spawn(NewJob::new("shop", "child").key("flaky"));
                            return Outcome::done();
                        }
                        ("part", _) if ctx.key() == Some("succeeding") => return Outcome::done(),
                        ("part", _) if ctx.attempt() == 1 => return Err("injected failure".into()),
                        _ => {}
                    }
                    calls.record(format!("{name} {minute}"));
                    calls.wait_for(&format!("go {minute}"), 1).await;
                    Outcome::done()
                }
            });
        }
        TestKit::start_with(engine, self.clock.clone()).await.unwrap()
    }

    /// Advances the clock by a minute, and returns that tick's job or the cause of its miss.
    async fn advance_to_next_tick(&self, client: &Client) -> Result<JobId, MissCause> {
        self.clock.advance(MINUTE);
        let minute = self.clock.now().timestamp() / 60;
        wait_until(|| async {
            let schedule = client.schedule("sync").await.unwrap();
            let tick = schedule.ticks.first().filter(|tick| tick.at.timestamp() / 60 == minute);
            let miss = schedule.misses.first().filter(|miss| miss.last.timestamp() / 60 == minute);
            tick.map(|tick| Ok(tick.job_id)).or(miss.map(|miss| Err(miss.cause)))
        })
        .await
    }

    /// Runs the job of minute 1 until its child `flaky` waits to retry, and starts the job of
    /// minute 2. Returns both jobs and that child.
    async fn run_until_parent_yields(&self, kit: &TestKit) -> [JobId; 3] {
        let client = kit.client();
        let parent = self.advance_to_next_tick(&client).await.unwrap();
        kit.run_until_idle().await;
        let later = self.advance_to_next_tick(&client).await.unwrap();
        self.calls.wait_for("spawn 2", 1).await;
        let child = client.get(yyjob_core::Target::key("shop", "child", "flaky")).await.unwrap();
        [parent, later, child.id]
    }
}

fn build_scheduled_job(steps: &[&str], overlap: Overlap) -> JobConfig {
    build_chain("sync", steps).schedule(ScheduleConfig::every(MINUTE).name("sync").overlap(overlap))
}

/// Waits until the job `id` is blocked or running, and asserts that `expected_holder` blocks it.
async fn assert_blocked_by(client: &Client, id: JobId, expected_holder: JobId) {
    let job = wait_for_job(client, id, |job| {
        matches!(job.reason, Some(Reason::SerialKey { holder: Some(_), .. }))
            || job.state == State::Running
    })
    .await;
    assert!(
        matches!(job.reason, Some(Reason::SerialKey { holder, .. }) if holder == Some(expected_holder)),
        "{:?}",
        job.reason
    );
}

async fn unrunnable_jobs_yield_lock_to_later_ticks(db: TestDb) {
    let cluster = Cluster::new(&db);
    let build_old_job = || build_scheduled_job(&["old"], Overlap::Serial);
    let old = cluster.start_node(build_old_job(), &["old"]).await;
    let first = cluster.advance_to_next_tick(&old.client()).await.unwrap();
    let second = cluster.advance_to_next_tick(&old.client()).await.unwrap();
    old.shutdown().await;

    let new = cluster.start_node(build_scheduled_job(&["new"], Overlap::Serial), &["new"]).await;
    let client = new.client();
    let third = cluster.advance_to_next_tick(&client).await.unwrap();
    cluster.calls.wait_for("new 3", 1).await;
    for id in [first, second] {
        let reason = client.get(id).await.unwrap().reason;
        assert_eq!(reason, Some(Reason::NoNode { handler: "old".into() }));
    }

    let _rolled_back = cluster.start_node(build_old_job(), &["old"]).await;
    for id in [first, second] {
        assert_blocked_by(&client, id, third).await;
    }
    for entry in ["go 1", "go 2", "go 3"] {
        cluster.calls.record(entry);
    }
    wait_for_success_count(&client, 3).await;
    assert_eq!(db.query_integers("SELECT id FROM yy_job_turn").await, [0_i64; 0]);
}

async fn unrunnable_job_yields_lock_when_last_capable_node_stops(db: TestDb) {
    let cluster = Cluster::new(&db);
    let old = cluster.start_node(build_scheduled_job(&["old"], Overlap::Serial), &["old"]).await;
    let first = cluster.advance_to_next_tick(&old.client()).await.unwrap();
    cluster.calls.wait_for("old 1", 1).await;
    let new = cluster.start_node(build_scheduled_job(&["new"], Overlap::Serial), &["new"]).await;
    let client = new.client();
    let waiting = client.fire_schedule("sync", "ops").await.unwrap();
    assert_blocked_by(&client, waiting, first).await;

    old.shutdown().await;

    cluster.calls.wait_for("new 1", 1).await;
}

async fn yielded_job_requeues_when_its_signal_arrives(db: TestDb) {
    let cluster = Cluster::new(&db);
    let job = build_scheduled_job(&["listen"], Overlap::Discard);
    let kit = cluster.start_node(job, &["listen"]).await;
    let client = kit.client();
    let yielded = cluster.advance_to_next_tick(&client).await.unwrap();
    kit.run_until_idle().await;
    let later = cluster.advance_to_next_tick(&client).await.unwrap();
    cluster.calls.wait_for("listen 2", 1).await;

    client.signal(yielded, Signal::new("wake")).await.unwrap();

    assert_blocked_by(&client, yielded, later).await;
    cluster.calls.record("go 2");
    cluster.calls.wait_for("listen 1", 1).await;
    assert_eq!(cluster.advance_to_next_tick(&client).await, Err(MissCause::Overlap));
}

async fn child_of_yielded_job_waits_for_lock(db: TestDb) {
    let cluster = Cluster::new(&db);
    let job = build_scheduled_job(&["spawn"], Overlap::Serial);
    let kit = cluster.start_node(job, &["spawn"]).await;
    let client = kit.client();
    let [parent, later, child] = cluster.run_until_parent_yields(&kit).await;

    cluster.clock.advance(MINUTE / 2);

    assert_blocked_by(&client, child, later).await;
    let latest = cluster.advance_to_next_tick(&client).await.unwrap();
    cluster.calls.record("go 2");
    cluster.calls.wait_for("part 1", 1).await;
    assert_blocked_by(&client, latest, parent).await;
    cluster.calls.record("go 1");
    cluster.calls.wait_for("spawn 3", 1).await;
    wait_for_success(&client, parent).await;
}

async fn yielded_parent_requeues_when_its_last_child_is_closed(db: TestDb) {
    let cluster = Cluster::new(&db);
    let job = build_scheduled_job(&["spawn", "merge"], Overlap::Serial);
    let kit = cluster.start_node(job, &["spawn", "merge"]).await;
    let client = kit.client();
    let [parent, later, child] = cluster.run_until_parent_yields(&kit).await;

    client.act(child, Action::close("ops")).await.unwrap();

    assert_blocked_by(&client, parent, later).await;
    cluster.calls.record("go 2");
    cluster.calls.wait_for("merge 1", 1).await;
}

async fn compensation_of_yielded_parent_waits_for_lock(db: TestDb) {
    let cluster = Cluster::new(&db);
    let job = build_scheduled_job(&["spawn"], Overlap::Serial);
    let kit = cluster.start_node(job, &["spawn"]).await;
    let client = kit.client();
    let [parent, later, _] = cluster.run_until_parent_yields(&kit).await;
    let succeeded =
        client.get(yyjob_core::Target::key("shop", "child", "succeeding")).await.unwrap();

    client.act(parent, Action::compensate("ops")).await.unwrap();

    assert_blocked_by(&client, succeeded.id, later).await;
    for entry in ["go 1", "go 2"] {
        cluster.calls.record(entry);
    }
    assert_eq!(client.wait(parent).await.unwrap().state, State::Compensated);
}

async fn save_schedule(client: &Client, overlap: Overlap) {
    let timing = Timing::every(MINUTE).unwrap();
    let mut schedule = Schedule::new("sync", JobTypeName::new("shop", "sync"), timing);
    schedule.overlap = overlap;
    client.save_schedule(&schedule).await.unwrap();
}

async fn changing_allow_to_discard_counts_running_job(db: TestDb) {
    let cluster = Cluster::new(&db);
    let old = cluster.start_node(build_scheduled_job(&["work"], Overlap::Allow), &["work"]).await;
    let client = old.client();
    let running = cluster.advance_to_next_tick(&client).await.unwrap();
    cluster.calls.wait_for("work 1", 1).await;

    let _new =
        cluster.start_node(build_scheduled_job(&["work"], Overlap::Discard), &["work"]).await;

    assert_eq!(cluster.advance_to_next_tick(&client).await, Err(MissCause::Overlap));
    cluster.calls.record("go 1");
    wait_for_success(&client, running).await;
    cluster.advance_to_next_tick(&client).await.unwrap();
    cluster.calls.wait_for("work 3", 1).await;
    assert_eq!(cluster.calls.count("work 1"), 1);
}

async fn changing_allow_to_serial_waits_for_every_running_job(db: TestDb) {
    let cluster = Cluster::new(&db);
    let kit = cluster.start_node(build_chain("sync", &["work"]), &["work"]).await;
    let client = kit.client();
    save_schedule(&client, Overlap::Allow).await;
    let first = cluster.advance_to_next_tick(&client).await.unwrap();
    let second = cluster.advance_to_next_tick(&client).await.unwrap();
    tokio::join!(cluster.calls.wait_for("work 1", 1), cluster.calls.wait_for("work 2", 1));

    save_schedule(&client, Overlap::Serial).await;

    let third = cluster.advance_to_next_tick(&client).await.unwrap();
    assert_blocked_by(&client, third, first).await;
    cluster.calls.record("go 1");
    wait_for_success(&client, first).await;
    wait_for_job(&client, third, |job| {
        matches!(job.reason, Some(Reason::SerialKey { holder, .. }) if holder == Some(second))
    })
    .await;
    cluster.calls.record("go 2");
    cluster.calls.wait_for("work 3", 1).await;
}

async fn cover_waits_for_running_shards(db: TestDb) {
    let cluster = Cluster::new(&db);
    let job = build_scheduled_job(&["work"], Overlap::Cover).route(Route::Broadcast).shards(2);
    let kit = cluster.start_node(job, &["work"]).await;
    let client = kit.client();
    cluster.advance_to_next_tick(&client).await.unwrap();
    cluster.calls.wait_for("work 1", 2).await;

    cluster.advance_to_next_tick(&client).await.unwrap();

    // The shards ignore the cancellation, so they run until their futures are dropped.
    cluster.calls.wait_for("work 2", 1).await;
    let closed_shards = "SELECT child_id FROM yy_job_child JOIN yy_job_ended ON id = child_id";
    assert_eq!(db.query_integers(closed_shards).await.len(), 2);
}
