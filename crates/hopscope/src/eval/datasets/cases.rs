//! Taking cases from runs, and reading, editing and deleting one.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use hopscope_eval::{Case, Expected};
use hopscope_model::{RunSummary, TraceId, stable_hash};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::storage::{self, CaseSummary};
use crate::access::{Admin, Reader};
use crate::api::runs::{no_run, open_run, page_size};
use crate::api::{ApiError, ApiResult, ApiRouter, ReadTurn, blocking, parse_filter};
use crate::app::App;
use crate::eval::recording::{take_case, take_case_from};
use crate::eval::redacted;
use crate::pipeline::read_runs;
use crate::project::Project;
use crate::search;

/// A sample is drawn from so many of the newest runs that match.
const SAMPLED_FROM: usize = 10_000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(add_cases)).routes(routes!(get_case, edit_case, delete_case))
}

/// Give `run` or `q`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct NewCases {
    /// A trace id, the start of one, or `last`.
    pub run: Option<String>,
    /// A filter, whose runs are sampled.
    pub q: Option<String>,
    /// How many runs of the filter; up to 1,000, and 50 by default.
    pub sample: Option<usize>,
    /// Take this agent's invocation, and not the whole run.
    pub agent: Option<String>,
    /// Take this invocation or model call.
    pub span_id: Option<String>,
    pub note: Option<String>,
    pub expected: Option<Expected>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct AddedCases {
    /// The ids of the cases. One that was there already is replaced.
    pub added: Vec<String>,
    /// For each run or line that gave no case, why.
    pub skipped: Vec<String>,
}

/// Adds a run, one invocation or a sample of runs to a dataset, which is made if it is new
#[utoipa::path(post, path = "/api/datasets/{name}/cases", tag = "datasets", params(("name" = String, Path)), request_body = NewCases, responses((status = 200, body = AddedCases)))]
async fn add_cases(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(name): Path<String>,
    Json(new): Json<NewCases>,
) -> ApiResult<AddedCases> {
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || {
        storage::check_name(&name)?;
        let edit = redacted(&app, &CaseEdit { note: new.note.clone(), expected: new.expected.clone() })?;
        let add = |cases| add(&project, &name, &edit, cases);
        match (&new.run, &new.q) {
            (Some(run), None) => {
                let run = open_run(&app, &project, run)?;
                let case = take_case(&project, &run, new.agent.as_deref(), new.span_id.as_deref())?;
                Ok(Json(AddedCases { added: add(vec![case])?, skipped: Vec::new() }))
            }
            (None, Some(filter)) => {
                let sample = sample(&project, filter, page_size(new.sample)?)?;
                add_sample(&app, &project, &new, &sample, add).map(Json)
            }
            _ => Err(ApiError::invalid("give either run or q")),
        }
    })
    .await
}

/// Gives their ids. A case that is there already keeps its note and what it expects, unless the edit has others.
fn add(project: &Project, dataset: &str, edit: &CaseEdit, mut cases: Vec<Case>) -> Result<Vec<String>, ApiError> {
    let mut earlier = storage::earlier(project, dataset, &cases)?;
    for case in &mut cases {
        if let Some(old) = earlier.remove(&case.id) {
            (case.note, case.expected) = (old.note, old.expected);
        }
        edit.apply(case);
    }
    storage::save(project, dataset, &cases)?;
    Ok(cases.into_iter().map(|case| case.id).collect())
}

/// Takes a case from each run, and hands them to `add` a few megabytes at a time.
fn add_sample(
    app: &App,
    project: &Project,
    new: &NewCases,
    sample: &[RunSummary],
    add: impl Fn(Vec<Case>) -> Result<Vec<String>, ApiError>,
) -> Result<AddedCases, ApiError> {
    let (mut added, mut skipped) = (Vec::new(), Vec::new());
    let mut skip = |run: TraceId, error: ApiError| skipped.push(format!("run {run}: {error}"));
    let mut unread = BTreeSet::from_iter(sample.iter().map(|run| run.trace_id));
    let (mut cases, mut bytes) = (Vec::new(), 0);
    for runs in read_runs(app, project, sample.iter().map(|run| (run.trace_id, Some(run.span_count)))) {
        let runs = runs?;
        let summaries = Vec::from_iter(runs.iter().map(|run| run.summary.clone()));
        for (run, parts) in runs.iter().zip(project.parts_of_each(&summaries)) {
            let (id, (parts, hold)) = (run.summary.trace_id, parts?);
            unread.remove(&id);
            let archive = project.archive_of(id, parts, Some(hold));
            match take_case_from(archive, run, new.agent.as_deref(), new.span_id.as_deref()) {
                Ok(case) => {
                    bytes += serde_json::to_vec(&case).map_err(ApiError::internal)?.len() as u64;
                    cases.push(case);
                }
                Err(error) if error.status.is_client_error() => skip(id, error),
                Err(error) => return Err(error),
            }
            if bytes >= storage::BYTES_AT_ONCE {
                added.extend(add(std::mem::take(&mut cases))?);
                bytes = 0;
            }
        }
    }
    if !cases.is_empty() {
        added.extend(add(cases)?);
    }
    unread.into_iter().for_each(|run| skip(run, no_run(&run.to_string())));
    Ok(AddedCases { added, skipped })
}

/// The same runs give the same sample.
fn sample(project: &Project, filter: &str, size: usize) -> Result<Vec<RunSummary>, ApiError> {
    let mut runs = Vec::new();
    for page in search::pages(project, parse_filter(Some(filter))?).take(SAMPLED_FROM / search::LARGEST_PAGE) {
        runs.extend(page?);
        runs.sort_by_cached_key(|run| stable_hash(run.trace_id.to_bytes()));
        runs.truncate(size);
    }
    Ok(runs)
}

/// One case, whole
#[utoipa::path(get, path = "/api/datasets/{name}/cases/{id}", tag = "datasets", params(("name" = String, Path), ("id" = String, Path)), responses((status = 200, body = Case)))]
async fn get_case(Reader(project): Reader, Path((name, id)): Path<(String, String)>) -> ApiResult<Case> {
    blocking(move || storage::load(&project, &name, &id).map(Json)).await
}

/// What is left out stays as it is.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseEdit {
    /// Empty to remove it.
    pub note: Option<String>,
    pub expected: Option<Expected>,
}

impl CaseEdit {
    fn apply(&self, case: &mut Case) {
        case.note = self.note.clone().or(case.note.take()).filter(|note| !note.is_empty());
        if let Some(expected) = &self.expected {
            case.expected = expected.clone();
        }
    }
}

/// Changes a case's note or what it expects
#[utoipa::path(patch, path = "/api/datasets/{name}/cases/{id}", tag = "datasets", params(("name" = String, Path), ("id" = String, Path)), request_body = CaseEdit, responses((status = 200, body = CaseSummary)))]
async fn edit_case(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path((name, id)): Path<(String, String)>,
    Json(edit): Json<CaseEdit>,
) -> ApiResult<CaseSummary> {
    blocking(move || {
        let mut case = storage::load(&project, &name, &id)?;
        redacted(&app, &edit)?.apply(&mut case);
        storage::save(&project, &name, std::slice::from_ref(&case))?;
        Ok(Json((&case).into()))
    })
    .await
}

/// Takes a case out of its dataset
#[utoipa::path(delete, path = "/api/datasets/{name}/cases/{id}", tag = "datasets", params(("name" = String, Path), ("id" = String, Path)), responses((status = 204)))]
async fn delete_case(Admin(project): Admin, Path((name, id)): Path<(String, String)>) -> Result<StatusCode, ApiError> {
    blocking(move || {
        storage::load(&project, &name, &id)?;
        storage::remove(&project, &name, [id.as_str()])?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
