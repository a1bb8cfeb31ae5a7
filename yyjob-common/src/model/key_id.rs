//! The id of a codec's key.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MAX_KEY_ID_CHARS: usize = 64;

/// Names the key or format that decodes a stored value. It is stored as plain text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId(Arc<str>);

impl KeyId {
    /// Fails unless `id` has 1 to 64 ASCII letters, digits, `-`, `_`, `.` and `@`.
    pub fn new(id: impl AsRef<str>) -> Result<Self> {
        let id = id.as_ref();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
        if !(1..=MAX_KEY_ID_CHARS).contains(&id.len()) || !id.chars().all(is_allowed) {
            return Err(Error::Config(format!(
                "a key id must have 1 to {MAX_KEY_ID_CHARS} ASCII letters, digits, `-`, `_`, `.` \
                 or `@`"
            )));
        }
        Ok(Self(id.into()))
    }

    /// Returns the id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Formats the text that is displayed instead of a value whose key is missing.
    pub(crate) fn format_placeholder(&self) -> String {
        format!("[unreadable without the key {self}]")
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
