//! Opening a run takes memory in proportion to its spans, so only a few are opened at once.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use http_body_util::BodyExt;

use crate::api::{ApiError, ReadTurn};
use crate::app::App;

const OPENING_PATHS: [&str; 2] = ["/api/runs/", "/api/diff"];
/// A larger answer keeps its turn until it has been sent.
const SMALL_ANSWER: u64 = 4 << 20;

pub async fn open_in_turn(app: &App, request: Request, next: Next) -> Result<Response, ApiError> {
    let path = request.uri().path();
    // An agent waits for its brake, which opens nothing.
    let opens = OPENING_PATHS.iter().any(|start| path.starts_with(start)) && !path.ends_with("/brake");
    if !opens || !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Ok(next.run(request).await);
    }
    let turn = ReadTurn::take(app).await?;
    // The work goes on if the client hangs up, so the turn must too. Nor may a body that never comes hold it.
    let answering = tokio::spawn(async move { (next.run(request.map(|_| Body::empty())).await, turn) });
    let (response, turn) = answering.await.map_err(ApiError::internal)?;
    Ok(response.map(|body| if body.size_hint().lower() > SMALL_ANSWER { holding(body, turn) } else { body }))
}

/// The connection takes a frame at once and sends it at the client's pace, so the turn goes with the bytes.
fn holding(body: Body, turn: ReadTurn) -> Body {
    let turn = Arc::new(turn);
    Body::new(
        body.map_frame(move |frame| frame.map_data(|bytes| Bytes::from_owner(Held { bytes, _turn: turn.clone() }))),
    )
}

struct Held {
    bytes: Bytes,
    _turn: Arc<ReadTurn>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
