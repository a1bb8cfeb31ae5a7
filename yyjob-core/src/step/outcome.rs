//! The result types of a step.

use std::{fmt, time::Duration};

use serde::Serialize;
use yyjob_common::model::{AttemptError, AttemptOutcome, RetryDelay, limits::MAX_RETRY_AFTER};

use super::wrapped_error::build_step_error;
use crate::Json;

/// Bounds a `source` chain that has a cycle.
const MAX_CAUSE_COUNT: usize = 64;

/// What a step returns. Create one with a function of [`Outcome`], or with `?`.
pub type StepResult = Result<Outcome, StepError>;

/// A step's success. Its constructors also cover the other deliberate ways to end an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome(pub(crate) Option<Json>);

impl Outcome {
    /// The output that [`Outcome::output`] was given.
    pub fn get_output(&self) -> Option<&Json> {
        self.0.as_ref()
    }

    /// The step succeeded.
    pub fn done() -> StepResult {
        Ok(Self(None))
    }

    /// The step succeeded, and later steps can read `output`.
    pub fn output(output: &(impl Serialize + ?Sized)) -> StepResult {
        let json = Json::of(output)
            .map_err(|error| format!("the output cannot be serialized as JSON: {error}"))?;
        Ok(Self(Some(json)))
    }

    /// Runs the step again after `wait`, without consuming a retry.
    pub fn run_again_in(wait: Duration) -> StepResult {
        Err(StepError::run_again_in(wait))
    }

    /// Fails with no more retries: the job is `failed`, or undone if its type says `compensate`.
    pub fn give_up(reason: impl fmt::Display) -> StepResult {
        Err(StepError::give_up(reason))
    }

    /// Undoes the job.
    pub fn abort(reason: impl fmt::Display) -> StepResult {
        Err(StepError::abort(reason))
    }
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
pub enum OutcomeKind {
    /// The handler succeeded, and its transaction, if any, was committed.
    Succeeded,
    /// The handler returned an error that may be retried.
    Failed,
    /// The handler or a middleware panicked.
    Panicked,
    /// The attempt exceeded its lock time.
    TimedOut,
    /// The handler succeeded, but its transaction or its children could not be committed.
    CommitFailed,
    /// The attempt failed with no more retries.
    GaveUp,
    /// The handler requested compensation of the job.
    Aborted,
    /// The step runs again later, without using a retry.
    Postponed,
    /// The step waits for a signal.
    Waiting,
    /// An operator, a shutdown or the loss of the claim stopped the attempt.
    Cancelled,
}

impl OutcomeKind {
    pub(crate) fn of(outcome: &AttemptOutcome) -> Self {
        match outcome {
            AttemptOutcome::Succeeded(_)
            | AttemptOutcome::Split
            | AttemptOutcome::ConditionUnmet(_) => Self::Succeeded,
            AttemptOutcome::Failed(_) => Self::Failed,
            AttemptOutcome::TimedOut(_) => Self::TimedOut,
            AttemptOutcome::RolledBack(_) => Self::CommitFailed,
            AttemptOutcome::FailedPermanently(_) | AttemptOutcome::ConditionFailed(_) => {
                Self::GaveUp
            }
            AttemptOutcome::Aborted(_) => Self::Aborted,
            AttemptOutcome::Postponed(_) => Self::Postponed,
            AttemptOutcome::Waiting { .. } => Self::Waiting,
            AttemptOutcome::Cancelled(_) => Self::Cancelled,
        }
    }
}

/// Why an attempt did not succeed. Any error converts into it with `?`, and means "retry".
///
/// Whatever the step wrote in its transaction is rolled back.
///
/// It converts to `anyhow::Error` and [`BoxError`](crate::BoxError), and keeps its meaning when
/// those convert back. So a handler that returns either can give up, abort or set a retry's delay.
#[derive(Clone, Debug)]
pub struct StepError(pub(crate) AttemptOutcome);

impl StepError {
    /// One of `Failed`, `GaveUp`, `Aborted`, `Postponed` and `Waiting`.
    pub fn kind(&self) -> OutcomeKind {
        OutcomeKind::of(&self.0)
    }

    /// The error's text with its detail, or a description of the wait or the postponement.
    pub fn message(&self) -> String {
        match &self.0 {
            AttemptOutcome::Waiting { signal, .. } => format!("waiting for the signal {signal:?}"),
            AttemptOutcome::Postponed(delay) => {
                format!("postponed by {}", humantime::format_duration(*delay))
            }
            outcome => outcome.get_error().map(|error| error.message.clone()).unwrap_or_default(),
        }
    }

    /// The delay that [`StepError::retry_after`] or [`StepError::run_again_in`] set.
    pub fn retry_delay(&self) -> Option<Duration> {
        match self.0 {
            AttemptOutcome::Postponed(delay)
            | AttemptOutcome::Failed(AttemptError {
                retry_delay: RetryDelay::Exactly(delay),
                ..
            }) => Some(delay),
            _ => None,
        }
    }

    /// The name of the signal that the step waits for.
    pub fn awaited_signal(&self) -> Option<&str> {
        match &self.0 {
            AttemptOutcome::Waiting { signal, .. } => Some(signal),
            _ => None,
        }
    }

    /// Like [`Outcome::run_again_in`], for a typed handler or a middleware.
    pub fn run_again_in(wait: Duration) -> Self {
        Self(AttemptOutcome::Postponed(wait))
    }

    /// Makes a retryable error give up, with the same message.
    #[must_use]
    pub fn without_retries(self) -> Self {
        match self.0 {
            AttemptOutcome::Failed(error) => Self(AttemptOutcome::FailedPermanently(error)),
            _ => self,
        }
    }

    /// Like [`Outcome::give_up`], for use in `map_err`.
    pub fn give_up(reason: impl fmt::Display) -> Self {
        Self(AttemptOutcome::FailedPermanently(format!("{reason:#}").into()))
    }

    /// Like [`Outcome::abort`], for use in `map_err`.
    pub fn abort(reason: impl fmt::Display) -> Self {
        Self(AttemptOutcome::Aborted(format!("{reason:#}").into()))
    }

    /// Creates a retryable error whose `detail` is shown on the job's page, but omitted from alarms
    /// and the node's log. Use it to quote a response or other text that may hold private data.
    pub fn with_detail(summary: impl fmt::Display, detail: impl fmt::Display) -> Self {
        let error = AttemptError::from(format!("{summary:#}"));
        Self(AttemptOutcome::Failed(error.with_detail(format_args!("{detail:#}"))))
    }

    /// Makes the next retry due after `delay`, in place of the retry ladder's delay and jitter.
    /// `delay` is capped at 24 hours.
    ///
    /// Unlike [`Outcome::run_again_in`], the attempt records this error and uses a retry. Has no
    /// effect on an error that is not retried, such as [`StepError::give_up`].
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        if let AttemptOutcome::Failed(error) = &mut self.0 {
            error.retry_delay = RetryDelay::Exactly(delay.min(MAX_RETRY_AFTER));
        }
        self
    }

    /// Creates a retryable error whose message includes the `source` chain of `error`.
    pub fn with_causes(error: impl std::error::Error) -> Self {
        build_step_error(|| format_causes(&error))
    }
}

/// Joins the messages of `error` and its sources, omitting those that an outer message quotes.
fn format_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    for cause in causes.take(MAX_CAUSE_COUNT) {
        let message = cause.to_string();
        // sqlx's errors only add a prefix to the message of their source.
        let is_quoted = |source: String| message.ends_with(&source) && text.contains(&source);
        let is_wrapper = cause.is::<crate::sqlx::Error>()
            && cause.source().map(ToString::to_string).is_some_and(is_quoted);
        if !is_wrapper && !text.contains(&message) {
            text = format!("{text}: {message}");
        }
    }
    text
}

// No bound on `Error` admits both `Box<dyn Error>` and `Box<dyn Error + Send + Sync>`.
impl<E: fmt::Display> From<E> for StepError {
    fn from(error: E) -> Self {
        // The alternate form makes anyhow and eyre print their causes.
        build_step_error(|| format!("{error:#}"))
    }
}
