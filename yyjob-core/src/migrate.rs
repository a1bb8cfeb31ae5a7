//! Migrates the schema without starting an engine.

use yyjob_common::store::{SchemaUpgrade, Store};

use crate::{Database, Result};

/// Creates yyjob's tables, or upgrades them to this release's schema version, and returns both
/// versions. It ignores [`Database::migrate`]. Nodes of the previous release can keep running.
pub async fn migrate_schema(database: impl Into<Database>) -> Result<SchemaUpgrade> {
    Store::migrate(database.into()).await
}
