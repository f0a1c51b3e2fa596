//! Named sets of cases. A dataset exists while it has a case.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use hopscope_eval::{Case, Expected, is_plain_name};
use hopscope_model::{SpanRef, Text, TraceId, stable_hash};
use hopscope_store::{Document, KeyRange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::recording::{is_erased, take_case};
use super::redacted;
use crate::access::{Admin, Reader};
use crate::api::runs::{open_run, page_size};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking, parse_filter};
use crate::app::App;
use crate::project::{Project, document};
use crate::search;

/// Both are keyed by `dataset/case`. Lists read only the summaries, which are small.
const CASES: &str = "dataset_cases";
const SUMMARIES: &str = "dataset_summaries";
/// A sample is drawn from so many of the newest runs that match.
const SAMPLED_FROM: usize = 10_000;

pub fn routes() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(list_datasets))
        .routes(routes!(get_dataset, delete_dataset))
        .routes(routes!(add_cases))
        .routes(routes!(get_case, edit_case, delete_case))
        .routes(routes!(export_dataset))
        .routes(routes!(import_dataset))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CaseSummary {
    pub id: String,
    pub source: Option<SpanRef>,
    pub workflow: Option<Text>,
    pub agent: Option<Text>,
    /// The start of its input.
    pub input: Option<Text>,
    pub note: Option<String>,
    pub expected: Expected,
    /// What is missing from its input.
    pub gaps: Vec<String>,
}

impl From<&Case> for CaseSummary {
    fn from(case: &Case) -> Self {
        Self {
            id: case.id.clone(),
            source: case.source,
            workflow: case.workflow.clone(),
            agent: case.agent.clone(),
            input: case.input.as_deref().map(|input| Text::shortened(input, 200)),
            note: case.note.clone(),
            expected: case.expected.clone(),
            gaps: case.gaps.clone(),
        }
    }
}

/// The runs that cases were taken from.
pub fn dataset_runs(project: &Project) -> hopscope_store::Result<BTreeSet<TraceId>> {
    Ok(project
        .store
        .documents(SUMMARIES, &KeyRange::default())?
        .into_iter()
        .filter_map(|summary| summary.run)
        .collect())
}

fn prefix(dataset: &str) -> Result<String, ApiError> {
    if !is_plain_name(dataset) {
        let name = Text::shortened(dataset, 40);
        return Err(ApiError::invalid(format!(
            "a dataset's name is 1 to 100 letters, digits, '.', '_' and '-', not {name:?}"
        )));
    }
    Ok(format!("{dataset}/"))
}

fn summaries(project: &Project, dataset: &str) -> Result<Vec<(String, CaseSummary)>, ApiError> {
    let all = project.load_all(SUMMARIES, &KeyRange { prefix: prefix(dataset)?, ..KeyRange::default() })?;
    Some(all).filter(|all| !all.is_empty()).ok_or_else(|| ApiError::not_found(format!("there is no dataset {dataset}")))
}

fn load(project: &Project, dataset: &str, id: &str) -> Result<Case, ApiError> {
    let case = project.load(CASES, &(prefix(dataset)? + id))?;
    case.ok_or_else(|| ApiError::not_found(format!("dataset {dataset} has no case {:?}", Text::shortened(id, 100))))
}

fn save(project: &Project, dataset: &str, cases: &[Case]) -> Result<(), ApiError> {
    let (mut whole, mut brief): (Vec<Document>, Vec<Document>) = Default::default();
    for case in cases {
        let (key, run) = (prefix(dataset)? + &case.id, case.source.map(|source| source.trace_id));
        whole.push(document(&key, run, case)?);
        brief.push(document(&key, run, &CaseSummary::from(case))?);
    }
    project.store.put_documents(CASES, &whole)?;
    Ok(project.store.put_documents(SUMMARIES, &brief)?)
}

fn remove(project: &Project, keys: &[String]) -> Result<StatusCode, ApiError> {
    project.store.delete_documents(CASES, keys)?;
    project.store.delete_documents(SUMMARIES, keys)?;
    Ok(StatusCode::NO_CONTENT)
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
        let mut sizes: BTreeMap<String, u64> = BTreeMap::new();
        for summary in project.store.documents(SUMMARIES, &KeyRange::default())? {
            *sizes.entry(summary.key.split('/').next().unwrap_or_default().into()).or_default() += 1;
        }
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
    blocking(move || {
        Ok(Json(Dataset { cases: summaries(&project, &name)?.into_iter().map(|(_, case)| case).collect(), name }))
    })
    .await
}

/// Deletes a dataset, and none of its runs
#[utoipa::path(delete, path = "/api/datasets/{name}", tag = "datasets", params(("name" = String, Path)), responses((status = 204)))]
async fn delete_dataset(Admin(project): Admin, Path(name): Path<String>) -> Result<StatusCode, ApiError> {
    blocking(move || remove(&project, &summaries(&project, &name)?.into_iter().map(|(key, _)| key).collect::<Vec<_>>()))
        .await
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
    blocking(move || {
        let (keys, edit) = (prefix(&name)?, redacted(&app, &CaseEdit { note: new.note, expected: new.expected })?);
        let add = |run: &str| -> Result<String, ApiError> {
            let mut case =
                take_case(&project, &open_run(&app, &project, run)?, new.agent.as_deref(), new.span_id.as_deref())?;
            if let Some(old) = project.load::<CaseSummary>(SUMMARIES, &format!("{keys}{}", case.id))? {
                (case.note, case.expected) = (old.note, old.expected);
            }
            edit.apply(&mut case);
            save(&project, &name, std::slice::from_ref(&case))?;
            Ok(case.id)
        };
        let mut outcome = AddedCases::default();
        match (&new.run, &new.q) {
            (Some(run), None) => outcome.added.push(add(run)?),
            (None, Some(filter)) => {
                for run in sample(&project, filter, page_size(new.sample)?)? {
                    match add(&run.to_string()) {
                        Ok(id) => outcome.added.push(id),
                        Err(error) if error.status.is_client_error() => {
                            outcome.skipped.push(format!("run {run}: {error}"))
                        }
                        Err(error) => return Err(error),
                    }
                }
            }
            _ => return Err(ApiError::invalid("give either run or q")),
        }
        Ok(Json(outcome))
    })
    .await
}

/// The same runs give the same sample.
fn sample(project: &Project, filter: &str, size: usize) -> Result<Vec<TraceId>, ApiError> {
    let mut runs: Vec<TraceId> = Vec::new();
    for page in search::pages(project, parse_filter(Some(filter))?).take(SAMPLED_FROM / search::LARGEST_PAGE) {
        runs.extend(page?.iter().map(|run| run.trace_id));
    }
    runs.sort_by_key(|run| stable_hash(run.to_bytes()));
    runs.truncate(size);
    Ok(runs)
}

/// One case, whole
#[utoipa::path(get, path = "/api/datasets/{name}/cases/{id}", tag = "datasets", params(("name" = String, Path), ("id" = String, Path)), responses((status = 200, body = Case)))]
async fn get_case(Reader(project): Reader, Path((name, id)): Path<(String, String)>) -> ApiResult<Case> {
    blocking(move || load(&project, &name, &id).map(Json)).await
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
        let mut case = load(&project, &name, &id)?;
        redacted(&app, &edit)?.apply(&mut case);
        save(&project, &name, std::slice::from_ref(&case))?;
        Ok(Json((&case).into()))
    })
    .await
}

/// Takes a case out of its dataset
#[utoipa::path(delete, path = "/api/datasets/{name}/cases/{id}", tag = "datasets", params(("name" = String, Path), ("id" = String, Path)), responses((status = 204)))]
async fn delete_case(Admin(project): Admin, Path((name, id)): Path<(String, String)>) -> Result<StatusCode, ApiError> {
    blocking(move || remove(&project, &[prefix(&name)? + &load(&project, &name, &id)?.id])).await
}

/// A dataset as JSON Lines: one `Case` a line, in the order of their ids
#[utoipa::path(get, path = "/api/datasets/{name}/export", tag = "datasets", params(("name" = String, Path)), responses((status = 200, body = String, content_type = "application/jsonl")))]
async fn export_dataset(Reader(project): Reader, Path(name): Path<String>) -> Result<impl IntoResponse, ApiError> {
    let (listing, dataset) = (project.clone(), name.clone());
    let lines = stream::iter(blocking(move || summaries(&listing, &dataset)).await?).then(move |(key, _)| {
        let project = project.clone();
        blocking(move || Ok(project.store.document(CASES, &key)?.map(|case| case.json + "\n").unwrap_or_default()))
    });
    let headers = [
        (CONTENT_TYPE, "application/jsonl".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.jsonl\"")),
    ];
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
        save(&project, &name, &cases)?;
        Ok(Json(outcome))
    })
    .await
}
