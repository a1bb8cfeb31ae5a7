//! Sessions, sign-in links, users, tokens and throttling.

use std::time::Duration;

use axum::{Router, http::Method, routing::get};
use futures_util::future::join_all;
use serde_json::json;
use url::Url;
use yyjob_console::{Access, Accounts, Console, ModuleScope, Role, UserChanges};
use yyjob_core::{Client, Database, Error};

use super::fixture::*;
use crate::support::*;

conformance!(
    sign_out_revokes_the_session_on_every_node,
    sign_in_link_works_once,
    changes_to_a_user_apply_to_its_sessions,
    token_is_stored_hashed_and_can_be_revoked,
    expired_sessions_are_rejected_and_purged,
);
conformance!([sqlite]
    two_consoles_on_one_host_keep_separate_sessions,
    user_changes_own_password,
    restricted_admin_cannot_grant_other_modules,
    invalid_accounts_are_rejected,
    throttled_client_does_not_lock_others_out,
    application_routes_require_all_modules,
);

const PASSWORD: &str = "a long password";

async fn start_console(client: &Client, access: Access) -> Url {
    serve_behind_proxy(Console::new(client.clone(), access)).await
}

/// Starts two nodes of one console, each with its own connections.
async fn start_nodes(db: &TestDb) -> (Client, [Url; 2]) {
    let first = Client::connect(&db.url).await.unwrap();
    let second = Client::connect(&db.url).await.unwrap();
    let urls = [
        start_console(&first, Access::password(SECRET)).await,
        start_console(&second, Access::password(SECRET)).await,
    ];
    (first, urls)
}

async fn post_form(url: &Url, path: &str, cookie: &str, fields: &[(&str, &str)]) -> TestResponse {
    let request = get_http_client().post(url.join(path).unwrap()).header("cookie", cookie);
    send_request(with_form_body(request, fields)).await
}

async fn sign_in(url: &Url, name: &str, password: &str) -> TestResponse {
    post_form(url, "console/signIn", "", &[("name", name), ("password", password)]).await
}

#[track_caller]
fn read_cookie(response: &TestResponse) -> String {
    assert_eq!(response.status, 303, "{}", response.text);
    response.get_header("set-cookie").split(';').next().unwrap().to_owned()
}

async fn get_status(url: &Url, path: &str, cookie: &str) -> u16 {
    let request = get_http_client().get(url.join(path).unwrap()).header("cookie", cookie);
    send_request(request).await.status
}

async fn sign_out_revokes_the_session_on_every_node(db: TestDb) {
    let (_, [first, second]) = start_nodes(&db).await;
    let cookie = read_cookie(&sign_in(&first, "值班", SECRET).await);
    let other_cookie = read_cookie(&sign_in(&first, "值班", SECRET).await);
    assert_eq!(get_status(&second, "api/users", &cookie).await, 200);
    let signed_out = post_form(&second, "console/signOut", &cookie, &[]).await;
    assert_contains(signed_out.get_header("set-cookie"), &["=; Max-Age=0"]);
    for url in [&first, &second] {
        assert_eq!(get_status(url, "api/stats", &cookie).await, 401);
        assert_eq!(get_status(url, "api/stats", &other_cookie).await, 200);
    }
}

async fn sign_in_link_works_once(db: TestDb) {
    let (_, urls) = start_nodes(&db).await;
    let link = Access::password(SECRET).sign_in_link("");
    let open_link = |method, url: &Url| {
        send_request(get_http_client().request(method, url.join(&link[1..]).unwrap()))
    };
    assert_eq!(open_link(Method::HEAD, &urls[0]).await.get_header("set-cookie"), "");
    let requests = urls.iter().cycle().take(6).map(|url| open_link(Method::GET, url));
    let (accepted, rejected): (Vec<_>, Vec<_>) =
        join_all(requests).await.into_iter().partition(|response| response.status == 303);
    assert_eq!(accepted.len(), 1);
    for response in rejected {
        assert_eq!((response.status, response.get_header("set-cookie")), (401, ""));
        assert_contains(&response.text, &["has already been used"]);
    }
    let cookie = read_cookie(&accepted[0]);
    assert_eq!(get_status(&urls[1], "api/stats", &cookie).await, 200);
    assert_eq!(get_status(&urls[1], &link[1..], &cookie).await, 303);
}

async fn changes_to_a_user_apply_to_its_sessions(db: TestDb) {
    let (client, [first, second]) = start_nodes(&db).await;
    let accounts = Accounts::new(&client);
    let user =
        accounts.create_user("值班", PASSWORD, Role::Admin, &ModuleScope::All).await.unwrap();
    let sql = "SELECT COUNT(*) FROM yy_job_account WHERE secret_hash LIKE '$argon2id$%'";
    assert_eq!(db.query_integers(sql).await, [1]);
    // The shared secret cannot sign in under the name of a stored user.
    for (name, password) in [("值班", SECRET), ("值班", "wrong"), ("nobody", PASSWORD)] {
        assert_eq!(sign_in(&first, name, password).await.status, 401);
    }
    let cookie = read_cookie(&sign_in(&first, "值班", PASSWORD).await);
    assert_eq!(get_status(&second, "api/users", &cookie).await, 200);

    let mut changes = UserChanges::default();
    changes.role = Some(Role::Viewer);
    changes.version = Some(user.version);
    accounts.update_user("值班", changes.clone()).await.unwrap();
    assert_eq!(get_status(&second, "api/users", &cookie).await, 403);
    assert_eq!(get_status(&second, "api/stats", &cookie).await, 200);

    changes.password = Some("another password".into());
    assert!(matches!(accounts.update_user("值班", changes.clone()).await, Err(Error::Conflict(_))));
    changes.version = None;
    accounts.update_user("值班", changes).await.unwrap();
    assert_eq!(get_status(&second, "api/stats", &cookie).await, 401);

    let cookie = read_cookie(&sign_in(&first, "值班", "another password").await);
    accounts.delete_user("值班").await.unwrap();
    accounts.create_user("值班", "another password", Role::Admin, &ModuleScope::All).await.unwrap();
    assert_eq!(get_status(&second, "api/stats", &cookie).await, 401);
}

async fn token_is_stored_hashed_and_can_be_revoked(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let body = json!({ "name": "checkout", "role": "submitter", "modules": ["shop"] });
    let created = fixture.post("api/tokens", &body).await.expect_json(201);
    let token = created["token"].as_str().unwrap();
    fixture.post("api/tokens", &body).await.assert_error(409, "already exists");
    assert!(!fixture.get("api/tokens").await.text.contains(token));
    let secret = token.strip_prefix("yyjob_").unwrap();
    let sql = format!("SELECT COUNT(*) FROM yy_job_account WHERE secret_hash LIKE '%{secret}%'");
    assert_eq!(db.query_integers(&sql).await, [0]);

    let post = |path: String, body: &'static str| {
        let request = fixture.build_anonymous_request(Method::POST, &path);
        send_request(request.bearer_auth(token).body(body))
    };
    let submit = || post("api/jobs".into(), r#"{"module": "shop", "job": "approval"}"#);
    let job = submit().await.expect_json(201);
    let path = format!("api/jobs/{}", job["id"].as_str().unwrap());
    post(format!("{path}/close"), "").await.assert_error(403, "requires the role operator");
    post(format!("{path}/signals/go"), "").await.expect_json(200);
    assert_eq!(
        fixture.get("api/audit").await.expect_json(200)["records"][0]["by"],
        "token:checkout"
    );

    let revoked = send_request(fixture.build_request(Method::DELETE, "api/tokens/checkout")).await;
    assert_eq!(revoked.status, 204);
    submit().await.assert_error(401, "wrong or revoked");
}

async fn expired_sessions_are_rejected_and_purged(db: TestDb) {
    let clock = build_midnight_clock();
    let client = Client::connect(Database::from(&db.url).clock(clock.clone())).await.unwrap();
    let url = start_console(&client, Access::password(SECRET)).await;
    let cookie = read_cookie(&sign_in(&url, "", SECRET).await);
    clock.advance(Duration::from_hours(12) - MINUTE);
    assert_eq!(get_status(&url, "api/stats", &cookie).await, 200);
    clock.advance(MINUTE);
    assert_eq!(get_status(&url, "api/stats", &cookie).await, 401);
    read_cookie(&sign_in(&url, "", SECRET).await);
    assert_eq!(db.query_integers("SELECT COUNT(*) FROM yy_job_session").await, [1]);
}

async fn two_consoles_on_one_host_keep_separate_sessions(db: TestDb) {
    let mut consoles = Vec::new();
    let mut cookies = Vec::<String>::new();
    for prefix in ["staging", "production"] {
        let client = Client::connect(Database::from(&db.url).prefix(prefix)).await.unwrap();
        let url = start_console(&client, Access::password(SECRET)).await;
        assert_eq!(get_status(&url, "api/stats", &cookies.join("; ")).await, 401);
        let fields = [("password", SECRET)];
        let response = post_form(&url, "console/signIn", &cookies.join("; "), &fields).await;
        assert_eq!(response.headers.get_all("set-cookie").iter().count(), 1);
        cookies.push(read_cookie(&response));
        consoles.push(url);
    }
    assert_ne!(cookies[0].split('=').next(), cookies[1].split('=').next());
    let cookies = cookies.join("; ");
    post_form(&consoles[0], "console/signOut", &cookies, &[]).await;
    assert_eq!(get_status(&consoles[0], "api/stats", &cookies).await, 401);
    assert_eq!(get_status(&consoles[1], "api/stats", &cookies).await, 200);
}

async fn user_changes_own_password(db: TestDb) {
    let client = Client::connect(&db.url).await.unwrap();
    let url = start_console(&client, Access::accounts()).await;
    let shop = ModuleScope::only(["shop"]);
    Accounts::new(&client).create_user("support", PASSWORD, Role::Viewer, &shop).await.unwrap();
    assert_eq!(sign_in(&url, "", "").await.status, 401);
    let cookie = read_cookie(&sign_in(&url, "support", PASSWORD).await);
    let change_password = async |current| {
        let fields = [("current", current), ("password", "another password")];
        post_form(&url, "console/password", &cookie, &fields).await
    };
    assert_eq!(change_password("wrong").await.status, 400);
    let new_cookie = read_cookie(&change_password(PASSWORD).await);
    assert_eq!(get_status(&url, "api/stats", &cookie).await, 401);
    assert_eq!(get_status(&url, "api/stats", &new_cookie).await, 200);
    assert_eq!(sign_in(&url, "support", PASSWORD).await.status, 401);
}

async fn restricted_admin_cannot_grant_other_modules(db: TestDb) {
    let client = Client::connect(&db.url).await.unwrap();
    let (shop, both) = (ModuleScope::only(["shop"]), ModuleScope::only(["shop", "vault"]));
    Accounts::new(&client).create_user("wide", PASSWORD, Role::Viewer, &both).await.unwrap();
    let restricted_client = client.restrict_to(&shop);
    let accounts = Accounts::new(&restricted_client);
    accounts.create_user("narrow", PASSWORD, Role::Admin, &shop).await.unwrap();
    for modules in [ModuleScope::All, both] {
        let created = accounts.create_token("token", Role::Viewer, &modules).await;
        assert!(matches!(created, Err(Error::PermissionDenied(_))));
        let mut changes = UserChanges::default();
        changes.modules = Some(modules);
        let updated = accounts.update_user("narrow", changes).await;
        assert!(matches!(updated, Err(Error::PermissionDenied(_))));
    }
    let mut changes = UserChanges::default();
    changes.password = Some("another password".into());
    assert!(matches!(accounts.update_user("wide", changes).await, Err(Error::NotFound(_))));
    assert_eq!(accounts.list_users().await.unwrap().len(), 1);
}

async fn invalid_accounts_are_rejected(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    for (field, value, expected_text) in [
        ("name", json!("token:ci"), "invalid `name`"),
        ("name", json!("x".repeat(65)), "limit of 64"),
        ("password", json!("short"), "`password` has 5 characters"),
        ("role", json!("root"), "`viewer`"),
        ("modules", json!([]), "`modules` is empty"),
        ("modules", json!(null), "\"*\" for all modules"),
    ] {
        let mut body =
            json!({ "name": "a", "password": PASSWORD, "role": "admin", "modules": "*" });
        body[field] = value;
        fixture.post("api/users", body).await.assert_error(400, expected_text);
    }
    assert_eq!(fixture.get("api/users").await.expect_json(200), json!([]));
}

async fn throttled_client_does_not_lock_others_out(db: TestDb) {
    let (client, [url, _]) = start_nodes(&db).await;
    let token = Accounts::new(&client).create_token("ci", Role::Viewer, &ModuleScope::All).await;
    let send_token = |address: &'static str, token: &str| {
        let request = get_http_client().get(url.join("api/stats").unwrap());
        send_request(request.header("x-forwarded-for", address).bearer_auth(token))
    };
    let send_password = |address: &'static str, password| {
        let request = get_http_client().post(url.join("console/signIn").unwrap());
        let request = request.header("x-forwarded-for", address);
        send_request(with_form_body(request, &[("password", password)]))
    };
    let (throttled, other) = ("192.0.2.1", "192.0.2.2");
    let responses = join_all((0..11).map(|_| send_token(throttled, "wrong"))).await;
    let statuses = Vec::from_iter(responses.iter().map(|response| response.status));
    assert_eq!(statuses.iter().filter(|status| **status == 401).count(), 10, "{statuses:?}");
    let rejected = send_password(throttled, "wrong").await;
    assert_eq!((rejected.status, rejected.get_header("retry-after")), (429, "1"));

    assert_eq!(send_password(other, "wrong").await.status, 401);
    assert_eq!(send_password(other, SECRET).await.status, 303);
    assert_eq!(send_token(throttled, &token.unwrap().token).await.status, 200);
    // A client that shares the throttled address is delayed, but admitted.
    assert_eq!(send_password(throttled, SECRET).await.status, 303);
}

async fn application_routes_require_all_modules(db: TestDb) {
    let client = Client::connect(&db.url).await.unwrap();
    let metrics = Router::new().route("/metrics", get(async || "up 1").post(async || "reset"));
    let console = Console::new(client.clone(), Access::accounts());
    let url = start_server(console.guard(metrics)).await.join("metrics").unwrap();
    let accounts = Accounts::new(&client);
    let all = accounts.create_token("all", Role::Submitter, &ModuleScope::All).await.unwrap();
    let shop = ModuleScope::only(["shop"]);
    let some = accounts.create_token("some", Role::Admin, &shop).await.unwrap();
    for (token, method, expected_status) in
        [(&all, Method::GET, 200), (&all, Method::POST, 403), (&some, Method::GET, 403)]
    {
        let request = get_http_client().request(method, url.clone()).bearer_auth(&token.token);
        assert_eq!(send_request(request).await.status, expected_status);
    }
}
