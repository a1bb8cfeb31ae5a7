//! A saga on three processes, one of which is killed while it commits a handler's result.

use yyjob_core::{Client, Signal, State};

use crate::support::{process::ProcessCluster, *};

conformance!(
    saga_survives_kill_during_signal_delivery,
    saga_survives_kill_as_last_children_end,
    saga_survives_kill_during_compensation,
);

async fn saga_survives_kill_during_signal_delivery(db: TestDb) {
    run_saga_with_kill(db, "pay", &["a"]).await;
}

async fn saga_survives_kill_as_last_children_end(db: TestDb) {
    run_saga_with_kill(db, "post", &["a/0", "a/1"]).await;
}

async fn saga_survives_kill_during_compensation(db: TestDb) {
    run_saga_with_kill(db, "refund", &["a"]).await;
}

async fn run_saga_with_kill(db: TestDb, handler: &str, keys: &[&str]) {
    let cluster = ProcessCluster::new(&db);
    let mut target_node = cluster.start_node("saga", "target", &handler).await;
    let client = Client::connect(&db.url).await.unwrap();
    let submitted = client
        .submit_all(["a", "b"].map(|key| build_job("order", key).serial_key("account")))
        .await;
    let [first, second] = [0, 1].map(|index| submitted.as_ref().unwrap()[index].id);
    let pay = |id| client.signal(id, Signal::new("paid").id("callback"));
    pay(second).await.unwrap();
    if handler != "pay" {
        pay(first).await.unwrap();
    }
    for key in keys {
        cluster.calls.wait_for(&format!("{handler} {key}"), 1).await;
    }
    let _remaining_nodes =
        tokio::join!(cluster.start_node("saga", "x", &()), cluster.start_node("saga", "y", &()));

    let kill = async {
        target_node.send_command("go").await;
        target_node.kill().await;
    };
    match handler {
        "pay" => _ = tokio::join!(kill, pay(first)).1.unwrap(),
        _ => kill.await,
    }

    for id in [first, second] {
        assert_eq!(client.wait(id).await.unwrap().state, State::Compensated);
    }
    let entries = cluster.read_entries().await;
    for parcel in ["a/0", "a/1", "b/0", "b/1"] {
        assert!(
            ["post", "recall"].iter().all(|step| entries.contains(&format!("{step} {parcel}")))
        );
    }
    // An attempt may be repeated, but never after the next step has started.
    let steps = entries.iter().filter(|entry| !entry.ends_with("ready"));
    let mut steps: Vec<_> = steps.map(|entry| entry.split('/').next().unwrap()).collect();
    steps.dedup();
    let saga = ["reserve", "pay", "ship", "post", "bill", "recall", "refund", "release"];
    assert_eq!(steps, ["a", "b"].map(|key| saga.map(|step| format!("{step} {key}"))).concat());
}
