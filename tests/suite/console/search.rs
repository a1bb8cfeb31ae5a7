//! Tags and filters in the API, and the search box of the job list.

use serde_json::json;

use super::fixture::*;
use crate::support::*;

conformance!([sqlite] api_submits_and_filters_by_tags, search_box_finds_job_or_names_hiding_filter);

async fn api_submits_and_filters_by_tags(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let tags = json!({ "customer": "a&b:c", "region": "eu" });
    let request = json!({ "module": "shop", "job": "approval", "key": "Order-1", "serialKey": "s", "tags": tags });
    let id = fixture.post("api/jobs", request).await.expect_json(201)["id"].take();
    let job_type = r#"{"module":"shop","job":"approval"}"#;
    let fields = [("type", job_type), ("tags", "region:eu\r\n\r\nplan:free")];
    assert!(fixture.post_form("console/submit", &fields).await.status < 400);

    let path = format!("jobs/{}", id.as_str().unwrap());
    assert_eq!(fixture.get(&format!("api/{path}")).await.expect_json(200)["tags"], tags);
    assert_contains(
        fixture.get(&format!("console/{path}")).await.text,
        &["tag=customer:a%26b%3Ac"],
    );
    for (query, expected_count) in [
        ("tag=region:eu", 2),
        ("tag=plan:free&tag=", 1),
        ("tag=customer:a%26b:c&tag=region:eu", 1),
        ("tag=region:us&tag=region:eu", 0),
        ("keyContains=DER-", 1),
        ("serialKey=s", 1),
        ("group=eu", 0),
    ] {
        let page = fixture.get(&format!("api/jobs?{query}")).await.expect_json(200);
        assert_eq!(page["jobs"].as_array().unwrap().len(), expected_count, "{query}");
    }
    fixture.get("api/jobs?tag=region").await.assert_error(400, "NAME:VALUE");
    let list = fixture.get("console/jobListPage?tag=region:eu&tag=plan:free").await;
    assert_contains(list.text, &["bulk?tag=region%3Aeu&", "tag=plan%3Afree"]);

    let build_close_request = |tags| json!({ "action": "close", "filter": { "tag": tags } });
    fixture
        .post("api/bulk", build_close_request(json!([])))
        .await
        .assert_error(400, "`tag` is empty");
    let run =
        fixture.post("api/bulk", build_close_request(json!(["region:eu", "plan:free"]))).await;
    assert_eq!(run.expect_json(202)["filter"]["tag"], json!(["region:eu", "plan:free"]));
}

async fn search_box_finds_job_or_names_hiding_filter(db: TestDb) {
    let fixture = ConsoleFixture::start(&db).await;
    let short = fixture.submit_failing_order("order-1").await.id;
    let long = fixture.submit_failing_order("order-1/warehouse/north/shipment-000077").await.id;
    let search =
        async |query: &str| fixture.get(&format!("console/jobListPage?{query}")).await.text;

    for (text, expected) in
        [(&*short.to_string(), [true, false]), ("order-1", [true, false]), ("DER-1", [true, true])]
    {
        let page = search(&format!("q={text}")).await;
        assert_eq!([short, long].map(|id| page.contains(&format!("job-{id}"))), expected, "{text}");
    }
    assert_contains(search("q=north").await, &["</span>pment-000077</span>"]);
    assert_contains(search("q=south&state=failed").await, &["No job matches."]);

    let page = search("q=north&module=shop&state=running&until=2001-01-01T00:00:00Z").await;
    let notice = page.split_once("hidden-match").unwrap().1.split_once("</div>").unwrap().0;
    assert_contains(notice, &["Running", "Submitted before", "jobListPage?keyContains=north"]);
    assert!(!notice.contains("Module"), "{notice}");
}
