//! One span's attributes, resolved into fields. Metadata and content are both read from this.

use std::borrow::Cow;

use hopscope_model::{Hints, SpanId, SpanKind, TraceId};

use super::table::look_up;
use super::{DIALECTS, Field, otel, plain, pseudo_tools, response};
use crate::json::{Json, opens_structure};
use crate::otlp::{Attribute, Record, Signal, Value};

/// Any longer value is a body, whatever its key.
const LONG_VALUE: usize = 256;
/// A key that no dialect knows holds a body if it ends in one of these.
const BODY_WORDS: &[&str] = &[
    "input",
    "inputs",
    "output",
    "outputs",
    "prompt",
    "completion",
    "content",
    "message",
    "messages",
    "arguments",
    "args",
    "result",
    "response",
    "payload",
    "body",
    "text",
    "question",
    "answer",
    "instructions",
    "stacktrace",
];

pub struct Reading<'a> {
    pub record: &'a Record<'a>,
    pub signal: Signal,
    pub scope: &'a str,
    pub kind: SpanKind,
    /// Whether the sender said what kind of span it is, even in a word that we do not know.
    pub has_stated_kind: bool,
    pub hints: Hints,
    /// The sender says that the work failed, in some other way than by the span's status.
    pub failed: bool,
    /// The input count leaves out cache reads and writes.
    pub cache_apart: bool,
    /// The output count leaves out reasoning.
    pub reasoning_apart: bool,
    /// The output count holds reasoning twice.
    pub reasoning_twice: bool,
    /// A handoff's input only says where the work goes, and is no payload for the receiver.
    pub input_is_routing: bool,
    pub stand_in: Option<StandIn>,
    pub listed: Vec<Listed<'a>>,
    /// Short attributes that no dialect reads.
    pub unread: Vec<&'a Attribute<'a>>,
    /// The encoded fields of the record that are bodies, in order.
    pub bodies: Vec<&'a [u8]>,
    sent: [Option<&'a Value<'a>>; Field::SINGLE],
    ranks: [u16; Field::SINGLE],
    /// What quirks have put in the place of what was sent.
    amended: Vec<(Field, Value<'a>)>,
}

/// Makes a log record that belongs to no trace a span of its own.
#[derive(Clone, Copy)]
pub struct StandIn {
    pub trace_id: TraceId,
    pub id: Option<SpanId>,
    pub parent: Option<SpanId>,
}

/// One key of a flattened list, or one sampling parameter.
pub struct Listed<'a> {
    pub field: Field,
    /// From the first index on: `3.message.role`.
    pub path: &'a str,
    pub value: &'a Value<'a>,
}

impl<'a> Reading<'a> {
    pub fn new(record: &'a Record<'a>, signal: Signal, scope: &'a str) -> Self {
        let mut reading = Self {
            record,
            signal,
            scope,
            kind: SpanKind::Step,
            has_stated_kind: false,
            hints: Hints::empty(),
            failed: false,
            cache_apart: false,
            reasoning_apart: false,
            reasoning_twice: false,
            input_is_routing: false,
            stand_in: None,
            listed: Vec::new(),
            unread: Vec::new(),
            bodies: record.prose.clone(),
            sent: [None; Field::SINGLE],
            ranks: [u16::MAX; Field::SINGLE],
            amended: Vec::new(),
        };
        let mut present = 0_u32;
        for attribute in &record.attributes {
            let known = reading.resolve(attribute, &mut present);
            if known.map_or_else(|| looks_like_body(attribute), Field::is_body) || is_long(attribute) {
                reading.bodies.push(attribute.raw);
            } else if known.is_none() {
                reading.unread.push(attribute);
            }
        }
        if !record.prose.is_empty() {
            reading.bodies.sort_unstable_by_key(|body| body.as_ptr());
        }
        for event in record.events.iter().filter(|event| otel::repeats_attributes(event.name)) {
            for attribute in &event.attributes {
                reading.resolve(attribute, &mut present);
            }
        }
        for (index, dialect) in DIALECTS.iter().enumerate() {
            let is_marked =
                || dialect.marks.iter().any(|mark| scope.starts_with(mark) || record.name.starts_with(mark));
            if present & 1 << index != 0 || is_marked() {
                (dialect.quirks)(&mut reading);
            }
        }
        plain::infer_kind(&mut reading);
        match reading.kind {
            SpanKind::Tool => pseudo_tools::unmask(&mut reading),
            SpanKind::Llm => {
                response::fill_from_output(&mut reading);
                if !reading.has_model() {
                    reading.set(Field::RequestModel, reading.member(Field::Input, &["model"]));
                }
            }
            // An embedding has no output tokens, so its total is its input.
            SpanKind::Embedding => reading.fill(Field::InputTokens, reading.get(Field::TotalTokens).cloned()),
            SpanKind::Step if plain::names_a_pause(record.name) => reading.hints |= Hints::HUMAN_PAUSE,
            _ => {}
        }
        reading
    }

    #[inline]
    fn resolve(&mut self, attribute: &'a Attribute<'a>, present: &mut u32) -> Option<Field> {
        let (meaning, path) = look_up(attribute.key)?;
        let (field, value) = (meaning.field, &attribute.value);
        *present |= 1 << meaning.dialect;

        let is_blank = match value {
            Value::Text(text) => text.is_empty() && field != Field::Output,
            other => matches!(other, Value::Empty),
        };
        if field.is_listed() {
            self.listed.push(Listed { field, path, value });
        } else if !is_blank && meaning.rank <= self.ranks[field as usize] {
            if let (Field::Kind, Value::Text(stated)) = (field, value) {
                self.has_stated_kind = true;
                // MLflow encodes every value as JSON.
                let stated = stated.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(stated);
                match meaning.kinds.iter().find(|(name, _)| name.eq_ignore_ascii_case(stated)) {
                    Some((_, kind)) => self.kind = *kind,
                    None => return Some(field),
                }
            }
            self.sent[field as usize] = Some(value);
            self.ranks[field as usize] = meaning.rank;
        }
        Some(field)
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<&Value<'a>> {
        match self.amended.iter().rfind(|(amended, _)| *amended == field) {
            Some((_, Value::Empty)) => None,
            Some((_, value)) => Some(value),
            None => self.sent[field as usize],
        }
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.get(field).is_some()
    }

    #[inline]
    pub fn text(&self, field: Field) -> Option<Cow<'a, str>> {
        self.get(field)?.text()
    }

    #[inline]
    pub fn number(&self, field: Field) -> Option<f64> {
        self.get(field)?.number()
    }

    pub fn list(&self, field: Field) -> impl DoubleEndedIterator<Item = &Listed<'a>> + Clone {
        self.listed.iter().filter(move |listed| listed.field == field)
    }

    pub fn has_usage(&self) -> bool {
        self.has(Field::InputTokens) || self.has(Field::OutputTokens)
    }

    pub fn has_model(&self) -> bool {
        self.has(Field::ResponseModel) || self.has(Field::RequestModel)
    }

    /// Does nothing without a value.
    pub fn set(&mut self, field: Field, value: Option<impl Into<Value<'a>>>) {
        self.amended.extend(value.map(|value| (field, value.into())));
    }

    /// Sets a field that has no value yet.
    pub fn fill(&mut self, field: Field, value: Option<impl Into<Value<'a>>>) {
        if !self.has(field) {
            self.set(field, value);
        }
    }

    pub fn clear(&mut self, field: Field) {
        self.amended.push((field, Value::Empty));
    }

    /// The member of a field that holds a JSON object.
    pub fn member(&self, field: Field, path: &[&str]) -> Option<String> {
        Some(Json::new(&self.text(field)?).at(path)?.text().into_owned())
    }

    /// Takes the span's name as that of its agent, for dialects that name spans so.
    pub fn name_agent_after_span(&mut self) {
        if self.kind == SpanKind::Agent {
            self.fill(Field::Agent, Some(self.record.name));
        }
    }
}

fn is_long(attribute: &Attribute) -> bool {
    attribute.raw.len() - attribute.key.len() > LONG_VALUE
}

fn looks_like_body(attribute: &Attribute) -> bool {
    let last_word = attribute.key.rsplit(['.', '_']).next().unwrap_or_default();
    match &attribute.value {
        Value::Text(text) => opens_structure(text.as_bytes()) || BODY_WORDS.contains(&last_word),
        Value::Array(_) => BODY_WORDS.contains(&last_word),
        Value::Map(_) | Value::Bytes(_) => true,
        _ => false,
    }
}
