//! Checks T-SQL without a server: with Microsoft's parser, and for rules that the parser does not
//! enforce.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use yyjob_common::{
    dialect::{MSSQL, MSSQL_SNAPSHOT},
    driver::{TransactionLibrary, connect_tiberius},
    store::{Store, all_statements},
};

use super::{
    driver::{build_order, commit_step, start_engine},
    mock_server::MockServer,
};

fn list_store_statements() -> Vec<String> {
    [all_statements(&MSSQL).unwrap(), all_statements(&MSSQL_SNAPSHOT).unwrap()].concat()
}

/// Captures the SQL that the driver sends, including its wrappers around the store's statements.
async fn capture_driver_statements() -> Vec<String> {
    let server = MockServer::start().await;
    let (engine, store) =
        (start_engine(server.build_url()).await, Store::open(server.build_url().into()).await);
    let (mut client, store) =
        (connect_tiberius(&server.build_url()).await.unwrap(), store.unwrap());
    engine.client().submit_in(&mut client, build_order()).await.unwrap();
    commit_step(
        &store,
        store.jobs().begin_step_transaction(TransactionLibrary::Tiberius).await.unwrap(),
    )
    .await;
    let sent = server.find_requests("").into_iter().map(|request| request.text);
    sent.filter(|text| !text.starts_with("login") && text != "close").collect()
}

fn parse_statements(statements: &[String]) -> Result<(), String> {
    let mut maxdop = Command::new(std::env::var("YYJOB_TEST_MAXDOP").unwrap())
        .args(["--parser-version", "2017"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("YYJOB_TEST_MAXDOP must name the maxdop program");
    maxdop.stdin.take().unwrap().write_all(statements.join("\nGO\n").as_bytes()).unwrap();
    let output = maxdop.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() && stderr.is_empty() { Ok(()) } else { Err(stderr) }
}

#[tokio::test]
#[cfg_attr(not(has_maxdop), ignore = "YYJOB_TEST_MAXDOP is not set")]
async fn every_statement_parses_as_t_sql() {
    let mut statements = [list_store_statements(), capture_driver_statements().await].concat();
    if let Err(error) = parse_statements(&statements) {
        let first_invalid = statements
            .chunks(1)
            .find_map(|statement| Some((statement, parse_statements(statement).err()?)));
        panic!("{error}{first_invalid:?}");
    }

    statements.insert(statements.len() / 2, "SELECT id FROM yy_job LIMIT 1".into());
    assert!(parse_statements(&statements).unwrap_err().contains("Incorrect syntax near 'LIMIT'"));
}

#[test]
fn table_hints_appear_only_where_sql_server_allows() {
    for statement in list_store_statements() {
        // Errors 10724 and 1069.
        let target = statement.strip_prefix("UPDATE ").and_then(|rest| rest.split_once(" SET "));
        assert!(target.is_none_or(|(target, _)| !target.contains("WITH")), "{statement}");
        let target = statement.strip_prefix("DELETE FROM ").and_then(|rest| rest.split(' ').nth(1));
        assert_ne!(target, Some("WITH"), "{statement}");
        // READPAST skips only row locks, and a large scan may otherwise request page locks.
        assert_eq!(
            statement.matches("READPAST").count(),
            statement.matches("READPAST, ROWLOCK").count(),
            "{statement}"
        );
        // Error 8622: FORCESEEK needs a predicate.
        let forced_seek = statement.rsplit_once("FORCESEEK");
        assert!(forced_seek.is_none_or(|(_, rest)| rest.contains(" WHERE ")), "{statement}");
    }
}
