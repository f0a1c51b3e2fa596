//! Copies every project into a new data folder, while the server goes on.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use hopscope_model::ProjectName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::{Admin, Caller};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(make_backup))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BackupRequest {
    /// An absolute path on the server's machine. The folder must be new or empty.
    #[schema(value_type = String)]
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BackupReport {
    /// The projects that were copied.
    pub projects: Vec<ProjectName>,
    /// The size of the copy.
    pub bytes: u64,
}

/// Write a consistent copy of every project, which `hopscope serve --data` opens; needs a key for all projects
#[utoipa::path(post, path = "/api/backup", tag = "operation", request_body = BackupRequest, responses((status = 200, body = BackupReport)))]
async fn make_backup(
    State(app): State<Arc<App>>,
    _: Admin,
    caller: Caller,
    Json(BackupRequest { folder }): Json<BackupRequest>,
) -> ApiResult<BackupReport> {
    if !caller.all_projects {
        app.operation.count_refusal("wrong_scope");
        return Err(ApiError::new(StatusCode::FORBIDDEN, "a backup needs a key for all projects"));
    }
    if !folder.is_absolute() {
        return Err(ApiError::invalid(format!("folder {folder:?} is not an absolute path")));
    }
    blocking(move || {
        if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(ApiError::invalid(format!("{} is not a new or empty folder", folder.display())));
        }
        let projects = app.backend.projects()?;
        for name in &projects {
            app.backend.project(name)?.backup(&folder)?;
        }
        let files = walkdir::WalkDir::new(&folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let bytes = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
        tracing::info!(folder = %folder.display(), bytes, "backed up");
        Ok(Json(BackupReport { projects, bytes }))
    })
    .await
}
