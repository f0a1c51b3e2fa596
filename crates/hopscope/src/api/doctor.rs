//! What is wrong with a project's instrumentation, and the setting that fixes it.

use std::cmp::Reverse;

use axum::Json;
use axum::extract::Query;
use hopscope_model::{SymptomKind, Text, TraceId};
use hopscope_store::SymptomTotals;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiResult, ApiRouter, FilterQuery, blocking, parse_filter};
use crate::access::Reader;
use crate::project::Rejections;
use crate::search;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(doctor))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    /// What makes figures wrong or incomplete comes first, and then the most widespread.
    pub problems: Vec<Problem>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub kind: SymptomKind,
    /// The instrumentation scope, the model or the reason for rejection.
    pub subject: Text,
    pub runs: u64,
    /// Spans, or for a refused request, requests.
    pub count: u64,
    pub example: Option<TraceId>,
    pub message: String,
    pub fix: String,
}

/// Faults in the instrumentation, each with its fix
#[utoipa::path(get, path = "/api/doctor", tag = "statistics", params(FilterQuery), responses((status = 200, body = Diagnosis)))]
async fn doctor(Reader(project): Reader, Query(params): Query<FilterQuery>) -> ApiResult<Diagnosis> {
    let filter = parse_filter(params.q.as_deref())?;
    blocking(move || {
        let symptoms = project.store.symptoms(&search::resolve(&project, filter)?)?;
        let mut problems: Vec<Problem> = symptoms.into_iter().map(explain).collect();
        problems.extend(
            project.rejections().into_iter().map(|(reason, rejections)| explain_rejections(reason, rejections)),
        );
        let is_harmless = |kind| matches!(kind, SymptomKind::DoubleInstrumentation | SymptomKind::NoContent);
        problems.sort_by_key(|problem| (is_harmless(problem.kind), Reverse(problem.count)));
        Ok(Json(Diagnosis { problems }))
    })
    .await
}

fn explain(SymptomTotals { kind, subject, runs, spans, example }: SymptomTotals) -> Problem {
    let name = if subject.is_empty() { "An unnamed source" } else { &subject };
    let (message, fix) = match kind {
        SymptomKind::DoubleInstrumentation => (
            format!("{name} reports model calls that another instrumentation reports too. Each is counted once."),
            format!("Keep the framework's instrumentation and turn off {name}, for example through OTEL_PYTHON_DISABLED_INSTRUMENTATIONS or OTEL_NODE_DISABLED_INSTRUMENTATIONS."),
        ),
        SymptomKind::DroppedAttributes => (
            format!("The SDK dropped attributes, events or links from spans of {name}, so messages or tokens may be missing."),
            "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 and OTEL_SPAN_EVENT_COUNT_LIMIT=10000.".into(),
        ),
        SymptomKind::TruncatedBodies => (
            format!("Prompts or results from {name} arrive cut short, so they cannot be replayed exactly."),
            "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT.".into(),
        ),
        SymptomKind::NoUsage => (
            format!("Model calls from {name} report no tokens, so their cost is missing."),
            "For streamed OpenAI calls pass stream_options={\"include_usage\": true}. On spans of your own set gen_ai.usage.input_tokens and gen_ai.usage.output_tokens.".into(),
        ),
        SymptomKind::NoContent => (
            format!("Model calls from {name} carry no messages, so they cannot be searched, judged or replayed."),
            "If you want them, turn on the instrumentation's content capture. For OpenTelemetry's own that is OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (older ones take true, and need logs exported too).".into(),
        ),
        SymptomKind::UnpricedModel => (
            format!("{name} has no known price, so its calls are missing from the cost."),
            format!("Add a [[prices]] entry with model = {:?} to hopscope.toml. History is repriced at the next start.", subject.as_str()),
        ),
        SymptomKind::LostContext => (
            format!("Spans from {name} have lost their place in the trace."),
            "Pass traceparent across each process, queue and background task (OTEL_PROPAGATORS=tracecontext, with the HTTP client and server both instrumented), and flush spans before exit.".into(),
        ),
        SymptomKind::RejectedSpans => (format!("Spans from {name} were rejected."), INVALID_SPANS_FIX.into()),
    };
    Problem { kind, subject, runs, count: spans, example: Some(example), message, fix }
}

const INVALID_SPANS_FIX: &str =
    "Send spans through an OpenTelemetry SDK, which gives each a valid trace id and span id.";

fn explain_rejections(reason: &str, Rejections { count, latest }: Rejections) -> Problem {
    let fix = match reason {
        "request_too_large" => "Set OTEL_BSP_MAX_EXPORT_BATCH_SIZE=64, or raise limits.request_mb in hopscope.toml.",
        "request_unsupported" | "request_undecodable" => {
            "Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and send to /v1/traces."
        }
        "request_overloaded" | "request_unfinished" => {
            "Exporters retry these for 10 s. If they go on, raise OTEL_EXPORTER_OTLP_TIMEOUT or add servers."
        }
        "run_too_large" => "Start a new trace for each unit of work, or raise limits.spans_per_run in hopscope.toml.",
        "too_many_names" => "Keep ids out of agent, workflow and tool names, or raise limits.names in hopscope.toml.",
        "too_many_open_runs" => "End and export each run's root span, or raise limits.open_runs in hopscope.toml.",
        "too_deep" | "resource_too_large" => {
            "Send large or deeply nested values as JSON strings, on spans and not on the resource."
        }
        "request_not_stored" => "Free some disk space, or bring the database back.",
        _ => INVALID_SPANS_FIX,
    };
    let message = format!("Telemetry has been turned away since the server started. The latest cause: {latest}");
    Problem {
        kind: SymptomKind::RejectedSpans,
        subject: reason.into(),
        runs: 0,
        count,
        example: None,
        message,
        fix: fix.into(),
    }
}
