//! The pages that report on jobs, schedules, the backlog and daily totals, under a manual clock.

use std::time::Duration;

use url::Url;
use yyjob_console::{Access, Console};
use yyjob_core::{
    Action, Client, Database, JobTypeName, NewJob, Outcome, Scope,
    config::{JobConfig, StepConfig, Tz},
    schedule::{Schedule, Timing},
    testing::{ManualClock, TestKit},
};

use super::fixture::*;
use crate::support::*;

conformance!(schedule_shows_retries_failures_and_pauses, job_page_shows_saved_progress);
conformance!([sqlite]
    schedule_is_overdue_after_all_nodes_crash,
    job_page_says_what_was_and_was_not_undone,
    cancelled_step_is_not_pending,
    report_chart_uses_the_project_zone,
    backlog_ranks_only_due_jobs_by_step_title,
    test_alarm_without_channel_says_that_nobody_was_told,
);

async fn serve_console(client: &Client) -> Url {
    serve_behind_proxy(Console::new(client.clone(), Access::open_to_everyone())).await
}

async fn get_page(console_url: &Url, path: &str) -> String {
    let url = console_url.join(&format!("console/{path}")).unwrap();
    let response = send_request(get_http_client().get(url)).await;
    assert_eq!(response.status, 200, "{}", response.text);
    response.text
}

async fn create_schedule(client: &Client, period: Duration) {
    let timing = Timing::every(period).unwrap();
    let schedule = Schedule::new("nightly", JobTypeName::new("shop", "sync"), timing);
    client.create_schedule(&schedule).await.unwrap();
}

async fn schedule_shows_retries_failures_and_pauses(db: TestDb) {
    let sync = build_chain("sync", &["fail"]).retry_ladder([MINUTE]);
    let engine = TestEngine::start_with_types(&db, [sync]).await;
    let url = serve_console(&engine.client).await;
    create_schedule(&engine.client, 3100 * 24 * 60 * MINUTE).await;
    engine.client.fire_schedule("nightly", "ops").await.unwrap();

    for (delay, label) in [(Duration::ZERO, ">Retrying<"), (MINUTE, ">Failed<")] {
        engine.kit.advance(delay).await;
        for path in ["schedules", "schedule?name=nightly"] {
            assert_contains(get_page(&url, path).await, &[label, "out of stock", "every 3100d"]);
        }
    }

    assert!(!get_page(&url, "overview").await.contains("Paused"));
    engine.client.pause(&Scope::module("shop"), "alice").await.unwrap();
    assert_contains(get_page(&url, "overview").await, &["Paused · alice"]);
    for path in ["schedules", "schedule?name=nightly"] {
        assert_contains(get_page(&url, path).await, &["its jobs do not start"]);
    }
}

async fn schedule_is_overdue_after_all_nodes_crash(db: TestDb) {
    let clock = build_midnight_clock();
    let database = Database::from(&db.url).clock(clock.clone());
    let config = build_shop_config(1, [build_chain("sync", &["a"])]);
    let node = Fixture::new(&db).build_engine_on(database.clone(), config).start().await.unwrap();
    let client = Client::connect(database).await.unwrap();
    create_schedule(&client, MINUTE).await;
    assert_eq!(client.schedule("nightly").await.unwrap().overdue, None);

    drop(node);
    clock.advance(10 * MINUTE);

    let url = serve_console(&client).await;
    for path in ["schedules", "schedule?name=nightly"] {
        let expected = ["Overdue by 9m; ticks not fired: 10", "stopped sending heartbeats"];
        assert_contains(get_page(&url, path).await, &expected);
    }
}

async fn report_chart_uses_the_project_zone(db: TestDb) {
    let config = build_shop_config(1, [build_chain("sync", &["a"])]).zone(Tz::America__Los_Angeles);
    let clock = ManualClock::at("2030-01-10T04:00:00Z".parse().unwrap());
    let builder = Fixture::new(&db).build_engine_on(&db.url, config);
    let kit = TestKit::start_with(builder, clock).await.unwrap();
    let client = kit.client();
    wait_until(|| async { (client.get_project_zone().await.unwrap() != Tz::UTC).then_some(()) })
        .await;
    wait_for_success(&client, submit_job(&client, "sync", 1).await).await;

    let page = get_page(&serve_console(&client).await, "report?days=7").await;

    assert_contains(&page, &["America/Los_Angeles", ">2030-01-03<", "2030-01-09: 1"]);
    assert!(!page.contains("2030-01-10"));
}

async fn backlog_ranks_only_due_jobs_by_step_title(db: TestDb) {
    let build_type =
        |code, title| JobConfig::new(code).step(StepConfig::new("a", "a").title(title));
    let job_types = [build_type("mail", "Send a reminder"), build_type("order", "Reserve stock")];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    let client = &engine.client;
    client.pause(&Scope::job_type("shop", "order"), "ops").await.unwrap();
    client.submit_all((0..9).map(|key| build_job("mail", key).delay(MINUTE))).await.unwrap();
    submit_job(client, "order", 1).await;

    let page = get_page(&serve_console(client).await, "overview").await;

    assert_contains(&page, &["Reserve stock", "Paused · order"]);
    assert!(!page.contains("Send a reminder"));
}

async fn test_alarm_without_channel_says_that_nobody_was_told(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    fixture.post_form("console/alarms", &[]).await;
    assert_contains(fixture.get("console/alarms").await.text, &["Nobody was told"]);
}

async fn job_page_shows_saved_progress(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("export", &["a"])]).await;
    engine.stub_async("a", |ctx| async move {
        if ctx.progress::<String>().await?.is_some() {
            return Outcome::done();
        }
        ctx.save_progress("row 4000").await?;
        Outcome::give_up("disk full")
    });
    let id = engine.run_job(build_job("export", 1)).await.id;

    let page = get_page(&serve_console(&engine.client).await, &format!("jobs/{id}")).await;

    assert_contains(page, &["Saved progress", "row 4000"]);
    assert_eq!(engine.apply_action(id, Action::restart("ops")).await.steps[0].progress, None);
}

async fn job_page_says_what_was_and_was_not_undone(db: TestDb) {
    let job_types = [
        build_saga("order", &["reserve/release", "mail", "charge/refund", "pack"]),
        build_saga("parcel", &["post/recall"]),
        build_saga("note", &["mail"]),
    ];
    let engine = TestEngine::start_with_types(&db, job_types).await;
    let url = serve_console(&engine.client).await;
    engine.stub("pack", |ctx| {
        ctx.spawn(NewJob::new("shop", "parcel"));
        Outcome::done()
    });
    engine.stub_failure("recall");
    engine.stub_failure("refund");
    let id = engine.run_job(build_job("order", 1)).await.id;
    let path = format!("jobs/{id}");

    engine.apply_action(id, Action::compensate("ops")).await;
    let expected = ["Steps undone: 0/3", "shop/parcel <b>", "Not undone: has no undo"];
    assert_contains(get_page(&url, &path).await, &expected);
    engine.clear_stub("recall");
    engine.apply_action(engine.list_children(id).await[0].id, Action::restart("ops")).await;
    assert_contains(get_page(&url, &path).await, &["Steps undone: 1/3", "Children undone"]);
    engine.apply_action(id, Action::skip("ops")).await;
    assert_contains(get_page(&url, &path).await, &["Steps undone: 2/3", "Not undone: skipped"]);

    let id = engine.run_job(build_job("note", 1)).await.id;
    let preview = get_page(&url, &format!("jobs/{id}/previews/compensate")).await;
    assert!(preview.contains("every step succeeds.") && !preview.contains("repeated step"));
    engine.apply_action(id, Action::compensate("ops")).await;
    assert_contains(get_page(&url, &format!("jobs/{id}")).await, &["Nothing was undone"]);
}

async fn cancelled_step_is_not_pending(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["a", "b"])]).await;
    engine.stub_async("a", |ctx| async move {
        ctx.cancellation().cancelled().await;
        Err("cancelled".into())
    });
    let id = submit_job(&engine.client, "order", 1).await;
    engine.calls.wait_for("a 1", 1).await;

    let job = engine.apply_action(id, Action::close("ops")).await;

    assert_eq!(job.steps[0].state, yyjob_core::StepState::Cancelled);
    let page = get_page(&serve_console(&engine.client).await, &format!("jobs/{id}")).await;
    assert!(
        page.contains("Not started")
            && !page.contains("Not completed")
            && !page.contains("Pending")
    );
}
