//! A run's spans with their bodies: opening one, and finding those that hold a text.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use hopscope_model::{MessagePart, Run, SpanContent, SpanId, SpanView, Text, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::runs::{RunPath, open_run};
use super::{ApiError, ApiResult, ApiRouter, blocking};
use crate::access::Reader;
use crate::app::App;
use crate::project::Project;

const SEARCH_TIME: Duration = Duration::from_secs(5);

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_span)).routes(routes!(search_run))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct SpanPath {
    trace_id: String,
    /// A span id, or the start of one
    span_id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SpanDetail {
    pub start_time: Timestamp,
    #[serde(flatten)]
    pub span: SpanView,
    #[serde(flatten)]
    pub content: SpanContent,
}

/// One span, with its attributes as sent, its events, links and bodies
#[utoipa::path(get, path = "/api/runs/{trace_id}/spans/{span_id}", tag = "runs", params(SpanPath), responses((status = 200, body = SpanDetail)))]
async fn get_span(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<SpanPath>,
) -> ApiResult<SpanDetail> {
    blocking(move || open_span(&app, &project, &path.trace_id, &path.span_id).map(Json)).await
}

pub fn open_span(app: &App, project: &Project, run: &str, span: &str) -> Result<SpanDetail, ApiError> {
    let run = open_run(app, project, run)?;
    let trace_id = run.summary.trace_id;
    let mut span = SpanView { trace_id: Some(trace_id), ..find_span(&run, span)?.clone() };
    let content = project.archive(trace_id)?.content(span.span_id)?.unwrap_or_default();
    span.decision = content.decision.as_deref().map(Text::from).or(span.decision);
    Ok(SpanDetail { start_time: run.summary.start_time + span.start_ms, span, content })
}

pub fn find_span<'a>(run: &'a Run, name: &str) -> Result<&'a SpanView, ApiError> {
    let (whole, prefix) = (name.parse::<SpanId>().ok(), name.to_ascii_lowercase());
    let is_named = |id: SpanId| whole.map_or_else(|| id.to_string().starts_with(&prefix), |whole| whole == id);
    let mut named = run.spans.iter().filter(|span| is_named(span.span_id));
    match (named.next(), named.next()) {
        (Some(span), None) => Ok(span),
        (Some(_), Some(_)) => Err(ApiError::invalid(format!("{name:?} starts the ids of several spans"))),
        (None, _) => Err(ApiError::not_found(format!(
            "run {} has no span {:?}",
            run.summary.trace_id,
            Text::shortened(name, 40)
        ))),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchParams {
    text: String,
}

#[derive(Serialize, ToSchema)]
struct SpanMatches {
    span_ids: Vec<SpanId>,
    /// False if time ran out before the last span.
    complete: bool,
}

/// The spans of a run whose bodies hold a text, in any case
#[utoipa::path(get, path = "/api/runs/{trace_id}/search", tag = "runs", params(RunPath, SearchParams), responses((status = 200, body = SpanMatches)))]
async fn search_run(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
    Query(params): Query<SearchParams>,
) -> ApiResult<SpanMatches> {
    blocking(move || {
        let (run, began) = (open_run(&app, &project, &path.trace_id)?, Instant::now());
        let mut archive = project.archive(run.summary.trace_id)?;
        let (wanted, mut span_ids) = (params.text.to_lowercase(), Vec::new());
        for span in &run.spans {
            if began.elapsed() > SEARCH_TIME {
                return Ok(Json(SpanMatches { span_ids, complete: false }));
            }
            let content = archive.content(span.span_id)?.unwrap_or_default();
            if texts(&content).any(|text| text.to_lowercase().contains(&wanted)) {
                span_ids.push(span.span_id);
            }
        }
        Ok(Json(SpanMatches { span_ids, complete: true }))
    })
    .await
}

fn texts(content: &SpanContent) -> impl Iterator<Item = &String> {
    let parts = content.input_messages.iter().chain(&content.output_messages).flat_map(|message| &message.parts);
    let in_messages = parts.filter_map(|part| match part {
        MessagePart::Text { content }
        | MessagePart::Reasoning { content }
        | MessagePart::ToolResult { content, .. } => Some(content),
        MessagePart::ToolCall { arguments, .. } => Some(arguments),
        MessagePart::Media { .. } | MessagePart::Other { .. } => None,
    });
    in_messages.chain(
        [&content.input, &content.output, &content.goal, &content.decision, &content.state].into_iter().flatten(),
    )
}
