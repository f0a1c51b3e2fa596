//! Pydantic AI and Logfire.

use hopscope_model::{Hints, SpanKind};

use super::{Dialect, EMPTY, Field, PAUSES, Reading, STEERS};
use crate::json::Json;
use crate::normalise::messages;
use crate::otlp::Value;

pub const DIALECT: Dialect = Dialect {
    fields: &[
        (Field::Agent, &["agent_name"]),
        (Field::InputTokens, &["gen_ai.aggregated_usage.input_tokens"]),
        (Field::OutputTokens, &["gen_ai.aggregated_usage.output_tokens"]),
        (
            Field::CacheReadTokens,
            &[
                "gen_ai.usage.details.cache_read_tokens",
                "gen_ai.usage.details.cache_read_input_tokens",
                "gen_ai.aggregated_usage.cache_read.input_tokens",
            ],
        ),
        (
            Field::CacheWriteTokens,
            &[
                "gen_ai.usage.details.cache_write_tokens",
                "gen_ai.usage.details.cache_creation_input_tokens",
                "gen_ai.aggregated_usage.cache_creation.input_tokens",
            ],
        ),
        (
            Field::ReasoningTokens,
            &[
                "gen_ai.usage.details.reasoning_tokens",
                "gen_ai.usage.details.thoughts_tokens",
                "gen_ai.aggregated_usage.details.reasoning_tokens",
            ],
        ),
        (Field::Cost, &["operation.cost"]),
        (Field::Input, &["tool_arguments"]),
        (Field::Output, &["tool_response", "final_result"]),
        (Field::Body, &["pydantic_ai.all_messages", "logfire.msg"]),
        (
            Field::Other,
            &[
                "logfire.span_type",
                "pydantic_ai.root_conversation_id",
                "pydantic_ai.new_message_index",
                "gen_ai.agent.call.id",
            ],
        ),
    ],
    steering: &[("ApprovalRequired", PAUSES), ("CallDeferred", STEERS)],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let record = reading.record;
    // Each nested agent has a conversation id of its own.
    reading.set(Field::Thread, record.text("pydantic_ai.root_conversation_id"));
    if record.attribute("gen_ai.aggregated_usage.input_tokens").is_some() {
        reading.hints |= Hints::AGGREGATE_USAGE;
    }
    match record.text("logfire.span_type").as_deref() {
        Some("pending_span") => reading.hints |= Hints::START_NOTICE,
        Some("log") => reading.hints |= Hints::LOG,
        _ => {}
    }
    if !reading.has_stated_kind && record.name == "agent run" {
        (reading.kind, reading.has_stated_kind) = (SpanKind::Agent, true);
    }
    if let Some(history) = record.text("pydantic_ai.all_messages") {
        let earlier = record.attribute("pydantic_ai.new_message_index").and_then(Value::number).unwrap_or(0.0);
        let mut messages = Json::new(&history).items().skip(earlier as usize);
        let request = messages.find(|message| messages::task(*message).is_some());
        reading.fill(Field::InputMessages, request.map(|message| format!("[{}]", message.raw())));
    }
}
