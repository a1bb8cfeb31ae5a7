//! Retry delays, and the other outcomes of an attempt.

use std::time::Duration;

use yyjob_core::{
    Config, EventKind, Job, Outcome, State,
    testing::{ManualClock, TestKit},
};

use crate::support::{
    process::{build_job_xml, build_shop_xml},
    *,
};

conformance!(retry_after_uses_retry_and_sets_delay);
conformance!(
    each_retry_waits_its_delay_then_job_fails,
    node_restart_preserves_retry_count_and_delays,
    job_type_can_override_or_disable_retry_delays,
    retry_count_resets_for_each_step,
    panic_is_retried_and_give_up_is_not,
    run_again_does_not_consume_retry,
);

const DEFAULT_DELAY_MINUTES: [u32; 11] = [0, 5, 10, 30, 60, 120, 360, 720, 1440, 2880, 4320];
const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);

/// Returns the delays between consecutive attempts of `step`.
fn get_retry_delays(job: &Job, step: usize) -> Vec<Duration> {
    let pairs = job.steps[step].attempts.windows(2);
    pairs.map(|pair| (pair[1].started_at - pair[0].ended_at.unwrap()).to_std().unwrap()).collect()
}

async fn each_retry_waits_its_delay_then_job_fails(db: TestDb) {
    const MILLISECOND: Duration = Duration::from_millis(1);
    let engine = TestEngine::start_with_types(&db, [build_chain("order", &["fail", "a"])]).await;
    let id = submit_job(&engine.client, "order", 1).await;

    for (attempts, minutes) in DEFAULT_DELAY_MINUTES.into_iter().enumerate().skip(1) {
        engine.kit.advance(MINUTE * minutes - MILLISECOND).await;
        assert_eq!(engine.calls.count("fail 1"), attempts + 1);
        engine.kit.advance(MILLISECOND).await;
        assert_eq!(engine.calls.count("fail 1"), attempts + 2);
    }
    engine.kit.advance(MONTH / 2).await;

    let job = engine.client.get(id).await.unwrap();
    assert_eq!((job.state, job.error.as_deref()), (State::Failed, Some("out of stock")));
    assert_eq!(engine.calls.entries(), ["fail 1"; 12]);
}

async fn node_restart_preserves_retry_count_and_delays(db: TestDb) {
    let (fixture, clock) = (Fixture::new(&db), ManualClock::at(chrono::Utc::now()));
    let start_kit = || {
        TestKit::start_with(fixture.build_engine([build_chain("order", &["fail"])]), clock.clone())
    };
    let mut kit = start_kit().await.unwrap();
    let id = submit_job(&kit.client(), "order", 1).await;

    for minutes in DEFAULT_DELAY_MINUTES {
        kit.advance(MINUTE * minutes).await;
        kit.shutdown().await;
        kit = start_kit().await.unwrap();
    }
    kit.advance(MONTH / 2).await;

    let job = kit.client().get(id).await.unwrap();
    assert_eq!((job.state, fixture.calls.count("fail 1")), (State::Failed, 12));
    assert_eq!(get_retry_delays(&job, 0), DEFAULT_DELAY_MINUTES.map(|minutes| MINUTE * minutes));
}

async fn job_type_can_override_or_disable_retry_delays(db: TestDb) {
    let fixture = Fixture::new(&db);
    let types = [
        build_job_xml("own", r#"retryLadder="3m,1m""#, &["fail"]),
        build_job_xml("none", r#"retryLadder="none""#, &["fail"]),
    ];
    let config = Config::from_xml(&build_shop_xml("30s", 4, &types)).unwrap();
    let kit = TestKit::start(fixture.build_engine_on(&db.url, config)).await.unwrap();
    let client = kit.client();

    let (custom, disabled) =
        (submit_job(&client, "own", 1).await, submit_job(&client, "none", 2).await);
    kit.advance(MONTH / 2).await;

    let (custom, disabled) =
        (client.get(custom).await.unwrap(), client.get(disabled).await.unwrap());
    assert_eq!(
        (custom.state, get_retry_delays(&custom, 0)),
        (State::Failed, vec![MINUTE * 3, MINUTE])
    );
    assert_eq!((disabled.state, fixture.calls.count("fail 2")), (State::Failed, 1));
}

async fn retry_count_resets_for_each_step(db: TestDb) {
    let engine = Fixture::new(&db).build_engine([build_chain("order", &["third_time", "fail"])]);
    let engine = engine.step_fn("third_time", |ctx| async move {
        if ctx.attempt() < 3 { Err("not yet".into()) } else { Outcome::done() }
    });
    let kit = TestKit::start(engine).await.unwrap();

    let id = submit_job(&kit.client(), "order", 1).await;
    kit.advance(MINUTE * 10).await;

    let job = kit.client().get(id).await.unwrap();
    assert_eq!(
        [get_retry_delays(&job, 0), get_retry_delays(&job, 1)],
        [[Duration::ZERO, MINUTE * 5]; 2]
    );
}

async fn panic_is_retried_and_give_up_is_not(db: TestDb) {
    let engine = Fixture::new(&db).build_engine([build_chain("order", &["pay"])]);
    let engine = engine.step_fn("pay", |ctx| {
        // Panics before the future is created, where catching it around `poll` is not enough.
        assert!(ctx.attempt() > 1, "a bug in attempt {}", ctx.attempt());
        async { Outcome::give_up("the card is stolen") }
    });
    let kit = TestKit::start(engine).await.unwrap();

    let id = submit_job(&kit.client(), "order", 1).await;
    kit.advance(MONTH / 2).await;

    let job = kit.client().get(id).await.unwrap();
    let errors: Vec<_> =
        job.steps[0].attempts.iter().flat_map(|attempt| attempt.error.clone()).collect();
    assert_eq!(errors, ["the step panicked: a bug in attempt 1", "the card is stolen"]);
    assert_eq!(job.state, State::Failed);
}

async fn run_again_does_not_consume_retry(db: TestDb) {
    let engine =
        Fixture::new(&db).build_engine([build_chain("order", &["poll"]).retry_ladder([MINUTE])]);
    let engine = engine.step_fn("poll", |ctx| async move {
        match ctx.attempt() {
            1..=3 => Outcome::run_again_in(MINUTE * 7),
            4 => Err("no answer".into()),
            _ => Outcome::done(),
        }
    });
    let kit = TestKit::start(engine).await.unwrap();

    let id = submit_job(&kit.client(), "order", 1).await;
    kit.advance(MINUTE * 30).await;

    let job = wait_for_success(&kit.client(), id).await;
    assert_eq!(get_retry_delays(&job, 0), [MINUTE * 7, MINUTE * 7, MINUTE * 7, MINUTE]);
    assert_eq!(
        get_outcomes(&job, 0)[2..],
        [EventKind::Postponed, EventKind::Failed, EventKind::Succeeded]
    );
}

async fn retry_after_uses_retry_and_sets_delay(db: TestDb) {
    let job_type = build_chain("order", &["a"]).retry_ladder([MINUTE * 5; 3]);
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    engine.stub("a", |ctx| {
        let delay = [MINUTE * 10, MINUTE, Duration::MAX, MINUTE][ctx.attempt() as usize - 1];
        Err(yyjob_core::StepError::from("rate limited").retry_after(delay))
    });

    let mut job = engine.run_job(build_job("order", "key")).await;
    for expected_delay in [MINUTE * 10, MINUTE, MINUTE * 60 * 24] {
        assert_eq!(job.error.as_deref(), Some("rate limited"));
        let failed_at = job.steps[0].attempts.last().unwrap().ended_at.unwrap();
        assert_eq!(job.run_at, Some(failed_at + expected_delay));
        job = engine.get_job_after(expected_delay, job.id).await;
    }
    assert_eq!((job.state, job.steps[0].attempts.len()), (State::Failed, 4));
}
