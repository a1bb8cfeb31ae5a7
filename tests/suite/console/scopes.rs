//! What a user of some modules sees in lists, counts and related jobs.

use axum::http::Method;
use serde_json::{Value, json};
use yyjob_console::{ModuleScope, Role};
use yyjob_core::{Action, Error, Filter, NewJob, State, StepSpec, Target};

use super::{fixture::*, two_modules::TwoModules};
use crate::support::*;

conformance!(counts_and_reports_cover_only_the_users_modules);
conformance!([sqlite]
    related_jobs_in_other_modules_are_hidden,
    restricted_client_pages_its_modules_and_cannot_be_widened,
    deletion_never_reaches_another_module,
    schedule_of_another_module_cannot_be_replaced,
);

fn sum_field(rows: &Value, field: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).sum()
}

async fn counts_and_reports_cover_only_the_users_modules(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let markers = fixture.list_vault_markers().await;
    let get = async |path: &str| {
        let response = fixture.get_as_shop(&format!("api/{path}")).await;
        assert_eq!(markers.iter().find(|marker| response.text.contains(*marker)), None, "{path}");
        response.expect_json(200)
    };
    // Counters are read both before and after they are rolled up.
    for is_rolled_up in [false, true] {
        if is_rolled_up {
            let store = yyjob_common::store::Store::open((&db.url).into()).await.unwrap();
            store.reports().roll_up_counters().await.unwrap();
        }
        for report in [get("throughput").await, get("daily").await] {
            assert_eq!(["succeeded", "failed"].map(|field| sum_field(&report, field)), [2, 3]);
        }
    }
    let stats = get("stats").await;
    let expected_stats = json!({
        "pending": 0, "running": 0, "waiting": 2, "failed": 2,
        "succeeded": 2, "compensated": 0, "closed": 0,
    });
    assert_eq!(stats, expected_stats);
    for (state, job_count) in stats.as_object().unwrap() {
        assert_eq!(&get(&format!("count?state={state}")).await["jobs"], job_count, "{state}");
    }
    assert_eq!(get("jobs").await["jobs"].as_array().unwrap().len(), 6);
    assert_eq!(get("count?keyContains=child").await["jobs"], 1);
    let failures = get("failures").await;
    assert_eq!((sum_field(&failures["groups"], "count"), &failures["others"]), (2, &json!(0)));
    assert_eq!(sum_field(&get("backlog").await, "waiting"), 2);
    assert_eq!(get("schedules").await["total"], 1);
    assert_eq!(get("nodes").await[0]["modules"], json!(["shop"]));
    assert_eq!(get("alarms").await["alarms"].as_array().unwrap().len(), 3);
    assert_eq!(get("audit").await["records"].as_array().unwrap().len(), 7);
    assert_eq!(get("users").await[0]["name"], "shop-account");
}

async fn related_jobs_in_other_modules_are_hidden(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let markers = fixture.list_vault_markers().await;
    let vault_parent = fixture.get_job_id("vault", "parent").await;
    let shop_parent = fixture.get_job_id("shop", "parent").await;
    // The cascade records the parent's id in the audit trail of its child in `shop`.
    fixture.client.act(vault_parent, Action::close("operator")).await.unwrap();
    let jobs = fixture.list_jobs("shop").await;
    assert!(jobs.iter().any(|job| job.state == State::Closed));
    for job in jobs {
        for prefix in ["api/jobs/", "console/jobs/", "api/jobs?parent=", "console/audit?jobId="] {
            let response = fixture.get_as_shop(&format!("{prefix}{}", job.id)).await;
            assert_eq!(response.status, 200);
            let leak = markers.iter().find(|marker| response.text.contains(*marker));
            assert_eq!(leak, None, "{prefix}: {}", response.text);
        }
    }
    let parent = fixture.get_as_shop(&format!("api/jobs/{shop_parent}")).await.expect_json(200);
    let first = fixture.get_job_id("shop", "first").await;
    for path in [format!("{shop_parent}/previews/close"), format!("{first}/previews/restart")] {
        let response = fixture.get_as_shop(&format!("api/jobs/{path}")).await;
        assert!(!response.text.contains("vault"), "{}", response.text);
        // A job submits its follow-ups only once.
        let is_close = path.ends_with("close");
        assert_eq!(response.expect_json(200)["affectsOtherModules"], is_close);
    }
    assert_eq!(parent["reason"], json!({ "kind": "children", "open": 1, "failed": null }));
}

async fn restricted_client_pages_its_modules_and_cannot_be_widened(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let both = fixture.client.restrict_to(&ModuleScope::only(["shop", "vault"]));
    let mut ids = Vec::new();
    let mut after = None;
    loop {
        let page = both.list(&Filter::default(), after, 5).await.unwrap();
        ids.extend(page.jobs.iter().map(|job| job.id));
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    let all_jobs = fixture.client.list(&Filter::default(), None, 100).await.unwrap().jobs;
    assert_eq!(ids, Vec::from_iter(all_jobs.iter().map(|job| job.id)));

    let shop = both.restrict_to(&ModuleScope::only(["shop"])).restrict_to(&ModuleScope::All);
    let waiting_id = fixture.get_job_id("vault", "wait").await;
    assert!(matches!(shop.wait(waiting_id).await, Err(Error::NotFound(_))));
    let misspelled = shop.submit(NewJob::new("vault", "vault-ech")).await.unwrap_err();
    assert!(!misspelled.to_string().contains("vault-echo"), "{misspelled}");
    let custom_job = NewJob::new("shop", "shop-echo").steps([StepSpec::new("a", "fail")]);
    assert!(matches!(shop.submit(custom_job).await, Err(Error::PermissionDenied(_))));
    let closed = shop.act_on_all(Filter::default(), Action::close("operator")).run().await.unwrap();
    assert_eq!(closed.applied + closed.refused, 6);
    assert_eq!(fixture.client.get(waiting_id).await.unwrap().state, State::Waiting);
}

async fn schedule_of_another_module_cannot_be_replaced(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let path = "api/schedules/vault-schedule";
    let request = fixture.build_request(Some(Role::Admin), Some("shop"), Method::PUT, path);
    let body = json!({ "module": "shop", "job": "shop-echo", "timing": { "every": "1d" } });
    send_request(request.json(&body)).await.assert_error(409, "is not available");
    assert_eq!(fixture.client.schedule("vault-schedule").await.unwrap().module, "vault");
}

async fn deletion_never_reaches_another_module(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let shop = fixture.client.restrict_to(&ModuleScope::only(["shop"])).audit_as("on-call");
    let parent_id = fixture.get_job_id("shop", "parent").await;
    shop.act(parent_id, Action::close("on-call")).await.unwrap();
    let child_id = shop.get(Target::key("shop", "shop-fail", "shop-child")).await.unwrap().id;
    let markers = fixture.list_vault_markers().await;
    for id in [parent_id, child_id] {
        let error = shop.delete(id, None).await.unwrap_err();
        assert!(matches!(error, Error::PermissionDenied(_)), "{error}");
        assert!(!markers.iter().any(|marker| error.to_string().contains(marker)), "{error}");
    }
    shop.delete(fixture.get_job_id("shop", "fail").await, None).await.unwrap();
    let record = &fixture.get_as_shop("api/audit").await.expect_json(200)["records"][0];
    assert_eq!((&record["action"], &record["by"]), (&json!("deleteJob"), &json!("on-call")));
}
