//! OTLP over HTTP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use hopscope_ingest::{Encoding, Signal};
use hopscope_model::Origin;
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;
use serde_json::json;

use super::body;
use crate::access::Ingester;
use crate::app::App;
use crate::pipeline::{self, Payload, Receipt, Refusal};
use crate::project::Project;

/// With the value `import`, marks a request as history.
pub const ORIGIN_HEADER: &str = "x-hopscope-origin";
const PROTOBUF: &str = "application/x-protobuf";
/// The second is where the Langfuse SDK posts.
const PREFIXES: [&str; 2] = ["", "/api/public/otel"];

pub fn router() -> Router<Arc<App>> {
    let mut router = Router::new();
    for prefix in PREFIXES {
        for (name, signal) in [("traces", Some(Signal::Traces)), ("logs", Some(Signal::Logs)), ("metrics", None)] {
            let handler = move |State(app): State<Arc<App>>, Ingester(project): Ingester, request: Request| async move {
                let (head, body) = request.into_parts();
                export(&app, &project, signal, &head.headers, body).await
            };
            router = router.route(&format!("{prefix}/v1/{name}"), post(handler));
        }
    }
    router
}

async fn export(
    app: &Arc<App>,
    project: &Arc<Project>,
    signal: Option<Signal>,
    headers: &HeaderMap,
    body: Body,
) -> Response {
    let encoding = encoding(headers);
    let outcome = async {
        let Some(signal) = signal else {
            body::discard(body).await;
            return Ok(Receipt::default());
        };
        let (body, reservation) = body::read(app, body).await?;
        let compression = body::compression(headers, "content-encoding")?;
        let is_import = headers.get(ORIGIN_HEADER).is_some_and(|origin| origin == "import");
        let origin = if is_import { Origin::Import } else { Origin::Live };
        let payload = Payload { signal, encoding: encoding.clone()?, compression, origin, body, reservation };
        pipeline::ingest(app, project, payload).await
    };
    let outcome = outcome.await;
    let as_protobuf = matches!(encoding, Ok(Encoding::Protobuf));
    match outcome {
        Ok(receipt) if as_protobuf => ([(CONTENT_TYPE, PROTOBUF)], protobuf_receipt(receipt)).into_response(),
        Ok(receipt) if receipt.message.is_empty() => Json(json!({})).into_response(),
        Ok(Receipt { rejected, message }) => {
            let count = if matches!(signal, Some(Signal::Logs)) { "rejectedLogRecords" } else { "rejectedSpans" };
            Json(json!({"partialSuccess": {count: rejected.to_string(), "errorMessage": message}})).into_response()
        }
        Err(refusal) => {
            project.count_rejection(refusal.reason(), 1, &refusal.to_string());
            refuse(&refusal, as_protobuf)
        }
    }
}

fn encoding(headers: &HeaderMap) -> Result<Encoding, Refusal> {
    let stated = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match stated.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        PROTOBUF | "application/protobuf" => Ok(Encoding::Protobuf),
        "application/json" => Ok(Encoding::Json),
        _ => Err(Refusal::Unsupported(format!("content-type {stated:?} is not {PROTOBUF} or application/json"))),
    }
}

/// The replies for traces, logs and metrics are the same on the wire.
pub fn protobuf_receipt(receipt: Receipt) -> Vec<u8> {
    let partial = ExportTracePartialSuccess { rejected_spans: receipt.rejected as i64, error_message: receipt.message };
    let partial_success = Some(partial).filter(|partial| !partial.error_message.is_empty());
    ExportTraceServiceResponse { partial_success }.encode_to_vec()
}

/// `google.rpc.Status`.
#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

/// 503 is the one answer that every exporter retries, so all that may pass gets it.
pub fn http_status(refusal: &Refusal) -> StatusCode {
    match refusal {
        Refusal::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Refusal::Undecodable(_) => StatusCode::BAD_REQUEST,
        Refusal::Unfinished(_) | Refusal::Overloaded | Refusal::NotStored(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn refuse(refusal: &Refusal, as_protobuf: bool) -> Response {
    let status = http_status(refusal);
    let (code, message) = (super::grpc::code(status), refusal.to_string());
    let mut response = if as_protobuf {
        (status, [(CONTENT_TYPE, PROTOBUF)], RpcStatus { code, message }.encode_to_vec()).into_response()
    } else {
        (status, Json(json!({"code": code, "message": message, "error": message}))).into_response()
    };
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
    }
    response
}
