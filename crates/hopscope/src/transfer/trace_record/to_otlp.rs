//! A trace record as OTLP spans.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use hopscope_model::{Attributes, Nanos, Text, Timestamp};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status, span};
use prost::Message;
use serde_json::{Value, json};

use super::layout::{self, Timing};
use super::values::{number, text, to_pairs};
use super::{EVALUATION_EVENT, MADE_ROOT, OVERALL, OVERALL_FIELD, QUERY, REPLACED, SCOPE, UNTIMED, dates, widen};
use crate::transfer::request::Headers;

const OPERATION: &str = "gen_ai.operation.name";
const AGENT: &str = "gen_ai.agent.name";

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("{field} {value} {complaint}")]
    Field { field: &'static str, value: Text, complaint: &'static str },
    #[error("the trace record has no {0}")]
    Missing(&'static str),
}

type Result<T> = std::result::Result<T, RecordError>;

/// A record, a span or an event, whose fields are taken out as they are read.
struct Fields(Attributes);

impl Fields {
    fn take<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Value) -> std::result::Result<T, &'static str>,
    ) -> Result<T> {
        let mut value = self.0.swap_remove(field).unwrap_or_default();
        read(&mut value).map_err(|complaint| RecordError::Field {
            field,
            value: Text::shortened(&value.to_string(), 60),
            complaint,
        })
    }

    fn text(&mut self, field: &str) -> String {
        text(self.0.swap_remove(field).unwrap_or_default())
    }

    fn time(&mut self, field: &'static str) -> Result<Option<Timestamp>> {
        self.take(field, |value| dates::read(value))
    }

    /// Collectors write 0 for what they do not know.
    fn amount(&mut self, field: &'static str) -> Result<Option<f64>> {
        self.take(field, |value| match number(value) {
            Some(amount) => Ok(Some(amount).filter(|amount| *amount > 0.0)),
            None if value.is_null() || *value == "" || *value == "NaN" => Ok(None),
            None => Err("is not a number"),
        })
    }

    /// A start, and a duration, which wins over an end.
    fn times(&mut self) -> Result<(Option<Timestamp>, Option<Nanos>)> {
        let (start, end) = (self.time("start_time")?, self.time("end_time")?);
        let between = start.zip(end).map(|(start, end)| (end - start).max(Nanos::ZERO));
        let duration = self.amount("duration_ms")?.map(Nanos::from_millis_f64).or(between);
        Ok((start.or(end.map(|end| end - duration.unwrap_or_default())), duration))
    }

    fn object(&mut self, field: &'static str) -> Result<Attributes> {
        self.take(field, |value| match value {
            Value::Null => Ok(Attributes::new()),
            Value::Object(members) => Ok(std::mem::take(members)),
            _ => Err("is not an object"),
        })
    }

    fn list(&mut self, field: &'static str) -> Result<Vec<Self>> {
        self.take(field, |value| match value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                Ok(items.iter_mut().filter_map(Value::as_object_mut).map(std::mem::take).map(Self).collect())
            }
            _ => Err("is not a list of objects"),
        })
    }

    /// `None` if it does not say.
    fn failed(&mut self) -> Option<bool> {
        match self.text("status").trim().to_lowercase().as_str() {
            "error" | "failed" | "failure" => Some(true),
            "ok" | "success" => Some(false),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Draft {
    id: u64,
    parent: Option<u64>,
    name: String,
    start: Option<Timestamp>,
    duration: Option<Nanos>,
    failed: Option<bool>,
    error: String,
    service: String,
    scope: String,
    attributes: Attributes,
    replaced: Attributes,
    events: Vec<(String, Option<Timestamp>, Attributes)>,
}

/// Each span, encoded, with its resource and scope.
pub fn to_otlp(fields: Attributes) -> Result<Vec<(Headers, Vec<u8>)>> {
    let mut record = Fields(fields);
    let id =
        Some(record.text("trace_id")).filter(|id| !id.trim().is_empty()).ok_or(RecordError::Missing("trace_id"))?;
    let mut spans = record.list("spans")?.into_iter().map(Draft::read).collect::<Result<Vec<_>>>()?;
    let is_unfinished = record.0.get("status").is_some_and(|status| *status == "running" || *status == "incomplete");
    let (root, parents) = link(&mut spans, is_unfinished);
    name_stages(&mut spans, root, &parents);
    let (start, duration) = record.times()?;
    describe_run(&mut spans[root], record)?;

    let timing =
        |(span, parent): (&Draft, _)| Timing { parent, start: span.start, duration: span.duration.unwrap_or_default() };
    let mut timings: Vec<Timing> = spans.iter().zip(parents).map(timing).collect();
    // The span that describes an unfinished run did not last all of it.
    let whole = if spans[root].parent.is_some() { spans.len() } else { root };
    timings.resize_with(timings.len().max(whole + 1), Timing::default);
    let times = layout::place(&timings, whole, start, duration).ok_or(RecordError::Missing("start_time"))?;
    let trace_id = widen(&id, 32).to_be_bytes();
    let spans = spans.into_iter().zip(times).enumerate();
    Ok(spans.map(|(at, (span, time))| (span.headers(), span.encode(&trace_id, time, at == whole))).collect())
}

/// Gives every span an id of its own and the run one root. Returns the root, and each span's parent.
fn link(spans: &mut Vec<Draft>, is_unfinished: bool) -> (usize, Vec<Option<usize>>) {
    let mut places: HashMap<u64, usize> = HashMap::default();
    for (at, span) in spans.iter_mut().enumerate() {
        if span.id == 0 || places.contains_key(&span.id) {
            span.id = span_id(&format!("span {at}"));
        }
        places.insert(span.id, at);
    }
    let parent_of = |span: &Draft| places.get(&span.parent?).copied().filter(|_| span.parent != Some(span.id));
    let mut parents: Vec<Option<usize>> = spans.iter().map(parent_of).collect();
    let tops: Vec<usize> = (0..spans.len()).filter(|&at| parents[at].is_none()).collect();
    let root = match tops[..] {
        // Its root never arrived, and it must not seem to have.
        [first, ..] if is_unfinished => {
            tops.iter().for_each(|&top| spans[top].parent = spans[top].parent.or(Some(span_id("root"))));
            return (first, parents);
        }
        [root] => root,
        _ => {
            let attributes = Attributes::from_iter([(MADE_ROOT.into(), true.into())]);
            spans.push(Draft { id: span_id(MADE_ROOT), name: "run".into(), attributes, ..Draft::default() });
            parents.push(None);
            spans.len() - 1
        }
    };
    for top in tops {
        parents[top] = (top != root).then_some(root);
        spans[top].parent = parents[top].map(|root| spans[root].id);
    }
    (root, parents)
}

/// Where a record names no agents, the stages under its root are what cost is broken down by.
fn name_stages(spans: &mut [Draft], root: usize, parents: &[Option<usize>]) {
    if spans.iter().any(|span| span.attributes.contains_key(AGENT)) {
        return;
    }
    let with_children: HashSet<usize> = parents.iter().flatten().copied().collect();
    for (at, span) in
        spans.iter_mut().enumerate().filter(|(at, span)| parents[*at] == Some(root) && span.is_unclassified())
    {
        let has = |prefix: &str| span.attributes.keys().any(|key| key.starts_with(prefix));
        if with_children.contains(&at)
            || has("gen_ai.usage.") && !has("gen_ai.request.model") && !has("gen_ai.response.model")
        {
            span.set(OPERATION, "invoke_agent");
            span.set(AGENT, span.name.clone());
        }
    }
}

fn describe_run(root: &mut Draft, mut record: Fields) -> Result<()> {
    if root.is_unclassified() {
        root.set(OPERATION, "invoke_workflow");
    }
    for field in [QUERY, "complexity"] {
        let value = record.text(field);
        if !value.is_empty() {
            root.set(field, value);
        }
    }
    if let Some(tokens) = record.amount("total_tokens")? {
        root.set("hopscope.total.tokens", tokens.round() as i64);
    }
    if let Some(usd) = record.amount("total_cost")? {
        root.set("hopscope.total.usd", usd);
    }
    root.failed = record.failed().or(root.failed);
    root.events.extend(record.object("evaluation")?.into_iter().filter_map(evaluation));
    Ok(())
}

/// A criterion has a score, a word, or an object with a `score` or `label` and a `reason`.
fn evaluation((name, result): (String, Value)) -> Option<(String, Option<Timestamp>, Attributes)> {
    let (score, label, reason) = match result {
        Value::Object(mut members) if ["score", "label", "reason"].iter().any(|key| members.contains_key(*key)) => {
            let mut take = |key| members.swap_remove(key).unwrap_or_default();
            (take("score"), take("label"), take("reason"))
        }
        plain => (plain, Value::Null, Value::Null),
    };
    let value = number(&score);
    let label = if value.is_none() && label.is_null() { score } else { label };
    let said =
        [("score.value", json!(value)), ("score.label", text(label).into()), ("explanation", text(reason).into())];
    let said: Vec<_> = said.into_iter().filter(|(_, value)| !value.is_null() && *value != "").collect();
    let name = (!said.is_empty()).then(|| if name == OVERALL_FIELD { OVERALL.into() } else { name })?;
    let attributes =
        [("name", name.into())].into_iter().chain(said).map(|(key, value)| (format!("gen_ai.evaluation.{key}"), value));
    Some((EVALUATION_EVENT.into(), None, attributes.collect()))
}

fn span_id(id: &str) -> u64 {
    widen(id, 16) as u64
}

impl Draft {
    fn read(mut span: Fields) -> Result<Self> {
        let mut id = |field| Some(span.text(field)).filter(|id| !id.trim().is_empty()).map(|id| span_id(&id));
        let (id, parent) = (id("span_id").unwrap_or_default(), id("parent_id"));
        let (start, duration) = span.times()?;
        let event = |mut event: Fields| {
            let (name, time, mut attributes) =
                (event.text("name"), event.time("timestamp")?, event.object("attributes")?);
            attributes.extend(event.0);
            Ok((name, time, attributes))
        };
        Ok(Self {
            id,
            parent,
            start,
            duration,
            name: span.text("name"),
            failed: span.failed(),
            error: span.text("error"),
            service: span.text("service"),
            scope: span.text("scope"),
            attributes: span.object("attributes")?,
            replaced: Attributes::new(),
            events: span.list("events")?.into_iter().map(event).collect::<Result<_>>()?,
        })
    }

    /// Written by hand, with nothing to say what kind of span it is.
    fn is_unclassified(&self) -> bool {
        self.scope.is_empty() && !self.attributes.contains_key(OPERATION)
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if self.attributes.get(key) != Some(&value) {
            self.replaced.insert(key.into(), self.attributes.insert(key.into(), value).unwrap_or_default());
        }
    }

    fn headers(&self) -> Headers {
        let service = (!self.service.is_empty()).then(|| ("service.name".into(), self.service.clone().into()));
        let resource = Resource { attributes: to_pairs(service.into_iter().collect()), ..Resource::default() };
        let name = if self.scope.is_empty() { SCOPE.into() } else { self.scope.clone() };
        let scope = InstrumentationScope { name, ..InstrumentationScope::default() };
        Headers {
            resource: ResourceSpans { resource: Some(resource), ..ResourceSpans::default() }.encode_to_vec().into(),
            scope: ScopeSpans { scope: Some(scope), ..ScopeSpans::default() }.encode_to_vec().into(),
        }
    }

    fn encode(mut self, trace_id: &[u8], time: Range<Timestamp>, is_root: bool) -> Vec<u8> {
        let nanos = |time: Timestamp| time.0.max(0).unsigned_abs();
        let moved = self.start.map_or(Nanos::ZERO, |stated| time.start - stated);
        let events = self.events.into_iter().map(|(name, at, attributes)| span::Event {
            name,
            time_unix_nano: nanos(at.map_or(time.end, |at| at + moved)),
            attributes: to_pairs(attributes),
            ..span::Event::default()
        });
        let status = self.failed.map(|failed| match failed {
            true if self.error.is_empty() => {
                (StatusCode::Error, self.attributes.get("error").and_then(Value::as_str).unwrap_or_default().into())
            }
            true => (StatusCode::Error, self.error),
            false => (StatusCode::Ok, String::new()),
        });
        self.attributes.extend((self.start.is_none() && !is_root).then(|| (UNTIMED.into(), true.into())));
        self.attributes.extend((!self.replaced.is_empty()).then(|| (REPLACED.into(), self.replaced.into())));
        let span = Span {
            trace_id: trace_id.into(),
            span_id: self.id.to_be_bytes().into(),
            parent_span_id: self.parent.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            name: self.name,
            start_time_unix_nano: nanos(time.start),
            end_time_unix_nano: nanos(time.end),
            attributes: to_pairs(self.attributes),
            events: events.collect(),
            status: status.map(|(code, message)| Status { code: code.into(), message }),
            ..Span::default()
        };
        span.encode_to_vec()
    }
}
