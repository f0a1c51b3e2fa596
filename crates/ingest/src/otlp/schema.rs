//! OTLP's messages as data, from opentelemetry-proto 1.11. Reading, transcoding and redaction all follow it.

use Shape::{Bool, Bytes, Double, Enum, Fixed32, Fixed64, Id, Int, List, Message, Text, Texts};

use super::wire::{Wire, entries};
use super::{Damage, Signal};

/// In messages. A map inside an attribute takes three, so this allows 64 of those.
pub const MAX_DEPTH: usize = 195;

pub struct Schema(pub &'static [Member]);

pub struct Member {
    pub number: u64,
    /// As in JSON.
    pub name: &'static str,
    pub shape: Shape,
    pub slot: Slot,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Texts,
    Bytes,
    Id,
    Int,
    Bool,
    /// How the name of each value ends.
    Enum(&'static [&'static str]),
    Double,
    Fixed64,
    Fixed32,
    Message(&'static Schema),
    List(&'static Schema),
}

/// What a field means to a [`Record`](super::Record).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    TraceId,
    SpanId,
    ParentId,
    Name,
    Kind,
    Start,
    End,
    Flags,
    Attribute,
    Event,
    Link,
    Status,
    Body,
    DroppedAttributes,
    DroppedEvents,
    DroppedLinks,
    /// Text or bytes of the user's own.
    Content,
    Other,
}

impl Schema {
    /// The member that a field belongs to, if it is a known one.
    #[inline]
    pub fn member(&self, number: u64, value: Wire) -> Result<Option<&'static Member>, Damage> {
        let in_place = self.0.get(number as usize - 1).filter(|member| member.number == number);
        let Some(member) = in_place.or_else(|| self.0.iter().find(|member| member.number == number)) else {
            return Ok(None);
        };
        match (member.shape, value) {
            (Text | Texts | Bytes | Id | Message(_) | List(_), Wire::Bytes(_))
            | (Int | Bool | Enum(_), Wire::Varint(_))
            | (Double | Fixed64, Wire::Fixed64(_))
            | (Fixed32, Wire::Fixed32(_)) => Ok(Some(member)),
            _ => Err(Damage::Malformed),
        }
    }

    /// Visits each string and byte string of a message, in order.
    pub fn leaves<'a>(
        &self,
        message: &'a [u8],
        depth: usize,
        visit: &mut impl FnMut(&Member, &'a [u8]) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        if depth > MAX_DEPTH {
            return Err(Damage::TooDeep);
        }
        for entry in entries(message) {
            let entry = entry?;
            if let (Some(member), Wire::Bytes(bytes)) = (self.member(entry.number, entry.value)?, entry.value) {
                match member.shape {
                    Message(inner) | List(inner) => inner.leaves(bytes, depth + 1, visit)?,
                    _ => visit(member, bytes)?,
                }
            }
        }
        Ok(())
    }

    pub fn check(&self, message: &[u8], depth: usize) -> Result<(), Damage> {
        self.leaves(message, depth, &mut |member, bytes| match member.shape {
            Text | Texts => utf8(bytes).map(drop),
            _ => Ok(()),
        })
    }
}

#[inline]
pub fn utf8(bytes: &[u8]) -> Result<&str, Damage> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Damage::BrokenText)
}

impl Signal {
    pub(crate) fn request(self) -> &'static Schema {
        match self {
            Self::Traces => &TRACES_REQUEST,
            Self::Logs => &LOGS_REQUEST,
        }
    }

    pub(crate) fn record(self) -> &'static Schema {
        match self {
            Self::Traces => &SPAN,
            Self::Logs => &LOG_RECORD,
        }
    }
}

const fn plain(number: u64, name: &'static str, shape: Shape) -> Member {
    read(number, name, shape, Slot::Other)
}

const fn read(number: u64, name: &'static str, shape: Shape, slot: Slot) -> Member {
    Member { number, name, shape, slot }
}

static TRACES_REQUEST: Schema = Schema(&[plain(1, "resourceSpans", List(&RESOURCE_SPANS))]);
static LOGS_REQUEST: Schema = Schema(&[plain(1, "resourceLogs", List(&RESOURCE_LOGS))]);

pub static RESOURCE_SPANS: Schema = Schema(&[
    plain(1, "resource", Message(&RESOURCE)),
    plain(2, "scopeSpans", List(&SCOPE_SPANS)),
    plain(3, "schemaUrl", Text),
]);

static RESOURCE_LOGS: Schema = Schema(&[
    plain(1, "resource", Message(&RESOURCE)),
    plain(2, "scopeLogs", List(&SCOPE_LOGS)),
    plain(3, "schemaUrl", Text),
]);

pub static SCOPE_SPANS: Schema =
    Schema(&[plain(1, "scope", Message(&SCOPE)), plain(2, "spans", List(&SPAN)), plain(3, "schemaUrl", Text)]);

static SCOPE_LOGS: Schema = Schema(&[
    plain(1, "scope", Message(&SCOPE)),
    plain(2, "logRecords", List(&LOG_RECORD)),
    plain(3, "schemaUrl", Text),
]);

pub static RESOURCE: Schema = Schema(&[
    read(1, "attributes", List(&KEY_VALUE), Slot::Attribute),
    plain(2, "droppedAttributesCount", Int),
    plain(3, "entityRefs", List(&ENTITY_REF)),
]);

static ENTITY_REF: Schema = Schema(&[
    plain(1, "schemaUrl", Text),
    plain(2, "type", Text),
    plain(3, "idKeys", Texts),
    plain(4, "descriptionKeys", Texts),
]);

pub static SCOPE: Schema = Schema(&[
    read(1, "name", Text, Slot::Name),
    plain(2, "version", Text),
    plain(3, "attributes", List(&KEY_VALUE)),
    plain(4, "droppedAttributesCount", Int),
]);

pub static SPAN: Schema = Schema(&[
    read(1, "traceId", Id, Slot::TraceId),
    read(2, "spanId", Id, Slot::SpanId),
    plain(3, "traceState", Text),
    read(4, "parentSpanId", Id, Slot::ParentId),
    read(5, "name", Text, Slot::Name),
    read(6, "kind", Enum(&["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"]), Slot::Kind),
    read(7, "startTimeUnixNano", Fixed64, Slot::Start),
    read(8, "endTimeUnixNano", Fixed64, Slot::End),
    read(9, "attributes", List(&KEY_VALUE), Slot::Attribute),
    read(10, "droppedAttributesCount", Int, Slot::DroppedAttributes),
    read(11, "events", List(&EVENT), Slot::Event),
    read(12, "droppedEventsCount", Int, Slot::DroppedEvents),
    read(13, "links", List(&LINK), Slot::Link),
    read(14, "droppedLinksCount", Int, Slot::DroppedLinks),
    read(15, "status", Message(&STATUS), Slot::Status),
    read(16, "flags", Fixed32, Slot::Flags),
]);

static EVENT: Schema = Schema(&[
    read(1, "timeUnixNano", Fixed64, Slot::Start),
    read(2, "name", Text, Slot::Name),
    read(3, "attributes", List(&KEY_VALUE), Slot::Attribute),
    plain(4, "droppedAttributesCount", Int),
]);

static LINK: Schema = Schema(&[
    read(1, "traceId", Id, Slot::TraceId),
    read(2, "spanId", Id, Slot::SpanId),
    plain(3, "traceState", Text),
    read(4, "attributes", List(&KEY_VALUE), Slot::Attribute),
    plain(5, "droppedAttributesCount", Int),
    plain(6, "flags", Fixed32),
]);

static STATUS: Schema =
    Schema(&[read(2, "message", Text, Slot::Content), read(3, "code", Enum(&["UNSET", "OK", "ERROR"]), Slot::Kind)]);

const SEVERITIES: Shape = Enum(&[
    "UNSPECIFIED",
    "TRACE",
    "TRACE2",
    "TRACE3",
    "TRACE4",
    "DEBUG",
    "DEBUG2",
    "DEBUG3",
    "DEBUG4",
    "INFO",
    "INFO2",
    "INFO3",
    "INFO4",
    "WARN",
    "WARN2",
    "WARN3",
    "WARN4",
    "ERROR",
    "ERROR2",
    "ERROR3",
    "ERROR4",
    "FATAL",
    "FATAL2",
    "FATAL3",
    "FATAL4",
]);

pub static LOG_RECORD: Schema = Schema(&[
    read(1, "timeUnixNano", Fixed64, Slot::Start),
    plain(2, "severityNumber", SEVERITIES),
    plain(3, "severityText", Text),
    read(5, "body", Message(&ANY_VALUE), Slot::Body),
    read(6, "attributes", List(&KEY_VALUE), Slot::Attribute),
    read(7, "droppedAttributesCount", Int, Slot::DroppedAttributes),
    plain(8, "flags", Fixed32),
    read(9, "traceId", Id, Slot::TraceId),
    read(10, "spanId", Id, Slot::ParentId),
    read(11, "observedTimeUnixNano", Fixed64, Slot::End),
    read(12, "eventName", Text, Slot::Name),
]);

pub const KEY: u64 = 1;
pub const VALUE: u64 = 2;
pub static KEY_VALUE: Schema = Schema(&[plain(KEY, "key", Text), plain(VALUE, "value", Message(&ANY_VALUE))]);

pub const STRING_VALUE: u64 = 1;
pub static ANY_VALUE: Schema = Schema(&[
    read(STRING_VALUE, "stringValue", Text, Slot::Content),
    plain(2, "boolValue", Bool),
    plain(3, "intValue", Int),
    plain(4, "doubleValue", Double),
    plain(5, "arrayValue", Message(&ARRAY)),
    plain(6, "kvlistValue", Message(&MAP)),
    read(7, "bytesValue", Bytes, Slot::Content),
]);

pub static ARRAY: Schema = Schema(&[plain(1, "values", List(&ANY_VALUE))]);
pub static MAP: Schema = Schema(&[plain(1, "values", List(&KEY_VALUE))]);

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
