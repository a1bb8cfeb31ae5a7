//! Accounts, sessions, the audit trail, and the restriction of a store to some modules.

pub(super) mod accounts;
pub(super) mod audit;
pub(super) mod scope;
pub(super) mod sessions;

use super::Store;

/// The store's operations for accounts, sessions and the audit trail.
#[derive(Clone, Copy)]
pub struct AccessStore<'a> {
    pub(in crate::store) store: &'a Store,
}
