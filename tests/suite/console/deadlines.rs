//! Deadlines in the JSON API, the submit form and the job page.

use serde_json::json;
use yyjob_core::{State, Target};

use super::fixture::*;
use crate::support::*;

conformance!([sqlite] deadline_is_submitted_and_displayed);

async fn deadline_is_submitted_and_displayed(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let build_body = |deadline| json!({"module": "shop", "job": "approval", "deadline": deadline});
    fixture.post("api/jobs", build_body("soon")).await.assert_error(400, "is not a deadline");
    let submitted = fixture.post("api/jobs", build_body("2020-01-01T08:00:00+08:00")).await;
    let id = submitted.expect_json(201)["id"].as_str().unwrap().parse().unwrap();
    fixture.wait_for_state(id, State::Failed).await;

    let job = fixture.get(&format!("api/jobs/{id}")).await.expect_json(200);
    assert_eq!(job["deadline"], "2020-01-01T00:00:00Z");
    assert_eq!(job["steps"][0]["attempts"][0]["outcome"], "deadlineExceeded");
    let page = fixture.get(&format!("console/jobs/{id}")).await;
    assert_contains(page.text, &["<dt>Deadline</dt>", "Deadline exceeded"]);

    let job_type = json!({"module": "shop", "job": "approval"}).to_string();
    let fields = [("type", &*job_type), ("key", "form"), ("deadline", "2h")];
    fixture.post_form("console/submit", &fields).await;
    let job = fixture.client.get(Target::key("shop", "approval", "form")).await.unwrap();
    assert_eq!(((job.deadline.unwrap() - job.created_at).num_seconds() + 30) / 60, 120);
}
