//! Scheduled jobs.

mod deploys;
mod history;
mod locks;
mod overlap;
mod settings;
mod ticks;
mod time_zones;

use chrono::{DateTime, Utc};
use yyjob_core::{Config, config::ScheduleConfig};

use crate::support::{build_chain, build_shop_config};

fn parse_time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

fn build_report_config(schedules: impl IntoIterator<Item = ScheduleConfig>) -> Config {
    let report = build_chain("report", &["note"]);
    build_shop_config(
        4,
        [schedules.into_iter().fold(report, |job, schedule| job.schedule(schedule))],
    )
}
