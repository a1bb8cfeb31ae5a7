//! The OpenAPI document, its agreement with the server, and the API's errors for bad input.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use yyjob_core::{Action, Filter, State};

use super::{fixture::*, roles::list_routes, two_modules::TwoModules};
use crate::support::*;

conformance!([sqlite]
    document_has_every_api_route_with_its_role,
    errors_name_the_parameter_or_field_and_the_fix,
);

/// Calls `visit` with each key and value in `value`, at any depth.
fn visit_entries(value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    for (key, child) in value.as_object().into_iter().flatten() {
        visit(key, child);
        visit_entries(child, visit);
    }
    for child in value.as_array().into_iter().flatten() {
        visit_entries(child, visit);
    }
}

async fn document_has_every_api_route_with_its_role(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let document = fixture.get("api/openapi.json").await.expect_json(200);
    let mut documented_roles = BTreeMap::new();
    let mut operation_ids = BTreeSet::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            assert!(operation["summary"].is_string(), "{route}");
            assert!(operation_ids.insert(operation["operationId"].to_string()), "{route}");
            documented_roles.insert(route, operation["x-required-role"].clone());
        }
    }
    let mut routes = list_routes();
    routes.retain(|route| route.pattern.starts_with("/api/") && !route.pattern.ends_with(".json"));
    let expected_roles = routes
        .iter()
        .map(|route| (format!("{} {}", route.method, route.pattern), json!(route.role)));
    assert_eq!(documented_roles, expected_roles.collect::<BTreeMap<_, _>>());

    visit_entries(&document, &mut |key, value| {
        // utoipa ignores serde's `rename_all_fields`, so each variant needs its own `rename_all`.
        assert!(!key.contains('_'), "the property {key} is not in camel case");
        if key == "$ref" {
            assert!(document.pointer(&value.as_str().unwrap()[1..]).is_some(), "{value}");
        }
    });
}

async fn errors_name_the_parameter_or_field_and_the_fix(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    for (path, expected_text) in [
        ("api/jobs?state=failed&state=closed", "`state` is repeated; give it once"),
        ("api/jobs?stat=failed", "unknown parameter \"stat\"; expected one of state, module"),
        ("api/stats?module=shop", "unknown parameter \"module\"; this request takes none"),
        ("api/count?since=2030-01-31T09:00:00", "`since`: \"2030-01-31T09:00:00\" is not an RFC"),
    ] {
        fixture.get(path).await.assert_error(400, expected_text);
    }
    fixture.get("api/jobs?tag=a:1&tag=b:2&state=").await.expect_json(200);
    assert_eq!(fixture.get("console/jobListPage?state=failed&state=closed").await.status, 400);

    let job = json!({ "module": "shop", "job": "echo" });
    fixture.post("api/jobs?delay=1h", &job).await.assert_error(400, "\"delay\"");
    for (field, value, expected_text) in [
        ("runAt", json!("2030-01-31T09:00:00"), "RFC 3339 time such as 2030-01-31T09:00:00Z"),
        ("delay", json!("90"), "write a number and a unit"),
        ("priority", json!("high"), "expected i32"),
    ] {
        let mut invalid_job = job.clone();
        invalid_job[field] = value;
        let response = fixture.post("api/jobs", json!([job, invalid_job])).await;
        response.assert_error(400, &format!("invalid field `[1].{field}`"));
        response.assert_error(400, expected_text);
    }
    let body = r#"{"action": "close", "filter": {"state": "failed", "state": "closed"}}"#;
    fixture.post("api/bulk", body).await.assert_error(400, "`state` is repeated");
    assert_eq!(fixture.client.count(&Filter::default()).await.unwrap().jobs, 0);
}

#[test]
#[cfg_attr(not(has_schemathesis), ignore = "YYJOB_TEST_SCHEMATHESIS is not set")]
fn schemathesis_finds_no_disagreement() {
    run_test(DatabaseKind::Sqlite, async |db| {
        // The fixture's access check has no throttle, which would delay the wrong tokens.
        let fixture = TwoModules::start(&db).await;
        let failed = Filter { state: Some(State::Failed), ..Filter::default() };
        let draft = fixture.client.preview_bulk_action(&failed, Action::restart("operator")).await;
        let mut command =
            tokio::process::Command::new(std::env::var("YYJOB_TEST_SCHEMATHESIS").unwrap());
        command
            .arg("--config-file")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/suite/console/schemathesis.toml"))
            .args(["run", "--url", fixture.url.as_str()])
            .arg(fixture.url.join("api/openapi.json").unwrap().as_str())
            .env("FAILED_JOB_ID", fixture.get_job_id("shop", "fail").await.to_string())
            .env("WAITING_JOB_ID", fixture.get_job_id("shop", "wait").await.to_string())
            .env("BULK_ID", draft.unwrap().id.to_string())
            .env("NO_PROXY", "*")
            .current_dir(db.directory.path())
            .kill_on_drop(true);
        let output = command.output().await.unwrap();
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{report}");
    });
}
