//! Builds configs and jobs for the module `shop`, which most tests use.

use yyjob_core::{
    Config, NewJob,
    config::{JobConfig, ModuleConfig, StepConfig},
    testing::ManualClock,
};

/// Builds a config whose only module is `shop`.
pub fn build_shop_config(
    worker_count: usize,
    job_types: impl IntoIterator<Item = JobConfig>,
) -> Config {
    let module = ModuleConfig::new("shop").workers(worker_count);
    Config::new().module(job_types.into_iter().fold(module, ModuleConfig::job))
}

/// Builds a job type whose step codes are also its handler names.
pub fn build_chain(code: &str, steps: &[&str]) -> JobConfig {
    steps.iter().fold(JobConfig::new(code), |job, step| job.step(*step))
}

/// Builds a job type with no retries. The step `a/b` has the handler `a` and the undo handler `b`.
pub fn build_saga(code: &str, steps: &[&str]) -> JobConfig {
    steps.iter().fold(JobConfig::new(code).retry_ladder([]), |job, step| {
        job.step(match step.split_once('/') {
            Some((step, undo)) => StepConfig::new(step, step).undo(undo),
            None => StepConfig::from(*step),
        })
    })
}

/// Builds a job of the type `shop/{code}`.
pub fn build_job(code: &str, key: impl ToString) -> NewJob {
    NewJob::new("shop", code).key(key.to_string())
}

/// Builds a clock that is set to the start of a UTC day.
pub fn build_midnight_clock() -> ManualClock {
    ManualClock::at("2030-01-01T00:00:00Z".parse().unwrap())
}
