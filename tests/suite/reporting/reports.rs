//! Reports: counts, failure groups, backlogs and totals.

use std::time::Duration;

use chrono::{DateTime, Utc};
use yyjob_common::store::{LOCK_TIMEOUT, Store};
use yyjob_core::{
    Action, Client, Config, Count, Engine, Filter, NewJob, Outcome, Scope, State,
    config::{ModuleConfig, Tz},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    failures_are_grouped_by_step_and_error_pattern,
    backlog_counts_jobs_by_module_and_step,
    concurrent_counter_compaction_preserves_totals,
    short_queue_counts_stay_exact_beside_long_queue,
);
conformance!([mssql] rollup_during_a_blocked_read_counts_no_job_twice);

const HOUR: Duration = Duration::from_secs(3600);

fn parse_time(time: &str) -> DateTime<Utc> {
    time.parse().unwrap()
}

/// Starts an engine for `shop/order`. The step `a` or `b` gives up if the payload starts with its
/// code, and `b` waits for a signal if the payload is `wait`.
async fn start_kit(db: &TestDb, configure: impl FnOnce(Config) -> Config) -> TestKit {
    let step = |ctx: yyjob_core::StepContext| async move {
        match ctx.payload::<Option<String>>()?.unwrap_or_default() {
            error if error.starts_with(ctx.step()) => Outcome::give_up(error),
            wait if wait == "wait" && ctx.step() == "b" => {
                Outcome::output(&ctx.wait_for::<u8>("go")?)
            }
            _ => Outcome::done(),
        }
    };
    let shop =
        build_shop_config(4, [build_chain("order", &["a", "b"]), build_chain("refund", &["a"])]);
    let engine =
        Engine::builder(&db.url).config(configure(shop)).step_fn("a", step).step_fn("b", step);
    TestKit::start_with(engine, ManualClock::at(parse_time("2031-03-01T15:58:30Z"))).await.unwrap()
}

fn build_order(payload: &str) -> NewJob {
    NewJob::new("shop", "order").payload(&payload)
}

async fn run_orders(kit: &TestKit, payloads: &[&str]) {
    kit.client().submit_all(payloads.iter().map(|payload| build_order(payload))).await.unwrap();
    kit.run_until_idle().await;
}

async fn failures_are_grouped_by_step_and_error_pattern(db: TestDb) {
    let kit = start_kit(&db, |config| config).await;
    let client = kit.client();
    run_orders(&kit, &["b: card 17 refused", "b: card 4242 refused", "a: no stock", "fine"]).await;
    kit.advance(MINUTE).await;
    run_orders(&kit, &["b: card 9 refused", "b: timed out", "b: timed out"]).await;

    let failures = client.failures().await.unwrap();
    let groups: Vec<_> =
        failures.groups.iter().map(|group| (group.count, &*group.step, &*group.error)).collect();
    assert_eq!(
        groups,
        [(3, "b", "b: card 9 refused"), (2, "b", "b: timed out"), (1, "a", "a: no stock")]
    );
    assert_eq!(failures.groups[0].newest_at, parse_time("2031-03-01T15:59:30Z"));

    let id = serde_json::to_value(failures.groups[0].id).unwrap();
    assert!(id.is_string());
    let cards: Filter = serde_json::from_value(serde_json::json!({ "failure": id })).unwrap();
    assert_eq!(client.count(&cards).await.unwrap().jobs, 3);
    assert_eq!(client.act_on_all(cards, Action::close("test")).run().await.unwrap().applied, 3);
    assert_eq!(client.failures().await.unwrap().groups, failures.groups[1..]);
}

async fn backlog_counts_jobs_by_module_and_step(db: TestDb) {
    let idle = ModuleConfig::new("mail").title("Mail").job(build_chain("send", &["a"]));
    let kit = start_kit(&db, |config| config.module(idle)).await;
    let client = kit.client();
    run_orders(&kit, &["wait", "wait", "b: no", "fine"]).await;
    client.pause(&Scope::module("shop"), "test").await.unwrap();
    client.submit(NewJob::new("shop", "refund")).await.unwrap();
    kit.advance(MINUTE).await;
    client.submit_all([NewJob::new("shop", "refund"), build_order("").delay(HOUR)]).await.unwrap();

    let backlog = client.backlog().await.unwrap();
    let [mail, shop] = &backlog[..] else { panic!("{backlog:?}") };
    assert_eq!((&*mail.title, mail.jobs.total()), ("Mail", 0));
    let all = shop.jobs;
    assert_eq!([all.due, all.delayed, all.running, all.waiting, all.failed], [2, 1, 0, 2, 1]);
    assert_eq!(all.oldest_due_at, Some(parse_time("2031-03-01T15:58:30Z")));
    let steps: Vec<_> =
        shop.steps.iter().map(|step| (&*step.job, &*step.step, step.jobs.total())).collect();
    assert_eq!(steps, [("refund", "a", 2), ("order", "b", 3), ("order", "a", 1)]);

    let clock = kit.clock().clone();
    kit.shutdown().await;
    clock.advance(HOUR);
    assert_eq!(
        client.backlog().await.unwrap()[1].jobs.due,
        3,
        "a delayed job counts as due even with no node running"
    );
}

/// Returns the last hour's non-empty buckets, the daily totals, and the count of retained succeeded
/// jobs.
async fn read_totals(client: &Client) -> (Vec<String>, Vec<String>, u64) {
    let hour = client.throughput(HOUR).await.unwrap();
    assert_eq!(hour.len(), 60);
    let non_empty = hour.iter().filter(|bucket| bucket.totals != Default::default());
    let days = client.daily_totals(30).await.unwrap();
    (
        non_empty
            .map(|row| {
                format!("{} {} {}", row.from.time(), row.totals.succeeded, row.totals.failed)
            })
            .collect(),
        days.iter()
            .map(|row| {
                format!("{} {} {} {}", row.date, row.job, row.totals.succeeded, row.totals.failed)
            })
            .collect(),
        client.stats().await.unwrap()[&State::Succeeded],
    )
}

async fn concurrent_counter_compaction_preserves_totals(db: TestDb) {
    let kit = start_kit(&db, |config| config.zone(Tz::Asia__Shanghai)).await;
    let client = kit.client();
    let zone_query = "SELECT version FROM yy_job_meta WHERE day_zone IS NOT NULL";
    wait_until(|| async { db.query_integers(zone_query).await.pop() }).await;
    let build_database = || yyjob_core::Database::from(&db.url).clock(kit.clock().clone());
    let (one, other) =
        tokio::try_join!(Store::open(build_database()), Store::open(build_database())).unwrap();
    let compact_counters = || async {
        tokio::try_join!(one.reports().roll_up_counters(), other.reports().roll_up_counters())
            .unwrap()
    };

    run_orders(&kit, &["", "", "a: no"]).await;
    compact_counters().await;
    let restarted_id = client.submit(build_order("")).await.unwrap().id;
    kit.run_until_idle().await;
    // Past midnight in Shanghai.
    kit.advance(2 * MINUTE).await;
    client.act(restarted_id, Action::restart("test")).await.unwrap();
    kit.run_until_idle().await;

    let days = vec!["2031-03-02 order 1 0".to_owned(), "2031-03-01 order 3 1".to_owned()];
    let expected = (vec!["15:58:00 3 1".to_owned(), "16:00:00 1 0".to_owned()], days.clone(), 3);
    assert_eq!(read_totals(&client).await, expected);
    compact_counters().await;
    assert_eq!(read_totals(&client).await, expected);
    assert_eq!(client.daily_totals(1).await.unwrap().len(), 1);

    kit.clock().advance(9 * 24 * HOUR);
    run_orders(&kit, &[""]).await;
    // The node rolls counters up in the background, leaving four daily rows, one minute row and the
    // retained count.
    wait_until(|| async {
        let granularities = db.query_integers("SELECT span FROM yy_job_tally ORDER BY span").await;
        (granularities == [1, 2, 2, 2, 2, 3]).then_some(())
    })
    .await;
    assert_eq!(read_totals(&client).await.1[1..], days);
}

async fn rollup_during_a_blocked_read_counts_no_job_twice(db: TestDb) {
    let store = Store::open((&db.url).into()).await.unwrap();
    let insert_delta = |began_at: i64| {
        format!(
            "INSERT INTO yy_job_tally (span, began_at, type_id, state, reached, kept) \
             VALUES (0, {began_at}, 1, 5, 1, 1)"
        )
    };
    db.execute(&insert_delta(1)).await;
    let mut transaction = db.begin().await;
    transaction.execute(&insert_delta(2)).await;

    // Without row versions, the query reads the first delta and then waits for the second.
    let mut counts = std::pin::pin!(store.reports().count_by_state());
    let early_counts = tokio::time::timeout(LOCK_TIMEOUT / 2, &mut counts).await;
    store.reports().roll_up_counters().await.unwrap();
    transaction.rollback().await;

    let counts = if let Ok(early_counts) = early_counts { early_counts } else { counts.await };
    assert_eq!(counts.unwrap()[&State::Succeeded], 1);
}

async fn short_queue_counts_stay_exact_beside_long_queue(db: TestDb) {
    let kit = start_kit(&db, |config| config).await;
    let client = kit.client();
    client.submit_all((0..=Count::CAP).map(|_| build_order("").delay(HOUR))).await.unwrap();
    let count = client.count(&Filter::default()).await.unwrap();
    assert_eq!((count.jobs, count.capped), (10_000, true));

    for failed in 1..=2 {
        run_orders(&kit, &["a: no"]).await;
        let (stats, backlog) = (client.stats().await.unwrap(), client.backlog().await.unwrap());
        assert_eq!((stats[&State::Pending], stats[&State::Failed]), (10_001, failed));
        assert_eq!((backlog[0].jobs.delayed, backlog[0].jobs.failed), (10_001, failed));
    }
    client.submit(build_order("").delay(HOUR)).await.unwrap();
    wait_until(|| async {
        (client.stats().await.unwrap()[&State::Pending] == 10_002).then_some(())
    })
    .await;

    db.execute("DELETE FROM yy_job_live WHERE queue = -1").await;
    assert_eq!(
        client.stats().await.unwrap()[&State::Pending],
        0,
        "the count must be exact once the queue is short again"
    );
}
