//! Job listing on large tables.

use std::time::Duration;

use yyjob_core::{
    Action, Client, Database, Engine, Filter, JobId, JobSummary, NewJob, Outcome, Scope, State,
    StepContext, Tag, config::ModuleConfig, testing::TestKit,
};

use crate::support::*;

conformance!(pagination_returns_exactly_the_matching_jobs_for_every_filter);
conformance!([mysql, postgres_direct] filters_read_bounded_row_count);
#[cfg(target_os = "linux")]
conformance!([sqlite] filters_read_bounded_byte_count);

type Predicate<'a> = &'a dyn Fn(&JobSummary) -> bool;

const HOUR: Duration = Duration::from_secs(3600);
const TYPES: [(&str, &str); 4] =
    [("shop", "order"), ("shop", "send"), ("mail", "send"), ("mail", "remind")];

/// Creates a job of each type in each state except `running`, and a parent with two children. Then
/// inserts `2^doublings` newer succeeded orders and as many delayed reminders. Returns the parent's
/// id.
async fn populate_jobs(db: &TestDb, doublings: u32, analyze_first: bool) -> JobId {
    let step = |ctx: StepContext| async move {
        match ctx.payload::<Option<String>>()?.as_deref() {
            Some("fail") => return Outcome::give_up("no"),
            Some("abort") => return Outcome::abort("no"),
            Some("wait") => ctx.wait_for("go")?,
            Some("parent") => {
                ctx.spawn(NewJob::new("mail", "send").payload("fail").key("child"));
                ctx.spawn(NewJob::new("shop", "order"));
            }
            _ => {}
        }
        Outcome::done()
    };
    let mail = ModuleConfig::new("mail")
        .job(build_chain("send", &["a"]))
        .job(build_chain("remind", &["a"]));
    let config = build_shop_config(4, [build_chain("order", &["a"]), build_chain("send", &["a"])])
        .module(mail);
    let kit =
        TestKit::start(Engine::builder(&db.url).config(config).step_fn("a", step)).await.unwrap();
    let client = kit.client();
    let submit_after_delay = async |job: NewJob| {
        kit.advance(Duration::from_secs(1)).await;
        client.submit(job).await.unwrap().id
    };
    for (module, code) in TYPES {
        let job = || NewJob::new(module, code);
        let kinds = ["done", "fail", "abort", "wait"].map(|kind| job().payload(kind).key(kind));
        client.submit_all(kinds.into_iter().chain([job().delay(HOUR)])).await.unwrap();
        client
            .act(submit_after_delay(job().delay(HOUR)).await, Action::close("test"))
            .await
            .unwrap();
    }
    let parent = submit_after_delay(
        NewJob::new("shop", "order").payload("parent").tag("rare", "1").tag("common", "1"),
    )
    .await;
    kit.run_until_idle().await;
    client.pause(&Scope::job_type("mail", "send"), "test").await.unwrap();
    submit_after_delay(NewJob::new("mail", "send")).await;
    let ended = submit_after_delay(NewJob::new("shop", "order").tag("common", "1")).await;
    let delayed = submit_after_delay(NewJob::new("mail", "remind").delay(HOUR)).await;
    kit.shutdown().await;
    if analyze_first {
        analyze_tables(db).await;
    }

    let mut transaction = db.begin().await;
    for (seed, table, id, columns) in [
        (ended, "yy_job", "id", "type_id, origin, created_at, payload"),
        (ended, "yy_job_ended", "id", "plan_id, version, step, state, ended_at"),
        (ended, "yy_job_tag", "job_id", "tag_id"),
        (delayed, "yy_job", "id", "type_id, origin, created_at, payload"),
        (delayed, "yy_job_live", "id", "plan_id, queue, place, due_at"),
    ] {
        for copy_count in (0..doublings).map(|power| 1 << power) {
            let statement = format!(
                "INSERT INTO {table} ({id}, {columns}) SELECT {id} + {copy_count}, {columns} FROM {table} \
                 WHERE {id} >= {seed} AND {id} < {}",
                i64::from(seed) + copy_count
            );
            transaction.execute(&statement).await;
        }
    }
    transaction.commit().await;
    parent
}

async fn analyze_tables(db: &TestDb) {
    let table = if db.kind == DatabaseKind::Mysql {
        " TABLE yy_job, yy_job_live, yy_job_ended, yy_job_tag"
    } else {
        ""
    };
    db.execute(&format!("ANALYZE{table}")).await;
}

/// Builds every combination of a state filter and a job type filter.
fn build_filters() -> Vec<Filter> {
    let states = State::ALL.iter().copied().map(Some).chain([None]);
    let types = [
        (None, None),
        (Some("shop"), None),
        (None, Some("send")),
        (Some("mail"), Some("remind")),
        (Some("none"), None),
    ];
    let build_filter = |state, (module, job): (Option<&str>, Option<&str>)| Filter {
        state,
        module: module.map(String::from),
        job: job.map(String::from),
        ..Filter::default()
    };
    states.flat_map(|state| types.map(|types| build_filter(state, types))).collect()
}

async fn list_all_jobs(client: &Client, filter: &Filter, page_size: usize) -> Vec<JobSummary> {
    let mut found = client.list(filter, None, page_size).await.unwrap();
    while let Some(after) = found.next {
        let more = client.list(filter, Some(after), page_size).await.unwrap();
        found.jobs.extend(more.jobs);
        found.next = more.next;
    }
    found.jobs
}

async fn pagination_returns_exactly_the_matching_jobs_for_every_filter(db: TestDb) {
    // Enough to push the first jobs out of the window of newest rows.
    let parent = populate_jobs(&db, 8, false).await;
    let client = Client::connect(&db.url).await.unwrap();
    let all_jobs = list_all_jobs(&client, &Filter::default(), 1000).await;
    assert_eq!(all_jobs.len(), 2 * 256 + 28);
    let is_child = |job: &JobSummary| all_jobs[513..515].iter().any(|child| child.id == job.id);
    assert_eq!(all_jobs[515].id, parent);
    let (since, until) = (all_jobs[all_jobs.len() - 7].created_at, all_jobs[511].created_at);

    let extra_filters: [(Filter, Predicate); 4] = [
        (Filter::default(), &|_| true),
        (Filter { key: Some("fail".into()), ..Filter::default() }, &|job| {
            job.key.as_deref() == Some("fail")
        }),
        (Filter { parent: Some(parent), ..Filter::default() }, &is_child),
        (Filter { since: Some(since), until: Some(until), ..Filter::default() }, &|job| {
            (since..until).contains(&job.created_at)
        }),
    ];
    for Filter { state, module, job: code, .. } in build_filters() {
        for (extra_filter, matches_extra) in &extra_filters {
            let matches = |job: &&JobSummary| {
                state.is_none_or(|state| state == job.state)
                    && module.as_ref().is_none_or(|module| *module == job.module)
                    && code.as_ref().is_none_or(|code| *code == job.job)
                    && matches_extra(job)
            };
            let expected: Vec<_> = all_jobs.iter().filter(matches).map(|job| job.id).collect();
            let filter =
                Filter { state, module: module.clone(), job: code.clone(), ..extra_filter.clone() };
            let page_size = if expected.len() > 30 { 130 } else { 3 };
            let found: Vec<_> =
                list_all_jobs(&client, &filter, page_size).await.iter().map(|job| job.id).collect();
            assert_eq!(found, expected, "{filter:?}");
        }
    }
}

const DOUBLINGS: u32 = 16;

async fn list_with_every_filter(client: &Client, parent: JobId) {
    let failure = Some(client.failures().await.unwrap().groups[0].id);
    let [rare, common] = ["rare", "common"].map(|name| Tag::new(name, "1"));
    let others = [
        Filter { failure, ..Filter::default() },
        Filter { tags: vec![rare.clone()], ..Filter::default() },
        Filter { tags: vec![common.clone()], ..Filter::default() },
        Filter { tags: vec![common.clone(), rare], ..Filter::default() },
        Filter { tags: vec![common], state: Some(State::Failed), ..Filter::default() },
        Filter { key: Some("fail".into()), state: Some(State::Failed), ..Filter::default() },
        Filter { parent: Some(parent), module: Some("shop".into()), ..Filter::default() },
    ];
    for filter in build_filters().iter().chain(&others) {
        client.list(filter, None, 10).await.unwrap();
    }
}

/// Uses the server's row counters, first with planner statistics of nearly empty tables, then with
/// fresh ones.
async fn filters_read_bounded_row_count(db: TestDb) {
    let parent = populate_jobs(&db, DOUBLINGS, true).await;
    let get_rows_read = async || {
        if db.kind == DatabaseKind::Mysql {
            let fetches = "SELECT CAST(SUM(COUNT_FETCH) AS SIGNED) FROM \
                performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = DATABASE()";
            return db.query_integers(fetches).await[0];
        }
        // PostgreSQL flushes a connection's counters when the connection closes.
        let others = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() \
            AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
        wait_until(|| async { (db.query_integers(others).await == [0]).then_some(()) }).await;
        db.query_integers(
            "SELECT CAST((SELECT SUM(seq_tup_read) FROM pg_stat_user_tables) \
             + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes) AS BIGINT)",
        )
        .await[0]
    };
    for statistics in ["stale", "fresh"] {
        let before = get_rows_read().await;
        list_with_every_filter(&Client::connect(&db.url).await.unwrap(), parent).await;
        let read = get_rows_read().await - before;
        assert!(
            (1..1 << (DOUBLINGS - 1)).contains(&read),
            "{read} rows with {statistics} statistics"
        );
        analyze_tables(&db).await;
    }
}

/// SQLite has no row counters, so this uses Linux's per-thread I/O counters.
#[cfg(target_os = "linux")]
async fn filters_read_bounded_byte_count(db: TestDb) {
    const THREAD: &str = "counted-sqlite";
    let parent = populate_jobs(&db, DOUBLINGS, true).await;
    let options: sqlx::sqlite::SqliteConnectOptions = db.url.parse().unwrap();
    let pool = sqlx::SqlitePool::connect_lazy_with(options.thread_name(|_| THREAD.into()));
    let get_bytes_read = || -> std::collections::HashMap<_, u64> {
        let threads =
            std::fs::read_dir("/proc/self/task").unwrap().flatten().map(|entry| entry.path());
        let read_counter = |thread: std::path::PathBuf| {
            let read_file = |name| std::fs::read_to_string(thread.join(name)).ok();
            read_file("comm").filter(|name| name.trim() == THREAD)?;
            let bytes = read_file("io")?.split_whitespace().nth(1)?.parse().ok()?;
            Some((thread, bytes))
        };
        threads.filter_map(read_counter).collect()
    };
    for statistics in ["stale", "fresh"] {
        let client = Client::connect(Database::from(&pool)).await.unwrap();
        let before = get_bytes_read();
        list_with_every_filter(&client, parent).await;
        let compute_increase = |(thread, bytes)| bytes - before.get(&thread).unwrap_or(&0);
        let read: u64 = get_bytes_read().into_iter().map(compute_increase).sum();
        // The smallest index has at least 16 bytes for each bulk-inserted job.
        assert!((1..16 << DOUBLINGS).contains(&read), "{read} bytes with {statistics} statistics");
        analyze_tables(&db).await;
    }
}
