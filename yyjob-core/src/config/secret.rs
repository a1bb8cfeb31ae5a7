//! Config values that can reference environment variables and are redacted in all output.

use std::{env, fmt};

use url::Url;

use super::{ConfigError, error::SourceLocation};

/// A template in which each `${env:NAME}` is replaced with the environment variable `NAME`.
///
/// Create one from a string with `into`. `Debug` and `Display` print `<secret>`, even if the
/// template references no variable.
#[derive(Clone)]
pub struct Secret {
    pub(super) template: String,
    pub(super) location: SourceLocation,
}

enum Segment<'a> {
    Literal(&'a str),
    Variable(&'a str),
}

impl Secret {
    /// Substitutes the current values of the environment variables. The result is not redacted.
    ///
    /// # Errors
    ///
    /// Fails if a `${env:NAME}` is malformed, or its variable is unset, empty or not Unicode.
    pub fn resolve(&self) -> Result<String, ConfigError> {
        self.resolve_with(|name| env::var(name).ok())
    }

    /// Resolves the template and parses the result as an `http:` or `https:` URL.
    #[cfg(feature = "http")]
    pub(crate) fn resolve_http_url(&self) -> Result<Url, ConfigError> {
        self.parse_as_url(&self.resolve()?, HTTP_SCHEMES)
    }

    /// Resolves the template and parses the result as an `smtp:` or `smtps:` URL.
    #[cfg(feature = "email")]
    pub(crate) fn resolve_smtp_url(&self) -> Result<Url, ConfigError> {
        self.parse_as_url(&self.resolve()?, SMTP_SCHEMES)
    }

    pub(super) fn resolve_with(
        &self,
        read_variable: impl Fn(&str) -> Option<String>,
    ) -> Result<String, ConfigError> {
        let mut resolved = String::new();
        for segment in self.parse_segments()? {
            match segment {
                Segment::Literal(text) => resolved.push_str(text),
                Segment::Variable(name) => {
                    let Some(value) = read_variable(name).filter(|value| !value.is_empty()) else {
                        return Err(self.location.to_error(format!(
                            "environment variable `{name}` is unset, empty or not valid Unicode; \
                             set it before starting the process"
                        )));
                    };
                    resolved.push_str(&value);
                }
            }
        }
        Ok(resolved)
    }

    /// Returns the names of the referenced variables. Fails if a reference is malformed.
    pub(super) fn parse_variable_names(&self) -> Result<Vec<&str>, ConfigError> {
        let names = self.parse_segments()?.into_iter().filter_map(|segment| match segment {
            Segment::Variable(name) => Some(name),
            Segment::Literal(_) => None,
        });
        Ok(names.collect())
    }

    /// Validates a literal URL. A URL that references variables is validated when it is resolved.
    pub(super) fn validate_url(&self, schemes: UrlSchemes) -> Result<(), ConfigError> {
        if self.parse_variable_names()?.is_empty() {
            self.parse_as_url(&self.template, schemes)?;
        }
        Ok(())
    }

    fn parse_as_url(&self, text: &str, schemes: UrlSchemes) -> Result<Url, ConfigError> {
        parse_url("url", text, schemes).map_err(|message| self.location.to_error(message))
    }

    fn parse_segments(&self) -> Result<Vec<Segment<'_>>, ConfigError> {
        let mut segments = Vec::new();
        let mut remainder = self.template.as_str();
        while let Some((literal, reference)) = remainder.split_once("${") {
            let (name, suffix) = reference
                .strip_prefix("env:")
                .and_then(|reference| reference.split_once('}'))
                .filter(|(name, _)| is_variable_name(name))
                .ok_or_else(|| {
                    self.location.to_error(
                        "malformed variable reference after `${`; expected `${env:NAME}`, \
                         with only letters, digits and `_` in NAME",
                    )
                })?;
            segments.extend([Segment::Literal(literal), Segment::Variable(name)]);
            remainder = suffix;
        }
        segments.push(Segment::Literal(remainder));
        Ok(segments)
    }
}

pub(super) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The plaintext and TLS URL schemes of one protocol.
#[derive(Clone, Copy)]
pub(super) struct UrlSchemes {
    plain: &'static str,
    tls: &'static str,
}

pub(super) const HTTP_SCHEMES: UrlSchemes = UrlSchemes { plain: "http", tls: "https" };
pub(super) const SMTP_SCHEMES: UrlSchemes = UrlSchemes { plain: "smtp", tls: "smtps" };

/// Parses `text` as a URL with a host. The error omits `text`, which often contains a token.
pub(super) fn parse_url(label: &str, text: &str, schemes: UrlSchemes) -> Result<Url, String> {
    let UrlSchemes { plain, tls } = schemes;
    let cause = match Url::parse(text) {
        Ok(url) if [plain, tls].contains(&url.scheme()) && url.has_host() => return Ok(url),
        Ok(_) => "unsupported scheme or missing host".into(),
        Err(error) => error.to_string(),
    };
    Err(format!("`{label}` is not a valid URL ({cause}); expected {tls}://host or {plain}://host"))
}

impl From<String> for Secret {
    #[track_caller]
    fn from(template: String) -> Self {
        Self { template, location: SourceLocation::from_caller() }
    }
}

impl From<&str> for Secret {
    #[track_caller]
    fn from(template: &str) -> Self {
        Self::from(template.to_owned())
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.template == other.template
    }
}

impl Eq for Secret {}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
