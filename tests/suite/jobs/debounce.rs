//! Debounced submits, and their races with one another and with claims.

use std::time::Duration;

use futures_util::future::join_all;
use yyjob_core::{
    Client, Debounce, Error, Filter, JobId, NewJob, Outcome, Reason, State, Submitted,
    config::Route,
};

use crate::support::{app_transaction::AppTransaction, *};

conformance!(
    submits_replace_payload_and_postpone_job_until_max_delay,
    batch_merges_submits_of_each_key_in_order,
    started_job_keeps_its_payload,
    prefetched_job_does_not_lose_last_payload,
    concurrent_submits_and_claims_never_lose_last_payload,
    rolled_back_submit_changes_nothing,
);
conformance!([mysql, mariadb, postgres]
    transaction_with_old_snapshot_never_loses_payload,
    job_is_not_claimed_while_transaction_replaces_its_payload,
);
conformance!([sqlite] invalid_debounce_is_rejected, deadline_moves_with_postponed_job, debounced_broadcast_splits_with_last_payload);

const SECOND: Duration = Duration::from_secs(1);
const ISOLATION_LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

fn build_debounced_job(key: &str, delay: Duration, payload: i64) -> NewJob {
    NewJob::new("shop", "index").payload(&payload).debounce(Debounce::new(key, delay))
}

/// Makes the handler `a` record `ran PAYLOAD`.
fn record_payloads(fixture: &Fixture) {
    let calls = fixture.calls.clone();
    fixture.stub("a", move |ctx| {
        calls.record(format!("ran {}", ctx.payload::<i64>()?));
        Outcome::done()
    });
}

fn list_run_payloads(fixture: &Fixture) -> Vec<i64> {
    let entries = fixture.calls.entries();
    entries.iter().filter_map(|entry| entry.strip_prefix("ran ")?.parse().ok()).collect()
}

async fn start_engine(db: &TestDb) -> TestEngine {
    let types = [build_chain("index", &["a"]), build_chain("other", &["a"])];
    let engine = TestEngine::start_with_types(db, types).await;
    record_payloads(&engine);
    engine
}

async fn begin_at_level(db: &TestDb, level: &str) -> AppTransaction {
    let mut transaction = db.begin().await;
    let set_level = format!("SET TRANSACTION ISOLATION LEVEL {level}");
    match db.kind {
        DatabaseKind::Sqlite => {}
        // MySQL sets the level of the next transaction.
        DatabaseKind::Mysql | DatabaseKind::Mariadb => {
            transaction.execute(&format!("COMMIT; {set_level}; BEGIN")).await;
        }
        DatabaseKind::Postgres | DatabaseKind::Mssql => transaction.execute(&set_level).await,
    }
    transaction
}

/// Submits `job` in `transaction` and commits. Repeats that at `level` while the database asks to.
async fn submit_with_retry(
    db: &TestDb,
    client: &Client,
    mut transaction: AppTransaction,
    level: &str,
    job: NewJob,
) -> Submitted {
    loop {
        match transaction.submit(client, job.clone()).await {
            Ok(submitted) => {
                transaction.commit().await;
                return submitted;
            }
            Err(Error::RetryTransaction(_)) => transaction.rollback().await,
            Err(error) => panic!("{error}"),
        }
        transaction = begin_at_level(db, level).await;
    }
}

async fn submits_replace_payload_and_postpone_job_until_max_delay(db: TestDb) {
    let engine = start_engine(&db).await;
    let debounce = Debounce::new("product-9", SECOND * 5).max_delay(SECOND * 10);
    let submit = async |code: &str, payload: i64| {
        let job = NewJob::new("shop", code).payload(&payload).debounce(debounce.clone());
        engine.client.submit(job).await.unwrap()
    };
    let latest_run_at = engine.get_time_after(SECOND * 10);
    let first = submit("index", 1).await;
    assert!(first.created);

    engine.kit.advance(SECOND * 4).await;
    let second = submit("index", 2).await;
    assert_eq!((second.id, second.created), (first.id, false));
    let until = engine.get_time_after(SECOND * 5);
    let expected = Reason::Debounced { key: "product-9".into(), until };
    assert_eq!(engine.get_job(first.id).await.reason, Some(expected));

    engine.kit.advance(SECOND * 4).await;
    assert!(!submit("index", 3).await.created);
    assert!(submit("other", 100).await.created);
    assert_eq!(engine.get_job(first.id).await.run_at, Some(latest_run_at));
    assert_eq!(engine.get_job_after(SECOND * 2, first.id).await.state, State::Succeeded);
    assert_eq!(list_run_payloads(&engine), [3]);

    let next = submit("index", 4).await;
    assert!(next.created);
    // The entry of the key now belongs to `next`, and must survive the deletion.
    engine.client.delete(first.id, None).await.unwrap();
    assert_eq!(submit("index", 5).await.id, next.id);
}

async fn batch_merges_submits_of_each_key_in_order(db: TestDb) {
    let engine = start_engine(&db).await;
    let build = |key, payload| build_debounced_job(key, SECOND, payload).serial_key("s");
    let plain = NewJob::new("shop", "index").payload(&9);
    let jobs = [build("x", 1), build("y", 2), plain, build("x", 3), build("x", 4), build("y", 5)];
    let results = engine.client.submit_all(jobs).await.unwrap();

    let created: Vec<_> = results.iter().map(|result| result.created).collect();
    assert_eq!(created, [true, true, true, false, false, false]);
    assert_eq!([3, 4, 5].map(|index| results[index].id), [0, 0, 1].map(|index| results[index].id));
    engine.kit.advance(SECOND).await;
    let mut payloads = list_run_payloads(&engine);
    payloads.sort_unstable();
    assert_eq!(payloads, [4, 5, 9]);
}

async fn started_job_keeps_its_payload(db: TestDb) {
    let index = build_chain("index", &["fail"]).retry_ladder([MINUTE]);
    let engine = TestEngine::start_with_types(&db, [index]).await;
    // With no delay, the submit itself may claim the job.
    for delay in [Duration::ZERO, SECOND] {
        let key = format!("{delay:?}");
        let first = engine.run_job(build_debounced_job(&key, delay, 1)).await;
        let first = engine.get_job_after(delay, first.id).await;
        assert!(matches!(first.reason, Some(Reason::Retrying { .. })), "{first:?}");

        assert!(engine.client.submit(build_debounced_job(&key, delay, 2)).await.unwrap().created);
        assert_eq!(engine.get_job(first.id).await.payload.as_str(), "1");
    }
}

async fn prefetched_job_does_not_lose_last_payload(db: TestDb) {
    let types = [build_chain("index", &["a"]), build_chain("other", &["b"])];
    let fixture = Fixture::with_config(&db, build_shop_config(1, types));
    record_payloads(&fixture);
    let node = fixture.start_node("only").await;
    let client = fixture.connect_client().await;
    // Whether a node prefetches, and for how long, depends on timing.
    for round in 1_i64.. {
        // A node prefetches once it has measured fast steps.
        run_jobs(&client, (0..50).map(|_| NewJob::new("shop", "index").payload(&0))).await;
        fixture.block_handler("b");
        let blocker = NewJob::new("shop", "other").priority(1);
        let jobs = [blocker, build_debounced_job("k", Duration::ZERO, -round)];
        let first_id = client.submit_all(jobs).await.unwrap()[1].id;
        fixture.calls.wait_for("b", round as usize).await;

        let last = client.submit(build_debounced_job("k", Duration::ZERO, round)).await.unwrap();
        let was_prefetched = last.created && !list_run_payloads(&fixture).contains(&-round);
        fixture.unblock_handler("b");
        wait_for_success(&client, first_id).await;
        wait_for_success(&client, last.id).await;
        assert_eq!(fixture.calls.count(&format!("ran {round}")), 1);
        assert_eq!(fixture.calls.count(&format!("ran {}", -round)), usize::from(last.created));
        if was_prefetched {
            break;
        }
    }
    node.shutdown(Duration::ZERO).await;
}

async fn concurrent_submits_and_claims_never_lose_last_payload(db: TestDb) {
    const ROUND_COUNT: i64 = 6;
    let fixture = Fixture::with_config(&db, build_shop_config(2, [build_chain("index", &["a"])]));
    record_payloads(&fixture);
    let (_nodes, client) = fixture.start_cluster().await;
    let levels = [None, None].into_iter().chain(ISOLATION_LEVELS.map(Some));
    // The jobs are due at once, so that claims race with the submits.
    let run_submitter = async |(submitter, level): (usize, Option<&str>)| {
        let mut results = Vec::new();
        for round in 0..ROUND_COUNT {
            let payload = submitter as i64 * ROUND_COUNT + round;
            let job = build_debounced_job("shared", Duration::from_millis(round as u64), payload);
            let submitted = match level {
                None => client.submit(job).await.unwrap(),
                Some(level) => {
                    let transaction = begin_at_level(&db, level).await;
                    submit_with_retry(&db, &client, transaction, level, job).await
                }
            };
            results.push((payload, submitted));
        }
        results
    };
    let results = join_all(levels.enumerate().map(run_submitter)).await;

    let all_results = results.concat();
    let created = all_results.iter().filter(|(_, submitted)| submitted.created);
    let ids: Vec<JobId> = created.map(|(_, submitted)| submitted.id).collect();
    assert!(all_results.iter().all(|(_, submitted)| ids.contains(&submitted.id)));
    assert_eq!(client.count(&Filter::default()).await.unwrap().jobs, ids.len() as u64);
    for id in &ids {
        // Each job ran with the stored payload, which is some submitter's last one for that job.
        let payload: i64 = wait_for_success(&client, *id).await.payload.to().unwrap();
        assert_eq!(fixture.calls.count(&format!("ran {payload}")), 1);
        let own_results = &results[(payload / ROUND_COUNT) as usize];
        let last = own_results.iter().rfind(|(_, submitted)| submitted.id == *id);
        assert_eq!(last.unwrap().0, payload);
    }
    let payloads = list_run_payloads(&fixture);
    assert_eq!(payloads.len(), ids.len());
    assert!(payloads.iter().any(|payload| payload % ROUND_COUNT == ROUND_COUNT - 1));
}

async fn rolled_back_submit_changes_nothing(db: TestDb) {
    let engine = start_engine(&db).await;
    let first = engine.run_job(build_debounced_job("k", SECOND, 1)).await;
    let mut transaction = db.begin().await;
    let merged = transaction.submit(&engine.client, build_debounced_job("k", MINUTE, 2)).await;
    assert_eq!(merged.unwrap().id, first.id);
    transaction.rollback().await;

    engine.kit.advance(SECOND).await;
    assert_eq!(list_run_payloads(&engine), [1]);
}

async fn transaction_with_old_snapshot_never_loses_payload(db: TestDb) {
    db.execute("CREATE TABLE effects (n BIGINT)").await;
    let engine = start_engine(&db).await;
    let mut payload = 0;
    for level in ISOLATION_LEVELS {
        // The first job is submitted before or after the snapshot, and has or has not run.
        for (is_in_snapshot, has_run) in
            [(true, true), (true, false), (false, true), (false, false)]
        {
            payload += 1;
            let key = payload.to_string();
            let submit_first = || engine.run_job(build_debounced_job(&key, SECOND, 0));
            if is_in_snapshot {
                submit_first().await;
            }
            let mut transaction = begin_at_level(&db, level).await;
            transaction.query_integers("SELECT n FROM effects").await;
            submit_first().await;
            if has_run {
                engine.kit.advance(SECOND).await;
            }

            let job = build_debounced_job(&key, SECOND, payload);
            let submitted = submit_with_retry(&db, &engine.client, transaction, level, job).await;
            assert_eq!(submitted.created, has_run, "{level}");
            engine.kit.advance(SECOND).await;
            assert_eq!(list_run_payloads(&engine).last(), Some(&payload), "{level}");
        }
    }
}

async fn job_is_not_claimed_while_transaction_replaces_its_payload(db: TestDb) {
    let engine = start_engine(&db).await;
    let first = engine.run_job(build_debounced_job("k", SECOND, 1)).await;
    let other = engine.run_job(build_debounced_job("other", SECOND, 100)).await;
    let mut transaction = db.begin().await;
    transaction.submit(&engine.client, build_debounced_job("k", SECOND, 2)).await.unwrap();

    engine.kit.clock().advance(SECOND);
    wait_for_success(&engine.client, other.id).await;
    transaction.commit().await;
    wait_for_success(&engine.client, first.id).await;
    assert_eq!(list_run_payloads(&engine), [100, 2]);
}

async fn invalid_debounce_is_rejected(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("index", &["a"])]).await;
    let job = || build_debounced_job("k", MINUTE, 1);
    for (job, expected) in [
        (job().key("k"), "cannot have a key"),
        (job().delay(SECOND), "its own delay"),
        (build_debounced_job("", SECOND, 1), "the debounce key must not be empty"),
        (job().debounce(Debounce::new("k", MINUTE).max_delay(SECOND)), "maxDelay"),
    ] {
        assert_contains(engine.client.submit(job).await.unwrap_err(), &[expected]);
    }
    engine.stub("a", move |ctx| {
        ctx.spawn(job());
        Outcome::done()
    });
    let parent = engine.run_job(NewJob::new("shop", "index")).await;
    assert_contains(parent.error.unwrap(), &["a child cannot have the debounce key"]);
}

async fn debounced_broadcast_splits_with_last_payload(db: TestDb) {
    let index = build_chain("index", &["a"]).route(Route::Broadcast).shards(2);
    let engine = TestEngine::start_with_types(&db, [index]).await;
    record_payloads(&engine);
    engine.run_job(build_debounced_job("k", SECOND, 1)).await;
    engine.run_job(build_debounced_job("k", SECOND, 2)).await;
    engine.kit.advance(SECOND).await;
    assert_eq!(list_run_payloads(&engine), [2, 2]);
}

async fn deadline_moves_with_postponed_job(db: TestDb) {
    let engine = start_engine(&db).await;
    for payload in 1..=4 {
        engine.run_job(build_debounced_job("k", SECOND * 5, payload).deadline(SECOND)).await;
        engine.kit.advance(SECOND * 4).await;
    }
    engine.kit.advance(SECOND).await;
    assert_eq!(list_run_payloads(&engine), [4]);
}
