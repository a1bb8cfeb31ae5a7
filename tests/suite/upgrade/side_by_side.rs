//! A rolling deploy: a node of release 0.1 is under load while a current node starts and joins it.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};
use yyjob_core::{Filter, Job, JobId, State};

use super::shared::{
    load::{
        ACCOUNT_COUNT, MIXED_ROUND_COUNT, PARCELS_PER_ORDER, Release, Round, start_node,
        submit_mixed_rounds,
    },
    views::read_jobs,
};
use crate::support::{DatabaseKind, TestDb, run_test, wait_for_success};

/// Like `conformance!`, and also ignores the test without the executable of release 0.1.
macro_rules! test_on {
    ($database:ident, $kind:ident, $is_available:meta) => {
        #[test]
        #[cfg_attr(
            not(all(has_released, $is_available)),
            ignore = "YYJOB_TEST_RELEASED or the server's URL is not set"
        )]
        fn $database() {
            run_test(DatabaseKind::$kind, run_both_releases);
        }
    };
}

test_on!(sqlite, Sqlite, all());
test_on!(mysql, Mysql, has_mysql);
test_on!(mariadb, Mariadb, has_mariadb);
test_on!(postgres, Postgres, has_postgres);
test_on!(mssql, Mssql, has_mssql);

/// A row of the table `effect`.
struct Effect {
    release_number: i64,
    counter: i64,
}

/// Each job's effects, in the order of its steps.
type Effects = BTreeMap<JobId, Vec<Effect>>;

async fn run_both_releases(db: TestDb) {
    create_tables(&db).await;
    let mut old_node = Command::new(std::env::var("YYJOB_TEST_RELEASED").unwrap())
        .args(["node", &db.url])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stdin = old_node.stdin.take().unwrap();
    let mut stdout = BufReader::new(old_node.stdout.take().unwrap()).lines();
    assert_eq!(stdout.next_line().await.unwrap().as_deref(), Some("ready"));

    let new_node = start_node(&db.url, Release::New).await.unwrap();
    let client = new_node.client();
    stdin.write_all(b"started\n").await.unwrap();
    let new_rounds = submit_mixed_rounds(&client).await.unwrap();
    let old_rounds = stdout.next_line().await.unwrap().expect("the 0.1 node exited");
    let old_rounds: Vec<Round> = serde_json::from_str(&old_rounds).unwrap();
    for round in old_rounds.iter().chain(&new_rounds) {
        wait_for_success(&client, round.order).await;
        wait_for_success(&client, round.transfer).await;
    }
    drop(stdin);
    assert!(old_node.wait().await.unwrap().success());
    new_node.shutdown(Duration::from_secs(10)).await;

    let jobs = read_jobs(&client, &Filter::default()).await.unwrap();
    assert_eq!(jobs.len(), (old_rounds.len() + new_rounds.len()) * (2 + PARCELS_PER_ORDER));
    assert_eq!(client.stats().await.unwrap()[&State::Succeeded], jobs.len() as u64);
    let effects = read_effects_of_each_step(&db, &jobs).await;
    for rounds in [&old_rounds, &new_rounds] {
        assert_transfers_ran_serially(rounds, &effects);
        assert_both_releases_ran(rounds, &effects);
    }
}

async fn create_tables(db: &TestDb) {
    let accounts: Vec<_> = (0..ACCOUNT_COUNT).map(|id| format!("({id}, 0)")).collect();
    db.execute(&format!(
        "CREATE TABLE effect (job_id BIGINT, step_index BIGINT, release_number BIGINT, counter BIGINT);
         CREATE TABLE account (id BIGINT PRIMARY KEY, counter BIGINT);
         INSERT INTO account (id, counter) VALUES {}",
        accounts.join(", ")
    ))
    .await;
}

/// Reads the table `effect`, and asserts that it has exactly one row for each step of `jobs`.
async fn read_effects_of_each_step(db: &TestDb, jobs: &[Job]) -> Effects {
    let query_column = async |column: &str| {
        db.query_integers(&format!("SELECT {column} FROM effect ORDER BY job_id, step_index")).await
    };
    let job_ids = query_column("job_id").await;
    let step_indexes = query_column("step_index").await;
    let mut expected = Vec::new();
    for job in jobs.iter().rev() {
        expected.extend((0..job.steps.len() as i64).map(|index| (i64::from(job.id), index)));
    }
    let actual: Vec<_> = job_ids.iter().copied().zip(step_indexes).collect();
    assert_eq!(actual, expected, "a step's effect was lost or repeated");

    let release_numbers = query_column("release_number").await;
    let counters = query_column("counter").await;
    let mut effects = Effects::new();
    for (row, job_id) in job_ids.into_iter().enumerate() {
        let effect = Effect { release_number: release_numbers[row], counter: counters[row] };
        effects.entry(job_id.into()).or_default().push(effect);
    }
    effects
}

/// `rounds` are those of one node, in the order in which it submitted them.
fn assert_transfers_ran_serially(rounds: &[Round], effects: &Effects) {
    let mut last_counters = BTreeMap::new();
    for round in rounds {
        let [debit, credit] = &effects[&round.transfer][..] else { panic!("{round:?}") };
        assert_eq!(credit.counter, debit.counter + 1, "{round:?} overlapped another transfer");
        let last_counter = last_counters.insert(round.account, credit.counter).unwrap_or(0);
        assert!(last_counter < debit.counter, "{round:?} overtook an earlier transfer");
    }
}

fn assert_both_releases_ran(rounds: &[Round], effects: &Effects) {
    let ran_on_both = |job_id: &JobId| {
        [Release::Old, Release::New].iter().all(|release| {
            effects[job_id].iter().any(|effect| effect.release_number == *release as i64)
        })
    };
    let shared_round_count = rounds
        .iter()
        .filter(|round| ran_on_both(&round.order) && ran_on_both(&round.transfer))
        .count();
    assert!(
        shared_round_count as i64 >= MIXED_ROUND_COUNT / 2,
        "only {shared_round_count} rounds had steps on both releases"
    );
}
