//! Pauses of modules, job types and schedules.

use chrono::{DateTime, Utc};
use serde::Serialize;

/// Who paused a module, a job type or a schedule, and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Pause {
    /// The operator's name.
    pub by: String,
    /// The start of the pause.
    pub at: DateTime<Utc>,
}

impl Pause {
    /// Creates a pause by the operator `by`, starting at `at`.
    #[doc(hidden)]
    pub fn new(by: &str, at: DateTime<Utc>) -> Self {
        Self { by: by.to_owned(), at }
    }
}
