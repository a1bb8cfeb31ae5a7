//! Runs nodes as child processes, with the scenarios in `tests/node`.

use std::{
    io::{BufRead, BufReader, PipeWriter, Write},
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use serde::Serialize;
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdin, Command},
    sync::watch,
};

use super::{CallLog, TestDb};

const FLUSH_MARKER: &str = "\u{1}flush";

/// Starts nodes on one database. They share one stdout pipe, so `calls` is in real-time order.
pub struct ProcessCluster {
    pub calls: CallLog,
    /// The database URL for the next node. Set it to connect through a proxy.
    pub url: String,
    /// Environment variables for the next node.
    pub environment: Vec<(&'static str, String)>,
    pipe: PipeWriter,
    flushes: watch::Sender<()>,
    directory: Arc<TempDir>,
}

impl ProcessCluster {
    pub fn new(db: &TestDb) -> Self {
        let (reader, pipe) = std::io::pipe().unwrap();
        let (calls, flushes) = (CallLog::default(), watch::Sender::new(()));
        let (entries, flush_sender) = (calls.clone(), flushes.clone());
        std::thread::spawn(move || {
            for line in BufReader::new(reader).lines().map_while(Result::ok) {
                if line == FLUSH_MARKER {
                    flush_sender.send_replace(())
                } else {
                    entries.record(line)
                }
            }
        });
        let (url, directory) = (db.url.clone(), db.directory.clone());
        Self { calls, url, environment: Vec::new(), pipe, flushes, directory }
    }

    /// Starts a node, and waits until its engine is running. `name` must be unique.
    pub async fn start_node(
        &self,
        scenario: &str,
        name: &str,
        settings: &impl Serialize,
    ) -> NodeProcess {
        let mut process = self.spawn_node(scenario, name, settings);
        process.wait_until_ready().await;
        process
    }

    /// Starts a node without waiting for it.
    pub fn spawn_node(&self, scenario: &str, name: &str, settings: &impl Serialize) -> NodeProcess {
        let mut child = Command::new(env!("CARGO_BIN_EXE_test-node"))
            .args([scenario, name, &self.url, &serde_json::to_string(settings).unwrap()])
            .envs(self.environment.clone())
            .current_dir(self.directory.path())
            .stdin(Stdio::piped())
            .stdout(self.pipe.try_clone().unwrap())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let stdin = child.stdin.take().unwrap();
        NodeProcess { name: name.into(), calls: self.calls.clone(), child, stdin }
    }

    /// Flushes the pipe, and returns every entry that the nodes have written.
    pub async fn read_entries(&self) -> Vec<String> {
        let mut flushes = self.flushes.subscribe();
        (&self.pipe).write_all(format!("{FLUSH_MARKER}\n").as_bytes()).unwrap();
        flushes.changed().await.unwrap();
        self.calls.entries()
    }
}

/// A node's process, which is killed on drop.
pub struct NodeProcess {
    name: String,
    calls: CallLog,
    child: Child,
    stdin: ChildStdin,
}

impl NodeProcess {
    /// Waits until the node's engine is running.
    pub async fn wait_until_ready(&mut self) {
        let ready = format!("{} ready", self.name);
        tokio::select! {
            biased;
            () = self.calls.wait_for(&ready, 1) => {}
            status = self.child.wait() => panic!("{} exited during startup: {status:?}", self.name),
        }
    }

    /// Unblocks the handlers that wait for `command`, now or later.
    pub async fn send_command(&mut self, command: &str) {
        self.stdin.write_all(format!("{command}\n").as_bytes()).await.unwrap();
    }

    /// Sends `STOP`, `CONT` or `TERM`.
    pub async fn send_signal(&self, signal: &str) {
        let id = self.child.id().expect("the node has exited").to_string();
        let kill = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &id]).status();
        assert!(kill.await.unwrap().success());
        // SIGSTOP is asynchronous: on a loaded machine the process may keep running briefly.
        while signal == "STOP" && !is_stopped(&id).await {}
    }

    /// Sends SIGKILL, and waits for the process to exit.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Returns the peak resident set size.
    pub fn read_peak_memory_kib(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id().unwrap()));
        status
            .unwrap()
            .split("VmHWM:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        self.child.wait().await.unwrap()
    }
}

async fn is_stopped(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().await.unwrap();
    state.stdout.trim_ascii().starts_with(b"T")
}

/// Builds the settings of the scenario `plain`: the module `shop`, with `jobs` from
/// [`build_job_xml`].
pub fn build_shop_xml(node_timeout: &str, workers: usize, jobs: &[String]) -> String {
    format!(
        r#"<yyJobProject nodeTimeout="{node_timeout}">
             <moduleConfig moduleCode="shop" moduleName="Shop" jobWorkerSize="{workers}">{}</moduleConfig>
           </yyJobProject>"#,
        jobs.concat()
    )
}

/// Builds a job type whose step codes are also its handler names.
pub fn build_job_xml(code: &str, attributes: &str, steps: &[&str]) -> String {
    let step = |step| {
        format!(r#"<jobStepConfig stepCode="{step}" stepName="{step}" stepProcessBean="{step}"/>"#)
    };
    format!(
        r#"<jobConfig jobCode="{code}" jobName="{code}" {attributes}>
             <jobStepConfigs>{}</jobStepConfigs>
           </jobConfig>"#,
        steps.iter().map(step).collect::<String>()
    )
}
