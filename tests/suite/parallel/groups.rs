//! Members run concurrently, each with its own retries, transaction, signals and key.

use std::collections::BTreeSet;

use yyjob_core::{
    Action, Filter, NewJob, Outcome, Reason, Signal, State,
    StepState::*,
    config::{JobConfig, ParallelConfig, Route, StepConfig},
};

use super::{assert_call_order, build_checks, build_order, get_step_states};
use crate::support::*;

conformance!(
    members_run_concurrently_and_join,
    group_can_be_first_last_and_adjacent,
    first_group_spreads_over_the_free_workers_of_all_nodes,
    member_has_its_own_retries_transaction_and_key,
    signals_reach_waiting_members,
    member_spawns_children,
    job_holds_its_serial_key_while_members_run,
    limits_count_each_member,
    members_have_the_group_and_tags_of_their_job,
    each_shard_runs_the_group,
);

async fn members_run_concurrently_and_join(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    engine.block_handler("fraud");
    engine.stub("quote", |ctx| {
        assert_contains(ctx.output::<String>("fraud").unwrap_err(), &["does not come before"]);
        let inputs: [String; 3] = [ctx.payload()?, ctx.output("reserve")?, ctx.output("address")?];
        Outcome::output(&inputs.join("+"))
    });
    engine.stub("ship", |ctx| {
        Outcome::output(&[ctx.output::<String>("fraud")?, ctx.output("quote")?])
    });
    let id = engine.client.submit(build_job("order", "k").payload("cart")).await.unwrap().id;

    let expected = [Succeeded, Running, Succeeded, Succeeded, Pending];
    let job = wait_for_job(&engine.client, id, |job| get_step_states(job) == expected).await;
    assert_eq!((job.state, job.step.as_str()), (State::Waiting, "fraud"));
    let Some(Reason::Members { members }) = &job.reason else { panic!("{job:#?}") };
    assert!(matches!(&members[..], [member] if matches!(member.reason, Reason::Running { .. })));
    assert_eq!(job.steps[1].attempts[0].ended_at, None);

    engine.unblock_handler("fraud");
    let job = wait_for_success(&engine.client, id).await;
    let output = job.steps[4].output.as_ref().unwrap();
    assert_eq!(output.as_str(), r#"["fraud","cart+reserve+address"]"#);
    assert!(job.steps.iter().all(|step| step.attempt_count == 1 && step.attempts.len() == 1));
    assert!(!job.has_children);
}

async fn group_can_be_first_last_and_adjacent(db: TestDb) {
    let second_group = ParallelConfig::new().step("a").step("b");
    let order = JobConfig::new("order").parallel(build_checks()).parallel(second_group);
    let types = [order.follow_up("shop", "receipt"), build_chain("receipt", &["c"])];
    let engine = TestEngine::start_with_types(&db, types).await;
    engine.stub("b", |ctx| Outcome::output(&ctx.output::<String>("quote")?));

    let job = engine.run_job(build_job("order", "k")).await;
    assert_eq!(job.state, State::Succeeded);
    assert_eq!(job.steps[4].output.as_ref().unwrap().as_str(), r#""quote""#);
    assert_call_order(&engine.calls.join_for_key("k"), &["address", "quote", "a"]);
    assert_call_order(&engine.calls.join_for_key("k"), &["fraud", "b"]);
    assert_eq!(engine.calls.count("c"), 1, "one follow-up for the job, and none for a member");
}

async fn first_group_spreads_over_the_free_workers_of_all_nodes(db: TestDb) {
    let members = (0..5).map(|index| StepConfig::new(format!("step{index}"), "hold"));
    let order =
        JobConfig::new("order").parallel(members.fold(ParallelConfig::new(), ParallelConfig::step));
    let fixture = Fixture::with_config(&db, build_shop_config(2, [order]));
    let (nodes, _) = fixture.start_cluster().await;
    let client = nodes[0].client();
    let id = submit_job(&client, "order", "k").await;

    fixture.calls.wait_for("hold k", 5).await;
    fixture.calls.record("go");
    let job = wait_for_success(&client, id).await;
    let node_names = BTreeSet::from_iter(job.steps.iter().map(|step| &step.attempts[0].node));
    assert_eq!((node_names.len(), fixture.calls.count("hold k")), (3, 5));
}

async fn member_has_its_own_retries_transaction_and_key(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let engine = TestEngine::start_with_types(&db, [build_order().retry_ladder([MINUTE])]).await;
    let keys = CallLog::default();
    for (value, handler) in [(1, "fraud"), (2, "address"), (3, "quote")] {
        let (fixture, keys) = (fixture.clone(), keys.clone());
        engine.stub_async(handler, move |ctx| {
            let (fixture, keys) = (fixture.clone(), keys.clone());
            async move {
                keys.record(ctx.idempotency_key());
                assert!(ctx.idempotency_key().starts_with(&ctx.job_id().to_string()));
                let outcome = fixture.write_effect(&ctx, value).await;
                if value != 2 && ctx.attempt() == 1 { Err("timeout".into()) } else { outcome }
            }
        });
    }

    let job = engine.run_job(build_job("order", "k")).await;
    assert_contains(job.reason.unwrap(), &["fraud: The step failed; retry 1", "quote: The step"]);
    assert_eq!(fixture.read_effects().await, [2]);
    assert_eq!(engine.get_job_after(MINUTE, job.id).await.state, State::Succeeded);
    assert_eq!(fixture.read_effects().await, [1, 2, 3]);
    let count_keys = || BTreeSet::from_iter(keys.entries()).len();
    assert_eq!((keys.entries().len(), count_keys()), (5, 3));
    assert!(keys.entries().iter().all(|key| key.starts_with(&format!("{}-", job.id))));

    engine.apply_action(job.id, Action::restart("ops").from_step("reserve")).await;
    assert_eq!(count_keys(), 6, "a step that had succeeded runs again with another key");
}

async fn signals_reach_waiting_members(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    engine.stub("fraud", |ctx| Outcome::output(&ctx.wait_for::<u32>("score")?));
    engine.stub("address", |ctx| Outcome::output(&ctx.wait_for::<u32>("zip")?));
    engine.stub("quote", |ctx| Outcome::output(&ctx.wait_for::<u32>("score")?));
    let job = engine.run_job(build_job("order", "k")).await;
    assert_contains(job.reason.unwrap(), &["fraud: Waiting for the signal \"score\"", "\"zip\""]);

    let job = engine.send_signal(job.id, Signal::new("score").payload("high")).await;
    assert!(job.signals[0].rejected);
    for score in [1, 2] {
        engine.send_signal(job.id, Signal::new("score").payload(&score)).await;
    }
    let mut transaction = db.begin().await;
    transaction.signal(&engine.client, job.id, Signal::new("zip").payload(&3)).await.unwrap();
    transaction.commit().await;

    let job = engine.get_job(job.id).await;
    assert_eq!(job.state, State::Succeeded);
    let outputs = job.steps[1..4].iter().map(|step| step.output.as_ref().unwrap().as_str());
    assert_eq!(Vec::from_iter(outputs), ["1", "3", "2"]);
}

async fn member_spawns_children(db: TestDb) {
    let parcel = build_saga("parcel", &["post/recall"]);
    let engine = TestEngine::start_with_types(&db, [build_order(), parcel]).await;
    engine.stub("address", |ctx| {
        ctx.spawn(NewJob::new("shop", "parcel").key("k"));
        Outcome::done()
    });
    engine.stub_async("ship", |ctx| async move {
        Outcome::output(&ctx.children("address").await?.len())
    });

    let job = engine.run_job(build_job("order", "k")).await;
    assert_eq!(job.steps[4].output.as_ref().unwrap().as_str(), "1");
    let children = engine.list_children(job.id).await;
    assert!(job.has_children && children.len() == 1);
    assert_eq!(children[0].parent, Some(job.id));

    engine.apply_action(job.id, Action::compensate("ops")).await;
    let expected = ["address", "post", "quote", "undo-quote", "recall", "undo-address"];
    assert_call_order(&engine.calls.join_for_key("k"), &expected);
}

async fn job_holds_its_serial_key_while_members_run(db: TestDb) {
    let order = JobConfig::new("order").retry_ladder([]).parallel(build_checks());
    let engine = TestEngine::start_with_types(&db, [order]).await;
    engine.stub_failure("fraud first");
    let first = engine.run_job(build_job("order", "first").serial_key("account")).await;
    let second = engine.run_job(build_job("order", "second").serial_key("account")).await;
    assert_eq!((first.state, second.state), (State::Failed, State::Waiting));
    assert_eq!(engine.calls.join_for_key("second"), "");

    engine.apply_action(first.id, Action::skip("ops")).await;
    assert_eq!(engine.get_job(second.id).await.state, State::Succeeded);
}

async fn limits_count_each_member(db: TestDb) {
    let group = ParallelConfig::new().step("a").step("b").step("c");
    let order = JobConfig::new("order").rate_limit(2, MINUTE).parallel(group);
    let engine = TestEngine::start_with_types(&db, [order]).await;

    let job = engine.run_job(build_job("order", "k")).await;
    assert_eq!(engine.calls.entries().len(), 2, "the fan-out uses no permit of its own");
    assert_contains(job.reason.unwrap(), &["rate-limited"]);
    assert_eq!(engine.get_job_after(2 * MINUTE, job.id).await.state, State::Succeeded);
}

async fn members_have_the_group_and_tags_of_their_job(db: TestDb) {
    let members = ParallelConfig::new().step("a").step("b").step("c");
    let order = JobConfig::new("order").rate_limit_per_group(2, MINUTE).parallel(members);
    let engine = TestEngine::start_with_types(&db, [order]).await;
    engine.stub("c", |ctx| Outcome::output(&(ctx.group(), ctx.tags())));

    let mut ids = Vec::new();
    for group in ["north", "south"] {
        let job = engine.run_job(build_job("order", group).group(group).tag("tier", "gold")).await;
        assert_eq!(engine.calls.join_for_key(group).split(' ').count(), 2);
        assert_eq!(job.state, State::Waiting);
        ids.push(job.id);
    }
    let job = engine.get_job_after(2 * MINUTE, ids[1]).await;
    assert_eq!(job.steps[2].output.as_ref().unwrap().as_str(), r#"["south",{"tier":"gold"}]"#);
    let filter = Filter { group: Some("south".into()), ..Filter::default() };
    assert_eq!(engine.client.count(&filter).await.unwrap().jobs, 1);
}

async fn each_shard_runs_the_group(db: TestDb) {
    let order = JobConfig::new("order").route(Route::Broadcast).shards(2).parallel(build_checks());
    let engine = TestEngine::start_with_types(&db, [order]).await;
    engine.stub("quote", |ctx| Outcome::output(&ctx.shard().index));

    let job = engine.run_job(build_job("order", "k")).await;
    assert_eq!(job.state, State::Succeeded);
    let shards = engine.list_children(job.id).await;
    let outputs = shards.iter().map(|shard| shard.steps[2].output.as_ref().unwrap().as_str());
    assert_eq!(Vec::from_iter(outputs), ["0", "1"]);
    assert_eq!(engine.calls.count("fraud"), 2);
}
