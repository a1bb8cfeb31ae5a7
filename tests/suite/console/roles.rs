//! Sends a request to every route, for each role and module scope.

use std::collections::BTreeSet;

use axum::http::Method;
use serde_json::{Value, json};
use yyjob_console::Role;

use super::{fixture::*, route_table::ROUTES, two_modules::TwoModules};
use crate::support::*;

conformance!([sqlite]
    route_table_lists_every_route,
    every_route_requires_its_role,
    every_write_route_rejects_cross_site_requests,
    every_route_treats_other_modules_as_missing,
);

pub struct Route {
    /// `None` for a public route.
    pub role: Option<Role>,
    needs_all_modules: bool,
    pub method: Method,
    pub pattern: &'static str,
    url: &'static str,
    body: &'static str,
}

pub fn list_routes() -> Vec<Route> {
    let parse_line = |line: &'static str| {
        let fields: Vec<_> = line.split(' ').collect();
        let role = fields[0].trim_end_matches('*');
        Route {
            role: (role != "public").then(|| role.parse().unwrap()),
            needs_all_modules: fields[0].ends_with('*'),
            method: fields[1].parse().unwrap(),
            pattern: fields[2],
            url: fields[3],
            body: fields.get(4).copied().unwrap_or_default(),
        }
    };
    ROUTES.trim().lines().map(parse_line).collect()
}

/// The values of the placeholders in [`ROUTES`].
struct Subject([(&'static str, String); 4]);

impl Subject {
    async fn load(fixture: &TwoModules, module: &str) -> Self {
        let body = json!({ "action": "close", "filter": { "module": module, "state": "closed" } });
        let request = fixture.build_request(Some(Role::Admin), None, Method::POST, "api/bulk");
        let request = request.header("x-module", module).json(&body);
        let bulk = send_request(request).await.expect_json(202);
        Self([
            ("MODULE", module.into()),
            ("FAILED_ID", fixture.get_job_id(module, "fail").await.to_string()),
            ("WAITING_ID", fixture.get_job_id(module, "wait").await.to_string()),
            ("BULK_ID", bulk["id"].as_str().unwrap().into()),
        ])
    }

    fn build_missing() -> Self {
        let values = [
            ("MODULE", "ghost"),
            ("FAILED_ID", "1000000000000000001"),
            ("WAITING_ID", "1000000000000000002"),
            ("BULK_ID", "1000000000000000003"),
        ];
        Self(values.map(|(name, value)| (name, value.into())))
    }

    fn expand_placeholders(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (name, value)| text.replace(name, value))
    }

    fn restore_placeholders(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (name, value)| text.replace(value, name))
    }
}

async fn call_route(
    fixture: &TwoModules,
    route: &Route,
    subject: &Subject,
    role: Option<Role>,
    module: Option<&str>,
) -> TestResponse {
    let url = subject.expand_placeholders(route.url);
    let request = fixture.build_request(role, module, route.method.clone(), &url);
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    send_request(request.body(subject.expand_placeholders(route.body))).await
}

/// Reads the paths from the router itself and their methods from `Allow`, so that the test also
/// finds a route that bypasses the console's own declarations.
async fn route_table_lists_every_route(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let description = format!("{:?}", fixture.router);
    let is_path = |text: &&str| text.starts_with('/') && !text.contains("{*");
    let mut actual_routes = BTreeSet::new();
    for pattern in description.split('"').filter(is_path) {
        let path = pattern.replace(['{', '}'], "_");
        let request = fixture.build_request(Some(Role::Admin), None, Method::OPTIONS, &path);
        let response = send_request(request).await;
        assert_eq!(response.status, 405, "{pattern}");
        for method in response.get_header("allow").split(',').filter(|method| *method != "HEAD") {
            actual_routes.insert(format!("{method} {pattern}"));
        }
    }
    let listed_routes: BTreeSet<_> =
        list_routes().iter().map(|route| format!("{} {}", route.method, route.pattern)).collect();
    let differences = Vec::from_iter(actual_routes.symmetric_difference(&listed_routes));
    assert!(differences.is_empty(), "update `ROUTES` for these routes: {differences:#?}");
}

async fn every_route_requires_its_role(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let shop = Subject::load(&fixture, "shop").await;
    let markers = fixture.list_vault_markers().await;
    for route in list_routes() {
        for role in [None].into_iter().chain(Role::ALL.map(Some)) {
            for module in [Some("shop"), None] {
                let response = call_route(&fixture, &route, &shop, role, module).await;
                let context = format!(
                    "{} {} as {role:?} of {module:?}: {} {}",
                    route.method, route.pattern, response.status, response.text
                );
                if role.is_none() && route.role.is_some() {
                    assert_eq!(response.status, 401, "{context}");
                } else if role < route.role || route.needs_all_modules && module.is_some() {
                    assert_eq!(response.status, 403, "{context}");
                } else if route.method == Method::GET {
                    assert!(response.status < 400, "{context}");
                } else {
                    // A repeated write may conflict with the first, or find its object deleted.
                    assert!(matches!(response.status, 200..=400 | 404 | 409), "{context}");
                }
                if module.is_some() || role.is_none() {
                    let leak = markers.iter().find(|marker| response.text.contains(*marker));
                    assert_eq!(leak, None, "{context}");
                }
            }
        }
    }
}

async fn every_write_route_rejects_cross_site_requests(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let shop = Subject::load(&fixture, "shop").await;
    let is_protected_write = |route: &Route| route.role.is_some() && route.method != Method::GET;
    for route in list_routes().into_iter().filter(is_protected_write) {
        let url = shop.expand_placeholders(route.url);
        let request = fixture.build_request(Some(Role::Admin), None, route.method.clone(), &url);
        let response = send_request(request.header("sec-fetch-site", "cross-site")).await;
        assert_eq!(response.status, 403, "{} {}", route.method, route.pattern);
    }
}

async fn every_route_treats_other_modules_as_missing(db: TestDb) {
    let fixture = TwoModules::start(&db).await;
    let vault = Subject::load(&fixture, "vault").await;
    let missing = Subject::build_missing();
    let markers = fixture.list_vault_markers().await;
    let vault_state = read_vault_state(&fixture).await;
    for route in list_routes() {
        let request_text = vault.expand_placeholders(&format!("{} {}", route.url, route.body));
        for role in Role::ALL.map(Some) {
            let call = |subject| call_route(&fixture, &route, subject, role, Some("shop"));
            let (response, expected) = (call(&vault).await, call(&missing).await);
            let context = format!("{} {request_text} as {role:?}: {}", route.method, response.text);
            assert_eq!(response.status, expected.status, "{context}");
            if response.status >= 400 {
                let expected_text = missing.restore_placeholders(&expected.text);
                assert_eq!(vault.restore_placeholders(&response.text), expected_text, "{context}");
            }
            // A response may repeat what the request named, as a bulk action repeats its filter.
            let mut secrets = markers.iter().filter(|marker| !request_text.contains(*marker));
            assert_eq!(secrets.find(|secret| response.text.contains(*secret)), None, "{context}");
        }
    }
    assert_eq!(read_vault_state(&fixture).await, vault_state);
}

async fn read_vault_state(fixture: &TwoModules) -> Vec<Value> {
    let mut state = Vec::new();
    for path in ["jobs", "schedules", "jobTypes", "audit", "users", "tokens"] {
        let path = format!("api/{path}");
        let request = fixture.build_request(Some(Role::Admin), Some("vault"), Method::GET, &path);
        state.push(send_request(request).await.expect_json(200));
    }
    state
}
