//! Vercel's AI SDK up to version 6, and the legacy mode of version 7.

use hopscope_model::{Hints, SpanKind};

use super::{Dialect, EMPTY, Field, Reading};

pub const DIALECT: Dialect = Dialect {
    kinds: &[(
        "ai.operationId",
        &[
            ("ai.generateText", SpanKind::Agent),
            ("ai.streamText", SpanKind::Agent),
            ("ai.generateObject", SpanKind::Agent),
            ("ai.streamObject", SpanKind::Agent),
            ("ai.generateText.doGenerate", SpanKind::Llm),
            ("ai.generateObject.doGenerate", SpanKind::Llm),
            ("ai.streamText.doStream", SpanKind::Llm),
            ("ai.streamObject.doStream", SpanKind::Llm),
            ("ai.toolCall", SpanKind::Tool),
            ("ai.rerank.doRerank", SpanKind::Retriever),
            ("ai.embed.doEmbed", SpanKind::Embedding),
            ("ai.embedMany.doEmbed", SpanKind::Embedding),
        ],
    )],
    fields: &[
        (Field::Agent, &["ai.telemetry.functionId"]),
        (Field::Thread, &["ai.telemetry.metadata.sessionId"]),
        (Field::User, &["ai.telemetry.metadata.userId"]),
        (Field::ResponseModel, &["ai.response.model"]),
        (Field::RequestModel, &["ai.model.id"]),
        (Field::Provider, &["ai.model.provider"]),
        (Field::ResponseId, &["ai.response.id"]),
        (Field::FinishReason, &["ai.response.finishReason"]),
        (Field::FirstTokenMillis, &["ai.response.msToFirstChunk", "ai.stream.msToFirstChunk"]),
        (Field::InputTokens, &["ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"]),
        (Field::OutputTokens, &["ai.usage.outputTokens", "ai.usage.completionTokens"]),
        (Field::TotalTokens, &["ai.usage.totalTokens"]),
        (Field::CacheReadTokens, &["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"]),
        (Field::CacheWriteTokens, &["ai.usage.inputTokenDetails.cacheWriteTokens"]),
        (Field::ReasoningTokens, &["ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"]),
        (
            Field::Parameter,
            &[
                "ai.settings.temperature",
                "ai.settings.topP",
                "ai.settings.topK",
                "ai.settings.maxOutputTokens",
                "ai.settings.maxTokens",
                "ai.settings.seed",
                "ai.settings.stopSequences",
                "ai.settings.frequencyPenalty",
                "ai.settings.presencePenalty",
            ],
        ),
        (Field::ToolName, &["ai.toolCall.name"]),
        (Field::ToolCallId, &["ai.toolCall.id"]),
        (Field::InputMessages, &["ai.prompt.messages", "ai.prompt"]),
        (Field::OutputReasoning, &["ai.response.reasoning"]),
        (Field::OutputToolCalls, &["ai.response.toolCalls"]),
        (Field::Input, &["ai.toolCall.args", "ai.toolCall.input", "ai.value", "ai.values"]),
        (Field::Output, &["ai.toolCall.result", "ai.toolCall.output", "ai.response.object", "ai.response.text"]),
        (Field::ToolDefinitions, &["ai.prompt.tools"]),
        (Field::Body, &["ai.embedding", "ai.embeddings", "ai.documents"]),
        (
            Field::Other,
            &[
                "ai.usage.inputTokenDetails.noCacheTokens",
                "ai.usage.outputTokenDetails.textTokens",
                "ai.response.timestamp",
                "ai.response.msToFinish",
                "ai.response.avgOutputTokensPerSecond",
            ],
        ),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let is_outer = matches!(reading.kind, SpanKind::Agent | SpanKind::Step);
    if is_outer && reading.has_usage() {
        reading.hints |= Hints::AGGREGATE_USAGE;
    }
}
