//! Outputs, envelopes, permanent failures and undos of command and HTTP steps.
#![cfg(unix)]

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::{Value, json};
use yyjob_core::{
    Config, Database, Engine, Job, State,
    config::{Command, Http, HttpBody, JobConfig, Method, OnFailure, StepConfig},
    testing::TestKit,
};

use super::external_steps::{build_task, get_log, run_job, start_kit};
use crate::support::*;

conformance!(command_outputs_reach_later_steps_and_undos);
conformance!([sqlite]
    invalid_output_file_fails_without_retry,
    only_listed_statuses_give_up,
    envelope_describes_step_and_undo,
);

async fn start_with_type(db: &TestDb, job_type: JobConfig) -> TestKit {
    let config = build_shop_config(1, [job_type]);
    TestKit::start(Engine::builder(&db.url).config(config)).await.unwrap()
}

/// Returns the URL of a server that responds with the status in the path, and echoes the header
/// `Forward-Idempotency-Key` and the JSON body. It also records each echo in `calls`.
async fn start_echo_server(calls: &CallLog) -> String {
    let calls = calls.clone();
    let echo = move |uri: Uri, headers: HeaderMap, body: String| async move {
        let key = headers.get("forward-idempotency-key").map(|value| value.to_str().unwrap());
        let body: Value = serde_json::from_str(&body).unwrap();
        let response = json!({"forwardKey": key, "body": body}).to_string();
        calls.record(&response);
        (uri.path()[1..].parse::<StatusCode>().unwrap(), response)
    };
    serve_router(Router::new().fallback(echo)).await
}

fn get_output(job: &Job, step_index: usize) -> Option<&str> {
    job.steps[step_index].output.as_ref().map(|output| output.as_str())
}

async fn command_outputs_reach_later_steps_and_undos(db: TestDb) {
    let config = Config::from_xml(
        r#"<yyJobProject><moduleConfig moduleCode="shop" moduleName="Shop">
             <jobConfig jobCode="task" jobName="Task" onFailure="compensate"><jobStepConfigs>
               <jobStepConfig stepCode="reserve" stepName="Reserve">
                 <command>
                   cat "$YYJOB_OUTPUTS_FILE"
                   echo '{"total":0.10000000000000000001}' > "$YYJOB_OUTPUT_FILE"
                 </command>
                 <compensate><command>
                   echo "$YYJOB_DIRECTION $YYJOB_FORWARD_IDEMPOTENCY_KEY $(cat "$YYJOB_OUTPUTS_FILE")"
                 </command></compensate>
               </jobStepConfig>
               <jobStepConfig stepCode="silent" stepName="Silent" command="true"/>
               <jobStepConfig stepCode="charge" stepName="Charge">
                 <command giveUpOn="3">cat "$YYJOB_OUTPUTS_FILE"; echo 1 > "$YYJOB_OUTPUT_FILE"; exit 3</command>
               </jobStepConfig>
             </jobStepConfigs></jobConfig>
           </moduleConfig></yyJobProject>"#,
    );
    let kit = TestKit::start(Engine::builder(&db.url).config(config.unwrap())).await.unwrap();
    let job = run_job(&kit, build_task()).await;
    let outputs = r#"{"reserve":{"total":0.10000000000000000001}}"#;
    assert_eq!((job.state, get_log(&job)), (State::Compensated, "{}"));
    assert_eq!((&*job.steps[2].attempts[0].log, get_output(&job, 2)), (outputs, None));
    assert_eq!(job.steps[0].attempts[1].log, format!("undo {}-0-do-0 {outputs}\n", job.id));
}

async fn invalid_output_file_fails_without_retry(db: TestDb) {
    // The payload is a JSON string, which selects the content of the file.
    let script = r#"case $(cat) in
        '"blank"') echo > "$YYJOB_OUTPUT_FILE";;
        '"mark"') printf '\357\273\277[1]\r\n' > "$YYJOB_OUTPUT_FILE";;
        '"text"') echo done > "$YYJOB_OUTPUT_FILE";;
        '"bytes"') printf '"\377"' > "$YYJOB_OUTPUT_FILE";;
        '"large"') printf '%09001d' 1 > "$YYJOB_OUTPUT_FILE";;
        '"fifo"') mkfifo "$YYJOB_OUTPUT_FILE";;
        esac"#;
    let config =
        build_shop_config(1, [JobConfig::new("task").step(StepConfig::command("run", script))]);
    let builder = Engine::builder(Database::from(&db.url).max_payload(9000)).config(config);
    let kit = TestKit::start(builder).await.unwrap();
    for (payload, expected_output) in [("absent", None), ("blank", None), ("mark", Some("[1]"))] {
        let job = run_job(&kit, build_task().payload(payload)).await;
        assert_eq!((job.state, get_output(&job, 0)), (State::Succeeded, expected_output));
    }
    for (payload, expected_error) in [
        ("text", "is not valid JSON"),
        ("bytes", "is not valid JSON"),
        ("large", "exceeds the output limit of 9000 bytes"),
        ("fifo", "not a regular file"),
    ] {
        let job = run_job(&kit, build_task().payload(payload)).await;
        assert_eq!((job.state, job.steps[0].attempts.len()), (State::Failed, 1), "{payload}");
        assert_contains(job.error.unwrap(), &["$YYJOB_OUTPUT_FILE", expected_error]);
    }
}

async fn only_listed_statuses_give_up(db: TestDb) {
    let url = start_echo_server(&CallLog::default()).await;
    let build_http = |status: u16| {
        let http = Http::new(Method::Post, format!("{url}/{status}")).give_up_on([400, 422]);
        StepConfig::http("run", http)
    };
    let build_command =
        |script| StepConfig::command("run", Command::new(script).give_up_on([3, 4]));
    for (step, expected_attempt_count, expected_error) in [
        (build_http(422), 1, "HTTP 422 Unprocessable Entity: {"),
        (build_http(409), 2, "HTTP 409"),
        (build_command("echo declined; exit 4"), 1, "status 4: declined"),
        (build_command("exit 5"), 2, "status 5"),
    ] {
        let kit = start_kit(&db.url, step.retry_ladder([std::time::Duration::ZERO])).await;
        let job = run_job(&kit, build_task()).await;
        assert_eq!(
            (job.state, job.steps[0].attempts.len()),
            (State::Failed, expected_attempt_count)
        );
        assert_contains(job.error.unwrap(), &[expected_error]);
        kit.shutdown().await;
    }
}

async fn envelope_describes_step_and_undo(db: TestDb) {
    let calls = CallLog::default();
    let url = start_echo_server(&calls).await;
    let build_request = |status: u16| {
        Http::new(Method::Post, format!("{url}/{status}"))
            .body(HttpBody::Envelope)
            .give_up_on([400])
    };
    let job_type = JobConfig::new("task")
        .on_failure(OnFailure::Compensate)
        .step(StepConfig::command("quote", r#"echo 12 > "$YYJOB_OUTPUT_FILE""#))
        .step(StepConfig::http("ship", build_request(400)).undo_http(build_request(200)));
    let kit = start_with_type(&db, job_type).await;
    let job = run_job(
        &kit,
        build_task().key("order-1").group("tenant-7").tag("customer", "42").payload(&[7]),
    )
    .await;
    assert_eq!(job.state, State::Compensated);

    let build_envelope = |direction| {
        json!({
            "jobId": job.id, "key": "order-1", "step": "ship", "direction": direction, "attempt": 1,
            "group": "tenant-7", "tags": {"customer": "42"}, "payload": [7], "outputs": {"quote": 12},
        })
    };
    let requests: Vec<Value> = calls.entries().iter().map(|text| text.parse().unwrap()).collect();
    let expected = [
        json!({"forwardKey": null, "body": build_envelope("do")}),
        json!({"forwardKey": format!("{}-1-do-0", job.id), "body": build_envelope("undo")}),
    ];
    assert_eq!(requests, expected);
}
