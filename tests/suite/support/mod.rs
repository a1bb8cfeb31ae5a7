//! Fixtures, builders and assertions that the tests share.

#[macro_use]
mod conformance;

pub mod account;
pub mod app_transaction;
mod assertions;
mod builders;
mod call_log;
mod database;
mod dump;
mod fixture;
mod http_server;
mod old_node;
pub mod process;
pub mod proxy;
mod test_engine;
mod wait;

use std::time::Duration;

pub use assertions::{assert_contains, assert_each_ran, get_outcomes};
pub use builders::{build_chain, build_job, build_midnight_clock, build_saga, build_shop_config};
pub use call_log::CallLog;
pub use conformance::run_test;
pub use database::{DatabaseKind, TestDb};
pub use fixture::Fixture;
pub use http_server::serve_router;
pub use old_node::register_old_node;
pub use test_engine::TestEngine;
pub use wait::{
    run_jobs, submit_job, wait_for_job, wait_for_success, wait_for_success_count, wait_until,
};

pub const MINUTE: Duration = Duration::from_secs(60);
/// Short enough to wait for in real time, and long enough for heartbeats on a loaded machine.
pub const NODE_TIMEOUT: Duration = Duration::from_secs(2);

// Not in `proxy.rs`, which the chaos test also compiles, without `TestDb`.
impl proxy::Proxy {
    pub async fn start_for(db: &TestDb) -> Self {
        Self::start(&db.url).await
    }
}
