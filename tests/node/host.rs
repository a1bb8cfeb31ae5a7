//! A scenario's arguments, and its pipes to the test that started the process.

use std::{collections::HashSet, io::Write, time::Duration};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use yyjob_core::EngineBuilder;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Host {
    pub name: String,
    pub url: String,
    settings: String,
    commands: watch::Sender<HashSet<String>>,
}

impl Host {
    /// Returns the scenario name and the host, and starts reading commands from stdin.
    pub fn from_arguments() -> Result<(String, Self)> {
        let mut arguments = std::env::args().skip(1);
        let mut next_argument =
            || arguments.next().context("usage: test-node SCENARIO NAME URL [SETTINGS]");
        let (scenario, name, url) = (next_argument()?, next_argument()?, next_argument()?);
        let settings = next_argument().unwrap_or_else(|_| "null".into());
        let host = Self { name, url, settings, commands: watch::Sender::default() };
        let commands = host.commands.clone();
        std::thread::spawn(move || {
            for command in std::io::stdin().lines().map_while(Result::ok) {
                commands.send_modify(|commands| _ = commands.insert(command));
            }
            std::process::exit(1);
        });
        Ok((scenario, host))
    }

    pub fn parse_settings<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.settings)?)
    }

    /// Appends `entry` to the test's call log. The write is unbuffered, so it survives a SIGKILL.
    pub fn log_call(&self, entry: impl std::fmt::Display) {
        // A single write, so that the lines of nodes that share the pipe do not interleave.
        if std::io::stdout().write_all(format!("{entry}\n").as_bytes()).is_err() {
            std::process::exit(1);
        }
    }

    /// Resolves once the test has sent `command`.
    pub async fn wait_for_command(&self, command: &str) {
        let _ = self.commands.subscribe().wait_for(|commands| commands.contains(command)).await;
    }

    /// Starts the engine, logs `NAME ready`, and drains on SIGTERM.
    pub async fn run_engine(&self, engine: EngineBuilder) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let engine = engine.node_name(&self.name).start().await?;
        self.log_call(format_args!("{} ready", self.name));
        terminate.recv().await;
        engine.shutdown(DRAIN_TIMEOUT).await;
        Ok(())
    }
}
