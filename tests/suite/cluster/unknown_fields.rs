//! A node preserves the JSON fields that a later release wrote.

use serde_json::{Value, json};
use yyjob_core::State;

use crate::support::*;

conformance!(unknown_fields_survive_until_job_ends);

async fn unknown_fields_survive_until_job_ends(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit =
        fixture.start_kit([build_chain("order", &["a", "fail", "b"]).retry_ladder([MINUTE])]).await;
    let id = kit.client().submit(build_job("order", 1).delay(MINUTE)).await.unwrap().id;
    db.execute(&format!(
        r#"UPDATE yy_job_live SET notes = '{{"future_state":[1,"two"]}}',
           traits = '{{"priority":3,"future_attribute":{{"tag":true}}}}' WHERE id = {id}"#
    ))
    .await;

    // The retry changes the known fields of `notes`, so the column is rewritten.
    kit.advance(MINUTE).await;
    fixture.calls.record("fixed");
    kit.advance(MINUTE).await;
    assert_eq!(kit.client().get(id).await.unwrap().state, State::Succeeded);
    assert_eq!(fixture.calls.count("fail 1"), 2);

    for (column, expected) in [
        ("notes", json!({ "future_state": [1, "two"] })),
        ("traits", json!({ "priority": 3, "future_attribute": { "tag": true } })),
    ] {
        let sql = format!("SELECT {column} FROM yy_job_ended WHERE id = {id}");
        let texts = db.begin().await.query_texts(&sql).await;
        assert_eq!(serde_json::from_str::<Value>(&texts[0]).unwrap(), expected, "{column}");
    }
}
