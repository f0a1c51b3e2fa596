//! A dataset as a file, out and in.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use utoipa_axum::routes;

use super::{AddedCases, storage};
use crate::access::{Admin, Reader};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::eval::recording::is_erased;
use crate::eval::redacted;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(export_dataset)).routes(routes!(import_dataset))
}

/// A dataset as JSON Lines: one `Case` a line, in the order of their ids
#[utoipa::path(get, path = "/api/datasets/{name}/export", tag = "datasets", params(("name" = String, Path)), responses((status = 200, body = String, content_type = "application/jsonl")))]
async fn export_dataset(Reader(project): Reader, Path(name): Path<String>) -> Result<impl IntoResponse, ApiError> {
    let (listing, dataset) = (project.clone(), name.clone());
    let pages = blocking(move || storage::pages(&listing, &dataset)).await?;
    let headers = [
        (CONTENT_TYPE, "application/jsonl".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.jsonl\"")),
    ];
    let lines = stream::iter(pages).then(move |keys| {
        let project = project.clone();
        blocking(move || storage::lines(&project, &keys))
    });
    Ok((headers, Body::from_stream(lines)))
}

/// Adds cases from JSON Lines. A bad line refuses them all
#[utoipa::path(post, path = "/api/datasets/{name}/import", tag = "datasets", params(("name" = String, Path)), request_body(content = String, content_type = "application/jsonl"), responses((status = 200, body = AddedCases)))]
async fn import_dataset(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(name): Path<String>,
    lines: String,
) -> ApiResult<AddedCases> {
    blocking(move || {
        let (mut cases, mut outcome) = (Vec::new(), AddedCases::default());
        for case in hopscope_eval::read_cases(&lines).map_err(ApiError::invalid)? {
            if case.source.map(|source| is_erased(&project, source.trace_id)).transpose()? == Some(true) {
                outcome.skipped.push(format!("case {}: its run was erased", case.id));
            } else {
                outcome.added.push(case.id.clone());
                cases.push(redacted(&app, &case)?);
            }
        }
        storage::save(&project, &name, &cases)?;
        Ok(Json(outcome))
    })
    .await
}
