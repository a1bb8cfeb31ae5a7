//! The conditions that raise an alarm.

use yyjob_core::{State, alarm::AlarmKind, testing::TestKit};

use super::{
    process::{ProcessCluster, build_job_xml, build_shop_xml},
    *,
};

conformance!(
    repeated_step_failure_raises_alarm_before_job_fails,
    unrunnable_jobs_raise_one_alarm_after_grace_period,
    step_that_crashes_process_raises_alarm,
);

async fn list_alarm_kinds(client: &Client) -> Vec<AlarmKind> {
    let alarms = client.alarms(None, 100).await.unwrap().alarms;
    alarms.iter().rev().map(|entry| entry.alarm.kind).collect()
}

async fn repeated_step_failure_raises_alarm_before_job_fails(db: TestDb) {
    let job = build_chain("order", &["charge"]).retry_ladder([SECOND; 4]);
    let node = Engine::builder(&db.url).config(build_shop_config(1, [job]));
    let kit =
        TestKit::start(node.step_fn("charge", |_| async { Err("down".into()) })).await.unwrap();
    let client = kit.client();
    client.submit(NewJob::new("shop", "order")).await.unwrap();

    kit.advance(SECOND).await;
    assert_eq!(list_alarm_kinds(&client).await, []);
    kit.advance(SECOND).await;
    assert_eq!(list_alarm_kinds(&client).await, [AlarmKind::StepFailing]);
    kit.advance(SECOND * 2).await;
    assert_eq!(list_alarm_kinds(&client).await, [AlarmKind::StepFailing, AlarmKind::JobFailed]);
}

async fn unrunnable_jobs_raise_one_alarm_after_grace_period(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let start = |module| fixture.build_node(build_config()).modules([module]).start();
    start("post").await.unwrap().shutdown(SECOND).await;
    let _nodes = tokio::try_join!(start("shop"), start("shop")).unwrap();
    // Advances the clock by 30 seconds, runs a job so that the nodes poll, and counts `NoNode`
    // alarms.
    let advance_and_count = async || {
        fixture.clock.advance(SECOND * 30);
        let job = fixture.client.submit(NewJob::new("shop", "ship")).await.unwrap();
        fixture.client.wait(job.id).await.unwrap();
        list_alarm_kinds(&fixture.client)
            .await
            .into_iter()
            .filter(|kind| *kind == AlarmKind::NoNode)
            .count()
    };

    for previous_count in 0..2 {
        let letter = NewJob::new("post", "letter").payload(&["lost"]);
        let id = fixture.client.submit(letter).await.unwrap().id;
        for _ in 0..3 {
            assert_eq!(advance_and_count().await, previous_count);
        }
        while advance_and_count().await == previous_count {}
        for _ in 0..6 {
            assert_eq!(advance_and_count().await, previous_count + 1);
        }

        let post = start("post").await.unwrap();
        fixture.client.wait(id).await.unwrap();
        while !fixture.db.query_integers("SELECT id FROM yy_job_alarm_cause").await.is_empty() {
            advance_and_count().await;
        }
        post.shutdown(SECOND).await;
    }
}

async fn step_that_crashes_process_raises_alarm(db: TestDb) {
    let xml = build_shop_xml("1s", 1, &[build_job_xml("poison", "", &["crash"])]);
    let (cluster, recorder) = (ProcessCluster::new(&db), RecordingChannel::default());
    let monitor =
        Engine::builder(&db.url).config(Config::from_xml(&xml).unwrap().node_timeout(SECOND * 4));
    let monitor = monitor.modules([""; 0]).alarm("pager", recorder.clone()).start().await.unwrap();
    let client = monitor.client();

    let mut node = cluster.start_node("plain", "first", &xml).await;
    let id = client.submit(NewJob::new("shop", "poison").key("bad")).await.unwrap().id;
    for restart in 0.. {
        tokio::select! {
            _ = node.wait_for_exit() => node = cluster.spawn_node("plain", &format!("n{restart}"), &xml),
            _ = wait_for_job(&client, id, |job| job.state == State::Failed) => break,
        }
    }

    let list_sent = || recorder.list_messages().into_iter().flat_map(|message| message.alarms);
    let failed =
        wait_until(|| async { list_sent().find(|alarm| alarm.kind == AlarmKind::JobFailed) }).await;
    assert_eq!((failed.key.as_deref(), failed.step.as_deref()), (Some("bad"), Some("crash")));
    assert!(list_sent().any(|alarm| alarm.kind == AlarmKind::NodeLost));
}
