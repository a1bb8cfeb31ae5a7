//! Alarm delivery across nodes.

use yyjob_core::Scope;

use super::*;

conformance!(
    reload_replaces_the_configured_channels,
    channels_receive_matching_alarms_and_list_shows_deliveries,
    channel_loses_no_alarm_while_its_node_is_down,
    delivery_lease_is_exclusive_and_expires_after_crash,
    delivery_continues_after_backward_clock_jump,
    alarm_burst_is_batched_into_digests,
    expired_alarms_are_purged_after_delivery,
);
conformance!([mysql, mariadb, postgres, mssql] late_committed_alarm_is_not_skipped);

const INSERT_ALARM: &str = "INSERT INTO yy_job_alarm (kind, topic, raised_at, content)";

async fn channels_receive_matching_alarms_and_list_shows_deliveries(db: TestDb) {
    let (fixture, [all, module, job]) =
        (AlarmFixture::new(db).await, <[RecordingChannel; 3]>::default());
    let node = fixture.build_node(build_config()).alarm("all", all.clone());
    let node = node.alarm_for(Scope::module("shop"), "module", module.clone());
    let node = node.alarm_for(Scope::job_type("shop", "refund"), "job", job.clone());
    let _node = node.start().await.unwrap();

    for (module, job) in [("shop", "order"), ("shop", "refund"), ("post", "letter")] {
        fixture.run_failing_job(NewJob::new(module, job), job).await;
    }
    fixture.client.send_test_alarm("ops").await.unwrap();
    for channel in ["all", "module", "job", "log"] {
        fixture.wait_until_sent(channel).await;
    }

    let test = "ops asked for a test";
    assert_eq!(all.list_texts(), ["order", "refund", "letter", test]);
    assert_eq!(module.list_texts(), ["order", "refund", test]);
    assert_eq!(job.list_texts(), ["refund", test]);
    let first = fixture.client.alarms(None, 3).await.unwrap();
    let last = fixture.client.alarms(first.next, 3).await.unwrap();
    let channels = first.alarms.iter().chain(&last.alarms).map(|entry| entry.deliveries.len());
    assert_eq!((channels.collect(), last.next), (vec![4, 2, 4, 3], None));
    let misspelled = fixture
        .build_node(build_config())
        .alarm_for(Scope::module("shpo"), "misspelled", all)
        .start()
        .await;
    assert!(misspelled.unwrap_err().to_string().contains("shpo"));
}

async fn channel_loses_no_alarm_while_its_node_is_down(db: TestDb) {
    let (fixture, [running, stopped, new]) =
        (AlarmFixture::new(db).await, <[RecordingChannel; 3]>::default());
    let start = |name, recorder: &RecordingChannel| {
        fixture.build_node(build_config()).alarm(name, recorder.clone()).start()
    };
    let _running_node = start("running", &running).await.unwrap();
    start("stopped", &stopped).await.unwrap().shutdown(SECOND).await;

    fixture.run_failing_job(NewJob::new("shop", "order"), "during downtime").await;
    fixture.wait_until_sent("running").await;
    fixture.clock.advance(SECOND * 3600);
    fixture.wait_for_delivery("stopped", DeliveryState::Unattended).await;
    let _nodes = tokio::try_join!(start("stopped", &stopped), start("new", &new)).unwrap();
    fixture.run_failing_job(NewJob::new("shop", "order"), "after restart").await;
    for channel in ["running", "stopped", "new"] {
        fixture.wait_until_sent(channel).await;
    }

    assert_eq!(
        [running.list_texts(), stopped.list_texts()],
        [["during downtime", "after restart"]; 2]
    );
    assert_eq!(new.list_texts(), ["after restart"]);
}

async fn delivery_continues_after_backward_clock_jump(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let channel = RecordingChannel::default();
    let node = fixture.build_node(build_config()).alarm("pager", channel.clone());
    let _node = node.start().await.unwrap();
    fixture.run_failing_job(NewJob::new("shop", "order"), "before").await;
    fixture.wait_until_sent("pager").await;

    let jumped_to = fixture.clock.now() - SECOND * 3600;
    fixture.clock.jump_to(jumped_to);
    fixture.run_failing_job(NewJob::new("shop", "order"), "after").await;

    wait_until(|| async {
        fixture.clock.advance(SECOND / 10);
        (channel.list_texts() == ["before", "after"]).then_some(())
    })
    .await;
    assert!(fixture.clock.now() < jumped_to + MINUTE * 10);
}

struct HangingChannel(CallLog);

#[async_trait]
impl Alarm for HangingChannel {
    async fn send(&self, _: &AlarmMessage) -> AlarmResult {
        self.0.record("sending");
        std::future::pending().await
    }
}

async fn delivery_lease_is_exclusive_and_expires_after_crash(db: TestDb) {
    let (fixture, calls) = (AlarmFixture::new(db).await, CallLog::default());
    let [recorder, observer] = <[RecordingChannel; 2]>::default();
    let first = fixture
        .build_node(build_config())
        .alarm("pager", HangingChannel(calls.clone()))
        .start()
        .await
        .unwrap();
    fixture.run_failing_job(NewJob::new("shop", "order"), "declined").await;
    calls.wait_for("sending", 1).await;
    drop(first);

    let second = fixture.build_node(build_config()).alarm("pager", recorder.clone());
    let _second = second.alarm("observer", observer).start().await.unwrap();
    fixture.wait_until_sent("observer").await;
    fixture.client.send_test_alarm("ops").await.unwrap();
    fixture.wait_until_sent("observer").await;
    assert_eq!(recorder.list_texts(), [""; 0]);

    fixture.clock.advance(SECOND * 25);
    fixture.wait_until_sent("pager").await;
    assert_eq!(recorder.list_texts()[..2], ["declined", "ops asked for a test"]);
}

async fn late_committed_alarm_is_not_skipped(db: TestDb) {
    let (fixture, recorder) = (AlarmFixture::new(db).await, RecordingChannel::default());
    let _node =
        fixture.build_node(build_config()).alarm("pager", recorder.clone()).start().await.unwrap();

    let mut slow = fixture.db.begin().await;
    slow.execute(&format!("{INSERT_ALARM} VALUES (1, 1, 0, 'slow')")).await;
    fixture.run_failing_job(NewJob::new("shop", "order"), "quick").await;
    fixture.wait_until_sent("pager").await;
    slow.commit().await;

    wait_until(|| async { (recorder.list_texts() == ["quick", "slow"]).then_some(()) }).await;
}

async fn alarm_burst_is_batched_into_digests(db: TestDb) {
    let doublings = if db.kind == DatabaseKind::Sqlite { 17 } else { 13 };
    let (fixture, recorder) = (AlarmFixture::new(db).await, RecordingChannel::default());
    fixture.db.execute(&format!("{INSERT_ALARM} VALUES (1, 1, 0, 'declined')")).await;
    for _ in 0..doublings {
        let copy = "SELECT kind, topic, raised_at, content FROM yy_job_alarm";
        fixture.db.execute(&format!("{INSERT_ALARM} {copy}")).await;
    }
    fixture.client.send_test_alarm("ops").await.unwrap();

    let _node =
        fixture.build_node(build_config()).alarm("pager", recorder.clone()).start().await.unwrap();
    fixture.wait_until_sent("pager").await;

    let messages = recorder.list_messages();
    assert_eq!(messages.iter().map(|message| message.total).sum::<u64>(), (1 << doublings) + 1);
    assert!(messages.len() <= 3 && messages.iter().all(|message| message.alarms.len() <= 50));
    assert!(
        recorder.list_texts().contains(&"ops asked for a test".into()),
        "the test alarm is missing from the digests"
    );
}

async fn expired_alarms_are_purged_after_delivery(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let build_node = || fixture.build_node(build_config().retention(SECOND * 60));
    let stopped_node =
        build_node().alarm("stopped", RecordingChannel::default()).start().await.unwrap();
    fixture.run_failing_job(NewJob::new("shop", "order"), "delivered").await;
    fixture.wait_until_sent("stopped").await;
    fixture.wait_until_sent("log").await;
    stopped_node.shutdown(SECOND).await;
    let _node = build_node().start().await.unwrap();
    fixture.run_failing_job(NewJob::new("shop", "order"), "undelivered").await;
    fixture.wait_until_sent("log").await;
    let poll_remaining = async |count: usize| {
        let alarms = fixture.client.alarms(None, 10).await.unwrap().alarms;
        (alarms.len() <= count).then_some(alarms)
    };

    fixture.clock.advance(SECOND * 3600);
    assert_eq!(wait_until(|| poll_remaining(1)).await[0].alarm.text, "undelivered");
    fixture.clock.advance(SECOND * 8 * 86_400);
    wait_until(|| poll_remaining(0)).await;

    fixture.run_failing_job(NewJob::new("shop", "order"), "afterwards").await;
    fixture.wait_until_sent("log").await;
}

async fn reload_replaces_the_configured_channels(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let removed = vendors::MockVendor::start("slack", &fixture.clock).await;
    let added = vendors::MockVendor::start("webhook", &fixture.clock).await;
    let custom = RecordingChannel::default();
    let builder = fixture.build_node(build_config().alarm(removed.build_channel_config()));
    let node = builder.alarm("custom", custom.clone()).start().await.unwrap();

    node.reload(build_config().alarm(added.build_channel_config())).await.unwrap();
    fixture.run_failing_job(NewJob::new("shop", "order"), "declined").await;
    for channel in ["webhook", "custom"] {
        fixture.wait_until_sent(channel).await;
    }
    assert_contains(&added.list_texts()[0], &["declined"]);
    assert_eq!(custom.list_texts(), ["declined"]);
    assert!(removed.list_texts().is_empty());
}
