//! A browser session on a server database, with two nodes behind a round-robin proxy.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri, header},
};
use url::Url;
use yyjob_console::{Access, Console};
use yyjob_core::{Client, Database, Engine, NewJob, Outcome, State};

use super::{
    chromium::{Chromium, HOST},
    fixture::*,
};
use crate::support::{proxy::Proxy, *};

#[test]
#[cfg_attr(not(all(has_browser, has_postgres)), ignore = "requires a browser and PostgreSQL")]
fn two_nodes_serve_one_session_on_postgres() {
    run_test(DatabaseKind::Postgres, run_session);
}

#[test]
#[cfg_attr(not(all(has_browser, has_mysql)), ignore = "requires a browser and MySQL")]
fn two_nodes_serve_one_session_on_mysql() {
    run_test(DatabaseKind::Mysql, run_session);
}

struct Session {
    browser: Chromium,
    /// The URL of the `console/` directory, as the browser reaches it.
    base_url: String,
    fixture: Fixture,
    client: Client,
    database_proxy: Proxy,
    _nodes: Vec<Engine>,
}

/// Forwards each request to the next of `upstreams`.
async fn start_round_robin_proxy(upstreams: Vec<Url>) -> Url {
    let request_count = Arc::new(AtomicUsize::new(0));
    let forward = move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| {
        let upstream = &upstreams[request_count.fetch_add(1, Ordering::Relaxed) % upstreams.len()];
        headers.remove(header::HOST);
        let request = get_http_client().request(method, upstream.join(&uri.to_string()).unwrap());
        async move {
            let response = request.headers(headers).body(body).send().await.unwrap();
            (response.status(), response.headers().clone(), response.bytes().await.unwrap())
        }
    };
    start_server(Router::new().fallback(forward)).await
}

async fn run_session(db: TestDb) {
    let session = Session::start(&db).await;
    session.open("jobListPage").await;
    session.browser.type_text("[name=password]", &format!("{SECRET}\n")).await;
    session.browser.wait_for_text(".navbar nav", "Failures").await;
    session.close_only_previewed_jobs().await;
    session.stop_spread_restart().await;
    session.preview_restart_of_parent().await;
    session.follow_long_log().await;
    session.create_and_delete_schedule().await;
    session.survive_database_outage().await;
    session.report_expired_session().await;
    assert_eq!(session.browser.quit().await, Vec::<serde_json::Value>::new());
}

impl Session {
    async fn start(db: &TestDb) -> Self {
        let job_types = [
            build_saga("order", &["fail"]),
            build_saga("bundle", &["pack", "bill"]),
            build_saga("parcel", &["post"]),
            build_saga("export", &["export"]),
        ];
        let fixture = Fixture::with_config(db, build_shop_config(4, job_types));
        let database_proxy = Proxy::start_for(db).await;
        let mut nodes = Vec::new();
        let mut upstreams = Vec::new();
        for name in ["a", "b"] {
            nodes.push(fixture.start_node(name).await);
            let database = Database::from(&database_proxy.url).timeout(NODE_TIMEOUT);
            let client = Client::connect(database).await.unwrap();
            upstreams
                .push(start_server(Console::new(client, Access::password(SECRET)).router()).await);
        }
        let port = start_round_robin_proxy(upstreams).await.port().unwrap();
        Self {
            browser: Chromium::start().await,
            base_url: format!("http://{HOST}:{port}/console/"),
            client: nodes[0].client(),
            fixture,
            database_proxy,
            _nodes: nodes,
        }
    }

    async fn open(&self, path: &str) {
        self.browser.open(&format!("{}{path}", self.base_url)).await;
    }

    async fn count_jobs(&self, state: State) -> u64 {
        self.client.stats().await.unwrap()[&state]
    }

    async fn close_only_previewed_jobs(&self) {
        run_jobs(&self.client, (0..3).map(|key| build_job("order", key))).await;
        self.open("failures").await;
        self.browser.click("[data-action=close]").await;
        self.browser.wait_for_text("#draft [type=submit]", "Apply to 3 jobs").await;
        run_jobs(&self.client, (3..23).map(|key| build_job("order", key))).await;
        self.browser.click("#draft [type=submit]").await;
        self.browser.wait_for_text("#state", "Finished").await;
        assert_eq!(self.count_jobs(State::Closed).await, 3);
    }

    async fn stop_spread_restart(&self) {
        self.open("failures").await;
        self.browser.click("[data-action=restart]").await;
        self.browser.type_text("#draft [name=spread]", "soon\n").await;
        self.browser.wait_for_text("label:has([name=spread]) .field-error", "not a duration").await;
        self.browser.evaluate("document.querySelector('[name=spread]').value = ''").await;
        self.browser.type_text("#draft [name=spread]", "10h\n").await;
        self.browser.wait_for_text("#results", "Failed again 1").await;
        self.browser.wait_for_text("#failure-error", "out of stock").await;
        self.browser.click("#stop").await;
        self.browser.wait_for_text("#state", "Stopped").await;
        self.browser.wait_for_text("#remaining", "19").await;
    }

    async fn preview_restart_of_parent(&self) {
        self.fixture.stub("pack", |ctx| {
            ctx.spawn(NewJob::new("shop", "parcel"));
            Outcome::done()
        });
        let id = run_jobs(&self.client, [build_job("bundle", 1)]).await[0].id;
        self.open(&format!("jobs/{id}")).await;
        self.browser.click("#open-restart").await;
        self.browser.wait_for_text("#restart[open] li", "bill").await;
        self.browser.click("#restart [value=pack]").await;
        self.browser.wait_for_text("[data-relation='new child'] li", "runs a second time").await;
        self.browser.click("#restart [type=submit]").await;
        self.fixture.calls.wait_for("post", 2).await;
    }

    async fn follow_long_log(&self) {
        let calls = self.fixture.calls.clone();
        self.fixture.stub_async("export", move |ctx| {
            let calls = calls.clone();
            async move {
                calls.wait_for("page is open", 1).await;
                ctx.log("line\n".repeat(200) + "last line");
                std::future::pending().await
            }
        });
        let id = submit_job(&self.client, "export", 1).await;
        self.open(&format!("jobs/{id}")).await;
        self.fixture.calls.record("page is open");
        self.browser.wait_for_text(".log", "last line").await;
        let scroll_top = self.browser.evaluate("document.querySelector('.log').scrollTop").await;
        assert!(scroll_top.unwrap().as_f64().unwrap() > 1000.0);
    }

    async fn create_and_delete_schedule(&self) {
        self.open("editSchedule").await;
        self.browser.type_text("[name=name]", "nightly").await;
        self.browser.type_text("[name=cron]", "30 2 1 1 *").await;
        self.browser.wait_for_text("#next-fires", "01-01 02:30:00 UTC+00:00").await;
        self.browser.type_text("[name=payload]", "hello").await;
        self.browser.click("main [type=submit]").await;
        self.browser.wait_for_text("label:has([name=payload]) .field-error", "double quotes").await;
        self.browser.evaluate("document.querySelector('[name=payload]').value = ''").await;
        self.browser.click("main [type=submit]").await;
        self.browser.wait_for_text("#ticks", "not ticked yet").await;
        self.client.delete_schedule("nightly").await.unwrap();
        self.browser.wait_for_text("#stale:not([hidden])", "may have been deleted").await;
    }

    async fn survive_database_outage(&self) {
        self.database_proxy.start_outage();
        self.open("overview").await;
        self.browser.wait_for_text("h1", "The database is unreachable").await;
        self.database_proxy.end_outage();
        self.browser.wait_for_text("h1", "Overview").await;
    }

    async fn report_expired_session(&self) {
        self.open("alarms").await;
        let sign_out = "fetch('signOut', { method: 'POST', headers: { 'X-Yyjob-Console': '1' } })";
        self.browser.evaluate(sign_out).await;
        self.browser.wait_for_text("#stale:not([hidden])", "You are not signed in").await;
        self.browser.click("#stale a").await;
        self.browser.wait_for_text("h1", "Sign in").await;
    }
}
