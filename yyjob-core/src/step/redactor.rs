//! Replaces the config's secrets in errors, logs and displayed outputs.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet};

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::Json;

pub(super) const MASK: &str = "***";
/// Shorter values occur in unrelated text too often to be redacted everywhere.
pub(super) const MIN_SECRET_BYTES: usize = 8;

/// Replaces secrets with [`MASK`].
pub(crate) struct Redactor {
    /// Sorted longest first, so that a secret that contains another is replaced in full.
    secrets: Vec<String>,
}

impl Redactor {
    /// Also matches each of `secrets` as it appears in a JSON string or a URL.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut forms = Vec::new();
        for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
            let quoted = Value::from(secret).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            forms.extend([secret.to_owned(), escaped.to_owned(), escaped.replace('/', "\\/")]);
            let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            forms.extend([encoded.replace('+', "%20"), encoded.replace("%2F", "/"), encoded]);
        }
        forms.sort_by_cached_key(|form| (Reverse(form.len()), form.clone()));
        forms.dedup();
        Self { secrets: forms }
    }

    /// Redacts `values`, those of the environment variables that a config references.
    pub fn from_secret_values(values: &BTreeSet<String>) -> Self {
        Self::new(values.iter().map(String::as_str).filter(|value| value.len() >= MIN_SECRET_BYTES))
    }

    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut redacted = Cow::Borrowed(text);
        for secret in &self.secrets {
            if redacted.contains(secret) {
                redacted = redacted.replace(secret, MASK).into();
            }
        }
        redacted
    }

    /// Returns the length of the longest suffix of `text` that a secret starts with. A stream must
    /// buffer that suffix, because its next chunk may complete the secret.
    pub fn measure_partial_secret(&self, text: &str) -> usize {
        let text = text.as_bytes();
        let measure_overlap = |secret: &String| {
            (1..secret.len()).rev().find(|&length| text.ends_with(&secret.as_bytes()[..length]))
        };
        self.secrets.iter().filter_map(measure_overlap).max().unwrap_or(0)
    }

    /// Returns a redacted copy of `json`, or `None` if `json` contains no secret. A number that
    /// contains a secret becomes a string.
    pub fn redact_json(&self, json: &Json) -> Option<Json> {
        let text = json.as_str();
        let contains_secret = |text: &str| self.secrets.iter().any(|secret| text.contains(secret));
        if self.secrets.is_empty() || !(text.contains('\\') || contains_secret(text)) {
            return None;
        }
        match self.redact_scalars(text) {
            Some(redacted) if !contains_secret(&redacted) => {
                (redacted != text).then(|| redacted.parse().unwrap_or_default())
            }
            // The secret is itself JSON, and spans several scalars.
            _ => Json::of(&self.redact_text(text)).ok(),
        }
    }

    /// Redacts each key, string and number of the JSON `text` after unescaping it. Works on the
    /// text, because a `Value` would reorder keys and round numbers.
    fn redact_scalars(&self, mut text: &str) -> Option<String> {
        let mut redacted = String::new();
        while let Some(start) = text.find(|c: char| !"{}[],: \t\r\n".contains(c)) {
            let mut stream = Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
            stream.next()?.ok()?;
            let end = start + stream.byte_offset();
            let scalar = &text[start..end];
            let unescaped = serde_json::from_str::<String>(scalar).ok();
            redacted.push_str(&text[..start]);
            match self.redact_text(unescaped.as_deref().unwrap_or(scalar)) {
                Cow::Borrowed(_) => redacted.push_str(scalar),
                Cow::Owned(value) => redacted.push_str(&Value::from(value).to_string()),
            }
            text = &text[end..];
        }
        Some(redacted + text)
    }
}

#[cfg(test)]
mod tests {
    use super::Redactor;

    #[test]
    fn redacted_json_stays_valid_and_keeps_other_values() {
        let redactor = Redactor::new(["10023456", "a/b+secret", r#"{"key":"value"}"#]);
        for (json, expected) in [
            (r#"{"z":10023456, "a":[1.10,null]}"#, Some(r#"{"z":"***", "a":[1.10,null]}"#)),
            (r#"{"a\/b\u002Bsecret":"x a/b+secret"}"#, Some(r#"{"***":"x ***"}"#)),
            (r#""?a=a%2Fb%2Bsecret&b=a/b%2Bsecret""#, Some(r#""?a=***&b=***""#)),
            (r#"[{"key":"value"}]"#, Some(r#""[***]""#)),
            (r#"["no\nsecret",1e999]"#, None),
        ] {
            let redacted = redactor.redact_json(&json.parse().unwrap());
            assert_eq!(redacted.as_ref().map(|json| json.as_str()), expected);
        }
    }

    #[test]
    fn partial_secret_at_end_of_text_is_measured() {
        let redactor = Redactor::new(["订单-secret"]);
        assert_eq!(redactor.measure_partial_secret("key 订单-s"), "订单-s".len());
        assert_eq!(redactor.measure_partial_secret("key 订单\n"), 0);
    }
}
