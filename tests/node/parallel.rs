//! The saga `reserve -> [fraud | address -> quote] -> ship`, in which every step has an undo.
//!
//! The payload names the handler that aborts. Each other handler inserts its number into the table
//! `effects`, in its transaction: 1 to 5 for a step, and the negated number for its undo. Each logs
//! `started HANDLER` and `returning HANDLER`. Those in the settings block until the command `go`.

use std::time::Duration;

use yyjob_core::{
    Config, Direction, Engine, Outcome, StepContext, StepResult,
    config::{JobConfig, ModuleConfig, ParallelConfig, StepConfig},
    sea_orm::ConnectionTrait,
};

use crate::Host;

const STEPS: [&str; 5] = ["reserve", "fraud", "address", "quote", "ship"];

pub async fn run(host: Host) -> anyhow::Result<()> {
    let [reserve, fraud, address, quote, ship] =
        STEPS.map(|code| StepConfig::new(code, "step").undo("step"));
    let checks = ParallelConfig::new().step(fraud).branch([address, quote]);
    let order = JobConfig::new("order").step(reserve).parallel(checks).step(ship);
    let shop = ModuleConfig::new("shop").job(order);
    let config = Config::new().node_timeout(Duration::from_secs(2)).module(shop);
    let step_host = host.clone();
    let run = move |ctx| run_step(step_host.clone(), ctx);
    host.run_engine(Engine::builder(&host.url).config(config).step_fn("step", run)).await
}

async fn run_step(host: Host, ctx: StepContext) -> StepResult {
    let number = STEPS.iter().position(|code| *code == ctx.step()).ok_or("unknown step")? + 1;
    let (handler, effect) = match ctx.direction() {
        Direction::Do => (ctx.step().to_owned(), format!("{number}")),
        Direction::Undo => (format!("undo-{}", ctx.step()), format!("-{number}")),
    };
    host.log_call(format_args!("started {handler}"));
    if host.parse_settings::<Option<Vec<String>>>()?.is_some_and(|names| names.contains(&handler)) {
        host.wait_for_command("go").await;
    }
    let is_aborting = ctx.payload::<String>()? == handler;
    if !is_aborting {
        let insert = format!("INSERT INTO effects VALUES ({effect})");
        ctx.transaction().await?.execute_unprepared(&insert).await?;
    }
    host.log_call(format_args!("returning {handler}"));
    if is_aborting { Outcome::abort("refused") } else { Outcome::done() }
}
