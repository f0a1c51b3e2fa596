//! Serves the dashboard from the binary.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, Method, Uri};
use axum::response::{IntoResponse, Response};

use crate::api::ApiError;

#[derive(rust_embed::Embed)]
#[folder = "ui-bundle"]
struct Bundle;

/// Styles may be inline because charts and virtual lists set them. Images may be data, never remote.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

static SECURITY_HEADERS: [(HeaderName, HeaderValue); 4] = [
    header("content-security-policy", CONTENT_SECURITY_POLICY),
    header("x-content-type-options", "nosniff"),
    header("referrer-policy", "no-referrer"),
    header("cross-origin-resource-policy", "same-origin"),
];

const fn header(name: &'static str, value: &'static str) -> (HeaderName, HeaderValue) {
    (HeaderName::from_static(name), HeaderValue::from_static(value))
}

/// Whether a path belongs to the dashboard, whose files hold no data.
pub fn is_ui_path(path: &str) -> bool {
    let first = path.split('/').nth(1).unwrap_or_default();
    !["api", "v1", "mcp", "metrics"].contains(&first) && !first.starts_with("opentelemetry.")
}

pub async fn serve(method: Method, uri: Uri) -> Result<Response, ApiError> {
    let not_found = || ApiError::not_found(format!("no route for {method} {}", uri.path()));
    if !matches!(method, Method::GET | Method::HEAD) || !is_ui_path(uri.path()) {
        return Err(not_found());
    }
    let path = uri.path().trim_start_matches('/');
    // Assets have their hash in their name. Any other path is a page, which the dashboard routes itself.
    let (file, caching) = if path.starts_with("assets/") {
        (Bundle::get(path), "public, max-age=31536000, immutable")
    } else {
        (Bundle::get(path).or_else(|| Bundle::get("index.html")), "no-cache")
    };
    let file = file.ok_or_else(not_found)?;
    Ok(([(CONTENT_TYPE, file.metadata.mimetype()), (CACHE_CONTROL, caching)], file.data.clone()).into_response())
}

pub fn security_headers(mut response: Response) -> Response {
    for (name, value) in &SECURITY_HEADERS {
        response.headers_mut().insert(name, value.clone());
    }
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
