//! Measures the delay from tick to job start for 5,000 schedules that are due at the same time.
//!
//! Usage: `bench-schedules URL [JOB_TYPES [SCHEDULES [TICKS]]]`, on an empty database. One node with
//! 64 workers runs them, under the default policies. The run fails if a job starts 1 s late.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::{sync::mpsc, time::timeout};
use yyjob_core::{
    Config, Engine, Outcome,
    config::{JobConfig, ModuleConfig, ScheduleConfig, Tz},
};

const WORKER_COUNT: usize = 64;
const CRON: &str = "*/10 * * * * ?";
const TIMEOUT: Duration = Duration::from_secs(120);

fn build_config(job_type_count: usize, schedule_count: usize) -> Config {
    let schedule =
        |index: usize| ScheduleConfig::cron(CRON).name(format!("s{index}")).payload(&index);
    let job = |type_index: usize| {
        let job = JobConfig::new(format!("job{type_index}")).step("step");
        (type_index..schedule_count)
            .step_by(job_type_count)
            .map(schedule)
            .fold(job, JobConfig::schedule)
    };
    let module = ModuleConfig::new("bench").workers(WORKER_COUNT);
    Config::new()
        .zone(Tz::Asia__Shanghai)
        .module((0..job_type_count).map(job).fold(module, ModuleConfig::job))
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1);
    let url = url.context("usage: bench-schedules URL [JOB_TYPES [SCHEDULES [TICKS]]]")?;
    let parse_argument = |index, default| {
        std::env::args().nth(index).map_or(Ok(default), |argument| argument.parse())
    };
    let (job_type_count, schedule_count, tick_count): (usize, usize, usize) =
        (parse_argument(2, 5)?, parse_argument(3, 5000)?, parse_argument(4, 5)?);
    ensure!(job_type_count > 0 && schedule_count > 0, "JOB_TYPES and SCHEDULES must be at least 1");

    let (sender, mut starts) = mpsc::unbounded_channel();
    let engine = Engine::builder(&url)
        .config(build_config(job_type_count, schedule_count))
        .step_fn("step", move |ctx| {
            let sender = sender.clone();
            async move {
                let (now, tick) = (ctx.client().now().await?, ctx.scheduled_at().ok_or("no tick")?);
                sender.send((tick, ctx.payload::<usize>()?, (now - tick).num_milliseconds()))?;
                Outcome::done()
            }
        });
    let engine = engine.start().await?;

    println!(
        "{schedule_count} schedules of {job_type_count} job types; milliseconds from the tick to each start"
    );
    let mut max_delay = 0;
    for _ in 0..tick_count {
        let mut tick_starts = Vec::new();
        while tick_starts.len() < schedule_count {
            tick_starts
                .extend(timeout(TIMEOUT, starts.recv()).await.context("a job never started")?);
        }
        tick_starts.sort_unstable();
        let tick = tick_starts[0].0;
        let is_complete = tick_starts
            .iter()
            .enumerate()
            .all(|(index, start)| (start.0, start.1) == (tick, index));
        ensure!(is_complete, "the tick at {tick} did not submit one job for each schedule");
        tick_starts.sort_unstable_by_key(|(_, _, delay)| *delay);
        let [first, median, last] =
            [0, schedule_count / 2, schedule_count - 1].map(|index| tick_starts[index].2);
        println!("{tick}: first {first}, median {median}, last {last}");
        max_delay = max_delay.max(last);
    }
    engine.shutdown(TIMEOUT).await;
    ensure!(max_delay < 1000, "a job started {max_delay} ms after its tick");
    Ok(())
}
