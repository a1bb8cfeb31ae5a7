//! Outputs keep the config's secrets, while displayed outputs, errors and logs do not.
#![cfg(unix)]

use axum::Router;
use serde_json::{Value, json};
use yyjob_core::{
    Action, Engine, NewJob, Outcome, State, StepContext, StepResult,
    config::{Http, JobConfig, Method, StepConfig},
};

use crate::support::*;

conformance!(outputs_are_exact_while_errors_and_logs_are_redacted);

/// Returns the output of `call` from a step that commits in its own transaction.
async fn copy_output(fixture: Fixture, ctx: StepContext) -> StepResult {
    fixture.write_effect(&ctx, 1).await?;
    Outcome::output(&ctx.output::<Value>("call")?)
}

async fn outputs_are_exact_while_errors_and_logs_are_redacted(db: TestDb) {
    // Setting a variable requires `unsafe`, so the secret is one that Cargo sets.
    let secret = std::env::var("CARGO_MANIFEST_DIR").unwrap();
    let echo = async |body: String| body;
    let url = serve_router(Router::new().fallback(echo)).await;
    let http = Http::new(Method::Post, url).header("Api-Key", "${env:CARGO_MANIFEST_DIR}");
    // Writes the secret in two chunks.
    let script = r#"printf %s "${YYJOB_KEY%?????}"; sleep 0.05; echo "${YYJOB_KEY##*/}""#;
    let job_type = JobConfig::new("task")
        .retry_ladder([])
        .step(StepConfig::http("call", http))
        .step(StepConfig::command("print", script))
        .step("copy")
        .step("fail");
    let fixture = Fixture::with_effects_table(&db).await;
    let engine = Engine::builder(&db.url)
        .config(build_shop_config(1, [job_type]))
        .step_fn("copy", fixture.bind_handler(copy_output))
        .step_fn("fail", |ctx| async move {
            let output: Value = ctx.output("copy")?;
            ctx.log(&output);
            Err(format!("rejected {output}").into())
        });
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let response = json!({"token": secret});
    let job = NewJob::new("shop", "task").key(&secret).payload(&response);
    let job = run_jobs(&client, [job]).await.remove(0);

    let redacted = r#"{"token":"***"}"#;
    let displayed = job.clone().redact_secrets();
    for index in [0, 2] {
        assert_eq!(job.steps[index].output.as_ref().unwrap().to::<Value>().unwrap(), response);
        assert_eq!(displayed.steps[index].output.as_ref().unwrap().as_str(), redacted);
    }
    assert_eq!(job.steps[1].attempts[0].log, "***\n");
    assert_eq!(job.steps[3].attempts[0].log.trim(), redacted);
    let expected_error = format!("rejected {redacted}");
    assert_eq!(job.error.as_ref(), Some(&expected_error));
    assert_eq!(client.alarms(None, 1).await.unwrap().alarms[0].alarm.text, expected_error);

    let job = client.act(job.id, Action::skip("operator")).await.unwrap();
    assert_eq!((job.state, job.audit_count), (State::Succeeded, 1));
}
