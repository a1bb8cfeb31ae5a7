//! Reads a response body, and decodes it by its headers.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use reqwest::{
    ClientBuilder, Response,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue},
};

use crate::{Json, http::describe_error};

/// Leaves gzip to [`Body::read`], because reqwest silently drops all members after the first.
pub(super) fn create_client_builder() -> ClientBuilder {
    let headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip, br"))]);
    ClientBuilder::new().no_gzip().default_headers(headers)
}

/// Why a body could not be converted to an output.
pub(super) struct BodyError {
    /// Completes the sentence "the response …". Contains no text from the server.
    pub problem: String,
    pub detail: String,
}

impl BodyError {
    fn new(problem: impl Into<String>, detail: impl ToString) -> Self {
        Self { problem: problem.into(), detail: detail.to_string() }
    }
}

/// A decompressed response body.
pub(super) struct Body {
    bytes: Vec<u8>,
    max_bytes: usize,
    /// The `Content-Type` header in lowercase, or the empty string.
    content_type: String,
}

impl Body {
    /// Stops reading once the decompressed size exceeds `max_bytes`.
    pub async fn read(mut response: Response, max_bytes: usize) -> Result<Self, BodyError> {
        let get_header = |name| {
            let value = response.headers().get(name).map(|value| value.as_bytes());
            String::from_utf8_lossy(value.unwrap_or_default()).trim().to_ascii_lowercase()
        };
        let content_type = get_header(CONTENT_TYPE);
        // reqwest removes this header if it decompresses the body.
        let content_encoding = get_header(CONTENT_ENCODING);
        let to_body_error = |error| BodyError::new("could not be read", describe_error(error));
        let mut bytes = Vec::new();
        while bytes.len() <= max_bytes
            && let Some(chunk) = response.chunk().await.map_err(to_body_error)?
        {
            bytes.extend_from_slice(&chunk);
        }
        match &*content_encoding {
            "" | "identity" => {}
            _ if bytes.is_empty() || bytes.len() > max_bytes => {}
            "gzip" | "x-gzip" => {
                let compressed = std::mem::take(&mut bytes);
                let mut decoder =
                    MultiGzDecoder::new(&compressed[..]).take((max_bytes as u64).saturating_add(1));
                decoder
                    .read_to_end(&mut bytes)
                    .map_err(|error| BodyError::new("could not be read", error))?;
            }
            _ => {
                return Err(BodyError::new(
                    "has an unsupported content encoding",
                    content_encoding,
                ));
            }
        }
        Ok(Self { bytes, max_bytes, content_type })
    }

    pub fn is_truncated(&self) -> bool {
        self.bytes.len() > self.max_bytes
    }

    /// Returns JSON unchanged, other text as a JSON string, and `None` for a blank body.
    pub fn parse_output(&self) -> Result<Option<Json>, BodyError> {
        if self.bytes.is_empty() {
            return Ok(None);
        }
        let text = self.decode_strictly()?;
        if text.trim().is_empty() {
            return Ok(None);
        }
        let looks_like_json = text.trim_start().starts_with(['{', '[']);
        let output = match serde_json::from_str(&text) {
            // Servers often label JSON as text, so truncation is detected under any media type.
            Err(error) if self.has_json_media_type() || (looks_like_json && error.is_eof()) => {
                Err(error)
            }
            Err(_) => Json::of(&text),
            Ok(json) => Ok(json),
        };
        output.map(Some).map_err(|error| BodyError::new("is not valid JSON", error))
    }

    /// Decodes the body for an error message, with U+FFFD for each invalid sequence.
    pub fn decode_lossy(&self) -> String {
        self.find_declared_encoding().unwrap_or(UTF_8).decode(&self.bytes).0.into_owned()
    }

    fn decode_strictly(&self) -> Result<String, BodyError> {
        // `decode` lets a byte order mark override the declared charset.
        let (text, encoding, has_errors) = self.find_declared_encoding()?.decode(&self.bytes);
        if has_errors {
            let problem = format!("is not valid {}", encoding.name());
            return Err(BodyError::new(problem, "check the charset in its `Content-Type` header"));
        }
        Ok(text.into_owned())
    }

    fn find_declared_encoding(&self) -> Result<&'static Encoding, BodyError> {
        let mut parameters = self.content_type.split(';').filter_map(|part| part.split_once('='));
        let Some((_, value)) = parameters.find(|(name, _)| name.trim() == "charset") else {
            return Ok(UTF_8);
        };
        let label = value.trim().trim_matches('"');
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| BodyError::new("has an unknown charset", label))
    }

    fn has_json_media_type(&self) -> bool {
        let media_type = self.content_type.split(';').next().unwrap_or_default().trim();
        media_type.ends_with("/json") || media_type.ends_with("+json")
    }
}
