//! Saves a script to a private file, and builds the command line that runs it.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::process;

use super::process_tree::{POWERSHELL_PROGRAM, PYTHON_PROGRAM};
use crate::config::{Command, Shell};

/// Runs the script as `sh -e` would. `-File` would exit with status 0 after a failed command.
const POWERSHELL_LAUNCHER: &str = "$ErrorActionPreference = 'Stop'; \
    $PSNativeCommandUseErrorActionPreference = $true; & $env:YYJOB_SCRIPT_FILE; exit $LASTEXITCODE";

/// A script on disk, in a directory that only the node's user can read. Deleted on drop.
pub(super) struct ScriptFile {
    directory: TempDir,
    path: PathBuf,
}

impl ScriptFile {
    pub fn create(command: &Command) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix("yyjob-").tempdir()?;
        let language = command.detect_language();
        let (file_name, byte_order_mark) = match language {
            Shell::Sh | Shell::Bash => ("yyjob_script", ""),
            // Without a byte order mark, Windows PowerShell reads the system's code page.
            Shell::PowerShell => ("yyjob_script.ps1", "\u{FEFF}"),
            Shell::Python => ("yyjob_script.py", ""),
            Shell::Node => ("yyjob_script.js", ""),
        };
        let path = directory.path().join(file_name);
        fs::write(&path, format!("{byte_order_mark}{}\n", command.script))?;
        // Node.js resolves packages from the script's directory, not from the working directory.
        #[cfg(unix)]
        if language == Shell::Node
            && let Some(packages) = find_node_modules()
        {
            std::os::unix::fs::symlink(packages, directory.path().join("node_modules"))?;
        }
        Ok(Self { directory, path })
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Starts the interpreter instead of executing the file, which a `noexec` mount would prevent.
    pub fn build_process(&self, command: &Command) -> process::Command {
        let language = command.detect_language();
        let mut process =
            if let Some([program, arguments @ ..]) = command.parse_shebang().as_deref() {
                let mut process = process::Command::new(program);
                process.args(arguments).arg(&self.path);
                process
            } else {
                self.build_default_process(language)
            };
        if language == Shell::Python {
            // Unbuffered output reaches the log while the script runs.
            process.env("PYTHONUNBUFFERED", "1").env("PYTHONUTF8", "1");
            process.envs(build_python_path().map(|path| ("PYTHONPATH", path)));
        }
        process
    }

    fn build_default_process(&self, language: Shell) -> process::Command {
        let (program, options): (_, &[_]) = match language {
            Shell::Sh => ("sh", &["-e"]),
            Shell::Bash => ("bash", &["-e"]),
            Shell::PowerShell => (
                POWERSHELL_PROGRAM,
                &["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"],
            ),
            Shell::Python => (PYTHON_PROGRAM, &[]),
            Shell::Node => ("node", &[]),
        };
        let mut process = process::Command::new(program);
        process.args(options);
        if language == Shell::PowerShell {
            process.args(["-Command", POWERSHELL_LAUNCHER]).env("YYJOB_SCRIPT_FILE", &self.path);
        } else {
            process.arg(&self.path);
        }
        process
    }
}

/// Prepends the working directory to `PYTHONPATH`, so that a script can import the modules there.
fn build_python_path() -> Option<std::ffi::OsString> {
    let mut directories = vec![env::current_dir().ok()?];
    if let Some(inherited) = env::var_os("PYTHONPATH") {
        directories.extend(env::split_paths(&inherited));
    }
    env::join_paths(directories).ok()
}

/// Returns the `node_modules` of the working directory, or of its nearest ancestor that has one.
#[cfg(unix)]
fn find_node_modules() -> Option<PathBuf> {
    let working_directory = env::current_dir().ok()?;
    working_directory.ancestors().map(|path| path.join("node_modules")).find(|path| path.is_dir())
}
