//! Headless Chromium, driven over WebDriver.

use std::{path::PathBuf, process::Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::fixture::{get_http_client, send_request};
use crate::support::wait_until;

/// A host name mapped to loopback. Chromium treats it as an insecure origin, as on a plain HTTP
/// intranet.
pub const HOST: &str = "console.test";
const ELEMENT_ID_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Chromium {
    session: String,
    _driver: Child,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub async fn start() -> Self {
        let mut driver = Command::new("chromedriver");
        driver.arg("--port=0").stdout(Stdio::piped()).kill_on_drop(true);
        let mut driver = driver.spawn().expect("chromedriver must be on PATH");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
        let port = loop {
            let line = lines
                .next_line()
                .await
                .unwrap()
                .expect("chromedriver exited before it reported its port");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break port.trim_end_matches('.').to_owned();
            }
        };
        let profile = tempfile::tempdir().unwrap();
        // With `--remote-debugging-pipe`, the browser exits with its driver, even after a panic.
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
            --disable-background-networking --disable-component-update --no-proxy-server \
            --remote-debugging-pipe --window-size=1280,900 --accept-lang=en";
        let mut args: Vec<_> = flags.split(' ').map(String::from).collect();
        args.push(format!("--user-data-dir={}", profile.path().display()));
        args.push(format!("--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND"));
        args.extend(is_root(&profile).then(|| "--no-sandbox".into()));
        let options = json!({"binary": find_executable("chromium"), "args": args});
        let capabilities =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let url = format!("http://127.0.0.1:{port}/session");
        let request = get_http_client()
            .post(&url)
            .json(&json!({"capabilities": {"alwaysMatch": capabilities}}));
        let created = send_request(request).await.expect_json(200);
        let session = format!("{url}/{}", created["value"]["sessionId"].as_str().unwrap());
        Self { session, _driver: driver, _profile: profile }
    }

    /// Sends a WebDriver command. Returns `None` if it fails, as it does during navigation.
    async fn send_command(&self, path: &str, body: Value) -> Option<Value> {
        let response =
            send_request(get_http_client().post(format!("{}/{path}", self.session)).json(&body))
                .await;
        (response.status == 200).then(|| response.expect_json(200)["value"].take())
    }

    pub async fn open(&self, url: &str) {
        self.send_command("url", json!({"url": url})).await.unwrap();
    }

    pub async fn evaluate(&self, expression: &str) -> Option<Value> {
        self.send_command(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .await
    }

    /// Waits until the page has loaded, and the first element for `selector` shows `text`.
    pub async fn wait_for_text(&self, selector: &str, text: &str) {
        // Printed when the test times out.
        println!("waiting for {text:?} in {selector}");
        let script = format!(
            "document.readyState == 'complete' && document.querySelector({selector:?})?.innerText"
        );
        wait_until(|| async {
            self.evaluate(&script).await?.as_str()?.contains(text).then_some(())
        })
        .await;
    }

    pub async fn click(&self, selector: &str) {
        self.send_element_command(selector, "click", json!({})).await;
    }

    /// Types `text` into the element. A newline presses Enter.
    pub async fn type_text(&self, selector: &str, text: &str) {
        self.send_element_command(
            selector,
            "value",
            json!({"text": text.replace('\n', "\u{E007}")}),
        )
        .await;
    }

    async fn send_element_command(&self, selector: &str, command: &str, body: Value) {
        self.wait_for_text(selector, "").await;
        let found =
            self.send_command("element", json!({"using": "css selector", "value": selector})).await;
        let path =
            format!("element/{}/{command}", found.unwrap()[ELEMENT_ID_KEY].as_str().unwrap());
        self.send_command(&path, body)
            .await
            .unwrap_or_else(|| panic!("WebDriver command {command} failed on {selector}"));
    }

    /// Closes the browser, and returns its script errors and content security policy violations.
    pub async fn quit(self) -> Vec<Value> {
        let log = self.send_command("se/log", json!({"type": "browser"})).await.unwrap();
        send_request(get_http_client().delete(&self.session)).await;
        let is_script_error =
            |entry: &&Value| entry["level"] == "SEVERE" && entry["source"] != "network";
        log.as_array().unwrap().iter().filter(is_script_error).cloned().collect()
    }
}

fn find_executable(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let mut candidates = std::env::split_paths(&path).map(|directory| directory.join(program));
    candidates.find(|file| file.is_file()).unwrap_or_else(|| panic!("{program} must be on PATH"))
}

/// Chromium refuses to start its sandbox as root.
#[cfg(unix)]
fn is_root(owned_directory: &tempfile::TempDir) -> bool {
    std::os::unix::fs::MetadataExt::uid(&owned_directory.path().metadata().unwrap()) == 0
}

#[cfg(not(unix))]
fn is_root(_: &tempfile::TempDir) -> bool {
    false
}
