//! The debounce settings of a submit.

use std::time::Duration;

use yyjob_common::model::{Timestamp, limits};

use crate::{Error, Result};

/// Merges a burst of submits into one job. See [`NewJob::debounce`](crate::NewJob::debounce).
#[derive(Clone, Debug)]
#[must_use]
pub struct Debounce {
    pub(super) key: String,
    pub(super) delay: Duration,
    max_delay: Option<Duration>,
}

impl Debounce {
    /// Makes the job due `delay` after the latest submit of its type with `key`.
    pub fn new(key: impl Into<String>, delay: Duration) -> Self {
        Self { key: key.into(), delay, max_delay: None }
    }

    /// Makes the job due no later than `max_delay` after its first submit. Default: no limit, so
    /// continuous submits postpone the job indefinitely.
    pub fn max_delay(mut self, max_delay: impl Into<Option<Duration>>) -> Self {
        self.max_delay = max_delay.into();
        self
    }

    /// Validates the settings, and returns the latest due time of a job that is submitted at `now`.
    pub(super) fn resolve_latest_run_at(&self, now: Timestamp) -> Result<Timestamp> {
        limits::check_key("the debounce key", &self.key)?;
        match self.max_delay {
            Some(max_delay) if max_delay < self.delay => Err(Error::Invalid(format!(
                "the debounce's maxDelay ({max_delay:?}) must not be shorter than its delay ({:?})",
                self.delay
            ))),
            Some(max_delay) => Ok(now + max_delay),
            None => Ok(Timestamp::NEVER),
        }
    }
}
