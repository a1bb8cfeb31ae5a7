//! Protection against cross-site request forgery.

use axum::http::{HeaderMap, StatusCode};

use crate::error::{ApiError, Result};

/// Header that `console.js` adds to form submissions.
pub const SCRIPT_HEADER: &str = "x-yyjob-console";

pub fn check_origin(headers: &HeaderMap) -> Result<()> {
    let get_header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_same_origin = match (get_header("sec-fetch-site"), get_header("origin")) {
        (Some(site), _) => site == "same-origin" || site == "none",
        // Browsers send `Origin` with every unsafe method, so this client is not a browser.
        (None, None) => true,
        // Over plain HTTP, browsers omit `Sec-Fetch-Site`, and a proxy may rewrite `Host`.
        // `SCRIPT_HEADER` then proves the origin: CORS blocks it on cross-origin requests.
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            headers.contains_key(SCRIPT_HEADER) || host.is_some() && host == get_header("host")
        }
    };
    if is_same_origin {
        return Ok(());
    }
    Err(ApiError::new(StatusCode::FORBIDDEN, "cross-origin write request rejected"))
}
