//! The routes that read a run's bodies: one span, the transcript, and search within the run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use foldhash::HashMap;
use hopscope_ingest::Archive;
use hopscope_model::{Message, MessagePart, Run, SpanContent, SpanId, SpanKind, SpanView, Text, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::runs::{RunPath, open_run, page_size};
use super::{ApiError, ApiResult, ApiRouter, blocking};
use crate::access::Reader;
use crate::app::App;
use crate::project::Project;

const SEARCH_TIME: Duration = Duration::from_secs(5);
/// How far before a page the transcript looks for an agent's previous call.
const LOOK_BACK: usize = 16;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_span)).routes(routes!(get_transcript)).routes(routes!(search_run))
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
struct TranscriptParams {
    /// How many turns to skip
    offset: Option<usize>,
    /// Up to 1,000; 50 by default
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Transcript {
    turns: Vec<Turn>,
    total: usize,
}

/// One model call.
#[derive(Serialize, ToSchema)]
struct Turn {
    span_id: SpanId,
    agent: Option<Text>,
    /// The invocation that made the call.
    agent_span: Option<SpanId>,
    /// Messages at the start of the prompt that the invocation's previous call already showed.
    repeated_messages: usize,
    /// The rest of the prompt.
    input_messages: Vec<Message>,
    output_messages: Vec<Message>,
    thinned: bool,
}

/// The run's model calls in the order of its tree, each with only what is new in it
#[utoipa::path(get, path = "/api/runs/{trace_id}/transcript", tag = "runs", params(RunPath, TranscriptParams), responses((status = 200, body = Transcript)))]
async fn get_transcript(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
    Query(params): Query<TranscriptParams>,
) -> ApiResult<Transcript> {
    let (offset, limit) = (params.offset.unwrap_or_default(), page_size(params.limit)?);
    blocking(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        let mut archive = project.archive(run.summary.trace_id)?;
        let calls = model_calls(&run);
        let mut shown: HashMap<Option<SpanId>, SpanContent> = HashMap::default();
        let mut turns = Vec::new();
        let page = calls.iter().enumerate().take(offset.saturating_add(limit)).skip(offset.saturating_sub(LOOK_BACK));
        for (position, call) in page {
            let content = call.content(&mut archive)?;
            let repeated_messages =
                shown.get(&call.agent_span).map_or(0, |before| repeated(before, &content.input_messages));
            if position >= offset {
                turns.push(Turn {
                    span_id: call.span.span_id,
                    agent: call.span.agent.clone(),
                    agent_span: call.agent_span,
                    repeated_messages,
                    input_messages: content.input_messages[repeated_messages..].to_vec(),
                    output_messages: content.output_messages.clone(),
                    thinned: content.thinned,
                });
            }
            shown.insert(call.agent_span, content);
        }
        Ok(Json(Transcript { turns, total: calls.len() }))
    })
    .await
}

/// A request to a model, billed or failed, with the other spans that describe it.
pub struct ModelCall<'a> {
    pub span: &'a SpanView,
    pub agent_span: Option<SpanId>,
    twins: Vec<SpanId>,
    /// The step around it, if that holds no other call.
    own_step: Option<SpanId>,
}

impl ModelCall<'_> {
    /// Of several spans for one call, often only one holds the messages.
    pub fn content(&self, archive: &mut Archive<'_>) -> Result<SpanContent, ApiError> {
        let mut content = archive.content(self.span.span_id)?.unwrap_or_default();
        for twin in &self.twins {
            if content.input_messages.is_empty() {
                content = archive.content(*twin)?.filter(|twin| !twin.input_messages.is_empty()).unwrap_or(content);
            }
        }
        // Some frameworks note the answer only on the step around the call.
        if let Some(step) = self.own_step.filter(|_| content.output_messages.is_empty() && self.span.error.is_none()) {
            let answer = archive.content(step)?.and_then(|step| step.output);
            content.output_messages = answer.map(|answer| hopscope_ingest::read_answer(&answer)).unwrap_or_default();
        }
        Ok(content)
    }
}

/// In the order of the tree.
pub fn model_calls(run: &Run) -> Vec<ModelCall<'_>> {
    let counted_at = |span: &SpanView| span.call.as_ref()?.counted_at.filter(|at| at.trace_id == run.summary.trace_id);
    let mut twins: HashMap<SpanId, Vec<SpanId>> = HashMap::default();
    let steps = run.spans.iter().filter(|span| span.kind == SpanKind::Step);
    let mut calls_in_step: HashMap<SpanId, usize> = steps.map(|step| (step.span_id, 0)).collect();
    for span in run.spans.iter().filter(|span| span.kind == SpanKind::Llm) {
        if let Some(calls) = span.parent_id.and_then(|parent| calls_in_step.get_mut(&parent)) {
            *calls += 1;
        }
        if let Some(at) = counted_at(span) {
            twins.entry(at.span_id).or_default().push(span.span_id);
        }
    }
    let mut agents_above: Vec<&SpanView> = Vec::new();
    let mut calls = Vec::new();
    for span in &run.spans {
        while agents_above.pop_if(|agent| agent.depth >= span.depth).is_some() {}
        match span.kind {
            SpanKind::Agent => agents_above.push(span),
            SpanKind::Llm if counted_at(span).is_none() => calls.push(ModelCall {
                span,
                agent_span: agents_above.last().map(|agent| agent.span_id),
                twins: twins.remove(&span.span_id).unwrap_or_default(),
                own_step: span.parent_id.filter(|parent| calls_in_step.get(parent) == Some(&1)),
            }),
            _ => {}
        }
    }
    calls
}

/// How many messages at the start of `prompt` were the prompt and the answer of the call before.
fn repeated(before: &SpanContent, prompt: &[Message]) -> usize {
    let earlier = before.input_messages.iter().zip(prompt).take_while(|(old, new)| old == new).count();
    // Frameworks reword an answer when they send it back, so its place tells more than its text.
    let answers = if earlier == before.input_messages.len() && !before.output_messages.is_empty() {
        prompt[earlier..].iter().take_while(|message| message.role == "assistant").count()
    } else {
        0
    };
    earlier + answers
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
