//! Many producers, nodes and transactions on one database.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use yyjob_core::{EventKind, Outcome};

use crate::support::{process::*, *};

conformance!(three_processes_run_each_step_of_5000_chains_once_in_order);
conformance!([mysql, mariadb, postgres, mssql] eight_producers_and_four_nodes_do_not_deadlock);
conformance!(
    [sqlite]
    application_holding_write_lock_delays_jobs_without_failing_them,
    transaction_lasting_three_node_timeouts_commits_once,
    submit_does_not_wait_for_all_queued_step_transactions,
);

async fn three_processes_run_each_step_of_5000_chains_once_in_order(db: TestDb) {
    const JOB_COUNT: usize = 5000;
    let cluster = ProcessCluster::new(&db);
    let xml = build_shop_xml("30s", 8, &[build_job_xml("order", "", &["a", "b", "c"])]);
    let names = ["north", "east", "west"];
    let _nodes = join_all(names.map(|name| cluster.start_node("plain", name, &xml))).await;
    let client = Fixture::new(&db).connect_client().await;

    for first in (0..JOB_COUNT).step_by(500) {
        client.submit_all((first..first + 500).map(|key| build_job("order", key))).await.unwrap();
    }
    wait_for_success_count(&client, JOB_COUNT).await;

    let entries = cluster.read_entries().await;
    assert_each_ran(&entries, JOB_COUNT, &["a", "b", "c"]);
    let active_nodes =
        names.iter().filter(|name| entries.iter().any(|entry| entry.ends_with(**name)));
    assert!(active_nodes.count() > 1);
}

/// The producers submit the same keys in different orders. MySQL defaults to REPEATABLE READ.
async fn eight_producers_and_four_nodes_do_not_deadlock(db: TestDb) {
    const KEY_COUNT: usize = 120;
    let fixture = Fixture::new(&db);
    let nodes = (0..4).map(|_| fixture.build_engine([build_chain("order", &["a", "b"])]).start());
    let _nodes = try_join_all(nodes).await.unwrap();
    let producers = join_all((0..8).map(|_| fixture.connect_client())).await;
    let produce = async |round: usize, producer: usize| {
        let (client, mut keys) = (&producers[producer], Vec::from_iter(0..KEY_COUNT));
        fastrand::Rng::with_seed(producer as u64).shuffle(&mut keys);
        let mut transaction = db.begin().await;
        transaction
            .submit(client, build_job("order", format!("own{round}-{producer}")))
            .await
            .unwrap();
        let mut created = 1;
        for keys in keys.chunks(10) {
            let batch = keys.iter().map(|key| build_job("order", round * KEY_COUNT + key));
            created +=
                client.submit_all(batch).await.unwrap().iter().filter(|job| job.created).count();
        }
        transaction.commit().await;
        created
    };

    for (round, backlog) in [0, 3000].into_iter().enumerate() {
        let later =
            (0..backlog).map(|key| build_job("order", format!("{key}later")).delay(MINUTE * 60));
        producers[0].submit_all(later).await.unwrap();
        let created = join_all((0..8).map(|producer| produce(round, producer))).await;
        assert_eq!(created.iter().sum::<usize>(), KEY_COUNT + 8);
        wait_for_success_count(&producers[0], (round + 1) * (KEY_COUNT + 8)).await;
    }

    assert_each_ran(&fixture.calls.entries(), 2 * (KEY_COUNT + 8), &["a", "b"]);
}

async fn application_holding_write_lock_delays_jobs_without_failing_them(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let start_node = || {
        let types = ["plain", "writes", "spawns"]
            .map(|job| build_chain(job, &["wait", "b"]).retry_ladder([]));
        let config = build_shop_config(4, types.into_iter().chain([build_chain("child", &["a"])]));
        let wait = fixture.bind_handler(|fixture, ctx| async move {
            fixture.calls.record("waiting");
            fixture.calls.wait_for("locked", 1).await;
            match ctx.job_type().job.as_str() {
                "writes" => return fixture.write_effect(&ctx, 2).await,
                "spawns" => ctx.spawn(build_job("child", "spawned")),
                _ => {}
            }
            Outcome::done()
        });
        fixture
            .build_engine_on(&db.url, config.node_timeout(NODE_TIMEOUT))
            .step_fn("wait", wait)
            .start()
    };
    let (first_node, _second_node) = tokio::try_join!(start_node(), start_node()).unwrap();
    let client = first_node.client();
    let running =
        client.submit_all(["plain", "writes", "spawns"].map(|job| build_job(job, job))).await;
    fixture.calls.wait_for("waiting", 3).await;

    let mut transaction = db.begin().await;
    transaction.execute("INSERT INTO effects VALUES (1)").await;
    fixture.calls.record("locked");
    let hold_write_lock = async {
        tokio::time::sleep(NODE_TIMEOUT * 3).await;
        transaction.commit().await;
    };
    let (late, ()) = tokio::join!(submit_job(&client, "child", "late"), hold_write_lock);

    for id in running.unwrap().iter().map(|job| job.id).chain([late]) {
        assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0), [EventKind::Succeeded]);
    }
    assert_eq!(fixture.read_effects().await, [1, 2]);
    assert_each_ran(&fixture.calls.entries(), 3, &["b"]);
    assert_each_ran(&fixture.calls.entries(), 2, &["a"]);
}

async fn transaction_lasting_three_node_timeouts_commits_once(db: TestDb) {
    let fixture = Fixture::with_effects_table(&db).await;
    let start_node = || {
        let slow = fixture.bind_handler(|fixture, ctx| async move {
            fixture.write_effect(&ctx, 1).await?;
            tokio::time::sleep(NODE_TIMEOUT * 3).await;
            Outcome::done()
        });
        let config =
            build_shop_config(4, [build_chain("order", &["slow", "a"])]).node_timeout(NODE_TIMEOUT);
        fixture.build_engine_on(&db.url, config).step_fn("slow", slow).start()
    };
    let (first_node, _second_node) = tokio::try_join!(start_node(), start_node()).unwrap();

    let job =
        wait_for_success(&first_node.client(), submit_job(&first_node.client(), "order", 1).await)
            .await;

    assert_eq!(
        (get_outcomes(&job, 0), fixture.read_effects().await),
        (vec![EventKind::Succeeded], vec![1])
    );
    assert_eq!(fixture.calls.entries(), ["a 1"]);
}

/// Heartbeats and other modules' results queue for the same write lock as a submit.
async fn submit_does_not_wait_for_all_queued_step_transactions(db: TestDb) {
    const WORKER_COUNT: usize = 30;
    let fixture = Fixture::with_effects_table(&db).await;
    let slow = fixture.bind_handler(|fixture, ctx| async move {
        fixture.calls.record("started");
        fixture.write_effect(&ctx, 1).await?;
        fixture.calls.record("writing");
        tokio::time::sleep(Duration::from_millis(200)).await;
        Outcome::done()
    });
    let engine = fixture.build_engine_on(
        &db.url,
        build_shop_config(WORKER_COUNT, [build_chain("order", &["slow"])]),
    );
    let engine = engine.step_fn("slow", slow).start().await.unwrap();
    engine.client().submit_all((0..WORKER_COUNT).map(|key| build_job("order", key))).await.unwrap();
    fixture.calls.wait_for("started", WORKER_COUNT).await;

    submit_job(&engine.client(), "order", "urgent").await;

    assert!(fixture.calls.count("writing") < WORKER_COUNT / 2);
}
