//! Embedded static assets, and the index page.

use std::sync::LazyLock;

use axum::{
    http::header,
    response::{Html, IntoResponse},
};
use sha2::{Digest, Sha256};

use crate::{
    error::{ApiError, Result},
    extract::{NamePath, PathParams},
};

struct Asset {
    name: &'static str,
    content_type: &'static str,
    content: &'static str,
}

const ASSETS: [Asset; 3] = [
    Asset {
        name: "console.css",
        content_type: "text/css; charset=utf-8",
        content: concat!(
            include_str!("../../assets/base.css"),
            include_str!("../../assets/pages.css")
        ),
    },
    Asset {
        name: "console.js",
        content_type: "text/javascript; charset=utf-8",
        content: include_str!("../../assets/console.js"),
    },
    Asset {
        name: "icon.svg",
        content_type: "image/svg+xml",
        content: include_str!("../../assets/icon.svg"),
    },
];

/// Content hash in asset URLs, which invalidates browser caches when an asset changes.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut digest = Sha256::new();
    for asset in ASSETS {
        digest.update(asset.content);
    }
    hex::encode(digest.finalize()).chars().take(10).collect()
});

pub async fn serve_asset(
    PathParams(NamePath { name }): PathParams<NamePath>,
) -> Result<impl IntoResponse> {
    let asset = ASSETS.into_iter().find(|asset| asset.name == name);
    let Asset { content_type, content, .. } =
        asset.ok_or_else(|| ApiError::not_found(format!("asset {name:?} not found")))?;
    Ok(([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "max-age=86400")], content))
}

const INDEX_SCRIPT: &str =
    r#"location.replace(location.href.replace(/\/?([?#].*)?$/, "/console/jobListPage"))"#;
/// Content security policy that allows only `INDEX_SCRIPT`, by its hash.
const INDEX_POLICY: &str = "default-src 'none'; \
    script-src 'sha256-nwqCo3Ldfx/Op5KVIpJDFNqpkWgMOBHmAWGWDJm10XY='; frame-ancestors 'none'";

/// Redirects from the mount prefix to the job list in JavaScript. An HTTP redirect cannot: behind a
/// proxy, only the browser knows the prefix and whether it has a trailing slash.
pub async fn serve_index() -> impl IntoResponse {
    let page = format!(
        "<!doctype html><title>yyjob</title><script>{INDEX_SCRIPT}</script>\
         <noscript>The job list is at console/jobListPage under this address.</noscript>"
    );
    ([(header::CONTENT_SECURITY_POLICY, INDEX_POLICY)], Html(page))
}
