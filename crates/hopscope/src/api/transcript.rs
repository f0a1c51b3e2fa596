//! A run read as a conversation.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use foldhash::HashMap;
use hopscope_model::{Message, SpanContent, SpanId, Text};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::calls::model_calls;
use super::runs::{RunPath, open_run, page_size};
use super::{ApiResult, ApiRouter, blocking};
use crate::access::Reader;
use crate::app::App;

/// How far before a page the transcript looks for an agent's previous call.
const LOOK_BACK: usize = 16;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_transcript))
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
