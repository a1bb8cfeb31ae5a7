//! An order that waits for a signal, has two children, and is then compensated.
//!
//! Each handler logs `HANDLER KEY`. The one named in the settings blocks until the command `go`.

use std::time::Duration;

use yyjob_core::{
    Config, Engine, NewJob, Outcome, StepContext, StepResult,
    config::{JobConfig, ModuleConfig, StepConfig},
};

use crate::Host;

pub async fn run(host: Host) -> anyhow::Result<()> {
    let build_undoable_step = |step, undo| StepConfig::new(step, step).undo(undo);
    let order = JobConfig::new("order")
        .step(build_undoable_step("reserve", "release"))
        .step(build_undoable_step("pay", "refund"))
        .step("ship")
        .step("bill");
    let parcel = JobConfig::new("parcel").step(build_undoable_step("post", "recall"));
    let shop = ModuleConfig::new("shop").job(order).job(parcel);
    let config = Config::new().node_timeout(Duration::from_secs(2)).module(shop);
    let mut engine = Engine::builder(&host.url).config(config);
    for handler in ["reserve", "release", "pay", "refund", "ship", "bill", "post", "recall"] {
        let host = host.clone();
        engine = engine.step_fn(handler, move |ctx| run_step(host.clone(), handler, ctx));
    }
    host.run_engine(engine).await
}

async fn run_step(host: Host, handler: &str, ctx: StepContext) -> StepResult {
    let key = ctx.key().unwrap_or_default();
    host.log_call(format_args!("{handler} {key}"));
    let result = match handler {
        "pay" => ctx.wait_for::<()>("paid").and(Outcome::done()),
        "ship" => {
            for index in 0..2 {
                ctx.spawn(NewJob::new("shop", "parcel").key(format!("{key}/{index}")));
            }
            Outcome::done()
        }
        "bill" => Outcome::abort("the customer cancelled the order"),
        _ => Outcome::done(),
    };
    if host.parse_settings::<Option<String>>()?.as_deref() == Some(handler) {
        host.wait_for_command("go").await;
    }
    result
}
