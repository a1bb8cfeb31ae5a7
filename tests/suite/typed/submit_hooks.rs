//! Hooks that change or reject a job as it is submitted.

use std::num::TryFromIntError;

use yyjob_core::{BoxError, Client, Error, Filter, NewJob, Outcome};

use super::*;
use crate::support::*;

conformance!(hooks_tag_submits_and_children, rejection_stores_nothing);

fn tag_with_size(job: NewJob) -> Result<NewJob, BoxError> {
    let item_count = u8::try_from(job.get_payload::<Order>()?.item_count)?;
    Ok(job.tag("size", item_count.to_string()))
}

async fn hooks_tag_submits_and_children(db: TestDb) {
    let engine = build_engine(&db.url, |job| job.step(CHARGE))
        .submit_hook(|job| Ok(job.tag("size", "unknown").tag("region", "eu")))
        .submit_hook(tag_with_size)
        .step_fn("charge", |ctx| async move {
            if ctx.key() == Some("parent") {
                ctx.spawn(CHECKOUT.new_job(&Order { item_count: 1 }).key("child"));
            }
            Outcome::done()
        });
    let kit = TestKit::start(engine).await.unwrap();

    run_checkout(&kit, "parent").await;

    let jobs = kit.submitted("shop", "checkout").await.unwrap();
    let tags: Vec<_> = jobs.iter().map(|job| serde_json::to_string(&job.tags).unwrap()).collect();
    assert_eq!(tags, [r#"{"region":"eu","size":"3"}"#, r#"{"region":"eu","size":"1"}"#]);
}

async fn rejection_stores_nothing(db: TestDb) {
    let engine = build_engine(&db.url, |job| job.step(CHARGE)).modules([""; 0]);
    let _engine = engine.start().await.unwrap();
    let plain_client = Client::connect(&db.url).await.unwrap();
    let client = plain_client.clone().with_submit_hook(tag_with_size);
    let large_job = CHECKOUT.new_job(&Order { item_count: 300 });

    let error = client.submit_all([CHECKOUT.new_job(&ORDER), large_job.clone()]).await.unwrap_err();

    assert!(matches!(&error, Error::Rejected { job_type, .. } if *job_type == CHECKOUT.to_name()));
    let Error::Rejected { cause, .. } = &error else { panic!("{error}") };
    let hook_message = cause.downcast_ref::<TryFromIntError>().unwrap().to_string();
    let message = format!("{:#}", anyhow::Error::from(error));
    assert_eq!(message.matches(hook_message.as_str()).count(), 1, "{message}");
    let mut transaction = db.begin().await;
    let result = transaction.submit(&client, large_job.clone().into()).await;
    assert!(matches!(result, Err(Error::Rejected { .. })), "{result:?}");
    transaction.commit().await;
    assert!(client.list(&Filter::default(), None, 10).await.unwrap().jobs.is_empty());
    assert!(plain_client.submit(large_job).await.unwrap().created);
}
