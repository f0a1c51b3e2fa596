//! Reads an OTLP request's body within the limits on size, memory and time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::app::App;
use crate::pipeline::{Compression, Refusal, Reservation};

const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_BODY: Duration = Duration::from_secs(60);
const LONGEST_DRAIN: Duration = Duration::from_secs(2);
/// A stated length is believed up to here. Beyond it, a sender holds memory only for what it has sent.
const RESERVED_AHEAD: usize = 4 << 20;

pub async fn read(app: &App, mut body: Body) -> Result<(Bytes, Reservation), Refusal> {
    let outcome = timeout(LONGEST_BODY, collect(app, &mut body)).await;
    let outcome = outcome.unwrap_or_else(|_| Err(Refusal::Unfinished(format!("it took over {LONGEST_BODY:?}"))));
    if outcome.is_err() {
        discard(body).await;
    }
    outcome
}

/// Many clients read no answer until they have sent everything, and take a closed socket for an outage.
pub async fn discard(mut body: Body) {
    let _ = timeout(LONGEST_DRAIN, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

async fn collect(app: &App, body: &mut Body) -> Result<(Bytes, Reservation), Refusal> {
    let limits = &app.config.limits;
    let stated = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if stated > limits.request_bytes() {
        return Err(Refusal::TooLarge(limits.request_mb));
    }
    let mut reservation = app.intake.reserve(stated.min(RESERVED_AHEAD)).await?;
    let mut bytes = Vec::with_capacity(stated.min(RESERVED_AHEAD));
    let silent = |_| Refusal::Unfinished(format!("nothing came for {LONGEST_SILENCE:?}"));
    while let Some(frame) = timeout(LONGEST_SILENCE, body.frame()).await.map_err(silent)? {
        let Ok(data) = frame.map_err(|error| Refusal::Unfinished(error.to_string()))?.into_data() else { continue };
        if bytes.len() + data.len() > limits.request_bytes() {
            return Err(Refusal::TooLarge(limits.request_mb));
        }
        reservation.grow_to(bytes.len() + data.len())?;
        bytes.extend_from_slice(&data);
    }
    Ok((bytes.into(), reservation))
}

pub fn compression(headers: &HeaderMap, header: &str) -> Result<Compression, Refusal> {
    let name = headers.get(header).map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase());
    match name.as_deref().map(str::trim) {
        None | Some("" | "identity" | "none") => Ok(Compression::None),
        Some("gzip" | "x-gzip") => Ok(Compression::Gzip),
        Some("deflate" | "zlib") => Ok(Compression::Deflate),
        Some("zstd") => Ok(Compression::Zstd),
        Some(other) => Err(Refusal::Unsupported(format!("{header} {other:?} is not gzip, deflate or zstd"))),
    }
}
