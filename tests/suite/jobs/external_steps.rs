//! Command and HTTP steps. Tests that need a node with its own environment, or that kill a node,
//! run the `yyjob` binary instead.
#![cfg(unix)]

use std::time::Duration;

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header::LOCATION},
    response::IntoResponse,
};
use yyjob_core::{
    Action, Client, Database, Engine, EventKind, Job, JobId, Json, NewJob, State,
    config::{Command, Http, JobConfig, Method, Shell, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(failed_command_reports_exit_status_last_line_and_ordered_log);
conformance!(
    [sqlite]
    job_data_reaches_script_without_shell_expansion,
    script_reads_group_and_tags,
    sh_bash_python_and_node_read_payload_and_report_failure,
    script_can_ignore_large_payload_and_exceed_log_limit,
    utf8_character_split_across_writes_is_decoded,
    close_kills_process_tree,
    script_can_trap_sigterm_when_lock_time_expires,
    background_processes_are_killed_when_script_exits,
    http_request_sends_payload_and_stable_idempotency_key,
    http_response_becomes_size_limited_output,
    http_error_redacts_secrets,
    missing_secret_fails_startup_only_on_nodes_that_use_it,
);

#[test]
#[ignore = "needs pwsh on the PATH"]
fn powershell_reads_payload_and_reports_failure() {
    let script = "$order = [Console]::In.ReadToEnd() | ConvertFrom-Json\n\
                  Write-Output \"got $($order.name)\"\nexit 3";
    run_test(DatabaseKind::Sqlite, |db| {
        assert_reads_payload_and_fails(db, Shell::PowerShell, script)
    });
}

/// Starts an engine for `shop/task`, which has only `step` and no retries.
pub(super) async fn start_kit(database: impl Into<Database>, step: StepConfig) -> TestKit {
    let job = JobConfig::new("task").retry_ladder([]).step(step);
    TestKit::start(Engine::builder(database).config(build_shop_config(2, [job]))).await.unwrap()
}

pub(super) async fn start_script(db: &TestDb, script: &str) -> TestKit {
    start_kit(&db.url, StepConfig::command("run", script)).await
}

pub(super) fn build_task() -> NewJob {
    NewJob::new("shop", "task")
}

pub(super) async fn run_job(kit: &TestKit, job: NewJob) -> Job {
    kit.client().wait(kit.client().submit(job).await.unwrap().id).await.unwrap()
}

pub(super) fn get_log(job: &Job) -> &str {
    job.steps[0].attempts.first().map_or("", |attempt| &attempt.log)
}

async fn failed_command_reports_exit_status_last_line_and_ordered_log(db: TestDb) {
    let script =
        r"echo one; echo two >&2; printf 'th\0ree\377\n'; echo '磁盘已满' >&2; echo; exit 3";
    let job = run_job(&start_script(&db, script).await, build_task()).await;
    assert_eq!(job.error.as_deref(), Some("the command exited with status 3: 磁盘已满"));
    assert_eq!(get_log(&job), "one\ntwo\nth\u{FFFD}ree\u{FFFD}\n磁盘已满\n\n");
}

async fn job_data_reaches_script_without_shell_expansion(db: TestDb) {
    let script = r#"cat; printf '%s|' "$YYJOB_JOB_ID" "$YYJOB_KEY" "$YYJOB_STEP" "$YYJOB_ATTEMPT" \
        "$YYJOB_IDEMPOTENCY_KEY" "$YYJOB_SCHEDULED_AT" "$YYJOB_SHARD_INDEX" "$YYJOB_SHARD_TOTAL""#;
    let key = "\"; echo $(echo ran) `echo ran` '\n";
    let payload: Json = r#"{"n":12345678901234567890.10,"s":"$(echo ran)"}"#.parse().unwrap();
    let job =
        run_job(&start_script(&db, script).await, build_task().key(key).payload(&payload)).await;
    assert_eq!(job.state, State::Succeeded);
    assert_eq!(
        get_log(&job),
        format!("{payload}\n{id}|{key}|run|1|{id}-0-do-0||0|1|", id = job.id)
    );
}

async fn script_reads_group_and_tags(db: TestDb) {
    let kit = start_script(&db, r#"printf '%s|%s' "$YYJOB_GROUP" "$YYJOB_TAGS""#).await;
    let tenant_job = build_task().group("$(租户) 7").tag("customer", "\"42\"");
    assert_eq!(get_log(&run_job(&kit, tenant_job).await), r#"$(租户) 7|{"customer":"\"42\""}"#);
    assert_eq!(get_log(&run_job(&kit, build_task()).await), "|{}");
}

async fn assert_reads_payload_and_fails(db: TestDb, shell: Shell, script: &str) {
    let kit =
        start_kit(&db.url, StepConfig::command("run", Command::new(script).shell(shell))).await;
    let job = run_job(&kit, build_task().payload(&serde_json::json!({ "name": "订单" }))).await;
    assert_eq!(job.error.unwrap(), "the command exited with status 3: got 订单", "{shell}");
    kit.shutdown().await;
}

async fn sh_bash_python_and_node_read_payload_and_report_failure(db: TestDb) {
    let python = "import json, sys\nprint('got', json.load(sys.stdin)['name'])\nsys.exit(3)";
    let javascript =
        "console.log('got', JSON.parse(require('fs').readFileSync(0)).name); process.exitCode = 3";
    for (shell, script) in [
        (Shell::Sh, r#"echo got $(cut -d '"' -f 4); exit 3"#),
        (Shell::Bash, r#"IFS='"' read -ra words; echo got ${words[3]}; exit 3"#),
        (Shell::Python, python),
        (Shell::Node, javascript),
    ] {
        assert_reads_payload_and_fails(db.clone(), shell, script).await;
    }
}

async fn script_can_ignore_large_payload_and_exceed_log_limit(db: TestDb) {
    let kit = start_script(&db, "yes 0123456789 | head -c 5500000; echo the end").await;
    let job = run_job(&kit, build_task().payload(&"x".repeat(1_000_000))).await;
    assert_eq!(job.state, State::Succeeded);
    assert!(get_log(&job).len() < 300_000 && get_log(&job).ends_with("0123456789\nthe end\n"));
}

async fn utf8_character_split_across_writes_is_decoded(db: TestDb) {
    let marker_path = db.directory.path().join("marker");
    let script =
        r#"printf 'a\350\256'; until [ -e "$YYJOB_KEY" ]; do sleep 0.05; done; printf '\242'"#;
    let kit = start_script(&db, script).await;
    let id = kit.client().submit(build_task().key(marker_path.to_str().unwrap())).await.unwrap().id;
    wait_for_job(&kit.client(), id, |job| get_log(job) == "a").await;
    std::fs::write(marker_path, "").unwrap();
    assert_eq!(get_log(&kit.client().wait(id).await.unwrap()), "a订");
}

/// Starts four processes, each of which prints its pid: a child, an orphan, one with an empty
/// environment and, on Linux, one in a new session.
const PROCESS_TREE_SCRIPT: &str = r#"trap '' TERM; stay='echo $$; exec sleep 600'
sh -c "$stay" & (sh -c "$stay" &); env -i /bin/sh -c "$stay" &
if [ -d /proc/self ]; then (setsid sh -c "$stay" &); else sh -c "$stay" & fi"#;

/// Waits until the job's log has every pid of [`PROCESS_TREE_SCRIPT`], and returns them.
async fn wait_for_process_tree(client: &Client, id: JobId) -> Vec<String> {
    let job = wait_for_job(client, id, |job| get_log(job).lines().count() == 4).await;
    let pids: Vec<_> = get_log(&job).lines().map(String::from).collect();
    assert!(pids.iter().all(|pid| is_alive(pid)));
    pids
}

fn is_alive(pid: &str) -> bool {
    let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap();
    ps.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

async fn wait_for_exit(pids: &[String]) {
    wait_until(|| async { (!pids.iter().any(|pid| is_alive(pid))).then_some(()) }).await;
}

async fn close_kills_process_tree(db: TestDb) {
    let kit = start_script(&db, &format!("{PROCESS_TREE_SCRIPT}\nwait")).await;
    let client = kit.client();
    let closed = client.submit(build_task()).await.unwrap().id;
    let other = client.submit(build_task()).await.unwrap().id;
    let (closed_pids, other_pids) =
        (wait_for_process_tree(&client, closed).await, wait_for_process_tree(&client, other).await);

    client.act(closed, Action::close("test")).await.unwrap();
    assert_eq!(client.wait(closed).await.unwrap().state, State::Closed);
    wait_for_exit(&closed_pids).await;
    assert!(other_pids.iter().all(|pid| is_alive(pid)));

    drop(kit);
    wait_for_exit(&other_pids).await;
}

async fn script_can_trap_sigterm_when_lock_time_expires(db: TestDb) {
    let kit = start_script(&db, "trap 'echo cleanup; exit' TERM; sleep 600 & echo up; wait").await;
    let id = kit.client().submit(build_task()).await.unwrap().id;
    wait_for_job(&kit.client(), id, |job| get_log(job) == "up\n").await;
    kit.clock().advance(Duration::from_secs(3601));
    let job = kit.client().wait(id).await.unwrap();
    assert_eq!(job.steps[0].attempts[0].outcome, Some(EventKind::TimedOut));
    assert_eq!(get_log(&job), "up\ncleanup\n");
}

async fn background_processes_are_killed_when_script_exits(db: TestDb) {
    let job = run_job(&start_script(&db, "sleep 600 & echo $!").await, build_task()).await;
    assert_eq!(job.state, State::Succeeded);
    wait_for_exit(&[get_log(&job).trim().to_owned()]).await;
}

/// Records each request in `calls`, and returns the server's URL. `/flaky` fails once, `/moved`
/// redirects, `/deny/..` echoes the request, and any other path responds with the payload's string.
async fn start_http_server(calls: &CallLog) -> String {
    let calls = calls.clone();
    let handler = move |request: Request| async move {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let get_header =
            |name| parts.headers.get(name).map_or("-", |value| value.to_str().unwrap());
        let headers =
            ["content-type", "idempotency-key", "authorization"].map(get_header).join(" ");
        let entry = format!("{} {} {headers} {}", parts.method, parts.uri, body.escape_ascii());
        calls.record(&entry);
        match parts.uri.path() {
            "/flaky" if calls.entries().len() == 1 => StatusCode::BAD_GATEWAY.into_response(),
            "/flaky" => StatusCode::NO_CONTENT.into_response(),
            "/moved" => (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, "/there")]).into_response(),
            path if path.starts_with("/deny/") => (StatusCode::FORBIDDEN, entry).into_response(),
            _ => serde_json::from_slice::<String>(&body).unwrap().into_response(),
        }
    };
    serve_router(Router::new().fallback(handler)).await
}

async fn http_request_sends_payload_and_stable_idempotency_key(db: TestDb) {
    let calls = CallLog::default();
    let http = Http::new(Method::Put, format!("{}/flaky", start_http_server(&calls).await));
    let step = StepConfig::http("call", http.header("Authorization", "Bearer x"));
    let config = build_shop_config(1, [JobConfig::new("task").step(step)]);
    let kit = TestKit::start(Engine::builder(&db.url).config(config)).await.unwrap();

    let job = run_job(&kit, build_task().payload(&[u64::MAX])).await;
    assert_eq!((job.state, &job.steps[0].output), (State::Succeeded, &None));
    let first = job.steps[0].attempts[0].error.as_deref();
    assert_eq!(first, Some("the server returned HTTP 502 Bad Gateway"));
    let sent = format!("PUT /flaky application/json {}-0-do-0 Bearer x [{}]", job.id, u64::MAX);
    assert_eq!(calls.entries(), [sent.clone(), sent]);
}

async fn http_response_becomes_size_limited_output(db: TestDb) {
    let http = Http::new(Method::Post, start_http_server(&CallLog::default()).await);
    let kit = start_kit(&db.url, StepConfig::http("call", http)).await;
    let exact = r#"{"total":0.10000000000000000001}"#;
    for (response, output) in [(exact, exact), ("sent <ok>", r#""sent <ok>""#)] {
        let job = run_job(&kit, build_task().payload(response)).await;
        assert_eq!(job.steps[0].output.as_ref().unwrap().as_str(), output);
    }
    kit.shutdown().await;

    let unbounded_handler = || async {
        let chunks = futures_util::stream::repeat(Ok::<_, String>([1_u8; 4096].as_slice()));
        axum::body::Body::from_stream(chunks)
    };
    let http =
        Http::new(Method::Get, serve_router(Router::new().fallback(unbounded_handler)).await);
    let kit =
        start_kit(Database::from(&db.url).max_payload(9000), StepConfig::http("call", http)).await;
    let job = run_job(&kit, build_task()).await;
    assert_eq!((job.state, &job.steps[0].output), (State::Failed, &None));
    assert_contains(job.error.unwrap(), &["exceeds the output limit of 9000 bytes"]);
}

async fn http_error_redacts_secrets(db: TestDb) {
    let calls = CallLog::default();
    let server = start_http_server(&calls).await;
    // Closes each connection as soon as it is accepted.
    let closing_listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let closing_url = format!("http://{}/hush-in-the-path", closing_listener.local_addr().unwrap());
    tokio::spawn(async move { while closing_listener.accept().await.is_ok() {} });
    for (url, expected_prefix) in [
        (format!("{server}/moved"), "the server returned HTTP 307 Temporary Redirect (redirects"),
        (
            format!("{server}/deny/hush-in-the-path?key=hush-in-the-query"),
            "the server returned HTTP 403 Forbidden: POST /deny/***?key=*** ",
        ),
        (closing_url, "the request failed: "),
    ] {
        let http = Http::new(Method::Post, url).header("Authorization", "Bearer hush-in-a-header");
        let kit = start_kit(&db.url, StepConfig::http("call", http)).await;
        let job = run_job(&kit, build_task()).await;
        assert!(job.error.as_ref().unwrap().starts_with(expected_prefix), "{:?}", job.error);
        assert!(!format!("{job:?}").contains("hush"), "{job:?}");
        kit.shutdown().await;
    }
    assert_eq!(calls.entries().len(), 2, "the redirect must not be followed");
}

async fn missing_secret_fails_startup_only_on_nodes_that_use_it(db: TestDb) {
    let step = StepConfig::http("call", Http::new(Method::Post, "${env:YYJOB_NEVER_SET}"));
    let config = build_shop_config(1, [JobConfig::new("task").step(step)]);
    let build_node = || Engine::builder(&db.url).config(config.clone());
    let error = build_node().start().await.unwrap_err().to_string();
    assert!(error.contains("`YYJOB_NEVER_SET` is unset") && error.contains("shop/task/call"));
    drop(build_node().modules([""; 0]).start().await.unwrap());
}
