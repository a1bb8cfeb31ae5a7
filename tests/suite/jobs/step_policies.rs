//! A step's own lock time and retries, and retry jitter.

use std::{collections::BTreeSet, time::Duration};

use yyjob_core::{
    Action, Config, EventKind, Reason, State,
    config::{JobConfig, StepConfig},
};

use crate::support::*;

conformance!(
    step_retry_ladder_applies_to_step_and_undo,
    step_lock_time_overrides_job_type,
    jitter_spreads_retries_within_its_percentage,
);

async fn step_retry_ladder_applies_to_step_and_undo(db: TestDb) {
    let config = Config::from_xml(
        r#"<yyJobProject><moduleConfig moduleCode="shop" moduleName="Shop">
             <jobConfig jobCode="order" jobName="Order" retryLadder="none"><jobStepConfigs>
               <jobStepConfig stepCode="a" stepName="A" stepProcessBean="a" compensateBean="fail" retryLadder="2m, 3m"/>
               <jobStepConfig stepCode="fail" stepName="Fail" stepProcessBean="fail"/>
             </jobStepConfigs></jobConfig>
           </moduleConfig></yyJobProject>"#,
    );
    let engine = TestEngine::start(&db, config.unwrap()).await;
    engine.stub_failure("a");
    let job = engine.run_job(build_job("order", 1)).await;
    let until = engine.get_time_after(MINUTE * 2);
    assert_eq!(job.reason, Some(Reason::Retrying { until, retry: 1, of: 2 }));

    engine.clear_stub("a");
    let job = engine.get_job_after(MINUTE * 2, job.id).await;
    assert_eq!((job.state, get_outcomes(&job, 1)), (State::Failed, vec![EventKind::Failed]));

    let job = engine.apply_action(job.id, Action::compensate("ops")).await;
    let until = engine.get_time_after(MINUTE * 2);
    assert_eq!(job.reason, Some(Reason::Retrying { until, retry: 1, of: 2 }));
}

async fn step_lock_time_overrides_job_type(db: TestDb) {
    let job_type = JobConfig::new("order")
        .retry_ladder([])
        .lock_time(MINUTE * 60)
        .step(StepConfig::from("a").lock_time(MINUTE));
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    engine.stub_async("a", |ctx| async move {
        ctx.cancellation().cancelled().await;
        Err("cancelled".into())
    });
    let id = submit_job(&engine.client, "order", 1).await;
    engine.calls.wait_for("a 1", 1).await;
    engine.kit.clock().advance(MINUTE);
    let job = engine.client.wait(id).await.unwrap();
    assert_eq!(get_outcomes(&job, 0), [EventKind::TimedOut]);
    assert_contains(job.error.unwrap(), &["lock time of 1m"]);
}

async fn jitter_spreads_retries_within_its_percentage(db: TestDb) {
    let build_type = |code| JobConfig::new(code).retry_ladder([MINUTE * 100]).retry_jitter(20);
    let job_types = [
        build_type("spread").step("fail"),
        build_type("exact").step(StepConfig::from("fail").retry_jitter(0)),
    ];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    let collect_delays = async |code| {
        engine.client.submit_all((0..12).map(|key| build_job(code, key))).await.unwrap();
        engine.kit.run_until_idle().await;
        let now = engine.get_time_after(Duration::ZERO);
        let jobs = engine.kit.submitted("shop", code).await.unwrap();
        BTreeSet::from_iter(jobs.iter().map(|job| (job.run_at.unwrap() - now).to_std().unwrap()))
    };
    let delays = collect_delays("spread").await;
    assert!(delays.len() > 6, "{delays:?}");
    assert!(delays.iter().all(|delay| (MINUTE * 80..=MINUTE * 120).contains(delay)), "{delays:?}");
    assert_eq!(collect_delays("exact").await, BTreeSet::from([MINUTE * 100]));
}
