//! Decides whether a call is retried after a database error.

use std::time::{Duration, Instant};

use crate::{Error, Fault};

/// How long a call retries lock conflicts. Only a program that deadlocks with itself reaches this.
const LOCK_RETRY_TIMEOUT: Duration = Duration::from_secs(120);
/// Lets a call try a new connection even if unresponsive ones used up its timeout.
const MIN_OUTAGE_ATTEMPTS: u32 = 3;

/// The retry state of one call.
#[derive(Clone, Debug)]
pub struct Retry {
    started_at: Instant,
    attempt_count: u32,
    /// Set once the database is unreachable.
    outage: Option<Outage>,
    timeout: Duration,
}

#[derive(Clone, Debug)]
struct Outage {
    started_at: Instant,
    attempt_count: u32,
}

impl Retry {
    pub(in crate::store) fn new(timeout: Duration) -> Self {
        Self { started_at: Instant::now(), attempt_count: 0, outage: None, timeout }
    }

    /// Returns the delay before the next attempt, or `None` if `error` is final.
    pub fn get_delay_after(&mut self, error: &Error) -> Option<Duration> {
        self.attempt_count += 1;
        let should_retry = match error.fault()? {
            Fault::Contended | Fault::Blocked | Fault::Duplicate => {
                self.started_at.elapsed() < LOCK_RETRY_TIMEOUT
            }
            Fault::Unreachable => {
                let outage = self
                    .outage
                    .get_or_insert(Outage { started_at: Instant::now(), attempt_count: 0 });
                outage.attempt_count += 1;
                outage.attempt_count < MIN_OUTAGE_ATTEMPTS
                    || outage.started_at.elapsed() < self.timeout
            }
            Fault::MissingTable | Fault::Oversized | Fault::InvalidData | Fault::Refused => false,
        };
        should_retry.then(|| compute_backoff(self.attempt_count))
    }
}

/// Exponential backoff with full jitter, up to 256 ms.
pub fn compute_backoff(failure_count: u32) -> Duration {
    Duration::from_micros(fastrand::u64(0..=500 << failure_count.min(9)))
}
