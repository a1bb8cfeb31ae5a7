//! One schedule from the config, and one that is created, fired and deleted at run time.

use std::time::Duration;

use anyhow::Context;
use yyjob_core::{
    Config, Engine, JobType, Json, StepContext, StepRef,
    config::{ScheduleConfig, Tz},
    schedule::{Schedule, ScheduleFilter, Timing},
};

const REPORT: JobType<String> = JobType::new("sales", "report");
const WRITE: StepRef = StepRef::new("write");

async fn write(ctx: &StepContext, subject: String) -> anyhow::Result<()> {
    let tick = ctx.scheduled_at().context("a report needs a tick")?;
    println!("a report on {subject} as of {tick}");
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let every_second = ScheduleConfig::every(Duration::from_secs(1)).payload("the shop");
    let engine = Engine::builder("sqlite::memory:")
        .config(Config::new().job(REPORT, |job| job.step(WRITE).schedule(every_second)))
        .bind(REPORT, WRITE, write)
        .start()
        .await?;
    let client = engine.client();

    let timing = Timing::cron("30 2 * * MON-FRI", Tz::Asia__Shanghai)?;
    let mut nightly = Schedule::new("nightly", REPORT.to_name(), timing);
    nightly.payload = Json::of("the depot")?;
    client.save_schedule(&nightly).await?;
    client.wait(client.fire_schedule("nightly", "the example").await?).await?;

    tokio::time::sleep(Duration::from_secs(3)).await;
    for schedule in client.schedules(&ScheduleFilter::default(), None, 10).await?.schedules {
        let name = schedule.name;
        let job_count = schedule.ticks.len();
        println!("{name}: jobs so far {job_count}, next at {:?}", schedule.next_fires);
    }
    client.delete_schedule("nightly").await?;
    engine.shutdown(Duration::from_secs(5)).await;
    Ok(())
}
