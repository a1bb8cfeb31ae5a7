//! Mock vendor APIs on loopback, which check each request's format, signature and rate.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use aws_lc_rs::hmac;
use axum::{
    Json, Router,
    extract::Query,
    response::{IntoResponse, Response},
    routing::post,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use yyjob_core::{
    config::{AlarmConfig, Channel},
    testing::ManualClock,
};

pub const TOKEN: &str = "s3cr3t-t0ken";
pub const VENDORS: [&str; 6] = ["pushplus", "dingtalk", "wecom", "feishu", "slack", "webhook"];

#[derive(Default)]
pub struct VendorState {
    /// Responses to return before the default ones.
    pub queued_responses: VecDeque<Response>,
    /// Messages that contain this word are rejected.
    pub banned_word: Option<&'static str>,
    /// The time in milliseconds and the text of every request.
    pub requests: Vec<(i64, String)>,
    /// The bodies of the accepted requests.
    pub bodies: Vec<Value>,
    texts: Vec<String>,
    violations: Vec<&'static str>,
}

pub struct MockVendor {
    pub name: &'static str,
    pub state: Arc<Mutex<VendorState>>,
    url: String,
}

impl MockVendor {
    pub async fn start(name: &'static str, clock: &ManualClock) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/send?key={TOKEN}", listener.local_addr().unwrap());
        let vendor = Self { name, state: Arc::default(), url };
        let (state, clock) = (vendor.state.clone(), clock.clone());
        let handler = move |Query(query): Query<HashMap<String, String>>,
                            Json(body): Json<Value>| {
            let now = clock.now().timestamp_millis();
            std::future::ready(state.lock().handle_request(name, now, &query, body))
        };
        tokio::spawn(
            axum::serve(listener, Router::new().route("/send", post(handler))).into_future(),
        );
        vendor
    }

    pub fn build_channel_config(&self) -> AlarmConfig {
        let url = self.url.as_str().into();
        AlarmConfig::new(match self.name {
            "pushplus" => {
                Channel::PushPlus { token: TOKEN.into(), topic: Some("ops".into()), url: Some(url) }
            }
            "dingtalk" => Channel::DingTalk { url, secret: Some("SECdemo".into()) },
            "wecom" => Channel::WeCom { url },
            "feishu" => Channel::Feishu { url, secret: Some("demo".into()) },
            "slack" => Channel::Slack { url },
            _ => Channel::Webhook { url },
        })
    }

    /// Returns the accepted texts, and asserts that no request violated a rule.
    pub fn list_texts(&self) -> Vec<String> {
        let state = self.state.lock();
        assert_eq!(state.violations, [""; 0], "{}", self.name);
        state.texts.clone()
    }
}

/// Builds a response with `code` in the vendor's format. Its message contains the secret.
pub fn build_response(vendor: &str, code: i64) -> Response {
    match vendor {
        "pushplus" | "feishu" => Json(json!({"code": code, "msg": TOKEN})).into_response(),
        "dingtalk" | "wecom" => Json(json!({"errcode": code, "errmsg": TOKEN})).into_response(),
        _ => (axum::http::StatusCode::BAD_REQUEST, TOKEN).into_response(),
    }
}

impl VendorState {
    fn handle_request(
        &mut self,
        vendor: &str,
        now: i64,
        query: &HashMap<String, String>,
        body: Value,
    ) -> Response {
        let get_field = |pointer| body.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let text = match vendor {
            "pushplus" => get_field("/content"),
            "dingtalk" | "wecom" => get_field("/text/content"),
            "feishu" => get_field("/content/text"),
            _ => get_field("/text"),
        };
        self.requests.push((now, text.into()));
        let get_requests_within =
            |seconds: i64| self.requests.iter().filter(move |(at, _)| now - at <= seconds * 1000);
        let is_recent = |millis: i64| (0..60_000).contains(&(now - millis));
        let mut rules = vec![("text", !text.is_empty()), ("key", query["key"] == TOKEN)];
        rules.extend(match vendor {
            "pushplus" => vec![
                (
                    "format",
                    [get_field("/token"), get_field("/template"), get_field("/topic")]
                        == [TOKEN, "txt", "ops"],
                ),
                ("title", (1..=100).contains(&get_field("/title").chars().count())),
                ("size", text.chars().count() <= 20_000),
                (
                    "rate",
                    get_requests_within(60).count() <= 5
                        && get_requests_within(86_400).count() <= 200,
                ),
                (
                    "repeats",
                    get_requests_within(3600).filter(|(_, earlier)| earlier == text).count() <= 3,
                ),
            ],
            "dingtalk" => vec![
                ("format", get_field("/msgtype") == "text"),
                ("time", is_recent(query["timestamp"].parse().unwrap())),
                (
                    "sign",
                    query["sign"]
                        == compute_signature(
                            "SECdemo",
                            &format!("{}\nSECdemo", query["timestamp"]),
                        ),
                ),
                ("size", body.to_string().len() <= 20_000),
                ("rate", get_requests_within(60).count() <= 20),
            ],
            "wecom" => vec![
                ("format", get_field("/msgtype") == "text"),
                ("size", text.len() <= 2048),
                ("rate", get_requests_within(60).count() <= 20),
            ],
            "feishu" => vec![
                ("format", get_field("/msg_type") == "text"),
                ("time", is_recent(get_field("/timestamp").parse::<i64>().unwrap() * 1000)),
                (
                    "sign",
                    get_field("/sign")
                        == compute_signature(&format!("{}\ndemo", get_field("/timestamp")), ""),
                ),
                ("size", body.to_string().len() <= 20_000),
                (
                    "rate",
                    get_requests_within(60).count() <= 100 && get_requests_within(1).count() <= 5,
                ),
            ],
            "slack" => vec![
                ("format", body["mrkdwn"] == false),
                ("rate", get_requests_within(1).count() <= 1),
            ],
            _ => vec![("format", body["total"].is_u64() && body["alarms"][0]["id"].is_string())],
        });
        self.violations
            .extend(rules.iter().filter(|(_, is_satisfied)| !is_satisfied).map(|(rule, _)| rule));
        if let Some(response) = self.queued_responses.pop_front() {
            return response;
        }
        if self.banned_word.is_some_and(|word| text.contains(word)) {
            return build_response(vendor, 999);
        }
        self.texts.push(text.into());
        self.bodies.push(body);
        match vendor {
            "pushplus" => build_response(vendor, 200),
            "slack" | "webhook" => "ok".into_response(),
            _ => build_response(vendor, 0),
        }
    }
}

fn compute_signature(key: &str, message: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    BASE64_STANDARD.encode(hmac::sign(&key, message.as_bytes()))
}

#[test]
fn mock_signatures_match_reference_values() {
    let signatures = [
        compute_signature("SECdemo", "1700000000000\nSECdemo"),
        compute_signature("1700000000\ndemo", ""),
    ];
    assert_eq!(signatures[0], "lOvVf9TQCVugV68mGbSZCg0gzOl1SVjxWi1MyVZCUuA=");
    assert_eq!(signatures[1], "8oT2n3SMKFfEnDoiwer8BUM/SjKLwe9SqoEIHlhDTKo=");
}
