//! Groups in the API and on the pages.

use serde_json::json;
use yyjob_core::Scope;

use super::fixture::*;
use crate::support::*;

conformance!([sqlite] api_and_pages_submit_and_report_groups);

async fn api_and_pages_submit_and_report_groups(db: TestDb) {
    const GROUP: &str = "a&<marquee>";
    let fixture = ConsoleFixture::start(&db).await;
    fixture.client.pause(&Scope::module("shop"), "test").await.unwrap();
    assert!(!fixture.get("console/overview").await.text.contains("group-backlog"));

    let request = json!({ "module": "shop", "job": "order", "group": GROUP });
    let submitted = fixture.post("api/jobs", request).await.expect_json(201);
    let id = submitted["id"].as_str().unwrap();
    let form = [("type", r#"{"module":"shop","job":"order"}"#), ("group", GROUP)];
    assert_eq!(fixture.post_form("console/submit", &form).await.status, 303);

    assert_eq!(fixture.get(&format!("api/jobs/{id}")).await.expect_json(200)["group"], GROUP);
    let groups = fixture.get("api/groups?module=shop").await.expect_json(200);
    assert_eq!([&groups[0]["group"], &groups[0]["due"]], [&json!(GROUP), &json!(2)]);
    assert_eq!(fixture.get("api/groups?module=bank").await.expect_json(200), json!([]));
    for path in ["console/overview", &format!("console/jobs/{id}")] {
        let text = fixture.get(path).await.text;
        assert_contains(&text, &["group=a%26%3Cmarquee%3E", "&#60;marquee&#62;"]);
        assert!(!text.contains("<marquee"), "{path}");
    }
    let request = json!({ "module": "shop", "job": "order", "group": "" });
    fixture.post("api/jobs", request).await.assert_error(400, "the group");
}
