//! The engine of the fixtures. Each job's payload says what its handlers do.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use yyjob_core::{
    Config, Engine, EngineBuilder, NewJob, Outcome, Scope, StepContext, StepResult,
    alarm::{Alarm, AlarmMessage, AlarmResult},
    async_trait,
};

pub const CONFIG: &str = include_str!("fixture.xml");
pub const MINUTE: Duration = Duration::from_secs(60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const SIGNAL_NAME: &str = "paid";

/// Whether handlers and the `pager` channel inject faults. With `Disabled`, every job can end.
#[derive(Clone, Copy, PartialEq)]
pub enum Faults {
    Enabled,
    Disabled,
}

/// A payload: the instructions for each handler name.
type Script = BTreeMap<String, Vec<Instruction>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Instruction {
    AwaitSignal,
    AwaitSignalForSeconds(u64),
    Spawn(Script),
    ReadChildren,
    ReadOutput,
    Abort,
    // The remaining variants are faults.
    Fail,
    GiveUp,
    GiveUpOnShard(u32),
    Postpone,
    Hang,
}

pub fn build_engine(url: &str, config: &str, faults: Faults) -> anyhow::Result<EngineBuilder> {
    let mut builder = Engine::builder(url)
        .config(Config::from_xml(config)?)
        .alarm("pager", Pager(faults))
        .alarm_for(
            Scope::job_type("orders", "checkout"),
            "checkout-pager",
            Pager(Faults::Disabled),
        );
    for handler in ["reserve", "release", "charge", "refund", "ship", "render"] {
        builder = builder.step_fn(handler, move |ctx| run_script(ctx, handler, faults));
    }
    Ok(builder)
}

pub fn create_job(job_code: &str, key: &str, script: Value) -> NewJob {
    NewJob::new("orders", job_code).key(key).payload(&script)
}

/// Outputs what the context returned, so that a difference between releases is visible in the job.
async fn run_script(ctx: StepContext, handler: &str, faults: Faults) -> StepResult {
    let mut script = ctx.payload::<Option<Script>>()?.unwrap_or_default();
    let mut output = Map::new();
    output.insert("key".into(), json!(ctx.idempotency_key()));
    output.insert("attempt".into(), json!(ctx.attempt()));
    if let Some(progress) = ctx.progress::<Value>().await? {
        output.insert("progress".into(), progress);
    }
    for instruction in script.remove(handler).unwrap_or_default() {
        match instruction {
            Instruction::AwaitSignal => {
                output.insert("signal".into(), ctx.wait_for(SIGNAL_NAME)?);
            }
            Instruction::AwaitSignalForSeconds(seconds) => {
                let timeout = Duration::from_secs(seconds);
                let signal = ctx.wait_for_within::<Value>(SIGNAL_NAME, timeout)?;
                output.insert("signal".into(), json!(signal));
            }
            Instruction::Spawn(child) => ctx.spawn(NewJob::new("orders", "parcel").payload(&child)),
            Instruction::ReadChildren => {
                let children = ctx.children("reserve").await?;
                let states: Vec<_> = children.iter().map(|child| child.state).collect();
                output.insert("children".into(), json!(states));
            }
            Instruction::ReadOutput => {
                output.insert("reserved".into(), ctx.output("reserve")?);
            }
            Instruction::Abort => return Outcome::abort("out of stock"),
            _ if faults == Faults::Disabled => {}
            Instruction::Fail => {
                ctx.log("the gateway returned 503");
                Err(std::io::Error::other("gateway unavailable"))?;
            }
            Instruction::GiveUpOnShard(index) if index != ctx.shard().index => {}
            Instruction::GiveUp | Instruction::GiveUpOnShard(_) => {
                return Outcome::give_up("card 4242 was declined (ref 9f3a-77c1): \"余额不足\"");
            }
            Instruction::Postpone => return Outcome::run_again_in(DAY),
            Instruction::Hang => {
                ctx.save_progress(&json!({ "page": ctx.attempt() })).await?;
                ctx.log("saved a page");
                std::future::pending::<()>().await;
            }
        }
    }
    Outcome::output(&output)
}

struct Pager(Faults);

#[async_trait]
impl Alarm for Pager {
    async fn send(&self, _message: &AlarmMessage) -> AlarmResult {
        match self.0 {
            Faults::Enabled => Err("the pager is offline".into()),
            Faults::Disabled => Ok(()),
        }
    }
}
