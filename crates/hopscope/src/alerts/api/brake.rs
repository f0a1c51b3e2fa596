//! Tells a running agent whether to stop. It reads one small document, and analyses nothing.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use hopscope_model::Text;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::access::{Caller, Scope};
use crate::alerts::alert::AlertKind;
use crate::alerts::runs::{Raised, raised_for};
use crate::api::{ApiResult, ApiRouter, blocking};
use crate::app::App;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(ask_brake))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct BrakePath {
    /// A whole trace id
    trace_id: String,
}

#[derive(Default, Serialize, ToSchema)]
struct Brake {
    /// The run has looped or is over a budget. False for a run that is not known.
    stop: bool,
    reasons: Vec<BrakeReason>,
}

#[derive(Serialize, ToSchema)]
struct BrakeReason {
    /// `loop` or `budget`.
    kind: AlertKind,
    /// The agent at fault, if one is.
    agent: Option<Text>,
    /// One plain sentence.
    message: String,
}

/// Whether a run should stop; for ingest and read keys
#[utoipa::path(get, path = "/api/runs/{trace_id}/brake", tag = "alerts", params(BrakePath), responses((status = 200, body = Brake)))]
async fn ask_brake(State(app): State<Arc<App>>, caller: Caller, Path(path): Path<BrakePath>) -> ApiResult<Brake> {
    let project = match caller.project(&app, &[Scope::Ingest, Scope::Read]).await {
        // An agent may ask before its first span has made the project.
        Err(error) if error.status == StatusCode::NOT_FOUND => return Ok(Json(Brake::default())),
        project => project?,
    };
    let Ok(run) = path.trace_id.parse() else { return Ok(Json(Brake::default())) };
    let raised = blocking(move || Ok(raised_for(&project, run)?)).await?;
    let stops = |raised: &Raised| !raised.resolved && matches!(raised.kind, AlertKind::Loop | AlertKind::Budget);
    let reason = |Raised { kind, agent, message, .. }| BrakeReason { kind, agent, message };
    let reasons: Vec<BrakeReason> = raised.into_iter().filter(stops).map(reason).collect();
    Ok(Json(Brake { stop: !reasons.is_empty(), reasons }))
}
