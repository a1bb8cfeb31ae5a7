//! The chaos test: bank transfers under injected faults. `doc/guarantees.md` lists its invariants.
//!
//! The `driver` starts a `cluster` of `bank` processes and an `executor`, injects `faults`,
//! performs the `upgrade`, and runs the `operator` simulator. The `checker` then verifies the
//! accounts against the event log.
//!
//! To cover another feature, add a `Kind` of transfer, configure its job type in `features`, and
//! state its expected entries in `checker`. A further process needs a slot in `cluster`.

mod backlog;
mod bank;
mod checker;
mod clock;
mod cluster;
mod driver;
mod executor;
mod faults;
mod features;
mod mssql;
mod operator;
mod process;
#[path = "../suite/support/proxy.rs"]
#[allow(dead_code, clippy::unwrap_used, clippy::expect_used, reason = "shared with the suite")]
mod proxy;
mod report;
mod server;
mod storage;
mod table_lock;
mod upgrade;

use std::net::SocketAddr;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::features::{Defect, Deployment, Version2};

#[derive(Parser)]
#[command(about = "Runs bank transfers under injected faults, and checks the invariants")]
enum Command {
    /// Runs the test on a private instance of each of `databases`. For `mssql`, that is a new
    /// database on the server in YYJOB_TEST_MSSQL_URL.
    Run {
        #[arg(required = true)]
        databases: Vec<server::DatabaseKind>,
        #[command(flatten)]
        options: driver::RunOptions,
    },
    #[command(hide = true)]
    Bank { role: String, deployment: Deployment, defect: Option<Defect> },
    #[command(hide = true)]
    Executor { address: SocketAddr, node_addresses: Vec<SocketAddr> },
}

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    // The workload raises thousands of alarms on purpose.
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| "error,yyjob::alarm=off".into());
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    match Command::parse() {
        Command::Run { databases, options } => {
            for kind in databases {
                driver::run_test(kind, &options).await?;
            }
            Ok(())
        }
        Command::Bank { role, deployment, defect } => {
            bank::run_process(&role, Version2 { deployment, defect }).await
        }
        Command::Executor { address, node_addresses } => {
            executor::run_process(address, node_addresses).await
        }
    }
}
