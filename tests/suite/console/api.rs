//! The JSON API.

use axum::http::Method;
use serde_json::{Value, json};
use yyjob_core::{Filter, JobId, NewJob, State, StepState};

use super::fixture::*;
use crate::support::*;

conformance!(
    job_is_submitted_deduplicated_read_and_listed,
    stale_skip_and_duplicate_restart_return_conflict,
    numbers_beyond_f64_precision_are_preserved,
    bulk_action_applies_to_one_failure_group,
);
conformance!([sqlite]
    invalid_requests_report_the_cause_and_change_nothing,
    random_bodies_are_rejected_by_every_route,
    job_type_is_paused_and_resumed,
    schedule_is_created_paused_fired_edited_and_deleted,
);

fn parse_job_id(response: &Value) -> JobId {
    response["id"].as_str().unwrap().parse().unwrap()
}

async fn job_is_submitted_deduplicated_read_and_listed(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let build_body =
        |key| json!({"module": "shop", "job": "echo", "key": key, "payload": {"n": 1}});
    let first = fixture.post("api/jobs", build_body("a")).await.expect_json(201);
    let duplicate = fixture.post("api/jobs", build_body("a")).await.expect_json(200);
    assert_eq!(duplicate, json!({"id": first["id"], "created": false}));
    let delayed_job = json!({"module": "shop", "job": "echo", "delay": "2h", "priority": 7});
    let batch =
        fixture.post("api/jobs", json!([build_body("a"), delayed_job])).await.expect_json(201);
    assert_eq!((&batch[0], &batch[1]["created"]), (&duplicate, &json!(true)));

    fixture.client.wait(parse_job_id(&first)).await.unwrap();
    let detail = fixture.get(&format!("api/jobs/{}", parse_job_id(&first))).await.expect_json(200);
    assert_eq!(detail["steps"][0]["output"], json!({"n": 1}));
    assert_eq!(detail["steps"][0]["attempts"][0]["outcome"], "succeeded");
    let delayed =
        fixture.get(&format!("api/jobs/{}", parse_job_id(&batch[1]))).await.expect_json(200);
    assert_eq!((&delayed["reason"]["kind"], &delayed["priority"]), (&json!("delayed"), &json!(7)));

    let page =
        fixture.get("api/jobs?state=&module=shop&job=&key=&limit=1&after=").await.expect_json(200);
    assert_eq!(page["jobs"][0]["id"], batch[1]["id"]);
    let rest = fixture.get(&format!("api/jobs?after={}", page["next"].as_str().unwrap())).await;
    assert_eq!(
        (&rest.expect_json(200)["jobs"][0]["key"], &rest.expect_json(200)["next"]),
        (&json!("a"), &json!(null))
    );
    assert_eq!(fixture.get("api/stats").await.expect_json(200)["pending"], 1);
}

async fn stale_skip_and_duplicate_restart_return_conflict(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let stale = fixture.submit_failing_order("a").await;
    let (path, at_version) = (format!("api/jobs/{}", stale.id), json!({"version": stale.version}));
    let restart = format!("{path}/restart");

    let responses =
        tokio::join!(fixture.post(&restart, &at_version), fixture.post(&restart, &at_version));
    let mut statuses = [responses.0.status, responses.1.status];
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409]);
    assert_eq!(fixture.client.wait(stale.id).await.unwrap().steps[1].attempts.len(), 2);

    fixture.post(&format!("{path}/skip"), &at_version).await.assert_error(409, "version conflict");
    let from_page = [("version", &*stale.version.to_string())];
    let rejected = fixture.post_form(&format!("console/jobs/{}/skip", stale.id), &from_page).await;
    assert_eq!(rejected.status, 409);
    let job = fixture.client.get(stale.id).await.unwrap();
    assert!(job.steps.iter().all(|step| step.state != StepState::Skipped));

    let skip = json!({"version": job.version, "note": "paid by phone", "output": {"paid": true}});
    let skipped = fixture.post(&format!("{path}/skip"), skip).await.expect_json(200);
    assert_eq!(skipped["audit"][1]["note"], "paid by phone");
    assert_eq!(skipped["steps"][1]["output"], json!({"paid": true}));
    fixture.wait_for_state(job.id, State::Succeeded).await;
    assert_eq!(fixture.calls.entries(), ["reserve a", "ship a"]);
}

async fn numbers_beyond_f64_precision_are_preserved(db: TestDb) {
    let numbers = ["9007199254740993", "0.10000000000000000000001", "1e400", "1.50"];
    let list = format!("[{}]", numbers.join(","));
    let fixture = ConsoleFixture::start(&db).await;
    let format_body =
        |job| format!(r#"{{"module":"shop","job":"{job}","key":"k","payload":{list}}}"#);
    let by_api =
        parse_job_id(&fixture.post("api/jobs", format_body("echo")).await.expect_json(201));
    let signalled =
        parse_job_id(&fixture.post("api/jobs", format_body("approval")).await.expect_json(201));
    assert_eq!(
        fixture.post("api/signals/go?module=shop&job=approval&key=k", &list).await.status,
        200
    );
    let fields = [("type", r#"{"module":"shop","job":"echo"}"#), ("payload", &list)];
    let by_form = fixture.post_form("console/submit", &fields).await;
    let by_form = by_form.get_header("location").strip_prefix("jobs/").unwrap().parse().unwrap();

    for id in [by_api, signalled, by_form] {
        fixture.wait_for_state(id, State::Succeeded).await;
        let json = fixture.get(&format!("api/jobs/{id}")).await.text;
        assert!(json.starts_with(&format!(r#"{{"id":"{id}""#)));
        assert!(
            ["payload", "output"]
                .iter()
                .all(|field| json.contains(&format!(r#""{field}":{list}"#)))
        );
        let page = fixture.get(&format!("console/jobs/{id}")).await.text;
        assert!(page.contains(&numbers.join(",\n  ")));
    }
}

async fn bulk_action_applies_to_one_failure_group(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    for error in ["card 1 declined", "card 22 declined", "no stock"] {
        fixture.submit_failing_job(NewJob::new("shop", "order").payload(error)).await;
    }
    let group = fixture.get("api/failures").await.expect_json(200)["groups"][0].take();
    let request = json!({"action": "close", "filter": {"failure": group["id"]}, "note": "lost"});
    let run = fixture.post("api/bulk", request).await.expect_json(202);
    assert_eq!(run["matched"], json!({"jobs": 2, "capped": false}));

    let path = format!("api/bulk/{}", run["id"].as_str().unwrap());
    let has_ended = |run: &Value| run["state"] != "running";
    let run =
        wait_until(|| async { Some(fixture.get(&path).await.expect_json(200)).filter(has_ended) })
            .await;
    assert_eq!((&run["state"], &run["applied"]), (&json!("finished"), &json!(2)));
    assert_eq!(fixture.get("api/count?state=closed").await.expect_json(200)["jobs"], 2);
    assert_eq!(
        fixture.get("api/jobs?state=failed").await.expect_json(200)["jobs"][0]["error"],
        "no stock"
    );

    let page = fixture.get(&path.replace("api/", "console/")).await.text;
    assert_contains(page, &["Finished", "card * declined", "Closed</span> 2"]);
}

async fn invalid_requests_report_the_cause_and_change_nothing(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let failed = fixture.submit_failing_order("a").await;
    let build_body =
        |extra_fields: &str| format!(r#"{{"module":"shop","job":"echo"{extra_fields}}}"#);
    let format_bulk_body = |filter: &str| format!(r#"{{"action":"close"{filter}}}"#);
    let restart = format!("api/jobs/{}/restart", failed.id);
    for (path, body, status, expected_text) in [
        ("api/jobs", "{".into(), 400, "not valid JSON"),
        ("api/jobs", String::new(), 400, "module"),
        ("api/jobs", build_body(r#","dealy":"1s""#), 400, "dealy"),
        ("api/jobs", build_body(r#","delay":"soon""#), 400, "soon"),
        (
            "api/jobs",
            build_body(r#","delay":"1s","runAt":"2030-01-01T00:00:00Z""#),
            400,
            "not both",
        ),
        (
            "api/jobs",
            format!("[{},{}]", build_body(""), build_body("").replace("echo", "ecko")),
            400,
            "ecko",
        ),
        (
            "api/jobs",
            build_body(&format!(r#","payload":"{}""#, "x".repeat(1 << 20))),
            413,
            "payload",
        ),
        ("api/jobs", " ".repeat((16 << 20) + 1), 413, "16777216"),
        ("api/jobs/12/close", String::new(), 404, "job 12"),
        ("api/jobs/twelve/close", String::new(), 400, "twelve"),
        ("api/jobs/12/explode", String::new(), 404, "explode"),
        (&restart, r#"{"from":"nowhere"}"#.into(), 400, "nowhere"),
        (&restart, "[]".into(), 400, "object"),
        ("api/bulk", format_bulk_body(""), 400, "filter"),
        ("api/bulk", format_bulk_body(r#","filter":{"stat":"failed"}"#), 400, "\"stat\""),
        ("api/bulk", format_bulk_body(r#","filter":{"key":""}"#), 400, "empty"),
        ("api/stats", String::new(), 405, "POST"),
    ] {
        fixture.post(path, body).await.assert_error(status, expected_text);
    }
    fixture.get("api/jobs?state=stuck").await.assert_error(400, "pending, running");
    fixture.get("api/jobs?limit=100000").await.assert_error(400, "1000");
    fixture.get("api/nothing").await.assert_error(404, "no such path");
    assert_eq!(fixture.client.count(&Filter::default()).await.unwrap().jobs, 1);
    assert_eq!(fixture.client.get(failed.id).await.unwrap().version, failed.version);
}

async fn random_bodies_are_rejected_by_every_route(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let mut random = fastrand::Rng::with_seed(4);
    let paths = "api/jobs api/jobs/1/skip api/jobs/1/signals/go api/bulk api/pause \
        console/signIn console/submit console/jobs/1/skip console/bulk console/editSchedule";
    for path in paths.split(' ') {
        let generate_bytes = |_| (0..random.usize(8..200)).map(|_| random.u8(..)).collect();
        let bodies: Vec<Vec<u8>> = (0..10).map(generate_bytes).collect();
        for body in bodies.into_iter().chain([b"[".repeat(100_000), b"name=%FF%00&%".into()]) {
            let response = send_request(
                with_form_body(fixture.build_request(Method::POST, path), &[]).body(body),
            )
            .await;
            assert!((400..500).contains(&response.status), "{path}: {response:?}");
        }
    }
}

async fn job_type_is_paused_and_resumed(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let echo = json!({"module": "shop", "job": "echo"});
    assert_eq!(fixture.post("api/pause", &echo).await.expect_json(200)[1]["pause"]["by"], "token");
    let id = parse_job_id(&fixture.post("api/jobs", &echo).await.expect_json(201));
    wait_for_job(&fixture.client, id, |job| job.state == State::Pending).await;
    assert!(
        fixture.get(&format!("console/jobs/{id}")).await.text.contains("The job type is paused.")
    );
    fixture.post_form("console/resume", &[("module", "shop"), ("job", "echo")]).await;
    fixture.wait_for_state(id, State::Succeeded).await;
}

async fn schedule_is_created_paused_fired_edited_and_deleted(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let path = "api/schedules/nightly";
    let timing = json!({"cron": "0 30 2 1 1 ? 2099", "zone": "Asia/Shanghai"});
    let body = json!({"module": "shop", "job": "echo", "timing": timing, "payload": 5});
    let created =
        send_request(fixture.build_request(Method::PUT, path).json(&body)).await.expect_json(200);
    assert_eq!(created["nextFires"], json!(["2098-12-31T18:30:00Z"]));

    assert_eq!(
        fixture.post(&format!("{path}/pause"), "").await.expect_json(200)["pause"]["by"],
        "token"
    );
    let fired = parse_job_id(&fixture.post(&format!("{path}/fire"), "").await.expect_json(201));
    assert_eq!(fixture.client.wait(fired).await.unwrap().payload.as_str(), "5");
    assert_eq!(
        fixture.post(&format!("{path}/resume"), "").await.expect_json(200)["pause"],
        json!(null)
    );

    let change = [("every", "36500d"), ("overlap", "cover"), ("payload", "6")];
    assert_eq!(fixture.post_form("console/editSchedule?name=nightly", &change).await.status, 303);
    let changed =
        fixture.get("api/schedules?search=night").await.expect_json(200)["schedules"][0].take();
    assert_eq!((&changed["overlap"], &changed["payload"]), (&json!("cover"), &json!(6)));

    assert_eq!(send_request(fixture.build_request(Method::DELETE, path)).await.status, 204);
    fixture.get(path).await.assert_error(404, "nightly");
}
