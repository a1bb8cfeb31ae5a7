//! How a node finds a new group among many backlogged ones.

use std::{collections::BTreeSet, time::Duration};

use yyjob_common::{
    model::Timestamp,
    store::{Store, SubmitTail},
};
use yyjob_core::{Client, Database};

use super::*;
use crate::support::*;

conformance!(tail_finds_a_group_behind_a_large_submit);
conformance!([sqlite] new_group_overtakes_the_groups_that_a_node_found_at_its_start);

async fn publish_job_type(db: &TestDb) -> Fixture {
    let fixture = Fixture::with_config(db, build_shop_config(1, [build_saga("mail", &["send"])]));
    fixture.start_node("first").await.shutdown(MINUTE).await;
    fixture
}

async fn tail_finds_a_group_behind_a_large_submit(db: TestDb) {
    publish_job_type(&db).await;
    let clock = build_midnight_clock();
    let build_database = || Database::from(&db.url).clock(clock.clone());
    let client = Client::connect(build_database()).await.unwrap();
    let store = Store::open(build_database()).await.unwrap();
    let mut tail = SubmitTail::new(store.clock().now());
    // The job of `small` is neither on the first page nor among the newest.
    let backlogs = [("first", 2100), ("small", 1), ("last", 300)];
    let jobs = backlogs.map(|(group, job_count)| build_group_jobs("mail", group, job_count));
    client.submit_all(jobs.concat()).await.unwrap();
    assert_eq!(store.jobs().list_recent_subqueues().await.unwrap().len(), 1);

    let now: Timestamp = store.clock().now() + Duration::from_millis(10);
    let mut subqueues = BTreeSet::new();
    let mut read_count = 0;
    while let Some(read) = tail.select_read(now) {
        let page = store.jobs().read_tail(&read).await.unwrap();
        tail.advance(&read, page.next_id);
        subqueues.extend(page.subqueues);
        read_count += 1;
    }
    assert_eq!((subqueues.len(), read_count), (3, 2));
}

async fn new_group_overtakes_the_groups_that_a_node_found_at_its_start(db: TestDb) {
    const GROUP_COUNT: usize = 400;
    let fixture = publish_job_type(&db).await;
    let jobs = (0..GROUP_COUNT).flat_map(|group| build_group_jobs("mail", &group.to_string(), 1));
    fixture.connect_client().await.submit_all(jobs).await.unwrap();
    fixture.block_handler("send");
    let node = fixture.start_node("second").await;
    wait_until(|| async { fixture.calls.entries().pop() }).await;

    let client = node.client();
    let id = client.submit_all(build_group_jobs("mail", "small", 1)).await.unwrap()[0].id;
    fixture.unblock_handler("send");
    wait_for_success(&client, id).await;

    let index = list_called_groups(&fixture.calls).iter().position(|group| group == "small");
    // The exact index depends on timing: prefetched jobs start first, and so do the 128 groups of
    // the scan's first page if the scan pauses after it.
    assert!(index.is_some_and(|index| index < GROUP_COUNT / 2), "{index:?}");
}
