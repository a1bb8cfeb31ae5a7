//! Builds a config from typed constants, so that each name is written once.

use std::panic::Location;

use serde::de::DeserializeOwned;

use super::{Config, JobConfig, ModuleConfig, StepConfig};
use crate::{
    JobType, StepRef,
    config::ConditionRead,
    typed::{DeclaredRead, RustType},
};

impl Config {
    /// Adds `job_type` with the steps and settings that `configure` gives it.
    ///
    /// Its module is created with the default settings, unless [`Config::module`] has added it.
    #[track_caller]
    pub fn job<P, R>(
        mut self,
        job_type: JobType<P, R>,
        configure: impl FnOnce(JobConfig) -> JobConfig,
    ) -> Self {
        let job = configure(JobConfig::new(job_type.job));
        match self.modules.iter_mut().find(|module| module.code == job_type.module) {
            Some(module) => module.jobs.push(job),
            None => self.modules.push(ModuleConfig::new(job_type.module).job(job)),
        }
        self
    }
}

impl StepConfig {
    /// Like [`StepConfig::when_fn`], for a condition on the payload of `job_type`, which must be
    /// this step's job type.
    #[track_caller]
    pub fn when_payload<P: DeserializeOwned + 'static, R>(
        self,
        job_type: JobType<P, R>,
        condition: impl Fn(P) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.when_fn(move |input| Ok(condition(input.payload()?)))
            .declare_condition_read(ConditionRead::Payload(job_type.to_name(), RustType::of::<P>()))
    }

    /// Like [`StepConfig::when_fn`], for a condition on the output of the earlier `step`.
    #[track_caller]
    pub fn when_output<O: DeserializeOwned + 'static>(
        self,
        step: StepRef<O>,
        condition: impl Fn(O) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.when_fn(move |input| Ok(condition(input.output(step.code())?)))
            .declare_condition_read(ConditionRead::Output(DeclaredRead::of_output(step)))
    }

    #[track_caller]
    fn declare_condition_read(mut self, read: ConditionRead) -> Self {
        if let Some(closure) = &mut self.when_closure {
            closure.reads.push((read, Location::caller()));
        }
        self
    }
}

/// The step's code is also its handler name.
impl<O> From<StepRef<O>> for StepConfig {
    #[track_caller]
    fn from(step: StepRef<O>) -> Self {
        Self::from(step.code())
    }
}
