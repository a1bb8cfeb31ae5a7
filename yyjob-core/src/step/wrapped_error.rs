//! Carries a `StepError` through `anyhow::Error`, `BoxError` and the errors that wrap those.
//!
//! `StepError` converts from every `Display` type, so it cannot implement `Error` itself, and that
//! conversion cannot downcast. It recognizes a `WrappedStepError` by formatting it instead, which
//! also works through `#[error(transparent)]`.

use std::{cell::Cell, fmt};

use yyjob_common::model::AttemptOutcome;

use super::StepError;
use crate::BoxError;

thread_local! {
    /// The error of the last `WrappedStepError` that this thread formatted.
    static LAST_FORMATTED: Cell<Option<StepError>> = const { Cell::new(None) };
}

#[derive(Debug)]
struct WrappedStepError(StepError);

impl fmt::Display for WrappedStepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let _ = LAST_FORMATTED.try_with(|last| last.set(Some(self.0.clone())));
        match self.0.0.get_error() {
            Some(error) => f.write_str(&error.summary),
            None => f.write_str(&self.0.message()),
        }
    }
}

impl std::error::Error for WrappedStepError {}

impl From<StepError> for BoxError {
    fn from(error: StepError) -> Self {
        Box::new(WrappedStepError(error))
    }
}

impl From<StepError> for anyhow::Error {
    fn from(error: StepError) -> Self {
        Self::new(WrappedStepError(error))
    }
}

/// Creates an error with the text that `format_error` returns. It is retryable, unless
/// `format_error` formats a wrapped `StepError`, whose kind, delay and detail it then keeps.
pub(super) fn build_step_error(format_error: impl FnOnce() -> String) -> StepError {
    LAST_FORMATTED.set(None);
    let text = format_error();
    let Some(mut wrapped) = LAST_FORMATTED.take() else {
        return StepError(AttemptOutcome::Failed(text.into()));
    };
    if let Some(error) = wrapped.0.get_error_mut() {
        let detail = error.message.strip_prefix(&error.summary).unwrap_or_default();
        error.message = format!("{text}{detail}");
        error.summary = text;
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::{BoxError, OutcomeKind, StepError};

    #[derive(Debug, thiserror::Error)]
    enum AppError {
        #[error(transparent)]
        Other(#[from] BoxError),
    }

    #[test]
    fn kind_survives_anyhow_context_and_transparent_wrapper() {
        let error = anyhow::Error::from(StepError::abort("declined")).context("charging");
        let error = StepError::from(error);
        assert_eq!(error.kind(), OutcomeKind::Aborted);
        assert_eq!(error.message(), "charging: declined");

        let error = StepError::with_causes(AppError::Other(StepError::give_up("closed").into()));
        assert_eq!((error.kind(), error.message()), (OutcomeKind::GaveUp, "closed".into()));
    }

    #[test]
    fn delay_survives_and_detail_stays_out_of_summary() {
        let delay = Duration::from_secs(5);
        let error = StepError::with_detail("status 429", "card 4242").retry_after(delay);
        let error = StepError::from(anyhow::Error::from(error).context("charging"));
        assert_eq!(error.retry_delay(), Some(delay));
        assert_eq!(error.message(), "charging: status 429: card 4242");
        assert_eq!(error.0.get_error().unwrap().summary, "charging: status 429");
    }

    #[test]
    fn error_that_was_only_logged_does_not_affect_next_conversion() {
        assert_eq!(anyhow::Error::from(StepError::abort("declined")).to_string(), "declined");
        assert_eq!(StepError::from("timed out").kind(), OutcomeKind::Failed);
    }
}
