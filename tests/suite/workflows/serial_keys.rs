//! Serial keys: jobs with the same key run one at a time.

use futures_util::future::join_all;
use yyjob_core::{
    Action, Config, JobId, NewJob, Outcome, Reason, Signal, State, config::ModuleConfig,
};

use crate::support::*;

conformance!(
    serial_key_orders_jobs_of_module_regardless_of_priority,
    waiting_job_holds_serial_lock_and_blocks_no_other_key,
    failed_job_holds_serial_lock_until_operator_acts,
    reopened_job_joins_end_of_wait_queue,
    rolled_back_submit_does_not_block_serial_key,
    child_cannot_wait_for_serial_key_held_by_ancestor,
    three_nodes_preserve_submission_order,
    wait_queue_order_survives_crash_of_lock_holder,
    many_keys_with_long_and_short_wait_queues_keep_their_order,
    successors_stay_on_node_that_releases_lock,
);

fn build_config() -> Config {
    build_shop_config(
        4,
        [build_saga("move", &["debit/repay", "credit"]), build_saga("audit", &["count"])],
    )
    .module(ModuleConfig::new("bank").job(build_saga("audit", &["count"])))
}

fn build_transfer(key: impl ToString) -> NewJob {
    build_job("move", key).serial_key("account")
}

fn build_blocked_reason(holder: JobId) -> Option<Reason> {
    Some(Reason::SerialKey { key: "account".into(), holder: Some(holder) })
}

async fn serial_key_orders_jobs_of_module_regardless_of_priority(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    let audit = build_job("audit", "b").serial_key("account").priority(5);

    run_jobs(
        &engine.client,
        [build_transfer("a").priority(-5), audit, build_transfer("c").priority(9)],
    )
    .await;

    assert_eq!(engine.calls.join_all(), "debit a, credit a, count b, debit c, credit c");
}

async fn waiting_job_holds_serial_lock_and_blocks_no_other_key(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub("credit a", |ctx| Outcome::output(&ctx.wait_for::<()>("cleared")?));
    let first = engine.run_job(build_transfer("a").delay(MINUTE)).await;
    assert_eq!(first.reason, Some(Reason::Delayed { until: engine.get_time_after(MINUTE) }));

    let second = engine.run_job(build_transfer("b")).await;
    assert_eq!((second.state, second.reason), (State::Waiting, build_blocked_reason(first.id)));
    assert_eq!(
        engine.get_job_after(MINUTE, second.id).await.reason,
        build_blocked_reason(first.id)
    );
    let other_module = NewJob::new("bank", "audit").serial_key("account");
    for other in
        [build_job("audit", "c").serial_key("Account"), build_job("audit", "d"), other_module]
    {
        assert_eq!(engine.run_job(other).await.state, State::Succeeded);
    }

    engine.send_signal(first.id, Signal::new("cleared")).await;
    assert_eq!(engine.get_job(second.id).await.state, State::Succeeded);
}

async fn failed_job_holds_serial_lock_until_operator_acts(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    engine.stub_failure("credit");
    let submitted =
        engine.client.submit_all(["a", "b", "gone", "c", "d"].map(build_transfer)).await.unwrap();
    let [a, b, closed, c, d] = [0, 1, 2, 3, 4].map(|index| submitted[index].id);
    assert_eq!(engine.get_job(b).await.reason, build_blocked_reason(a));
    engine.apply_action(closed, Action::close("ops")).await;
    engine.apply_action(d, Action::restart("ops")).await;

    let actions = [Action::close("ops"), Action::compensate("ops"), Action::skip("ops")];
    for (holder, action) in [a, b, c].into_iter().zip(actions) {
        assert_eq!(engine.get_job_after(MINUTE, d).await.reason, build_blocked_reason(holder));
        engine.apply_action(holder, action).await;
    }

    assert_eq!(
        engine.calls.join_all(),
        "debit a, credit a, debit b, credit b, repay b, debit c, credit c, debit d, credit d"
    );
}

async fn reopened_job_joins_end_of_wait_queue(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    let (restarted, undone) = (
        engine.run_job(build_transfer("a")).await.id,
        engine.run_job(build_transfer("b")).await.id,
    );
    let holder = engine.run_job(build_transfer("c").delay(MINUTE)).await.id;
    engine.run_job(build_transfer("d")).await;

    assert_eq!(
        engine.apply_action(undone, Action::compensate("ops")).await.reason,
        build_blocked_reason(holder)
    );
    assert_eq!(
        engine.apply_action(restarted, Action::restart("ops")).await.reason,
        build_blocked_reason(holder)
    );
    engine.kit.advance(MINUTE).await;

    let rest = "debit c, credit c, debit d, credit d, repay b, credit a";
    assert_eq!(engine.calls.join_all(), format!("debit a, credit a, debit b, credit b, {rest}"));
}

async fn rolled_back_submit_does_not_block_serial_key(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    let mut transaction = db.begin().await;
    transaction.submit(&engine.client, build_transfer("a")).await.unwrap();
    // SQLite has a single writer. On a server, an open transaction does not block other submits.
    if db.kind != DatabaseKind::Sqlite {
        assert_eq!(engine.run_job(build_transfer("b")).await.state, State::Succeeded);
    }
    transaction.rollback().await;

    assert_eq!(engine.run_job(build_transfer("c")).await.state, State::Succeeded);
    assert_eq!(engine.calls.join_for_key("a"), "");
}

async fn child_cannot_wait_for_serial_key_held_by_ancestor(db: TestDb) {
    let engine = TestEngine::start(&db, build_config()).await;
    for (parent, child) in [("debit a", build_job("audit", "b")), ("count b", build_transfer("c"))]
    {
        engine.stub(parent, move |ctx| {
            ctx.spawn(child.clone());
            Outcome::done()
        });
    }

    let holder = engine.run_job(build_transfer("a")).await.id;

    let error = engine.list_children(holder).await.remove(0).error.unwrap();
    assert!(
        error.contains(&format!("\"account\", because ancestor job {holder} holds")),
        "{error}"
    );
}

async fn three_nodes_preserve_submission_order(db: TestDb) {
    const JOBS_PER_KEY: usize = 15;
    let fixture = &Fixture::with_config(&db, build_config());
    let (nodes, client) = &fixture.start_cluster().await;

    let check_order = |account: &'static str| async move {
        let mut expected = Vec::new();
        for (index, node) in nodes.iter().cycle().take(JOBS_PER_KEY).enumerate() {
            let key = format!("{account}{index}");
            let next = build_job("move", &key).serial_key(account).priority(index as i32);
            node.client().submit(next).await.unwrap();
            expected.extend([format!("debit {key}"), format!("credit {key}")]);
        }
        run_jobs(
            client,
            [build_job("audit", format!("last of {}", account.to_lowercase())).serial_key(account)],
        )
        .await;
        let entries = fixture.calls.entries().into_iter().filter(|entry| entry.contains(account));
        assert_eq!(entries.collect::<Vec<_>>(), expected);
    };
    join_all(["X", "Y", "Z"].map(check_order)).await;
}

async fn wait_queue_order_survives_crash_of_lock_holder(db: TestDb) {
    let fixture = Fixture::with_config(&db, build_config());
    fixture.block_handler("credit a");
    let (target_node, client) =
        (fixture.start_node("target").await, fixture.connect_client().await);
    let submitted = client.submit_all(["a", "b"].map(build_transfer)).await.unwrap();
    fixture.calls.wait_for("credit a", 1).await;

    fixture.crash_node(target_node, "target").await;
    fixture.unblock_handler("credit a");
    let _remaining_nodes = fixture.start_cluster().await;

    client.wait(submitted[1].id).await.unwrap();
    assert_eq!(fixture.calls.join_all(), "debit a, credit a, credit a, debit b, credit b");
}

/// The long queues exceed one page of entries, so that the other locks are read separately.
async fn many_keys_with_long_and_short_wait_queues_keep_their_order(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit = fixture.start_kit([build_chain("order", &["a"])]).await;
    let get_length = |key_index: usize| if key_index.is_multiple_of(2) { 8 } else { 1 };
    let build_entries =
        |key_index| (0..get_length(key_index)).map(move |index| format!("{key_index}:{index}"));
    let jobs = (0..24).flat_map(|key_index| {
        build_entries(key_index)
            .map(move |key| build_job("order", key).serial_key(key_index.to_string()))
    });

    run_jobs(&kit.client(), jobs).await;

    for key_index in 0..24 {
        let mut actual = fixture.calls.entries();
        actual.retain(|entry| entry.starts_with(&format!("a {key_index}:")));
        assert_eq!(actual, Vec::from_iter(build_entries(key_index).map(|key| format!("a {key}"))));
    }
}

async fn successors_stay_on_node_that_releases_lock(db: TestDb) {
    let fixture = Fixture::with_config(&db, build_shop_config(4, [build_chain("order", &["a"])]));
    let (_nodes, client) = fixture.start_cluster().await;
    let scope = yyjob_core::Scope::module("shop");
    client.pause(&scope, "test").await.unwrap();
    let jobs = (0..40).map(|key| build_job("order", key).serial_key("account"));
    client.submit_all(jobs).await.unwrap();
    let select_unchecked = "SELECT id FROM yy_job_live WHERE queue = -4";
    wait_until(|| async { db.query_integers(select_unchecked).await.is_empty().then_some(()) })
        .await;

    client.resume(&scope).await.unwrap();
    wait_for_success_count(&client, 40).await;

    let mut transaction = db.begin().await;
    assert_eq!(transaction.query_texts("SELECT DISTINCT actor FROM yy_job_event").await.len(), 1);
    transaction.rollback().await;
}
