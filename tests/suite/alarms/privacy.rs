//! Alarms omit third-party text, which the job's own error keeps.
#![cfg(unix)]

use axum::{Router, http::StatusCode};
use serde::Deserialize;
use yyjob_core::{
    StepContext, StepResult,
    config::{Http, JobConfig, Method, StepConfig},
};

use super::{smtp::MockSmtpServer, vendors::MockVendor, *};

conformance!(alarms_omit_third_party_text);

const CARD_NUMBER: &str = "4111 1111 1111 1111";

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Account;

impl TryFrom<String> for Account {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "merchant" { Ok(Self) } else { Err(format!("no account for {text}")) }
    }
}

async fn fail_by_step_code(ctx: StepContext) -> StepResult {
    let text: String = ctx.payload()?;
    match ctx.step() {
        "payload" => _ = anyhow::Context::context(ctx.payload::<Account>(), "cannot charge")?,
        "serde" => _ = serde_json::from_value::<u32>(text.into())?,
        "panic" => panic!("unexpected {text}"),
        _ => return Outcome::give_up(format!("card {CARD_NUMBER} was declined")),
    }
    Outcome::done()
}

async fn alarms_omit_third_party_text(db: TestDb) {
    let private_text = format!("Jane {CARD_NUMBER}");
    let echo = async |body: String| (StatusCode::PAYMENT_REQUIRED, body);
    let url = serve_router(Router::new().fallback(echo)).await;
    let cases = [
        (
            StepConfig::http("http", Http::new(Method::Post, url)),
            "the server returned HTTP 402 Payment Required",
        ),
        (StepConfig::command("command", "cat; exit 3"), "the command exited with status 3"),
        (
            StepConfig::new("payload", "fail"),
            "cannot charge: the payload is not a suite::alarms::privacy::Account",
        ),
        (StepConfig::new("serde", "fail"), "invalid type: string, expected u32"),
        (StepConfig::new("panic", "fail"), "the step panicked"),
        (StepConfig::new("message", "fail"), "card *** was declined"),
    ];
    let fixture = AlarmFixture::new(db).await;
    let recorder = RecordingChannel::default();
    let smtp = MockSmtpServer::start().await;
    let webhook = MockVendor::start("webhook", &fixture.clock).await;
    let job_types = cases.iter().enumerate().map(|(index, (step, _))| {
        JobConfig::new(format!("job{index}")).retry_ladder([]).step(step.clone())
    });
    let config = build_shop_config(1, job_types)
        .alarm(smtp.build_channel_config())
        .alarm(webhook.build_channel_config());
    let node = fixture.build_node(config).step_fn("fail", fail_by_step_code);
    let _node = node.alarm("pager", recorder.clone()).start().await.unwrap();

    for index in 0..cases.len() {
        let job = NewJob::new("shop", format!("job{index}")).payload(&private_text);
        let job = run_jobs(&fixture.client, [job]).await.remove(0);
        assert_contains(job.error.unwrap(), &[CARD_NUMBER]);
    }
    for channel in ["pager", "email", "webhook", "log"] {
        fixture.wait_until_sent(channel).await;
    }

    assert_eq!(recorder.list_texts(), cases.map(|(_, expected_text)| expected_text));
    for text in [smtp.list_bodies().concat(), webhook.list_texts().concat()] {
        assert_contains(&text, &["HTTP 402", "status 3"]);
        assert!(!text.contains("Jane") && !text.contains(CARD_NUMBER), "{text}");
    }
}
