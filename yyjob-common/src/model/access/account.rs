//! Users and API tokens.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::ModuleScope;
use crate::{Error, Result, model::limits};

/// What a user or a token may do. Each role includes the roles before it.
// The discriminants are stored.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::FromRepr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[repr(i64)]
pub enum Role {
    /// Reads jobs, schedules and reports.
    Viewer = 1,
    /// Also submits jobs and sends signals.
    Submitter = 2,
    /// Also acts on jobs, pauses modules and job types, and changes schedules.
    Operator = 3,
    /// Also manages users and tokens.
    Admin = 4,
}

impl Role {
    /// Every role, in ascending order.
    pub const ALL: [Self; 4] = [Self::Viewer, Self::Submitter, Self::Operator, Self::Admin];
}

/// How an account authenticates. Each kind has its own namespace.
// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AccountKind {
    /// Signs in to the console with a password.
    User = 1,
    /// Sends a generated secret with each request.
    Token = 2,
}

/// A user or an API token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Account {
    /// The name, unique among the accounts of its kind.
    pub name: String,
    /// What the account may do.
    pub role: Role,
    /// The modules that `role` applies to.
    pub modules: ModuleScope,
    /// Incremented by every change.
    pub version: i64,
    /// When the account was created.
    pub created_at: DateTime<Utc>,
}

impl Account {
    /// Returns an error unless `name` is valid for an account.
    pub(crate) fn validate_name(name: &str) -> Result<()> {
        limits::check_size("`name`", name.chars().count(), limits::MAX_CODE_CHARS, "characters")?;
        let is_allowed = |c: char| c.is_alphanumeric() || "._-@+".contains(c);
        if name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "invalid `name` {name:?}: start with a letter or a digit, and use only those and . _ - @ +"
        )))
    }
}
