//! The routes of replay.
//!
//! ```text
//! request ─► session: ask the model, or wait for a program ─► spans: stored as a run ─► report
//! ```

mod report;
mod request;
mod session;
mod spans;

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use hopscope_eval::Case;
use hopscope_model::SpanRef;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::detached;
use super::recording::take_case;
use crate::access::{Admin, Reader};
use crate::api::runs::{RunPath, find_run, open_run};
use crate::api::{ApiResult, ApiRouter, ReadTurn, blocking};
use crate::app::App;
use session::Session;

pub use report::{ReplayReport, replays_of};
pub use request::{ProgramResult, ReplayRequest};

pub fn routes() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(get_run_case))
        .routes(routes!(list_replays))
        .routes(routes!(run_replay))
        .routes(routes!(start_program))
        .routes(routes!(get_replay))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CaseParams {
    agent: Option<String>,
    /// An invocation, or one model call
    span_id: Option<String>,
}

/// What a replay would send, with whatever is missing from it. No model is called
#[utoipa::path(get, path = "/api/runs/{trace_id}/case", tag = "replay", params(RunPath, CaseParams), responses((status = 200, body = Case)))]
async fn get_run_case(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
    Query(params): Query<CaseParams>,
) -> ApiResult<Case> {
    blocking(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        take_case(&project, &run, params.agent.as_deref(), params.span_id.as_deref()).map(Json)
    })
    .await
}

/// Runs one agent or model call again, answering its tools from the recording
#[utoipa::path(post, path = "/api/replays", tag = "replay", request_body = ReplayRequest, responses((status = 200, body = ReplayReport)))]
async fn run_replay(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(request): Json<ReplayRequest>,
) -> ApiResult<ReplayReport> {
    detached(async move { Session::open(app, project, request).await?.report().await }).await.map(Json)
}

/// Opens a replay for a program to send its spans to. They go under the span that it returns
#[utoipa::path(post, path = "/api/replays/start", tag = "replay", request_body = ReplayRequest, responses((status = 200, body = SpanRef)))]
async fn start_program(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(request): Json<ReplayRequest>,
) -> ApiResult<SpanRef> {
    Session::open(app, project, request).await?.start_program().await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct ReplayList {
    /// Newest first, without outputs and tool calls.
    replays: Vec<ReplayReport>,
}

/// A run's replays
#[utoipa::path(get, path = "/api/runs/{trace_id}/replays", tag = "replay", params(RunPath), responses((status = 200, body = ReplayList)))]
async fn list_replays(Reader(project): Reader, Path(path): Path<RunPath>) -> ApiResult<ReplayList> {
    blocking(move || Ok(Json(ReplayList { replays: report::list(&project, find_run(&project, &path.trace_id)?)? })))
        .await
}

/// A replay's report, with the outputs and tool calls that the two runs still hold
#[utoipa::path(get, path = "/api/replays/{trace_id}", tag = "replay", params(RunPath), responses((status = 200, body = ReplayReport)))]
async fn get_replay(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
) -> ApiResult<ReplayReport> {
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || report::with_bodies(&app, &project, &open_run(&app, &project, &path.trace_id)?).map(Json)).await
}
