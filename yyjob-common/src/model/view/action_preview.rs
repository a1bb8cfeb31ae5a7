//! The predicted result of an operator action.

use serde::Serialize;

use crate::model::{ActionKind, JobId, State};

/// The actions that a job accepts in its current state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AllowedActions {
    /// The kinds of action that the job accepts.
    pub kinds: Vec<ActionKind>,
    /// The codes that [`Action::from_step`](crate::model::Action::from_step) accepts, in execution
    /// order. Outside a parallel group, a restart defaults to the last one.
    pub restart_steps: Vec<String>,
    /// The codes of the steps that can be skipped. Only a parallel group has more than one.
    pub skip_steps: Vec<String>,
}

/// The result of a dry run of an action.
///
/// The dry run assumes that every later attempt succeeds, that conditions are met, that awaited
/// signals arrive, and that a step which runs again spawns the same children as in its previous
/// run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ActionPreview {
    /// The affected jobs, with the action's targets first.
    pub jobs: Vec<JobForecast>,
    /// The number of targets that reject the action.
    pub refused: u64,
    /// The error of the first target that rejects the action.
    pub first_refusal: Option<String>,
    /// Whether the dry run reached its size limit, so that the action affects more jobs.
    pub truncated: bool,
    /// Whether the action also affects jobs in modules that the client cannot access, which `jobs`
    /// omits.
    pub affects_other_modules: bool,
}

/// What happens to one job, or to several jobs of one type alike.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobForecast {
    /// How the jobs are related to the action's target.
    pub relation: Relation,
    /// The module's code.
    pub module: String,
    /// The job type's code.
    pub job: String,
    /// The number of jobs.
    pub count: u64,
    /// One of the jobs, or `None` if they do not exist yet.
    pub sample: Option<JobId>,
    /// The state before the action, or `None` if the jobs do not exist yet.
    pub state_before: Option<State>,
    /// The state in which the dry run left the jobs.
    pub state_after: State,
    /// Whether the action erases the jobs, in which case `state_after` does not apply.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    /// The effects on the steps in chronological order, followed by the work that is left out.
    pub steps: Vec<StepForecast>,
}

/// The relation of a job to the target of an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Relation {
    /// The job that the action is applied to.
    Target,
    /// An existing descendant.
    Child,
    /// A descendant that a repeated step spawns as a new job.
    #[strum(to_string = "new child")]
    NewChild,
    /// An ancestor that stops waiting.
    Parent,
    /// A follow-up job that is submitted.
    #[strum(to_string = "follow-up")]
    FollowUp,
}

/// One effect on one step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StepForecast {
    /// The step's code.
    pub code: String,
    /// The step's display name.
    pub title: String,
    /// What happens to the step.
    pub effect: StepEffect,
    /// Whether `effect` assumes that the step's `when` or `unless` condition is met.
    pub conditional: bool,
}

/// What an action causes a step to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StepEffect {
    /// The running attempt is cancelled. Its external calls may still take effect.
    #[strum(to_string = "is cancelled")]
    Cancelled,
    /// The running attempt finishes.
    #[strum(to_string = "finishes its attempt")]
    Finishes,
    /// The step runs.
    #[strum(to_string = "runs")]
    Runs,
    /// The step runs, although it has succeeded before and was not undone.
    #[strum(to_string = "runs a second time")]
    RunsAgain,
    /// The step is skipped.
    #[strum(to_string = "is skipped")]
    Skipped,
    /// The step's undo handler runs.
    #[strum(to_string = "is undone")]
    Undone,
    /// The job ends before the step.
    #[strum(to_string = "does not run")]
    NotRun,
    /// The step's effects remain after the compensation.
    #[strum(to_string = "is not undone")]
    NotUndone,
}
