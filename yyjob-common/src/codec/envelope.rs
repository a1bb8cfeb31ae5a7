//! The stored form of an encoded value: `$yyjob$KEY_ID$BASE64`.
//!
//! No JSON text starts with `$`. Other plain text that starts with `$yyjob$` is escaped, as an
//! envelope with an empty key id.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::model::KeyId;

const PREFIX: &str = "$yyjob$";
const SEPARATOR: char = '$';

/// The content of a column that holds job data.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Content<'a> {
    Plain(&'a str),
    Encoded { key_id: KeyId, bytes: Vec<u8> },
}

pub(super) fn format_envelope(key_id: &KeyId, bytes: &[u8]) -> String {
    let mut text = format!("{PREFIX}{key_id}{SEPARATOR}");
    STANDARD.encode_string(bytes, &mut text);
    text
}

pub(super) fn escape_plain_text(text: &str) -> Cow<'_, str> {
    if text.starts_with(PREFIX) { format!("{PREFIX}{SEPARATOR}{text}").into() } else { text.into() }
}

/// Reverses [`format_envelope`] and [`escape_plain_text`]. A malformed envelope is plain text,
/// because release 0.1 does not escape.
pub(super) fn parse_content(stored: &str) -> Content<'_> {
    match stored.strip_prefix(PREFIX).and_then(|text| text.split_once(SEPARATOR)) {
        None => Content::Plain(stored),
        Some(("", escaped)) if escaped.starts_with(PREFIX) => Content::Plain(escaped),
        Some((key_id, base64)) => match (KeyId::new(key_id), STANDARD.decode(base64)) {
            (Ok(key_id), Ok(bytes)) => Content::Encoded { key_id, bytes },
            _ => Content::Plain(stored),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_is_never_parsed_as_an_envelope() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..6))
                .filter_map(|_| random.choice([PREFIX, "$", "k1", "k1$", "AAAA", "订"]))
                .collect();
            assert_eq!(parse_content(&escape_plain_text(&text)), Content::Plain(&text));
        }
    }

    #[test]
    fn envelope_has_the_stored_format() -> crate::Result<()> {
        let key_id = KeyId::new("k1")?;
        assert_eq!(format_envelope(&key_id, &[0, 255]), "$yyjob$k1$AP8=");
        let expected = Content::Encoded { key_id, bytes: vec![0, 255] };
        assert_eq!(parse_content("$yyjob$k1$AP8="), expected);
        Ok(())
    }
}
