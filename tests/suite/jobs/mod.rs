//! The lifecycle of a single job: submission, attempts, operator actions and retention.

mod bad_input;
mod bulk_actions;
mod bulk_filters;
mod chains;
mod debounce;
mod deletion;
mod external_sagas;
mod external_steps;
mod http_responses;
mod keys;
mod lock_time;
mod long_history;
mod operators;
mod payload_replacement;
mod plans;
mod preview_property;
mod previews;
mod purge_batches;
mod retention;
mod retries;
mod scripts;
mod secrets;
mod step_policies;
mod steps;
mod tags;
