//! The schedule list and the schedule form.

use std::time::Duration;

use yyjob_core::{
    Client, Database, JobTypeName, Json,
    codec::Keyring,
    schedule::{Overlap, Schedule, Timing},
};

use super::fixture::ConsoleFixture;
use crate::support::{TestDb, assert_contains};

conformance!([sqlite] edit_keeps_a_payload_whose_key_is_missing, page_links_keep_the_module_filter);

pub(super) fn build_schedule(name: &str) -> Schedule {
    let timing = Timing::every(Duration::from_secs(36_500 * 86_400)).unwrap();
    Schedule::new(name, JobTypeName::new("shop", "echo"), timing)
}

async fn edit_keeps_a_payload_whose_key_is_missing(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let keyring = Keyring::new("main", [7_u8; 32]).unwrap();
    let client_with_key = Client::connect(Database::from(&db.url).codec(keyring)).await.unwrap();
    let mut schedule = build_schedule("rare");
    schedule.payload = Json::of("card-4242").unwrap();
    client_with_key.create_schedule(&schedule).await.unwrap();

    let path = "console/editSchedule?name=rare";
    assert_contains(fixture.get(path).await.text, &[r#"spellcheck="false"></textarea>"#]);
    let fields = [("every", "36500d"), ("overlap", "allow"), ("payload", "")];
    let response = fixture.post_form(path, &fields).await;
    assert_eq!(response.status, 303, "{}", response.text);

    let saved = client_with_key.schedule("rare").await.unwrap();
    assert_eq!((saved.overlap, saved.payload), (Overlap::Allow, schedule.payload));
}

async fn page_links_keep_the_module_filter(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    for index in 0..=50 {
        let schedule = build_schedule(&format!("s{index:02}"));
        fixture.client.create_schedule(&schedule).await.unwrap();
    }

    let first_page = fixture.get("console/schedules?module=shop").await.text;
    assert_contains(first_page, &[r#"href="schedules?module=shop&amp;search=&amp;after=s49""#]);
    let last_page = fixture.get("console/schedules?module=shop&after=s49").await.text;
    assert_contains(last_page, &["s50", r#"href="schedules?module=shop&amp;search=""#]);
}
