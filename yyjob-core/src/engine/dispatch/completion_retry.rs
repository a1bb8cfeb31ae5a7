//! Retries the completions of a failed transaction outside the dispatcher's loop.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join},
};
use yyjob_common::{
    model::{AttemptError, AttemptOutcome, NodeId},
    store::{ClaimBudget, Completion, RecordSource, Store, compute_backoff},
};

use super::{claims::ClaimId, inbox::Inbox};
use crate::{
    Client, Error, Fault, Result,
    batch_failure::{BatchFailure, is_timeout, split_batch},
    engine::{progress::ProgressMonitor, tasks::get_panic_message},
};

const REJECTED_LOG_TEXT: &str = "[the database rejected the rest of this log]\n";

#[derive(Clone)]
pub(super) struct CompletionRetrier {
    pub node_id: NodeId,
    /// A dedicated pool, so that retries never delay other completions.
    pub store: Store,
    pub inbox: Arc<Inbox>,
    pub client: Client,
    pub progress: Arc<ProgressMonitor>,
}

impl CompletionRetrier {
    /// Retries until all `completions` are written, bisecting to isolate a locked or rejected one.
    pub fn retry_completions(self, mut completions: Vec<Completion>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let operation = self.progress.register_operation("write a result");
            for failure_count in 1.. {
                let started_at = Instant::now();
                let Err(error) = operation.track(self.try_write(&completions)).await else {
                    return;
                };
                let should_split = match BatchFailure::classify(&error, &self.store) {
                    BatchFailure::Conflict => false,
                    BatchFailure::Unreachable => {
                        is_timeout(&error, started_at.elapsed(), &self.store)
                    }
                    _ => true,
                };
                if should_split && let Some(second_half) = split_batch(&mut completions) {
                    drop(operation);
                    join(
                        self.clone().retry_completions(second_half),
                        self.retry_completions(completions),
                    )
                    .await;
                    return;
                }
                // Other rejections, such as a full disk, are transient, so they keep the content.
                if is_content_error(&error)
                    && let [completion] = &completions[..]
                {
                    for substitute in build_substitutes(completion, &error) {
                        match self.try_write(&[substitute]).await {
                            Ok(()) => {
                                tracing::warn!(%error, job = %completion.job.record.owner_id(), "stored an attempt without the content that the database rejected");
                                return;
                            }
                            Err(error) if is_content_error(&error) => {}
                            // The next substitute would discard content that may be valid.
                            Err(_) => break,
                        }
                    }
                }
                tokio::time::sleep(compute_backoff(failure_count) * 4).await;
            }
        })
    }

    /// Converts a panic to an error, because it would lose `completions`.
    async fn try_write(&self, completions: &[Completion]) -> Result<()> {
        let result = AssertUnwindSafe(self.write_completions(completions)).catch_unwind().await;
        result.unwrap_or_else(|panic| {
            Err(Error::Invalid(format!("the write panicked: {}", get_panic_message(&*panic))))
        })
    }

    async fn write_completions(&self, completions: &[Completion]) -> Result<()> {
        let result = self
            .store
            .jobs()
            .complete_and_claim(
                self.node_id,
                completions,
                RecordSource::Database,
                |_| false,
                |_| ClaimBudget::default(),
            )
            .await?;
        self.client.notify_changed(&result.changed);
        self.inbox
            .on_released(completions.iter().map(|completion| ClaimId::of(&completion.job.record)));
        Ok(())
    }
}

fn is_content_error(error: &Error) -> bool {
    matches!(error.fault(), Some(Fault::Oversized | Fault::InvalidData))
}

/// Returns replacements for a `completion` that caused `error`, with the most complete one first.
fn build_substitutes(completion: &Completion, error: &Error) -> Vec<Completion> {
    let mut without_log = completion.clone();
    without_log.log.drain(..completion.log.len().saturating_sub(1));
    let mut substitutes = Vec::new();
    if let Some(last_part) = without_log.log.last_mut() {
        last_part.text = REJECTED_LOG_TEXT.into();
        substitutes.push(without_log.clone());
    }
    // The server's message may quote the rejected characters.
    let cause = error.to_string().replace(|character: char| !character.is_ascii(), "?");
    substitutes.extend(replace_outcome(completion.clone(), &cause));
    substitutes.extend(replace_outcome(without_log, "the database rejected it"));
    substitutes
}

/// Replaces the error message of a failure, and turns any other outcome into a permanent failure,
/// because a retry would repeat the step's side effects.
fn replace_outcome(mut completion: Completion, cause: &str) -> Option<Completion> {
    let result = completion.result.as_mut()?;
    let build_error = |summary: &str| AttemptError::from(summary).with_detail(cause);
    result.redacted_output = None;
    if let Some(error) = result.outcome.get_error_mut() {
        let replacement = build_error("the step's error message could not be stored");
        *error = AttemptError { retry_delay: error.retry_delay, ..replacement };
    } else if let AttemptOutcome::RolledBack(message) | AttemptOutcome::Cancelled(message) =
        &mut result.outcome
    {
        *message = format!("the attempt's message could not be stored: {cause}");
    } else {
        let error = build_error("the step's result could not be stored");
        result.outcome = AttemptOutcome::FailedPermanently(error);
    }
    Some(completion)
}
