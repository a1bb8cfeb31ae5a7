//! Schedule definitions and their ticks.

mod audit;
pub(super) mod definitions;
pub(super) mod history;
mod lock_queue;
pub(super) mod lock_repair;
pub(super) mod misses;
mod payload_column;
pub(super) mod ticks;

use super::Store;

/// The store's operations for schedules.
#[derive(Clone, Copy)]
pub struct ScheduleStore<'a> {
    pub(in crate::store) store: &'a Store,
}
