//! Spans written by hand, which seldom say what kind they are.

use hopscope_model::{Hints, SpanKind};

use super::{Dialect, EMPTY, Field, Reading};
use crate::otlp::Signal;

pub const DIALECT: Dialect = Dialect {
    fields: &[
        (Field::InputTokens, &["input_tokens", "prompt_tokens"]),
        (Field::OutputTokens, &["output_tokens", "completion_tokens"]),
        (Field::TotalTokens, &["total_tokens"]),
        (Field::CacheReadTokens, &["cache_read_tokens"]),
        (Field::CacheWriteTokens, &["cache_creation_tokens", "cache_write_tokens"]),
        (Field::ReasoningTokens, &["reasoning_tokens"]),
        (Field::Cost, &["cost_usd"]),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    // Without usage beside it, this could be the model of a car.
    if reading.has_usage() {
        reading.fill(Field::RequestModel, reading.record.text("model"));
    }
}

pub fn infer_kind(reading: &mut Reading) {
    let hands_off = reading.has(Field::HandoffFrom) || reading.has(Field::HandoffTo);
    if hands_off && reading.kind != SpanKind::Agent {
        reading.kind = SpanKind::Handoff;
    } else if reading.kind == SpanKind::Step && !reading.has_stated_kind && reading.signal == Signal::Traces {
        let (operation, subject) = reading.record.name.split_once(' ').unwrap_or_default();
        match operation {
            "invoke_workflow" => reading.kind = SpanKind::Workflow,
            "invoke_agent" => {
                reading.kind = SpanKind::Agent;
                reading.fill(Field::Agent, Some(subject));
            }
            "execute_tool" => reading.kind = SpanKind::Tool,
            _ if reading.has(Field::ToolName) => reading.kind = SpanKind::Tool,
            _ if reading.has_model() && (reading.has_usage() || reading.has(Field::Provider)) => {
                reading.kind = SpanKind::Llm;
            }
            _ if reading.has(Field::Agent) => reading.hints |= Hints::IMPLIES_AGENT,
            _ => {}
        }
    }
}

/// No convention marks a wait for a person, so only a name such as `wait_for_approval` or `human review` tells.
pub fn names_a_pause(name: &str) -> bool {
    let has = |wanted: &[&str]| {
        name.split(['_', ' ', '.', '-']).any(|word| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(word)))
    };
    has(&["wait", "waiting", "await", "awaiting", "human"])
        && has(&["human", "user", "approval", "confirmation"])
        && has(&["wait", "waiting", "await", "awaiting", "approval", "review", "input", "feedback", "loop"])
}
