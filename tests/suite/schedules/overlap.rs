//! Overlap policies: what a tick does while jobs from earlier ticks are unfinished.

use std::time::Duration;

use yyjob_core::{
    Action, Client, Engine, Error, Outcome, Scope, State, StepContext, StepResult,
    config::{JobConfig, Route, ScheduleConfig},
    schedule::{MissCause, Overlap, ScheduleInfo},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    serial_runs_jobs_one_at_a_time_in_order,
    serial_job_releases_lock_during_retry_delay_and_requeues,
    failed_serial_job_releases_lock,
    full_backlog_misses_ticks_and_raises_one_alarm,
    discard_skips_ticks_only_while_job_is_due_or_running,
    cover_closes_running_job_before_next_starts,
    allow_runs_jobs_concurrently,
    broadcast_blocks_ticks_while_shard_runs_but_not_after_failure,
);

/// Two nodes with one schedule. An attempt for minute N records `start N`, blocks until the test
/// records `go N` or `fail N` or the attempt is cancelled, and then records `end N`.
struct TwoNodeCluster {
    calls: CallLog,
    clock: ManualClock,
    client: Client,
    _kits: [TestKit; 2],
}

async fn run_attempt(calls: CallLog, ctx: StepContext) -> StepResult {
    let minute = ctx.scheduled_at().unwrap().timestamp() / 60 % 1440;
    let (go, fail) = (format!("go {minute}"), format!("fail {minute}"));
    calls.record(format!("start {minute}"));
    let result = tokio::select! {
        () = calls.wait_for(&go, 1) => Outcome::done(),
        () = calls.wait_for(&fail, ctx.attempt() as usize) => Err("injected failure".into()),
        () = ctx.cancellation().cancelled() => Outcome::done(),
    };
    calls.record(format!("end {minute}"));
    result
}

impl TwoNodeCluster {
    async fn start(
        db: &TestDb,
        overlap: Overlap,
        configure: impl Fn(JobConfig) -> JobConfig,
    ) -> Self {
        let (calls, clock) = (CallLog::default(), build_midnight_clock());
        let start_node = async || {
            let schedule = ScheduleConfig::every(MINUTE).name("sync").overlap(overlap);
            let (job, calls) =
                (configure(build_chain("sync", &["work"]).schedule(schedule)), calls.clone());
            let engine = Engine::builder(&db.url)
                .config(build_shop_config(4, [job]))
                .step_fn("work", move |ctx| run_attempt(calls.clone(), ctx));
            TestKit::start_with(engine, clock.clone()).await.unwrap()
        };
        let kits = [start_node().await, start_node().await];
        Self { client: kits[0].client(), _kits: kits, calls, clock }
    }

    /// Advances the clock by a minute, and waits until that tick has fired or been missed.
    async fn advance_to_next_tick(&self) -> ScheduleInfo {
        self.clock.advance(MINUTE);
        wait_until(|| async {
            let (schedule, now) = (self.client.schedule("sync").await.unwrap(), self.clock.now());
            let has_fired = schedule.ticks.first().is_some_and(|tick| tick.at == now);
            (has_fired || schedule.misses.first().is_some_and(|miss| miss.last == now))
                .then_some(schedule)
        })
        .await
    }

    /// Waits until the schedule's jobs, oldest first, are in `states`.
    async fn wait_for_states(&self, states: &[State]) {
        wait_until(|| async {
            let ticks = self.client.schedule("sync").await.unwrap().ticks;
            ticks
                .iter()
                .rev()
                .filter_map(|tick| tick.state)
                .eq(states.iter().copied())
                .then_some(())
        })
        .await;
    }

    fn join_attempt_entries(&self) -> String {
        let mut entries = self.calls.entries();
        entries.retain(|entry| entry.starts_with("start") || entry.starts_with("end"));
        entries.join(", ")
    }
}

fn with_retry_delay(seconds: u64) -> impl Fn(JobConfig) -> JobConfig {
    move |job| job.retry_ladder([Duration::from_secs(seconds)])
}

async fn serial_runs_jobs_one_at_a_time_in_order(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Serial, |job| job).await;
    for _ in 0..3 {
        cluster.advance_to_next_tick().await;
    }
    cluster.wait_for_states(&[State::Running, State::Waiting, State::Waiting]).await;
    for entry in ["go 3", "go 2", "go 1"] {
        cluster.calls.record(entry);
    }
    cluster.wait_for_states(&[State::Succeeded; 3]).await;
    assert_eq!(cluster.join_attempt_entries(), "start 1, end 1, start 2, end 2, start 3, end 3");
    assert_eq!(db.query_integers("SELECT id FROM yy_job_turn").await, [0_i64; 0]);
}

async fn serial_job_releases_lock_during_retry_delay_and_requeues(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Serial, with_retry_delay(30)).await;
    cluster.advance_to_next_tick().await;
    cluster.advance_to_next_tick().await;
    cluster.calls.record("fail 1");
    cluster.wait_for_states(&[State::Pending, State::Running]).await;

    cluster.clock.advance(MINUTE / 2);
    cluster.wait_for_states(&[State::Waiting, State::Running]).await;
    for entry in ["go 1", "go 2"] {
        cluster.calls.record(entry);
    }
    cluster.wait_for_states(&[State::Succeeded; 2]).await;
    assert_eq!(cluster.join_attempt_entries(), "start 1, end 1, start 2, end 2, start 1, end 1");
}

async fn failed_serial_job_releases_lock(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Serial, |job| job.retry_ladder([])).await;
    let failing = cluster.advance_to_next_tick().await.ticks[0].job_id;
    cluster.advance_to_next_tick().await;
    cluster.calls.record("fail 1");
    cluster.wait_for_states(&[State::Failed, State::Running]).await;

    let restarted = cluster.client.act(failing, Action::restart("ops")).await.unwrap();
    assert_eq!(restarted.state, State::Waiting);
    for entry in ["go 1", "go 2"] {
        cluster.calls.record(entry);
    }
    cluster.wait_for_states(&[State::Succeeded; 2]).await;
    assert_eq!(cluster.join_attempt_entries(), "start 1, end 1, start 2, end 2, start 1, end 1");
}

async fn full_backlog_misses_ticks_and_raises_one_alarm(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Serial, |job| job).await;
    cluster.client.pause(&Scope::module("shop"), "ops").await.unwrap();
    let oldest = cluster.client.fire_schedule("sync", "ops").await.unwrap();
    for _ in 2..100 {
        cluster.client.fire_schedule("sync", "ops").await.unwrap();
    }
    assert_eq!(cluster.advance_to_next_tick().await.missed, 0);

    cluster.advance_to_next_tick().await;
    let schedule = cluster.advance_to_next_tick().await;
    assert_eq!((schedule.misses.len(), schedule.misses[0].cause), (2, MissCause::Backlog));
    assert!(matches!(cluster.client.fire_schedule("sync", "ops").await, Err(Error::Conflict(_))));
    assert_eq!(db.query_integers("SELECT kind FROM yy_job_alarm WHERE kind = 5").await, [5]);

    cluster.client.act(oldest, Action::close("ops")).await.unwrap();
    assert_eq!(cluster.advance_to_next_tick().await.ticks[0].at, cluster.clock.now());
}

async fn discard_skips_ticks_only_while_job_is_due_or_running(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Discard, with_retry_delay(3600)).await;
    cluster.advance_to_next_tick().await;
    assert_eq!(cluster.advance_to_next_tick().await.misses[0].cause, MissCause::Overlap);
    assert!(matches!(cluster.client.fire_schedule("sync", "ops").await, Err(Error::Conflict(_))));

    cluster.wait_for_states(&[State::Running]).await;
    cluster.calls.record("fail 1");
    cluster.wait_for_states(&[State::Pending]).await;
    cluster.advance_to_next_tick().await;
    cluster.calls.wait_for("start 3", 1).await;
    assert_eq!(cluster.join_attempt_entries(), "start 1, end 1, start 3");
}

async fn cover_closes_running_job_before_next_starts(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Cover, with_retry_delay(3600)).await;
    let first = cluster.advance_to_next_tick().await.ticks[0].job_id;
    cluster.calls.wait_for("start 1", 1).await;
    cluster.advance_to_next_tick().await;
    cluster.calls.wait_for("start 2", 1).await;
    cluster.calls.record("fail 2");
    cluster.wait_for_states(&[State::Closed, State::Pending]).await;

    cluster.advance_to_next_tick().await;
    cluster.calls.wait_for("start 3", 1).await;
    cluster.wait_for_states(&[State::Closed, State::Closed, State::Running]).await;
    assert_eq!(cluster.join_attempt_entries(), "start 1, end 1, start 2, end 2, start 3");
    assert_eq!(cluster.client.get(first).await.unwrap().audit[0].by, "schedule sync");
}

async fn allow_runs_jobs_concurrently(db: TestDb) {
    let cluster = TwoNodeCluster::start(&db, Overlap::Allow, |job| job).await;
    for minute in 1..=3 {
        cluster.advance_to_next_tick().await;
        cluster.calls.wait_for(&format!("start {minute}"), 1).await;
    }
    assert_eq!(cluster.join_attempt_entries(), "start 1, start 2, start 3");
}

async fn broadcast_blocks_ticks_while_shard_runs_but_not_after_failure(db: TestDb) {
    let broadcast = |job: JobConfig| job.route(Route::Broadcast).retry_ladder([]);
    let cluster = TwoNodeCluster::start(&db, Overlap::Discard, broadcast).await;
    cluster.advance_to_next_tick().await;
    cluster.calls.wait_for("start 1", 2).await;
    assert_eq!(cluster.advance_to_next_tick().await.misses[0].cause, MissCause::Overlap);

    cluster.calls.record("fail 1");
    wait_until(|| async {
        (cluster.client.stats().await.unwrap()[&State::Failed] == 2).then_some(())
    })
    .await;
    cluster.advance_to_next_tick().await;
    cluster.calls.wait_for("start 3", 2).await;
}
