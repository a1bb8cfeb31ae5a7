//! JSON request bodies.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, de::Error as _};
use yyjob_core::{Json, config::parse_duration};

use crate::{
    error::{ApiError, Result},
    query_params::parse_time,
    state::AppState,
};

/// A request body, parsed as JSON regardless of `Content-Type`, so that plain `curl -d` works.
pub struct JsonBody(Bytes);

impl FromRequest<std::sync::Arc<AppState>> for JsonBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &std::sync::Arc<AppState>) -> Result<Self> {
        Ok(Self(Bytes::from_request(request, app).await?))
    }
}

impl JsonBody {
    fn as_trimmed_bytes(&self) -> &[u8] {
        // Windows editors may prefix a file with a byte order mark.
        self.0.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&self.0).trim_ascii_end()
    }

    pub fn is_array(&self) -> bool {
        self.as_trimmed_bytes().trim_ascii_start().starts_with(b"[")
    }

    /// Parses any JSON value. An empty body yields `T::default()`.
    pub fn parse_value<'a, T: Deserialize<'a> + Default>(&'a self) -> Result<T> {
        if self.as_trimmed_bytes().is_empty() {
            Ok(T::default())
        } else {
            parse_json(self.as_trimmed_bytes())
        }
    }

    /// Parses a JSON object. An empty body is treated as `{}`.
    pub fn parse_object<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        match self.as_trimmed_bytes() {
            [] => parse_json(b"{}"),
            // serde would map array elements to struct fields by position.
            _ if self.is_array() => Err(ApiError::invalid("request body must be a JSON object")),
            text => parse_json(text),
        }
    }
}

fn parse_json<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T> {
    let build_syntax_error = |error: &serde_json::Error| {
        ApiError::invalid(format!("request body is not valid JSON: {error}"))
    };
    let mut deserializer = serde_json::Deserializer::from_slice(text);
    let value = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let (path, cause) = (error.path(), error.inner());
        if !cause.is_data() {
            build_syntax_error(cause)
        } else if path.iter().next().is_none() {
            ApiError::invalid(format!("request body does not match the expected schema: {cause}"))
        } else {
            ApiError::invalid(format!("invalid field `{path}`: {cause}"))
        }
    })?;
    deserializer.end().map_err(|error| build_syntax_error(&error))?;
    Ok(value)
}

/// Deserializes an RFC 3339 time, with an error that shows the format.
pub fn deserialize_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<DateTime<Utc>>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.map(|text| parse_time(&text).map_err(D::Error::custom)).transpose()
}

/// Deserializes a duration in the config syntax, such as `90s`.
pub fn deserialize_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.map(|text| parse_duration(&text).map_err(D::Error::custom)).transpose()
}

/// Distinguishes an explicit `null` (`Some`) from an absent field (`None`).
pub fn deserialize_present<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}
