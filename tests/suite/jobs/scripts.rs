//! How a command step selects its interpreter and passes it the script.
#![cfg(unix)]

use std::{path::Path, time::Duration};

use yyjob_core::{
    Job, State,
    config::{Command, JobConfig, Shell, StepConfig},
};

use super::external_steps::{build_task, get_log, run_job, start_kit, start_script};
use crate::support::*;

conformance!(
    [sqlite]
    shebang_selects_interpreter_and_options,
    shell_script_stops_at_first_failed_command,
    script_runs_from_private_file_that_is_deleted,
    python_script_can_use_process_pool_and_working_directory,
    program_in_script_gets_termination_grace_period,
);

async fn run_command(db: &TestDb, command: impl Into<Command>) -> Job {
    let kit = start_kit(&db.url, StepConfig::command("run", command)).await;
    let job = run_job(&kit, build_task()).await;
    kit.shutdown().await;
    job
}

async fn shebang_selects_interpreter_and_options(db: TestDb) {
    let bash_test = "if [[ 5 -gt 1 ]]; then echo large; else echo small; fi";
    for (script, expected_state, expected_log) in [
        (&*format!("#!/bin/bash\n{bash_test}"), State::Succeeded, "large\n"),
        ("#!/bin/bash -e\nfalse\necho continued", State::Failed, ""),
        ("#!/bin/bash -e -o pipefail\nfalse | true\necho continued", State::Failed, ""),
        ("#!/usr/bin/env -S bash -e\nfalse\necho continued", State::Failed, ""),
        ("#! /bin/sh\nfalse\necho continued", State::Succeeded, "continued\n"),
        ("#!/usr/bin/env python3\nprint('订单')", State::Succeeded, "订单\n"),
    ] {
        for command in [Command::new(script), Command::new(script).shell(Shell::Bash)] {
            let job = run_command(&db, command).await;
            assert_eq!((job.state, get_log(&job)), (expected_state, expected_log), "{script}");
        }
    }
    let job = run_command(&db, "#!/missing/interpreter\ntrue").await;
    assert_contains(job.error.unwrap(), &["failed to spawn `/missing/interpreter`"]);
}

async fn shell_script_stops_at_first_failed_command(db: TestDb) {
    let script = "echo first\nsh -c 'exit 4'\necho continued";
    for command in [Command::new(script), Command::new(script).shell(Shell::Bash)] {
        let job = run_command(&db, command).await;
        assert_eq!(get_log(&job), "first\n");
        assert_eq!(job.error.unwrap(), "the command exited with status 4: first");
    }
}

#[test]
#[ignore = "needs pwsh on the PATH"]
fn powershell_stops_at_first_failed_command() {
    run_test(DatabaseKind::Sqlite, |db| async move {
        for (line, expected_state) in [
            ("Get-Item /missing/file", State::Failed),
            ("sh -c 'exit 4'", State::Failed),
            ("Write-Output ${env:YYJOB_STEP}", State::Succeeded),
        ] {
            let script = format!("{line}\nWrite-Output ('contin' + 'ued')");
            let job = run_command(&db, Command::new(&script).shell(Shell::PowerShell)).await;
            assert_eq!(job.state, expected_state, "{job:?}");
            assert_eq!(get_log(&job).contains("continued"), job.state == State::Succeeded);
        }
    });
}

async fn script_runs_from_private_file_that_is_deleted(db: TestDb) {
    let marker = format!("nightly_export_{}", fastrand::u64(..));
    // Longer than Linux allows for one argument.
    let padding = "#".repeat(200_000);
    let script = format!(
        "if pgrep -f {marker}; then exit 9; fi\n{padding}\necho \"$0\"; ls -ld \"${{0%/*}}\""
    );
    let job = run_command(&db, script.as_str()).await;
    assert_eq!(job.error, None);
    let (path, listing) = get_log(&job).split_once('\n').unwrap();
    assert!(listing.starts_with("drwx------"), "{listing}");
    assert!(!Path::new(path).parent().unwrap().exists());
}

async fn python_script_can_use_process_pool_and_working_directory(db: TestDb) {
    let script = r#"
        import concurrent.futures as futures, multiprocessing, os, sys
        def double(n): return n * 2
        if __name__ == "__main__":
            context = multiprocessing.get_context("spawn")
            with futures.ProcessPoolExecutor(1, mp_context=context) as pool:
                print(list(pool.map(double, [1, 2])), os.getcwd() in sys.path)
    "#;
    let job = run_command(&db, Command::new(script).shell(Shell::Python)).await;
    assert_eq!((job.state, get_log(&job)), (State::Succeeded, "[2, 4] True\n"));
}

async fn program_in_script_gets_termination_grace_period(db: TestDb) {
    let script = r#"sh -c "trap 'sleep 0.05; echo cleanup; exit' TERM; sleep 600 & echo up; wait""#;
    let kit = start_script(&db, script).await;
    let id = kit.client().submit(build_task()).await.unwrap().id;
    wait_for_job(&kit.client(), id, |job| get_log(job) == "up\n").await;
    kit.clock().advance(Duration::from_secs(3601));
    assert_eq!(get_log(&kit.client().wait(id).await.unwrap()), "up\ncleanup\n");
}

#[test]
fn config_variable_syntax_in_script_is_rejected() {
    let check = |command: Command| {
        let job = JobConfig::new("task").step(StepConfig::command("run", command));
        build_shop_config(1, [job]).check()
    };
    for (shell, fix) in [
        (Shell::Sh, "`$REGION`"),
        (Shell::Bash, "`$REGION`"),
        (Shell::Python, "`os.environ[\"REGION\"]`"),
        (Shell::Node, "`process.env.REGION`"),
    ] {
        let error = check(Command::new("echo ${env:REGION}").shell(shell)).unwrap_err();
        assert_contains(error, &["`${env:REGION}`", fix]);
    }
    assert_contains(check(Command::new("#!\ntrue")).unwrap_err(), &["names no interpreter"]);
    check(Command::new("echo ${env:REGION}").shell(Shell::PowerShell)).unwrap();
    check(Command::new("echo ${env:-test} ${env:0:3} ${env:2}")).unwrap();
}
