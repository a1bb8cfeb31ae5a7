//! The parsed element tree, and typed access to an element's settings.

use super::{schema::ElementSchema, values::parse_string};
use crate::config::{
    ConfigError, Secret,
    error::{SourceLocation, SourceMap},
};

/// Parses the text of a setting. The error is a message suffix, appended to the setting's name.
type ValueParser<T> = fn(&str) -> Result<T, String>;

/// An XML element. An attribute is represented as a child element that has only text.
pub struct Element {
    pub schema: &'static ElementSchema,
    pub location: SourceLocation,
    pub text: String,
    /// Caches whether `text` has non-whitespace content, to avoid a rescan per CDATA section.
    pub has_content: bool,
    /// The children that may occur at most once.
    pub single_children: Vec<Element>,
    /// The children that may occur any number of times.
    pub repeated_children: Vec<Element>,
}

impl Element {
    pub fn new(schema: &'static ElementSchema, location: SourceLocation) -> Self {
        Self {
            schema,
            location,
            text: String::new(),
            has_content: false,
            single_children: Vec::new(),
            repeated_children: Vec::new(),
        }
    }

    pub fn name(&self) -> &'static str {
        self.schema.name
    }

    pub fn line(&self) -> usize {
        self.location.line.unwrap_or(1)
    }

    /// Adds `child`. Fails if `child` duplicates an element that may occur only once.
    pub fn add_child(&mut self, child: Element) -> Result<(), ConfigError> {
        let name = child.name();
        if self.schema.repeated_children.iter().any(|schema| schema.name == name) {
            self.repeated_children.push(child);
        } else if let Some(existing) = self.find_child(name) {
            let line = existing.line();
            let message = format!("`{name}` is already set on line {line}; remove the duplicate");
            return Err(child.location.to_error(message));
        } else {
            self.single_children.push(child);
        }
        Ok(())
    }

    pub fn find_child(&self, name: &str) -> Option<&Element> {
        self.single_children.iter().find(|child| child.name() == name)
    }

    /// Returns the only child whose name is in `names`. Fails if there are none or several.
    pub fn require_one_of(&self, names: &[&str]) -> Result<&Element, ConfigError> {
        let mut matches = self.single_children.iter().filter(|child| names.contains(&child.name()));
        let Some(first) = matches.next() else {
            let names = names.join("`, `");
            let message = format!("{} requires one of `{names}`; add one", self.name());
            return Err(self.location.to_error(message));
        };
        if let Some(second) = matches.next() {
            return Err(second.location.to_error(format!(
                "{} has both `{}` and `{}`, which are mutually exclusive; remove one",
                self.name(),
                first.name(),
                second.name()
            )));
        }
        Ok(first)
    }

    /// Applies `convert` to each repeated child called `name`, in document order.
    pub fn convert_children<T>(
        &self,
        name: &str,
        convert: impl Fn(&Element) -> Result<T, ConfigError>,
    ) -> Result<Vec<T>, ConfigError> {
        self.repeated_children.iter().filter(|child| child.name() == name).map(convert).collect()
    }

    pub fn to_source_map(&self) -> SourceMap {
        let setting_lines = self.single_children.iter().map(|child| (child.name(), child.line()));
        SourceMap { location: self.location.clone(), setting_lines: setting_lines.collect() }
    }

    /// Parses the trimmed text of the setting `name`. Returns `None` if the setting is absent.
    pub fn parse_optional<T>(
        &self,
        name: &str,
        parse: ValueParser<T>,
    ) -> Result<Option<T>, ConfigError> {
        let Some(setting) = self.find_child(name) else {
            return Ok(None);
        };
        let result = match setting.text.trim() {
            "" => Err("is empty; set a value".into()),
            text => parse(text),
        };
        result.map(Some).map_err(|reason| setting.location.to_error(format!("{name} {reason}")))
    }

    pub fn parse_required<T>(&self, name: &str, parse: ValueParser<T>) -> Result<T, ConfigError> {
        self.parse_optional(name, parse)?.ok_or_else(|| self.build_missing_error(name))
    }

    pub fn parse_optional_secret(&self, name: &str) -> Result<Option<Secret>, ConfigError> {
        let Some(template) = self.parse_optional(name, parse_string)? else {
            return Ok(None);
        };
        Ok(Some(Secret { template, location: self.to_source_map().locate_setting(name) }))
    }

    pub fn parse_required_secret(&self, name: &str) -> Result<Secret, ConfigError> {
        self.parse_optional_secret(name)?.ok_or_else(|| self.build_missing_error(name))
    }

    fn build_missing_error(&self, name: &str) -> ConfigError {
        self.location.to_error(format!("{} is missing `{name}`; add {name}=\"…\"", self.name()))
    }
}
