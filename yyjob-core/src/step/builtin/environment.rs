//! The environment variables of a script.

use std::env;

use chrono::SecondsFormat;

use crate::{Database, StepContext};

/// Removes credentials from the environment that scripts inherit.
pub(super) struct EnvFilter {
    /// The names of the variables that the config references.
    pub secret_variables: Vec<String>,
    /// Variables whose value may contain the URL of this database are also removed.
    pub database: Database,
}

impl EnvFilter {
    pub fn remove_credentials(&self, command: &mut tokio::process::Command) {
        for (name, value) in env::vars_os() {
            if self.database.may_be_named_in(&value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        for name in &self.secret_variables {
            command.env_remove(name);
        }
        command.env_remove("YYJOB_TOKEN").env_remove("YYJOB_ENCRYPTION_KEYS");
    }
}

/// Returns the job's environment variables. A variable without a value is set to the empty string,
/// so that the script cannot inherit it from the node.
pub(super) fn build_job_env(ctx: &StepContext) -> [(&'static str, String); 12] {
    let scheduled_at =
        ctx.scheduled_at().map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    [
        ("YYJOB_JOB_ID", ctx.job_id().to_string()),
        ("YYJOB_KEY", ctx.key().unwrap_or_default().to_owned()),
        ("YYJOB_GROUP", ctx.group().unwrap_or_default().to_owned()),
        ("YYJOB_TAGS", serde_json::json!(ctx.tags()).to_string()),
        ("YYJOB_STEP", ctx.step().to_owned()),
        ("YYJOB_DIRECTION", ctx.direction().to_string()),
        ("YYJOB_ATTEMPT", ctx.attempt().to_string()),
        ("YYJOB_IDEMPOTENCY_KEY", ctx.idempotency_key()),
        ("YYJOB_FORWARD_IDEMPOTENCY_KEY", ctx.forward_idempotency_key()),
        ("YYJOB_SCHEDULED_AT", scheduled_at.unwrap_or_default()),
        ("YYJOB_SHARD_INDEX", ctx.shard().index.to_string()),
        ("YYJOB_SHARD_TOTAL", ctx.shard().total.to_string()),
    ]
}
