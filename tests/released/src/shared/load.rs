//! The workload that two releases run side by side.
//!
//! Each step inserts a row into the table `effect` in its own transaction. The table has no unique
//! key, so a repeated step shows as a second row.

use serde::{Deserialize, Serialize};
use yyjob_core::{
    Client, Config, Engine, JobId, NewJob, Outcome, Signal, State, StepContext, StepError,
    StepResult, StepSpec, sea_orm::ConnectionTrait,
};

pub const ACCOUNT_COUNT: i64 = 4;
pub const PARCELS_PER_ORDER: usize = 2;
/// How many rounds each node submits while both nodes run.
pub const MIXED_ROUND_COUNT: i64 = 16;

const ORDER_STEPS: [&str; 4] = ["reserve", "collect", "split", "confirm"];
const PARCEL_STEPS: [&str; 2] = ["pack", "send"];
const TRANSFER_STEPS: [&str; 2] = ["debit", "credit"];

/// Which release a node runs. The number is stored in `effect.release_number`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Release {
    Old = 1,
    New = 2,
}

/// The jobs that one call of [`submit_round`] submitted.
#[derive(Debug, Serialize, Deserialize)]
pub struct Round {
    pub order: JobId,
    pub transfer: JobId,
    pub account: i64,
}

pub async fn start_node(url: &str, release: Release) -> anyhow::Result<Engine> {
    let is_mssql = url.starts_with("mssql:");
    let mut builder = Engine::builder(url).config(Config::from_xml(include_str!("load.xml"))?);
    for steps in [&ORDER_STEPS[..], &PARCEL_STEPS, &TRANSFER_STEPS] {
        for (index, code) in steps.iter().enumerate() {
            let handler = move |ctx| run_step(ctx, index, release, is_mssql);
            builder = builder.step_fn(*code, handler);
            builder = builder.step_fn(format!("{code}-on-{release:?}"), handler);
        }
    }
    Ok(builder.start().await?)
}

/// Submits an order with its signal, and a transfer with a serial key.
///
/// With a `first_release`, the steps alternate between the two releases, starting on that one.
/// Without one, the nodes compete for them.
pub async fn submit_round(
    client: &Client,
    number: i64,
    first_release: Option<Release>,
) -> anyhow::Result<Round> {
    let account = number % ACCOUNT_COUNT;
    let mut order = NewJob::new("shop", "order").payload(&number);
    let mut transfer =
        NewJob::new("shop", "transfer").payload(&account).serial_key(format!("account-{account}"));
    if let Some(first_release) = first_release {
        order = order.steps(alternate_steps(&ORDER_STEPS, first_release));
        transfer = transfer.steps(alternate_steps(&TRANSFER_STEPS, first_release));
    }
    let order = client.submit(order).await?.id;
    let transfer = client.submit(transfer).await?.id;
    client.signal(order, Signal::new("paid").payload(&number)).await?;
    Ok(Round { order, transfer, account })
}

/// Submits [`MIXED_ROUND_COUNT`] rounds. Those with an odd number need both releases.
pub async fn submit_mixed_rounds(client: &Client) -> anyhow::Result<Vec<Round>> {
    let mut rounds = Vec::new();
    for number in 0..MIXED_ROUND_COUNT {
        let first_release = match number % 4 {
            1 => Some(Release::Old),
            3 => Some(Release::New),
            _ => None,
        };
        rounds.push(submit_round(client, number, first_release).await?);
    }
    Ok(rounds)
}

fn alternate_steps(codes: &[&str], first_release: Release) -> Vec<StepSpec> {
    let releases = [Release::Old, Release::New].into_iter().cycle();
    let releases = releases.skip_while(|release| *release != first_release);
    let steps = codes.iter().zip(releases);
    steps.map(|(code, release)| StepSpec::new(*code, format!("{code}-on-{release:?}"))).collect()
}

async fn run_step(ctx: StepContext, index: usize, release: Release, is_mssql: bool) -> StepResult {
    let number: i64 = ctx.payload()?;
    let mut counter = "0".to_owned();
    match ctx.step() {
        "collect" => {
            let signal: i64 = ctx.wait_for("paid")?;
            let reserved: i64 = ctx.output("reserve")?;
            if signal != number || reserved != number {
                return Outcome::give_up(format!("expected {number}, got {signal} and {reserved}"));
            }
        }
        "split" => {
            for _ in 0..PARCELS_PER_ORDER {
                ctx.spawn(NewJob::new("shop", "parcel").payload(&number));
            }
        }
        "confirm" => {
            let children = ctx.children("split").await?;
            let states: Vec<_> = children.iter().map(|child| child.state).collect();
            if states != [State::Succeeded; PARCELS_PER_ORDER] {
                return Outcome::give_up(format!("the parcels are {states:?}"));
            }
        }
        // The counter records the order of the steps that share a serial key.
        "debit" | "credit" => {
            let sql = format!("UPDATE account SET counter = counter + 1 WHERE id = {number}");
            execute_in_step(&ctx, &sql, is_mssql).await?;
            counter = format!("counter FROM account WHERE id = {number}");
        }
        _ => {}
    }
    let sql = format!(
        "INSERT INTO effect (job_id, step_index, release_number, counter) \
         SELECT {}, {index}, {}, {counter}",
        ctx.job_id(),
        release as i64
    );
    execute_in_step(&ctx, &sql, is_mssql).await?;
    Outcome::output(&number)
}

async fn execute_in_step(ctx: &StepContext, sql: &str, is_mssql: bool) -> Result<(), StepError> {
    if is_mssql {
        ctx.tiberius_transaction().await?.execute(sql, &[]).await?;
    } else {
        ctx.transaction().await?.execute_unprepared(sql).await?;
    }
    Ok(())
}
