//! Typed handlers in parallel groups, and typed conditions.

use yyjob_core::{
    AttemptReport, ChildResult, Next, StepState,
    config::{ParallelConfig, StepConfig},
    testing::IN_MEMORY,
};

use super::*;
use crate::support::*;

conformance!(step_after_group_reads_each_member, child_that_ends_with_group_has_result);

const AUDIT: StepRef = StepRef::new("audit");
const QUOTE: StepRef<u32> = StepRef::new("quote");

async fn audit_order(_: &StepContext, _: Order) -> anyhow::Result<()> {
    Ok(())
}

async fn quote_price(ctx: &StepContext, _: Order, cents: u32) -> anyhow::Result<u32> {
    Ok(cents + ctx.wait_for_signal(PAID).await)
}

async fn step_after_group_reads_each_member(db: TestDb) {
    async fn format_outputs(
        _: &StepContext,
        _: Order,
        a: u32,
        b: u32,
        c: Option<()>,
    ) -> anyhow::Result<String> {
        Ok(format!("{a} {b} {c:?}"))
    }
    async fn record_step(ctx: &StepContext, next: Next<'_>) -> AttemptReport {
        let report = next.run().await;
        ctx.get_state::<CallLog>().unwrap().record(format!("{} {}", ctx.step(), report.kind()));
        report
    }
    let calls = CallLog::default();
    let group = ParallelConfig::new().step(AUDIT).branch([RESERVE, QUOTE]);
    let engine = build_engine(&db.url, |job| job.parallel(group).step(CHARGE))
        .state(calls.clone())
        .middleware(record_step)
        .bind(CHECKOUT, AUDIT, audit_order)
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind(CHECKOUT, QUOTE.reads(RESERVE), quote_price)
        .bind(CHECKOUT, CHARGE.reads(RESERVE).reads(QUOTE).reads(AUDIT.optional()), format_outputs);
    let kit = TestKit::start(engine).await.unwrap();
    let id = run_checkout(&kit, "1").await.id;

    kit.client().signal(id, PAID.new_signal(&5)).await.unwrap();

    assert_eq!(kit.client().wait_for_result(CHECKOUT, id).await.unwrap(), "750 755 Some(())");
    let mut entries = calls.entries();
    entries.sort();
    let expected =
        "audit succeeded, charge succeeded, quote succeeded, quote waiting, reserve succeeded";
    assert_eq!(entries.join(", "), expected);
}

async fn child_that_ends_with_group_has_result(db: TestDb) {
    const PARCEL: JobType<Order, u32> = JobType::new("shop", "parcel");
    const SHIP: StepRef = StepRef::new("ship");
    async fn ship_order(ctx: &StepContext, order: Order) -> anyhow::Result<()> {
        ctx.spawn(PARCEL.new_job(&order).key("1"));
        Ok(())
    }
    async fn format_first_result(
        _: &StepContext,
        _: Order,
        parcels: Vec<ChildResult<u32>>,
    ) -> anyhow::Result<String> {
        Ok(format!("{:?}", parcels[0].result))
    }
    let config = Config::new()
        .job(CHECKOUT, |job| job.step(SHIP).step(CHARGE).retry_ladder([]))
        .job(PARCEL, |job| job.parallel(ParallelConfig::new().step(AUDIT).step(RESERVE)));
    let engine = Engine::builder(&db.url)
        .config(config)
        .bind(CHECKOUT, SHIP, ship_order)
        .bind(CHECKOUT, CHARGE.reads(SHIP.children(PARCEL)), format_first_result)
        .bind(PARCEL, AUDIT, audit_order)
        .bind(PARCEL, RESERVE, reserve_stock);
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let job = client.submit(CHECKOUT.new_job(&ORDER)).await.unwrap();

    assert_eq!(job.wait_for_result().await.unwrap(), "Some(750)");
    assert_eq!(client.wait_for_result(PARCEL, PARCEL.key("1")).await.unwrap(), 750);
}

#[tokio::test]
async fn read_of_concurrent_member_is_rejected() {
    for group in [[RESERVE, QUOTE], [QUOTE, RESERVE]] {
        let group = group.into_iter().fold(ParallelConfig::new(), ParallelConfig::step);
        let engine = build_engine(IN_MEMORY, |job| job.parallel(group).step(CHARGE));
        let expected = ["reads step `reserve`, which is a concurrent member", "one branch"];
        assert_start_fails(engine.bind(CHECKOUT, QUOTE.reads(RESERVE), quote_price), &expected)
            .await;
    }
}

#[tokio::test]
async fn required_read_of_conditional_step_is_rejected() {
    let step = StepConfig::from(RESERVE).when("/payload/isPhysical");
    let engine = build_engine(IN_MEMORY, |job| job.step(step).step(CHARGE));
    let expected = ["which a condition may skip", "`.optional()`"];
    assert_start_fails(engine.bind(CHECKOUT, CHARGE.reads(RESERVE), charge_card), &expected).await;
}

#[tokio::test]
async fn step_runs_only_if_all_typed_conditions_are_met() {
    let step = StepConfig::from(AUDIT)
        .when_payload(CHECKOUT, |order| order.item_count > 1)
        .when_output(RESERVE, |cents| cents < 1000);
    let engine = build_engine(IN_MEMORY, |job| job.step(RESERVE).step(step).step(CHARGE))
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind(CHECKOUT, AUDIT, audit_order)
        .bind(CHECKOUT, CHARGE.reads(RESERVE), charge_card);
    let engine = engine.start().await.unwrap();
    let orders = [1, 2, 4].map(|item_count| CHECKOUT.new_job(&Order { item_count }).into());

    let jobs = run_jobs(&engine.client(), orders).await;

    let states: Vec<_> = jobs.iter().map(|job| job.steps[1].state).collect();
    assert_eq!(states, [StepState::Skipped, StepState::Succeeded, StepState::Skipped]);
}

#[tokio::test]
async fn typed_conditions_are_checked_at_startup() {
    let build_with = |step: StepConfig| {
        build_engine(IN_MEMORY, |job| job.step(RESERVE).step(step).step(CHARGE)).bind(
            CHECKOUT,
            RESERVE,
            reserve_stock,
        )
    };
    let step = || StepConfig::from(AUDIT);

    let engine = build_with(step().when_output(CHARGE, |_| true));
    assert_start_fails(engine, &[file!(), "reads step `charge`, which does not run before"]).await;
    let engine = build_with(step().when_output(StepRef::<bool>::new("reserve"), |value| value));
    assert_start_fails(engine, &["as `bool`", "returns `u32`"]).await;
    for job in ["checkout", "refund"] {
        let engine = build_with(step().when_payload(JobType::<u8>::new("shop", job), |_| true));
        assert_start_fails(engine, &["a condition on the payload `u8`", "not its own"]).await;
    }
}
