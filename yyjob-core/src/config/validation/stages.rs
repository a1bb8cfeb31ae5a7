//! Orders a job type's steps and parallel groups, and validates their conditions.

use yyjob_common::model::{
    Condition, JobTypeName, ParallelPosition, StepSpec, limits::MAX_MEMBERS,
};

use super::ranges::validate_count;
use crate::{
    config::{
        ConditionClosure, ConfigError, ParallelConfig, StepConfig, builder::StageConfig,
        error::SourceMap,
    },
    syntax::validate_pointer,
};

/// A step, with its position in a parallel group.
pub(super) struct OrderedStep<'a> {
    pub step: &'a StepConfig,
    pub parallel: Option<ParallelPosition>,
}

/// A step or a group, as one of several that `stepOrder` sorts.
struct Sortable<'a, T> {
    item: &'a T,
    /// Names the item in an error.
    description: String,
    order: Option<i64>,
    source: &'a SourceMap,
}

impl<'a, T> Sortable<'a, T> {
    fn for_step(item: &'a T, step: &'a StepConfig) -> Self {
        let description = format!("step `{}`", step.code);
        Self { item, description, order: step.order, source: &step.source }
    }
}

/// Returns the steps of `stages` in plan order.
pub(super) fn order_steps(stages: &[StageConfig]) -> Result<Vec<OrderedStep<'_>>, ConfigError> {
    let sortables = stages.iter().map(|stage| match stage {
        StageConfig::Step(step) => Sortable::for_step(stage, step),
        StageConfig::Parallel(group) => Sortable {
            item: stage,
            description: "a parallel group".into(),
            order: group.order,
            source: &group.source,
        },
    });
    let mut steps = Vec::new();
    let mut group_count = 0;
    for stage in sort_by_order(sortables.collect())? {
        match stage {
            StageConfig::Step(step) => steps.push(OrderedStep { step, parallel: None }),
            StageConfig::Parallel(group) => {
                steps.extend(order_members(group, group_count)?);
                group_count += 1;
            }
        }
    }
    Ok(steps)
}

fn order_members(
    group: &ParallelConfig,
    group_index: usize,
) -> Result<Vec<OrderedStep<'_>>, ConfigError> {
    let location = &group.source.location;
    if group.branches.is_empty() {
        return Err(location.to_error("the parallel group has no members; add a step or a branch"));
    }
    validate_count("parallel member count", group.branches.len(), MAX_MEMBERS)
        .map_err(|message| location.to_error(message))?;
    let mut steps = Vec::new();
    for (branch_index, branch) in group.branches.iter().enumerate() {
        if branch.steps.is_empty() {
            return Err(branch.location.to_error("the branch has no steps; add at least one"));
        }
        let parallel = Some(ParallelPosition::new(group_index, branch_index));
        let sortables = branch.steps.iter().map(|step| Sortable::for_step(step, step));
        for step in sort_by_order(sortables.collect())? {
            steps.push(OrderedStep { step, parallel });
        }
    }
    Ok(steps)
}

/// Fails if `order` is duplicated or set on only some of `items`.
fn sort_by_order<T>(mut items: Vec<Sortable<'_, T>>) -> Result<Vec<&T>, ConfigError> {
    items.sort_by_key(|item| item.order);
    for [item, next] in items.array_windows() {
        let (first, second) = (&item.description, &next.description);
        match (item.order, next.order) {
            (None, Some(_)) => {
                return Err(item.source.location.to_error(format!(
                    "{first} has no stepOrder, but {second} does; set it on all steps or on none"
                )));
            }
            (Some(order), Some(next_order)) if order == next_order => {
                return Err(next.source.locate_setting("stepOrder").to_error(format!(
                    "{first} and {second} both have stepOrder `{order}`; use unique values"
                )));
            }
            _ => {}
        }
    }
    Ok(items.into_iter().map(|sortable| sortable.item).collect())
}

/// Adds the conditions of each of `configs` to the corresponding one of `specs`, and their closures
/// to `closures`.
pub(super) fn resolve_conditions(
    job_type: &JobTypeName,
    configs: &[OrderedStep<'_>],
    specs: &mut [StepSpec],
    closures: &mut Vec<(String, ConditionClosure)>,
) -> Result<(), ConfigError> {
    for (index, OrderedStep { step, .. }) in configs.iter().enumerate() {
        for (setting, pointer) in [("when", &step.when), ("unless", &step.unless)] {
            if let Some(pointer) = pointer {
                let validate = |label: &str| validate_pointer(label, pointer, specs, index);
                step.source.validate_setting(setting, validate)?;
            }
        }
    }
    for (OrderedStep { step, .. }, spec) in configs.iter().zip(specs) {
        spec.conditions.extend(step.when.clone().map(Condition::When));
        spec.conditions.extend(step.unless.clone().map(Condition::Unless));
        if let Some(closure) = &step.when_closure {
            let name = format!("<when> {job_type}/{}", step.code);
            spec.conditions.push(Condition::Closure(name.clone()));
            closures.push((name, closure.clone()));
        }
    }
    Ok(())
}
