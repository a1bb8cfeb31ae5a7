//! A job with a parallel group is one job in lists, counts, reports and retention.

use std::time::Duration;

use yyjob_core::{Action, Filter, HistoryCursor, NewJob, Outcome, State, StepState::*};

use super::build_order;
use crate::support::*;

conformance!(
    members_are_not_listed_or_counted,
    history_pages_cover_every_attempt_of_every_member,
    purge_deletes_the_members,
);

async fn members_are_not_listed_or_counted(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    let client = &engine.client;
    engine.stub_failure("fraud failed");
    engine.stub_failure("quote failed");
    engine.run_job(build_job("order", "succeeded")).await;
    let id = engine.run_job(build_job("order", "failed")).await.id;

    let mut stats = client.stats().await.unwrap();
    stats.retain(|_, count| *count > 0);
    assert_eq!(stats, [(State::Failed, 1), (State::Succeeded, 1)].into());
    for (state, expected_count) in [
        (None, 2),
        (Some(State::Failed), 1),
        (Some(State::Succeeded), 1),
        (Some(State::Waiting), 0),
    ] {
        let filter = Filter { state, ..Filter::default() };
        assert_eq!(client.list(&filter, None, 10).await.unwrap().jobs.len(), expected_count);
    }
    let summary = client.list(&Filter::default(), None, 1).await.unwrap().jobs.remove(0);
    let states = summary.steps.iter().map(|step| step.state);
    assert_eq!(Vec::from_iter(states), [Succeeded, Failed, Succeeded, Failed, Pending]);

    let groups = client.failures().await.unwrap().groups;
    let [group] = &groups[..] else { panic!("{groups:#?}") };
    assert_eq!((group.count, group.sample, group.step.as_str()), (1, id, "fraud"));
    assert_eq!(group.error, "injected failure");
    assert_eq!(client.backlog().await.unwrap()[0].jobs.total(), 1);
    let totals = client.daily_totals(1).await.unwrap().remove(0).totals;
    assert_eq!((totals.succeeded, totals.failed), (1, 1));
    assert_eq!(db.query_integers("SELECT job_id FROM yy_job_alarm").await, [i64::from(id)]);
}

async fn history_pages_cover_every_attempt_of_every_member(db: TestDb) {
    const ATTEMPT_COUNT: usize = 105;
    let engine = TestEngine::start_with_types(&db, [build_order()]).await;
    for handler in ["fraud", "quote"] {
        engine.stub(handler, |ctx| match ctx.attempt() as usize {
            ATTEMPT_COUNT => Outcome::done(),
            _ => Outcome::run_again_in(Duration::ZERO),
        });
    }
    let id = engine.run_job(build_job("order", "k")).await.id;

    let mut counts = [0; 5];
    let mut page_count = 0;
    let mut cursor = Some(HistoryCursor::LATEST);
    while let Some(position) = cursor {
        let job = engine.client.get_page(id, position).await.unwrap();
        for (count, step) in counts.iter_mut().zip(&job.steps) {
            *count += step.attempts.len();
            assert_eq!(*count + step.earlier_attempt_count, step.attempt_count);
        }
        page_count += 1;
        cursor = job.earlier;
    }
    assert_eq!((counts, page_count), ([1, ATTEMPT_COUNT, 1, ATTEMPT_COUNT, 1], 3));
}

async fn purge_deletes_the_members(db: TestDb) {
    let types = [build_order(), build_chain("parcel", &["post"])];
    let engine = TestEngine::start(&db, build_shop_config(4, types).retention(MINUTE)).await;
    engine.stub_async("fraud", |ctx| async move {
        ctx.log("checked");
        ctx.save_progress(&1).await?;
        ctx.spawn(NewJob::new("shop", "parcel"));
        Outcome::done()
    });
    let id = engine.run_job(build_job("order", "k")).await.id;
    assert_eq!(engine.apply_action(id, Action::compensate("ops")).await.state, State::Compensated);

    for suffix in ["", "_live", "_ended", "_event", "_log", "_progress", "_child"] {
        let count_rows = format!("SELECT COUNT(*) FROM yy_job{suffix}");
        wait_until(|| async {
            engine.kit.advance(10 * MINUTE).await;
            (db.query_integers(&count_rows).await == [0]).then_some(())
        })
        .await;
    }
    assert!(engine.client.stats().await.unwrap().values().all(|count| *count == 0));
}
