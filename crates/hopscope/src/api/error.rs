//! Errors as the API gives them: the right status, and `{error}`.

use std::fmt::Display;

use axum::body::to_bytes;
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use hopscope_ingest::ArchiveError;
use hopscope_model::filter::FilterError;
use hopscope_store::StoreError;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    range: Option<[usize; 2]>,
}

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    error: String,
    /// For a mistake in a filter, its first character and the one after its last.
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<[usize; 2]>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), range: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(message: impl Display) -> Self {
        tracing::error!("a request failed: {message:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{message:#}"))
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Invalid(_) => Self::invalid(error),
            StoreError::Unavailable(_) | StoreError::Refused(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            StoreError::Damaged(_) => Self::internal(error),
        }
    }
}

impl From<ArchiveError> for ApiError {
    fn from(error: ArchiveError) -> Self {
        crate::project::store_error(error).into()
    }
}

impl From<FilterError> for ApiError {
    fn from(error: FilterError) -> Self {
        Self { range: Some([error.range.start, error.range.end]), ..Self::invalid(error) }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = Json(ErrorBody { error: self.message.clone(), range: self.range });
        let extra = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, HeaderValue::from(1))]),
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            _ => None,
        };
        (self.status, extra, Extension(self), body).into_response()
    }
}

/// Axum words its own refusals, of a bad query string or body, as plain text.
pub async fn errors_as_json(response: Response) -> Response {
    let is_plain = response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if !response.status().is_client_error() || !is_plain {
        return response;
    }
    let (head, body) = response.into_parts();
    let text = to_bytes(body, 1 << 16).await.unwrap_or_default();
    let message = if text.is_empty() {
        head.status.canonical_reason().unwrap_or_default().to_lowercase().into()
    } else {
        String::from_utf8_lossy(&text)
    };
    let status = if head.status == StatusCode::UNPROCESSABLE_ENTITY { StatusCode::BAD_REQUEST } else { head.status };
    (head.headers.get(ALLOW).map(|methods| [(ALLOW, methods.clone())]), ApiError::new(status, message)).into_response()
}
