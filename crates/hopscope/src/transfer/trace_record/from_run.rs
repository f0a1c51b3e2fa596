//! Any run as a trace record.

use foldhash::HashMap;
use hopscope_ingest::{Archive, Signal};
use hopscope_model::{Attributes, Money, Nanos, Run, RunStatus, Score, ScoreSource, SpanId, SpanView, Text, Timestamp};
use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::trace::v1::{Span, TracesData};
use prost::{DecodeError, Message};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::dates::{iso, unix_seconds};
use super::values::{from_any, from_pairs, text};
use super::{
    EVALUATION_EVENT, MADE_ROOT, OVERALL, OVERALL_FIELD, QUERY, REPLACED, SCOPE, UNTIMED, short_trace_id, shorten,
};
use crate::api::ApiError;

/// One run with all its spans and their attributes.
#[derive(Serialize, ToSchema)]
pub struct TraceRecord {
    /// 12 digits for a run that came with so few, and otherwise 32.
    trace_id: String,
    /// The user's request; empty if unknown.
    query: String,
    /// ISO 8601, in UTC.
    start_time: String,
    /// ISO 8601, in UTC.
    end_time: String,
    duration_ms: Nanos,
    /// Input plus output, unless the run states its own total.
    total_tokens: Option<u64>,
    /// Null if no call has a price.
    total_cost: Option<Money>,
    /// The sender's label; empty if there is none.
    complexity: Text,
    status: RunStatus,
    /// Depth first.
    spans: Vec<RecordSpan>,
    /// `overall_score`, and `{score, reason}` under the name of each other score of the run.
    #[schema(value_type = HashMap<String, Value>)]
    evaluation: Attributes,
}

#[derive(Serialize, ToSchema)]
struct RecordSpan {
    span_id: String,
    /// Empty at the top of the tree.
    parent_id: String,
    trace_id: String,
    name: String,
    /// Unix seconds. Left out if the span came without.
    #[serde(skip_serializing_if = "Option::is_none")]
    start_time: Option<f64>,
    /// Unix seconds. Left out if the span came without.
    #[serde(skip_serializing_if = "Option::is_none")]
    end_time: Option<f64>,
    duration_ms: Option<Nanos>,
    /// `ok` or `error`.
    status: &'static str,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Text>,
    /// The service that sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<Text>,
    /// The instrumentation that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    /// As sent.
    #[schema(value_type = HashMap<String, Value>)]
    attributes: Attributes,
    /// Its events, then its log records.
    events: Vec<RecordEvent>,
}

#[derive(Serialize, ToSchema)]
struct RecordEvent {
    name: String,
    /// Unix seconds.
    timestamp: f64,
    /// A log record's body is here too: its members if it is a map, and otherwise as `body`.
    #[schema(value_type = HashMap<String, Value>)]
    attributes: Attributes,
}

/// A run's spans as they were sent, with their scopes, and its log records, by span id.
#[derive(Default)]
struct Sent {
    spans: HashMap<Vec<u8>, (Span, String)>,
    logs: HashMap<Vec<u8>, Vec<RecordEvent>>,
}

pub fn from_run(run: &Run, archive: &mut Archive<'_>) -> Result<TraceRecord, ApiError> {
    let (mut sent, mut decoded) = (Sent::default(), Ok(()));
    archive.export(&mut |signal, request| decoded = decoded.clone().and_then(|()| sent.add(signal, &request)))?;
    decoded.map_err(ApiError::internal)?;

    let summary = &run.summary;
    let trace_id = short_trace_id(summary.trace_id);
    let is_short = trace_id != summary.trace_id.to_string();
    let span_id = |id: SpanId| if is_short { shorten(id.to_string()) } else { id.to_string() };
    let root = run.spans.first().map(|span| span.span_id);
    let (mut spans, mut query, mut made_root) = (Vec::new(), None, None);
    for view in &run.spans {
        let mut span = sent.take(view, summary.start_time);
        if Some(view.span_id) == root {
            query = span.attributes.get(QUERY).cloned().map(text);
            span.events.retain(|event| event.name != EVALUATION_EVENT);
        }
        if span.attributes.contains_key(MADE_ROOT) {
            made_root = Some(view.span_id);
            continue;
        }
        span.restore();
        let parent_id = view.parent_id.filter(|_| view.parent_id != made_root).map(span_id).unwrap_or_default();
        spans.push(RecordSpan { span_id: span_id(view.span_id), parent_id, trace_id: trace_id.clone(), ..span });
    }
    // Checks are worked out from the spans, wherever they go.
    let is_of_run =
        |score: &&Score| score.source != ScoreSource::Check && (score.span_id.is_none() || score.span_id == root);
    let criteria = run.scores.iter().filter(is_of_run).filter(|score| score.name != OVERALL);
    let overall = summary.score.map(|score| (OVERALL_FIELD.into(), json!(score)));
    Ok(TraceRecord {
        query: query.or_else(|| Some(summary.query.as_ref()?.to_string())).unwrap_or_default(),
        start_time: iso(summary.start_time),
        end_time: iso(summary.start_time + summary.duration_ms),
        duration_ms: summary.duration_ms,
        total_tokens: summary.total_tokens,
        total_cost: summary.cost_usd,
        complexity: summary.complexity.clone().unwrap_or_default(),
        status: summary.status,
        evaluation: overall
            .into_iter()
            .chain(criteria.map(|score| (score.name.to_string(), criterion(score))))
            .collect(),
        trace_id,
        spans,
    })
}

fn criterion(score: &Score) -> Value {
    let value =
        score.value.map(|value| if value == f64::from(value as i32) { json!(value as i32) } else { json!(value) });
    match (&score.label, value, &score.reason) {
        (Some(label), None, None) => json!(label),
        (Some(label), value, reason) => json!({"score": value, "label": label, "reason": reason}),
        (None, value, reason) => json!({"score": value, "reason": reason}),
    }
}

impl Sent {
    fn add(&mut self, signal: Signal, request: &[u8]) -> Result<(), DecodeError> {
        if signal == Signal::Logs {
            let scopes = LogsData::decode(request)?.resource_logs.into_iter().flat_map(|resource| resource.scope_logs);
            for log in scopes.flat_map(|scope| scope.log_records) {
                let mut attributes = from_pairs(log.attributes);
                match log.body.map(from_any).unwrap_or_default() {
                    Value::Null => {}
                    Value::Object(members) => attributes.extend(members),
                    body => attributes.extend([("body".into(), body)]),
                }
                let name = attributes
                    .shift_remove("event.name")
                    .filter(|_| log.event_name.is_empty())
                    .map_or(log.event_name, text);
                let time = if log.time_unix_nano == 0 { log.observed_time_unix_nano } else { log.time_unix_nano };
                self.logs.entry(log.span_id).or_default().push(RecordEvent::new(name, time, attributes));
            }
            return Ok(());
        }
        for scope in TracesData::decode(request)?.resource_spans.into_iter().flat_map(|resource| resource.scope_spans) {
            let name = scope.scope.unwrap_or_default().name;
            for span in scope.spans {
                if self
                    .spans
                    .get(&span.span_id)
                    .is_none_or(|(copy, _)| copy.end_time_unix_nano < span.end_time_unix_nano)
                {
                    self.spans.insert(span.span_id.clone(), (span, name.clone()));
                }
            }
        }
        Ok(())
    }

    /// All but its ids.
    fn take(&mut self, view: &SpanView, run_start: Timestamp) -> RecordSpan {
        let id = &view.span_id.to_bytes()[..];
        let (span, scope) = self.spans.remove(id).unwrap_or_default();
        let events = span
            .events
            .into_iter()
            .map(|event| RecordEvent::new(event.name, event.time_unix_nano, from_pairs(event.attributes)));
        let start = run_start + view.start_ms;
        RecordSpan {
            span_id: String::new(),
            parent_id: String::new(),
            trace_id: String::new(),
            name: if span.name.is_empty() { view.name.to_string() } else { span.name },
            start_time: Some(unix_seconds(start)),
            end_time: view.duration_ms.map(|duration| unix_seconds(start + duration)),
            duration_ms: view.duration_ms,
            status: if view.error.is_some() { "error" } else { "ok" },
            error: view.error.clone().filter(|error| !error.is_empty()),
            service: view.service.clone(),
            scope: Some(scope).filter(|scope| !scope.is_empty() && scope != SCOPE),
            attributes: from_pairs(span.attributes),
            events: events.chain(self.logs.remove(id).unwrap_or_default()).collect(),
        }
    }
}

impl RecordSpan {
    /// Takes off what an import added.
    fn restore(&mut self) {
        if self.attributes.shift_remove(UNTIMED).is_some() {
            (self.start_time, self.end_time) = (None, None);
        }
        let Some(Value::Object(replaced)) = self.attributes.shift_remove(REPLACED) else { return };
        self.attributes.retain(|key, value| match replaced.get(key) {
            Some(Value::Null) => false,
            Some(before) => {
                value.clone_from(before);
                true
            }
            None => true,
        });
    }
}

impl RecordEvent {
    fn new(name: String, unix_nanos: u64, attributes: Attributes) -> Self {
        Self { name, timestamp: unix_seconds(Timestamp(unix_nanos.try_into().unwrap_or(i64::MAX))), attributes }
    }
}
