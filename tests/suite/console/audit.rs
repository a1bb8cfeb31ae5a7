//! The audit trail, and versions on schedule edits.

use std::time::Duration;

use axum::http::Method;
use serde_json::{Value, json};
use yyjob_console::{Access, Accounts, Console, ModuleScope, Role, User};
use yyjob_core::{Client, Database, access::AuditFilter};

use super::fixture::*;
use crate::support::*;

conformance!(
    every_change_is_audited,
    stale_schedule_edit_gets_a_conflict,
    expired_audit_records_are_purged,
);

async fn put_schedule(fixture: &ConsoleFixture, every: &str, version: &Value) -> TestResponse {
    let body = json!({
        "module": "shop", "job": "echo", "timing": { "every": every },
        "payload": "confidential", "version": version,
    });
    send_request(fixture.build_request(Method::PUT, "api/schedules/nightly").json(&body)).await
}

async fn every_change_is_audited(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let delete = |path| send_request(fixture.build_request(Method::DELETE, path));
    let form = [("type", r#"{"module":"shop","job":"approval"}"#), ("key", "confidential")];
    let submitted = fixture.post_form("console/submit", &form).await;
    let id = submitted.get_header("location").strip_prefix("jobs/").unwrap();
    // A duplicate and a rejected request change nothing.
    fixture.post_form("console/submit", &form).await;
    for _ in 0..2 {
        fixture.post(&format!("api/jobs/{id}/signals/other?signalId=1"), "\"confidential\"").await;
        fixture.post(&format!("api/jobs/{id}/close"), r#"{"version": -1}"#).await;
    }
    fixture.post_form(&format!("console/jobs/{id}/signal"), &[("name", "another")]).await;
    fixture.post(&format!("api/jobs/{id}/close"), "").await.expect_json(200);
    let bulk = json!({ "action": "close", "filter": { "state": "failed" } });
    fixture.post("api/bulk", bulk).await.expect_json(202);
    for action in ["pause", "resume"] {
        fixture.post(&format!("api/{action}"), r#"{"module": "shop"}"#).await.expect_json(200);
    }
    for every in ["20d", "21d"] {
        put_schedule(&fixture, every, &Value::Null).await.expect_json(200);
    }
    for action in ["pause", "resume", "fire"] {
        fixture.post(&format!("api/schedules/nightly/{action}"), "").await;
    }
    delete("api/schedules/nightly").await;
    let account = json!({ "name": "support", "role": "viewer", "modules": ["shop"] });
    fixture.post("api/tokens", &account).await.expect_json(201);
    delete("api/tokens/support").await;
    let mut user = account;
    user["password"] = "confidential".into();
    fixture.post("api/users", user).await.expect_json(201);
    let update = fixture.build_request(Method::PATCH, "api/users/support");
    send_request(update.json(&json!({ "role": "admin", "password": "confidential!" }))).await;
    delete("api/users/support").await;

    let response = fixture.get("api/audit").await;
    assert!(!response.text.contains("confidential"), "{}", response.text);
    let page = response.expect_json(200);
    let records = page["records"].as_array().unwrap();
    assert!(records.iter().all(|record| record["by"] == "token"));
    let actions = records.iter().rev().map(|record| record["action"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(actions).join(" "),
        "submitJob signalJob signalJob closeJob startBulkAction pauseJobs resumeJobs \
         createSchedule updateSchedule pauseSchedule resumeSchedule fireSchedule \
         deleteSchedule createToken deleteToken createUser updateUser deleteUser"
    );
    assert_eq!(records[1]["detail"], "role: admin; modules: shop; password changed");
    assert_eq!(records[9]["detail"], r#"timing: {"every":"20days"} → {"every":"21days"}"#);

    let first_page = fixture.get(&format!("api/audit?jobId={id}&limit=3")).await.expect_json(200);
    assert_eq!(first_page["records"][1]["name"], "another");
    let path = format!("api/audit?jobId={id}&after={}", first_page["next"].as_str().unwrap());
    let last_page = fixture.get(&path).await.expect_json(200);
    assert_eq!(last_page, json!({ "records": [records.last()], "next": null }));
    assert_contains(&fixture.get("console/audit").await.text, &["Revoked a token"]);

    let access = Access::custom(|_| async { Some(User::operator("on-call")) });
    let url = serve_behind_proxy(Console::new(fixture.client.clone(), access)).await;
    let as_operator = send_request(get_http_client().get(url.join("api/audit").unwrap())).await;
    assert_eq!(as_operator.expect_json(200)["records"][0]["action"], "deleteSchedule");
}

async fn stale_schedule_edit_gets_a_conflict(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let created = put_schedule(&fixture, "20d", &Value::Null).await.expect_json(200);
    let version = created["version"].to_string();
    let path = "console/editSchedule?name=nightly";
    assert_contains(
        &fixture.get(path).await.text,
        &[&format!(r#"name="version" value="{version}""#)],
    );
    let edited = put_schedule(&fixture, "21d", &created["version"]).await.expect_json(200);

    put_schedule(&fixture, "22d", &created["version"]).await.assert_error(409, "version conflict");
    let form = [("every", "22d"), ("version", &version)];
    assert_eq!(fixture.post_form(path, &form).await.status, 409);
    let stored = fixture.get("api/schedules/nightly").await.expect_json(200);
    assert_eq!(stored["timing"], edited["timing"]);

    fixture.client.delete_schedule("nightly").await.unwrap();
    put_schedule(&fixture, "22d", &edited["version"]).await.assert_error(409, "does not exist");
}

async fn expired_audit_records_are_purged(db: TestDb) {
    let clock = build_midnight_clock();
    let client = Client::connect(Database::from(&db.url).clock(clock.clone())).await.unwrap();
    let client = client.audit_as("admin");
    for name in ["first", "second", "third"] {
        Accounts::new(&client).create_token(name, Role::Viewer, &ModuleScope::All).await.unwrap();
        clock.advance(Duration::from_hours(200 * 24));
    }
    let mut filter = AuditFilter::default();
    filter.includes_accounts = true;
    let records = client.list_audit_records(&filter, None, 10).await.unwrap().records;
    let names = Vec::from_iter(records.into_iter().filter_map(|record| record.name));
    assert_eq!(names, ["third", "second"]);
}
