//! A span, log record, event, link, resource or scope, read in place. Each has some of the same fields.

use std::borrow::Cow;

use hopscope_model::{Attributes, Dropped, Timestamp};

use super::schema::{Schema, Shape, Slot, utf8};
use super::wire::{Wire, entries, repeated};
use super::{Damage, Value};

#[derive(Default)]
pub struct Record<'a> {
    pub trace_id: &'a [u8],
    pub span_id: &'a [u8],
    /// For a log record, the span that it was logged in.
    pub parent_id: &'a [u8],
    pub name: &'a str,
    pub kind: u64,
    pub start: Option<Timestamp>,
    /// For a log record, when it was observed.
    pub end: Option<Timestamp>,
    pub flags: u32,
    pub status: u64,
    pub status_message: &'a str,
    pub attributes: Vec<Attribute<'a>>,
    pub events: Vec<Record<'a>>,
    pub links: Vec<Record<'a>>,
    pub body: Value<'a>,
    pub dropped: Dropped,
    /// The encoded events, and the status if it has a message. Either may quote a prompt.
    pub prose: Vec<&'a [u8]>,
}

pub struct Attribute<'a> {
    pub key: &'a str,
    pub value: Value<'a>,
    /// The whole field, with its tag.
    pub raw: &'a [u8],
}

impl<'a> Record<'a> {
    /// Reads a message, and checks all of it.
    pub fn parse(message: &'a [u8], schema: &Schema) -> Result<Self, Damage> {
        let mut record = Self::default();
        let time = |nanos: u64| (nanos != 0).then(|| Timestamp(nanos.try_into().unwrap_or(i64::MAX)));
        for entry in entries(message) {
            let entry = entry?;
            let Some(member) = schema.member(entry.number, entry.value)? else { continue };
            match (member.slot, member.shape, entry.value) {
                (Slot::Attribute, _, Wire::Bytes(pair)) => {
                    let (key, value) = Value::parse_pair(pair)?;
                    if record.attributes.is_empty() {
                        record.attributes.reserve((message.len() / 16).min(16));
                    }
                    record.attributes.push(Attribute { key, value, raw: entry.raw });
                }
                (Slot::TraceId, _, Wire::Bytes(id)) => record.trace_id = id,
                (Slot::SpanId, _, Wire::Bytes(id)) => record.span_id = id,
                (Slot::ParentId, _, Wire::Bytes(id)) => record.parent_id = id,
                (Slot::Name, _, Wire::Bytes(name)) => record.name = utf8(name)?,
                (Slot::Kind, _, Wire::Varint(kind)) => record.kind = kind,
                (Slot::Start, _, Wire::Fixed64(nanos)) => record.start = time(nanos),
                (Slot::End, _, Wire::Fixed64(nanos)) => record.end = time(nanos),
                (Slot::Flags, _, Wire::Fixed32(flags)) => record.flags = flags,
                (Slot::Body, _, Wire::Bytes(body)) => record.body = Value::parse(body)?,
                (Slot::Content, _, Wire::Bytes(text)) => record.status_message = utf8(text)?,
                (Slot::DroppedAttributes, _, Wire::Varint(count)) => record.dropped.attributes = count as u32,
                (Slot::DroppedEvents, _, Wire::Varint(count)) => record.dropped.events = count as u32,
                (Slot::DroppedLinks, _, Wire::Varint(count)) => record.dropped.links = count as u32,
                (Slot::Link, Shape::List(inner), Wire::Bytes(link)) => record.links.push(Self::parse(link, inner)?),
                (Slot::Event, Shape::List(inner), Wire::Bytes(event)) => {
                    record.events.push(Self::parse(event, inner)?);
                    record.prose.push(entry.raw);
                }
                (Slot::Status, Shape::Message(inner), Wire::Bytes(status)) => {
                    let status = Self::parse(status, inner)?;
                    (record.status, record.status_message) = (status.kind, status.status_message);
                    if !status.status_message.is_empty() {
                        record.prose.push(entry.raw);
                    }
                }
                _ => schema.check(entry.raw, 0)?,
            }
        }
        if record.name.is_empty()
            && let Some(Value::Text(Cow::Borrowed(name))) = record.attribute("event.name")
        {
            record.name = name;
        }
        Ok(record)
    }

    /// The resource or scope among the other fields of a `ResourceSpans` or `ScopeSpans`.
    pub fn parse_header(envelope: &'a [u8], schema: &Schema) -> Result<Self, Damage> {
        Self::parse(repeated(envelope, 1).last().unwrap_or_default(), schema)
    }

    pub fn attribute(&self, key: &str) -> Option<&Value<'a>> {
        self.attributes.iter().rfind(|attribute| attribute.key == key).map(|attribute| &attribute.value)
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.attribute(key)?.text().filter(|text| !text.is_empty())
    }

    pub fn time(&self) -> Timestamp {
        self.start.or(self.end).unwrap_or_default()
    }

    pub fn attributes_as_json(&self) -> Attributes {
        self.attributes.iter().map(|attribute| (attribute.key.to_owned(), attribute.value.to_json())).collect()
    }
}
