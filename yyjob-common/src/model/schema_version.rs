//! The version of the tables and of the formats that are stored in them.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A schema version. Each release supports one, and reads all earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SchemaVersion(pub i64);

impl SchemaVersion {
    /// The version of release 0.1.
    pub const V1: Self = Self(1);
    /// The version of release 0.2.
    pub const V2: Self = Self(2);
    /// The version that this release supports.
    pub const CURRENT: Self = Self::V2;
}

/// Version 1, whose nodes do not publish their version.
impl Default for SchemaVersion {
    fn default() -> Self {
        Self::V1
    }
}

impl std::fmt::Display for SchemaVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// The versions that a database records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SchemaVersions {
    /// The last migration that was applied.
    pub installed: SchemaVersion,
    /// The oldest version whose nodes can read everything that has been written.
    pub min_compatible: SchemaVersion,
}

impl SchemaVersions {
    /// Whether a later release has migrated the database, and so may have written to it.
    pub fn has_later_release(self) -> bool {
        self.installed > SchemaVersion::CURRENT
    }

    /// Fails if this release could misread the database.
    pub fn check_compatible(self) -> Result<()> {
        let Self { installed, min_compatible } = self;
        if min_compatible > SchemaVersion::CURRENT {
            return Err(Error::Schema(format!(
                "this release of yyjob is too old for the database: it supports schema version {}, \
                 and the tables, at version {installed}, require at least {min_compatible}. \
                 Upgrade yyjob",
                SchemaVersion::CURRENT
            )));
        }
        Ok(())
    }
}
