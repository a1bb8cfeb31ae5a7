//! Detects duplicate codes and names.

use std::collections::HashMap;

use crate::{
    config::{
        ConfigError,
        error::{SourceLocation, SourceMap},
    },
    syntax::validate_code,
};

/// The names declared in one scope.
#[derive(Default)]
pub(super) struct UniqueNames {
    lines_by_name: HashMap<String, Option<usize>>,
}

impl UniqueNames {
    /// Validates `code`, the value of `setting`, and inserts it.
    pub fn insert_code(
        &mut self,
        setting: &str,
        code: &str,
        source: &SourceMap,
    ) -> Result<(), ConfigError> {
        source.validate_setting(setting, |label| validate_code(label, code))?;
        self.insert_name(setting, code, &source.locate_setting(setting), "rename one of them")
    }

    /// Inserts `name`. For a duplicate, returns an error that ends with `hint`.
    pub fn insert_name(
        &mut self,
        label: &str,
        name: &str,
        location: &SourceLocation,
        hint: &str,
    ) -> Result<(), ConfigError> {
        let Some(previous_line) = self.lines_by_name.insert(name.to_owned(), location.line) else {
            return Ok(());
        };
        let line_suffix = previous_line.map(|line| format!(" on line {line}")).unwrap_or_default();
        Err(location.to_error(format!("{label} `{name}` is already used{line_suffix}; {hint}")))
    }
}
