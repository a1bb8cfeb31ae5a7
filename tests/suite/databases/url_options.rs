//! The options of MySQL and PostgreSQL URLs, and PostgreSQL's search path.

use sea_orm::{ConnectOptions, TransactionTrait};
use yyjob_core::{Client, Database, Engine, Error};

use crate::support::{
    account::{Account, build_anonymous_url, get_database_name},
    *,
};

conformance!([mysql, mariadb, postgres] options_that_require_tls_never_connect_in_plain_text);
conformance!(
    [mysql, mariadb, postgres_direct]
    user_password_and_database_options_are_honoured,
    options_of_release_0_1_are_accepted,
);
conformance!(
    // PgBouncer rejects `options`, which carries the search path.
    [postgres_direct]
    schema_options_select_the_schema,
    tables_later_in_search_path_are_not_shared,
    missing_first_schema_is_rejected,
);

const PASSWORD: &str = "hunter2";

async fn run_order(db: &TestDb, database: impl Into<Database>) -> Engine {
    let config = build_shop_config(1, [build_chain("order", &["a"])]);
    let engine = Fixture::new(db).build_engine_on(database, config).start().await.unwrap();
    let client = engine.client();
    wait_for_success(&client, submit_job(&client, "order", fastrand::u32(..)).await).await;
    engine
}

async fn options_that_require_tls_never_connect_in_plain_text(db: TestDb) {
    let shared_options = ["sslMode=REQUIRED", "sslmode=require", "useSSL=true", "tls=true"];
    let other_options = ["ssl=true", "tls=skip-verify", "requireSSL=true", "ssl_mode=verify-full"];
    for option in shared_options.into_iter().chain(other_options).chain(["ssl-ca=ca.pem"]) {
        let error = Client::connect(format!("{}?{option}", db.url)).await.expect_err(option);
        assert_contains(error, &["server does not support TLS"]);
    }
    for option in ["useSSL=false", "tls=preferred", "sslMode=DISABLED", "ssl=0"] {
        Client::connect(format!("{}?{option}", db.url)).await.expect(option);
    }
}

async fn user_password_and_database_options_are_honoured(db: TestDb) {
    let account = Account::create(&db).await;
    let database = get_database_name(&db);
    let server = build_anonymous_url(&db).replace(&database, "");
    let Account { user, password, .. } = &account;

    let url = format!("{server}?user={user}&password={password}&database={database}");
    run_order(&db, url).await.shutdown(MINUTE).await;

    assert_eq!(db.query_integers("SELECT COUNT(*) FROM yy_job").await, [1]);
    let error = Client::connect(format!("{}?user=nobody", db.url)).await.unwrap_err();
    assert_contains(error, &["nobody"]);
    account.remove().await;
}

async fn options_of_release_0_1_are_accepted(db: TestDb) {
    let options = match db.kind {
        DatabaseKind::Postgres => {
            "sslmode=allow&application_name=shop&options=-c%20work_mem%3D8MB&options[jit]=off\
             &hostaddr=127.0.0.1&statement-cache-capacity=10"
        }
        _ => {
            "ssl-mode=PREFERRED&charset=utf8mb4&collation=utf8mb4_bin&timezone=%2B08:00\
             &tls-sni-servername=localhost&statement-cache-capacity=10"
        }
    };
    run_order(&db, format!("{}?{options}", db.url)).await.shutdown(MINUTE).await;
}

async fn schema_options_select_the_schema(db: TestDb) {
    for (option, schema) in [("currentSchema", "a"), ("search_path", "b"), ("schema", "\"C, d\"")] {
        db.execute(&format!("CREATE SCHEMA {schema}")).await;

        run_order(&db, format!("{}?{option}={schema}", db.url)).await.shutdown(MINUTE).await;

        assert_eq!(db.query_integers(&format!("SELECT COUNT(*) FROM {schema}.yy_job")).await, [1]);
    }
    let count_public_tables = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(db.query_integers(count_public_tables).await, [0]);
}

async fn tables_later_in_search_path_are_not_shared(db: TestDb) {
    let count_public_indexes = "SELECT COUNT(*) FROM pg_indexes WHERE schemaname = 'public'";
    run_order(&db, &db.url).await.shutdown(MINUTE).await;
    let index_count = db.query_integers(count_public_indexes).await;
    db.execute("CREATE SCHEMA billing").await;
    let mut options = ConnectOptions::new(&db.url);
    options.set_schema_search_path("billing,public");
    let connection = sea_orm::Database::connect(options).await.unwrap();

    let url = format!("{}?options[search_path]=billing,public", db.url);
    run_order(&db, url).await.shutdown(MINUTE).await;
    let engine = run_order(&db, &connection).await;
    let transaction = connection.begin().await.unwrap();
    let submitted = engine.client().submit_in(&transaction, build_job("order", "in")).await;
    transaction.commit().await.unwrap();
    wait_for_success(&engine.client(), submitted.unwrap().id).await;

    assert_eq!(db.query_integers("SELECT COUNT(*) FROM public.yy_job").await, [1]);
    assert_eq!(db.query_integers("SELECT COUNT(*) FROM billing.yy_job").await, [3]);
    assert_eq!(db.query_integers(count_public_indexes).await, index_count);
}

async fn missing_first_schema_is_rejected(db: TestDb) {
    for search_path in ["billing", "billing,public", "\"$user\", billing, public"] {
        let url = format!("{}?options[search_path]={search_path}", db.url);
        let error = Client::connect(url).await.expect_err(search_path);
        assert!(matches!(error, Error::Config(_)), "{error}");
        assert_contains(error, &["billing)", "CREATE SCHEMA"]);
    }
}

/// Asserts that `url` is rejected before any connection attempt.
async fn assert_rejected(url: &str, expected_texts: &[&str]) {
    let error = Client::connect(url).await.unwrap_err();
    assert!(matches!(error, Error::Config(_)), "{url}: {error}");
    assert!(!error.to_string().contains("hunter"), "{error}");
    assert_contains(error, expected_texts);
}

/// Binds a loopback port, so that a URL that is wrongly accepted reaches no other server.
fn reserve_port() -> (tokio::net::TcpSocket, u16) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

#[tokio::test]
async fn unsupported_option_is_rejected_by_name_without_its_value() {
    let (_socket, port) = reserve_port();
    for (scheme, query, expected_texts) in [
        ("mysql", "trustCertificateKeyStorePassword=hunter3", &["trustCertificateKeyStore"][..]),
        ("mysql", "currentSchema=hunter3", &["currentSchema"]),
        ("mysql", "sslMode=hunter3", &["sslMode", "verify-ca"]),
        ("mysql", "tls=hunter3", &["tls"]),
        ("mysql", "port=hunter3", &["`port`"]),
        ("mysql", "useSSL=true&sslMode=DISABLED", &["useSSL", "sslMode"]),
        ("mysql", "allowPublicKeyRetrieval=false", &["allowPublicKeyRetrieval"]),
        ("mysql", "password=hunter3&hunter4=1", &["option 2"]),
        ("postgres", "sslpassword=hunter3", &["sslpassword"]),
        ("postgres", "channel_binding=require", &["channel_binding"]),
        ("postgres", "gssencmode=require", &["gssencmode"]),
        ("postgres", "target_session_attrs=read-write", &["target_session_attrs"]),
        ("postgres", "hostaddr=hunter3", &["hostaddr"]),
        ("postgres", "ssl=true&sslmode=prefer", &["`ssl`", "`sslmode`"]),
        ("postgres", "hunter2=1", &["option 1"]),
    ] {
        let url = format!("{scheme}://me:{PASSWORD}@127.0.0.1:{port}/shop?{query}");
        assert_rejected(&url, expected_texts).await;
    }
}

#[tokio::test]
async fn unescaped_password_error_names_the_cause() {
    let (_socket, port) = reserve_port();
    for scheme in ["mysql", "postgres", "mssql"] {
        for prefix in ["x#", "x/", "x?"].map(String::from).into_iter().chain(
            // With these, the user and the start of the password parse as a host and a port.
            ["#", "/", "?", "?hunter="].map(|separator| format!("{port}{separator}")),
        ) {
            let url = format!("{scheme}://127.0.0.1:{prefix}{PASSWORD}@127.0.0.1:{port}/shop");
            assert_rejected(&url, &["password", "percent-encoded", "%23"]).await;
        }
    }
}
