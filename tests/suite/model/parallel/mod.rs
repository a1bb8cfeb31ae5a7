//! Runs seeded random operations on one job with parallel groups, conditions and a deadline, and
//! compares the store with `reference`.

mod operators;
mod reference;
mod simulation;

use std::time::Duration;

use yyjob_core::config::{JobConfig, OnFailure, ParallelConfig, StepConfig};

use self::{
    reference::{STEP_COUNT, STEP_WITHOUT_UNDO, Shape},
    simulation::Simulation,
};
use super::{
    OPERATIONS_PER_SEED, list_seeds,
    reference::{LOCK_TIME, RETRY_DELAYS},
    store_driver::{StoreDriver, get_step_code},
};
use crate::support::*;

conformance!(parallel_groups_match_reference_model);

async fn parallel_groups_match_reference_model(db: TestDb) {
    let driver =
        StoreDriver::open_with_types(&db, [Shape::Fork, Shape::Saga].map(build_job_type)).await;
    for seed in list_seeds(&db) {
        let mut simulation = Simulation::begin(&driver, seed).await;
        for _ in 0..OPERATIONS_PER_SEED {
            simulation.apply_random_operation().await;
        }
        simulation.close_job().await;
    }
}

fn build_job_type(shape: Shape) -> JobConfig {
    let build_step = |index: usize| {
        let step = StepConfig::new(get_step_code(index), get_step_code(index));
        if index == STEP_WITHOUT_UNDO { step } else { step.undo("undo") }
    };
    let mut job = JobConfig::new(format!("{shape:?}"))
        .retry_ladder(RETRY_DELAYS.map(Duration::from_secs))
        .lock_time(Duration::from_secs(LOCK_TIME))
        .on_failure(if shape == Shape::Saga { OnFailure::Compensate } else { OnFailure::Fail });
    for index in 0..STEP_COUNT {
        if let Some(members) = shape.list_groups().into_iter().find(|group| group[0].start == index)
        {
            let branches = members.into_iter().map(|steps| steps.map(build_step));
            job = job
                .parallel(branches.fold(ParallelConfig::new(), |group, steps| group.branch(steps)));
        } else if shape.find_group(index).is_none() {
            job = job.step(build_step(index));
        }
    }
    job
}
