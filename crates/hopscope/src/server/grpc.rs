//! OTLP over gRPC. Its three calls are unary, so they share HTTP's reading of the body, and with it the
//! limit on memory, which a gRPC library would apply only after buffering a whole message.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::{Buf, Bytes};
use hopscope_ingest::{Encoding, Signal};
use hopscope_model::Origin;
use http_body_util::{BodyExt, Full};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{body, otlp_http};
use crate::access::Ingester;
use crate::api::ApiError;
use crate::app::App;
use crate::pipeline::{self, Compression, Payload, Receipt, Refusal};
use crate::project::Project;

const GRPC: &str = "application/grpc";
const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const SERVICES: [(&str, Option<Signal>); 3] = [
    ("trace.v1.TraceService", Some(Signal::Traces)),
    ("logs.v1.LogsService", Some(Signal::Logs)),
    ("metrics.v1.MetricsService", None),
];

pub fn router() -> Router<Arc<App>> {
    SERVICES.into_iter().fold(Router::new(), |router, (service, signal)| {
        let handler = move |State(app): State<Arc<App>>, Ingester(project): Ingester, request: Request| async move {
            let (head, body) = request.into_parts();
            export(&app, &project, signal, &head.headers, body).await.map(reply).map_err(|refusal| {
                project.count_rejection(refusal.reason(), 1, &refusal.to_string());
                ApiError::new(otlp_http::http_status(&refusal), refusal)
            })
        };
        router.route(&format!("/opentelemetry.proto.collector.{service}/Export"), post(handler))
    })
}

async fn export(
    app: &Arc<App>,
    project: &Arc<Project>,
    signal: Option<Signal>,
    headers: &HeaderMap,
    body: Body,
) -> Result<Receipt, Refusal> {
    let Some(signal) = signal else {
        body::discard(body).await;
        return Ok(Receipt::default());
    };
    let (mut body, reservation) = body::read(app, body).await?;
    let compressed = match (body.try_get_u8(), body.try_get_u32()) {
        (Ok(flag), Ok(length)) if length as usize == body.len() => flag != 0,
        _ => return Err(Refusal::Undecodable("the body is not one whole gRPC message".into())),
    };
    let compression = if compressed { body::compression(headers, "grpc-encoding")? } else { Compression::None };
    let payload =
        Payload { signal, encoding: Encoding::Protobuf, compression, origin: Origin::Live, body, reservation };
    pipeline::ingest(app, project, payload).await
}

fn reply(receipt: Receipt) -> Response {
    let message = otlp_http::protobuf_receipt(receipt);
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let trailers = HeaderMap::from_iter([(GRPC_STATUS, HeaderValue::from(0))]);
    let body = Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok::<_, Infallible>(trailers)) });
    ([("content-type", GRPC), ("grpc-accept-encoding", "gzip,deflate,zstd")], Body::new(body)).into_response()
}

pub fn is_call(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(GRPC.as_bytes()))
}

/// Gives a gRPC caller any error, the guard's included, in its own protocol.
pub fn errors_as_status(response: Response) -> Response {
    if response.status().is_success() {
        return response;
    }
    let message = response.extensions().get::<ApiError>().map_or("", |error| &error.message);
    let message = utf8_percent_encode(message, ESCAPED).to_string();
    let headers = [(CONTENT_TYPE, GRPC.to_owned()), (GRPC_STATUS, code(response.status()).to_string())];
    (headers, [("grpc-message", message)]).into_response()
}

/// The gRPC status code that stands for an HTTP error.
pub fn code(status: StatusCode) -> i32 {
    match status {
        StatusCode::BAD_REQUEST => 3,
        StatusCode::FORBIDDEN => 7,
        StatusCode::PAYLOAD_TOO_LARGE => 8,
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::UNSUPPORTED_MEDIA_TYPE => 12,
        StatusCode::UNAUTHORIZED => 16,
        _ => 14,
    }
}
