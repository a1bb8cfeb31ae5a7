//! Translates error text that was formatted in English, by matching it against patterns.
//!
//! Matching text, and not error values, also covers what is stored: refusals, histories and alarms.

use std::sync::LazyLock;

use fluent_bundle::FluentValue;
use fluent_syntax::{
    ast::{Entry, Expression, InlineExpression, PatternElement},
    parser,
};

use super::Locale;

pub(super) const PATTERN_SOURCE: &str = include_str!("../../locales/errors.en.ftl");
/// The prefix of the variables whose values are translated too.
const NESTED_PREFIX: &str = "text";
/// The prefix of the ids of the patterns that apply to [`TextOrigin::History`].
const EVENT_PREFIX: &str = "event-";
const MAX_NESTING_DEPTH: usize = 4;

/// Longest text first, so that the most specific pattern matches.
static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let mut patterns = parse_patterns(PATTERN_SOURCE);
    patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.count_literal_bytes()));
    patterns
});

/// Where a text comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextOrigin {
    /// An error of yyjob.
    Error,
    /// A job's history or an alarm, which may hold a step's or an operator's own text.
    History,
}

pub(super) struct Pattern {
    pub id: &'static str,
    /// The text before the first variable.
    prefix: &'static str,
    /// Each variable's name, and the text after it.
    pub variables: Vec<(&'static str, &'static str)>,
}

impl Pattern {
    fn count_literal_bytes(&self) -> usize {
        self.prefix.len() + self.variables.iter().map(|(_, text)| text.len()).sum::<usize>()
    }

    /// Returns the name and value of each variable, if `text` matches.
    fn capture_values<'a>(&self, text: &'a str) -> Option<Vec<(&'static str, &'a str)>> {
        let mut rest = text.strip_prefix(self.prefix)?;
        let mut values = Vec::new();
        for (index, (name, delimiter)) in self.variables.iter().enumerate() {
            let (value, next) = if index + 1 == self.variables.len() {
                (rest.strip_suffix(delimiter)?, "")
            } else {
                rest.split_once(delimiter)?
            };
            values.push((*name, value));
            rest = next;
        }
        rest.is_empty().then_some(values)
    }
}

pub(super) fn parse_patterns(source: &'static str) -> Vec<Pattern> {
    let resource = parser::parse(source).unwrap_or_else(|(valid_entries, _)| valid_entries);
    let mut patterns = Vec::new();
    for entry in resource.body {
        let Entry::Message(message) = entry else { continue };
        let mut pattern = Pattern { id: message.id.name, prefix: "", variables: Vec::new() };
        for element in message.value.into_iter().flat_map(|value| value.elements) {
            match element {
                PatternElement::TextElement { value } => {
                    *pattern.variables.last_mut().map_or(&mut pattern.prefix, |last| &mut last.1) =
                        value;
                }
                PatternElement::Placeable {
                    expression: Expression::Inline(InlineExpression::VariableReference { id }),
                } => pattern.variables.push((id.name, "")),
                PatternElement::Placeable { .. } => {}
            }
        }
        patterns.push(pattern);
    }
    patterns
}

impl Locale {
    /// Translates the English `text`. Returns it unchanged if no pattern matches.
    pub fn translate_text(self, text: &str, origin: TextOrigin) -> String {
        match self {
            Self::English => text.to_owned(),
            _ => self.translate_nested(text, origin, 0),
        }
    }

    fn translate_nested(self, text: &str, origin: TextOrigin, depth: usize) -> String {
        let is_candidate = |pattern: &&Pattern| match origin {
            TextOrigin::History => pattern.id.starts_with(EVENT_PREFIX),
            TextOrigin::Error => depth > 0 || !pattern.id.starts_with("term-"),
        };
        let mut candidates = PATTERNS.iter().filter(is_candidate);
        let found =
            candidates.find_map(|pattern| Some((pattern.id, pattern.capture_values(text)?)));
        let Some((id, values)) = found.filter(|_| depth < MAX_NESTING_DEPTH) else {
            return text.to_owned();
        };
        let mut args = Vec::new();
        for (name, value) in values {
            args.push(if name.starts_with(NESTED_PREFIX) {
                (name, self.translate_nested(value, TextOrigin::Error, depth + 1).into())
            } else {
                (name, FluentValue::from(value))
            });
        }
        self.format_message(id, &args)
    }
}
