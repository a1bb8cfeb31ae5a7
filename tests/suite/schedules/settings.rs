//! The schedule settings `paused` and `offset`.

use yyjob_common::store::Store;
use yyjob_core::{
    Config, Error,
    config::ScheduleConfig,
    testing::{IN_MEMORY, TestKit},
};

use crate::support::*;

fn build_config(schedule: ScheduleConfig) -> Config {
    build_shop_config(1, [build_chain("report", &["a"]).schedule(schedule.name("report"))])
}

async fn start_kit(database: &str, schedule: ScheduleConfig) -> Result<TestKit, Error> {
    let engine = yyjob_core::Engine::builder(database)
        .config(build_config(schedule))
        .step_fn("a", |_| async { yyjob_core::Outcome::done() });
    TestKit::start_with(engine, build_midnight_clock()).await
}

/// Advances the clock by a minute, and returns the number of jobs that the schedule has submitted.
async fn count_jobs_after_minute(kit: &TestKit) -> usize {
    kit.advance(MINUTE).await;
    kit.submitted("shop", "report").await.unwrap().len()
}

#[tokio::test]
async fn paused_setting_applies_only_when_it_changes() {
    let build_schedule = || ScheduleConfig::every(MINUTE);
    let kit = start_kit(IN_MEMORY, build_schedule().paused(true)).await.unwrap();
    assert_eq!(count_jobs_after_minute(&kit).await, 0);
    kit.reload(build_config(build_schedule())).await.unwrap();
    assert_eq!(count_jobs_after_minute(&kit).await, 1);
    kit.reload(build_config(build_schedule().paused(true))).await.unwrap();
    assert_eq!(count_jobs_after_minute(&kit).await, 1);

    // An operator's resume outlasts a change of another setting.
    kit.client().resume_schedule("report").await.unwrap();
    kit.reload(build_config(build_schedule().paused(true).payload(&7))).await.unwrap();
    assert_eq!(count_jobs_after_minute(&kit).await, 2);

    kit.client().pause_schedule("report", "ops").await.unwrap();
    kit.reload(build_config(build_schedule())).await.unwrap();
    assert_eq!(count_jobs_after_minute(&kit).await, 2);
    assert_eq!(kit.client().schedule("report").await.unwrap().missed, 0);
}

#[tokio::test]
async fn offset_shifts_ticks_and_requires_that_no_old_node_is_live() {
    let build_schedule = || ScheduleConfig::every(MINUTE).offset(MINUTE / 4);
    let kit = start_kit(IN_MEMORY, build_schedule()).await.unwrap();
    assert_eq!(count_jobs_after_minute(&kit).await, 1);
    let job = kit.submitted("shop", "report").await.unwrap().remove(0);
    assert_eq!(job.scheduled_at, "2030-01-01T00:00:15Z".parse().ok());

    let directory = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", directory.path().join("jobs.db").display());
    register_old_node(&Store::open(url.as_str().into()).await.unwrap()).await;
    let error = start_kit(&url, build_schedule()).await.unwrap_err().to_string();
    assert!(error.contains("`offset`") && error.contains("old-node"), "{error}");
}
