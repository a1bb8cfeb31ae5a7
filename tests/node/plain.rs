//! Runs the XML config given as the settings, with general-purpose handlers.
//!
//! Each handler first logs `HANDLER KEY NODE`. Then:
//! - `a`, `b` and `c` succeed, with the node's name as their output;
//! - `hold` succeeds after the command `go`;
//! - `sleep` succeeds after 20 ms;
//! - `fail` fails;
//! - `crash` aborts the process;
//! - `time` outputs the node's system time;
//! - `produce` submits `shop/order` jobs in an endless loop, and logs `submitted KEY` after each.

use std::time::Duration;

use yyjob_core::{Config, Engine, NewJob, Outcome, StepContext, StepResult};

use crate::Host;

pub async fn run(host: Host) -> anyhow::Result<()> {
    let mut engine =
        Engine::builder(&host.url).config(Config::from_xml(&host.parse_settings::<String>()?)?);
    for handler in ["a", "b", "c", "hold", "sleep", "fail", "crash", "time", "produce"] {
        let host = host.clone();
        engine = engine.step_fn(handler, move |ctx| run_step(host.clone(), handler, ctx));
    }
    host.run_engine(engine).await
}

async fn run_step(host: Host, handler: &str, ctx: StepContext) -> StepResult {
    host.log_call(format_args!("{handler} {} {}", ctx.key().unwrap_or("-"), host.name));
    match handler {
        "hold" => host.wait_for_command("go").await,
        "sleep" => tokio::time::sleep(Duration::from_millis(20)).await,
        "fail" => return Err("this handler always fails".into()),
        "crash" => std::process::abort(),
        "time" => return Outcome::output(&chrono::Utc::now()),
        "produce" => {
            for key in 0_u64.. {
                ctx.client().submit(NewJob::new("shop", "order").key(key.to_string())).await?;
                host.log_call(format_args!("submitted {key}"));
            }
        }
        _ => {}
    }
    Outcome::output(&host.name)
}
