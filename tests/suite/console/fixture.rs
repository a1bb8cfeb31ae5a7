//! Test fixture: an engine with its console behind a proxy that strips a path prefix.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri, header},
};
use reqwest::{RequestBuilder, redirect::Policy};
use serde_json::Value;
use url::Url;
use yyjob_console::{Access, Console};
use yyjob_core::{Client, Engine, Job, JobId, Json, NewJob, Outcome, State};

use crate::support::*;

pub const SECRET: &str = "correct secret";
/// The path prefix that the proxy strips. The console never receives it.
pub const PREFIX: &str = "/ops/jobs";

pub struct ConsoleFixture {
    pub client: Client,
    pub calls: CallLog,
    /// The console's base URL at the proxy, with a trailing slash.
    pub url: Url,
    is_failure_cleared: Arc<AtomicBool>,
    _engine: Engine,
}

impl ConsoleFixture {
    pub async fn start(db: &TestDb) -> Self {
        Self::start_with(db, |client| Console::new(client, Access::password(SECRET))).await
    }

    /// An `order` fails at `charge`, with its payload as the error, until
    /// [`ConsoleFixture::clear_failure`]. An `approval` waits for the signal `go`. An `echo`
    /// outputs its payload.
    pub async fn start_with(db: &TestDb, console: impl FnOnce(Client) -> Console) -> Self {
        let calls = CallLog::default();
        let is_failure_cleared = Arc::<AtomicBool>::default();
        let types = [
            build_chain("order", &["reserve", "charge", "ship"]).retry_ladder([]),
            build_chain("approval", &["await"]),
            build_chain("echo", &["echo"]),
            build_chain("export", &["export"]),
        ];
        let failure_flag = is_failure_cleared.clone();
        let export_log = calls.clone();
        let engine = calls
            .register_steps(
                Engine::builder(&db.url).config(build_shop_config(4, types)),
                &["reserve", "ship"],
            )
            .step_fn("charge", move |ctx| {
                let is_failure_cleared = failure_flag.load(Ordering::SeqCst);
                async move {
                    let text = ctx.payload::<Option<String>>()?.unwrap_or("declined".into());
                    ctx.log(&text);
                    if is_failure_cleared { Outcome::done() } else { Outcome::give_up(text) }
                }
            })
            .step_fn("await", |ctx| async move { Outcome::output(&ctx.wait_for::<Json>("go")?) })
            .step_fn("echo", |ctx| async move { Outcome::output(&ctx.payload::<Json>()?) })
            .step_fn("export", move |ctx| {
                let export_log = export_log.clone();
                async move {
                    for part in 1..=3 {
                        ctx.log(format_args!("wrote part {part}"));
                        export_log.wait_for("continue", part).await;
                    }
                    Outcome::done()
                }
            });
        let engine = engine.start().await.unwrap();
        let url = serve_behind_proxy(console(engine.client())).await;
        Self { client: engine.client(), calls, url, is_failure_cleared, _engine: engine }
    }

    pub fn clear_failure(&self) {
        self.is_failure_cleared.store(true, Ordering::SeqCst);
    }

    pub async fn submit_failing_order(&self, key: &str) -> Job {
        self.submit_failing_job(NewJob::new("shop", "order").key(key)).await
    }

    pub async fn submit_failing_job(&self, job: NewJob) -> Job {
        let job = self.client.wait(self.client.submit(job).await.unwrap().id).await.unwrap();
        assert_eq!(job.state, State::Failed);
        job
    }

    pub async fn wait_for_state(&self, id: JobId, state: State) -> Job {
        wait_for_job(&self.client, id, |job| job.state == state).await
    }

    /// Builds a request that has no credentials and does not follow redirects.
    pub fn build_anonymous_request(&self, method: Method, path: &str) -> RequestBuilder {
        get_http_client().request(method, self.url.join(path).unwrap())
    }

    pub fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.build_anonymous_request(method, path).bearer_auth(SECRET)
    }

    pub async fn get(&self, path: &str) -> TestResponse {
        send_request(self.build_request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> TestResponse {
        send_request(self.build_request(Method::POST, path).body(body.to_string())).await
    }

    pub async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> TestResponse {
        send_request(with_form_body(self.build_request(Method::POST, path), fields)).await
    }
}

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl TestResponse {
    #[track_caller]
    pub fn expect_json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, expected_text: &str) {
        assert!(
            self.expect_json(status)["error"].as_str().unwrap().contains(expected_text),
            "{}",
            self.text
        );
    }

    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub async fn send_request(request: RequestBuilder) -> TestResponse {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    TestResponse { status, headers, text: response.text().await.unwrap() }
}

pub fn with_form_body(request: RequestBuilder, fields: &[(&str, &str)]) -> RequestBuilder {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)
}

pub fn get_http_client() -> reqwest::Client {
    // Building a client is slow, so it is shared. Pooling is disabled, because connections close
    // with the runtime of the test that opened them.
    static CLIENT: std::sync::LazyLock<reqwest::Client> = std::sync::LazyLock::new(|| {
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
        client.redirect(Policy::none()).build().unwrap()
    });
    CLIENT.clone()
}

pub async fn start_server(app: Router) -> Url {
    serve_router(app).await.parse().unwrap()
}

/// Serves `console` behind a proxy that strips `PREFIX`, rewrites `Host` and adds no forwarding
/// headers, like a default proxy configuration.
pub async fn serve_behind_proxy(console: Console) -> Url {
    let upstream = start_server(Router::new().nest_service("/yyJob", console.router())).await;
    let forward = move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| async move {
        let rest = uri.path_and_query().unwrap().as_str().strip_prefix(PREFIX);
        let Some(rest) = rest else { return Err(axum::http::StatusCode::BAD_GATEWAY) };
        headers.remove(header::HOST);
        let request = get_http_client().request(method, format!("{upstream}yyJob{rest}"));
        let response = request.headers(headers).body(body).send().await.unwrap();
        Ok((response.status(), response.headers().clone(), response.bytes().await.unwrap()))
    };
    let proxy = Router::new().fallback(forward).layer(axum::extract::DefaultBodyLimit::disable());
    start_server(proxy).await.join(&format!("{PREFIX}/")).unwrap()
}
