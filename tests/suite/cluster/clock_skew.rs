//! Nodes whose system clock libfaketime skews. Not on SQLite, whose clock is the calling process's.

use std::time::Duration;

use chrono::{DateTime, Utc};
use yyjob_core::{Client, EventKind, State};

use crate::support::{process::*, *};

/// Like `conformance!`, for tests that need both a database server and libfaketime.
macro_rules! conformance_with_faketime {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            conformance_with_faketime!(@on $name mysql Mysql has_mysql);
            conformance_with_faketime!(@on $name mariadb Mariadb has_mariadb);
            conformance_with_faketime!(@on $name postgres Postgres has_postgres);
            conformance_with_faketime!(@on $name mssql Mssql has_mssql);
        }
    )+};
    (@on $name:ident $database:ident $kind:ident $has_server:ident) => {
        #[test]
        #[cfg_attr(not(all($has_server, has_faketime)), ignore = "needs a server and libfaketime")]
        fn $database() {
            crate::support::run_test(crate::support::DatabaseKind::$kind, super::$name);
        }
    };
}

conformance_with_faketime!(
    clock_skew_causes_no_takeover_or_mistimed_run,
    single_node_with_clock_skew_ticks_on_time,
);

async fn clock_skew_causes_no_takeover_or_mistimed_run(db: TestDb) {
    const TIMEOUT: Duration = Duration::from_secs(4);
    let mut cluster = ProcessCluster::new(&db);
    let types = [
        build_job_xml("order", r#"lockTime="5m""#, &["hold"]),
        build_job_xml("flaky", r#"retryLadder="5m""#, &["fail"]),
        build_job_xml("tick", "", &["time"])
            .replace("<jobStepConfigs>", r#"<schedule every="1s"/><jobStepConfigs>"#),
    ];
    let (xml, client) = (build_shop_xml("4s", 4, &types), Client::connect(&db.url).await.unwrap());
    let (mut nodes, mut blocked_ids) = (Vec::new(), Vec::new());
    for (name, minutes, zone) in [("slow", -10, "XXX+8"), ("fast", 10, "XXX-9")] {
        cluster.environment = vec![
            ("LD_PRELOAD", env!("LIBFAKETIME").into()),
            ("FAKETIME", format!("{minutes:+}m")),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("TZ", zone.into()),
        ];
        nodes.push(cluster.start_node("plain", name, &xml).await);
        blocked_ids.push(submit_job(&client, "order", name).await);
        wait_for_job(&client, blocked_ids[blocked_ids.len() - 1], |job| {
            job.state == State::Running
        })
        .await;
    }
    let flaky = submit_job(&client, "flaky", "flaky").await;
    let later = client.submit(build_job("order", "later").delay(MINUTE * 5)).await.unwrap().id;

    wait_for_job(&client, flaky, |job| !get_outcomes(job, 0).is_empty()).await;
    // Long enough for a node to declare the other one lost, which must not happen.
    tokio::time::sleep(TIMEOUT + TIMEOUT / 3).await;

    let now = client.now().await.unwrap();
    let (flaky, later) = (client.get(flaky).await.unwrap(), client.get(later).await.unwrap());
    assert_eq!((get_outcomes(&flaky, 0), later.version), (vec![EventKind::Failed], 0));
    assert!((3..5).contains(&(flaky.run_at.unwrap() - now).num_minutes()));
    for node in &mut nodes {
        node.send_command("go").await;
    }
    for id in blocked_ids {
        assert_eq!(get_outcomes(&wait_for_success(&client, id).await, 0), [EventKind::Succeeded]);
    }
    let ticks =
        yyjob_core::Filter { job: Some("tick".into()), since: Some(now), ..Default::default() };
    let tick =
        wait_until(|| async { client.list(&ticks, None, 1).await.unwrap().jobs.pop() }).await;
    let tick = wait_for_success(&client, tick.id).await;
    assert!((tick.scheduled_at.unwrap() - now).num_seconds().abs() < 120);
    let node_time: DateTime<Utc> = tick.steps[0].output.as_ref().unwrap().to().unwrap();
    assert!((node_time - now).num_minutes().abs() >= 8, "the node's clock is not skewed");
}

async fn single_node_with_clock_skew_ticks_on_time(db: TestDb) {
    let schedule = r#"<schedule cron="* * * * * ?" zone="Asia/Shanghai"/><jobStepConfigs>"#;
    let job = build_job_xml("tick", "", &["time"]).replace("<jobStepConfigs>", schedule);
    let (xml, mut cluster) = (build_shop_xml("30s", 1, &[job]), ProcessCluster::new(&db));
    let client = Client::connect(&db.url).await.unwrap();
    for (name, minutes) in [("fast", 10_i64), ("slow", -10)] {
        cluster.environment = vec![
            ("LD_PRELOAD", env!("LIBFAKETIME").into()),
            ("FAKETIME", format!("{minutes:+}m")),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ];
        let mut node = cluster.start_node("plain", name, &xml).await;
        let start_time = client.now().await.unwrap();
        let tick = wait_until(|| async {
            let ticks = client.schedule("shop/tick").await.unwrap().ticks;
            ticks.into_iter().find(|tick| tick.at > start_time)
        });
        let tick = tick.await;
        let job = client.wait(tick.job_id).await.unwrap();
        let node_time: DateTime<Utc> = job.steps[0].output.as_ref().unwrap().to().unwrap();
        assert!(
            tick.at - start_time < chrono::TimeDelta::minutes(2),
            "{tick:?} is far from {start_time}"
        );
        assert!((node_time - tick.at).num_minutes().abs() >= 8, "the node's clock is not skewed");
        node.send_signal("TERM").await;
        node.wait_for_exit().await;
    }
}
