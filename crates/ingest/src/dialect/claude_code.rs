//! Claude Code and the Claude Agent SDK: spans where tracing is on, and otherwise log records alone.

use hopscope_model::{Hints, SpanId, SpanKind, TraceId, stable_hash};

use super::reading::StandIn;
use super::{Dialect, EMPTY, Field, Reading};
use crate::otlp::{Record, Signal, Value};

pub const DIALECT: Dialect = Dialect {
    fields: &[(Field::Body, &["user_prompt", "tool_input", "full_command"])],
    marks: &["claude_code.", "com.anthropic.claude_code"],
    quirks,
    ..EMPTY
};

const AGENT: &str = "claude-code";

fn quirks(reading: &mut Reading) {
    let record = reading.record;
    let own = record.name.strip_prefix("claude_code.");
    let Some(name) = own.or(reading.scope.starts_with("com.anthropic.claude_code").then_some(record.name)) else {
        return;
    };
    reading.has_stated_kind = true;
    reading.kind = SpanKind::Step;
    reading.failed |= record.attribute("success").and_then(Value::flag) == Some(false);
    reading.fill(Field::ErrorMessage, record.text("error"));
    match name {
        "interaction" | "user_prompt" => {
            reading.kind = SpanKind::Agent;
            reading.fill(Field::Agent, Some(AGENT));
            let prompt = record.text("user_prompt").or_else(|| record.text("prompt"));
            reading.fill(Field::Input, prompt.filter(|prompt| prompt != "<REDACTED>"));
        }
        "llm_request" | "api_request" => {
            reading.kind = SpanKind::Llm;
            reading.cache_apart = true;
            reading.fill(Field::Provider, Some("anthropic"));
            reading.fill(Field::RequestModel, record.text("model"));
            reading.fill(Field::ResponseId, record.text("request_id"));
            reading.fill(Field::FinishReason, record.text("stop_reason"));
            reading.fill(Field::FirstTokenMillis, record.attribute("ttft_ms").cloned());
        }
        "tool" => {
            // A subagent has no span but that of the tool which starts it.
            let subagent = record.text("subagent_type");
            reading.kind = if subagent.is_some() { SpanKind::Agent } else { SpanKind::Tool };
            reading.set(Field::Agent, subagent);
            reading.fill(Field::ToolName, record.text("tool_name"));
            reading.fill(Field::ToolCallId, record.text("tool_use_id"));
            reading.fill(Field::Input, record.text("tool_input").or_else(|| record.text("full_command")));
            let output = record.events.iter().find(|event| event.name == "tool.output");
            reading
                .fill(Field::Output, output.and_then(|event| event.text("output").or_else(|| event.text("content"))));
        }
        "tool.blocked_on_user" => reading.hints |= Hints::HUMAN_PAUSE,
        _ => {}
    }
    let is_untraced = TraceId::try_from(record.trace_id).is_err();
    if reading.signal == Signal::Logs && is_untraced && reading.kind != SpanKind::Step {
        reading.stand_in = stand_in(record, reading.kind == SpanKind::Agent);
    }
}

/// Each prompt of a session is a run, with the prompt's record as its root.
fn stand_in(record: &Record, is_root: bool) -> Option<StandIn> {
    let prompt = format!("{}/{}", record.text("session.id")?, record.text("prompt.id").unwrap_or_default());
    let root = SpanId::new(stable_hash(&prompt));
    let trace_id = TraceId::new(twox_hash::XxHash3_128::oneshot(prompt.as_bytes()))?;
    Some(StandIn { trace_id, id: root.filter(|_| is_root), parent: root.filter(|_| !is_root) })
}
