//! Short runs of the chaos test in `tests/chaos`.

use tokio::process::Command;

use crate::support::*;

conformance!([sqlite, mysql, postgres_direct, mssql] invariants_hold_under_injected_faults);
conformance!([sqlite] checker_detects_a_broken_join, checker_detects_a_broken_group_limit);
conformance!([sqlite] checker_detects_a_broken_run_order);

/// The chaos test kills its database, so it starts a private server of the same kind as `db`. On
/// SQL Server, it creates a database of its own instead.
fn build_command(db: &TestDb) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_chaos"));
    command.args(["run", &format!("{:?}", db.kind).to_lowercase(), "--time-limit=570"]);
    command
}

/// Asserts the exit code of `command`, and returns its output.
async fn run_command(command: &mut Command, expected_code: i32) -> String {
    let output = command.output().await.unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{report}");
    assert_eq!(output.status.code(), Some(expected_code));
    report
}

async fn invariants_hold_under_injected_faults(db: TestDb) {
    let mut command = build_command(&db);
    if cfg!(has_released) {
        command.args(["--released", &std::env::var("YYJOB_TEST_RELEASED").unwrap()]);
    }
    // On a database server, 18 faults cover each combination of target and fault once.
    let report = run_command(command.args(["--jobs=1000", "--faults=18"]), 0).await;
    assert!(report.contains("faults injected: 18"));
    assert_contains(&report, &["executor: SIGKILL", "executor runs: "]);
    assert!(!report.contains("executor runs: 0"));
    assert_eq!(report.contains("processes upgraded: 7"), cfg!(has_released));
}

/// Asserts that a run with `defect` finishes, and has only violations of the kind `violation`.
async fn assert_detected(db: &TestDb, defect: &str, violation: &str, example: &str) {
    let arguments = ["--jobs=180", "--faults=0", "--defect", defect];
    let report = run_command(build_command(db).args(arguments), 1).await;
    assert!(!report.contains("NOT FINISHED"));
    assert_eq!(report.matches("VIOLATION").count(), 1);
    assert_contains(report, &[&format!("VIOLATION, {violation}"), example]);
}

async fn checker_detects_a_broken_join(db: TestDb) {
    assert_detected(&db, "join", "out of order", "Do(Notify) started before").await;
}

async fn checker_detects_a_broken_run_order(db: TestDb) {
    assert_detected(&db, "run-order", "out of order", "started before a run succeeded").await;
}

async fn checker_detects_a_broken_group_limit(db: TestDb) {
    assert_detected(&db, "group-limit", "group limit exceeded", "attempts ran in group").await;
}
