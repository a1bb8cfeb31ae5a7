//! The copies of job data that parallel members, follow-ups and bulk actions make.

use std::collections::BTreeSet;

use yyjob_core::{
    Action, Filter, Json, Outcome, Reason, State, StepContext, StepResult,
    config::{JobConfig, ParallelConfig},
    testing::TestKit,
};

use super::{MARKER, build_database, connect_client, find_tables_containing, get_key_id};
use crate::support::*;

conformance!(
    members_follow_ups_and_bulk_actions_store_no_plain_job_data,
    member_with_a_missing_key_blocks_its_job,
);

/// Builds the job type `order`, with no retries: `[a | b] -> c`.
fn build_order() -> JobConfig {
    let group = ParallelConfig::new().step("a").step("b");
    JobConfig::new("order").retry_ladder([]).parallel(group).step("c")
}

async fn store_payload(ctx: StepContext) -> StepResult {
    let payload: String = ctx.payload()?;
    ctx.log(&payload);
    ctx.save_progress(&payload).await?;
    Outcome::output(&payload)
}

async fn members_follow_ups_and_bulk_actions_store_no_plain_job_data(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub_async("a", store_payload);
    fixture.stub("b", |ctx| Outcome::give_up(ctx.payload::<String>()?));
    fixture.stub("c", |ctx| Outcome::output(&[ctx.output::<String>("a")?, ctx.output("b")?]));
    let order = build_order().follow_up_on([State::Failed], "shop", "report");
    let config = build_shop_config(4, [order, build_chain("report", &["a"])]);
    let engine = fixture.build_engine_on(build_database(&db, &["new"]), config);
    let kit = TestKit::start(engine).await.unwrap();
    let client = kit.client();
    let id = client.submit(build_job("order", 1).payload(MARKER)).await.unwrap().id;
    kit.run_until_idle().await;
    assert_eq!(kit.payloads::<String>("shop", "report").await.unwrap(), [MARKER]);

    let failure = Some(client.failures().await.unwrap().groups[0].id);
    let filter = Filter { failure, ..Filter::default() };
    let skip = Action::skip("ann").note(MARKER).output(Json::of(MARKER).unwrap());
    let draft = client.preview_bulk_action(&filter, skip.clone()).await.unwrap();
    assert_eq!(draft.failure_error.as_deref(), Some(MARKER));
    assert_eq!(client.act_on_all(filter, skip).run().await.unwrap().applied, 1);
    kit.run_until_idle().await;
    let job = wait_for_success(&client, id).await;
    assert_eq!(job.steps[2].output, Json::of(&[MARKER; 2]).ok());

    assert_eq!(find_tables_containing(&db, MARKER).await, BTreeSet::new());
    assert!(find_tables_containing(&db, "$yyjob$new@").await.contains("bulk"));
    connect_client(&db, &[]).await.list_bulk_actions().await.unwrap();
}

async fn member_with_a_missing_key_blocks_its_job(db: TestDb) {
    let fixture = Fixture::new(&db);
    fixture.stub_failure("b");
    fixture.stub("c", |ctx| Outcome::output(&ctx.output::<String>("b")?));
    let plain_kit = fixture.start_kit([build_order()]).await;
    let id = submit_job(&plain_kit.client(), "order", 1).await;
    plain_kit.run_until_idle().await;

    let client = connect_client(&db, &["new"]).await;
    client.act(id, Action::skip("ann").output(Json::of(MARKER).unwrap())).await.unwrap();
    plain_kit.advance(MINUTE).await;
    let reason = client.get(id).await.unwrap().reason;
    assert_eq!(reason, Some(Reason::NoKey { key_id: get_key_id("new") }));

    let config = build_shop_config(4, [build_order()]);
    let engine = fixture.build_engine_on(build_database(&db, &["new"]), config);
    let _keyed_node = engine.start().await.unwrap();
    assert_eq!(wait_for_success(&client, id).await.steps[2].output, Json::of(MARKER).ok());
}
