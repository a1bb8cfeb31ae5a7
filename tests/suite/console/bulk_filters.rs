//! The filters that the API and the pages accept for a bulk action.

use serde_json::json;

use super::fixture::*;
use crate::support::*;

conformance!([sqlite] api_and_pages_reject_bulk_restart_and_compensate_without_state);

async fn api_and_pages_reject_bulk_restart_and_compensate_without_state(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let job = fixture.submit_failing_order("a").await;

    for action in ["restart", "compensate"] {
        let request = json!({ "action": action, "filter": { "module": "shop" } });
        fixture.post("api/bulk", request).await.assert_error(400, "`state`");
        let response = fixture.post_form("console/bulk?module=shop", &[("action", action)]).await;
        assert_eq!(response.status, 400, "{}", response.text);

        let disabled_input = format!(r#"value="{action}" disabled"#);
        assert_contains(fixture.get("console/bulk?module=shop").await.text, &[&disabled_input]);
        assert!(!fixture.get("console/bulk?state=failed").await.text.contains(&disabled_input));
    }

    assert_eq!(fixture.get("api/bulk").await.expect_json(200), json!([]));
    assert_eq!(fixture.client.get(job.id).await.unwrap().version, job.version);
}
