//! Finds a span's messages, wherever its dialect keeps them: in one attribute, in many, or in events.

use std::borrow::Cow;

use hopscope_model::{
    Fingerprint, Hints, Message, MessagePart, SpanKind, ToolExchange, stable_hash, stable_hash_after,
};
use memchr::memmem;

use super::{flattened, messages, payload};
use crate::dialect::{Field, Reading, message_role};
use crate::json::Json;
use crate::otlp::{Record, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Input,
    Output,
}

enum Source<'a> {
    /// Messages, or for a model call the request or response that holds them.
    Text(Cow<'a, str>),
    List(Field),
    Events,
    /// Something else than messages.
    Plain(Cow<'a, str>),
}

/// A side's input or output that is not messages.
pub fn plain<'a>(reading: &Reading<'a>, side: Side) -> Option<Cow<'a, str>> {
    match side {
        Side::Input => reading.text(Field::Payload).or_else(|| reading.text(Field::Input)),
        Side::Output => reading.text(Field::Output),
    }
}

fn source<'a>(reading: &Reading<'a>, side: Side) -> Option<Source<'a>> {
    let (whole, list) = match side {
        Side::Input => (Field::InputMessages, Field::InputList),
        Side::Output => (Field::OutputMessages, Field::OutputList),
    };
    if matches!(reading.kind, SpanKind::Tool | SpanKind::Handoff)
        && let Some(text) = plain(reading, side)
    {
        return Some(Source::Plain(text));
    }
    if let Some(text) = reading.text(whole) {
        return Some(Source::Text(text));
    }
    let listed = || reading.list(list).next().map(|_| Source::List(list));
    let in_events = || events(reading, side).next().map(|_| Source::Events);
    if reading.kind != SpanKind::Llm {
        return plain(reading, side).map(Source::Plain).or_else(listed).or_else(in_events);
    }
    // A long history overflows the SDK's limit on attributes, but is also there as one value.
    let is_whole = |text: &Cow<str>| {
        let first = Json::new(text).get("messages").unwrap_or(Json::new(text)).items().next();
        reading.record.dropped.attributes > 0 && first.is_some_and(|first| !first.raw().starts_with('"'))
    };
    let text = plain(reading, side);
    match listed() {
        Some(list) if !text.as_ref().is_some_and(is_whole) => Some(list),
        _ => in_events().or(text.map(Source::Text)),
    }
}

/// The events that are messages, with their roles. A log record may be one itself.
fn events<'a>(reading: &Reading<'a>, side: Side) -> impl DoubleEndedIterator<Item = (&'a Record<'a>, &'a str)> {
    std::iter::once(reading.record).chain(&reading.record.events).filter_map(move |event| {
        let (role, is_answer) = message_role(event)?;
        (is_answer == (side == Side::Output)).then_some((event, role))
    })
}

fn event_messages(event: &Record, role: &str) -> Vec<Message> {
    let text = match &event.body {
        Value::Empty => ["content", "message", "gen_ai.event.content"].iter().find_map(|key| event.text(key)),
        body => body.text(),
    };
    messages::read(&text.unwrap_or_default(), role)
}

pub fn messages(reading: &Reading, side: Side) -> Vec<Message> {
    let role = if side == Side::Input { "user" } else { "assistant" };
    let mut found = match source(reading, side) {
        Some(Source::Text(text)) if side == Side::Output => messages::read_answer(&text),
        Some(Source::Text(text)) => messages::read(&text, role),
        Some(Source::List(list)) => messages::read(&flattened::to_json(reading.list(list)).unwrap_or_default(), role),
        Some(Source::Events) => events(reading, side).flat_map(|(event, role)| event_messages(event, role)).collect(),
        Some(Source::Plain(_)) | None => Vec::new(),
    };
    if side == Side::Output && reading.kind == SpanKind::Llm {
        let reasoning =
            reading.text(Field::OutputReasoning).map(|text| MessagePart::Reasoning { content: text.into() });
        let calls = reading.text(Field::OutputToolCalls).map(|calls| messages::read(&calls, role)).unwrap_or_default();
        if reasoning.is_some() || !calls.is_empty() {
            let rest = found.into_iter().chain(calls).flat_map(|message| message.parts);
            found = vec![Message { role: role.into(), name: None, parts: reasoning.into_iter().chain(rest).collect() }];
        }
    }
    found
}

/// What the span was asked to do. Of a history, only the last message is read.
pub fn request<'a>(reading: &Reading<'a>) -> Option<Cow<'a, str>> {
    if let Some(task) = reading.text(Field::Task) {
        return Some(task);
    }
    let within = |text: Cow<'a, str>, find: fn(Json) -> Option<Cow<str>>| match text {
        Cow::Borrowed(text) => find(Json::new(text)),
        Cow::Owned(text) => find(Json::new(&text)).map(|task| task.into_owned().into()),
    };
    match (reading.kind, source(reading, Side::Input)?) {
        // A tool that wraps an agent is given a task. Other tools' arguments are not for metadata.
        (SpanKind::Tool, Source::Plain(text)) => within(text, |json| {
            let mut arguments = payload::arguments(json).members();
            arguments.find(|(key, _)| ["task", "prompt", "request"].contains(key))?.1.string()
        }),
        (SpanKind::Workflow | SpanKind::Agent | SpanKind::Llm | SpanKind::Step, source) => match source {
            Source::Text(text) | Source::Plain(text) if Json::structure(&text).is_some() => {
                within(text, messages::task)
            }
            Source::Text(text) | Source::Plain(text) if text.starts_with('"') && text.ends_with('"') => {
                within(text, messages::task)
            }
            Source::Text(text) | Source::Plain(text) => Some(text),
            Source::List(list) => {
                let last = reading.list(list).map(|listed| flattened::index(listed.path)).max()?;
                let keys = reading.list(list).filter(|listed| flattened::index(listed.path) == last);
                let role =
                    keys.clone().find(|listed| listed.path.ends_with(".role")).and_then(|role| role.value.text());
                role.is_none_or(|role| messages::role_name(&role) == "user").then_some(())?;
                within(flattened::to_json(keys)?.into(), messages::task)
            }
            Source::Events => {
                let (event, role) = events(reading, Side::Input).next_back().filter(|(_, role)| *role == "user")?;
                messages::text_of(event_messages(event, role).pop()?).map(Cow::Owned)
            }
        },
        _ => None,
    }
}

/// The user's latest message in a prompt that goes on after it. Only flattened messages give that cheaply.
pub fn earlier_request(reading: &Reading) -> Option<String> {
    let list = || reading.list(Field::InputList).filter(|_| reading.kind == SpanKind::Llm);
    let roles = list().filter(|listed| listed.path.ends_with(".role"));
    let users = roles.filter(|role| role.value.text().is_some_and(|role| messages::role_name(&role) == "user"));
    let latest = users.map(|role| flattened::index(role.path)).max()?;
    let message = flattened::to_json(list().filter(|listed| flattened::index(listed.path) == latest))?;
    messages::task(Json::new(&message)).map(Cow::into_owned)
}

pub fn fingerprint(reading: &Reading, side: Side, hints: &mut Hints) -> Option<Fingerprint> {
    let mut print = Fingerprint { bytes: 0, hash: 0 };
    let mut add = |bytes: &[u8]| {
        print = Fingerprint { bytes: print.bytes + bytes.len() as u64, hash: stable_hash_after(print.hash, bytes) };
    };
    let mut add_value = |value: &Value| match value {
        Value::Text(text) => add(text.as_bytes()),
        Value::Array(bytes) | Value::Map(bytes) | Value::Bytes(bytes) => add(bytes),
        _ => {}
    };
    match source(reading, side)? {
        Source::Text(text) | Source::Plain(text) if payload::is_withheld(&text) => return None,
        Source::Text(text) | Source::Plain(text) => {
            if payload::is_cut_off(&text) {
                *hints |= Hints::TRUNCATED;
            }
            add_value(&text.into());
        }
        Source::List(list) => reading.list(list).for_each(|listed| add_value(listed.value)),
        Source::Events => {
            for (event, _) in events(reading, side) {
                add_value(&event.body);
                event.attributes.iter().for_each(|attribute| add_value(&attribute.value));
            }
        }
    }
    Some(print)
}

pub fn tool_requests(reading: &Reading) -> Vec<ToolExchange> {
    let mentions_a_call = reading.has(Field::OutputToolCalls)
        || match source(reading, Side::Output) {
            Some(Source::Text(text)) => {
                [&b"tool"[..], b"function"].iter().any(|word| memmem::find(text.as_bytes(), word).is_some())
            }
            Some(Source::List(list)) => reading.list(list).any(|listed| listed.path.contains("tool_call")),
            Some(Source::Events) => true,
            Some(Source::Plain(_)) | None => false,
        };
    let answer = if mentions_a_call { messages(reading, Side::Output) } else { Vec::new() };
    let request = |part| match part {
        MessagePart::ToolCall { id: Some(id), arguments, .. } => Some(exchange(&id, &arguments, Side::Input)),
        _ => None,
    };
    answer.into_iter().flat_map(|message| message.parts).filter_map(request).collect()
}

/// The results that a prompt ends in.
pub fn tool_results(reading: &Reading) -> Vec<ToolExchange> {
    let results = |messages: Vec<Message>| -> Vec<_> {
        let result = |part| match part {
            MessagePart::ToolResult { id: Some(id), content } => Some(exchange(&id, &content, Side::Output)),
            _ => None,
        };
        messages.into_iter().flat_map(|message| message.parts).filter_map(result).collect()
    };
    match source(reading, Side::Input) {
        Some(Source::Text(text)) => {
            let history: Vec<_> = Json::new(&text).items().collect();
            let from_last = history.iter().rev().map(|message| results(messages::read(message.raw(), "user")));
            from_last.take_while(|results| !results.is_empty()).flatten().collect()
        }
        Some(Source::Events) => {
            let from_last = events(reading, Side::Input).rev().take_while(|(_, role)| *role == "tool");
            from_last.flat_map(|(event, role)| results(event_messages(event, role))).collect()
        }
        _ => Vec::new(),
    }
}

fn exchange(id: &str, content: &str, side: Side) -> ToolExchange {
    ToolExchange { call_id: stable_hash(id), content: payload::fingerprint(content, side) }
}
