//! The tiberius driver, against a mock server.

use std::{sync::Arc, time::Duration};

use yyjob_common::{
    driver::{Sql, TransactionLibrary, Value, connect_tiberius},
    model::{
        AttemptOutcome, AttemptResult, JobInput, JobRecord, NodeId, Phase, Plan, Policy, Submission,
    },
    store::{StepTransaction, Store},
};
use yyjob_core::{
    CancellationToken, Client, Database, Engine, Error, Fault, JobTypeName, NewJob, StepSpec,
    TiberiusClient, Transaction,
};

use super::{
    mock_server::{MockServer, PASSWORD, Response},
    tds::Cell,
};
use crate::support::*;

const INSERT_LIVE: &str = "INSERT INTO yy_job_live ";

pub async fn start_engine(database: impl Into<Database>) -> Engine {
    let engine =
        Engine::builder(database).config(build_shop_config(1, [build_chain("order", &["a"])]));
    CallLog::default().register_steps(engine, &["a"]).start().await.unwrap()
}

pub fn build_order() -> NewJob {
    NewJob::new("shop", "order")
}

fn build_integer_response(number: i64) -> Response {
    Response::Row(vec![Cell::Big(Some(number))])
}

fn build_hanging_response() -> Response {
    Response::After(CancellationToken::new())
}

/// Commits a step transaction in the same way as the engine.
pub async fn commit_step(store: &Store, transaction: StepTransaction) {
    let plan = Plan::new(JobTypeName::new("shop", "order"), vec![StepSpec::new("a", "a")]);
    let (id, now) = (store.generate_job_id(), store.clock().now());
    let job = Submission::new(id, Arc::new(plan), &Policy::default(), JobInput::default(), now);
    let phase = Phase::Running { node: NodeId::random(), fencing_token: 1, claimed_at: now };
    let job = JobRecord { phase, version: 1, ..job.to_record(now) };
    let outcome = AttemptOutcome::Succeeded(None);
    let result = AttemptResult {
        node: "node".into(),
        started_at: now,
        ended_at: now,
        outcome,
        redacted_output: None,
    };
    store.jobs().commit_step(Some(transaction), &job, &result, &mut []).await.unwrap();
}

#[tokio::test]
async fn values_round_trip_through_tds() {
    let (server, long) = (MockServer::start().await, "订单 🧾 ".repeat(5000));
    let build_text_cell = |text: &str| Cell::Text(Some(text.into()));
    let sent = [
        Cell::Big(Some(i64::MIN)),
        Cell::Big(None),
        build_text_cell(&long),
        Cell::Bytes(vec![0, 255]),
    ];
    let rest = [Cell::Int(-7), Cell::Text(None), build_text_cell("")];
    server.respond_once("SELECT @P1", Response::Row([&sent[..], &rest].concat()));
    let mut client = connect_tiberius(&server.build_url()).await.unwrap();

    let values =
        vec![i64::MIN.into(), Value::Integer(None), (&*long).into(), Value::Bytes(&[0, 255])];
    let sql = Sql { text: "SELECT @P1, @P2, @P3, @P4".into(), values };
    let row = client.into_session().fetch(sql).await.unwrap().remove(0);

    assert_eq!(server.wait_for_request("SELECT @P1").await.values, sent);
    let integers = [0, 1, 4].map(|column| row.optional_integer(column).unwrap());
    assert_eq!(integers, [Some(i64::MIN), None, Some(-7)]);
    let texts = [2, 5, 6].map(|column| row.optional_text(column).unwrap());
    assert_eq!(texts, [Some(&*long), None, Some("")]);
    assert_eq!(row.bytes(3).unwrap(), [0, 255]);
    for result in [row.integer(2), row.integer(1), row.integer(99)] {
        assert_eq!(result.unwrap_err().fault(), Some(Fault::Refused));
    }
}

#[tokio::test]
async fn duplicate_key_error_returns_existing_job() {
    let server = MockServer::start().await;
    let engine = start_engine(server.build_url()).await;
    for code in [2601, 2627] {
        server.respond_once("INSERT INTO yy_job_key", Response::Error(code, "duplicate key"));
        server.respond_once("INSERT INTO yy_job_key", build_integer_response(0));
        let owner = vec![Cell::Big(Some(42)), Cell::Bytes(b"k".into())];
        server.respond_once("SELECT job_id, job_key", Response::Row(owner));
        let mut client = connect_tiberius(&server.build_url()).await.unwrap();

        let submitted =
            engine.client().submit_in(&mut client, build_order().key("k")).await.unwrap();

        assert_eq!((submitted.id.to_string(), submitted.created), ("42".into(), false));
    }
    assert!(server.find_requests(INSERT_LIVE).is_empty());
}

#[tokio::test]
async fn deadlock_retries_whole_transaction() {
    let server = MockServer::start().await;
    let engine = start_engine(server.build_url()).await;
    server.respond_once(INSERT_LIVE, Response::Error(1205, "chosen as the deadlock victim"));

    assert!(engine.client().submit(build_order()).await.unwrap().created);

    assert_eq!(server.find_requests("INSERT INTO yy_job ").len(), 2);
    let find_next_request = |insert: usize| {
        let connection = server.find_requests(INSERT_LIVE)[insert].connection;
        let all = server.find_requests("").into_iter().filter(|sent| sent.connection == connection);
        all.map(|sent| sent.text).skip_while(|text| !text.contains(INSERT_LIVE)).nth(1)
    };
    assert!(wait_until(|| async { find_next_request(0) }).await.ends_with("ROLLBACK"));
    assert_eq!(find_next_request(1).unwrap(), "COMMIT");
}

#[tokio::test]
async fn deadlock_in_caller_transaction_returns_retry_error() {
    let server = MockServer::start().await;
    let engine = start_engine(server.build_url()).await;
    server.respond_once(INSERT_LIVE, Response::Error(1205, "chosen as the deadlock victim"));
    let mut client = connect_tiberius(&server.build_url()).await.unwrap();

    let error = engine.client().submit_in(&mut client, build_order()).await.unwrap_err();

    assert!(matches!(error, Error::RetryTransaction(_)), "{error}");
    assert_eq!(server.find_requests(INSERT_LIVE).len(), 1);
}

#[tokio::test]
async fn timed_out_connection_is_replaced() {
    let server = MockServer::start().await;
    let engine =
        start_engine(Database::from(server.build_url()).timeout(Duration::from_secs(2))).await;
    server.respond_once(INSERT_LIVE, build_hanging_response());

    engine.client().submit(build_order()).await.unwrap();

    assert_eq!(
        server.wait_for_later_requests(&server.wait_for_request(INSERT_LIVE).await).await,
        [""; 0]
    );
}

#[tokio::test]
async fn dropped_call_closes_its_connection() {
    let server = MockServer::start().await;
    let client = Client::connect(server.build_url()).await.unwrap();
    server.respond_once("yy_job_live", build_hanging_response());

    let request = tokio::select! {
        _ = client.stats() => panic!("the call returned without a response"),
        request = server.wait_for_request("yy_job_live") => request,
    };

    client.stats().await.unwrap();
    assert_eq!(server.wait_for_later_requests(&request).await, [""; 0]);
}

#[tokio::test]
async fn step_connection_is_reused_only_after_clean_commit() {
    let server = MockServer::start().await;
    let store = Store::open(server.build_url().into()).await.unwrap();
    let begin = || async {
        store.jobs().begin_step_transaction(TransactionLibrary::Tiberius).await.unwrap()
    };
    let drop_query = async |sql, reply| {
        let mut transaction = begin().await;
        server.respond_once(sql, reply);
        tokio::select! {
            _ = transaction.handle::<TiberiusClient>().unwrap().execute(sql, &[]) => panic!("the query returned without a response"),
            _ = server.wait_for_request(sql) => {}
        }
        transaction
    };

    commit_step(&store, begin().await).await;
    drop(drop_query("EXEC in_a_step_that_fails", build_hanging_response()).await);
    let response_token = CancellationToken::new();
    let succeeding =
        drop_query("EXEC in_one_that_succeeds", Response::After(response_token.clone())).await;
    response_token.cancel();
    commit_step(&store, succeeding).await;
    drop(begin().await);
    drop(begin().await);

    let begins = server.find_requests("SET IMPLICIT_TRANSACTIONS ON");
    let connections: Vec<_> =
        begins.iter().map(|sent| sent.connection - begins[0].connection).collect();
    assert_eq!(connections, [0, 0, 1, 2, 3]);
    assert_eq!(
        server
            .wait_for_later_requests(&server.wait_for_request("in_a_step_that_fails").await)
            .await,
        [""; 0]
    );
}

#[tokio::test]
async fn large_batch_stays_within_parameter_and_row_limits() {
    let server = MockServer::start().await;
    let engine = start_engine(server.build_url()).await;
    let jobs = (0..2500).map(|n| build_order().key(n.to_string()).serial_key("line"));

    assert_eq!(engine.client().submit_all(jobs).await.unwrap().len(), 2500);

    let inserts = server.find_requests("INSERT INTO");
    assert!(inserts.iter().all(|insert| insert.values.len() <= 2098));
    assert!(inserts.iter().all(|insert| insert.text.matches("),(").count() < 1000));
}

#[tokio::test]
async fn reads_use_readpast_only_without_snapshot_isolation() {
    for has_snapshots in [false, true] {
        let server = MockServer::start().await;
        server.respond_once(
            "is_read_committed_snapshot_on",
            build_integer_response(has_snapshots.into()),
        );

        Client::connect(server.build_url()).await.unwrap().stats().await.unwrap();

        assert_eq!(
            server.wait_for_request("yy_job_live").await.text.contains("READPAST"),
            !has_snapshots
        );
    }
}

#[tokio::test]
async fn login_is_not_sent_without_tls_or_to_untrusted_server() {
    for (server, cause) in [
        (MockServer::start().await, "encryption"),
        (MockServer::with_untrusted_certificate().await, "UnknownIssuer"),
    ] {
        let ado = format!("Server=127.0.0.1,{};User Id=app;Password={PASSWORD}", server.port);
        for address in [server.build_strict_url(), ado] {
            let error = Client::connect(address).await.unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains(PASSWORD), "{error}");
        }
        assert!(server.find_requests("login").is_empty());
    }
}

#[tokio::test]
async fn url_and_ado_string_accept_special_characters_in_password() {
    let server = MockServer::start().await;
    let port = server.port;
    for address in [
        format!("mssql://app:p%40ss;w%2Fd'@127.0.0.1:{port}/my%20shop?Encrypt=DANGER_PLAINTEXT"),
        format!(
            "Data Source=tcp:127.0.0.1,{port}; User ID=app; Password=\"p@ss;w/d'\"; \
             Initial Catalog=my shop; Encrypt=DANGER_PLAINTEXT;\n"
        ),
    ] {
        Client::connect(address).await.unwrap();
        assert_eq!(
            server.find_requests("login").pop().unwrap().text,
            "login app p@ss;w/d' my shop"
        );
    }
}

#[tokio::test]
async fn login_follows_server_redirect() {
    let (gateway, server) = (MockServer::start().await, MockServer::start().await);
    gateway.respond_once("login", Response::Redirect(server.port));

    connect_tiberius(&gateway.build_url()).await.unwrap();

    assert_eq!(server.find_requests("login app").len(), 1);
}

#[tokio::test]
async fn invalid_address_error_gives_cause_and_omits_password() {
    let server = MockServer::start().await;
    server.respond_once("login", Response::Error(18456, "Login failed for user 'app'."));
    let (url, host) = (server.build_strict_url(), format!("127.0.0.1,{}", server.port));
    for (address, cause) in [
        (server.build_url(), "Login failed"),
        (format!("{url}?{PASSWORD}=1"), "only options"),
        (format!("{url}?encrypt=maybe"), "boolean"),
        (format!("{url}?trustServerCertificate=true&trustServerCertificateCA=a"), "exclusive"),
        (url.replace("app:", "app:x/"), "port"),
        (url.replace("app:", "app:12?"), "percent-encoded"),
        (format!("Server={host};Password='{PASSWORD}"), "quote"),
        (format!(r"Server=127.0.0.1\express;Password={PASSWORD}"), "TCP port"),
    ] {
        let database = Database::from(address);
        let message =
            format!("{database:?} {}", Client::connect(database.clone()).await.unwrap_err());
        assert!(message.contains(cause) && !message.contains(PASSWORD), "{message}");
    }
}
