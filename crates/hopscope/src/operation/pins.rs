//! A pin keeps a run, with its bodies, out of reach of sampling and retention.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use hopscope_model::{Annotation, Remark, TraceId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Admin;
use crate::api::runs::{RunPath, open_run};
use crate::api::{ApiResult, ApiRouter, ReadTurn};
use crate::app::App;
use crate::clock;
use crate::project::Project;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(pin_run, unpin_run))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PinState {
    /// The run's whole id.
    pub trace_id: TraceId,
    /// Whether it is pinned now.
    pub pinned: bool,
}

/// Keep a run and its bodies, whatever sampling and retention say
#[utoipa::path(put, path = "/api/runs/{trace_id}/pin", tag = "runs", params(RunPath), responses((status = 200, body = PinState)))]
async fn pin_run(State(app): State<Arc<App>>, Admin(project): Admin, Path(path): Path<RunPath>) -> ApiResult<PinState> {
    set_pin(app, project, path, true).await
}

/// Leave a run to sampling and retention again
#[utoipa::path(delete, path = "/api/runs/{trace_id}/pin", tag = "runs", params(RunPath), responses((status = 200, body = PinState)))]
async fn unpin_run(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(path): Path<RunPath>,
) -> ApiResult<PinState> {
    set_pin(app, project, path, false).await
}

async fn set_pin(app: Arc<App>, project: Arc<Project>, path: RunPath, pinned: bool) -> ApiResult<PinState> {
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || {
        // So that a pin cannot come between the decision to remove a run and its removal.
        let _upkeep = project.upkeep.lock();
        let trace_id = open_run(&app, &project, &path.trace_id)?.summary.trace_id;
        let remark = if pinned { Remark::Pin } else { Remark::Withdrawn };
        project.annotate(trace_id, &[Annotation { key: "pin".into(), at: clock::now(), remark }])?;
        Ok(Json(PinState { trace_id, pinned }))
    })
    .await
}
