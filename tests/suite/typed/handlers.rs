//! Typed handlers on a running engine.

use yyjob_core::{
    Action, ChildResult, Error, NewJob, Outcome, Reason, State, StepError, StepSpec, TypedStep,
    async_trait, config::StepConfig, testing::IN_MEMORY,
};

use super::*;
use crate::support::*;

conformance!(
    chain_passes_outputs_and_returns_result,
    children_return_typed_results,
    node_does_not_claim_job_type_that_only_shares_handler_name,
);

const NOTIFY: StepRef = StepRef::new("notify");

async fn chain_passes_outputs_and_returns_result(db: TestDb) {
    let engine = build_engine(&db.url, |job| job.step(RESERVE).step(CHARGE))
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind(CHECKOUT, CHARGE.reads(RESERVE), charge_card);
    let engine = engine.start().await.unwrap();
    let client = engine.client();

    let job = client.submit(CHECKOUT.new_job(&ORDER).key("1")).await.unwrap();

    assert_eq!((job.created, job.wait_for_result().await.unwrap()), (true, "charged 750".into()));
    assert_eq!(client.wait_for_result(CHECKOUT, CHECKOUT.key("1")).await.unwrap(), "charged 750");
    let refund = JobType::<Order, String>::new("shop", "refund");
    let error = client.wait_for_result(refund, job.id).await.unwrap_err();
    assert_contains(error, &["has the type shop/checkout, not shop/refund"]);
}

async fn children_return_typed_results(db: TestDb) {
    const PARCEL: JobType<u32, u32> = JobType::new("shop", "parcel");
    const MAIL: JobType<()> = JobType::new("shop", "mail");
    const SHIP: StepRef = StepRef::new("ship");
    async fn ship_order(ctx: &StepContext, order: Order) -> anyhow::Result<()> {
        for number in 0..order.item_count {
            ctx.spawn(PARCEL.new_job(&number));
        }
        ctx.spawn(MAIL.new_job(&()));
        Ok(())
    }
    async fn weigh_parcel(_: &StepContext, number: u32) -> Result<u32, StepError> {
        if number == 1 { Err(StepError::abort("too heavy")) } else { Ok(number * 10) }
    }
    async fn summarize_parcels(
        _: &StepContext,
        _: Order,
        parcels: Vec<ChildResult<u32>>,
    ) -> anyhow::Result<String> {
        let results = parcels.iter().map(|parcel| format!("{} {:?}", parcel.state, parcel.result));
        Ok(results.collect::<Vec<_>>().join(", "))
    }
    let config = Config::new()
        .job(CHECKOUT, |job| job.step(SHIP).step(CHARGE))
        .job(PARCEL, |job| job.step(RESERVE))
        .job(MAIL, |job| job.step("send"));
    let engine = Engine::builder(&db.url)
        .config(config)
        .bind(CHECKOUT, SHIP, ship_order)
        .bind(CHECKOUT, CHARGE.reads(SHIP.children(PARCEL)), summarize_parcels)
        .bind(PARCEL, RESERVE, weigh_parcel)
        .step_fn("send", |_| async { Outcome::output("sent") });
    let engine = engine.start().await.unwrap();

    let job = engine.client().submit(CHECKOUT.new_job(&ORDER)).await.unwrap();

    let expected = "succeeded Some(0), compensated None, succeeded Some(20)";
    assert_eq!(job.wait_for_result().await.unwrap(), expected);
}

async fn node_does_not_claim_job_type_that_only_shares_handler_name(db: TestDb) {
    const RESTOCK: JobType<u32, u32> = JobType::new("shop", "restock");
    async fn restock_item(_: &StepContext, count: u32) -> anyhow::Result<u32> {
        Ok(count + 1)
    }
    async fn notify_customer(_: &StepContext, _: Order) -> anyhow::Result<String> {
        Ok("notified".into())
    }
    let old_config =
        Config::new().job(CHECKOUT, |job| job.step(StepConfig::new("charge", "reserve")));
    let new_config = old_config.clone().job(RESTOCK, |job| job.step(RESERVE));
    let build_node =
        |config| Engine::builder(&db.url).config(config).bind(CHECKOUT, CHARGE, notify_customer);
    let start_new_node =
        || build_node(new_config.clone()).bind(RESTOCK, RESERVE, restock_item).start();
    let old_node = TestKit::start(build_node(old_config.clone())).await.unwrap();
    let new_node = start_new_node().await.unwrap();
    let client = new_node.client();
    new_node.shutdown(MINUTE).await;

    let job = client.submit(RESTOCK.new_job(&1)).await.unwrap();
    old_node.advance(MINUTE).await;

    let pending = client.get(job.id).await.unwrap();
    assert_eq!((pending.state, pending.steps[0].attempt_count), (State::Pending, 0));
    assert!(matches!(pending.reason, Some(Reason::NoNode { .. })), "{pending:?}");
    let _new_node = start_new_node().await.unwrap();
    assert_eq!(job.wait_for_result().await.unwrap(), 2);
    assert_eq!(run_checkout(&old_node, "1").await.state, State::Succeeded);
}

struct Charge {
    calls: CallLog,
}

#[async_trait]
impl TypedStep for Charge {
    type Input = (Order, u32);
    type Output = String;
    type Error = Error;

    async fn run(&self, ctx: &StepContext, (order, cents): (Order, u32)) -> Result<String, Error> {
        let currency: &&str = ctx.get_state()?;
        Ok(format!("{cents} {currency} for {}", order.item_count))
    }

    async fn init(&self) -> Result<(), StepError> {
        self.calls.record("init");
        Ok(())
    }

    async fn destroy(&self) {
        self.calls.record("destroy");
    }
}

#[tokio::test]
async fn trait_handler_binds_to_xml_and_reads_shared_state() {
    let xml = r#"<yyJobProject><moduleConfig moduleCode="shop" moduleName="Shop">
        <jobConfig jobCode="checkout" jobName="Checkout"><jobStepConfigs>
          <jobStepConfig stepCode="reserve" stepName="Reserve" stepProcessBean="reserveStock"/>
          <jobStepConfig stepCode="charge" stepName="Charge" stepProcessBean="chargeCard"/>
        </jobStepConfigs></jobConfig></moduleConfig></yyJobProject>"#;
    let calls = CallLog::default();
    let engine = Engine::builder(IN_MEMORY)
        .config(Config::from_xml(xml).unwrap())
        .state("EUR")
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind_step(CHECKOUT, CHARGE.reads(RESERVE), Charge { calls: calls.clone() });
    let engine = engine.start().await.unwrap();

    let job = engine.client().submit(CHECKOUT.new_job(&ORDER)).await.unwrap();

    assert_eq!(job.wait_for_result().await.unwrap(), "750 EUR for 3");
    engine.shutdown(MINUTE).await;
    assert_eq!(calls.entries(), ["init", "destroy"]);
}

#[tokio::test]
async fn undo_receives_output_of_its_step() {
    async fn notify_customer(_: &StepContext, _: Order) -> anyhow::Result<()> {
        Ok(())
    }
    async fn decline_charge(_: &StepContext, _: Order) -> anyhow::Result<String> {
        Err(StepError::abort("declined").into())
    }
    async fn record_undo<O: std::fmt::Debug>(
        ctx: &StepContext,
        _: Order,
        output: Option<O>,
    ) -> anyhow::Result<()> {
        ctx.get_state::<CallLog>()?.record(format!("{} {output:?}", ctx.step()));
        Ok(())
    }
    let calls = CallLog::default();
    let build_step = |code| StepConfig::new(code, code).undo("undo");
    let engine = build_engine(IN_MEMORY, |job| {
        job.step(build_step("reserve")).step(build_step("notify")).step(CHARGE)
    })
    .state(calls.clone())
    .bind(CHECKOUT, RESERVE, reserve_stock)
    .bind(CHECKOUT, RESERVE.undo(), record_undo)
    .bind(CHECKOUT, NOTIFY, notify_customer)
    .bind(CHECKOUT, NOTIFY.undo(), record_undo)
    .bind(CHECKOUT, CHARGE, decline_charge);
    let engine = engine.start().await.unwrap();

    let job = engine.client().submit(CHECKOUT.new_job(&ORDER)).await.unwrap();

    let error = job.wait_for_result().await.unwrap_err();
    assert!(matches!(error, Error::JobUnsuccessful { state: State::Compensated, .. }), "{error}");
    assert_contains(error, &["declined"]);
    assert_eq!(calls.entries(), ["notify Some(())", "reserve Some(750)"]);
}

#[tokio::test]
async fn untyped_submit_with_wrong_payload_fails_without_retries() {
    let engine = build_engine(IN_MEMORY, |job| job.step(RESERVE).step(CHARGE))
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind(CHECKOUT, CHARGE.reads(RESERVE), charge_card);
    let engine = engine.start().await.unwrap();

    let jobs =
        run_jobs(&engine.client(), [NewJob::new("shop", "checkout").payload("secret")]).await;

    assert_eq!((jobs[0].state, jobs[0].steps[0].attempt_count), (State::Failed, 1));
    let error = jobs[0].error.clone().unwrap();
    assert_contains(&error, &["the payload is not a", "Order"]);
    assert!(!error.contains("secret"), "{error}");
}

#[tokio::test]
async fn skipped_step_reads_as_none_only_if_optional() {
    async fn fail_reservation(_: &StepContext, _: Order) -> Result<u32, StepError> {
        Err(StepError::give_up("out of stock"))
    }
    async fn log_cents(ctx: &StepContext, _: Order, cents: Option<u32>) -> anyhow::Result<()> {
        ctx.log(format!("{cents:?}"));
        Ok(())
    }
    let engine = build_engine(IN_MEMORY, |job| job.step(RESERVE).step(NOTIFY).step(CHARGE))
        .bind(CHECKOUT, RESERVE, fail_reservation)
        .bind(CHECKOUT, NOTIFY.reads(RESERVE.optional()), log_cents)
        .bind(CHECKOUT, CHARGE.reads(RESERVE), charge_card);
    let kit = TestKit::start(engine).await.unwrap();
    let id = run_checkout(&kit, "1").await.id;

    kit.client().act(id, Action::skip("test")).await.unwrap();

    let job = kit.client().wait(id).await.unwrap();
    assert_eq!(job.steps[1].attempts[0].log, "None\n");
    assert_eq!((job.state, job.steps[2].attempt_count), (State::Failed, 1));
    assert_contains(job.error.unwrap(), &["returned no output", "`.optional()`"]);
}

#[tokio::test]
async fn job_with_renamed_step_runs_handler_of_same_name() {
    let engine = build_engine(IN_MEMORY, |job| job.step(RESERVE).step(CHARGE))
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind(CHECKOUT, CHARGE.reads(RESERVE), charge_card);
    let engine = engine.start().await.unwrap();
    let job = NewJob::from(CHECKOUT.new_job(&ORDER)).steps([StepSpec::new("old", "reserve")]);

    let jobs = run_jobs(&engine.client(), [job]).await;

    assert_eq!(jobs[0].steps[0].output, Some("750".parse().unwrap()));
}

#[tokio::test]
async fn typed_handler_takes_precedence_only_for_its_step() {
    async fn format_outputs(
        _: &StepContext,
        _: Order,
        cents: u32,
        other: u32,
    ) -> anyhow::Result<String> {
        Ok(format!("{cents} {other}"))
    }
    const OTHER: StepRef<u32> = StepRef::new("other");
    let engine = build_engine(IN_MEMORY, |job| {
        job.step(RESERVE).step(StepConfig::new("other", "reserve")).step(CHARGE)
    })
    .step_fn("reserve", |_| async { Outcome::output(&1) })
    .bind(CHECKOUT, RESERVE, reserve_stock)
    .bind(CHECKOUT, CHARGE.reads(RESERVE).reads(OTHER), format_outputs);
    let engine = engine.start().await.unwrap();

    let job = engine.client().submit(CHECKOUT.new_job(&ORDER)).await.unwrap();

    assert_eq!(job.wait_for_result().await.unwrap(), "750 1");
}

#[tokio::test]
async fn result_error_names_skipped_last_step() {
    async fn format_receipt(_: &StepContext, _: Order) -> anyhow::Result<String> {
        Ok("receipt".into())
    }
    let step = StepConfig::from(CHARGE).when_fn(|_| Ok(false));
    let engine = build_engine(IN_MEMORY, |job| job.step(RESERVE).step(step))
        .bind(CHECKOUT, RESERVE, reserve_stock)
        .bind(CHECKOUT, CHARGE, format_receipt);
    let kit = TestKit::start(engine).await.unwrap();
    let job = run_checkout(&kit, "1").await;

    let error = kit.client().wait_for_result(CHECKOUT, job.id).await.unwrap_err();

    assert_contains(error, &["last step \"charge\" was skipped", "`Option<"]);
}

#[tokio::test]
async fn untyped_read_error_describes_misspelled_or_concurrent_step() {
    let group = yyjob_core::config::ParallelConfig::new().step(RESERVE).step(CHARGE);
    let engine = build_engine(IN_MEMORY, |job| job.parallel(group))
        .step_fn("reserve", |_| async { Outcome::done() })
        .step_fn("charge", |ctx| async move {
            let errors =
                ["resreve", "reserve"].map(|code| ctx.output::<u32>(code).unwrap_err().to_string());
            Outcome::output(&errors.join("\n"))
        });
    let kit = TestKit::start(engine).await.unwrap();
    let job = run_checkout(&kit, "1").await;

    let errors = kit.client().wait_for_result(CHECKOUT, job.id).await.unwrap();

    assert_contains(errors, &["did you mean `reserve`?", "concurrent member"]);
}
