//! Makes a node store each kind of digest, and reads them from the tables. Going through the tables
//! covers the inputs that each call site passes, as well as the hash function.

use serde_json::json;
use yyjob_core::{
    NewJob, Scope, Signal,
    sea_orm::{ConnectionTrait, Database, Statement},
    testing::{ManualClock, TestKit},
};

use super::{
    steps::{CONFIG, DAY, Faults, MINUTE, build_engine, create_job},
    views::{Views, list_schedule_names},
    wait_until,
};

const QUERIES: [(&str, &str); 16] = [
    ("module", "SELECT module_id FROM yy_job_type"),
    ("job type", "SELECT id FROM yy_job_type"),
    ("job code", "SELECT code_id FROM yy_job_type"),
    ("plan", "SELECT id FROM yy_job_plan"),
    ("pause", "SELECT id FROM yy_job_gate WHERE paused = 1"),
    ("queue", "SELECT queue FROM yy_job_live WHERE queue > 0"),
    (
        "serial key",
        "SELECT serial_id FROM yy_job_turn JOIN yy_job ON yy_job.id = job_id WHERE job_key = 'serial'",
    ),
    ("schedule", "SELECT id FROM yy_job_schedule"),
    (
        "schedule lock",
        "SELECT serial_id FROM yy_job_turn WHERE job_id IN (SELECT id FROM yy_job_tick)",
    ),
    ("route bucket", "SELECT bucket FROM yy_job_live WHERE bucket > 0"),
    ("signal identity", "SELECT identity_id FROM yy_job_signal"),
    ("failure group", "SELECT place FROM yy_job_live WHERE queue = -7"),
    ("alarm channel", "SELECT id FROM yy_job_alarm_channel"),
    ("alarm destination", "SELECT outlet_id FROM yy_job_alarm_channel"),
    ("alarm topic", "SELECT topic FROM yy_job_alarm"),
    ("alarm cause", "SELECT id FROM yy_job_alarm_cause"),
];

/// Returns the sorted digests of each kind. `url` must name an empty SQLite database.
pub async fn collect_digests(url: &str) -> anyhow::Result<Views> {
    let builder = build_engine(url, CONFIG, Faults::Enabled)?.modules(["orders", "reports"]);
    let kit =
        TestKit::start_with(builder, ManualClock::at("2027-01-01T00:00:00Z".parse()?)).await?;
    let client = kit.client();
    for name in list_schedule_names(&client).await? {
        client.pause_schedule(&name, "operator").await?;
    }
    client.pause(&Scope::job_type("reports", "hourly"), "operator").await?;
    client.fire_schedule("reports/hourly", "operator").await?;

    let undo_fails = json!({ "charge": ["abort"], "release": ["giveUp"] });
    client.submit(create_job("checkout", "failed-undo", undo_fails)).await?;
    client.submit(create_job("checkout", "failed", json!({ "charge": ["giveUp"] }))).await?;
    client.submit(create_job("routed", "客户-7", json!({})).delay(9 * DAY)).await?;
    let serial = create_job("parcel", "serial", json!({})).serial_key("账户-7").delay(9 * DAY);
    let serial_id = client.submit(serial).await?.id;
    client.signal(serial_id, Signal::new("paid").id("event-1")).await?;
    let undone_id = client.submit(create_job("parcel", "undone", json!({}))).await?.id;
    client.submit(NewJob::new("exports", "upload")).await?;
    kit.run_until_idle().await;

    // The pause keeps the job in the queue of its undo handler.
    client.pause(&Scope::module("orders"), "operator").await?;
    client.act(undone_id, yyjob_core::Action::compensate("operator")).await?;

    let database = Database::connect(url).await?;
    let query_digests = async |sql: &str| {
        let statement = Statement::from_string(database.get_database_backend(), sql);
        let mut digests = std::collections::BTreeSet::new();
        for row in database.query_all_raw(statement).await? {
            digests.insert(row.try_get_by_index::<i64>(0)?);
        }
        anyhow::Ok(digests)
    };
    // No node runs `exports`, which raises the `noNode` alarm after a grace period.
    wait_until(async || {
        kit.advance(MINUTE).await;
        Ok(!query_digests("SELECT id FROM yy_job_alarm_cause").await?.is_empty())
    })
    .await?;

    let mut views = Views::new();
    for (kind, sql) in QUERIES {
        let digests = query_digests(sql).await?;
        anyhow::ensure!(!digests.is_empty(), "no {kind} digest was stored: {sql}");
        views.insert(kind.into(), json!(digests));
    }
    kit.shutdown().await;
    Ok(views)
}
