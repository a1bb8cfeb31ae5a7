//! Fills an empty database with jobs in every state and phase.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;
use yyjob_common::driver::connect_tiberius;
use yyjob_core::{
    Action, Client, Database, Job, JobId, JobTypeName, Json, NewJob, Reason, Scope, Signal,
    StepSpec, Target, TraceContext,
    alarm::{AlarmKind, DeliveryState},
    config::Tz,
    schedule::{Misfire, Overlap, Schedule, Timing},
    sea_orm::{self, TransactionTrait},
    testing::{ManualClock, TestKit},
};

use crate::shared::{
    steps::{CONFIG, DAY, Faults, MINUTE, SIGNAL_NAME, build_engine, create_job},
    wait_until,
};

const OPERATOR: &str = "operator";

/// Returns a client whose clock shows the time at which the recording ended.
pub async fn record_fixture(url: &str) -> anyhow::Result<Client> {
    let clock = ManualClock::at("2027-01-01T00:00:00Z".parse()?);
    let start_node = async |name: &str, node_timeout: &str| {
        let config =
            CONFIG.replace(r#"nodeTimeout="30s""#, &format!("nodeTimeout={node_timeout:?}"));
        let builder = build_engine(url, &config, Faults::Enabled)?.node_name(name);
        let builder = builder.modules(["orders", "reports", "archive"]);
        anyhow::Ok(TestKit::start_with(builder, clock.clone()).await?)
    };

    let kit = start_node("stopped-node", "30s").await?;
    record_schedules(&kit).await?;
    record_idle_jobs(&kit).await?;
    record_operator_actions(&kit).await?;
    record_signals(&kit).await?;
    record_alarms(&kit).await?;
    kit.shutdown().await;

    // Dropping a kit crashes its node. The short timeout lets the next node find it lost quickly.
    let client = Client::connect(Database::from(url).clock(clock.clone())).await?;
    let kit = start_node("lost-node", "2s").await?;
    let timed_out = start_hanging_job(&client, "short", "timed-out").await?;
    kit.clock().advance(Duration::from_secs(2));
    wait_for_job(&client, timed_out, |job| matches!(job.reason, Some(Reason::Retrying { .. })))
        .await?;
    start_hanging_job(&client, "exclusive", "held-by-lost-node").await?;
    let taken_over = start_hanging_job(&client, "checkout", "taken-over").await?;
    drop(kit);

    let kit = start_node("crashed-node", "2s").await?;
    wait_for_job(&client, taken_over, |job| job.steps[1].attempts.len() > 1 && is_hanging(job))
        .await?;
    let undoing = json!({ "ship": ["abort"], "release": ["readOutput", "hang"] });
    let undoing = client.submit(create_job("checkout", "undo-running", undoing)).await?.id;
    wait_for_job(&client, undoing, is_hanging).await?;
    let requests = start_jobs_for_requests(&client).await?;
    drop(kit);

    // No node is left to carry out these requests, or to look at these jobs and signals.
    let mut tasks = JoinSet::new();
    for (id, actions) in requests {
        let client = client.clone();
        tasks.spawn(async move {
            for action in actions {
                client.act(id, action).await?;
            }
            anyhow::Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<anyhow::Result<()>>()?;
    client.submit(create_job("parcel", "ready", json!({})).priority(5)).await?;
    client.submit(create_job("exclusive", "at-max-concurrency", json!({}))).await?;
    client
        .submit(create_job("parcel", "serial-arriving", json!({})).serial_key("account-7"))
        .await?;
    send_signal_in_transaction(url, &client).await?;
    client.send_test_alarm(OPERATOR).await?;
    Ok(client)
}

async fn record_schedules(kit: &TestKit) -> anyhow::Result<()> {
    let client = kit.client();
    let sales = JobTypeName::new("reports", "sales");
    let mut discarding = Schedule::new("discarding", sales.clone(), Timing::every(60 * MINUTE)?);
    discarding.overlap = Overlap::Discard;
    discarding.misfire = Misfire::Skip;
    client.create_schedule(&discarding).await?;
    let timing = Timing::cron("0 6 * * MON", Tz::Europe__Paris)?;
    client.create_schedule(&Schedule::new("weekly", sales, timing)).await?;
    client.pause_schedule("weekly", OPERATOR).await?;
    client.pause(&Scope::job_type("reports", "sales"), OPERATOR).await?;
    client.fire_schedule("weekly", OPERATOR).await?;
    client.fire_schedule("weekly", OPERATOR).await?;

    kit.advance(120 * MINUTE).await;
    // A jump of the clock makes the ticks in between misfire.
    kit.clock().advance(181 * MINUTE);
    kit.run_until_idle().await;
    Ok(())
}

async fn record_idle_jobs(kit: &TestKit) -> anyhow::Result<()> {
    let client = kit.client();
    client.pause(&Scope::module("archive"), OPERATOR).await?;
    let checkout = |key, script| create_job("checkout", key, script);
    let trace = TraceContext::new(
        "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        Some("vendor=1"),
    )?;
    let own_steps = [StepSpec::new("first", "render"), StepSpec::new("second", "charge")];
    let jobs = [
        checkout("succeeded: 'quoted' \\ 订单 🧾", json!({})).trace_context(trace),
        checkout("delayed", json!({})).delay(2 * DAY).priority(-3),
        checkout("own-steps", json!({ "charge": ["fail"] })).steps(own_steps),
        checkout("retrying", json!({ "charge": ["readOutput", "fail"] })),
        checkout("postponed", json!({ "charge": ["postpone"] })),
        checkout("failed", json!({ "charge": ["giveUp"] })),
        checkout("compensated", json!({ "ship": ["abort"] })),
        checkout("undo-retrying", json!({ "ship": ["abort"], "refund": ["fail"] })),
        checkout("undo-failed", json!({ "ship": ["abort"], "refund": ["giveUp"] })),
        checkout(
            "awaiting-children",
            json!({
                "reserve": [{ "spawn": {} }, { "spawn": { "reserve": ["giveUp"] } }],
                "charge": ["readChildren"],
            }),
        ),
        checkout(
            "undoing-children",
            json!({ "reserve": [{ "spawn": { "release": ["fail"] } }], "charge": ["abort"] }),
        ),
        create_job("parcel", "serial-holder", json!({ "reserve": ["awaitSignal"] }))
            .serial_key("account-7"),
        create_job("parcel", "serial-queued", json!({})).serial_key("account-7"),
        create_job("payout", "compensated-on-failure", json!({ "charge": ["fail"] })),
        create_job("invoice", "follow-up-due", json!({ "charge": ["fail"] })).delay(DAY),
        create_job("reindex", "broadcast", json!({ "charge": [{ "giveUpOnShard": 1 }] })),
        create_job("routed", "routed", json!({})).delay(DAY),
        create_job("throttled", "within-rate-limit", json!({})),
        create_job("throttled", "at-rate-limit", json!({})),
        NewJob::new("archive", "compress").key("paused-module"),
        NewJob::new("exports", "upload").key("no-node"),
    ];
    for job in jobs {
        client.submit(job).await?;
        kit.run_until_idle().await;
    }
    Ok(())
}

async fn record_operator_actions(kit: &TestKit) -> anyhow::Result<()> {
    let act = async |job: NewJob, action: Action| {
        let id = kit.client().submit(job).await?.id;
        kit.run_until_idle().await;
        kit.client().act(id, action).await?;
        kit.run_until_idle().await;
        anyhow::Ok(())
    };
    let checkout = |key, script: Value| create_job("checkout", key, script);
    let restart = || Action::restart(OPERATOR);

    let script = json!({ "reserve": [{ "spawn": { "reserve": ["fail"] } }] });
    act(checkout("closed", script), Action::close(OPERATOR).note("a duplicate")).await?;
    let script = json!({ "reserve": ["giveUp"], "charge": ["readOutput", "postpone"] });
    let skip = Action::skip(OPERATOR).output(Json::of("set by the operator")?);
    act(checkout("skipped", script), skip).await?;
    let script = json!({ "charge": ["postpone"], "ship": ["abort"] });
    act(checkout("skipped-unstarted", script).delay(DAY), Action::skip(OPERATOR)).await?;
    let script = json!({ "ship": ["giveUp"] });
    act(checkout("restarted", script), restart().from_step("reserve").spread_over(DAY)).await?;
    let script = json!({ "charge": ["abort"] });
    act(checkout("restarted-after-undo", script), restart().spread_over(DAY)).await?;
    act(create_job("invoice", "restarted-after-follow-up", json!({})), restart().spread_over(DAY))
        .await?;
    act(create_job("parcel", "compensated-by-operator", json!({})), Action::compensate(OPERATOR))
        .await
}

async fn record_signals(kit: &TestKit) -> anyhow::Result<()> {
    let client = kit.client();
    let submit = async |key, instructions: Value| {
        let job = create_job("parcel", key, json!({ "reserve": instructions }));
        let id = client.submit(job).await?.id;
        kit.run_until_idle().await;
        anyhow::Ok(id)
    };
    submit("signal-awaited", json!(["awaitSignal"])).await?;
    submit("signal-in-transaction", json!(["awaitSignal"])).await?;
    submit("signal-deadline", json!([{ "awaitSignalForSeconds": 86_400 }])).await?;
    submit("signal-missed", json!([{ "awaitSignalForSeconds": 1 }, "fail"])).await?;
    let received = submit("signal-received", json!(["awaitSignal", "fail"])).await?;
    client.signal(received, Signal::new(SIGNAL_NAME).payload("received")).await?;
    let kept = submit("signal-kept", json!(["postpone", "awaitSignal"])).await?;
    client.signal(kept, Signal::new(SIGNAL_NAME).id("event-1").payload("kept")).await?;
    kit.advance(Duration::from_secs(2)).await;
    Ok(())
}

/// Waits until the `noNode` alarm exists, and each channel has tried to send every alarm.
async fn record_alarms(kit: &TestKit) -> anyhow::Result<()> {
    wait_until(async || {
        kit.advance(MINUTE / 4).await;
        let alarms = kit.client().alarms(None, 100).await?.alarms;
        let mut deliveries = alarms.iter().flat_map(|entry| &entry.deliveries);
        Ok(alarms.iter().any(|entry| entry.alarm.kind == AlarmKind::NoNode)
            && deliveries.all(|delivery| delivery.state != DeliveryState::Pending))
    })
    .await
}

async fn start_jobs_for_requests(client: &Client) -> anyhow::Result<Vec<(JobId, Vec<Action>)>> {
    let restart = Action::restart(OPERATOR).from_step("reserve");
    let mut requests = Vec::new();
    for (key, actions) in [
        ("restart-requested", vec![restart.clone()]),
        ("skip-requested", vec![Action::skip(OPERATOR)]),
        ("compensate-requested", vec![Action::compensate(OPERATOR)]),
        ("close-requested", vec![restart, Action::close(OPERATOR)]),
    ] {
        requests.push((start_hanging_job(client, "checkout", key).await?, actions));
    }
    Ok(requests)
}

async fn start_hanging_job(client: &Client, job_code: &str, key: &str) -> anyhow::Result<JobId> {
    let id = client.submit(create_job(job_code, key, json!({ "charge": ["hang"] }))).await?.id;
    wait_for_job(client, id, is_hanging).await?;
    Ok(id)
}

/// Whether a running attempt has stored its progress and its log.
fn is_hanging(job: &Job) -> bool {
    let mut attempts = job.steps.iter().flat_map(|step| &step.attempts);
    attempts.any(|attempt| attempt.ended_at.is_none() && !attempt.log.is_empty())
}

async fn wait_for_job(
    client: &Client,
    id: JobId,
    is_reached: impl Fn(&Job) -> bool,
) -> anyhow::Result<()> {
    wait_until(async || Ok(is_reached(&client.get(id).await?))).await
}

/// Leaves a signal in the state "new": only a node matches such a signal to its waiting job.
async fn send_signal_in_transaction(url: &str, client: &Client) -> anyhow::Result<()> {
    let target = Target::key("orders", "parcel", "signal-in-transaction");
    let signal = Signal::new(SIGNAL_NAME).payload("new");
    if url.starts_with("mssql:") {
        let mut connection = connect_tiberius(url).await?;
        connection.begin_transaction().await?;
        client.signal_in(&mut connection, target, signal).await?;
        connection.commit_transaction().await?;
    } else {
        let transaction = sea_orm::Database::connect(url).await?.begin().await?;
        client.signal_in(&transaction, target, signal).await?;
        transaction.commit().await?;
    }
    Ok(())
}
