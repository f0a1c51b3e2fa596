//! Serves the dashboard from the binary.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderValue, Method, Uri};
use axum::response::{IntoResponse, Response};

use crate::api::ApiError;

#[derive(rust_embed::Embed)]
#[folder = "ui-bundle"]
struct Bundle;

/// Styles may be inline because charts and virtual lists set them. Images may be data, never remote.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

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

pub async fn security_headers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_SECURITY_POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
