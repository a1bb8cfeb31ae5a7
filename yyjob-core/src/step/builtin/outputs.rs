//! Passes step outputs to built-in steps, and reads the output of a script.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use yyjob_common::model::AttemptError;

use crate::{Json, StepContext};

/// Returns the outputs that the attempt can read, by step code. Omits the steps without one.
pub(super) fn collect_outputs(ctx: &StepContext) -> BTreeMap<&str, Json> {
    let mut outputs = BTreeMap::new();
    for step in &ctx.state.job.record.plan.steps {
        if let Ok(Some(output)) = ctx.output::<Option<Json>>(&step.code) {
            outputs.insert(step.code.as_str(), output);
        }
    }
    outputs
}

/// The files through which a script reads earlier outputs and returns its own.
pub(super) struct OutputFiles {
    /// The value of `YYJOB_OUTPUTS_FILE`.
    pub earlier_outputs_path: PathBuf,
    /// The value of `YYJOB_OUTPUT_FILE`.
    pub output_path: PathBuf,
}

impl OutputFiles {
    /// Writes the outputs that the attempt can read into the script's private `directory`.
    pub fn create(directory: &Path, ctx: &StepContext) -> io::Result<Self> {
        let earlier_outputs_path = directory.join("outputs.json");
        fs::write(&earlier_outputs_path, serde_json::to_vec(&collect_outputs(ctx))?)?;
        Ok(Self { earlier_outputs_path, output_path: directory.join("output.json") })
    }

    /// Returns the script's output, or `None` if its file is absent or blank.
    pub fn read_output(&self, max_bytes: usize) -> Result<Option<Json>, AttemptError> {
        let build_error = |problem: &str| {
            AttemptError::from(format!("the command succeeded, but `$YYJOB_OUTPUT_FILE` {problem}"))
        };
        let bytes = match read_regular_file(&self.output_path, max_bytes.saturating_add(1)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.map_err(|error| build_error("cannot be read").with_detail(error))?,
        };
        if bytes.len() > max_bytes {
            return Err(build_error(&format!(
                "exceeds the output limit of {max_bytes} bytes; \
                 write less data, or raise `Database::max_payload`"
            )));
        }
        // Windows PowerShell starts a UTF-8 file with a byte order mark.
        let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if json.is_empty() {
            return Ok(None);
        }
        serde_json::from_slice(json)
            .map(Some)
            .map_err(|error| build_error("is not valid JSON in UTF-8").with_detail(error))
    }
}

/// Reads up to `max_bytes`. Rejects other file types, because opening a FIFO would block the thread.
fn read_regular_file(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
