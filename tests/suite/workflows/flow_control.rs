//! Priorities, concurrency limits, rate limits and pauses.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::{join_all, try_join_all};
use yyjob_core::{
    Engine, Error, NewJob, Outcome, Reason, Scope, State,
    config::ModuleConfig,
    testing::{ManualClock, TestKit},
};

use crate::support::*;

conformance!(
    higher_priority_runs_first_across_job_types,
    multi_queue_claim_respects_priorities_and_pauses,
    chain_yields_to_higher_priority_between_steps,
    concurrency_limit_is_reported_and_blocks_no_other_type,
    concurrency_limit_is_shared_by_three_nodes,
    crashed_node_releases_concurrency_permits,
    rate_limit_counts_retries_and_blocks_no_other_type,
    concurrency_limit_does_not_reduce_rate_limit,
    rate_limit_is_shared_and_survives_node_restarts,
    pause_blocks_type_or_module_until_resume,
    pause_stops_chain_before_next_step,
    pause_applies_to_running_and_later_started_nodes,
);

fn build_jobs(code: &str, count: usize) -> Vec<NewJob> {
    vec![NewJob::new("shop", code); count]
}

async fn higher_priority_runs_first_across_job_types(db: TestDb) {
    let engine = TestEngine::start(
        &db,
        build_shop_config(1, [build_saga("mail", &["send"]), build_saga("call", &["dial"])]),
    )
    .await;
    let priorities = [0, 7, i32::MIN, 3, -1, i32::MAX, 5, 1];
    let types = ["mail", "call"].into_iter().cycle();
    let batch =
        types.zip(priorities).map(|(code, priority)| build_job(code, priority).priority(priority));

    run_jobs(&engine.client, batch).await;

    assert_eq!(
        engine.calls.join_all(),
        "dial 2147483647, dial 7, send 5, dial 3, dial 1, send 0, send -1, send -2147483648"
    );
}

async fn chain_yields_to_higher_priority_between_steps(db: TestDb) {
    let engine =
        TestEngine::start(&db, build_shop_config(1, [build_saga("mail", &["draft", "send"])]))
            .await;
    engine.block_handler("draft low");
    engine.client.submit(build_job("mail", "low")).await.unwrap();
    engine.calls.wait_for("draft low", 1).await;

    let high_priority =
        engine.client.submit(build_job("mail", "high").priority(1)).await.unwrap().id;
    assert_eq!(engine.client.get(high_priority).await.unwrap().reason, Some(Reason::Worker));
    engine.unblock_handler("draft low");
    engine.kit.run_until_idle().await;

    assert_eq!(engine.calls.entries()[..2], ["draft low", "draft high"]);
}

async fn concurrency_limit_is_reported_and_blocks_no_other_type(db: TestDb) {
    let types = [build_saga("mail", &["send"]).max_concurrency(2), build_saga("call", &["dial"])];
    let fixture = Fixture::with_config(&db, build_shop_config(4, types));
    fixture.block_handler("send");
    let (_nodes, client) = fixture.start_cluster().await;
    client.submit_all(build_jobs("mail", 2)).await.unwrap();
    fixture.calls.wait_for("send", 2).await;

    let third = client.submit(NewJob::new("shop", "mail").priority(9)).await.unwrap().id;
    run_jobs(&client, build_jobs("call", 10)).await;
    assert_eq!(client.get(third).await.unwrap().reason, Some(Reason::MaxConcurrency { limit: 2 }));
    assert_eq!(fixture.calls.count("send"), 2);

    fixture.unblock_handler("send");
    assert_eq!(client.wait(third).await.unwrap().state, State::Succeeded);
}

async fn concurrency_limit_is_shared_by_three_nodes(db: TestDb) {
    let types = [("mail", ["draft", "send"], 2), ("call", ["look", "dial"], 3)];
    let configs = types.map(|(code, steps, limit)| build_saga(code, &steps).max_concurrency(limit));
    let fixture = Fixture::with_config(&db, build_shop_config(4, configs));
    for (_, steps, limit) in types {
        let running = Arc::new(AtomicUsize::new(0));
        for step in steps {
            let running = running.clone();
            fixture.stub_async(step, move |ctx| {
                let running = running.clone();
                async move {
                    assert!(
                        running.fetch_add(1, SeqCst) < limit as usize,
                        "concurrency limit exceeded"
                    );
                    // A query keeps the attempt running long enough to overlap others.
                    ctx.progress::<()>().await?;
                    running.fetch_sub(1, SeqCst);
                    Outcome::done()
                }
            });
        }
    }
    let (_nodes, client) = fixture.start_cluster().await;

    for job in run_jobs(&client, [build_jobs("mail", 20), build_jobs("call", 30)].concat()).await {
        assert_eq!((job.state, job.error), (State::Succeeded, None));
    }
}

async fn crashed_node_releases_concurrency_permits(db: TestDb) {
    let fixture = Fixture::with_config(
        &db,
        build_shop_config(4, [build_saga("mail", &["send"]).max_concurrency(1)]),
    );
    fixture.block_handler("send");
    let (target_node, client) =
        (fixture.start_node("target").await, fixture.connect_client().await);
    let first = client.submit(build_job("mail", "a")).await.unwrap().id;
    fixture.calls.wait_for("send a", 1).await;

    fixture.crash_node(target_node, "target").await;
    assert!(matches!(client.get(first).await.unwrap().reason, Some(Reason::NodeLost { .. })));
    fixture.unblock_handler("send");
    let _remaining_nodes = fixture.start_cluster().await;

    run_jobs(&client, [build_job("mail", "b")]).await;
    assert_eq!(fixture.calls.join_all(), "send a, send a, send b");
}

async fn rate_limit_counts_retries_and_blocks_no_other_type(db: TestDb) {
    let mail =
        build_saga("mail", &["send"]).retry_ladder([Duration::ZERO; 4]).rate_limit(2, MINUTE);
    let engine =
        TestEngine::start(&db, build_shop_config(1, [mail, build_saga("call", &["dial"])])).await;
    engine.stub_failure("send");

    let throttled = engine.run_job(build_job("mail", "a").priority(9)).await;
    assert_eq!(throttled.reason, Some(Reason::RateLimit { until: engine.get_time_after(MINUTE) }));
    assert_eq!(engine.run_job(build_job("call", "b")).await.state, State::Succeeded);

    let millisecond = Duration::from_millis(1);
    for (duration, attempts) in [(MINUTE - millisecond, 2), (millisecond, 4), (MINUTE, 5)] {
        assert_eq!(
            engine.get_job_after(duration, throttled.id).await.steps[0].attempts.len(),
            attempts
        );
    }
}

async fn concurrency_limit_does_not_reduce_rate_limit(db: TestDb) {
    let mail = build_saga("mail", &["send"]).max_concurrency(1).rate_limit(5, MINUTE);
    let engine = TestEngine::start(&db, build_shop_config(4, [mail])).await;

    engine.client.submit_all(build_jobs("mail", 12)).await.unwrap();

    for (duration, sent) in [(Duration::ZERO, 5), (MINUTE, 10), (MINUTE, 12)] {
        engine.kit.advance(duration).await;
        assert_eq!(engine.calls.count("send"), sent);
    }
}

async fn rate_limit_is_shared_and_survives_node_restarts(db: TestDb) {
    let fixture = Fixture::with_config(
        &db,
        build_shop_config(2, [build_saga("mail", &["send"]).rate_limit(7, MINUTE)]),
    );
    let clock = ManualClock::at(chrono::Utc::now());
    let start_node = || TestKit::start_with(fixture.build_node(), clock.clone());
    let mut nodes = try_join_all([start_node(), start_node(), start_node()]).await.unwrap();
    nodes[0].client().submit_all(build_jobs("mail", 40)).await.unwrap();

    for minute in 1..=4 {
        fixture.calls.wait_for("send", 7 * minute).await;
        join_all(nodes.iter().map(TestKit::run_until_idle)).await;
        nodes[minute % 3] = start_node().await.unwrap();
        join_all(nodes.iter().map(TestKit::run_until_idle)).await;
        assert_eq!(fixture.calls.count("send"), 7 * minute);
        clock.advance(MINUTE);
    }
}

async fn pause_blocks_type_or_module_until_resume(db: TestDb) {
    let config =
        build_shop_config(4, [build_saga("mail", &["send"]), build_saga("call", &["dial"])])
            .module(ModuleConfig::new("bank").job(build_saga("audit", &["count"])));
    let engine = TestEngine::start(&db, config).await;
    let (module, mail) = (Scope::module("shop"), Scope::job_type("shop", "mail"));

    engine.client.pause(&mail, "ops").await.unwrap();
    let letter = engine.run_job(build_job("mail", "a")).await;
    assert_eq!(letter.reason, Some(Reason::Paused { whole_module: false }));
    assert_eq!(engine.run_job(build_job("call", "b")).await.state, State::Succeeded);

    engine.client.pause(&module, "ops").await.unwrap();
    engine.client.resume(&mail).await.unwrap();
    assert_eq!(engine.get_job(letter.id).await.reason, Some(Reason::Paused { whole_module: true }));
    assert_eq!(engine.run_job(NewJob::new("bank", "audit")).await.state, State::Succeeded);

    engine.client.resume(&module).await.unwrap();
    assert_eq!(engine.get_job(letter.id).await.state, State::Succeeded);
    let misspelled = engine.client.pause(&Scope::module("shpo"), "ops").await;
    assert!(matches!(misspelled, Err(Error::UnknownJobType(_))));
}

async fn pause_stops_chain_before_next_step(db: TestDb) {
    let engine =
        TestEngine::start(&db, build_shop_config(4, [build_saga("mail", &["draft", "send"])]))
            .await;
    engine.block_handler("draft");
    let id = engine.client.submit(build_job("mail", "a")).await.unwrap().id;
    engine.calls.wait_for("draft a", 1).await;

    engine.client.pause(&Scope::module("shop"), "ops").await.unwrap();
    engine.unblock_handler("draft");

    let paused = engine.get_job(id).await;
    assert_eq!((paused.state, &*paused.step), (State::Pending, "send"));
    assert_eq!(engine.calls.join_all(), "draft a");
}

async fn pause_applies_to_running_and_later_started_nodes(db: TestDb) {
    let fixture = Fixture::with_config(
        &db,
        build_shop_config(4, [build_saga("mail", &["send"]), build_saga("call", &["dial"])]),
    );
    let (mut nodes, client) = fixture.start_cluster().await;
    let mail = Scope::job_type("shop", "mail");

    client.pause(&mail, "ops").await.unwrap();
    for node in &nodes {
        node.client().submit(NewJob::new("shop", "mail").priority(9)).await.unwrap();
    }
    fixture.crash_node(nodes.remove(0), "a").await;
    nodes.push(fixture.start_node("d").await);
    for node in &nodes {
        run_jobs(&node.client(), build_jobs("call", 3)).await;
    }
    assert_eq!(fixture.calls.count("send"), 0);

    client.resume(&mail).await.unwrap();
    fixture.calls.wait_for("send", 3).await;
}

async fn multi_queue_claim_respects_priorities_and_pauses(db: TestDb) {
    let calls = CallLog::default();
    let start_node = |modules: &[&str]| {
        let config =
            build_shop_config(12, (0..40).map(|n| build_chain(&format!("job{n}"), &["hold"])));
        let (calls, modules) = (calls.clone(), modules.to_vec());
        let engine = Engine::builder(&db.url).config(config).modules(modules);
        TestKit::start(engine.step_fn("hold", move |ctx| {
            let calls = calls.clone();
            async move {
                calls.record(ctx.payload::<String>()?);
                calls.wait_for("go", 1).await;
                Outcome::done()
            }
        }))
    };
    let client = start_node(&[]).await.unwrap().client();
    let build_indexed_job =
        |n: usize, kind: &str| NewJob::new("shop", format!("job{n}")).payload(kind);
    let high_priority = (0..12).map(|n| build_indexed_job(n, "urgent").priority(1));
    let (short, long) = (
        (0..39).map(|n| build_indexed_job(n, "plain")),
        (0..200).map(|_| build_indexed_job(7, "plain")),
    );
    client
        .submit_all(short.chain(long).chain(high_priority).chain([build_indexed_job(39, "paused")]))
        .await
        .unwrap();
    client.pause(&Scope::job_type("shop", "job39"), "ops").await.unwrap();

    let kit = start_node(&["shop"]).await.unwrap();
    wait_until(|| async { (calls.entries().len() == 12).then_some(()) }).await;
    assert_eq!(calls.count("urgent"), 12);
    calls.record("go");
    kit.run_until_idle().await;
    assert_eq!((calls.count("plain"), calls.count("paused")), (239, 0));
}
