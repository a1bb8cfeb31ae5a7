//! Database setup, connection pools, resource limits and the SQL Server driver.

mod application_pool;
mod character_sets;
mod credentials;
mod limits;
mod literals;
mod migrations;
mod planner_statistics;
mod pooler;
#[path = "../../chaos/server.rs"]
#[allow(dead_code, reason = "the chaos test uses the rest")]
mod private_server;
mod round_trips;
mod server_settings;
mod setup;
mod sql_server;
mod sqlite_files;
mod url_options;
