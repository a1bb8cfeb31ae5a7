//! A signal, and the job that it is sent to.

use super::{JobId, JobTypeName, Json, limits};
use crate::{Error, Result};

/// Identifies a job by its id, or by its type and idempotency key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// The job with this id.
    Id(JobId),
    /// The job of this type with this idempotency key.
    Key(JobTypeName, String),
}

impl Target {
    /// The job of the type `job` in `module` that has this idempotency key.
    pub fn key(module: impl Into<String>, job: impl Into<String>, key: impl Into<String>) -> Self {
        Self::Key(JobTypeName::new(module, job), key.into())
    }
}

impl From<JobId> for Target {
    fn from(id: JobId) -> Self {
        Self::Id(id)
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id(id) => write!(f, "job {id}"),
            Self::Key(name, key) => write!(f, "a job of {name} with the key {key:?}"),
        }
    }
}

/// An external event for a job, such as a payment provider's callback.
#[derive(Clone, Debug)]
#[must_use]
pub struct Signal {
    pub(crate) name: String,
    pub(crate) id: Option<String>,
    /// A serialization error is reported when the signal is sent.
    pub(crate) payload: Result<Json>,
}

impl Signal {
    /// A signal with this name, whose payload is `null`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), id: None, payload: Ok(Json::default()) }
    }

    /// Sets the payload that the waiting step receives.
    pub fn payload(mut self, payload: &(impl serde::Serialize + ?Sized)) -> Self {
        self.payload = Json::of(payload)
            .map_err(|error| Error::Invalid(format!("the signal's payload is not JSON: {error}")));
        self
    }

    /// Sets the deduplication id: a job receives at most one signal with this name and `id`.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Returns an error if `name` is not a valid signal name.
    #[doc(hidden)]
    pub fn check_name(name: &str) -> Result<()> {
        limits::check_key("a signal's name", name)?;
        limits::check_size(
            "a signal's name",
            name.chars().count(),
            limits::MAX_CODE_CHARS,
            "characters",
        )
    }
}
