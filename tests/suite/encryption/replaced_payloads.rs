//! Payloads that a debounced submit or a restart writes.

use yyjob_core::{Action, Debounce, Json, NewJob};

use super::{MARKER, connect_client, get_key_id};
use crate::support::*;

conformance!(new_and_previous_payloads_are_encrypted, process_without_keys_adds_no_plain_text);

async fn new_and_previous_payloads_are_encrypted(db: TestDb) {
    Fixture::new(&db).start_kit([build_chain("order", &["a"])]).await.shutdown().await;
    let client = connect_client(&db, &["alpha"]).await;
    let job = NewJob::new("shop", "order").debounce(Debounce::new("k", MINUTE));
    let id = client.submit(job.clone()).await.unwrap().id;
    assert!(!client.submit(job.payload(MARKER)).await.unwrap().created);
    assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());

    let payload = Json::of(&[MARKER]).unwrap();
    let job = client.act(id, Action::restart("ops").payload(payload.clone())).await.unwrap();
    assert_eq!(job.payload, payload);
    assert_eq!(job.audit[0].previous_payload, Json::of(MARKER).ok());
    assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());
}

async fn process_without_keys_adds_no_plain_text(db: TestDb) {
    Fixture::new(&db).start_kit([build_chain("order", &["a"])]).await.shutdown().await;
    let keyed_client = connect_client(&db, &["alpha"]).await;
    let id = keyed_client.submit(NewJob::new("shop", "order").payload(MARKER)).await.unwrap().id;

    let client = connect_client(&db, &[]).await;
    let key_id = get_key_id("alpha");
    for action in [
        Action::restart("ops").payload(Json::of(MARKER).unwrap()),
        Action::restart("ops").note(MARKER),
        Action::skip("ops").output(Json::of(MARKER).unwrap()),
    ] {
        assert_contains(
            client.act(id, action).await.unwrap_err(),
            &[key_id.as_str(), "plain text"],
        );
    }
    client.act(id, Action::close("ops")).await.unwrap();
    assert_eq!(db.find_rows_containing(MARKER).await, Vec::<String>::new());
}
