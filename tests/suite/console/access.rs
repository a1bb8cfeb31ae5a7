//! Authentication, authorization and cross-origin protection.

use axum::{
    Router,
    http::{Method, request::Parts},
    routing::get,
};
use yyjob_console::{Access, Console, User};
use yyjob_core::{Filter, Job};

use super::fixture::*;
use crate::support::*;

conformance!([sqlite]
    every_route_requires_credentials,
    get_and_cross_origin_requests_cannot_write,
    cross_site_request_cannot_sign_in_or_out,
    viewer_has_read_only_access,
    session_is_valid_on_every_node_with_the_same_secret,
    empty_secret_rejects_every_request,
    guard_protects_application_routes,
);

const READ_PATHS: &str = "api/jobs api/jobs/ID api/stats api/jobTypes api/nodes api/bulk api/count \
    api/failures api/backlog api/throughput api/daily api/alarms api/schedules \
    console/jobListPage console/jobs/ID console/submit console/failures console/bulk \
    console/jobs/ID/previews/close api/jobs/ID/previews/close console/overview console/jobTypes console/report console/alarms \
    console/schedules console/editSchedule";
const NOT_FOUND_READ_PATHS: &str =
    "api/bulk/x console/bulk/x api/schedules/x api/nothing console/schedule?name=x";
const WRITE_ONLY_PATHS: &str = "api/jobs/ID/restart api/jobs/ID/skip api/jobs/ID/close \
    api/jobs/ID/compensate api/jobs/ID/signals/go api/signals/go api/pause api/resume \
    api/bulk/x/start console/bulk/x/start api/bulk/x/stop api/alarms/test api/schedules/x/pause api/schedules/x/resume \
    api/schedules/x/fire console/jobs/ID/restart console/jobs/ID/skip console/jobs/ID/close \
    console/jobs/ID/compensate console/jobs/ID/signal console/bulk/x/stop console/pause \
    console/resume console/schedules/fire";
/// Write routes that also accept GET.
const READ_WRITE_PATHS: &str =
    "api/jobs api/bulk console/submit console/bulk console/alarms console/editSchedule";

fn expand_paths(lists: &[&str], job: &Job) -> Vec<String> {
    let paths = lists.iter().flat_map(|list| list.split(' '));
    paths.map(|path| path.replace("ID", &job.id.to_string())).collect()
}

fn list_write_requests(job: &Job) -> Vec<(Method, String)> {
    let posts = expand_paths(&[WRITE_ONLY_PATHS, READ_WRITE_PATHS], job)
        .into_iter()
        .map(|path| (Method::POST, path));
    posts
        .chain([Method::PUT, Method::DELETE].map(|method| (method, "api/schedules/x".into())))
        .collect()
}

async fn assert_unchanged(fixture: &ConsoleFixture, job: &Job) {
    let now = fixture.client.get(job.id).await.unwrap();
    assert_eq!((now.version, now.signals.len()), (job.version, 0));
    assert_eq!(fixture.client.count(&Filter::default()).await.unwrap().jobs, 1);
}

async fn every_route_requires_credentials(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let job = fixture.submit_failing_order("order-1").await;
    let reads = expand_paths(&[READ_PATHS, NOT_FOUND_READ_PATHS], &job)
        .into_iter()
        .map(|path| (Method::GET, path));
    for (index, (method, path)) in reads.chain(list_write_requests(&job)).enumerate() {
        let address = format!("192.0.2.{}", index / 10);
        let build_request =
            || with_form_body(fixture.build_anonymous_request(method.clone(), &path), &[]);
        for request in [
            build_request(),
            // Each address has its own failure counter.
            build_request().bearer_auth("correct").header("x-forwarded-for", address),
            build_request().header("cookie", format!("yyjob_session={SECRET}")),
            build_request().header("x-forwarded-for", "127.0.0.1"),
        ] {
            let response = send_request(request).await;
            assert_eq!(response.status, 401, "{method} {path}");
            assert!(!response.text.contains("order-1"));
        }
    }
    assert_unchanged(&fixture, &job).await;
}

async fn get_and_cross_origin_requests_cannot_write(db: TestDb) {
    let fixture =
        ConsoleFixture::start_with(&db, |client| Console::new(client, Access::open_to_everyone()))
            .await;
    let job = fixture.submit_failing_order("order-1").await;
    for path in expand_paths(&[WRITE_ONLY_PATHS], &job) {
        assert_eq!(fixture.get(&path).await.status, 405, "{path}");
    }
    for (method, path) in list_write_requests(&job) {
        for (name, value) in [
            ("origin", "http://shop.example"),
            ("origin", "null"),
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
        ] {
            let request =
                with_form_body(fixture.build_anonymous_request(method.clone(), &path), &[])
                    .header(name, value);
            assert_eq!(send_request(request).await.status, 403, "{path} with {name}: {value}");
        }
    }
    assert_unchanged(&fixture, &job).await;

    let close =
        fixture.build_anonymous_request(Method::POST, &format!("api/jobs/{}/close", job.id));
    assert_eq!(send_request(close.header("sec-fetch-site", "same-origin")).await.status, 200);
}

async fn cross_site_request_cannot_sign_in_or_out(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    for path in ["console/signIn", "console/signOut"] {
        let request = fixture.build_anonymous_request(Method::POST, path);
        let request = with_form_body(request, &[("password", SECRET)]);
        let response = send_request(request.header("sec-fetch-site", "cross-site")).await;
        assert_eq!((response.status, response.get_header("set-cookie")), (403, ""), "{path}");
    }
}

async fn viewer_has_read_only_access(db: TestDb) {
    let access = Access::custom(|request: Parts| async move {
        match request.headers.get("x-role")?.as_bytes() {
            b"support" => Some(User::viewer("support")),
            _ => Some(User::operator("on-call")),
        }
    });
    let fixture = ConsoleFixture::start_with(&db, |client| Console::new(client, access)).await;
    let job = fixture.submit_failing_order("order-1").await;
    let call = |method, path: &str, role| {
        send_request(
            with_form_body(fixture.build_anonymous_request(method, path), &[])
                .header("x-role", role),
        )
    };
    for path in expand_paths(&[READ_PATHS], &job) {
        assert_eq!(call(Method::GET, &path, "support").await.status, 200, "{path}");
    }
    for (method, path) in list_write_requests(&job) {
        assert_eq!(call(method, &path, "support").await.status, 403, "{path}");
    }
    assert_unchanged(&fixture, &job).await;
    let page = format!("console/jobs/{}", job.id);
    assert!(!call(Method::GET, &page, "support").await.text.contains("<dialog"));
    assert!(call(Method::GET, &page, "ops").await.text.contains("<dialog"));
    assert_eq!(fixture.get(&page).await.status, 401);

    let closed = call(Method::POST, &format!("api/jobs/{}/close", job.id), "ops").await;
    assert_eq!(closed.expect_json(200)["audit"][0]["by"], "on-call");
}

async fn session_is_valid_on_every_node_with_the_same_secret(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let start_node =
        |secret| serve_behind_proxy(Console::new(fixture.client.clone(), Access::token(secret)));
    let (same_secret_node, other_secret_node) =
        (start_node(SECRET).await, start_node("another").await);
    let sign_in = |password| {
        let request = fixture.build_anonymous_request(Method::POST, "console/signIn");
        send_request(
            with_form_body(request, &[("password", password)]).header("x-forwarded-proto", "https"),
        )
    };
    let rejected = sign_in("correct").await;
    assert_eq!((rejected.status, rejected.get_header("set-cookie")), (401, ""));

    let link = Access::token(SECRET).sign_in_link(fixture.url.as_str());
    for response in [sign_in(SECRET).await, send_request(get_http_client().get(&link)).await] {
        let cookie = response.get_header("set-cookie");
        assert!(cookie.contains("; HttpOnly; SameSite=Lax"));
        assert!(!format!("{cookie}{link}").contains("secret"));
        for (node, status) in [(&same_secret_node, 200), (&other_secret_node, 401)] {
            let request = get_http_client().get(node.join("console/jobListPage").unwrap());
            let request = request.header("cookie", cookie.split(';').next().unwrap());
            assert_eq!(send_request(request).await.status, status);
        }
    }
    assert!(sign_in(SECRET).await.get_header("set-cookie").ends_with("; Secure"));
    let other_secret_link = Access::token("another").sign_in_link(fixture.url.as_str());
    assert_eq!(
        send_request(get_http_client().get(other_secret_link)).await.get_header("set-cookie"),
        ""
    );
}

async fn empty_secret_rejects_every_request(db: TestDb) {
    let fixture =
        ConsoleFixture::start_with(&db, |client| Console::new(client, Access::password(""))).await;
    send_request(fixture.build_anonymous_request(Method::GET, "api/stats").bearer_auth(""))
        .await
        .assert_error(401, "empty");
    assert_eq!(fixture.post_form("console/signIn", &[("password", "")]).await.status, 401);
    let link = Access::password("").sign_in_link(fixture.url.as_str());
    assert_eq!(send_request(get_http_client().get(link)).await.get_header("set-cookie"), "");
}

async fn guard_protects_application_routes(_: TestDb) {
    let metrics = Router::new().route("/metrics", get(async || "up 1"));
    let url = start_server(Access::token(SECRET).guard(metrics)).await.join("metrics").unwrap();
    assert_eq!(send_request(get_http_client().get(url.clone())).await.status, 401);
    assert_eq!(send_request(get_http_client().get(url).bearer_auth(SECRET)).await.text, "up 1");
}
