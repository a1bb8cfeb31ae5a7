//! The conditions that decide whether a step runs.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Json;

/// A condition of a step. The step is skipped unless all of its conditions are met.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Condition {
    /// Met if the value at this JSON Pointer is `true`.
    When(String),
    /// Met if the value at this JSON Pointer is `false`.
    Unless(String),
    /// Met if the closure that the config registers under this name returns `true`.
    Closure(String),
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::When(pointer) => write!(f, "when {pointer}"),
            Self::Unless(pointer) => write!(f, "unless {pointer}"),
            Self::Closure(_) => write!(f, "when <closure>"),
        }
    }
}

/// A JSON Pointer into `{"payload": ..., "outputs": {CODE: ...}}`.
#[derive(Debug, PartialEq, Eq)]
pub struct ConditionPointer<'a> {
    /// The code of the step whose output is read, or `None` for the payload.
    pub step: Option<String>,
    /// The pointer within that output or payload.
    path: &'a str,
}

impl<'a> ConditionPointer<'a> {
    /// Parses `pointer`. The error is a message suffix.
    pub fn parse(pointer: &'a str) -> Result<Self, String> {
        if pointer.split('~').skip(1).any(|escape| !escape.starts_with(['0', '1'])) {
            return Err("has an invalid escape; write `~` as `~0` and `/` as `~1`".into());
        }
        let parsed = match split_token(pointer) {
            Some(("payload", path)) => Some(Self { step: None, path }),
            Some(("outputs", rest)) => split_token(rest).map(|(code, path)| Self {
                step: Some(code.replace("~1", "/").replace("~0", "~")),
                path,
            }),
            _ => None,
        };
        parsed.ok_or_else(|| {
            "is not a JSON Pointer that starts with `/payload` or `/outputs/STEP`".into()
        })
    }

    /// Returns the boolean that the pointer selects in `document`, which is the payload or the
    /// output. The error is a message suffix, and does not quote the value.
    pub fn read_boolean(&self, document: Option<&Json>) -> Result<bool, String> {
        let document = document.map(Json::to::<Value>).transpose();
        let document = document.map_err(|error| format!("cannot be read: {error}"))?;
        let actual_type = match document.as_ref().and_then(|value| value.pointer(self.path)) {
            Some(Value::Bool(value)) => return Ok(*value),
            None if self.path.contains([' ', '<', '>', '=', '!', '&', '|']) => {
                return Err("is missing; a condition is a JSON Pointer, not an expression".into());
            }
            None => return Err("is missing".into()),
            Some(Value::Null) => "null",
            Some(Value::Number(_)) => "a number",
            Some(Value::String(_)) => "a string",
            Some(Value::Array(_)) => "an array",
            Some(Value::Object(_)) => "an object",
        };
        Err(format!("is {actual_type}, not a boolean"))
    }
}

/// Splits `pointer` into its first reference token and the remaining pointer.
fn split_token(pointer: &str) -> Option<(&str, &str)> {
    let rest = pointer.strip_prefix('/')?;
    Some(rest.split_at(rest.find('/').unwrap_or(rest.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointer_starts_at_the_payload_or_at_one_output() {
        let parse_step = |pointer| ConditionPointer::parse(pointer).map(|parsed| parsed.step);
        assert_eq!(parse_step("/payload"), Ok(None));
        assert_eq!(parse_step("/outputs/a~0b/c"), Ok(Some("a~b".into())));
        for invalid in ["", "payload/a", "/payloads", "/outputs", "/payload/a~", "/payload/~2"] {
            assert!(parse_step(invalid).is_err(), "{invalid}");
        }
    }

    #[test]
    fn only_a_boolean_is_accepted() {
        let document: Json = r#"{"a/b": [false, true], "text": "true"}"#.parse().unwrap();
        let read = |pointer| ConditionPointer::parse(pointer)?.read_boolean(Some(&document));
        assert_eq!(read("/payload/a~1b/0"), Ok(false));
        assert_eq!(read("/payload/a~1b/1"), Ok(true));
        assert_eq!(read("/payload/text"), Err("is a string, not a boolean".into()));
        assert!(read("/payload/total > 5").unwrap_err().contains("not an expression"));
        assert_eq!(read("/payload/other"), Err("is missing".into()));
    }
}
