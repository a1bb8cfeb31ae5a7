//! SQL Server: T-SQL syntax, the driver against a mock server, and a real server if its URL is set.

mod addresses;
mod driver;
mod grammar;
mod mock_server;
mod tds;
mod transactions;
