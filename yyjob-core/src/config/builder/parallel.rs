//! The builder of a parallel group.

use super::StepConfig;
use crate::config::error::{SourceLocation, SourceMap};

/// A group of 1 to 64 members that run concurrently. A member is a step, or a branch of steps.
///
/// ```
/// use yyjob_core::config::{JobConfig, ParallelConfig};
///
/// let checks = ParallelConfig::new().step("fraud").branch(["address", "quote"]);
/// let checkout = JobConfig::new("checkout").step("reserve").parallel(checks).step("ship");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ParallelConfig {
    pub(in crate::config) branches: Vec<BranchConfig>,
    pub(in crate::config) order: Option<i64>,
    pub(in crate::config) source: SourceMap,
}

/// One member of a group. A single step is a branch of length 1.
#[derive(Clone, Debug)]
pub(in crate::config) struct BranchConfig {
    pub steps: Vec<StepConfig>,
    pub location: SourceLocation,
}

/// One element of a job type's sequence.
#[derive(Clone, Debug)]
pub(in crate::config) enum StageConfig {
    Step(Box<StepConfig>),
    Parallel(ParallelConfig),
}

impl ParallelConfig {
    /// Creates a group. At least one member must be added.
    #[track_caller]
    pub fn new() -> Self {
        Self { branches: Vec::new(), order: None, source: SourceMap::from_caller() }
    }

    /// Adds a member that is one step. A `&str` is used as both the step code and the handler name.
    #[track_caller]
    pub fn step(self, step: impl Into<StepConfig>) -> Self {
        self.branch([step])
    }

    /// Adds a member that runs `steps` in sequence.
    #[track_caller]
    pub fn branch(mut self, steps: impl IntoIterator<Item = impl Into<StepConfig>>) -> Self {
        let mut branch =
            BranchConfig { steps: Vec::new(), location: SourceLocation::from_caller() };
        // A closure would record its own location instead of the caller's.
        for step in steps {
            branch.steps.push(step.into());
        }
        self.branches.push(branch);
        self
    }

    /// Sets the sort key of the group among the job type's steps. See [`StepConfig::order`].
    pub fn order(mut self, order: i64) -> Self {
        self.order = Some(order);
        self
    }
}

impl Default for ParallelConfig {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl StageConfig {
    /// Returns the steps of the stage, in declaration order.
    pub fn list_steps(&self) -> Vec<&StepConfig> {
        match self {
            Self::Step(step) => vec![step],
            Self::Parallel(group) => {
                group.branches.iter().flat_map(|branch| &branch.steps).collect()
            }
        }
    }
}
