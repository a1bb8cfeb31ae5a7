//! A configurable backlog of chains, drained through the public API.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use yyjob_core::{
    Client, Config, Engine, EngineBuilder, Filter, NewJob, Outcome, State,
    config::{JobConfig, ModuleConfig, StepConfig},
};

#[derive(Clone, Copy)]
pub struct Load {
    pub job_count: usize,
    pub step_count: usize,
    /// Whether the steps are the members of one parallel group.
    pub is_parallel: bool,
    pub module_count: usize,
    pub worker_count: usize,
    pub payload_bytes: usize,
    pub step_duration: Duration,
    pub node_count: usize,
}

pub struct DrainResult {
    pub jobs_per_second: f64,
    /// The number of steps that each node ran.
    pub steps_per_node: Vec<usize>,
}

impl Load {
    /// Three empty steps, 100-byte payloads, 64 workers.
    pub fn chains(job_count: usize) -> Self {
        Self {
            job_count,
            step_count: 3,
            is_parallel: false,
            module_count: 1,
            worker_count: 64,
            payload_bytes: 100,
            step_duration: Duration::ZERO,
            node_count: 1,
        }
    }

    /// Builds an engine whose steps call `on_step`.
    pub fn build_engine(
        self,
        url: &str,
        on_step: impl Fn() + Send + Sync + 'static,
    ) -> EngineBuilder {
        let build_steps =
            || (0..self.step_count).map(|index| StepConfig::new(format!("step{index}"), "step"));
        let job = || {
            if self.is_parallel {
                crate::parallel::add_group(JobConfig::new("job"), build_steps())
            } else {
                build_steps().fold(JobConfig::new("job"), JobConfig::step)
            }
        };
        let modules = (0..self.module_count).map(|index| {
            ModuleConfig::new(format!("m{index}")).workers(self.worker_count).job(job())
        });
        Engine::builder(url).config(modules.fold(Config::new(), Config::module)).step_fn(
            "step",
            move |ctx| {
                on_step();
                async move {
                    ctx.payload::<String>()?;
                    if !self.step_duration.is_zero() {
                        tokio::time::sleep(self.step_duration).await;
                    }
                    Outcome::done()
                }
            },
        )
    }

    /// Registers the job types, and returns a client without starting workers.
    pub async fn create_producer(self, url: &str) -> Result<Client> {
        let engine = self.build_engine(url, || {}).modules([""; 0]).start().await?;
        let client = engine.client();
        engine.shutdown(Duration::ZERO).await;
        Ok(client)
    }

    pub async fn submit(self, client: &Client, customize: impl Fn(NewJob) -> NewJob) -> Result<()> {
        let payload = "x".repeat(self.payload_bytes);
        let batch_size = ((4 << 20) / self.payload_bytes).clamp(1, 1000);
        for first_index in (0..self.job_count).step_by(batch_size) {
            let job = |index| {
                customize(
                    NewJob::new(format!("m{}", index % self.module_count), "job").payload(&payload),
                )
            };
            client
                .submit_all(
                    (first_index..self.job_count).take(batch_size).map(job).collect::<Vec<_>>(),
                )
                .await?;
        }
        Ok(())
    }

    /// Submits the backlog, and measures from the nodes' start until every job has finished.
    pub async fn drain(self, url: &str) -> Result<DrainResult> {
        let client = self.create_producer(url).await?;
        self.submit(&client, |job| job).await?;
        let counters: Vec<Arc<AtomicUsize>> =
            (0..self.node_count).map(|_| Arc::default()).collect();
        let count_steps =
            || counters.iter().map(|counter| counter.load(Relaxed)).collect::<Vec<_>>();
        let started_at = Instant::now();
        let mut engines = Vec::new();
        for counter in counters.clone() {
            engines.push(
                self.build_engine(url, move || _ = counter.fetch_add(1, Relaxed)).start().await?,
            );
        }
        // A job whose members are running is waiting.
        let state = if self.is_parallel { State::Waiting } else { State::Running };
        let running = Filter { state: Some(state), ..Filter::default() };
        while count_steps().iter().sum::<usize>() < self.job_count * self.step_count
            || !client.list(&running, None, 1).await?.jobs.is_empty()
        {
            ensure!(
                started_at.elapsed() < Duration::from_secs(1800),
                "the backlog did not drain within 1800 s"
            );
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let jobs_per_second = self.job_count as f64 / started_at.elapsed().as_secs_f64();
        for engine in engines {
            engine.shutdown(Duration::ZERO).await;
        }
        ensure!(
            count_steps().iter().sum::<usize>() == self.job_count * self.step_count,
            "a step ran twice"
        );
        Ok(DrainResult { jobs_per_second, steps_per_node: count_steps() })
    }
}
