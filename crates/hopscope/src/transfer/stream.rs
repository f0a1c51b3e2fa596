//! The server's side of an export: runs as they were sent, streamed in the Collector's file format.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use hopscope_ingest::Contents;
use hopscope_model::{Filter, Part, TraceId};
use hopscope_store::StoreError;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use utoipa_axum::routes;

use super::annotations::RunAnnotations;
use crate::access::Reader;
use crate::api::{ApiError, ApiRouter, FilterQuery, ReadTurn, parse_filter};
use crate::app::App;
use crate::project::{Project, store_error};
use crate::run_locks::Hold;
use crate::search;

pub const PATH: &str = "/api/export";
const CHUNK_BYTES: usize = 256 << 10;
/// A smaller run is sent after its turn, so that a slow client keeps nobody else waiting.
const SMALL_RUN_BYTES: usize = 4 << 20;
const CHUNKS_AHEAD: usize = 4;
/// A client that stops reading must not hold a thread for ever.
const LONGEST_STALL: Duration = Duration::from_secs(60);

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(export_runs))
}

/// The runs that match a filter, as one file that `hopscope import` reads
///
/// Each message follows its length, in four big-endian bytes. It is an OTLP protobuf request for traces or logs, a
/// `RunAnnotations` in JSON, or an `ErrorBody` for what could not be read.
#[utoipa::path(get, path = PATH, tag = "transfer", params(FilterQuery),
    responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn export_runs(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Query(params): Query<FilterQuery>,
) -> Result<Response, ApiError> {
    let filter = parse_filter(params.q.as_deref())?;
    let (chunks, receiver) = mpsc::channel(CHUNKS_AHEAD);
    let writer = Messages { chunks: Some(chunks), unsent: Vec::new(), runtime: Handle::current() };
    let writing = tokio::task::spawn_blocking(move || write_runs(&app, &project, filter, writer));
    let body = futures_util::stream::try_unfold((receiver, writing), |(mut receiver, writing)| async move {
        match receiver.recv().await {
            Some(chunk) => Ok(Some((chunk, (receiver, writing)))),
            None if matches!(writing.await, Ok(true)) => Ok(None),
            // The connection is broken off, so that a part is never taken for the whole.
            None => Err(io::Error::other("the export was abandoned")),
        }
    });
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment; filename=runs.otlp")];
    Ok((headers, Body::from_stream(body)).into_response())
}

/// False if the client stopped reading.
fn write_runs(app: &App, project: &Project, filter: Filter, mut out: Messages) -> bool {
    if let Err(error) = write_each(app, project, filter, &mut out) {
        out.error(&format!("the export stopped early: {error}"));
    }
    out.flush_from(0);
    out.chunks.is_some()
}

fn write_each(app: &App, project: &Project, filter: Filter, out: &mut Messages) -> Result<(), ApiError> {
    for page in search::pages(project, filter) {
        let page = page?;
        for (run, parts) in page.iter().zip(project.parts_of_each(&page)) {
            let (parts, hold) = parts?;
            let turn = out.runtime.block_on(ReadTurn::take(app))?;
            if let Err(error) = write_run(project, run.trace_id, parts, hold, out) {
                out.error(&format!("run {}: {error}", run.trace_id));
            }
            drop(turn);
            out.flush_from(CHUNK_BYTES);
            if out.chunks.is_none() {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn write_run(
    project: &Project,
    run: TraceId,
    parts: Vec<Part>,
    hold: Hold,
    out: &mut Messages,
) -> Result<(), StoreError> {
    let contents = Contents::of(&parts);
    project.archive_of(run, parts, Some(hold)).export(&mut |_, request| out.put(&request)).map_err(store_error)?;
    for line in RunAnnotations::lines(run, contents.annotations) {
        out.put(json!(line).to_string().as_bytes());
    }
    match contents.damaged_parts {
        0 => Ok(()),
        parts => Err(StoreError::Damaged(format!("{parts} of its parts cannot be read"))),
    }
}

struct Messages {
    /// `None` once the client has gone.
    chunks: Option<mpsc::Sender<Vec<u8>>>,
    unsent: Vec<u8>,
    runtime: Handle,
}

impl Messages {
    fn put(&mut self, message: &[u8]) {
        self.unsent.extend((message.len() as u32).to_be_bytes());
        self.unsent.extend_from_slice(message);
        self.flush_from(SMALL_RUN_BYTES);
    }

    fn error(&mut self, message: &str) {
        self.put(json!({"error": message}).to_string().as_bytes());
    }

    /// Sends what is unsent, if it is at least so many bytes.
    fn flush_from(&mut self, bytes: usize) {
        if self.unsent.len() < bytes {
            return;
        }
        let chunk = std::mem::take(&mut self.unsent);
        self.chunks.take_if(|chunks| self.runtime.block_on(chunks.send_timeout(chunk, LONGEST_STALL)).is_err());
    }
}
