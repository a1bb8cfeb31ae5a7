//! Raw JSON values, and the encoding of stored records.

mod finite_check;

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::KeyId;
use crate::Error;

/// A payload or an output. Holds valid JSON as text, so that numbers keep their precision.
///
/// A stored value whose key this process lacks has a [`Json::missing_key_id`].
#[derive(Clone)]
pub struct Json(Representation);

#[derive(Clone)]
enum Representation {
    Text(Arc<RawValue>),
    Undecoded(Arc<UndecodedJson>),
}

/// An encoded value whose key this process lacks.
pub(crate) struct UndecodedJson {
    key_id: KeyId,
    /// The content of the column, which a copy of the value reuses.
    pub stored_text: String,
    placeholder: Box<RawValue>,
}

impl UndecodedJson {
    pub fn new(key_id: KeyId, stored_text: String) -> Self {
        let placeholder = serde_json::value::to_raw_value(&key_id.format_placeholder());
        Self { key_id, stored_text, placeholder: placeholder.unwrap_or_default() }
    }
}

impl From<UndecodedJson> for Json {
    fn from(undecoded: UndecodedJson) -> Self {
        Self(Representation::Undecoded(Arc::new(undecoded)))
    }
}

impl Json {
    /// Serializes `value`. Fails if `value` contains a NaN or an infinity.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        let raw = serde_json::value::to_raw_value(value)?;
        // serde_json writes a non-finite float as `null`, so other text needs no second pass.
        if raw.get().contains("null") {
            value.serialize(finite_check::FiniteCheck)?;
        }
        Ok(Self(Representation::Text(raw.into())))
    }

    /// Deserializes the JSON into a `T`. Fails if the value has a [`Json::missing_key_id`].
    pub fn to<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        if let Some(key_id) = self.missing_key_id() {
            return Err(serde::de::Error::custom(format_args!(
                "the value is encoded with the key {key_id}, which this process lacks"
            )));
        }
        serde_json::from_str(self.as_str())
    }

    /// Returns the JSON text.
    pub fn as_str(&self) -> &str {
        self.as_raw().get()
    }

    /// The key that this process would need to decode the value. If there is one, the JSON text is
    /// only a placeholder string that names the key.
    pub fn missing_key_id(&self) -> Option<&KeyId> {
        self.as_undecoded().map(|undecoded| &undecoded.key_id)
    }

    /// Estimates the length of the JSON text, also if the value could not be decoded.
    pub(crate) fn estimate_bytes(&self) -> usize {
        self.as_undecoded().map_or(self.as_str(), |undecoded| &undecoded.stored_text).len()
    }

    pub(crate) fn as_undecoded(&self) -> Option<&UndecodedJson> {
        match &self.0 {
            Representation::Text(_) => None,
            Representation::Undecoded(undecoded) => Some(undecoded),
        }
    }

    fn as_raw(&self) -> &RawValue {
        match &self.0 {
            Representation::Text(raw) => raw,
            Representation::Undecoded(undecoded) => &undecoded.placeholder,
        }
    }
}

impl Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_raw().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self(Representation::Text(raw.into())))
    }
}

/// The JSON value `null`.
impl Default for Json {
    fn default() -> Self {
        Self(Representation::Text(RawValue::NULL.to_owned().into()))
    }
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        serde_json::from_str(text).map_err(|error| {
            let is_plain_text = !text.trim_start().starts_with(['{', '[', '"']);
            let hint = if is_plain_text { "; put plain text in double quotes" } else { "" };
            Error::Invalid(format!("not valid JSON: {error}{hint}"))
        })
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
            && self.as_undecoded().map(|undecoded| &undecoded.stored_text)
                == other.as_undecoded().map(|undecoded| &undecoded.stored_text)
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Serializes a stored record. Cannot fail, because JSON can represent every record type.
pub(crate) fn encode<T: Serialize + ?Sized>(record: &T) -> String {
    serde_json::to_string(record).unwrap_or_default()
}

/// Serializes `record`, or returns `None` if it equals its default, which keeps most rows small.
pub(crate) fn encode_unless_default<T: Serialize + Default + PartialEq>(
    record: &T,
) -> Option<String> {
    (!is_default(record)).then(|| encode(record))
}

pub(crate) fn decode_or_default<T>(text: Option<&str>) -> serde_json::Result<T>
where
    T: serde::de::DeserializeOwned + Default,
{
    text.map_or_else(|| Ok(T::default()), serde_json::from_str)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
