//! Opens databases that release 0.1 wrote, and compares with that release's views and results.

use serde_json::json;
use yyjob_core::{
    Client, Database, Reason, Signal, Target,
    alarm::DeliveryState,
    testing::{ManualClock, TestKit},
};

use super::{
    fixture_files::FixtureFiles,
    shared::{
        finish::finish_jobs,
        steps::{CONFIG, Faults, MINUTE, SIGNAL_NAME, build_engine, create_job},
        views::read_views,
    },
};
use crate::support::{TestDb, wait_for_job, wait_until};

conformance!(
    stored_jobs_read_the_same_and_run_to_the_same_end,
    stored_keys_signals_and_alarms_stay_in_effect,
);

async fn stored_jobs_read_the_same_and_run_to_the_same_end(db: TestDb) {
    let clock = load_fixture(&db).await;
    let client = Client::connect(Database::from(&*db.url).clock(clock.clone())).await.unwrap();
    let files = FixtureFiles::of_v1(&db);
    files.assert_views_match("views.json", &read_views(&client).await.unwrap());

    let results = finish_jobs(&db.url, clock.now()).await.unwrap();
    files.assert_views_match("results.json", &results);
}

async fn stored_keys_signals_and_alarms_stay_in_effect(db: TestDb) {
    let clock = load_fixture(&db).await;
    let builder = build_engine(&db.url, CONFIG, Faults::Disabled).unwrap();
    let kit = TestKit::start_with(builder, clock).await.unwrap();
    let client = kit.client();
    let get_parcel = async |key| client.get(Target::key("orders", "parcel", key)).await.unwrap();

    let key = "succeeded: 'quoted' \\ 订单 🧾";
    assert!(!client.submit(create_job("checkout", key, json!({}))).await.unwrap().created);

    let signalled_id = get_parcel("signal-kept").await.id;
    client.signal(signalled_id, Signal::new(SIGNAL_NAME).id("event-1")).await.unwrap();
    assert_eq!(get_parcel("signal-kept").await.signals.len(), 1);

    let job = create_job("parcel", "serial-new", json!({})).serial_key("account-7");
    let queued_id = client.submit(job).await.unwrap().id;
    kit.run_until_idle().await;
    let holder_id = get_parcel("serial-holder").await.id;
    let reason = client.get(queued_id).await.unwrap().reason;
    assert!(
        matches!(reason, Some(Reason::SerialKey { holder: Some(id), .. }) if id == holder_id),
        "{reason:?}"
    );
    client.signal(holder_id, Signal::new(SIGNAL_NAME)).await.unwrap();
    wait_for_job(&client, queued_id, |job| job.ended_at.is_some()).await;
    for key in ["serial-holder", "serial-queued", "serial-arriving"] {
        assert!(get_parcel(key).await.ended_at.is_some(), "{key} was overtaken");
    }

    // The channel `pager` failed under release 0.1, so its alarms are still to be sent.
    let alarms = wait_until(|| async {
        kit.advance(MINUTE / 4).await;
        let alarms = client.alarms(None, 100).await.unwrap().alarms;
        let mut deliveries = alarms.iter().flat_map(|entry| &entry.deliveries);
        deliveries.all(|delivery| delivery.state == DeliveryState::Sent).then_some(alarms)
    })
    .await;
    let mut deliveries = alarms.iter().flat_map(|entry| &entry.deliveries);
    assert!(deliveries.any(|delivery| delivery.channel == "pager"));
}

async fn load_fixture(db: &TestDb) -> ManualClock {
    let files = FixtureFiles::of_v1(db);
    files.load_scripts(db, &[files.read_text("sql")]).await
}
