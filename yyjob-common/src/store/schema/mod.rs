//! The tables and their migrations.

mod ddl;
pub(super) mod migrate;
mod migrations;
pub(super) mod postgres_statistics;
pub(super) mod script;
pub(super) mod sqlite_statistics;
pub(super) mod versions;

use super::Store;

/// The store's operations for schema migrations.
#[derive(Clone, Copy)]
pub struct SchemaStore<'a> {
    pub(in crate::store) store: &'a Store,
}
