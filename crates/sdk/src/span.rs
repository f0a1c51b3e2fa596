//! The handle that a scope is given, for recording what happened in it.

use std::fmt::Display;

use opentelemetry::trace::{Status, TraceContextExt};
use opentelemetry::{Array, Context, Key, KeyValue, TraceId};
use serde::Serialize;
use serde_json::{Value, json};

use crate::setup::records_content;

/// A scope's span.
#[derive(Clone, Debug)]
pub struct Span {
    pub(crate) context: Context,
    pub(crate) bodies: Bodies,
}

/// A model call's tokens. Input includes cache reads and writes; output includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
}

impl Span {
    /// The run's id.
    pub fn trace_id(&self) -> TraceId {
        self.context.span().span_context().trace_id()
    }

    /// The OpenTelemetry context in which this span is the active one.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// What it produced.
    pub fn output(&self, value: &(impl Serialize + ?Sized)) {
        self.context.span().set_attributes(self.bodies.output(value));
    }

    /// Why an orchestrator routed as it did.
    pub fn decide(&self, decision: impl Into<String>) {
        self.set("hopscope.decision", decision.into());
    }

    /// An orchestrator's intermediate state.
    pub fn state(&self, value: &(impl Serialize + ?Sized)) {
        self.context.span().set_attributes(content("hopscope.state", value));
    }

    /// The model that answered, and the provider's id, which lets the server count a call once if it is traced twice.
    pub fn response(&self, model: impl Into<String>, id: impl Into<String>) {
        self.set("gen_ai.response.model", model.into());
        self.set("gen_ai.response.id", id.into());
    }

    /// Why the model stopped, in the provider's words.
    pub fn finish_reason(&self, reason: impl Into<String>) {
        let reasons = Array::String(vec![reason.into().into()]);
        self.set("gen_ai.response.finish_reasons", opentelemetry::Value::Array(reasons));
    }

    /// A model call's tokens.
    pub fn usage(&self, usage: Usage) {
        let counts = [
            ("gen_ai.usage.input_tokens", usage.input_tokens),
            ("gen_ai.usage.output_tokens", usage.output_tokens),
            ("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens),
            ("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens),
            ("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens),
        ];
        self.context.span().set_attributes(counts.into_iter().filter_map(|(key, tokens)| Some(count(key, tokens?))));
    }

    /// Scores this span with a number.
    pub fn score(&self, name: &str, value: f64, reason: Option<&str>) {
        self.evaluation(name, KeyValue::new("gen_ai.evaluation.score.value", value), reason);
    }

    /// Scores this span with a label.
    pub fn label(&self, name: &str, label: &str, reason: Option<&str>) {
        self.evaluation(name, KeyValue::new("gen_ai.evaluation.score.label", label.to_owned()), reason);
    }

    /// Any other attribute.
    pub fn set(&self, key: impl Into<Key>, value: impl Into<opentelemetry::Value>) {
        self.context.span().set_attribute(KeyValue::new(key, value));
    }

    fn evaluation(&self, name: &str, result: KeyValue, reason: Option<&str>) {
        let mut fields = vec![KeyValue::new("gen_ai.evaluation.name", name.to_owned()), result];
        fields.extend(reason.map(|reason| KeyValue::new("gen_ai.evaluation.explanation", reason.to_owned())));
        self.context.span().add_event("gen_ai.evaluation.result", fields);
    }
}

pub(crate) fn count(key: &'static str, value: u64) -> KeyValue {
    KeyValue::new(key, i64::try_from(value).unwrap_or(i64::MAX))
}

pub(crate) fn failure(error: impl Display) -> Status {
    // The alternate form makes `anyhow` and its like include the causes.
    Status::error(format!("{error:#}"))
}

/// How a kind of span records its input and output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bodies {
    Message,
    Conversation,
    Tool,
    Value,
}

impl Bodies {
    pub(crate) fn input(self, value: &(impl Serialize + ?Sized)) -> Option<KeyValue> {
        match self {
            Self::Tool => content("gen_ai.tool.call.arguments", value),
            Self::Value => content("input.value", value),
            Self::Message | Self::Conversation => self.messages("gen_ai.input.messages", "user", value),
        }
    }

    fn output(self, value: &(impl Serialize + ?Sized)) -> Option<KeyValue> {
        match self {
            Self::Tool => content("gen_ai.tool.call.result", value),
            Self::Value => content("output.value", value),
            Self::Message | Self::Conversation => self.messages("gen_ai.output.messages", "assistant", value),
        }
    }

    fn messages(self, key: &'static str, role: &str, value: &(impl Serialize + ?Sized)) -> Option<KeyValue> {
        let messages = match recordable(value)? {
            Value::Array(messages) if self == Self::Conversation => messages.into_iter().map(standard).collect(),
            other => vec![text_message(role, &text(other))],
        };
        Some(KeyValue::new(key, Value::Array(messages).to_string()))
    }
}

/// A string as it is, anything else as JSON.
pub(crate) fn content(key: &'static str, value: &(impl Serialize + ?Sized)) -> Option<KeyValue> {
    Some(KeyValue::new(key, text(recordable(value)?)))
}

fn recordable(value: &(impl Serialize + ?Sized)) -> Option<Value> {
    records_content().then(|| serde_json::to_value(value).unwrap_or_else(|error| format!("<{error}>").into()))
}

fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn text_message(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"type": "text", "content": text}]})
}

/// Plain text takes the standard form. The server reads richer messages in their provider's own.
fn standard(message: Value) -> Value {
    match (message.as_object().map(|fields| fields.len()), message["role"].as_str(), message["content"].as_str()) {
        (Some(2), Some(role), Some(text)) => text_message(role, text),
        _ => message,
    }
}
