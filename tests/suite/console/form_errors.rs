//! Invalid input: its error names the field, and is translated.

use std::{fs, path::Path};

use axum::http::{Method, header};
use serde_json::Value;
use yyjob_core::{NewJob, State};

use super::fixture::*;
use crate::support::*;

conformance!([sqlite]
    form_errors_name_their_field_in_chinese,
    schedule_defaults_to_the_project_zone,
    misspelled_module_or_job_is_an_error,
    signal_name_is_trimmed,
);

const ECHO_TYPE: (&str, &str) = ("type", r#"{"module":"shop","job":"echo"}"#);

/// Submits a form as `console.js` does, for a Chinese browser.
async fn post_in_chinese(fixture: &ConsoleFixture, path: &str, fields: &[(&str, &str)]) -> Value {
    let request = fixture.build_request(Method::POST, &format!("console/{path}"));
    let request = request.header("X-Yyjob-Console", "1").header(header::ACCEPT_LANGUAGE, "zh-CN");
    let response = send_request(with_form_body(request, fields)).await;
    assert!(response.status >= 400, "{path} {fields:?} was accepted");
    serde_json::from_str(&response.text).unwrap()
}

async fn form_errors_name_their_field_in_chinese(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    for (path, field, value, expected) in [
        ("editSchedule", "zone", "GMT+8", "请使用 IANA 时区名"),
        ("editSchedule", "zone", "Asia/Beijing", "是否指 `Asia/Shanghai`"),
        ("editSchedule", "cron", "0 0 25 * * ?", "的小时字段 `25` 无效：取值应为"),
        ("editSchedule", "cron", "* *", "有 2 个字段"),
        ("editSchedule", "every", "90", "不是有效的时长"),
        ("editSchedule", "every", "1h", "且只填一项"),
        ("editSchedule", "payload", "hello", "纯文本请加上英文双引号"),
        ("submit", "payload", "{", "不是有效的 JSON"),
        ("submit", "priority", "high", "应为整数"),
        ("submit", "tags", "vip", "不是有效的标签"),
    ] {
        let mut fields = vec![ECHO_TYPE, ("name", "nightly"), ("cron", "0 0 2 * * ?")];
        fields.retain(|(name, _)| *name != field);
        fields.push((field, value));
        let error = post_in_chinese(&fixture, path, &fields).await;
        assert_eq!(error["field"], field, "{error}");
        assert_contains(error["problem"].as_str().unwrap(), &[expected]);
    }

    let id = fixture.submit_failing_order("a").await.id;
    let long_key = "k".repeat(256);
    for (path, field, expected) in [
        (format!("jobs/{id}/close"), ("version", "0"), "已发生变化：预期版本 0"),
        (format!("jobs/{id}/restart"), ("from", "ship"), "尚未执行到步骤"),
        ("jobs/1/close".into(), ("note", ""), "任务 1 不存在或已被删除"),
        ("submit".into(), ("key", &*long_key), "业务键超出上限：当前为 256 个字符"),
        ("bulk?module=shop".into(), ("action", "restart"), "批量重启必须按状态"),
    ] {
        let error = post_in_chinese(&fixture, &path, &[ECHO_TYPE, field]).await;
        assert_contains(error["error"].as_str().unwrap(), &[expected]);
    }
}

async fn schedule_defaults_to_the_project_zone(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let fields = [ECHO_TYPE, ("name", "nightly"), ("cron", "0 0 2 * * ?")];
    assert_eq!(fixture.post_form("console/editSchedule", &fields).await.status, 303);
    assert_eq!(
        fixture.get("api/schedules/nightly").await.expect_json(200)["timing"]["zone"],
        "UTC"
    );

    let preview = fixture.get("console/previewSchedule?cron=0+2+*+*+*&zone=Asia/Shanghai").await;
    assert_eq!(preview.text.matches("02:00:00 UTC+08:00").count(), 5, "{}", preview.text);
}

async fn misspelled_module_or_job_is_an_error(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    fixture.submit_failing_order("a").await;
    assert_eq!(fixture.get("api/count?job=shop/order").await.expect_json(200)["jobs"], 1);

    for (path, expected) in [
        ("api/jobs?module=shpo", "did you mean `shop`"),
        ("api/jobs?job=ordr", "did you mean `order`"),
        ("api/count?job=shop/ordr", "did you mean `shop/order`"),
        ("api/count?module=mail&job=shop/order", "is not in the module"),
        ("api/schedules?module=shpo", "did you mean `shop`"),
    ] {
        fixture.get(path).await.assert_error(400, expected);
    }
    let request = r#"{"action":"close","filter":{"module":"shpo"}}"#;
    fixture.post("api/bulk", request).await.assert_error(400, "did you mean `shop`");
}

async fn signal_name_is_trimmed(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let id = fixture.client.submit(NewJob::new("shop", "approval")).await.unwrap().id;
    fixture.post_form(&format!("console/jobs/{id}/signal"), &[("name", "go ")]).await;
    fixture.wait_for_state(id, State::Succeeded).await;
}

/// Concatenates the Rust files below `directory`, with line continuations in strings resolved.
fn read_sources(directory: &Path) -> String {
    let mut sources = String::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            sources += &read_sources(&path);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(path).unwrap();
            sources.extend(source.split("\\\n").map(str::trim_start));
        }
    }
    sources
}

/// A reworded error would silently lose its translation.
#[test]
fn each_error_pattern_occurs_in_the_sources() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let crates = ["yyjob-common", "yyjob-core", "yyjob-console"];
    let sources = crates.map(|name| read_sources(&root.join(name).join("src"))).concat();
    let patterns = fs::read_to_string(root.join("yyjob-console/locales/errors.en.ftl")).unwrap();
    let mut missing = Vec::new();
    for (id, pattern) in patterns.lines().filter_map(|line| line.split_once(" = ")) {
        // These patterns match the text of other libraries, or of derived `Display` impls.
        if ["std-", "json", "term-"].iter().any(|prefix| id.starts_with(prefix)) {
            continue;
        }
        let literals = pattern.split(['{', '}']).step_by(2);
        let phrases = literals
            .flat_map(|text| text.split([':', ';']))
            .map(|text| text.trim_matches([' ', '`', '"']));
        missing.extend(phrases.filter(|phrase| !sources.contains(phrase)).map(|text| (id, text)));
    }
    assert_eq!(missing, []);
}
