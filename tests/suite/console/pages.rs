//! Page content, checked by crawling every link.

use std::collections::BTreeMap;

use axum::Router;
use url::Url;
use yyjob_console::{Access, Console};
use yyjob_core::{
    Action, Engine, JobTypeName, Json, NewJob, Outcome, Scope, Signal, State, config::Route,
};

use super::{fixture::*, schedules::build_schedule};
use crate::support::*;

conformance!(every_page_loads_despite_corrupt_rows);
conformance!([sqlite]
    links_assets_and_redirects_work_under_any_prefix,
    markup_in_stored_text_is_escaped,
    redacted_values_appear_in_no_response,
    broadcast_is_listed_as_one_job,
);

/// Fetches every URL reachable from `start`. Returns the bodies by path below `mount`.
async fn crawl_links(mount: &Url, start: &str) -> BTreeMap<String, String> {
    let (mut pages, mut queue) = (BTreeMap::new(), vec![mount.join(start).unwrap()]);
    while let Some(mut url) = queue.pop() {
        url.set_fragment(None);
        let path = url.as_str().strip_prefix(mount.as_str());
        let path = path.unwrap_or_else(|| panic!("{url} is outside the mount prefix")).to_owned();
        if pages.contains_key(&path) {
            continue;
        }
        let response = send_request(get_http_client().get(url.clone()).bearer_auth(SECRET)).await;
        match response.status {
            303 => queue.push(url.join(response.get_header("location")).unwrap()),
            status => assert_eq!(status, 200, "{url}: {}", response.text),
        }
        assert!(response.get_header("content-security-policy").starts_with("default-src 'none'"));
        let links = [" href=\"", " src=\""]
            .into_iter()
            .flat_map(|attribute| response.text.split(attribute).skip(1));
        queue.extend(links.map(|rest| {
            let link = rest.split('"').next().unwrap();
            url.join(&link.replace("&amp;", "&").replace("&#38;", "&")).unwrap()
        }));
        pages.insert(path, response.text);
    }
    pages
}

async fn add_schedule(fixture: &ConsoleFixture, payload: &str) {
    let mut schedule = build_schedule("rare");
    schedule.payload = Json::of(payload).unwrap();
    fixture.client.create_schedule(&schedule).await.unwrap();
}

async fn links_assets_and_redirects_work_under_any_prefix(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let job = fixture.submit_failing_order("a").await;
    add_schedule(&fixture, "").await;
    let console = Console::new(fixture.client.clone(), Access::token(SECRET)).router();
    let nested = start_server(Router::new().nest("/shops/{shop}/yyJob", console)).await;

    for mount in [fixture.url.clone(), nested.join("shops/7/yyJob/").unwrap()] {
        let pages = crawl_links(&mount, "console").await;
        for page in ["overview", "schedule?name=rare", &format!("jobs/{}", job.id)] {
            assert!(pages.contains_key(&format!("console/{page}")), "{page}");
        }
        assert_eq!(pages.keys().filter(|path| path.contains("assets/")).count(), 3);
    }
    for (from, to) in [
        ("console/", "console/jobListPage"),
        ("console/jobListPage/?key=a", "console/jobListPage?key=a"),
        ("console/jobs/1/", "console/jobs/1"),
    ] {
        let next =
            fixture.url.join(from).unwrap().join(fixture.get(from).await.get_header("location"));
        assert_eq!(next, fixture.url.join(to));
    }
}

async fn markup_in_stored_text_is_escaped(db: TestDb) {
    const MARKUP: &str = "\"'></textarea></pre><marquee>";
    let fixture = ConsoleFixture::start(&db).await;
    let job = NewJob::new("shop", "order").key(MARKUP).serial_key(MARKUP).payload(MARKUP);
    let id = fixture.submit_failing_job(job).await.id;
    fixture.client.signal(id, Signal::new(MARKUP).payload(MARKUP)).await.unwrap();
    fixture.client.act(id, Action::restart(MARKUP).note(MARKUP)).await.unwrap();
    fixture.client.wait(id).await.unwrap();
    fixture.client.submit(NewJob::new("shop", "echo").serial_key(MARKUP)).await.unwrap();
    fixture.client.pause(&Scope::job_type("shop", "export"), MARKUP).await.unwrap();
    fixture.client.send_test_alarm(MARKUP).await.unwrap();
    add_schedule(&fixture, MARKUP).await;
    fixture.client.pause_schedule("rare", MARKUP).await.unwrap();
    wait_until(|| async {
        fixture.get("console/alarms").await.text.contains("marquee").then_some(())
    })
    .await;

    let mut pages =
        crawl_links(&fixture.url, &format!("console/jobListPage?q={MARKUP}&module={MARKUP}")).await;
    pages.insert(
        "error".into(),
        fixture.get(&format!("console/jobListPage?state={MARKUP}")).await.text,
    );
    for (path, text) in &pages {
        assert!(!text.contains("<marquee") && !text.contains("\"'>"), "{path}");
    }
    let pages_with_markup = "jobListPage failures jobTypes alarms schedules editSchedule?name=rare";
    for page in pages_with_markup.split(' ').chain([&*format!("jobs/{id}")]) {
        assert!(pages[&format!("console/{page}")].contains("&#60;marquee&#62;"), "{page}");
    }
}

async fn redacted_values_appear_in_no_response(db: TestDb) {
    const CARD: &str = "4111-1111";
    let mask =
        |_: &JobTypeName, json: &Json| json.as_str().replace(CARD, "[card]").parse().unwrap();
    let build_console = |client| Console::new(client, Access::token(SECRET)).redact(mask);
    let fixture = ConsoleFixture::start_with(&db, build_console).await;
    add_schedule(&fixture, CARD).await;
    let id = fixture.client.submit(NewJob::new("shop", "approval").payload(CARD)).await.unwrap().id;
    let signalled = fixture.post(&format!("api/jobs/{id}/signals/go"), format!("{CARD:?}")).await;
    fixture.wait_for_state(id, State::Succeeded).await;

    let pages = crawl_links(&fixture.url, "console").await;
    assert!(pages.values().all(|text| !text.contains(CARD)));
    assert_eq!(pages[&format!("console/jobs/{id}")].matches("[card]").count(), 4);
    for response in [
        signalled,
        fixture.get(&format!("api/jobs/{id}")).await,
        fixture.post(&format!("api/jobs/{id}/restart"), "").await,
        fixture.get("api/schedules").await,
        fixture.get("api/schedules/rare").await,
    ] {
        assert!(response.text.contains("[card]") && !response.text.contains(CARD), "{response:?}");
    }

    let saved = fixture.post_form("console/editSchedule?name=rare", &[("every", "36400d")]).await;
    assert_eq!(saved.status, 303);
    assert!(fixture.client.schedule("rare").await.unwrap().payload.as_str().contains(CARD));
}

async fn every_page_loads_despite_corrupt_rows(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let (corrupt, orphan) =
        (fixture.submit_failing_order("a").await.id, fixture.submit_failing_order("b").await.id);
    db.execute(&format!("UPDATE yy_job_live SET notes = '{{oops' WHERE id = {corrupt}")).await;
    db.execute(&format!("UPDATE yy_job SET payload = '{{oops' WHERE id = {corrupt}")).await;
    db.execute(&format!("UPDATE yy_job_live SET plan_id = 1 WHERE id = {orphan}")).await;

    let pages = crawl_links(&fixture.url, "console").await;
    for id in [corrupt, orphan] {
        assert!(pages.contains_key(&format!("console/jobs/{id}")));
        assert_eq!(fixture.post_form(&format!("console/jobs/{id}/close"), &[]).await.status, 303);
        assert_eq!(
            fixture.get(&format!("api/jobs/{id}")).await.expect_json(200)["state"],
            "closed"
        );
    }
}

async fn broadcast_is_listed_as_one_job(db: TestDb) {
    let config =
        build_shop_config(4, [build_chain("sweep", &["sweep"]).route(Route::Broadcast).shards(60)]);
    let engine = Engine::builder(&db.url).config(config);
    let engine = engine.step_fn("sweep", |_| async { Outcome::done() }).start().await.unwrap();
    let jobs = engine.client();
    let id = jobs.submit(NewJob::new("shop", "sweep")).await.unwrap().id;
    jobs.wait(id).await.unwrap();
    let url = serve_behind_proxy(Console::new(jobs, Access::open_to_everyone())).await;
    let get_page = |path: &str| send_request(get_http_client().get(url.join(path).unwrap()));

    let list = get_page("console/jobListPage").await.text;
    assert!(list.matches("<tr id=").count() == 1 && list.contains(&format!("job-{id}")));
    assert!(get_page(&format!("console/jobs/{id}")).await.text.contains("Shard 60/60"));
}
