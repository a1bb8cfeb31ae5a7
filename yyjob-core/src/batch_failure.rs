//! Classifies the failure of a batched write, and bisects the batch to isolate a failing row.

use std::time::Duration;

use yyjob_common::{Error, Fault, store::Store};

/// The cause of a failed transaction that wrote a batch of independent rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BatchFailure {
    /// A concurrent transaction changed a row, so the batch was rolled back.
    Conflict,
    /// The connection failed, possibly after the commit succeeded.
    Unreachable,
    /// The database's only write lock is held, so no other batch can commit either.
    DatabaseLocked,
    /// Another transaction holds a lock on at least one row.
    RowLocked,
    /// At least one row violates a unique key.
    DuplicateKey,
    /// The server rejected a statement, for example because one row is too large.
    Rejected,
    /// A table is missing, or the error does not come from the database.
    Other,
}

impl BatchFailure {
    pub fn classify(error: &Error, store: &Store) -> Self {
        match error.fault() {
            Some(Fault::Contended) => Self::Conflict,
            Some(Fault::Unreachable) => Self::Unreachable,
            Some(Fault::Blocked) if store.has_single_writer() => Self::DatabaseLocked,
            Some(Fault::Blocked) => Self::RowLocked,
            Some(Fault::Duplicate) => Self::DuplicateKey,
            Some(Fault::Oversized | Fault::InvalidData | Fault::Refused) => Self::Rejected,
            _ => Self::Other,
        }
    }
}

/// Whether a call that failed with `error` after `elapsed` may have exceeded the response timeout.
/// Unlike a closed connection, a timeout can be caused by the size of the batch.
pub(crate) fn is_timeout(error: &Error, elapsed: Duration, store: &Store) -> bool {
    error.fault() == Some(Fault::Unreachable) && elapsed >= store.timeout()
}

/// Removes and returns the second half of `batch`, or `None` if it has fewer than two elements.
pub(crate) fn split_batch<T>(batch: &mut Vec<T>) -> Option<Vec<T>> {
    (batch.len() > 1).then(|| batch.split_off(batch.len() / 2))
}
