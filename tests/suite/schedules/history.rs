//! The recorded ticks and misses of a schedule.

use serde_json::json;
use yyjob_core::{
    Client, Database,
    config::{ScheduleConfig, Tz},
    schedule::{MissCause, Overlap},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    pause_during_outage_records_misses,
    retiming_during_outage_records_misses,
    capped_miss_count_is_marked,
    manual_ticks_are_trimmed,
);

async fn start_kit(db: &TestDb, clock: &ManualClock, schedule: ScheduleConfig) -> TestKit {
    let job = build_chain("report", &["a"]).schedule(schedule.name("report"));
    TestKit::start_with(Fixture::new(db).build_engine([job]), clock.clone()).await.unwrap()
}

/// Asserts that the ticks of the first seven minutes are the only misses.
async fn assert_outage_is_recorded(client: &Client) {
    let schedule = client.schedule("report").await.unwrap();
    let [miss] = schedule.misses[..] else { panic!("{schedule:?}") };
    assert_eq!((schedule.missed, miss.ticks, miss.cause), (7, 7, MissCause::Misfire));
    let midnight = build_midnight_clock().now();
    assert_eq!([miss.first, miss.last], [midnight + MINUTE, midnight + MINUTE * 7]);
}

async fn pause_during_outage_records_misses(db: TestDb) {
    let clock = build_midnight_clock();
    start_kit(&db, &clock, ScheduleConfig::every(MINUTE)).await.shutdown().await;
    clock.advance(MINUTE * 15 / 2);
    let client = Client::connect(Database::from(&db.url).clock(clock.clone())).await.unwrap();

    client.pause_schedule("report", "ops").await.unwrap();
    clock.advance(MINUTE * 5);
    client.pause_schedule("report", "ops").await.unwrap();
    client.resume_schedule("report").await.unwrap();

    assert_outage_is_recorded(&client).await;
}

async fn retiming_during_outage_records_misses(db: TestDb) {
    let clock = build_midnight_clock();
    start_kit(&db, &clock, ScheduleConfig::every(MINUTE)).await.shutdown().await;
    clock.advance(MINUTE * 15 / 2);

    let kit = start_kit(&db, &clock, ScheduleConfig::every(MINUTE * 5)).await;
    kit.advance(MINUTE * 5).await;

    assert_outage_is_recorded(&kit.client()).await;
}

async fn capped_miss_count_is_marked(db: TestDb) {
    let clock = build_midnight_clock();
    let build_schedule = || ScheduleConfig::cron("0 * * * * ?").zone(Tz::UTC);
    start_kit(&db, &clock, build_schedule()).await.shutdown().await;
    // Each restart falls between two ticks, so that none is on time.
    clock.advance(MINUTE / 2);

    for (minute_count, expected_capped) in [(10_000, false), (10_001, true)] {
        clock.advance(MINUTE * minute_count);
        let kit = start_kit(&db, &clock, build_schedule()).await;
        kit.run_until_idle().await;
        let schedule = json!(kit.client().schedule("report").await.unwrap());
        assert_eq!(schedule["misses"][0]["ticks"], 10_000);
        assert_eq!(schedule["misses"][0]["capped"], expected_capped);
        assert_eq!(schedule["missedCapped"], expected_capped);
        kit.shutdown().await;
    }
}

async fn manual_ticks_are_trimmed(db: TestDb) {
    let schedule = ScheduleConfig::every(MINUTE).overlap(Overlap::Allow);
    let kit = start_kit(&db, &build_midnight_clock(), schedule).await;
    let mut job_ids = Vec::new();

    for _ in 0..55 {
        job_ids.push(i64::from(kit.client().fire_schedule("report", "ops").await.unwrap()));
    }

    assert_eq!(db.query_integers("SELECT id FROM yy_job_tick ORDER BY id").await, job_ids[5..]);
}
