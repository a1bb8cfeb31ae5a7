//! The report of the groups with the largest backlog.

use yyjob_core::{Config, Scope, config::ModuleConfig};

use super::*;
use crate::support::*;

conformance!(report_sums_due_jobs_by_module_and_group);

async fn report_sums_due_jobs_by_module_and_group(db: TestDb) {
    let build_module = |code| {
        ModuleConfig::new(code).job(build_saga("mail", &["a"])).job(build_saga("call", &["b"]))
    };
    let config = Config::new().module(build_module("shop")).module(build_module("bank"));
    let engine = TestEngine::start(&db, config).await;
    let client = &engine.client;
    let list_groups = async |module| {
        let groups = client.group_backlog(module).await.unwrap();
        let format =
            |row: &yyjob_core::GroupBacklog| format!("{}/{} {}", row.module, row.group, row.due);
        groups.iter().map(format).collect::<Vec<_>>()
    };
    assert!(list_groups(None).await.is_empty());
    for module in ["shop", "bank"] {
        client.pause(&Scope::module(module), "test").await.unwrap();
    }
    let oldest_due_at = engine.get_time_after(std::time::Duration::ZERO);
    let backlogs = [("mail", "a", 2), ("call", "a", 3), ("mail", "b", 4), ("mail", "-", 9)];
    let jobs = backlogs.map(|(code, group, count)| build_group_jobs(code, group, count));
    client.submit_all(jobs.concat()).await.unwrap();
    engine.kit.advance(MINUTE).await;
    let other_jobs = [
        build_job("mail", "urgent").group("a").priority(1000),
        build_job("mail", "delayed").group("b").delay(MINUTE),
        NewJob::new("bank", "mail").group("a"),
    ];
    client.submit_all(other_jobs).await.unwrap();

    assert_eq!(list_groups(None).await, ["shop/a 6", "shop/b 4", "bank/a 1"]);
    assert_eq!(list_groups(Some("bank")).await, ["bank/a 1"]);
    assert_eq!(client.group_backlog(None).await.unwrap()[0].oldest_due_at, oldest_due_at);
}
