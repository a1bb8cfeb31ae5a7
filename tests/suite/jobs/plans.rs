//! Jobs that bring their own steps: the purge of their plans, and lists among many plans.

use std::time::Duration;

use yyjob_common::{model::StepSpec, store::Store};
use yyjob_core::{Action, Client, Database, Filter, JobId, NewJob, State, testing::TestKit};

use crate::support::{proxy::Proxy, *};

conformance!(
    unused_plans_are_purged_and_stored_again_on_demand,
    plans_are_kept_while_an_old_node_is_live,
    lists_are_exact_among_many_plans,
);
conformance!(
    [mysql, mariadb, postgres, mssql]
    plan_of_an_open_transaction_survives_a_purge,
    list_round_trips_do_not_grow_with_the_plan_count,
);

const DAY: Duration = Duration::from_secs(86_400);
/// More than the number of plans that a database keeps to remain compatible with release 0.1.
const PLAN_COUNT: usize = 1100;
const CONFIGURED_PLAN_COUNT: usize = 2;

async fn start_kit(db: &TestDb) -> TestKit {
    Fixture::new(db).start_kit(["custom", "plain"].map(|code| build_chain(code, &["a"]))).await
}

async fn connect_client(db: &TestDb, kit: &TestKit) -> Client {
    Client::connect(Database::from(&db.url).clock(kit.clock().clone())).await.unwrap()
}

fn build_custom_job(index: usize) -> NewJob {
    NewJob::new("shop", "custom").steps([StepSpec::new(format!("step{index}"), "a")])
}

async fn run_batch(kit: &TestKit, jobs: impl IntoIterator<Item = NewJob>) -> Vec<JobId> {
    let submitted = kit.client().submit_all(jobs).await.unwrap();
    kit.run_until_idle().await;
    submitted.iter().map(|job| job.id).collect()
}

async fn count_rows(db: &TestDb, table: &str) -> usize {
    db.query_integers(&format!("SELECT id FROM {table}")).await.len()
}

async fn purge_until(db: &TestDb, kit: &TestKit, table: &str, max_row_count: usize) {
    wait_until(|| async {
        kit.clock().advance(DAY * 4);
        (count_rows(db, table).await <= max_row_count).then_some(())
    })
    .await;
}

/// Reads the job `id` in a process that has not cached its plan.
async fn get_step_code(db: &TestDb, id: JobId) -> String {
    Client::connect(&db.url).await.unwrap().get(id).await.unwrap().step
}

async fn unused_plans_are_purged_and_stored_again_on_demand(db: TestDb) {
    let kit = start_kit(&db).await;
    let client = connect_client(&db, &kit).await;
    let delayed = client.submit(build_custom_job(0).delay(DAY * 99_999)).await.unwrap().id;
    wait_for_success(&client, client.submit(build_custom_job(1)).await.unwrap().id).await;
    run_batch(&kit, (2..PLAN_COUNT).map(build_custom_job)).await;

    purge_until(&db, &kit, "yy_job_plan", CONFIGURED_PLAN_COUNT + 1).await;

    assert_eq!(count_rows(&db, "yy_job_plan").await, CONFIGURED_PLAN_COUNT + 1);
    assert_eq!(get_step_code(&db, delayed).await, "step0");
    // `client` has cached this plan since before the purge.
    let repeated = client.submit(build_custom_job(1)).await.unwrap().id;
    assert_eq!(get_step_code(&db, repeated).await, "step1");
}

async fn plans_are_kept_while_an_old_node_is_live(db: TestDb) {
    let kit = start_kit(&db).await;
    let store = Store::open((&db.url).into()).await.unwrap();
    let old_id = register_old_node(&store).await;
    run_batch(&kit, (0..PLAN_COUNT).map(build_custom_job)).await;

    // Each later job is purged only after the plan purge of the previous pass.
    for _ in 0..3 {
        run_batch(&kit, [NewJob::new("shop", "plain")]).await;
        purge_until(&db, &kit, "yy_job", 0).await;
    }
    assert_eq!(count_rows(&db, "yy_job_plan").await, CONFIGURED_PLAN_COUNT + PLAN_COUNT);

    store.run_with_retry(|| store.nodes().deregister_node(old_id)).await.unwrap();
    purge_until(&db, &kit, "yy_job_plan", CONFIGURED_PLAN_COUNT).await;
    assert_eq!(db.query_integers("SELECT oldest_user FROM yy_job_meta").await, [2]);
}

async fn plan_of_an_open_transaction_survives_a_purge(db: TestDb) {
    let kit = start_kit(&db).await;
    run_batch(&kit, (1..PLAN_COUNT).map(build_custom_job)).await;
    purge_until(&db, &kit, "yy_job_plan", CONFIGURED_PLAN_COUNT).await;
    let client = connect_client(&db, &kit).await;
    let mut transaction = db.begin().await;
    let id = transaction.submit(&client, build_custom_job(0)).await.unwrap().id;

    // Where reads wait for writers, the uncommitted job blocks the purge of its plan.
    if db.kind != DatabaseKind::Mssql {
        purge_until(&db, &kit, "yy_job_plan", CONFIGURED_PLAN_COUNT).await;
    }
    transaction.commit().await;

    assert_eq!(get_step_code(&db, id).await, "step0");
    wait_for_success(&client, id).await;
    wait_until(|| async {
        kit.clock().advance(MINUTE * 10);
        (count_rows(&db, "yy_job_plan").await > CONFIGURED_PLAN_COUNT).then_some(())
    })
    .await;
    assert_eq!(get_step_code(&db, id).await, "step0");
}

/// Creates succeeded, delayed and closed jobs with a plan each. Then pushes them out of the window
/// of newest rows with plain jobs.
async fn populate_jobs(db: &TestDb) {
    let kit = start_kit(db).await;
    let delay_odd = |index: usize, job: NewJob| job.delay(DAY * (index % 2) as u32);
    let custom_jobs = (0..PLAN_COUNT).map(|index| delay_odd(index, build_custom_job(index)));
    let ids = run_batch(&kit, custom_jobs).await;
    for id in ids.into_iter().skip(1).step_by(200) {
        kit.client().act(id, Action::close("ops")).await.unwrap();
    }
    run_batch(&kit, (0..600).map(|index| delay_odd(index, NewJob::new("shop", "plain")))).await;
    kit.shutdown().await;
}

fn build_filters() -> Vec<Filter> {
    let mut filters = Vec::new();
    for state in [State::Succeeded, State::Pending, State::Closed, State::Failed] {
        for job in [None, Some("custom".to_owned())] {
            filters.push(Filter { state: Some(state), job, ..Filter::default() });
        }
    }
    filters
}

async fn list_all_ids(client: &Client, filter: &Filter) -> Vec<JobId> {
    let mut page = client.list(filter, None, 30).await.unwrap();
    let mut ids = Vec::new();
    loop {
        ids.extend(page.jobs.iter().map(|job| job.id));
        let Some(after) = page.next else { return ids };
        page = client.list(filter, Some(after), 200).await.unwrap();
    }
}

async fn lists_are_exact_among_many_plans(db: TestDb) {
    populate_jobs(&db).await;
    let client = Client::connect(&db.url).await.unwrap();
    let newest = client.list(&Filter::default(), None, 1000).await.unwrap();
    let oldest = client.list(&Filter::default(), newest.next, 1000).await.unwrap();
    assert_eq!(oldest.next, None);

    for filter in build_filters() {
        let mut expected = Vec::new();
        for job in newest.jobs.iter().chain(&oldest.jobs) {
            if filter.state == Some(job.state)
                && filter.job.as_ref().is_none_or(|code| *code == job.job)
            {
                expected.push(job.id);
            }
        }
        assert_eq!(list_all_ids(&client, &filter).await, expected, "{filter:?}");
    }
}

async fn list_round_trips_do_not_grow_with_the_plan_count(db: TestDb) {
    populate_jobs(&db).await;
    let proxy = Proxy::start_for(&db).await;
    let client = Client::connect(&proxy.url).await.unwrap();

    for filter in build_filters() {
        let previous_count = proxy.count_requests();
        client.list(&filter, None, 20).await.unwrap();
        let request_count = proxy.count_requests() - previous_count;
        assert!(request_count < PLAN_COUNT / 10, "{request_count} requests for {filter:?}");
    }
}
