//! Periodic background tasks that are not on the path of a job.

pub(super) mod bulk_actions;
pub(super) mod counters;
pub(super) mod gauges;
pub(super) mod queue_sweep;
pub(super) mod retention;
pub(super) mod statistics;
