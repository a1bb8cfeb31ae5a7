//! Schedules, job types and retention, while nodes with different configs share a module.

use std::time::Duration;

use yyjob_core::{
    Client, Config, Error, JobId,
    config::{JobConfig, ModuleConfig, ScheduleConfig},
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    services_that_share_a_module_keep_each_others_schedules,
    restart_of_one_service_retires_nothing,
    jobs_are_purged_by_the_retention_of_their_type,
    type_without_published_retention_is_purged_once_retired,
    removed_type_is_retired_when_its_last_node_stops,
    removed_type_is_retired_when_its_last_node_is_lost,
    schedule_of_removed_module_can_be_deleted,
    removed_schedule_is_purged_after_retention,
);

const DAY: Duration = Duration::from_secs(86_400);

fn build_scheduled_job(code: &str) -> JobConfig {
    build_chain(code, &["a"]).schedule(ScheduleConfig::every(MINUTE).name(code))
}

async fn start_kit(db: &TestDb, clock: &ManualClock, config: Config) -> TestKit {
    let engine = Fixture::new(db).build_engine_on(&db.url, config.node_timeout(NODE_TIMEOUT * 2));
    TestKit::start_with(engine, clock.clone()).await.unwrap()
}

async fn wait_until_retired(client: &Client, code: &str) {
    wait_until(|| async {
        let job_types = client.job_types().await.unwrap();
        job_types.iter().any(|job_type| job_type.job == code && job_type.retired).then_some(())
    })
    .await;
}

async fn wait_until_removed(client: &Client, name: &str) {
    wait_until(|| async {
        matches!(client.schedule(name).await, Err(Error::NotFound(_))).then_some(())
    })
    .await;
}

/// Moves the clock in steps that are long enough to start a purge, until the job `id` is deleted.
async fn wait_until_purged(client: &Client, clock: &ManualClock, id: JobId) {
    wait_until(|| async {
        clock.advance(MINUTE);
        matches!(client.get(id).await, Err(Error::NotFound(_))).then_some(())
    })
    .await;
}

async fn services_that_share_a_module_keep_each_others_schedules(db: TestDb) {
    let clock = build_midnight_clock();
    let billing = start_kit(&db, &clock, build_shop_config(2, [build_scheduled_job("bill")])).await;
    let mailing = start_kit(&db, &clock, build_shop_config(2, [build_scheduled_job("mail")])).await;
    let client = mailing.client();

    billing.advance(MINUTE).await;
    for name in ["bill", "mail"] {
        assert_eq!(client.schedule(name).await.unwrap().ticks.len(), 1, "{name}");
    }

    billing.shutdown().await;
    wait_until(|| async {
        clock.advance(MINUTE);
        matches!(client.schedule("bill").await, Err(Error::NotFound(_))).then_some(())
    })
    .await;
    wait_until_retired(&client, "bill").await;
}

async fn restart_of_one_service_retires_nothing(db: TestDb) {
    let clock = build_midnight_clock();
    let billing = start_kit(&db, &clock, build_shop_config(2, [build_scheduled_job("bill")])).await;
    let old_types = [build_chain("mail", &["a"]), build_chain("fax", &["a"])];
    let old_mailing = start_kit(&db, &clock, build_shop_config(2, old_types)).await;
    let mailing = start_kit(&db, &clock, build_shop_config(2, [build_chain("mail", &["a"])])).await;
    let client = mailing.client();

    billing.shutdown().await;
    old_mailing.shutdown().await;

    // The check that retires `fax` also finds that no node has `bill`.
    wait_until_retired(&client, "fax").await;
    submit_job(&client, "bill", 1).await;
    mailing.advance(MINUTE).await;
    assert_eq!(client.schedule("bill").await.unwrap().ticks.len(), 1);
}

async fn jobs_are_purged_by_the_retention_of_their_type(db: TestDb) {
    let clock = build_midnight_clock();
    let build_config =
        |code, retention| build_shop_config(2, [build_chain(code, &["a"])]).retention(retention);
    let billing = start_kit(&db, &clock, build_config("bill", DAY * 30)).await;
    let mailing = start_kit(&db, &clock, build_config("mail", DAY)).await;
    let client = mailing.client();
    let bill = wait_for_success(&client, submit_job(&client, "bill", 1).await).await.id;

    // The second job expires only for a purge that starts after the first one is deleted.
    for key in 0..2 {
        let mail = wait_for_success(&client, submit_job(&client, "mail", key).await).await.id;
        clock.advance(DAY);
        wait_until_purged(&client, &clock, mail).await;
    }
    client.get(bill).await.unwrap();

    billing.shutdown().await;
    clock.advance(DAY * 28);
    wait_until_purged(&client, &clock, bill).await;
}

async fn type_without_published_retention_is_purged_once_retired(db: TestDb) {
    let clock = build_midnight_clock();
    let billing = start_kit(&db, &clock, build_shop_config(2, [build_chain("bill", &["a"])])).await;
    // Release 0.1 publishes no retention.
    db.execute(
        r#"UPDATE yy_job_type SET content = REPLACE(content, '"retention"', '"unknown"');
           UPDATE yy_job_meta SET revision = revision + 1"#,
    )
    .await;
    let config = build_shop_config(2, [build_chain("mail", &["a"])]).retention(DAY);
    let mailing = start_kit(&db, &clock, config).await;
    let client = mailing.client();
    let bill = wait_for_success(&client, submit_job(&client, "bill", 1).await).await.id;

    for key in 0..2 {
        let mail = wait_for_success(&client, submit_job(&client, "mail", key).await).await.id;
        clock.advance(DAY);
        wait_until_purged(&client, &clock, mail).await;
    }
    client.get(bill).await.unwrap();

    billing.shutdown().await;
    wait_until_purged(&client, &clock, bill).await;
    assert!(clock.now() < build_midnight_clock().now() + DAY * 30);
}

/// Starts an old node with the scheduled type `gift`, and then a new node without it.
async fn start_rolling_deploy(db: &TestDb) -> [TestKit; 2] {
    let clock = build_midnight_clock();
    let old_types = [build_chain("order", &["a"]), build_scheduled_job("gift")];
    let old = start_kit(db, &clock, build_shop_config(2, old_types)).await;
    let new = start_kit(db, &clock, build_shop_config(2, [build_chain("order", &["a"])])).await;
    let client = new.client();
    wait_for_success(&client, submit_job(&client, "gift", 1).await).await;
    [old, new]
}

async fn removed_type_is_retired_when_its_last_node_stops(db: TestDb) {
    let [old, new] = start_rolling_deploy(&db).await;
    let client = new.client();

    old.shutdown().await;

    wait_until_retired(&client, "gift").await;
    let result = client.submit(build_job("gift", 2)).await;
    assert!(matches!(result, Err(Error::UnknownJobType(_))), "{result:?}");
    wait_until_removed(&client, "gift").await;
}

async fn removed_type_is_retired_when_its_last_node_is_lost(db: TestDb) {
    let [old, new] = start_rolling_deploy(&db).await;

    drop(old);

    wait_until_retired(&new.client(), "gift").await;
    wait_until_removed(&new.client(), "gift").await;
}

async fn schedule_of_removed_module_can_be_deleted(db: TestDb) {
    let clock = build_midnight_clock();
    let build_config = || build_shop_config(2, [build_scheduled_job("order")]);
    let depot = ModuleConfig::new("depot").job(build_scheduled_job("count"));
    let old = start_kit(&db, &clock, build_config().module(depot)).await;
    old.advance(MINUTE).await;
    let new = start_kit(&db, &clock, build_config()).await;
    let client = new.client();
    assert!(matches!(client.delete_schedule("count").await, Err(Error::Conflict(_))));

    old.shutdown().await;

    client.delete_schedule("count").await.unwrap();
    assert_eq!(db.query_integers("SELECT id FROM yy_job_schedule").await.len(), 1);
    assert_eq!(db.query_integers("SELECT id FROM yy_job_tick").await.len(), 1);
}

async fn removed_schedule_is_purged_after_retention(db: TestDb) {
    let clock = build_midnight_clock();
    let old = start_kit(&db, &clock, build_shop_config(2, [build_scheduled_job("order")])).await;
    old.advance(MINUTE).await;
    old.shutdown().await;
    let build_config = || build_shop_config(2, [build_chain("order", &["a"])]);
    start_kit(&db, &clock, build_config()).await.shutdown().await;

    clock.advance(DAY * 31);
    start_kit(&db, &clock, build_config()).await.shutdown().await;

    for table in ["schedule", "tick"] {
        assert_eq!(db.query_integers(&format!("SELECT id FROM yy_job_{table}")).await, [0_i64; 0]);
    }
}
