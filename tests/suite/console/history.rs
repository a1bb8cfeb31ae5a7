//! Paging through a job's history in the JSON API and on the job page.

use yyjob_core::Signal;

use super::fixture::ConsoleFixture;
use crate::support::*;

conformance!([sqlite] api_and_job_page_reach_earlier_history);

async fn api_and_job_page_reach_earlier_history(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let id = submit_job(&fixture.client, "approval", 1).await;
    for index in 0..101 {
        let signal = Signal::new("note").payload(&format!("note-{index:03}"));
        fixture.client.signal(id, signal).await.unwrap();
    }

    let latest = fixture.get(&format!("api/jobs/{id}")).await.expect_json(200);
    let cursor = latest["earlier"].as_str().unwrap();
    let earlier = fixture.get(&format!("api/jobs/{id}?before={cursor}")).await.expect_json(200);
    let latest_page = fixture.get(&format!("console/jobs/{id}")).await.text;
    let earlier_page = fixture.get(&format!("console/jobs/{id}?before={cursor}")).await.text;

    assert_eq!(latest["signalCount"], 101);
    assert_eq!(latest["signals"][0]["payload"], "note-001");
    assert_eq!(earlier["signals"][0]["payload"], "note-000");
    assert!(earlier["earlier"].is_null());
    assert_contains(&latest_page, &["note-100", &format!("?before={cursor}")]);
    assert_contains(&earlier_page, &["note-000", "Latest history"]);
    assert!(!latest_page.contains("note-000") && !earlier_page.contains("note-100"));
    fixture.get(&format!("api/jobs/{id}?before=7")).await.assert_error(400, "history cursor");
}
