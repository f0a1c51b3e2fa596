//! From a reading of a span to the model's [`Span`], and on demand to its whole content.

mod call;
mod content;
mod conversation;
mod extras;
mod failure;
mod flattened;
pub mod messages;
pub mod payload;

use std::borrow::Cow;

pub use content::content;
use conversation::Side;
use hopscope_model::{Fingerprint, Handoff, Hints, Nanos, Span, SpanId, SpanKind, Text, ToolCall, stable_hash};

use crate::PayloadCheck;
use crate::dialect::{Field, Reading, field_of, message_role, tool_name};
use crate::json::Json;
use crate::otlp::{Attribute, Record, Signal, Value};

/// In characters.
const NAME_LENGTH: usize = 256;
const PREVIEW_LENGTH: usize = 200;
const ERROR_LENGTH: usize = 500;
/// In bytes, for a label's key and for its value.
const LABEL_LENGTH: usize = 128;
/// For a span, and again for its resource.
const MAX_LABELS: usize = 32;

/// What a resource says about each of its spans.
#[derive(Default)]
pub struct Sender {
    service: Option<Text>,
    workflow: Option<Text>,
    thread: Option<Text>,
    user: Option<Text>,
    labels: Vec<(Text, Text)>,
}

impl Sender {
    pub fn new(resource: &Record) -> Self {
        let mut sender = Self::default();
        for attribute in &resource.attributes {
            let slot = match field_of(attribute.key) {
                _ if attribute.key == "service.name" => &mut sender.service,
                Some(Field::Workflow) => &mut sender.workflow,
                Some(Field::Thread) => &mut sender.thread,
                Some(Field::User) => &mut sender.user,
                // These describe the SDK and the process, on every span, and nobody filters runs by them.
                _ if attribute.key.starts_with("telemetry.") || attribute.key.starts_with("process.") => continue,
                _ => {
                    sender.labels.extend(label(attribute));
                    continue;
                }
            };
            *slot = attribute.value.text().and_then(|text| name(&text));
        }
        sender.labels.truncate(MAX_LABELS);
        sender
    }
}

/// Whether a log record has content, usage or an evaluation.
pub fn is_worth_keeping(log: &Reading) -> bool {
    let fields =
        [Field::InputMessages, Field::OutputMessages, Field::System, Field::Input, Field::Output, Field::ScoreName];
    log.stand_in.is_some()
        || log.has_usage()
        || message_role(log.record).is_some()
        || fields.iter().any(|field| log.has(*field))
}

pub fn span(id: SpanId, reading: &Reading, sender: &Sender, check: Option<&PayloadCheck>) -> Span {
    let (record, kind) = (reading.record, reading.kind);
    let named = |field| reading.text(field).and_then(|text| name(&text));
    let mut span = Span::new(id, Text::shortened(record.name, NAME_LENGTH), kind, record.time());
    span.hints = reading.hints | wire_hints(record);
    if span.hints.contains(Hints::GRAPH_NODE) {
        span.name = named(Field::GraphNode).unwrap_or(span.name);
    }
    place(reading, &mut span);
    span.emitter = Text::shortened(reading.scope, NAME_LENGTH);
    span.service = sender.service.clone();
    span.thread = named(Field::Thread).or_else(|| sender.thread.clone());
    span.user = named(Field::User).or_else(|| sender.user.clone());
    span.workflow = named(Field::Workflow).or_else(|| sender.workflow.clone());
    if kind == SpanKind::Workflow && span.workflow.is_none() {
        span.workflow = record.name.strip_prefix("invoke_workflow ").and_then(name);
    }
    span.agent = named(Field::Agent);
    if kind == SpanKind::Agent && span.agent.is_none() {
        span.hints |= Hints::UNNAMED_AGENT;
    }
    span.error = failure::error(reading, &mut span.hints);
    let request = conversation::request(reading);
    let earlier = request.is_none().then(|| conversation::earlier_request(reading)).flatten();
    span.hints.set(Hints::EARLIER_TASK, earlier.is_some());
    span.task = request.as_deref().or(earlier.as_deref()).filter(|task| !payload::is_withheld(task)).and_then(preview);
    span.input = fingerprint(reading, Side::Input, &mut span.hints);
    span.output = fingerprint(reading, Side::Output, &mut span.hints);
    span.call = call::call(reading, &mut span.hints);
    span.hints.set(Hints::TOOL_DEFINITIONS, span.call.is_some() && content::may_define_tools(reading));
    if kind == SpanKind::Tool || kind == SpanKind::Handoff && reading.input_is_routing {
        let call_id = reading.text(Field::ToolCallId).map(|id| stable_hash(&*id));
        span.tool = Some(ToolCall { name: Text::shortened(&tool_name(reading), NAME_LENGTH), call_id });
    }
    span.handoff = handoff(reading, check, request.as_deref());
    span.extras = extras::extras(reading, &span);
    span.labels = reading.unread.iter().filter_map(|attribute| label(attribute)).take(MAX_LABELS).collect();
    if !span.hints.contains(Hints::LOG) {
        span.labels.extend_from_slice(&sender.labels);
    }
    span
}

/// Sets where the span is in its tree and in time.
fn place(reading: &Reading, span: &mut Span) {
    let record = reading.record;
    // A parent id of the wrong length still says that the span is no root.
    let is_root = record.parent_id.iter().all(|byte| *byte == 0);
    let garbled = || SpanId::new(stable_hash(record.parent_id)).filter(|_| !is_root);
    span.parent = SpanId::try_from(record.parent_id).ok().or_else(garbled);
    span.end = if reading.signal == Signal::Logs { Some(span.start) } else { record.end };
    if let Some(stand_in) = reading.stand_in {
        // Work is logged when it is over.
        let took = record.attribute("duration_ms").and_then(Value::number).unwrap_or(0.0);
        span.start = span.start - Nanos::from_millis_f64(took.max(0.0));
        span.parent = stand_in.parent;
    } else if reading.signal == Signal::Logs {
        span.hints |= Hints::LOG;
    }
}

fn wire_hints(record: &Record) -> Hints {
    let kind = match record.kind {
        2 => Hints::SERVER,
        4 => Hints::PRODUCER,
        5 => Hints::CONSUMER,
        _ => Hints::empty(),
    };
    let parent = match record.flags & 0x300 {
        _ if record.parent_id.is_empty() => Hints::empty(),
        0x300 => Hints::REMOTE_PARENT,
        0x100 => Hints::LOCAL_PARENT,
        _ => Hints::empty(),
    };
    let dropped = if record.dropped == Default::default() { Hints::empty() } else { Hints::DROPPED_DATA };
    kind | parent | dropped
}

fn fingerprint(reading: &Reading, side: Side, hints: &mut Hints) -> Option<Fingerprint> {
    if !matches!(reading.kind, SpanKind::Tool | SpanKind::Handoff) {
        return conversation::fingerprint(reading, side, hints);
    }
    let text = conversation::plain(reading, side).filter(|text| !payload::is_withheld(text))?;
    if payload::is_cut_off(&text) {
        *hints |= Hints::TRUNCATED;
    }
    Some(payload::fingerprint(&text, side))
}

fn handoff(reading: &Reading, check: Option<&PayloadCheck>, request: Option<&str>) -> Option<Box<Handoff>> {
    if !matches!(reading.kind, SpanKind::Handoff | SpanKind::Agent) {
        return None;
    }
    let named = |field| reading.text(field).and_then(|text| name(&text));
    let schema_error = check.and_then(|check| {
        let receiver = if reading.kind == SpanKind::Agent { Field::Agent } else { Field::HandoffTo };
        check(&reading.text(receiver)?, &handed_over(reading, request)?)
    });
    let handoff = Handoff {
        from: named(Field::HandoffFrom),
        to: named(Field::HandoffTo),
        goal: reading.text(Field::Goal).and_then(|goal| preview(&goal)),
        valid: reading.get(Field::HandoffValid).and_then(Value::flag),
        attempt: reading.number(Field::HandoffAttempt).filter(|attempt| *attempt >= 0.0).map(|attempt| attempt as u32),
        schema_error: schema_error.map(|error| Text::shortened(&error, ERROR_LENGTH)),
    };
    (reading.kind == SpanKind::Handoff || handoff != Handoff::default()).then(|| Box::new(handoff))
}

/// The payload that a receiver's schema applies to. One that the sender's SDK cut short cannot be judged.
fn handed_over<'a>(reading: &Reading<'a>, request: Option<&'a str>) -> Option<Cow<'a, str>> {
    if let Some(payload) = reading.text(Field::Payload) {
        return Some(payload).filter(|payload| !payload::is_withheld(payload));
    }
    let input = reading.text(Field::Input).filter(|_| !reading.input_is_routing).or(request.map(Cow::Borrowed))?;
    let object = payload::arguments(Json::structure(&input).filter(|_| !payload::is_cut_off(&input))?);
    object.is_object().then(|| object.raw().to_owned().into())
}

fn label(attribute: &Attribute) -> Option<(Text, Text)> {
    let value = attribute.value.text()?;
    let is_short = attribute.key.len().max(value.len()) <= LABEL_LENGTH;
    is_short.then(|| (attribute.key.into(), Text::from(&*value)))
}

fn name(text: &str) -> Option<Text> {
    shortened(text, NAME_LENGTH)
}

fn preview(text: &str) -> Option<Text> {
    shortened(text, PREVIEW_LENGTH)
}

fn shortened(text: &str, length: usize) -> Option<Text> {
    let text = text.trim_ascii();
    (!text.is_empty()).then(|| Text::shortened(text, length))
}
