//! The isolation of jobs that were running on several lost nodes.

use std::time::Duration;

use yyjob_core::{
    Client, Database, Engine, JobId, NewJob, Reason, State, config::ModuleConfig,
    testing::ManualClock,
};

use crate::support::*;

conformance!(
    jobs_of_two_lost_nodes_start_at_intervals_in_each_module,
    jobs_of_four_lost_nodes_run_one_at_a_time,
);

const MODULES: [&str; 2] = ["shop", "depot"];
const QUARANTINE_PERIOD: Duration = Duration::from_secs(2);

async fn start_node(fixture: &Fixture, clock: &ManualClock) -> Engine {
    let build_long_type = || build_chain("long", &["hold"]);
    let config = build_shop_config(4, [build_long_type(), build_chain("short", &["a"])])
        .module(ModuleConfig::new("depot").workers(4).job(build_long_type()));
    let database = Database::from(&fixture.db.url).clock(clock.clone());
    fixture.build_engine_on(database, config).node_name("north").start().await.unwrap()
}

/// Submits three long jobs for each module, and crashes `crash_count` nodes that run all of them.
async fn interrupt_jobs(fixture: &Fixture, clock: &ManualClock, crash_count: usize) -> Vec<JobId> {
    let mut ids = Vec::new();
    for round in 1..=crash_count {
        let node = start_node(fixture, clock).await;
        if round == 1 {
            let jobs = MODULES.repeat(3).into_iter().map(|module| NewJob::new(module, "long"));
            ids.extend(node.client().submit_all(jobs).await.unwrap().iter().map(|job| job.id));
        }
        wait_until(|| async {
            clock.advance(QUARANTINE_PERIOD);
            (fixture.calls.count("hold") == round * ids.len()).then_some(())
        })
        .await;
        fixture.crash_node(node, "north").await;
    }
    ids
}

/// Returns the modules of the running jobs, and asserts that all other jobs are quarantined.
async fn list_running_modules(client: &Client, ids: &[JobId], crash_count: u32) -> Vec<String> {
    // The claim of a later job shows that the dispatcher has seen the earlier ones.
    let marker = NewJob::new("shop", "short");
    wait_for_success(client, client.submit(marker).await.unwrap().id).await;
    let mut modules = Vec::new();
    for id in ids {
        let job = client.get(*id).await.unwrap();
        if job.state == State::Running {
            modules.push(job.module);
        } else {
            assert_eq!(job.reason, Some(Reason::Quarantined { crash_count }));
        }
    }
    modules.sort();
    modules
}

async fn jobs_of_two_lost_nodes_start_at_intervals_in_each_module(db: TestDb) {
    let (fixture, clock) = (Fixture::new(&db), build_midnight_clock());
    let ids = interrupt_jobs(&fixture, &clock, 2).await;
    let node = start_node(&fixture, &clock).await;

    for started_count in 1..=3 {
        fixture.calls.wait_for("hold", 2 * ids.len() + 2 * started_count).await;
        let expected = [["depot"].repeat(started_count), ["shop"].repeat(started_count)].concat();
        assert_eq!(list_running_modules(&node.client(), &ids, 2).await, expected);
        clock.advance(QUARANTINE_PERIOD);
    }
}

async fn jobs_of_four_lost_nodes_run_one_at_a_time(db: TestDb) {
    let (fixture, clock) = (Fixture::new(&db), build_midnight_clock());
    let ids = interrupt_jobs(&fixture, &clock, 4).await;
    let node = start_node(&fixture, &clock).await;

    fixture.calls.wait_for("hold", 4 * ids.len() + 1).await;
    clock.advance(MINUTE);
    assert_eq!(list_running_modules(&node.client(), &ids, 4).await.len(), 1);

    fixture.calls.record("go");
    for id in ids {
        wait_for_success(&node.client(), id).await;
    }
}
