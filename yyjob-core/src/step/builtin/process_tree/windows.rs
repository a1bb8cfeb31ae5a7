//! The Windows process tree, based on a job object.
//!
//! Windows kills the processes of the job object when its only handle, held by the node, closes.

pub use std::os::windows::io::OwnedHandle as OwnedPipe;
use std::{io, path::Path};

use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};

pub const POWERSHELL_PROGRAM: &str = "powershell";
pub const PYTHON_PROGRAM: &str = "python";

/// Prevents Ctrl-C in the terminal, which drains the node, from also interrupting the script.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// A script's process and its descendants. Dropping a `ProcessTree` kills them.
pub struct ProcessTree {
    job: Option<Job>,
}

impl ProcessTree {
    pub async fn spawn(
        mut command: Command,
        _script_directory: &Path,
    ) -> io::Result<(Self, Child)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        if let Some(handle) = child.raw_handle() {
            job.assign_process(handle as isize)?;
        }
        Ok((Self { job: Some(job) }, child))
    }

    /// Kills the processes immediately, because Windows has no equivalent of SIGTERM.
    pub async fn request_termination(&mut self) {
        self.job = None;
    }

    pub async fn kill_all(self) {
        drop(self.job);
    }
}
