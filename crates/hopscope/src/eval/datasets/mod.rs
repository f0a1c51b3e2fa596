//! Named sets of cases. A dataset exists while it has a case.

mod cases;
mod jsonl;
mod storage;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::{Admin, Reader};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};

pub use cases::{AddedCases, CaseEdit, NewCases};
pub use storage::{CaseSummary, dataset_runs};

pub fn routes() -> ApiRouter {
    let datasets = ApiRouter::new().routes(routes!(list_datasets)).routes(routes!(get_dataset, delete_dataset));
    datasets.merge(cases::routes()).merge(jsonl::routes())
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DatasetList {
    pub datasets: Vec<DatasetSize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DatasetSize {
    pub name: String,
    pub cases: u64,
}

/// The datasets, by name
#[utoipa::path(get, path = "/api/datasets", tag = "datasets", responses((status = 200, body = DatasetList)))]
async fn list_datasets(Reader(project): Reader) -> ApiResult<DatasetList> {
    blocking(move || {
        let sizes = storage::sizes(&project)?;
        Ok(Json(DatasetList { datasets: sizes.into_iter().map(|(name, cases)| DatasetSize { name, cases }).collect() }))
    })
    .await
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Dataset {
    pub name: String,
    /// In the order of their ids.
    pub cases: Vec<CaseSummary>,
}

/// A dataset's cases, without their prompts
#[utoipa::path(get, path = "/api/datasets/{name}", tag = "datasets", params(("name" = String, Path)), responses((status = 200, body = Dataset)))]
async fn get_dataset(Reader(project): Reader, Path(name): Path<String>) -> ApiResult<Dataset> {
    blocking(move || Ok(Json(Dataset { cases: storage::summaries(&project, &name)?, name }))).await
}

/// Deletes a dataset, and none of its runs
#[utoipa::path(delete, path = "/api/datasets/{name}", tag = "datasets", params(("name" = String, Path)), responses((status = 204)))]
async fn delete_dataset(Admin(project): Admin, Path(name): Path<String>) -> Result<StatusCode, ApiError> {
    blocking(move || {
        storage::remove(&project, &name, storage::summaries(&project, &name)?.iter().map(|case| case.id.as_str()))?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
