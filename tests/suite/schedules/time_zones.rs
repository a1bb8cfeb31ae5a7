//! Cron schedules and daily totals under the current time zone rules, and stored expressions.

use chrono::SecondsFormat;
use yyjob_core::{
    Config, Engine, Error, JobTypeName, NewJob, Outcome,
    config::Tz,
    schedule::{Schedule, Timing},
    testing::{ManualClock, TestKit},
};

use super::{build_report_config, parse_time};
use crate::support::*;

conformance!(
    schedule_uses_current_zone_rules,
    daily_totals_use_current_zone_rules,
    tick_stored_under_outdated_zone_rules_is_realigned,
    hourly_step_fires_in_both_halves_of_a_repeated_hour,
    stored_oversized_step_still_fires_but_cannot_be_saved,
    wrapping_range_fires_and_raises_the_minimum_version,
);

fn build_schedule(name: &str, expression: &str, zone: Tz) -> Schedule {
    Schedule::new(name, JobTypeName::new("shop", "report"), Timing::cron(expression, zone).unwrap())
}

/// Starts a node at `now`, whose handler `note` records each tick in `ticks`.
async fn start_node(db: &TestDb, config: Config, now: &str, ticks: &CallLog) -> TestKit {
    let ticks = ticks.clone();
    let engine = Engine::builder(&db.url).config(config).step_fn("note", move |ctx| {
        if let Some(tick) = ctx.scheduled_at() {
            ticks.record(tick.to_rfc3339_opts(SecondsFormat::Secs, true));
        }
        async { Outcome::done() }
    });
    TestKit::start_with(engine, ManualClock::at(parse_time(now))).await.unwrap()
}

async fn schedule_uses_current_zone_rules(db: TestDb) {
    let ticks = CallLog::default();
    let kit = start_node(&db, build_report_config([]), "2027-01-11T00:00:00Z", &ticks).await;
    for (name, zone) in
        [("vancouver", Tz::America__Vancouver), ("casablanca", Tz::Africa__Casablanca)]
    {
        kit.client().create_schedule(&build_schedule(name, "30 8 * * *", zone)).await.unwrap();
    }
    kit.advance(MINUTE * 60 * 24).await;
    assert_eq!(ticks.entries(), ["2027-01-11T08:30:00Z", "2027-01-11T15:30:00Z"]);
}

async fn daily_totals_use_current_zone_rules(db: TestDb) {
    let config = build_report_config([]).zone(Tz::America__Vancouver);
    // 00:30 at UTC-7, but still the previous day at UTC-8.
    let kit = start_node(&db, config, "2027-01-11T07:30:00Z", &CallLog::default()).await;
    let zone_query = "SELECT version FROM yy_job_meta WHERE day_zone IS NOT NULL";
    wait_until(|| async { db.query_integers(zone_query).await.pop() }).await;
    kit.client().submit(NewJob::new("shop", "report")).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(kit.client().daily_totals(7).await.unwrap()[0].date.to_string(), "2027-01-11");
}

async fn tick_stored_under_outdated_zone_rules_is_realigned(db: TestDb) {
    let ticks = CallLog::default();
    let kit = start_node(&db, build_report_config([]), "2027-01-11T00:00:00Z", &ticks).await;
    let client = kit.client();
    // The ticks that tzdata 2025b gives: one is an hour late, and one an hour early.
    let outdated_ticks = [
        ("vancouver", Tz::America__Vancouver, "2027-01-11T16:30:00Z"),
        ("casablanca", Tz::Africa__Casablanca, "2027-01-11T07:30:00Z"),
    ];
    for (name, zone, _) in outdated_ticks {
        client.create_schedule(&build_schedule(name, "30 8 * * *", zone)).await.unwrap();
    }
    kit.shutdown().await;
    for (name, _, tick) in outdated_ticks {
        let next_at = parse_time(tick).timestamp_millis();
        db.execute(&format!(
            "UPDATE yy_job_schedule SET next_at = {next_at} WHERE name = '{name}'"
        ))
        .await;
    }

    let kit = start_node(&db, build_report_config([]), "2027-01-11T01:00:00Z", &ticks).await;
    kit.advance(MINUTE * 60 * 22).await;
    assert_eq!(ticks.entries(), ["2027-01-11T08:30:00Z", "2027-01-11T15:30:00Z"]);
}

async fn hourly_step_fires_in_both_halves_of_a_repeated_hour(db: TestDb) {
    let ticks = CallLog::default();
    let kit = start_node(&db, build_report_config([]), "2027-11-07T04:45:00Z", &ticks).await;
    let hourly = build_schedule("hourly", "0 0 0/1 * * ?", Tz::America__New_York);
    kit.client().create_schedule(&hourly).await.unwrap();
    kit.advance(MINUTE * 150).await;
    assert_eq!(ticks.entries(), [5, 6, 7].map(|hour| format!("2027-11-07T0{hour}:00:00Z")));
}

async fn stored_oversized_step_still_fires_but_cannot_be_saved(db: TestDb) {
    let ticks = CallLog::default();
    let kit = start_node(&db, build_report_config([]), "2027-01-07T10:20:30Z", &ticks).await;
    kit.client().create_schedule(&build_schedule("old", "0 0 * * * ?", Tz::UTC)).await.unwrap();
    kit.shutdown().await;
    db.execute("UPDATE yy_job_schedule SET content = REPLACE(content, '0 0 * ', '0 0/120 * ')")
        .await;

    let kit = start_node(&db, build_report_config([]), "2027-01-07T10:30:00Z", &ticks).await;
    kit.advance(MINUTE * 120).await;
    assert_eq!(ticks.entries(), ["2027-01-07T11:00:00Z", "2027-01-07T12:00:00Z"]);
    let stored = kit.client().schedule("old").await.unwrap();
    assert_eq!(stored.fault, None);
    let timing = stored.timing.unwrap();
    assert_eq!(timing.to_string(), "0 0/120 * * * ? (UTC)");

    let copy = Schedule::new("copy", JobTypeName::new("shop", "report"), timing);
    let error = kit.client().save_schedule(&copy).await.unwrap_err();
    assert!(matches!(&error, Error::Invalid(text) if text.contains("every=\"120m\"")), "{error}");
}

async fn wrapping_range_fires_and_raises_the_minimum_version(db: TestDb) {
    let ticks = CallLog::default();
    let kit = start_node(&db, build_report_config([]), "2027-01-07T10:20:30Z", &ticks).await;
    let minimum_query = "SELECT oldest_user FROM yy_job_meta";
    kit.client().create_schedule(&build_schedule("leap", "0 0 29 2 *", Tz::UTC)).await.unwrap();
    assert_eq!(db.query_integers(minimum_query).await, [1]);

    let overnight = build_schedule("overnight", "0 0 23-1 * * ?", Tz::UTC);
    kit.client().create_schedule(&overnight).await.unwrap();
    assert_eq!(db.query_integers(minimum_query).await, [2]);
    kit.advance(MINUTE * 60 * 24).await;
    let expected = ["2027-01-07T23:00:00Z", "2027-01-08T00:00:00Z", "2027-01-08T01:00:00Z"];
    assert_eq!(ticks.entries(), expected);
}
