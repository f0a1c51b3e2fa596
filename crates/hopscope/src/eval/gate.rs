//! Asserts on the runs that a user's own tests have just made.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use hopscope_eval::{TOOL_CALLS_VALID, run_problems};
use hopscope_model::{Filter, RunSummary};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::tool_checks;
use crate::access::Reader;
use crate::api::{ApiError, ApiResult, ApiRouter, ReadTurn, parse_filter};
use crate::app::App;
use crate::pipeline::read_run;
use crate::project::Project;
use crate::search::{self, LARGEST_PAGE};

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(check_runs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CheckParams {
    /// A filter for the runs to check; up to 1,000 may match
    q: Option<String>,
    /// A filter that each of them must match, such as `cost<0.5 tool:search`
    expect: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckedRuns {
    pub runs: Vec<CheckedRun>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckedRun {
    pub run: RunSummary,
    /// Its failure, its findings, its failed checks and what it was expected to match. Empty if it passes.
    pub problems: Vec<String>,
}

/// Whether each run that matches a filter is sound. Until a run has settled, more may be found
#[utoipa::path(get, path = "/api/check", tag = "evaluation", params(CheckParams), responses((status = 200, body = CheckedRuns)))]
async fn check_runs(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Query(params): Query<CheckParams>,
) -> ApiResult<CheckedRuns> {
    let (filter, expected) = (parse_filter(params.q.as_deref())?, parse_filter(params.expect.as_deref())?);
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || {
        let mut listed: Vec<RunSummary> = Vec::new();
        for page in search::pages(&project, filter) {
            listed.extend(page?);
            if listed.len() > LARGEST_PAGE {
                return Err(ApiError::invalid(format!(
                    "over {LARGEST_PAGE} runs match; narrow the filter, for example with since:"
                )));
            }
        }
        let checked =
            listed.iter().filter_map(|run| check(&app, &project, run, &expected, params.expect.as_deref()).transpose());
        Ok(Json(CheckedRuns { runs: checked.collect::<Result<_, _>>()? }))
    })
    .await
}

fn check(
    app: &App,
    project: &Project,
    listed: &RunSummary,
    expected: &Filter,
    wording: Option<&str>,
) -> Result<Option<CheckedRun>, ApiError> {
    let Some(mut run) = read_run(app, project, listed.trace_id)? else { return Ok(None) };
    // The background check may not have got to it yet.
    if run.scores.iter().all(|score| score.name != TOOL_CALLS_VALID) {
        let scores = tool_checks::check(project, &run)?;
        run.scores.extend(scores);
    }
    let mut problems = run_problems(&run);
    if let Some(wording) = wording
        && !(expected.matches(&run) && search::find_phrases(project, listed.trace_id, expected.phrases())?.is_some())
    {
        problems.push(format!("it does not match {wording}"));
    }
    Ok(Some(CheckedRun { run: run.summary, problems }))
}
