//! The options of SQL Server addresses, credentials and Azure's transient errors, against a mock server.

use std::sync::Arc;

use parking_lot::Mutex;
use yyjob_common::{driver::TransactionLibrary, store::Store};
use yyjob_core::{Client, Credentials, Database, Error, Fault};

use super::{
    driver::{build_order, start_engine},
    mock_server::{MockServer, PASSWORD, Response},
};
use crate::support::*;

fn build_ado_string(server: &MockServer, options: &str) -> String {
    format!("Server=tcp:127.0.0.1,{};Initial Catalog=shop;{options}", server.port)
}

#[tokio::test]
async fn sql_client_spellings_are_accepted() {
    let server = MockServer::start().await;
    let login = format!("User ID=app;Password={PASSWORD};Encrypt=DANGER_PLAINTEXT");
    for options in [
        "Persist Security Info=False;MultipleActiveResultSets=False;Connection Timeout=30;",
        "MultiSubnetFailover=True;Integrated Security=false;Authentication=Sql Password",
        "Application Name=订单;Workstation ID=web;ApplicationIntent=ReadWrite;Packet Size=4096",
    ] {
        let address = build_ado_string(&server, &format!("{login};{options}"));
        Client::connect(address).await.expect(options);
    }
    let url = format!(
        "mssql://127.0.0.1:{}?user=app&password={PASSWORD}&databaseName=shop&encrypt=disable",
        server.port
    );
    Client::connect(url).await.unwrap();

    for request in server.find_requests("login") {
        assert_eq!(request.text, format!("login app {PASSWORD} shop"));
    }
}

#[tokio::test]
async fn encryption_spellings_are_honoured() {
    let login = format!("User ID=app;Password={PASSWORD}");
    let plain_server = MockServer::start().await;
    let address = build_ado_string(&plain_server, &format!("{login};Encrypt=Mandatory"));
    assert_contains(Client::connect(address).await.unwrap_err(), &["encryption"]);
    assert!(plain_server.find_requests("login").is_empty());

    // The mock server cannot finish a handshake, so a trusted certificate fails at a later stage.
    let server = MockServer::with_untrusted_certificate().await;
    for (option, is_verified) in
        [("Trust Server Certificate=True", false), ("Encrypt=Optional", true)]
    {
        let address = build_ado_string(&server, &format!("{login};{option}"));
        let error = Client::connect(address).await.unwrap_err();
        assert!(!matches!(error, Error::Config(_)), "{error}");
        assert_eq!(error.to_string().contains("UnknownIssuer"), is_verified, "{error}");
    }
}

#[tokio::test]
async fn unsupported_option_is_rejected_by_name_before_login() {
    let server = MockServer::start().await;
    for (options, expected_texts) in [
        ("Integrated Security=SSPI", &["Integrated Security"][..]),
        ("Trusted_Connection=yes;User ID=app;Password=hunter2", &["Trusted_Connection"]),
        ("Authentication=Active Directory Default;User ID=app", &["Authentication", "credentials"]),
        ("User ID=app;Failover Partner=hunter2", &["Failover Partner"]),
        ("User ID=app;Column Encryption Setting=hunter2", &["Column Encryption Setting"]),
        ("User ID=app;MultiSubnetFailover=hunter2", &["MultiSubnetFailover"]),
        ("User ID=app;Password=x;hunter2=y", &["option 6"]),
        ("Password=hunter2", &["no user", "credentials"]),
    ] {
        let address = build_ado_string(&server, &format!("Encrypt=DANGER_PLAINTEXT;{options}"));
        let error = Client::connect(address).await.expect_err(options);
        assert!(matches!(error, Error::Config(_)), "{error}");
        assert!(!error.to_string().contains("hunter2"), "{error}");
        assert_contains(error, expected_texts);
    }
    assert!(server.find_requests("login").is_empty());
}

#[tokio::test]
async fn azure_transient_errors_fail_start_and_are_retried_afterwards() {
    for code in [926, 4060, 4221, 10928, 10929, 40613, 49918, 49919, 49920] {
        let server = MockServer::start().await;
        server.respond_once("login", Response::Error(code, "not available"));
        assert_contains(
            Client::connect(server.build_url()).await.unwrap_err(),
            &[&code.to_string()],
        );

        let engine = start_engine(server.build_url()).await;
        server.respond_once("INSERT INTO yy_job_live ", Response::Error(code, "not available"));
        server.respond_once("login", Response::Error(code, "not available"));

        assert!(engine.client().submit(build_order()).await.unwrap().created, "{code}");
    }
}

#[tokio::test]
async fn each_new_connection_gets_current_credentials() {
    let server = MockServer::start().await;
    let credentials = Arc::new(Mutex::new(Err("no token yet")));
    let shared = credentials.clone();
    let options = "Encrypt=DANGER_PLAINTEXT;Authentication=Active Directory Default";
    let database = Database::from(build_ado_string(&server, options))
        .credentials(move || std::future::ready(shared.lock().clone()));
    let get_last_login = || server.find_requests("login").pop().unwrap().text;

    let error = Client::connect(database.clone()).await.unwrap_err();
    assert_eq!(error.fault(), Some(Fault::Unreachable));
    assert_contains(error, &["no token yet"]);

    *credentials.lock() = Ok(Credentials::access_token("first"));
    let store = Store::open(database).await.unwrap();
    assert_eq!(get_last_login(), "login token first");

    *credentials.lock() = Ok(Credentials::access_token("second"));
    store.jobs().begin_step_transaction(TransactionLibrary::Tiberius).await.unwrap();
    assert_eq!(get_last_login(), "login token second");

    *credentials.lock() = Ok(Credentials::password("app", "rotated"));
    store.disconnect().await.unwrap();
    store.nodes().list_peers().await.unwrap();
    assert_eq!(get_last_login(), "login app rotated shop");
}
