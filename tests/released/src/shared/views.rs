//! What the client returns for everything in a database.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use yyjob_core::{Client, Filter, Job};

/// JSON values by a descriptive name, such as `job 42`.
pub type Views = BTreeMap<String, Value>;

pub async fn read_views(client: &Client) -> anyhow::Result<Views> {
    let mut views = Views::from([
        ("now".into(), json!(client.now().await?)),
        ("job types".into(), json!(client.job_types().await?)),
        ("nodes".into(), json!(client.nodes().await?)),
        ("stats".into(), json!(client.stats().await?)),
        ("failures".into(), json!(client.failures().await?)),
        ("daily totals".into(), json!(client.daily_totals(2).await?)),
    ]);
    for job in read_jobs(client, &Filter::default()).await? {
        views.insert(format!("job {}", job.id), json!(job));
    }
    for name in list_schedule_names(client).await? {
        views.insert(format!("schedule {name}"), json!(client.schedule(&name).await?));
    }
    for entry in client.alarms(None, 100).await?.alarms {
        views.insert(format!("alarm {}", entry.alarm.id), json!(entry));
    }
    Ok(views)
}

/// Reads every job that matches `filter`, newest first.
pub async fn read_jobs(client: &Client, filter: &Filter) -> anyhow::Result<Vec<Job>> {
    let mut jobs = Vec::new();
    let mut cursor = None;
    loop {
        let page = client.list(filter, cursor, 100).await?;
        for summary in page.jobs {
            jobs.push(client.get(summary.id).await?);
        }
        cursor = page.next;
        if cursor.is_none() {
            return Ok(jobs);
        }
    }
}

pub async fn list_schedule_names(client: &Client) -> anyhow::Result<Vec<String>> {
    let page = client.schedules(&Default::default(), None, 100).await?;
    Ok(page.schedules.into_iter().map(|schedule| schedule.name).collect())
}
