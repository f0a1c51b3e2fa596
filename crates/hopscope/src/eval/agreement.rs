//! How far the judge agrees with the people who have scored the same runs.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use hopscope_eval::{Agreement, Agreements};
use hopscope_model::{RunSummary, ScoreSource, TraceId};
use hopscope_store::KeyRange;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::api::{ApiError, ApiResult, ApiRouter, FilterQuery, ReadTurn, parse_filter};
use crate::app::App;
use crate::pipeline::read_run;
use crate::project::Project;
use crate::search;

/// The runs that a person has scored, by their start.
const REVIEWED: &str = "reviewed_runs";
const MAX_REVIEWS: usize = 1000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_agreement))
}

/// Notes that a person has scored the run.
pub fn note_review(project: &Project, run: &RunSummary) -> hopscope_store::Result<()> {
    let id = run.trace_id;
    project.save(REVIEWED, &format!("{:020}/{id}", run.start_time.0.max(0)), Some(id), &id)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgreementReport {
    /// The matching runs among the newest 1,000 that a person has scored.
    pub reviewed_runs: u64,
    /// One for each score of people's that a score of the judge's can be set against.
    pub agreements: Vec<Agreement>,
}

/// How often the judge agrees with people
#[utoipa::path(get, path = "/api/evaluation/agreement", tag = "evaluation", params(FilterQuery), responses((status = 200, body = AgreementReport)))]
async fn get_agreement(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Query(query): Query<FilterQuery>,
) -> ApiResult<AgreementReport> {
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || agreement(&app, &project, query.q.as_deref()).map(Json)).await
}

fn agreement(app: &App, project: &Project, filter: Option<&str>) -> Result<AgreementReport, ApiError> {
    let filter = search::resolve(project, parse_filter(filter)?)?;
    let newest = KeyRange { descending: true, limit: Some(MAX_REVIEWS), ..KeyRange::default() };
    let mut runs: Vec<TraceId> = project.load_all(REVIEWED, &newest)?.into_iter().map(|(_, run)| run).collect();
    // A run's start can move while it is open, and it then has two keys.
    runs.sort();
    runs.dedup();
    let (mut agreements, mut reviewed_runs) = (Agreements::default(), 0);
    for id in runs {
        if let Some(run) = read_run(app, project, id)?.filter(|run| filter.matches(run)) {
            reviewed_runs += u64::from(run.scores.iter().any(|score| score.source == ScoreSource::Person));
            agreements.add(id, &run.scores);
        }
    }
    Ok(AgreementReport { reviewed_runs, agreements: agreements.finish() })
}
