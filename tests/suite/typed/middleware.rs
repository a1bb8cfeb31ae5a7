//! Middleware around attempts.

use yyjob_core::{
    AttemptReport, EventKind::*, Middleware, NewJob, Next, Outcome, State, StepError, async_trait,
    config::StepConfig, testing::IN_MEMORY,
};

use super::*;
use crate::support::*;

conformance!(middleware_receives_final_outcome_of_each_attempt, panic_after_commit_keeps_success);

tokio::task_local! {
    static TENANT: String;
}

/// Records `KEY KIND ERROR` for each attempt.
async fn record_outcome(ctx: &StepContext, next: Next<'_>) -> AttemptReport {
    let key = ctx.key().unwrap_or_default();
    let report = TENANT.scope(key.to_owned(), next.run()).await;
    let entry = format!("{key} {} {}", report.kind(), report.error().unwrap_or_default());
    ctx.get_state::<CallLog>().unwrap().record(entry.trim_end());
    report
}

fn build_recording_engine(url: &str, calls: &CallLog) -> EngineBuilder {
    let engine = build_engine(url, |job| job.step(CHARGE).retry_ladder([]).lock_time(MINUTE));
    engine.state(calls.clone()).middleware(record_outcome)
}

async fn middleware_receives_final_outcome_of_each_attempt(db: TestDb) {
    async fn run_by_tenant(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        let fixture: &Fixture = ctx.get_state()?;
        match TENANT.get().as_str() {
            "error" => anyhow::bail!("declined"),
            "panic" => panic!("overflow"),
            "wait" => drop(ctx.wait_for_signal(PAID).await.to_string()),
            "commit" => ctx.spawn(NewJob::new("shop", "missing")),
            "write" => drop(fixture.write_effect(ctx, 1).await?),
            "timeout" => {
                fixture.calls.record("started");
                std::future::pending::<()>().await;
            }
            _ => {}
        }
        Ok(String::new())
    }
    let (calls, fixture) = (CallLog::default(), Fixture::with_effects_table(&db).await);
    let engine = build_recording_engine(&db.url, &calls).state(fixture.clone());
    let kit = TestKit::start(engine.bind(CHECKOUT, CHARGE, run_by_tenant)).await.unwrap();

    for key in ["plain", "write", "error", "panic", "wait", "commit"] {
        run_checkout(&kit, key).await;
    }
    tokio::join!(run_checkout(&kit, "timeout"), async {
        fixture.calls.wait_for("started", 1).await;
        kit.clock().advance(MINUTE);
    });

    let mut entries = calls.entries();
    assert_contains(entries.remove(5), &["commit commitFailed", "shop/missing"]);
    let expected = [
        "plain succeeded",
        "write succeeded",
        "error failed declined",
        "panic panicked the step panicked: overflow",
        "wait waiting",
        "timeout timedOut the attempt exceeded its lock time of 1m",
    ];
    assert_eq!(entries, expected);
    assert_eq!(fixture.read_effects().await, [1]);
}

/// Misbehaves or rejects the attempt, according to the job's key.
struct FaultyMiddleware;

#[async_trait]
impl Middleware for FaultyMiddleware {
    async fn wrap_attempt(&self, ctx: &StepContext, next: Next<'_>) -> AttemptReport {
        match ctx.key().unwrap() {
            "postpone" => next.reject(StepError::run_again_in(MINUTE * 5)).await,
            "transaction" => next.reject(ctx.transaction().await.err().unwrap()).await,
            "panic before" => panic!("before"),
            "panic after" => panic!("after {}", next.run().await.kind()),
            key => {
                if key == "hang after" {
                    next.run().await;
                }
                ctx.get_state::<CallLog>().unwrap().record(key);
                std::future::pending().await
            }
        }
    }
}

async fn panic_after_commit_keeps_success(db: TestDb) {
    let (calls, fixture) = (CallLog::default(), Fixture::with_effects_table(&db).await);
    let write = fixture.bind_handler(async |fixture, ctx| fixture.write_effect(&ctx, 1).await);
    let engine = build_recording_engine(&db.url, &calls).middleware(FaultyMiddleware);
    let kit = TestKit::start(engine.step_fn("charge", write)).await.unwrap();

    let job = run_checkout(&kit, "panic after").await;

    assert_eq!((job.state, get_outcomes(&job, 0)), (State::Succeeded, vec![Succeeded]));
    assert_eq!(calls.entries(), ["panic after succeeded"]);
    assert_eq!(fixture.read_effects().await, [1]);
}

#[tokio::test]
async fn inner_middleware_can_end_attempt_before_handler() {
    let calls = CallLog::default();
    let engine = build_recording_engine(IN_MEMORY, &calls).middleware(FaultyMiddleware);
    let kit = TestKit::start(calls.register_steps(engine, &["charge"])).await.unwrap();

    assert_eq!(get_outcomes(&run_checkout(&kit, "postpone").await, 0), [Postponed]);
    assert_eq!(run_checkout(&kit, "panic before").await.state, State::Failed);
    let error = run_checkout(&kit, "transaction").await.error.unwrap();

    assert_contains(&error, &["middleware cannot open the step's transaction"]);
    let rejected = format!("transaction failed {error}");
    let panicked = "panic before panicked a middleware panicked: before";
    assert_eq!(calls.entries(), ["postpone postponed", panicked, &rejected]);
}

#[tokio::test]
async fn hanging_middleware_is_dropped_at_lock_time_and_keeps_outcome() {
    let calls = CallLog::default();
    let engine = build_recording_engine(IN_MEMORY, &calls).middleware(FaultyMiddleware);
    let engine = engine.step_fn("charge", |_| async { Outcome::done() });
    let kit = TestKit::start(engine).await.unwrap();

    let (before, after, ()) =
        tokio::join!(run_checkout(&kit, "hang before"), run_checkout(&kit, "hang after"), async {
            tokio::join!(calls.wait_for("hang before", 1), calls.wait_for("hang after", 1));
            kit.clock().advance(MINUTE);
        });

    assert_eq!(get_outcomes(&before, 0), [TimedOut]);
    assert_eq!(get_outcomes(&after, 0), [Succeeded]);
}

#[cfg(unix)]
#[tokio::test]
async fn middleware_wraps_command_steps() {
    let calls = CallLog::default();
    let step = StepConfig::command("charge", "exit 3");
    let engine = build_engine(IN_MEMORY, |job| job.step(step).retry_ladder([]));
    let kit = TestKit::start(engine.state(calls.clone()).middleware(record_outcome)).await.unwrap();

    let job = run_checkout(&kit, "1").await;

    assert_eq!(calls.entries(), [format!("1 failed {}", job.error.unwrap())]);
}
