//! Tags, and the filters on tags, serial keys and key text.

use std::time::Duration;

use yyjob_core::{Client, Filter, JobId, NewJob, Outcome, State, Tag, Tags, config::Route};

use crate::support::*;

conformance!(
    children_shards_and_follow_ups_inherit_tags,
    filters_combine_across_pages_and_batches,
    group_filter_finds_descendants_and_differs_from_tags,
    first_tags_can_be_submitted_in_callers_transaction,
    retention_of_job_type_purges_its_jobs_and_their_tags,
);
conformance!([sqlite] invalid_tags_are_rejected, scan_stops_at_its_limit_and_resumes_from_cursor);

const DAY: Duration = Duration::from_hours(24);

fn build_tag_filter(tags: &[&str]) -> Filter {
    Filter { tags: tags.iter().map(|tag| tag.parse().unwrap()).collect(), ..Filter::default() }
}

async fn list_all_ids(client: &Client, filter: &Filter, page_size: usize) -> Vec<JobId> {
    let (mut ids, mut after) = (Vec::new(), None);
    loop {
        let page = client.list(filter, after, page_size).await.unwrap();
        ids.extend(page.jobs.iter().map(|job| job.id));
        after = page.next;
        if after.is_none() {
            return ids;
        }
    }
}

async fn children_shards_and_follow_ups_inherit_tags(db: TestDb) {
    let types = [
        build_chain("parent", &["spawn"]).follow_up("shop", "plain"),
        build_chain("sweep", &["b"]).route(Route::Broadcast).shards(2),
        build_chain("plain", &["a"]),
    ];
    let engine = TestEngine::start_with_types(&db, types).await;
    engine.stub("spawn", |ctx| {
        ctx.spawn(NewJob::new("shop", "sweep").tag("region", "eu"));
        Outcome::output(ctx.tags())
    });
    let job = build_job("parent", "p").tag("customer", "订单 42").tag("region", "us");
    let parent = engine.run_job(job).await;
    engine.run_job(build_job("plain", "untagged")).await;

    assert_eq!(parent.steps[0].output.as_ref().unwrap().to::<Tags>().unwrap(), parent.tags);
    let child = engine.list_children(parent.id).await.remove(0);
    let expected = [("customer", "订单 42"), ("region", "eu")];
    assert_eq!(child.tags, Tags::from(expected.map(|(name, value)| (name.into(), value.into()))));
    let shards = Filter { parent: Some(child.id), ..build_tag_filter(&["region:eu"]) };
    assert_eq!(engine.client.count(&shards).await.unwrap().jobs, 2);

    let ids = list_all_ids(&engine.client, &build_tag_filter(&["customer:订单 42"]), 10).await;
    assert_eq!(ids[1..], [child.id, parent.id]);
    let follow_up = engine.client.get(ids[0]).await.unwrap();
    assert_eq!((follow_up.follows, follow_up.tags), (Some(parent.id), parent.tags));
}

async fn filters_combine_across_pages_and_batches(db: TestDb) {
    const JOB_COUNT: usize = 1300;
    let types = [build_chain("plain", &["a"]), build_saga("broken", &["fail"])];
    let engine = TestEngine::start_with_types(&db, types).await;
    let build_indexed_job = |index: usize| {
        let key = format!("Größe-{index}%");
        let job = match index {
            3 | 700 => build_job("broken", key),
            4 | 900 => build_job("plain", key).serial_key("account").delay(DAY),
            _ => build_job("plain", key).delay(DAY),
        };
        job.tag("all", "1")
            .tag("half", (index % 2).to_string())
            .tag("rare", (index % 100).to_string())
    };
    let submitted = engine.client.submit_all((0..JOB_COUNT).map(build_indexed_job)).await.unwrap();
    engine.kit.run_until_idle().await;

    let build_failed_filter =
        |tags| Filter { state: Some(State::Failed), ..build_tag_filter(tags) };
    let build_key_filter =
        |text: &str| Filter { key_contains: Some(text.into()), ..Filter::default() };
    let build_serial_filter =
        |key: &str| Filter { serial_key: Some(key.into()), ..Filter::default() };
    type IndexPredicate = fn(usize) -> bool;
    let cases: [(Filter, IndexPredicate); 14] = [
        (build_tag_filter(&["rare:7"]), |index| index % 100 == 7),
        (build_tag_filter(&["all:1", "rare:8", "half:0"]), |index| index % 100 == 8),
        (build_tag_filter(&["half:0", "half:1"]), |_| false),
        (build_tag_filter(&["ALL:1"]), |_| false),
        (build_failed_filter(&["all:1"]), |index| index == 3 || index == 700),
        (build_failed_filter(&["half:1"]), |index| index == 3),
        (Filter { job: Some("plain".into()), ..build_tag_filter(&["rare:3"]) }, |index| {
            index % 100 == 3 && index != 3
        }),
        (Filter { key: Some("Größe-5%".into()), ..build_tag_filter(&["half:0"]) }, |_| false),
        (build_key_filter("GRÖßE-12"), |index| index.to_string().starts_with("12")),
        (build_key_filter("_"), |_| false),
        (build_key_filter("-1%"), |index| index == 1),
        (Filter { tags: vec![Tag::new("half", "1")], ..build_key_filter("e-11") }, |index| {
            index % 2 == 1 && index.to_string().starts_with("11")
        }),
        (build_serial_filter("account"), |index| index == 4 || index == 900),
        (build_serial_filter("Account"), |_| false),
    ];
    for (filter, is_expected) in cases {
        let indexes = (0..JOB_COUNT).rev().filter(|index| is_expected(*index));
        let expected: Vec<_> = indexes.map(|index| submitted[index].id).collect();
        assert_eq!(list_all_ids(&engine.client, &filter, 11).await, expected, "{filter:?}");
        assert_eq!(engine.client.count(&filter).await.unwrap().jobs, expected.len() as u64);
    }
}

async fn group_filter_finds_descendants_and_differs_from_tags(db: TestDb) {
    let types = [build_chain("parent", &["spawn"]), build_chain("plain", &["a"])];
    let engine = TestEngine::start_with_types(&db, types).await;
    engine.stub("spawn", |ctx| {
        ctx.spawn(NewJob::new("shop", "plain").tag("kind", "child"));
        Outcome::done()
    });
    let parent = engine.run_job(build_job("parent", 1).group("7")).await;
    let child = engine.list_children(parent.id).await.remove(0);
    engine.run_job(build_job("parent", 2).group("8").tag("group", "7")).await;

    let build_group_filter = |tags| Filter { group: Some("7".into()), ..build_tag_filter(tags) };
    assert_eq!(
        list_all_ids(&engine.client, &build_group_filter(&[]), 1).await,
        [child.id, parent.id]
    );
    assert_eq!(
        list_all_ids(&engine.client, &build_group_filter(&["kind:child"]), 1).await,
        [child.id]
    );
    engine.client.delete(parent.id, None).await.unwrap();
    assert_eq!(db.find_rows_containing(&child.id.to_string()).await, Vec::<String>::new());
}

async fn first_tags_can_be_submitted_in_callers_transaction(db: TestDb) {
    db.execute("CREATE TABLE effects (n BIGINT)").await;
    let engine = TestEngine::start_with_types(&db, [build_chain("plain", &["a"])]).await;
    let mut transaction = db.begin().await;
    transaction.execute("INSERT INTO effects VALUES (1)").await;
    let job = build_job("plain", "k").tag("customer", "42");
    let id = transaction.submit(&engine.client, job).await.unwrap().id;
    transaction.commit().await;

    assert_eq!(list_all_ids(&engine.client, &build_tag_filter(&["customer:42"]), 5).await, [id]);
    assert_eq!(db.query_integers("SELECT oldest_user FROM yy_job_meta").await, [2]);
}

async fn retention_of_job_type_purges_its_jobs_and_their_tags(db: TestDb) {
    let types = [build_chain("brief", &["a"]).retention(MINUTE), build_chain("plain", &["a"])];
    let engine = TestEngine::start_with_types(&db, types).await;
    let brief = engine.run_job(NewJob::new("shop", "brief").tag("customer", "42")).await;
    let plain = engine.run_job(NewJob::new("shop", "plain").tag("customer", "42")).await;
    let rows = db.find_rows_containing(&brief.id.to_string()).await;
    assert_contains(rows.join("\n"), &["yy_job_tag: ", "customer"]);

    engine.kit.clock().advance(MINUTE * 2);
    wait_until(|| async { engine.client.get(brief.id).await.err() }).await;
    assert_eq!(db.find_rows_containing(&brief.id.to_string()).await, Vec::<String>::new());
    let filter = build_tag_filter(&["customer:42"]);
    assert_eq!(list_all_ids(&engine.client, &filter, 5).await, [plain.id]);
}

async fn invalid_tags_are_rejected(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("plain", &["a"])]).await;
    let job = || NewJob::new("shop", "plain");
    let build_tagged_job =
        |count| (0..count).fold(job(), |job, index| job.tag(format!("t{index}"), "v"));
    for (job, expected) in [
        (build_tagged_job(17), "16"),
        (job().tag("a:b", "c"), "colon"),
        (job().tag("", "c"), "must not be empty"),
        (job().tag("a", ""), "must not be empty"),
        (job().tag("a".repeat(65), "c"), "64"),
        (job().tag("a", "c".repeat(256)), "255"),
    ] {
        assert_contains(engine.client.submit(job).await.unwrap_err(), &["tag", expected]);
    }
    assert_eq!(engine.run_job(build_tagged_job(16)).await.tags.len(), 16);
}

async fn scan_stops_at_its_limit_and_resumes_from_cursor(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("plain", &["a"])]).await;
    let id = engine.run_job(build_job("plain", "needle")).await.id;
    db.execute(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 110000) \
         INSERT INTO yy_job (id, type_id, origin, created_at, payload) \
         SELECT id + n, type_id, origin, created_at, 'null' FROM yy_job, numbers",
    )
    .await;

    let filter = Filter { key_contains: Some("EEDL".into()), ..Filter::default() };
    let first_page = engine.client.list(&filter, None, 10).await.unwrap();
    assert!(first_page.jobs.is_empty() && first_page.next.is_some());
    let last_page = engine.client.list(&filter, first_page.next, 10).await.unwrap();
    assert_eq!((last_page.jobs[0].id, last_page.next), (id, None));
}
