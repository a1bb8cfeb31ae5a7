//! The error type of every yyjob API.

use std::{fmt, ops::Deref, sync::Arc};

use crate::model::{JobId, JobTypeName, State};

type DynError = dyn std::error::Error + Send + Sync;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that a call to yyjob failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration is invalid.
    #[error("{0}")]
    Config(String),
    /// An argument is invalid. Nothing was changed.
    #[error("{0}")]
    Invalid(String),
    /// An argument exceeds a size limit. Nothing was changed.
    #[error("{what} is too large: {size} {unit} exceeds the limit of {limit}")]
    TooLarge {
        /// A description of the argument.
        what: &'static str,
        /// The actual size, in `unit`.
        size: usize,
        /// The maximum size, in `unit`.
        limit: usize,
        /// The unit of `size` and `limit`, such as `bytes`.
        unit: &'static str,
    },
    /// No node has published this module or job type.
    #[error("{0}")]
    UnknownJobType(String),
    /// The job or schedule does not exist.
    #[error("{0} was not found")]
    NotFound(String),
    /// The client's modules do not permit the operation. Nothing was changed.
    #[error("permission denied: {0}")]
    PermissionDenied(String),
    /// The job's version differs from the expected one, or its state does not allow the action.
    /// Nothing was changed.
    #[error("{0}")]
    Conflict(String),
    /// A signal was sent to a job that has ended.
    #[error("cannot signal job {id}: the job has ended (state: {state})")]
    JobEnded {
        /// The job that the signal was sent to.
        id: JobId,
        /// The job's final state.
        state: State,
    },
    /// A job whose result was awaited is failed, closed or compensated.
    #[error("job {id} has no result (state: {state}){}", format_suffix(error.as_deref()))]
    JobUnsuccessful {
        /// The job that was awaited.
        id: JobId,
        /// The job's state. An operator can still restart the job.
        state: State,
        /// The job's latest error.
        error: Option<String>,
    },
    /// A submit hook rejected a job. Nothing was submitted.
    #[error("a submit hook rejected a job of {job_type}: {}", format_chain(cause))]
    Rejected {
        /// The type of the rejected job.
        job_type: JobTypeName,
        /// The hook's error. The message includes it, so `source()` does not return it.
        cause: SharedError,
    },
    /// The caller's transaction hit a deadlock or a serialization failure. Roll it back and run it
    /// again.
    #[error("roll back and retry the whole transaction: {0}")]
    RetryTransaction(#[source] Box<Error>),
    /// The connection was lost during a commit, and the result could not be read back before the
    /// timeout. The commit may have succeeded.
    #[error("commit outcome unknown: the database connection was lost during the commit: {cause}")]
    OutcomeUnknown {
        /// The ids of the jobs, if the commit succeeded.
        ids: Vec<JobId>,
        /// The driver's error message.
        cause: String,
    },
    /// The tables are missing, or their schema version is incompatible with this release.
    #[error("{0}")]
    Schema(String),
    /// The database is unreachable, or rejected a statement.
    #[error("{fault}: {message}")]
    #[non_exhaustive]
    Database {
        /// The class of the error.
        fault: Fault,
        /// The driver's error message.
        message: String,
        /// The SQLSTATE, which MySQL and PostgreSQL report.
        sqlstate: Option<Box<str>>,
        /// The driver's error: a `sqlx::Error`, a `sea_orm::DbErr` or a `tiberius::error::Error`.
        source: Option<SharedError>,
    },
}

fn format_suffix(error: Option<&str>) -> String {
    error.map(|error| format!(": {error}")).unwrap_or_default()
}

/// Joins the messages of `error` and its sources, omitting those that an outer message quotes.
fn format_chain(error: &SharedError) -> String {
    /// Bounds a `source` chain that has a cycle.
    const MAX_SOURCE_COUNT: usize = 64;
    let mut text = error.0.to_string();
    let sources = std::iter::successors(error.0.source(), |&source| source.source());
    for source in sources.take(MAX_SOURCE_COUNT) {
        let message = source.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
    }
    text
}

/// The cloneable source of an [`Error`]. It dereferences to the original error, for `downcast_ref`.
#[derive(Clone)]
pub struct SharedError(Arc<DynError>);

impl Deref for SharedError {
    type Target = DynError;

    fn deref(&self) -> &DynError {
        &*self.0
    }
}

impl From<Box<DynError>> for SharedError {
    fn from(error: Box<DynError>) -> Self {
        Self(error.into())
    }
}

// The `Debug` output of a driver's error can quote the values of a row.
impl fmt::Debug for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.to_string(), f)
    }
}

/// A class of database errors that share a remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Fault {
    /// A connection could not be opened, was closed, or timed out.
    #[strum(to_string = "database unreachable")]
    Unreachable,
    /// The transaction conflicted with a concurrent one, and was rolled back.
    #[strum(to_string = "transaction conflict")]
    Contended,
    /// Another transaction holds a required lock.
    #[strum(to_string = "lock unavailable")]
    Blocked,
    /// A unique constraint was violated.
    #[strum(to_string = "unique constraint violation")]
    Duplicate,
    /// A table does not exist.
    #[strum(to_string = "missing table")]
    MissingTable,
    /// A statement exceeds the server's size limit.
    #[strum(to_string = "statement too large for the server")]
    Oversized,
    /// A value cannot be stored: it violates the encoding, a column's type, a constraint or a
    /// trigger. The same value would be rejected again.
    #[strum(to_string = "value rejected by the database")]
    InvalidData,
    /// Any other error, such as a full disk or a missing privilege.
    #[strum(to_string = "database error")]
    Refused,
}

impl Fault {
    /// Whether the same transaction may succeed if it is run again.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Unreachable | Self::Contended | Self::Blocked | Self::Duplicate)
    }

    pub(crate) fn error(self, message: impl ToString) -> Error {
        Error::Database { fault: self, message: message.to_string(), sqlstate: None, source: None }
    }

    /// Like [`Fault::error`], for an error that a driver returned.
    pub(crate) fn driver_error(
        self,
        message: String,
        sqlstate: Option<Box<str>>,
        source: Arc<DynError>,
    ) -> Error {
        Error::Database { fault: self, message, sqlstate, source: Some(SharedError(source)) }
    }
}

impl Error {
    /// The class of the database error, or `None` for other errors.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Database { fault, .. } => Some(*fault),
            _ => None,
        }
    }

    /// The SQLSTATE of a database error, such as `40001`. SQLite and SQL Server report none.
    pub fn sqlstate(&self) -> Option<&str> {
        match self {
            Self::Database { sqlstate, .. } => sqlstate.as_deref(),
            Self::RetryTransaction(error) => error.sqlstate(),
            _ => None,
        }
    }

    /// Converts a conflict to [`Error::RetryTransaction`], because only the caller can retry a
    /// transaction that the caller owns.
    pub(crate) fn in_callers_transaction(self) -> Self {
        match self.fault() {
            Some(Fault::Contended | Fault::Blocked | Fault::Duplicate) => {
                Self::RetryTransaction(Box::new(self))
            }
            _ => self,
        }
    }
}
