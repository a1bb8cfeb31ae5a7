//! Parallel groups on several nodes that race, or are of an older release.

use yyjob_common::store::Store;
use yyjob_core::{
    Direction, Outcome, Signal, State,
    config::{JobConfig, StepConfig},
};

use super::build_order;
use crate::support::*;

conformance!(three_nodes_write_each_effect_once, control_flow_waits_for_old_nodes);

const STEPS: [&str; 5] = ["reserve", "fraud", "address", "quote", "ship"];

/// Of each three jobs, one succeeds, one aborts in `quote`, and one aborts in `ship`.
async fn three_nodes_write_each_effect_once(db: TestDb) {
    const JOB_COUNT: i64 = 30;
    let effects = Fixture::with_effects_table(&db).await;
    let fixture = Fixture::with_config(&db, build_shop_config(4, [build_order()]));
    for (number, step) in (1..).zip(STEPS) {
        for handler in [step.to_owned(), format!("undo-{step}")] {
            let effects = effects.clone();
            fixture.stub_async(&handler, move |ctx| {
                let effects = effects.clone();
                async move {
                    let index: i64 = ctx.payload()?;
                    match (ctx.direction(), step, index % 3) {
                        (Direction::Undo, ..) => {
                            return effects.write_effect(&ctx, -(index * 10 + number)).await;
                        }
                        (_, "quote", 1) | (_, "ship", 2) => return Outcome::abort("refused"),
                        (_, "fraud", 0) => ctx.wait_for("go")?,
                        _ => {}
                    }
                    effects.write_effect(&ctx, index * 10 + number).await
                }
            });
        }
    }
    let (_nodes, client) = fixture.start_cluster().await;
    let jobs = (0..JOB_COUNT).map(|index| build_job("order", index).payload(&index));
    let submitted = client.submit_all(jobs).await.unwrap();
    for job in submitted.iter().step_by(3) {
        client.signal(job.id, Signal::new("go")).await.unwrap();
    }

    let mut expected_effects = Vec::new();
    for (index, submitted) in (0..JOB_COUNT).zip(submitted) {
        let job = client.wait(submitted.id).await.unwrap();
        let calls = fixture.calls.join_for_key(&index.to_string());
        let is_compensated = index % 3 > 0;
        assert_eq!(job.state, if is_compensated { State::Compensated } else { State::Succeeded });
        // An abort in `quote` can come before `fraud` has started.
        let has_fraud_run = index % 3 != 1 || job.steps[1].attempt_count > 0;
        let has_run = [true, has_fraud_run, true, index % 3 != 1, !is_compensated];
        for (number, _) in (1..).zip(has_run).filter(|(_, has_run)| *has_run) {
            expected_effects.push(index * 10 + number);
            expected_effects.extend(is_compensated.then_some(-(index * 10 + number)));
        }
        let last_call = if is_compensated { "undo-reserve" } else { "ship" };
        assert!(calls.ends_with(last_call), "{calls}");
        let first_undo = calls.find("undo-").unwrap_or(calls.len());
        assert!(
            calls[first_undo..].split_whitespace().all(|call| call.starts_with("undo-")),
            "{calls}"
        );
    }
    expected_effects.sort_unstable();
    assert_eq!(effects.read_effects().await, expected_effects);
}

async fn control_flow_waits_for_old_nodes(db: TestDb) {
    let store = Store::open((&db.url).into()).await.unwrap();
    register_old_node(&store).await;

    let conditional = JobConfig::new("order").step(StepConfig::from("a").when("/payload"));
    for (job_type, feature) in
        [(build_order(), "a parallel group"), (conditional, "a step condition")]
    {
        let fixture = Fixture::with_config(&db, build_shop_config(1, [job_type]));
        let error = fixture.build_node().start().await.unwrap_err();
        assert_contains(error, &[feature, "shop/order", "old-node"]);
    }
}
