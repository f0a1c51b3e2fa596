//! The trace-record API: a thin view of runs and statistics, for dashboards that were written against it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use hopscope_model::stats::Figures;
use hopscope_model::{Money, Nanos, RunStatus, RunSummary, StatsQuery, Text};
use hopscope_store::ListQuery;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::trace_record::{self, MADE_ROOT, TraceRecord};
use crate::access::Reader;
use crate::alerts::{AnomalySummary, CostSummary, summarise};
use crate::api::runs::{RunPath, open_run, page_size};
use crate::api::{ApiError, ApiResult, ApiRouter, ReadTurn, blocking};
use crate::app::App;
use crate::pipeline::read_run;
use crate::project::Project;
use crate::search::LARGEST_PAGE;

const DEFAULT_LIMIT: usize = 20;
/// Skipped runs have to be read, so an offset cannot go as deep as a cursor.
const LARGEST_OFFSET: usize = 100_000;
const QUERY_LENGTH: usize = 80;
const FEWEST_FOR_P95: u64 = 20;
/// Up to here percentiles are taken as trace-record collectors take them, which can be one rank above ours.
const FEW_RUNS: usize = 100;

pub fn routes() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(list_trace_records))
        .routes(routes!(get_trace_record))
        .routes(routes!(get_record_stats))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RecordListParams {
    /// Up to 1,000; 20 by default
    limit: Option<usize>,
    /// How many runs to skip, up to 100,000
    offset: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct RecordList {
    /// Newest first.
    traces: Vec<RecordSummary>,
    /// How many runs there are in all.
    total: u64,
}

#[derive(Serialize, ToSchema)]
struct RecordSummary {
    /// 12 digits for a run that came with so few, and otherwise 32.
    trace_id: String,
    /// The first 80 characters of the user's request.
    query: String,
    duration_ms: Nanos,
    /// Input plus output, unless the run states its own total.
    total_tokens: Option<u64>,
    /// Null if no call has a price.
    total_cost: Option<Money>,
    /// The sender's label; empty if there is none.
    complexity: Text,
    span_count: u64,
    status: RunStatus,
    /// ISO 8601, in UTC.
    start_time: String,
    /// The mean of the score `overall`.
    evaluation_score: Option<f64>,
}

impl From<RunSummary> for RecordSummary {
    fn from(run: RunSummary) -> Self {
        Self {
            trace_id: trace_record::short_trace_id(run.trace_id),
            query: run.query.unwrap_or_default().chars().take(QUERY_LENGTH).collect(),
            duration_ms: run.duration_ms,
            total_tokens: run.total_tokens,
            total_cost: run.cost_usd,
            complexity: run.complexity.unwrap_or_default(),
            span_count: run.span_count.saturating_sub(run.attributes.contains_key(MADE_ROOT).into()),
            status: run.status,
            start_time: trace_record::iso(run.start_time),
            evaluation_score: run.score,
        }
    }
}

/// Runs, as summaries of trace records
#[utoipa::path(get, path = "/api/dashboard/traces", tag = "trace records", params(RecordListParams), responses((status = 200, body = RecordList)))]
async fn list_trace_records(Reader(project): Reader, Query(params): Query<RecordListParams>) -> ApiResult<RecordList> {
    let (limit, mut offset) = (page_size(params.limit.or(Some(DEFAULT_LIMIT)))?, params.offset.unwrap_or_default());
    if offset > LARGEST_OFFSET {
        return Err(ApiError::invalid(format!(
            "offset is {offset}, and must be at most {LARGEST_OFFSET}; /api/runs has cursors"
        )));
    }
    blocking(move || {
        let mut query = ListQuery::default();
        loop {
            query.limit = if offset > 0 { offset.min(LARGEST_PAGE) } else { limit };
            let page = project.store.list(&query)?;
            if offset > 0 && page.next_cursor.is_some() {
                (offset, query.cursor) = (offset - query.limit, page.next_cursor);
                continue;
            }
            let total = if page.total_capped { totals(&project)?.runs } else { page.total };
            return Ok(Json(RecordList {
                traces: page.runs.into_iter().skip(offset).map(Into::into).collect(),
                total,
            }));
        }
    })
    .await
}

/// One run as a trace record, with the attributes of every span
#[utoipa::path(get, path = "/api/dashboard/traces/{trace_id}", tag = "trace records", params(RunPath), responses((status = 200, body = TraceRecord)))]
async fn get_trace_record(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
) -> ApiResult<TraceRecord> {
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || {
        let imported = trace_record::trace_id_of(&path.trace_id).map(|id| read_run(&app, &project, id)).transpose()?;
        let run = imported.flatten().map_or_else(|| open_run(&app, &project, &path.trace_id), Ok)?;
        Ok(Json(trace_record::from_run(&run, &mut project.archive(run.summary.trace_id)?)?))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct RecordStats {
    traces: RecordTotals,
    cost: CostSummary,
    anomalies: AnomalySummary,
}

/// With no runs, it has only `total_traces`.
#[derive(Serialize, ToSchema)]
struct RecordTotals {
    /// How many runs there are.
    total_traces: u64,
    #[serde(flatten)]
    figures: Option<RecordFigures>,
}

#[derive(Serialize, ToSchema)]
struct RecordFigures {
    /// Of the runs that have ended, like the percentiles.
    avg_duration_ms: Option<f64>,
    p50_duration_ms: Option<f64>,
    /// Null under 20 runs.
    p95_duration_ms: Option<f64>,
    /// For each run.
    avg_tokens: Option<u64>,
    /// US dollars; null if no call has a price.
    total_cost: Option<f64>,
    /// For each run.
    avg_cost: Option<f64>,
    /// The mean of the score `overall`, over the runs that have one.
    avg_quality_score: Option<f64>,
}

/// Latency, tokens, cost, quality and anomalies over all runs
#[utoipa::path(get, path = "/api/dashboard/stats", tag = "trace records", responses((status = 200, body = RecordStats)))]
async fn get_record_stats(State(app): State<Arc<App>>, Reader(project): Reader) -> ApiResult<RecordStats> {
    blocking(move || {
        let all = totals(&project)?;
        let figures = (all.runs > 0).then(|| figures(&project, &all)).transpose()?;
        let (cost, anomalies) = summarise(&app, &project)?;
        Ok(Json(RecordStats { traces: RecordTotals { total_traces: all.runs, figures }, cost, anomalies }))
    })
    .await
}

fn totals(project: &Project) -> Result<Figures, ApiError> {
    let mut rows = project.store.stats(&StatsQuery::default())?;
    Ok(rows.pop().map(|row| row.figures).unwrap_or_default())
}

fn figures(project: &Project, all: &Figures) -> Result<RecordFigures, ApiError> {
    let [p50, p95] = if all.runs <= FEW_RUNS as u64 {
        let runs = project.store.list(&ListQuery { limit: FEW_RUNS, ..ListQuery::default() })?.runs;
        let mut durations: Vec<Nanos> =
            runs.iter().filter(|run| run.status != RunStatus::Running).map(|run| run.duration_ms).collect();
        durations.sort();
        [50, 95].map(|percent| durations.get(durations.len() * percent / 100).copied())
    } else {
        [all.p50_ms, all.p95_ms]
    };
    let rounded = |value: f64, decimals| (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals);
    let millis = |time: Option<Nanos>| time.map(|time| rounded(time.as_millis_f64(), 1));
    let (runs, usd) = (all.runs as f64, all.spend.cost_usd.map(Money::as_usd));
    Ok(RecordFigures {
        avg_duration_ms: millis(all.mean_ms),
        p50_duration_ms: millis(p50),
        p95_duration_ms: millis(p95).filter(|_| all.runs >= FEWEST_FOR_P95),
        avg_tokens: all.total_tokens.map(|tokens| (tokens as f64 / runs).round_ties_even() as u64),
        total_cost: usd.map(|usd| rounded(usd, 4)),
        avg_cost: usd.map(|usd| rounded(usd / runs, 4)),
        avg_quality_score: all.mean_score.map(|score| rounded(score, 2)),
    })
}
