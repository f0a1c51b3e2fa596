//! OpenTelemetry's GenAI and MCP conventions, old and new. Microsoft Agent Framework and Anthropic's SDK use them as they are.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading, STEERS};
use crate::otlp::Record;

pub const DIALECT: Dialect = Dialect {
    kinds: &[
        (
            "gen_ai.operation.name",
            &[
                ("invoke_workflow", SpanKind::Workflow),
                ("invoke_agent", SpanKind::Agent),
                ("chat", SpanKind::Llm),
                ("text_completion", SpanKind::Llm),
                ("generate_content", SpanKind::Llm),
                ("execute_tool", SpanKind::Tool),
                ("retrieval", SpanKind::Retriever),
                ("rerank", SpanKind::Retriever),
                ("vectordb", SpanKind::Retriever),
                ("search_memory", SpanKind::Retriever),
                ("embeddings", SpanKind::Embedding),
            ],
        ),
        ("mcp.method.name", &[("tools/call", SpanKind::Tool)]),
    ],
    fields: &[
        (Field::Agent, &["gen_ai.agent.name"]),
        (Field::Workflow, &["gen_ai.workflow.name", "workflow.name"]),
        (Field::Thread, &["gen_ai.conversation.id", "session.id"]),
        (Field::User, &["user.id", "enduser.id"]),
        (Field::ErrorType, &["error.type"]),
        (Field::ErrorMessage, &["error.message", "exception.message"]),
        (Field::ResponseModel, &["gen_ai.response.model"]),
        (Field::RequestModel, &["gen_ai.request.model"]),
        (Field::Provider, &["gen_ai.provider.name", "gen_ai.system"]),
        (Field::ResponseId, &["gen_ai.response.id"]),
        (
            Field::ServiceTier,
            &["openai.response.service_tier", "gen_ai.openai.response.service_tier", "anthropic.usage.service_tier"],
        ),
        (Field::FinishReason, &["gen_ai.response.finish_reasons", "anthropic.message.stop_reason"]),
        (
            Field::FirstTokenSeconds,
            &[
                "gen_ai.response.time_to_first_chunk",
                "gen_ai.client.operation.time_to_first_chunk",
                "gen_ai.server.time_to_first_token",
            ],
        ),
        (Field::InputTokens, &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"]),
        (Field::OutputTokens, &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"]),
        (Field::TotalTokens, &["gen_ai.usage.total_tokens"]),
        (
            Field::CacheReadTokens,
            &[
                "gen_ai.usage.cache_read.input_tokens",
                "gen_ai.usage.cache_read_input_tokens",
                "gen_ai.usage.cache_read_tokens",
                "gen_ai.usage.input_cached_tokens",
            ],
        ),
        (
            Field::CacheWriteTokens,
            &[
                "gen_ai.usage.cache_write.input_tokens",
                "gen_ai.usage.cache_creation.input_tokens",
                "gen_ai.usage.cache_creation_input_tokens",
                "gen_ai.usage.cache_write_input_tokens",
                "gen_ai.usage.cache_write_tokens",
            ],
        ),
        (Field::CacheWrite1hTokens, &["anthropic.usage.cache_creation.ephemeral_1h_input_tokens"]),
        (Field::ReasoningTokens, &["gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"]),
        (
            Field::Parameter,
            &[
                "gen_ai.request.temperature",
                "gen_ai.request.top_p",
                "gen_ai.request.top_k",
                "gen_ai.request.max_tokens",
                "gen_ai.request.seed",
                "gen_ai.request.stop_sequences",
                "gen_ai.request.frequency_penalty",
                "gen_ai.request.presence_penalty",
                "gen_ai.request.choice.count",
                "gen_ai.request.stream",
                "gen_ai.request.reasoning.level",
                "gen_ai.output.type",
            ],
        ),
        (Field::ToolName, &["gen_ai.tool.name"]),
        (Field::ToolCallId, &["gen_ai.tool.call.id"]),
        (Field::HandoffFrom, &["gen_ai.agent.handoff.source.name"]),
        (Field::HandoffTo, &["gen_ai.agent.handoff.target.name"]),
        (Field::ScoreName, &["gen_ai.evaluation.name"]),
        (Field::ScoreValue, &["gen_ai.evaluation.score.value"]),
        (Field::ScoreLabel, &["gen_ai.evaluation.score.label"]),
        (Field::ScoreReason, &["gen_ai.evaluation.explanation"]),
        (Field::System, &["gen_ai.system_instructions"]),
        (Field::InputMessages, &["gen_ai.input.messages"]),
        (Field::OutputMessages, &["gen_ai.output.messages"]),
        (Field::Input, &["gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "gen_ai.prompt"]),
        (Field::Output, &["gen_ai.tool.call.result", "gen_ai.retrieval.documents", "gen_ai.completion"]),
        (Field::ToolDefinitions, &["gen_ai.tool.definitions"]),
        (Field::Body, &["gen_ai.tool.description", "gen_ai.agent.description"]),
        (Field::Other, &["event.name"]),
    ],
    steering: &[("GeneratorExit", STEERS)],
    quirks,
    ..EMPTY
};

pub const EVALUATION_EVENT: &str = "gen_ai.evaluation.result";

fn quirks(reading: &mut Reading) {
    // With OpenAI's Responses API, a call continues from the previous response, whose id is no conversation's.
    if reading.text(Field::Thread).is_some_and(|thread| thread.starts_with("resp_")) {
        reading.clear(Field::Thread);
        reading.fill(Field::Thread, reading.record.text("session.id"));
    }
    if reading.kind == SpanKind::Agent && !reading.has(Field::Agent) {
        // An agent without a name is sometimes called after its model.
        let model = reading.text(Field::RequestModel);
        let name = reading.record.name.strip_prefix("invoke_agent ");
        reading.fill(Field::Agent, name.filter(|name| model.as_deref() != Some(name)));
    }
}

/// Whether a span event carries attributes that other senders put on the span.
pub fn repeats_attributes(event: &str) -> bool {
    matches!(event, "gen_ai.client.inference.operation.details" | "gen_ai.content.prompt" | "gen_ai.content.completion")
}

/// The role of an event or log record that is one message, and whether that is the model's answer.
pub fn message_role<'a>(record: &Record<'a>) -> Option<(&'a str, bool)> {
    match record.name.strip_prefix("gen_ai.")? {
        "choice" => Some(("assistant", true)),
        name => name.strip_suffix(".message").map(|role| (role, false)),
    }
}
