//! An operator's session in a real browser, behind a proxy that strips a path prefix.

use yyjob_core::{Action, Filter, NewJob, State, StepState};

use super::{
    chromium::{Chromium, HOST},
    fixture::*,
};
use crate::support::*;

#[test]
#[cfg_attr(not(has_browser), ignore = "YYJOB_TEST_BROWSER is not set")]
fn operator_signs_in_searches_and_applies_actions() {
    run_test(DatabaseKind::Sqlite, async |db| {
        let fixture = ConsoleFixture::start(&db).await;
        let browser = Chromium::start().await;
        let mount = format!("http://{HOST}:{}{PREFIX}", fixture.url.port().unwrap());
        for order in 1..=7 {
            fixture.submit_failing_order(&format!("order-{order}")).await;
        }
        sign_in(&browser, &mount).await;
        skip_step_after_conflict(&browser, &fixture).await;
        close_job(&browser).await;
        fixture.clear_failure();
        restart_from_first_step(&browser, &fixture).await;
        restart_failure_group(&browser, &fixture).await;
        replace_payload_and_delete_job(&browser, &fixture, &mount).await;
        wrap_long_tag_filter(&browser, &mount).await;
        tail_step_log(&browser, &fixture, &mount).await;
        switch_language_and_sign_out(&browser).await;
        assert_eq!(browser.quit().await, Vec::<serde_json::Value>::new());
    });
}

async fn sign_in(browser: &Chromium, mount: &str) {
    browser.open(mount).await;
    browser.type_text("[name=name]", "on-call").await;
    browser.type_text("[name=password]", "correct\n").await;
    browser.wait_for_text("form .form-error", "password is wrong").await;
    browser.type_text("[name=password]", " secret\n").await;
    browser.wait_for_text(".job-table", "order-7").await;
    browser.open(&format!("{mount}/")).await;
    browser.wait_for_text(".job-table", "order-7").await;
}

async fn open_job_by_key(browser: &Chromium, key: &str) {
    browser.click(".brand").await;
    browser.type_text("[name=q]", &format!(" {key}\n")).await;
    browser.wait_for_text("tbody:not(:has(tr + tr))", key).await;
    browser.click("tbody a").await;
    browser.wait_for_text("#status-reason", "“charge” failed permanently").await;
}

async fn skip_step_after_conflict(browser: &Chromium, fixture: &ConsoleFixture) {
    open_job_by_key(browser, "order-1").await;
    browser.click("#open-skip").await;
    browser.wait_for_text("#skip .action-preview", "is skipped").await;
    let id = fixture.submit_failing_order("order-1").await.id;
    fixture.client.act(id, Action::restart("day shift")).await.unwrap();
    fixture.client.wait(id).await.unwrap();
    browser.type_text("#skip [name=note]", "too late\n").await;
    browser.wait_for_text("#skip .form-error", "version conflict").await;

    browser.click("#skip [data-dismiss]").await;
    browser.wait_for_text("#timeline", "day shift").await;
    browser.click("#open-skip").await;
    browser.type_text("#skip [name=note]", "paid by phone\n").await;
    browser.wait_for_text("#state", "Succeeded").await;
    let job = fixture.client.get(id).await.unwrap();
    assert_eq!(job.steps[1].state, StepState::Skipped);
    assert_eq!(
        (&*job.audit[1].by, job.audit[1].note.as_deref()),
        ("on-call", Some("paid by phone"))
    );
}

async fn close_job(browser: &Chromium) {
    open_job_by_key(browser, "order-2").await;
    browser.click("#open-close").await;
    browser.click("#close [type=submit]").await;
    browser.wait_for_text("#state", "Closed").await;
}

async fn restart_from_first_step(browser: &Chromium, fixture: &ConsoleFixture) {
    open_job_by_key(browser, "order-3").await;
    browser.click("#open-restart").await;
    browser.wait_for_text("#restart li", "charge").await;
    browser.click("#restart [value=reserve]").await;
    browser.wait_for_text("#restart li", "runs a second time").await;
    browser.click("#restart [type=submit]").await;
    browser.wait_for_text("#state", "Succeeded").await;
    assert_eq!(["reserve order-3", "ship order-3"].map(|entry| fixture.calls.count(entry)), [2, 1]);
}

async fn restart_failure_group(browser: &Chromium, fixture: &ConsoleFixture) {
    browser.click("nav [href$=failures]").await;
    browser.click(".failure-group [data-action=restart]").await;
    browser.wait_for_text("h1", "4 jobs").await;
    browser.click("#draft [type=submit]").await;
    browser.wait_for_text("#state", "Finished").await;
    browser.wait_for_text("#applied", "4").await;
    let succeeded = Filter { state: Some(State::Succeeded), ..Filter::default() };
    wait_until(|| async {
        (fixture.client.count(&succeeded).await.unwrap().jobs == 6).then_some(())
    })
    .await;
    assert_eq!(fixture.calls.count("ship order-2"), 0);
}

async fn replace_payload_and_delete_job(browser: &Chromium, fixture: &ConsoleFixture, mount: &str) {
    let id = fixture.client.submit(NewJob::new("shop", "echo").payload(&1)).await.unwrap().id;
    fixture.wait_for_state(id, State::Succeeded).await;
    browser.open(&format!("{mount}/console/jobs/{id}")).await;
    browser.click("#open-restart").await;
    browser.click("#restart [name=replacePayload]").await;
    browser
        .evaluate("document.querySelector('#restart [name=payload]').value += '23'")
        .await
        .unwrap();
    browser.click("#restart [type=submit]").await;
    browser.wait_for_text("#timeline", "Previous payload").await;
    browser.wait_for_text("#output-1", "123").await;

    browser.click("#open-delete").await;
    browser.wait_for_text("#delete .action-preview", "Deleted").await;
    browser.click("#delete [type=submit]").await;
    browser.wait_for_text(".job-table", "order-7").await;
    assert!(fixture.client.get(id).await.is_err());
}

async fn wrap_long_tag_filter(browser: &Chromium, mount: &str) {
    browser.open(&format!("{mount}/console/jobListPage?tag=email:{}", "x".repeat(255))).await;
    browser.wait_for_text(".search .chip", "email:x").await;
    let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
    assert_eq!(browser.evaluate(overflow).await.unwrap(), 0);
}

async fn tail_step_log(browser: &Chromium, fixture: &ConsoleFixture, mount: &str) {
    let id = fixture.client.submit(NewJob::new("shop", "export")).await.unwrap().id;
    browser.open(&format!("{mount}/console/jobs/{id}")).await;
    browser.wait_for_text(".log", "wrote part 1").await;
    browser.evaluate("document.getElementById('open-close').focus()").await.unwrap();
    fixture.calls.record("continue");
    browser.wait_for_text(".log", "wrote part 2").await;
    assert_eq!(browser.evaluate("document.activeElement.id").await.unwrap(), "open-close");
}

async fn switch_language_and_sign_out(browser: &Chromium) {
    browser.click("[data-language]").await;
    browser.wait_for_text("#state", "执行中").await;
    browser.click(".toolbar form button").await;
    browser.wait_for_text("h1", "登录").await;
}

#[test]
#[cfg_attr(not(has_browser), ignore = "YYJOB_TEST_BROWSER is not set")]
fn admin_creates_a_token_and_a_user_who_signs_in() {
    run_test(DatabaseKind::Sqlite, async |db| {
        let fixture = ConsoleFixture::start(&db).await;
        fixture.submit_failing_order("order-7").await;
        let browser = Chromium::start().await;
        sign_in(&browser, &format!("http://{HOST}:{}{PREFIX}", fixture.url.port().unwrap())).await;
        browser.click("nav [href$=accounts]").await;
        browser.click("#open-new-token").await;
        browser.type_text("#new-token [name=name]", "checkout\n").await;
        browser.wait_for_text("#new-token .form-error", "at least one module").await;
        browser.click("#new-token [name=allModules]").await;
        browser.click("#new-token [type=submit]").await;
        browser.wait_for_text("#new-token output", "yyjob_").await;
        browser.click(".new-token button").await;
        browser.wait_for_text("#tokens", "checkout").await;
        assert_eq!(browser.evaluate("document.querySelector('output').value").await.unwrap(), "");

        browser.click("#open-new-user").await;
        browser.type_text("#new-user [name=name]", "support").await;
        browser.click("#new-user [name$=shop]").await;
        browser.type_text("#new-user [name=password]", "a long password\n").await;
        browser.wait_for_text("#users", "support").await;
        browser.click(".toolbar form button").await;
        browser.wait_for_text("h1", "Sign in").await;
        browser.type_text("[name=name]", "support").await;
        browser.type_text("[name=password]", "a long password\n").await;
        browser.wait_for_text(".user-name", "support · Viewer").await;
        assert_eq!(browser.quit().await, Vec::<serde_json::Value>::new());
    });
}
