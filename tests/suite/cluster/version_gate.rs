//! Nodes of different schema versions on one database.

use yyjob_common::store::Store;
use yyjob_core::{Debounce, Error, Health, NewJob, SchemaVersion, State};

use crate::support::*;

conformance!(
    new_format_waits_for_old_nodes_and_then_raises_the_minimum,
    running_node_drains_when_the_minimum_is_raised,
    job_of_a_later_release_is_left_to_its_nodes,
);

async fn new_format_waits_for_old_nodes_and_then_raises_the_minimum(db: TestDb) {
    let kit = Fixture::new(&db).start_kit([build_chain("order", &["a"])]).await;
    let store = Store::open((&db.url).into()).await.unwrap();
    let read_minimum = || db.query_integers("SELECT oldest_user FROM yy_job_meta");
    let old_id = register_old_node(&store).await;
    let nodes = kit.client().nodes().await.unwrap();
    let versions: Vec<_> = nodes.iter().map(|node| node.schema_version).collect();
    assert_eq!(versions, [SchemaVersion::V1, SchemaVersion::CURRENT]);

    let error = store.schema().require_version(SchemaVersion::V2, "a deadline").await.unwrap_err();
    assert!(matches!(error, Error::Schema(_)), "{error}");
    assert_contains(&error, &["a deadline", "version 2", "first: old-node"]);
    assert!(!error.to_string().contains(&nodes[1].name), "{error}");
    let job = NewJob::new("shop", "order");
    for job in [job.clone().tag("customer", "42"), job.debounce(Debounce::new("k", MINUTE))] {
        assert_contains(kit.client().submit(job.clone()).await.unwrap_err(), &["old-node"]);
        let mut transaction = db.begin().await;
        assert_contains(transaction.submit(&kit.client(), job).await.unwrap_err(), &["old-node"]);
        transaction.commit().await;
    }
    assert_eq!(read_minimum().await, [1]);

    store.run_with_retry(|| store.nodes().deregister_node(old_id)).await.unwrap();
    store.schema().require_version(SchemaVersion::V2, "a deadline").await.unwrap();
    assert_eq!(read_minimum().await, [2]);
    wait_for_success(&kit.client(), submit_job(&kit.client(), "order", 1).await).await;
}

async fn running_node_drains_when_the_minimum_is_raised(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.block_handler("a");
    let engine = fixture.build_engine([build_chain("order", &["a", "b"])]).start().await.unwrap();
    let client = engine.client();
    let id = submit_job(&client, "order", 1).await;
    wait_until(|| async { (!fixture.calls.entries().is_empty()).then_some(()) }).await;

    db.execute("UPDATE yy_job_meta SET version = 99, oldest_user = 99, revision = revision + 1")
        .await;
    let probe = engine.health();
    wait_until(|| async { (probe.check() == Health::Stopping).then_some(()) }).await;
    assert!(matches!(client.submit(NewJob::new("shop", "order")).await, Err(Error::Schema(_))));

    // The running attempt is recorded, and the next step is left to other nodes.
    fixture.unblock_handler("a");
    wait_for_job(&client, id, |job| job.step == "b" && job.state == State::Pending).await;
    assert_eq!(fixture.calls.entries().len(), 1);
}

async fn job_of_a_later_release_is_left_to_its_nodes(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit = fixture.start_kit([build_chain("order", &["a"])]).await;
    let client = kit.client();
    let job = NewJob::new("shop", "order").delay(MINUTE);
    let later_id = client.submit(job.clone()).await.unwrap().id;
    let plain_id = client.submit(job).await.unwrap().id;
    let set_notes = |notes| format!("UPDATE yy_job_live SET notes = {notes} WHERE id = {later_id}");
    db.execute("UPDATE yy_job_meta SET version = 99, revision = revision + 1").await;
    db.execute(&set_notes(r#"'{"request":"suspend"}'"#)).await;

    kit.clock().advance(MINUTE);
    wait_for_success(&client, plain_id).await;
    let later = client.get(later_id).await.unwrap();
    assert_eq!((later.state, later.version), (State::Pending, 0));

    // What a node of the later release would do.
    db.execute(&set_notes("NULL")).await;
    wait_for_success(&client, later_id).await;
}
