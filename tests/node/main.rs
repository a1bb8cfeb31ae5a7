//! A node process for tests that suspend or kill a node. `suite/support/process.rs` runs it.
//!
//! Usage: `test-node SCENARIO NAME URL [SETTINGS_AS_JSON]`. Each line on stdout is an entry in the
//! test's call log, and each line on stdin is a command. The process exits when stdin closes.
//!
//! To add a scenario, write a file with an `async fn run(host: Host)`, and add it to `main`.

mod host;
mod migrate;
mod parallel;
mod plain;
mod saga;

use host::Host;

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let filter = tracing_subscriber::EnvFilter::from_default_env();
    let (scenario, host) = Host::from_arguments()?;
    if scenario == "migrate" {
        // Installs a subscriber of its own.
        return migrate::run(host).await;
    }
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
    match scenario.as_str() {
        "parallel" => parallel::run(host).await,
        "plain" => plain::run(host).await,
        "saga" => saga::run(host).await,
        _ => anyhow::bail!(
            "unknown scenario {scenario:?}; expected migrate, parallel, plain or saga"
        ),
    }
}
