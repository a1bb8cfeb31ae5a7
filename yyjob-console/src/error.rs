//! The error type of all handlers, and its mapping to HTTP status codes.

use axum::{
    extract::rejection::{BytesRejection, FormRejection, PathRejection, QueryRejection},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use yyjob_core::{Error, Fault};

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    /// The parameter or form field that the error is about.
    pub field: Option<String>,
    pub is_database_down: bool,
}

/// The body of an error response.
#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct ErrorBody {
    /// What failed, and how to correct the request.
    error: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), field: None, is_database_down: false }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn invalid_field(name: &str, problem: impl std::fmt::Display) -> Self {
        Self::invalid(format!("{}{problem}", format_field_prefix(name))).with_field(name)
    }

    pub fn with_field(self, name: &str) -> Self {
        Self { field: Some(name.into()), ..self }
    }

    /// Returns the message without the field's name, for display beside that field.
    pub fn get_problem(&self) -> &str {
        let prefix = self.field.as_deref().map(format_field_prefix).unwrap_or_default();
        self.message.strip_prefix(&prefix).unwrap_or(&self.message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

fn format_field_prefix(name: &str) -> String {
    format!("invalid parameter `{name}`: ")
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Config(_) | Error::Invalid(_) | Error::UnknownJobType(_) => {
                StatusCode::BAD_REQUEST
            }
            Error::Rejected { .. } => StatusCode::BAD_REQUEST,
            Error::TooLarge { unit: "bytes", .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Error::TooLarge { unit: "bulk actions", .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::TooLarge { .. } => StatusCode::BAD_REQUEST,
            Error::PermissionDenied(_) => StatusCode::FORBIDDEN,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Conflict(_) | Error::JobEnded { .. } => StatusCode::CONFLICT,
            Error::OutcomeUnknown { .. }
            | Error::Database {
                fault: Fault::Unreachable | Fault::Blocked | Fault::Contended,
                ..
            } => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            tracing::warn!(%error, "console request failed");
        }
        let is_database_down = error.fault() == Some(Fault::Unreachable);
        Self { is_database_down, ..Self::new(status, error.to_string()) }
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),+) => {$(
        impl From<$rejection> for ApiError {
            fn from(rejection: $rejection) -> Self {
                Self::new(rejection.status(), rejection.body_text())
            }
        }
    )+};
}

from_rejections!(BytesRejection, FormRejection, PathRejection, QueryRejection);

/// Responds with the API's JSON error body. The error is also stored in the response extensions,
/// where `render_error_response` reads it to render an HTML page.
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = axum::Json(ErrorBody { error: self.message.clone() });
        let mut response = (self.status, body).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
