//! Linear chains of steps, from submission to completion.

use std::time::Duration;

use yyjob_core::{
    Action, Client, Engine, Filter, NewJob, Outcome, Signal, State, StepState,
    config::{JobConfig, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(
    steps_run_in_order_and_read_earlier_outputs,
    two_nodes_drain_backlog_running_each_step_once,
    job_combines_transaction_signal_children_and_undo,
);

async fn steps_run_in_order_and_read_earlier_outputs(db: TestDb) {
    let engine = Engine::builder(&db.url)
        .config(build_shop_config(4, [build_chain("order", &["double", "add"])]))
        .step_fn("double", |ctx| async move { Outcome::output(&(ctx.payload::<i64>()? * 2)) })
        .step_fn("add", |ctx| async move { Outcome::output(&(ctx.output::<i64>("double")? + 1)) });
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let id = client.submit(NewJob::new("shop", "order").key("a").payload(&20)).await.unwrap().id;
    let job = client.wait(id).await.unwrap();

    assert_eq!(job.state, State::Succeeded);
    assert_eq!(job.steps[1].output.as_ref().unwrap().as_str(), "41");
    assert!(
        job.steps.iter().all(|step| step.state == StepState::Succeeded && step.attempts.len() == 1)
    );
    for state in State::ALL {
        let filter =
            Filter { state: Some(*state), module: Some("shop".into()), ..Filter::default() };
        let page = client.list(&filter, None, 10).await.unwrap();
        assert_eq!(page.jobs.len(), usize::from(*state == State::Succeeded));
    }
    engine.shutdown(Duration::from_secs(5)).await;
    assert!(client.nodes().await.unwrap().is_empty());
}

async fn two_nodes_drain_backlog_running_each_step_once(db: TestDb) {
    const JOB_COUNT: usize = 1500;
    let calls = CallLog::default();
    let start_node = || {
        let engine = Engine::builder(&db.url)
            .config(build_shop_config(8, [build_chain("order", &["a", "b", "c"])]));
        calls.register_steps(engine, &["a", "b", "c"]).start()
    };
    let _nodes = tokio::try_join!(start_node(), start_node()).unwrap();
    let client = Client::connect(&db.url).await.unwrap();

    client
        .submit_all((0..JOB_COUNT).map(|n| NewJob::new("shop", "order").key(n.to_string())))
        .await
        .unwrap();
    wait_for_success_count(&client, JOB_COUNT).await;

    assert_eq!(client.stats().await.unwrap()[&State::Succeeded], JOB_COUNT as u64);
    assert_each_ran(&calls.entries(), JOB_COUNT, &["a", "b", "c"]);
}

async fn job_combines_transaction_signal_children_and_undo(db: TestDb) {
    db.execute("CREATE TABLE stock (held BIGINT)").await;
    let (calls, step_db) = (CallLog::default(), db.clone());
    let order = JobConfig::new("order")
        .step(StepConfig::new("hold", "hold").undo("release"))
        .step("pay")
        .step("ship");
    let engine = Engine::builder(&db.url)
        .config(build_shop_config(4, [order, build_chain("parcel", &["post"])]))
        .step_fn("hold", move |ctx| {
            let db = step_db.clone();
            async move {
                db.execute_in_step(&ctx, "INSERT INTO stock VALUES (1)").await?;
                db.submit_in_step(&ctx, NewJob::new("shop", "parcel")).await?;
                Outcome::done()
            }
        })
        .step_fn("pay", |ctx| async move { Outcome::output(&ctx.wait_for::<u32>("paid")?) })
        .step_fn("ship", |ctx| async move {
            for _ in 0..ctx.output::<u32>("pay")? {
                ctx.spawn(NewJob::new("shop", "parcel").serial_key("van"));
            }
            Outcome::done()
        });
    let kit = TestKit::start(calls.register_steps(engine, &["post", "release"])).await.unwrap();
    let client = kit.client();

    let mut transaction = db.begin().await;
    let id = transaction.submit(&client, NewJob::new("shop", "order")).await.unwrap().id;
    transaction.commit().await;
    wait_for_job(&client, id, |job| job.state == State::Waiting).await;
    let mut transaction = db.begin().await;
    transaction.signal(&client, id, Signal::new("paid").payload(&3)).await.unwrap();
    transaction.commit().await;
    kit.run_until_idle().await;
    assert_eq!((client.get(id).await.unwrap().state, calls.count("post")), (State::Succeeded, 4));
    assert_eq!(db.query_integers("SELECT held FROM stock").await, [1]);

    client.act(id, Action::compensate("test")).await.unwrap();
    calls.wait_for("release", 1).await;
    assert_eq!(client.wait(id).await.unwrap().state, State::Compensated);
}
