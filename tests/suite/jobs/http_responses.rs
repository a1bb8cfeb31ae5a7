//! How an HTTP step decodes a response, and when it retries.

use std::time::Duration;

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, Response},
};
use yyjob_core::{
    Database, Engine, Job, NewJob, State, TraceContext,
    config::{Http, JobConfig, Method, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(response_is_decoded_by_its_headers, retry_after_header_sets_minimum_delay);
conformance!(
    [sqlite]
    undecodable_response_fails_attempt,
    oversized_decompressed_response_gives_up,
    request_carries_trace_context,
);

/// `{"order":42}` in each content encoding.
const GZIP_BODY: &[u8] =
    b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xab\x56\xca\x2f\x4a\x49\x2d\x52\
    \xb2\x32\x31\xaa\x05\x00\xf9\x70\xb0\x01\x0c\x00\x00\x00";
const DEFLATE_BODY: &[u8] =
    b"\x78\x9c\xab\x56\xca\x2f\x4a\x49\x2d\x52\xb2\x32\x31\xaa\x05\x00\x1b\x3c\
    \x03\xf9";
const BROTLI_BODY: &[u8] = b"\x8b\x05\x80\x7b\x22\x6f\x72\x64\x65\x72\x22\x3a\x34\x32\x7d\x03";
/// 20,000 times `a`.
const LARGE_GZIP_BODY: &[u8] =
    b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xed\xc1\x31\x01\x00\x00\x00\xc2\
    \xa0\xac\xeb\x5f\xc2\x1a\x1e\x40\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\
    \x00\x00\x00\x00\x00\x00\x00\x00\x00\xf0\x60\x31\x87\xbd\xca\x20\x4e\x00\
    \x00";

const RETRY_DELAY: Duration = Duration::from_secs(3);

type Headers<'a> = &'a [(&'static str, &'static str)];

/// Runs the first attempt of `job`, whose step calls `router` and has one retry.
async fn run_first_attempt(db: &TestDb, router: Router, job: NewJob) -> Job {
    let step = StepConfig::http("call", Http::new(Method::Post, serve_router(router).await));
    let job_type = JobConfig::new("task").retry_ladder([RETRY_DELAY]).step(step);
    let database = Database::from(&db.url).max_payload(9000);
    let engine = Engine::builder(database).config(build_shop_config(1, [job_type]));
    let kit = TestKit::start_with(engine, build_midnight_clock()).await.unwrap();
    let id = kit.client().submit(job).await.unwrap().id;
    kit.run_until_idle().await;
    let job = kit.client().get(id).await.unwrap();
    kit.shutdown().await;
    job
}

async fn receive_response(
    db: &TestDb,
    status: u16,
    headers: Headers<'_>,
    body: &'static [u8],
) -> Job {
    let headers = headers.to_vec();
    let handler = move || async move {
        let mut response = Response::builder().status(status);
        for (name, value) in headers {
            response = response.header(name, value);
        }
        response.body(Body::from(body)).unwrap()
    };
    run_first_attempt(db, Router::new().fallback(handler), NewJob::new("shop", "task")).await
}

async fn response_is_decoded_by_its_headers(db: TestDb) {
    let order = Some(r#"{"order":42}"#);
    let two_members = GZIP_BODY.repeat(2).leak();
    let cases: [(_, &[u8], _); _] = [
        (
            ("content-type", "application/json;charset=GBK"),
            b"{\"name\":\"\xD5\xC5\xC8\xFD\"}",
            Some(r#"{"name":"张三"}"#),
        ),
        (("content-type", "text/plain; Charset=\"ISO-8859-1\";"), b"M\xFCller", Some("\"Müller\"")),
        (("content-type", "application/json"), b"\xFF\xFE4\x002\x00", Some("42")),
        (("content-type", "text/plain"), b"[INFO] sent", Some("\"[INFO] sent\"")),
        (("content-encoding", "gzip"), GZIP_BODY, order),
        (("content-encoding", "gzip"), two_members, Some(r#""{\"order\":42}{\"order\":42}""#)),
        (("content-encoding", "deflate"), DEFLATE_BODY, order),
        (("content-encoding", "br"), BROTLI_BODY, order),
        (("content-encoding", "identity"), br#"{"order":42}"#, order),
        (("content-encoding", "gzip"), b"", None),
    ];
    for (header, body, expected_output) in cases {
        let job = receive_response(&db, 200, &[header], body).await;
        assert_eq!(job.state, State::Succeeded, "{header:?}: {:?}", job.error);
        assert_eq!(job.steps[0].output.as_ref().map(|output| output.as_str()), expected_output);
    }
    let job = receive_response(&db, 500, &[("content-type", "text/html;charset=gbk")], b"\xD5\xC5");
    assert_contains(job.await.error.unwrap(), &["HTTP 500 Internal Server Error: 张"]);
}

async fn undecodable_response_fails_attempt(db: TestDb) {
    let cases: [(_, &[u8], _); _] = [
        (("content-type", "text/plain;charset=x-unknown"), b"ok", "unknown charset: x-unknown"),
        (("content-type", "text/plain;charset=GBK"), b"\xD5", "not valid GBK"),
        (("content-type", "text/plain"), b"M\xFCller", "not valid UTF-8"),
        (("content-encoding", "compress"), b"ok", "unsupported content encoding: compress"),
        (("content-encoding", "gzip"), &GZIP_BODY[..20], "could not be read"),
        (("content-type", "application/json"), br#"{"order":4"#, "not valid JSON"),
        (("content-type", "application/hal+json"), b"{\"a\":<b>Fatal error", "not valid JSON"),
        (("content-type", "text/plain"), br#"[{"order":4"#, "not valid JSON"),
    ];
    for (header, body, expected_error) in cases {
        let job = receive_response(&db, 200, &[header], body).await;
        assert_eq!((job.state, &job.steps[0].output), (State::Pending, &None), "{header:?}");
        assert_contains(job.error.unwrap(), &["HTTP 200", expected_error]);
    }
}

async fn oversized_decompressed_response_gives_up(db: TestDb) {
    let job = receive_response(&db, 200, &[("content-encoding", "gzip")], LARGE_GZIP_BODY).await;
    assert_eq!((job.state, job.steps[0].attempts.len()), (State::Failed, 1));
    assert_contains(job.error.unwrap(), &["exceeds the output limit of 9000 bytes"]);
}

async fn retry_after_header_sets_minimum_delay(db: TestDb) {
    let date = ("date", "Sun, 06 Nov 1994 08:49:37 GMT");
    let cases: [(_, Headers<'_>, _); _] = [
        (429, &[("retry-after", "5")], 5),
        (503, &[("retry-after", "Sun, 06 Nov 1994 08:51:37 GMT"), date], 120),
        (503, &[("retry-after", "Sun, 06 Nov 1994 08:00:00 GMT"), date], 3),
        (429, &[("retry-after", "1")], 3),
        (429, &[("retry-after", "soon")], 3),
        (429, &[("retry-after", "99999999999999999999999")], 86_400),
        (429, &[("retry-after", "7"), ("content-encoding", "gzip")], 7),
    ];
    for (status, headers, expected_seconds) in cases {
        let job = receive_response(&db, status, headers, b"later").await;
        let delay = job.run_at.unwrap() - job.steps[0].attempts[0].ended_at.unwrap();
        assert_eq!(delay.num_seconds(), expected_seconds, "{headers:?}");
        assert_contains(job.error.unwrap(), &[&format!("HTTP {status}")]);
    }
}

async fn request_carries_trace_context(db: TestDb) {
    let traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let echo = async |headers: HeaderMap| {
        let get_header = |name| headers.get(name).map_or("-", |value| value.to_str().unwrap());
        ["traceparent", "tracestate"].map(get_header).join(" ")
    };
    let context = TraceContext::new(traceparent, Some("a=1")).unwrap();
    let job = NewJob::new("shop", "task").trace_context(Some(context));
    let job = run_first_attempt(&db, Router::new().fallback(echo), job).await;
    let output: String = job.steps[0].output.as_ref().unwrap().to().unwrap();
    assert_eq!(output, format!("{traceparent} a=1"));
}
