//! Listing, opening and comparing runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hopscope_model::diff::RunDiff;
use hopscope_model::filter::{SortKey, Test};
use hopscope_model::{Filter, Run, Text, TraceId};
use hopscope_store::ListQuery;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, ApiRouter, blocking, parse_filter};
use crate::access::Reader;
use crate::app::App;
use crate::pipeline::read_run;
use crate::project::Project;
use crate::search::{self, LARGEST_PAGE, RunList};

const DEFAULT_PAGE: usize = 50;
const JSON_PER_SPAN: usize = 1200;
const MAX_LINKED_RUNS: usize = 200;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(list_runs)).routes(routes!(get_run)).routes(routes!(diff_runs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListParams {
    /// A filter, such as `agent:researcher cost>0.5 since:24h`
    q: Option<String>,
    /// Up to 1,000; 50 by default
    limit: Option<usize>,
    /// The `next_cursor` of the page before
    cursor: Option<String>,
    #[param(inline)]
    sort: Option<SortKey>,
    #[param(inline)]
    order: Option<Order>,
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    Asc,
    Desc,
}

/// The runs that match a filter, newest first unless sorted
#[utoipa::path(get, path = "/api/runs", tag = "runs", params(ListParams), responses((status = 200, body = RunList)))]
async fn list_runs(Reader(project): Reader, Query(params): Query<ListParams>) -> ApiResult<RunList> {
    let query = ListQuery {
        filter: parse_filter(params.q.as_deref())?,
        sort: params.sort.unwrap_or_default(),
        ascending: params.order == Some(Order::Asc),
        limit: page_size(params.limit)?,
        cursor: params.cursor.filter(|cursor| !cursor.is_empty()),
    };
    blocking(move || Ok(Json(search::list(&project, query)?))).await
}

pub fn page_size(limit: Option<usize>) -> Result<usize, ApiError> {
    match limit.unwrap_or(DEFAULT_PAGE) {
        limit @ 1..=LARGEST_PAGE => Ok(limit),
        limit => Err(ApiError::invalid(format!("limit is {limit}, and must be 1 to {LARGEST_PAGE}"))),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct RunPath {
    /// A trace id, the start of one, or `last`
    pub trace_id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RunParams {
    /// Show it as one tree with the runs that it is linked to
    linked: Option<bool>,
}

/// One run, without bodies, with every span that has been acknowledged
#[utoipa::path(get, path = "/api/runs/{trace_id}", tag = "runs", params(RunPath, RunParams), responses((status = 200, body = Run)))]
async fn get_run(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
    Query(params): Query<RunParams>,
) -> Result<Response, ApiError> {
    blocking(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        let run = if params.linked == Some(true) { with_linked(&app, &project, run)? } else { run };
        // A huge run is too slow to write on a thread that serves connections, and too large to move as it grows.
        let mut json = Vec::with_capacity(run.spans.len() * JSON_PER_SPAN);
        serde_json::to_writer(&mut json, &run).map_err(ApiError::internal)?;
        Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DiffParams {
    /// The run to compare with
    a: String,
    /// The run whose changes are shown
    b: String,
}

/// Two runs, aligned step by step
#[utoipa::path(get, path = "/api/diff", tag = "runs", params(DiffParams), responses((status = 200, body = RunDiff)))]
async fn diff_runs(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Query(params): Query<DiffParams>,
) -> ApiResult<RunDiff> {
    blocking(move || {
        let (a, b) = (open_run(&app, &project, &params.a)?, open_run(&app, &project, &params.b)?);
        Ok(Json(hopscope_analysis::diff(&a, &b)))
    })
    .await
}

/// The run that a person named.
pub fn open_run(app: &App, project: &Project, name: &str) -> Result<Run, ApiError> {
    read_run(app, project, find_run(project, name)?)?.ok_or_else(|| no_run(name))
}

/// The id that a whole id, the start of one or `last` stands for. A whole id is not looked up.
pub fn find_run(project: &Project, name: &str) -> Result<TraceId, ApiError> {
    if let Ok(id) = name.parse() {
        return Ok(id);
    }
    let (filter, limit) = match name {
        "last" => (Filter::default(), 1),
        _ if (1..32).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            (Filter::default().and(Test::Class(None)).and(Test::IdPrefix(name.to_ascii_lowercase().into())), 2)
        }
        _ => return Err(no_run(name)),
    };
    match &project.store.list(&ListQuery { filter, limit, ..ListQuery::default() })?.runs[..] {
        [] if name == "last" => Err(ApiError::not_found("there are no runs yet")),
        [] => Err(no_run(name)),
        [run] => Ok(run.trace_id),
        [a, b, ..] => {
            Err(ApiError::invalid(format!("{name} starts several ids, such as {} and {}", a.trace_id, b.trace_id)))
        }
    }
}

pub fn no_run(name: &str) -> ApiError {
    ApiError::not_found(format!("there is no run {:?}", Text::shortened(name, 40)))
}

fn with_linked(app: &App, project: &Project, first: Run) -> Result<Run, ApiError> {
    let id = first.summary.trace_id;
    let mut seen = BTreeSet::from([id]);
    let mut unread: Vec<TraceId> = first.linked_runs.iter().map(|link| link.trace_id).collect();
    let mut runs = vec![first];
    while let Some(next) = unread.pop().filter(|_| runs.len() < MAX_LINKED_RUNS) {
        if seen.insert(next)
            && let Some(run) = read_run(app, project, next)?
        {
            unread.extend(run.linked_runs.iter().map(|link| link.trace_id));
            runs.push(run);
        }
    }
    hopscope_analysis::join(runs).ok_or_else(|| no_run(&id.to_string()))
}
