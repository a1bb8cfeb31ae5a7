//! Alarm records and their delivery state.

pub(super) mod delivery;
pub(super) mod records;

use super::Store;

/// The store's operations for alarms.
#[derive(Clone, Copy)]
pub struct AlarmStore<'a> {
    pub(in crate::store) store: &'a Store,
}
