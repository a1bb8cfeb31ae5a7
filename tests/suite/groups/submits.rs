//! Validation, inheritance and the version gate of a job's group.

use yyjob_common::store::Store;
use yyjob_core::{Action, Error, Filter, Outcome, State, config::Route};

use super::*;
use crate::support::*;

conformance!(
    children_shards_and_follow_ups_inherit_the_group,
    retried_and_reopened_jobs_keep_their_group,
    invalid_group_is_rejected,
    groups_are_refused_while_an_old_node_is_live,
);
conformance!([mysql, mariadb, postgres, mssql] open_transaction_blocks_no_submit_or_claim_of_its_group);

async fn children_shards_and_follow_ups_inherit_the_group(db: TestDb) {
    let types = [
        build_saga("order", &["spawn"]).follow_up("shop", "receipt"),
        build_saga("parcel", &["a"]).route(Route::Broadcast).shards(2),
        build_saga("receipt", &["a"]),
    ];
    let engine = TestEngine::start_with_types(&db, types).await;
    engine.stub("spawn", |ctx| {
        assert_eq!(ctx.group(), Some("租户 7"));
        ctx.spawn(NewJob::new("shop", "parcel"));
        ctx.spawn(NewJob::new("shop", "receipt").group("other"));
        Outcome::done()
    });

    let order = engine.run_job(NewJob::new("shop", "order").group("租户 7")).await;

    assert_eq!((order.state, order.group.as_deref()), (State::Succeeded, Some("租户 7")));
    let children = engine.list_children(order.id).await;
    let parcel = children.iter().find(|job| job.job == "parcel").unwrap();
    let mut jobs = engine.list_children(parcel.id).await;
    jobs.extend(engine.kit.submitted("shop", "receipt").await.unwrap());
    jobs.push(parcel.clone());
    let mut groups: Vec<_> = jobs.iter().map(|job| job.group.as_deref().unwrap()).collect();
    groups.sort_unstable();
    assert_eq!(groups, ["other", "租户 7", "租户 7", "租户 7", "租户 7"]);
    let filter = Filter { group: Some("other".into()), ..Filter::default() };
    assert_eq!(engine.client.list(&filter, None, 10).await.unwrap().jobs.len(), 1);
}

async fn retried_and_reopened_jobs_keep_their_group(db: TestDb) {
    let order = build_saga("order", &["fail/a", "b/c"]).retry_ladder([MINUTE]);
    let engine = TestEngine::start_with_types(&db, [order.max_concurrency_per_group(1)]).await;
    let id = engine.run_job(build_job("order", 1).group("a").priority(-600)).await.id;
    engine.calls.record("fixed");
    assert_eq!(engine.get_job_after(MINUTE, id).await.state, State::Succeeded);

    let job = engine.apply_action(id, Action::compensate("test")).await;

    assert_eq!((job.state, job.group.as_deref()), (State::Compensated, Some("a")));
    assert_eq!(engine.calls.join_for_key("1"), "fail fail b c a");
}

async fn invalid_group_is_rejected(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_saga("order", &["a"])]).await;
    for group in [String::new(), "a\0b".into(), "x".repeat(256)] {
        let error = engine.client.submit(build_job("order", 1).group(group)).await.unwrap_err();
        assert_contains(&error, &["the group"]);
    }
    let job = engine.run_job(build_job("order", 1).group("订".repeat(255))).await;
    assert_eq!(job.state, State::Succeeded);
}

async fn groups_are_refused_while_an_old_node_is_live(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit = fixture.start_kit([build_saga("order", &["a"])]).await;
    let store = Store::open((&db.url).into()).await.unwrap();
    register_old_node(&store).await;

    let error = kit.client().submit(build_job("order", 1).group("a")).await.unwrap_err();
    assert!(matches!(error, Error::Schema(_)), "{error}");
    assert_contains(&error, &["group", "old-node"]);
    let limited = build_saga("order", &["a"]).max_concurrency_per_group(1);
    let error = fixture.build_engine([limited]).start().await.err().unwrap();
    assert_contains(&error, &["per-group limit", "shop/order", "old-node"]);
}

async fn open_transaction_blocks_no_submit_or_claim_of_its_group(db: TestDb) {
    let order = build_saga("order", &["a"]).max_concurrency_per_group(1);
    let engine = TestEngine::start_with_types(&db, [order.rate_limit_per_group(9, MINUTE)]).await;
    let mut transactions = [db.begin().await, db.begin().await];
    for (index, transaction) in transactions.iter_mut().enumerate() {
        transaction.submit(&engine.client, build_job("order", index).group("a")).await.unwrap();
    }

    assert_eq!(engine.run_job(build_job("order", 2).group("a")).await.state, State::Succeeded);

    for transaction in transactions {
        transaction.commit().await;
    }
    wait_for_success_count(&engine.client, 3).await;
}
