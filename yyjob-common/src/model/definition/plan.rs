//! The immutable list of steps that a job was submitted with.

use serde::{Deserialize, Serialize};

use crate::model::{
    JobTypeId, JobTypeName, ModuleId, PlanId, QueueId, StepSpec, hash_parts, json::encode,
};

/// Whether a job is running its steps or undoing them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    /// The job runs its steps in order.
    #[default]
    Do,
    /// The job undoes its steps in reverse order.
    Undo,
}

/// An immutable list of steps, stored once and shared by the jobs submitted with it.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// The hash of `job_type` and `steps`.
    pub id: PlanId,
    /// The job type that defined the steps.
    pub job_type: JobTypeName,
    /// The hash of `job_type`.
    pub type_id: JobTypeId,
    /// The hash of the module code.
    pub module_id: ModuleId,
    /// The steps, in execution order.
    pub steps: Vec<StepSpec>,
    /// A feature of `steps` that a node of schema version 1 would ignore.
    pub(crate) v2_feature: Option<&'static str>,
    /// The ready queues of each step, indexed by [`Direction`].
    queues: Vec<[QueueId; 2]>,
}

impl Plan {
    /// Creates a plan, and computes its id and queue ids.
    pub fn new(job_type: JobTypeName, steps: Vec<StepSpec>) -> Self {
        let queue = |handler: &str| QueueId::of(&job_type, handler);
        let queues =
            |step: &StepSpec| [queue(&step.handler), queue(step.undo.as_deref().unwrap_or(""))];
        Self {
            id: PlanId(hash_parts(&[&encode(&(&job_type, &steps))])),
            type_id: JobTypeId::of(&job_type),
            module_id: ModuleId::of(&job_type.module),
            v2_feature: steps.iter().find_map(StepSpec::find_v2_feature),
            queues: steps.iter().map(queues).collect(),
            job_type,
            steps,
        }
    }

    /// Replaces a plan that is missing or cannot be decoded, so that its jobs can still be
    /// displayed and closed.
    pub(crate) fn placeholder(id: PlanId) -> Self {
        Self { id, ..Self::new(JobTypeName::new("?", "?"), Vec::new()) }
    }

    pub(crate) fn encode(&self) -> String {
        encode(&(&self.job_type, &self.steps))
    }

    pub(crate) fn decode(id: PlanId, text: &str) -> serde_json::Result<Self> {
        let (job_type, steps) = serde_json::from_str(text)?;
        Ok(Self { id, ..Self::new(job_type, steps) })
    }

    /// Returns the index of the step with `code`.
    pub fn find_step_index(&self, code: &str) -> Option<usize> {
        self.steps.iter().position(|step| step.code == code)
    }

    /// Returns the code of the step at index `step`, or `?` if the index is out of range.
    pub fn step_code(&self, step: usize) -> &str {
        self.steps.get(step).map_or("?", |step| &step.code)
    }

    /// Returns the name of the handler for `step` in `direction`.
    pub fn handler(&self, step: usize, direction: Direction) -> Option<&str> {
        let step = self.steps.get(step)?;
        match direction {
            Direction::Do => Some(&step.handler),
            Direction::Undo => step.undo.as_deref(),
        }
    }

    /// Returns the ready queue for `step` in `direction`. Each pair of job type and handler has its
    /// own queue, so a claim never scans jobs that the node cannot or may not run.
    pub fn queue(&self, step: usize, direction: Direction) -> QueueId {
        self.queues.get(step).map_or(QueueId(self.id.0), |queues| queues[direction as usize])
    }
}
