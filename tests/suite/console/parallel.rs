//! A job with a parallel group in the JSON API and on the job page.

use serde_json::json;
use yyjob_core::{
    Config, NewJob, Outcome, State, StepState,
    config::{JobConfig, ModuleConfig, ParallelConfig, StepConfig},
};

use super::fixture::ConsoleFixture;
use crate::support::*;

conformance!([sqlite] api_and_job_page_show_members_and_choose_one);

async fn api_and_job_page_show_members_and_choose_one(db: TestDb) {
    let checks = ParallelConfig::new().step("fraud").branch(["address", "quote"]);
    let gift = StepConfig::from("wrap").when("/payload/gift");
    let checkout = JobConfig::new("checkout").retry_ladder([]).step(gift).parallel(checks);
    let config = Config::new().module(ModuleConfig::new("checks").job(checkout));
    let console = ConsoleFixture::start(&db).await;
    let fixture = Fixture::with_config(&db, config);
    fixture.stub_failure("fraud");
    fixture.stub("quote", |ctx| Outcome::output(&ctx.wait_for::<()>("rate")?));
    let _node = fixture.start_node("north").await;
    let job = NewJob::new("checks", "checkout").payload(&json!({"gift": false}));
    let id = console.client.submit(job).await.unwrap().id;
    wait_for_job(&console.client, id, |job| {
        job.state == State::Failed && job.steps[3].state == StepState::Waiting
    })
    .await;

    let job = console.get(&format!("api/jobs/{id}")).await.expect_json(200);
    assert_eq!(job["steps"][0]["conditions"], json!([{"when": "/payload/gift"}]));
    assert_eq!(job["steps"][0]["unmetCondition"], "when /payload/gift");
    assert_eq!(job["steps"][3]["parallel"], json!({"group": 0, "branch": 1}));
    let page = console.get(&format!("console/jobs/{id}")).await.text;
    assert_contains(
        &page,
        &[
            "In parallel",
            " elapsed<",
            "address → quote",
            "this condition is not met",
            "Step to skip",
        ],
    );
    assert_eq!(page.matches("<rect class=").count(), 3, "one bar for each attempt of a member");

    let path = format!("api/jobs/{id}/skip");
    console.post(&path, json!({"step": "address"})).await.assert_error(409, "is not at the step");
    let job = console.post(&path, json!({"step": "fraud"})).await.expect_json(200);
    assert_eq!(job["reason"]["kind"], "members");
    assert_eq!(job["reason"]["members"][0]["reason"]["name"], "rate");
    assert_contains(console.get(&format!("console/jobs/{id}")).await.text, &["member-status"]);

    console.post_form(&format!("console/jobs/{id}/skip"), &[("step", "quote")]).await;
    wait_for_success(&console.client, id).await;
}
