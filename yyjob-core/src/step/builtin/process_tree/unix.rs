//! The Unix process tree, based on a process group.
//!
//! A guard process leads the script's process group and reads a pipe whose write end only the node
//! holds. When the pipe closes for any reason, the guard kills the group. On systems with `/proc`,
//! the guard also finds processes that left the group (as `timeout` and `setsid` do) by a marker
//! variable in their environment.

pub use std::os::fd::OwnedFd as OwnedPipe;
use std::{io, path::Path, process::Stdio};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};
use yyjob_common::model::random_number;

pub const POWERSHELL_PROGRAM: &str = "pwsh";
pub const PYTHON_PROGRAM: &str = "python3";

/// The guard's script. `$1` is the name of the marker variable, and `$2` the script's directory.
/// `/proc` is scanned repeatedly, to find processes that were forked during the previous scan.
const GUARD_SCRIPT: &str = r#"trap '' HUP INT TERM PIPE; echo
while read -r _; do kill -s TERM 0; done
for _ in 1 2 3 4 5 6 7 8; do
  marked=$(grep -lsF -e "$1" /proc/[0-9]*/environ); [ -n "$marked" ] || break
  for file in $marked; do file=${file#/proc/}; kill -s KILL "${file%/environ}"; done
done
rm -rf -- "$2"
kill -s KILL 0"#;

/// A script's process and its descendants. Dropping a `ProcessTree` kills them.
pub struct ProcessTree {
    guard: Child,
}

impl ProcessTree {
    /// The guard also deletes `script_directory`, which a killed node would leave behind.
    pub async fn spawn(mut command: Command, script_directory: &Path) -> io::Result<(Self, Child)> {
        let marker = format!("YYJOB_TREE_{:016X}{:016X}", random_number(), random_number());
        let mut guard = Command::new("/bin/sh")
            .args(["-c", GUARD_SCRIPT, "yyjob-guard", &marker])
            .arg(script_directory)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (Some(mut ready_pipe), Some(group_id)) = (guard.stdout.take(), guard.id()) else {
            return Err(io::Error::other("the process group guard exited unexpectedly"));
        };
        // Wait until the guard has set its traps; otherwise `kill 0` in the script would kill it.
        ready_pipe.read_u8().await?;
        let child = command.env(marker, "1").process_group(group_id.cast_signed()).spawn()?;
        Ok((Self { guard }, child))
    }

    /// Makes the guard send SIGTERM to the process group.
    pub async fn request_termination(&mut self) {
        if let Some(pipe) = &mut self.guard.stdin {
            let _ = pipe.write_all(b"\n").await;
        }
    }

    /// Kills every process in the tree, and waits for the guard to exit.
    pub async fn kill_all(mut self) {
        drop(self.guard.stdin.take());
        let _ = self.guard.wait().await;
    }
}
