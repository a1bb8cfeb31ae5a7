//! Aggregates for operators: counts, backlogs, failure groups and totals.

pub(super) mod counters;
pub(super) mod group_backlog;
pub(super) mod module_counts;
pub(super) mod queue_counts;
pub(super) mod summary;

use super::Store;

/// The store's operations for aggregate reports.
#[derive(Clone, Copy)]
pub struct ReportStore<'a> {
    pub(in crate::store) store: &'a Store,
}
