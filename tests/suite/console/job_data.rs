//! Debouncing, payload replacement and deletion, through the API and the pages.

use axum::http::Method;
use serde_json::json;
use yyjob_console::{Access, Console};
use yyjob_core::{JobTypeName, Json, NewJob, State};

use super::fixture::*;
use crate::support::*;

conformance!([sqlite]
    api_and_form_submit_debounced_jobs,
    api_and_editor_restart_with_payload,
    redaction_covers_previous_payload_and_empties_editor,
    api_and_page_delete_jobs,
);

async fn api_and_form_submit_debounced_jobs(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let submit = async |debounce| {
        let request =
            json!({ "module": "shop", "job": "echo", "payload": 1, "debounce": debounce });
        fixture.post("api/jobs", request).await
    };
    let debounce = json!({ "key": "product-9", "delay": "1h", "maxDelay": "2h" });
    let id = submit(debounce.clone()).await.expect_json(201)["id"].take();
    assert_eq!(submit(debounce).await.expect_json(200), json!({ "id": id, "created": false }));
    submit(json!({ "key": "product-9" })).await.assert_error(400, "`delay`");

    let fields = [
        ("type", r#"{"module":"shop","job":"echo"}"#),
        ("payload", "2"),
        ("debounceKey", "product-9"),
        ("debounceDelay", "1h"),
    ];
    let path = format!("jobs/{}", id.as_str().unwrap());
    let response = fixture.post_form("console/submit", &fields).await;
    assert_contains(response.get_header("location"), &[&format!("{path}#debounced")]);
    let job = fixture.get(&format!("api/{path}")).await.expect_json(200);
    assert_eq!((&job["payload"], &job["reason"]["kind"]), (&json!(2), &json!("debounced")));
    let page = fixture.get(&format!("console/{path}")).await.text;
    assert_contains(page, &["with the debounce key “product-9”"]);
}

async fn api_and_editor_restart_with_payload(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let job = NewJob::new("shop", "order").payload("</textarea>");
    let id = fixture.submit_failing_job(job).await.id;
    let page_path = format!("console/jobs/{id}");
    let page = fixture.get(&page_path).await.text;
    assert_contains(&page, &["replacePayload"]);
    assert!(!page.contains("</textarea>&#34;") && !page.contains("</textarea>&quot;"));

    let restart = async |fields: &[(&str, &str)]| {
        let response = fixture.post_form(&format!("{page_path}/restart"), fields).await;
        (response.status < 400, fixture.client.wait(id).await.unwrap().error.unwrap())
    };
    assert_eq!(restart(&[("payload", r#""ignored""#)]).await, (true, "</textarea>".into()));
    assert!(!restart(&[("replacePayload", "on"), ("payload", "{")]).await.0);
    assert!(!restart(&[("replacePayload", "on")]).await.0);
    let fields = [("replacePayload", "on"), ("payload", r#""second""#)];
    assert_eq!(restart(&fields).await, (true, "second".into()));
    assert_contains(fixture.get(&page_path).await.text, &["Previous payload"]);

    let response =
        fixture.post(&format!("api/jobs/{id}/restart"), json!({ "payload": null })).await;
    let job = response.expect_json(200);
    assert_eq!(
        (&job["payload"], &job["audit"][2]["previousPayload"]),
        (&json!(null), &json!("second"))
    );
}

async fn redaction_covers_previous_payload_and_empties_editor(db: TestDb) {
    let mask =
        |_: &JobTypeName, json: &Json| json.as_str().replace("card-", "***").parse().unwrap();
    let build_console = |client| Console::new(client, Access::token(SECRET)).redact(mask);
    let fixture = ConsoleFixture::start_with(&db, build_console).await;
    let job = NewJob::new("shop", "approval").payload("card-1");
    let id = fixture.client.submit(job).await.unwrap().id;

    let request = json!({ "payload": "card-2" });
    let job = fixture.post(&format!("api/jobs/{id}/restart"), request).await.expect_json(200);
    assert_eq!(job["audit"][0]["previousPayload"], "***1");
    let page = fixture.get(&format!("console/jobs/{id}")).await.text;
    assert_contains(&page, &["***1", "Enter the whole new payload.\"></textarea>"]);
    assert!(!page.contains("card-1") && !page.contains("card-2"));
}

async fn api_and_page_delete_jobs(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let delete = async |id| {
        send_request(fixture.build_request(Method::DELETE, &format!("api/jobs/{id}"))).await
    };
    let waiting = submit_job(&fixture.client, "approval", "w").await;
    fixture.wait_for_state(waiting, State::Waiting).await;
    delete(waiting).await.assert_error(409, "is waiting");
    assert!(!fixture.get(&format!("console/jobs/{waiting}")).await.text.contains("open-delete"));

    let failed = fixture.submit_failing_order("a").await.id;
    assert_eq!(delete(failed).await.status, 204);
    assert_eq!(delete(failed).await.status, 404);

    let failed = fixture.submit_failing_order("a").await;
    let path = format!("console/jobs/{}", failed.id);
    assert_contains(fixture.get(&path).await.text, &["open-delete"]);
    assert_contains(fixture.get(&format!("{path}/previews/delete")).await.text, &["Deleted"]);
    let version = failed.version.to_string();
    let response = fixture.post_form(&format!("{path}/delete"), &[("version", &version)]).await;
    assert_contains(response.get_header("location"), &["jobListPage"]);
    assert_eq!(fixture.get(&path).await.status, 404);

    let failed = fixture.submit_failing_order("a").await.id;
    assert_contains(fixture.get("console/bulk?module=shop").await.text, &[r#"value="delete""#]);
    let request = json!({ "action": "delete", "filter": { "module": "shop" } });
    fixture.post("api/bulk", request).await.expect_json(202);
    wait_until(|| async { fixture.client.get(failed).await.err() }).await;
    assert_eq!(fixture.client.get(waiting).await.unwrap().state, State::Waiting);
}
