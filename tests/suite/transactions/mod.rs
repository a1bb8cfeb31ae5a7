//! The transactions of steps and of callers.

mod actions;
mod commit_conflicts;
mod ended_early;
mod rollback;
