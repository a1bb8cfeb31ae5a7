//! Opens databases of schema version 2, and compares with the views and results of release 0.2.

mod dump;
mod finish;
mod node;
mod record;
mod servers;

use serde_json::json;
use yyjob_console::Accounts;
use yyjob_core::{Client, Filter, JobTypeName, Tag, access::AuditFilter, testing::ManualClock};

use self::{
    finish::finish_jobs,
    node::build_encrypted_database,
    servers::{ConsoleServer, PASSWORD, USER_NAME, start_executor},
};
use super::{
    fixture_files::FixtureFiles,
    shared::views::{Views, read_views},
};
use crate::support::TestDb;

conformance!(stored_data_reads_the_same_and_authenticates, stored_jobs_run_to_the_same_end);

async fn stored_data_reads_the_same_and_authenticates(db: TestDb) {
    let files = FixtureFiles::of_v2(&db);
    let scripts = [files.read_text("schema.sql"), files.read_text("rows.sql")];
    let client = connect_client(&db, files.load_scripts(&db, &scripts).await).await;
    files.assert_views_match("views.json", &read_v2_views(&client).await);

    let console = ConsoleServer::start(client).await;
    assert_eq!(console.get_job_list_status("cookie", "").await, 401);
    for (name, header) in files.read_views("credentials.json") {
        let (header_name, value): (String, String) = serde_json::from_value(header).unwrap();
        assert_eq!(console.get_job_list_status(&header_name, &value).await, 200, "{name}");
    }
    console.sign_in(USER_NAME, PASSWORD).await;
}

async fn stored_jobs_run_to_the_same_end(db: TestDb) {
    let files = FixtureFiles::of_v2(&db);
    // The node reads logs from the stored address, whose port may now belong to another process.
    let views = files.read_views("views.json");
    let recorded_address = views["executors"][0]["address"].as_str().unwrap();
    let rows = files.read_text("rows.sql").replace(recorded_address, &start_executor().await);
    let clock = files.load_scripts(&db, &[files.read_text("schema.sql"), rows]).await;
    files.assert_views_match("results.json", &finish_jobs(&db, clock).await);
}

async fn connect_client(db: &TestDb, clock: ManualClock) -> Client {
    Client::connect(build_encrypted_database(db).clock(clock)).await.unwrap()
}

/// Reads the views of version 1, and those that version 2 added.
async fn read_v2_views(client: &Client) -> Views {
    let mut views = read_views(client).await.unwrap();
    let accounts = Accounts::new(client);
    let mut audit_filter = AuditFilter::default();
    audit_filter.includes_accounts = true;
    let audit_page = client.list_audit_records(&audit_filter, None, 100).await.unwrap();
    let report_type = JobTypeName::new("orders", "report");
    let definition = client.get_job_type_version(&report_type, None).await.unwrap();
    views.insert("users".into(), json!(accounts.list_users().await.unwrap()));
    views.insert("tokens".into(), json!(accounts.list_tokens().await.unwrap()));
    views.insert("audit records".into(), json!(audit_page.records));
    views.insert("run-time definition".into(), json!(definition));
    views.insert("executors".into(), json!(client.list_executors().await.unwrap()));
    views.insert("bulk actions".into(), json!(client.list_bulk_actions().await.unwrap()));
    for (name, filter) in [
        ("jobs by tag", Filter { tags: vec![Tag::new("region", "eu")], ..Filter::default() }),
        ("jobs by group", Filter { group: Some("tenant-7".into()), ..Filter::default() }),
    ] {
        let jobs = client.list(&filter, None, 100).await.unwrap().jobs;
        assert!(!jobs.is_empty(), "the view {name:?} is empty");
        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
        views.insert(name.into(), json!(ids));
    }
    views
}
