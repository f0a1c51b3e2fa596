//! Whether a span failed, and in what words.

use hopscope_model::{Hints, SpanKind, Text};

use super::ERROR_LENGTH;
use crate::dialect::{Field, Reading, steering};
use crate::otlp::{STATUS_ERROR, STATUS_UNSET, Value};

pub fn error(reading: &Reading, hints: &mut Hints) -> Option<Text> {
    let record = reading.record;
    let exception = record.events.iter().rfind(|event| event.name == "exception");
    let stated = record.status == STATUS_ERROR
        || reading.failed
        || record.status == STATUS_UNSET && reading.has(Field::ErrorType);
    if !stated && exception.is_none() {
        return None;
    }
    let kind = exception.and_then(|event| event.text("exception.type")).or_else(|| reading.text(Field::ErrorType));
    if let Some(meaning) = steering(kind.as_deref().unwrap_or(record.status_message)) {
        *hints |= meaning;
        return None;
    }
    // An exception on a span with no status may have been handled, unless it got out or left a tool with no result.
    let escaped = exception.and_then(|event| event.attribute("exception.escaped")).and_then(Value::flag) == Some(true);
    let fruitless = reading.kind == SpanKind::Tool && !reading.has(Field::Output);
    if !(stated || record.status == STATUS_UNSET && (escaped || fruitless)) {
        return None;
    }
    let message = Some(record.status_message.into())
        .filter(|message: &std::borrow::Cow<str>| !message.trim_ascii().is_empty())
        .or_else(|| exception?.text("exception.message"))
        .or_else(|| reading.text(Field::ErrorMessage))
        .or(kind);
    Some(Text::shortened(without_traceback(&message.unwrap_or_default()), ERROR_LENGTH))
}

fn without_traceback(message: &str) -> &str {
    let starts = ["Traceback (most recent call last)", "\n    at ", "\n\tat "];
    let end = starts.iter().filter_map(|start| message.find(start)).min().unwrap_or(message.len());
    match message[..end].trim() {
        // A Python traceback ends in its exception.
        "" => message.trim().lines().next_back().unwrap_or_default(),
        before => before,
    }
}
