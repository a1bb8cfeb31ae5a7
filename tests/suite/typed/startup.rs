//! The start-up checks of typed handlers.

use yyjob_core::{
    config::{ParallelConfig, ScheduleConfig, StepConfig},
    testing::IN_MEMORY,
};

use super::*;
use crate::support::*;

fn build_chain_engine() -> EngineBuilder {
    build_engine(IN_MEMORY, |job| job.step(RESERVE).step(CHARGE))
}

async fn return_default<P, O: Default>(_: &StepContext, _: P) -> anyhow::Result<O> {
    Ok(O::default())
}

async fn read_output<A, O: Default>(_: &StepContext, _: Order, _: A) -> anyhow::Result<O> {
    Ok(O::default())
}

#[tokio::test]
async fn misspelled_name_gives_location_and_closest_name() {
    let job_type = JobType::<Order, String>::new("shop", "chekout");
    let engine = build_chain_engine().bind(job_type, RESERVE, reserve_stock);
    assert_start_fails(engine, &[file!(), "`shop/chekout`", "did you mean `shop/checkout`"]).await;

    let step = StepRef::<u32>::new("resreve");
    let expected = [file!(), "no step `resreve`", "did you mean `reserve`"];
    assert_start_fails(build_chain_engine().bind(CHECKOUT, step, reserve_stock), &expected).await;
    let engine = build_chain_engine().bind(CHECKOUT, CHARGE.reads(step), charge_card);
    assert_start_fails(engine, &expected).await;
}

#[tokio::test]
async fn read_of_later_or_own_step_is_rejected() {
    let engine = build_chain_engine().bind(CHECKOUT, RESERVE.reads(CHARGE), read_output);
    let expected = ["step `reserve` of shop/checkout reads step `charge`", "move `charge` earlier"];
    assert_start_fails(engine, &expected).await;

    let engine =
        build_chain_engine().bind(CHECKOUT, RESERVE.reads(RESERVE.optional()), read_output);
    assert_start_fails(engine, &["reads its own output", "remove the read"]).await;
}

#[tokio::test]
async fn read_of_concurrent_member_is_rejected() {
    let build_group_engine = |group| {
        build_engine(IN_MEMORY, |job| job.parallel(group))
            .bind(CHECKOUT, RESERVE, return_default)
            .bind(CHECKOUT, CHARGE.reads(RESERVE), read_output)
    };
    let members = ParallelConfig::new().step(RESERVE).step(CHARGE);
    let expected = ["step `charge` of shop/checkout reads step `reserve`", "concurrent member"];
    assert_start_fails(build_group_engine(members), &expected).await;

    let charge_step = StepConfig::from(CHARGE).when_fn(|input| Ok(input.get_output(RESERVE)? == 0));
    let branch = ParallelConfig::new().branch([RESERVE.into(), charge_step]);
    let engine = build_group_engine(branch).start().await.unwrap();
    engine.shutdown(MINUTE).await;
}

#[tokio::test]
async fn types_must_agree_between_handlers() {
    let build_base = || build_chain_engine().bind(CHECKOUT, RESERVE, reserve_stock);

    let engine =
        build_base().bind(JobType::<u8, String>::new("shop", "checkout"), CHARGE, return_default);
    assert_start_fails(engine, &["the payload `u8`", "Order", "one `JobType` constant"]).await;

    let engine =
        build_base().bind(CHECKOUT, CHARGE.reads(StepRef::<i8>::new("reserve")), read_output);
    assert_start_fails(engine, &["as `i8`", "returns `u32`", "one `StepRef` constant"]).await;

    let engine = build_base().bind(CHECKOUT, StepRef::<bool>::new("charge"), return_default);
    assert_start_fails(engine, &["is the last step and returns `bool`", "String"]).await;
}

#[tokio::test]
async fn each_step_needs_exactly_one_handler() {
    let build_base = || build_chain_engine().bind(CHECKOUT, RESERVE, reserve_stock);
    assert_start_fails(build_base(), &["step `charge` of shop/checkout has no handler"]).await;
    assert_start_fails(build_base().bind(CHECKOUT, RESERVE, reserve_stock), &["already bound at"])
        .await;
    let engine = build_base().bind(CHECKOUT, RESERVE.undo(), read_output);
    assert_start_fails(engine, &["the undo of step `reserve`", "`<compensateBean>`"]).await;

    let engine = build_engine(IN_MEMORY, |job| job.step(StepConfig::command("charge", "true")));
    assert_start_fails(engine.bind(CHECKOUT, CHARGE, return_default), &["is a built-in step"])
        .await;
}

#[tokio::test]
async fn handler_of_one_job_type_does_not_cover_another() {
    let config = Config::new()
        .job(CHECKOUT, |job| job.step(CHARGE))
        .job(JobType::<()>::new("shop", "renewal"), |job| job.step(CHARGE));
    let build_base = || Engine::builder(IN_MEMORY).config(config.clone());

    let expected = ["step `charge` of shop/renewal has no handler"];
    assert_start_fails(build_base().bind(CHECKOUT, CHARGE, return_default), &expected).await;
    let producer = build_base().bind(CHECKOUT, CHARGE, return_default).modules([""; 0]);
    producer.start().await.unwrap().shutdown(MINUTE).await;
}

#[tokio::test]
async fn payloads_of_schedules_and_follow_ups_are_checked() {
    let schedule = ScheduleConfig::every(MINUTE).payload(&7);
    let engine = build_engine(IN_MEMORY, |job| job.step(CHARGE).schedule(schedule));
    let expected = ["Order", "correct the schedule's `payload`"];
    assert_start_fails(engine.bind(CHECKOUT, CHARGE, return_default), &expected).await;

    let receipt = JobType::<u8>::new("shop", "receipt");
    let config = Config::new()
        .job(CHECKOUT, |job| job.step(CHARGE).follow_up("shop", "receipt"))
        .job(receipt, |job| job.step(RESERVE));
    let engine = Engine::builder(IN_MEMORY)
        .config(config)
        .bind(CHECKOUT, CHARGE, return_default)
        .bind(receipt, RESERVE, return_default);
    assert_start_fails(engine, &["`u8`", "as a follow-up of shop/checkout", "Order"]).await;
}
