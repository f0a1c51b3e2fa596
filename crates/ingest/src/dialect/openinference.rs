//! OpenInference, which Arize's instrumentors for most frameworks send.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading};
use crate::json::Json;
use crate::otlp::Value;

pub const DIALECT: Dialect = Dialect {
    kinds: &[(
        "openinference.span.kind",
        &[
            ("AGENT", SpanKind::Agent),
            ("LLM", SpanKind::Llm),
            ("TOOL", SpanKind::Tool),
            ("RETRIEVER", SpanKind::Retriever),
            ("RERANKER", SpanKind::Retriever),
            ("EMBEDDING", SpanKind::Embedding),
            ("GUARDRAIL", SpanKind::Guardrail),
            ("PROMPT", SpanKind::Step),
            ("EVALUATOR", SpanKind::Step),
        ],
    )],
    fields: &[
        (Field::Agent, &["agent.name"]),
        (Field::ResponseModel, &["llm.response.model_name", "llm.model_name", "embedding.model_name"]),
        (Field::RequestModel, &["llm.request.model_name"]),
        (Field::Provider, &["llm.provider", "llm.system"]),
        (Field::FinishReason, &["llm.finish_reason"]),
        (Field::InputTokens, &["llm.token_count.prompt"]),
        (Field::OutputTokens, &["llm.token_count.completion"]),
        (Field::TotalTokens, &["llm.token_count.total"]),
        (Field::CacheReadTokens, &["llm.token_count.prompt_details.cache_read"]),
        (Field::CacheWriteTokens, &["llm.token_count.prompt_details.cache_write"]),
        (Field::ReasoningTokens, &["llm.token_count.completion_details.reasoning"]),
        (Field::Cost, &["llm.cost.total"]),
        (Field::Parameters, &["llm.invocation_parameters"]),
        (Field::ToolName, &["tool.name"]),
        (Field::ToolCallId, &["tool.id", "tool_call.id"]),
        (Field::Input, &["input.value", "reranker.query"]),
        (Field::Output, &["output.value"]),
        (Field::InputList, &["llm.input_messages."]),
        (Field::OutputList, &["llm.output_messages."]),
        (Field::ToolList, &["llm.tools."]),
        (Field::DocumentList, &["retrieval.documents.", "reranker.output_documents."]),
        (Field::SpanScoreList, &["evaluations.", "annotations."]),
        (Field::RunScoreList, &["trace.evaluations.", "trace.annotations."]),
        (Field::ThreadScoreList, &["session.evaluations.", "session.annotations."]),
        (Field::OtherList, &["embedding.embeddings.", "reranker.input_documents.", "llm.prompts.", "llm.choices."]),
        (
            Field::Body,
            &["tool.description", "llm.prompts", "llm.prompt_template.template", "llm.prompt_template.variables"],
        ),
        (Field::Other, &["input.mime_type", "output.mime_type", "graph.node.id", "graph.node.parent_id"]),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let record = reading.record;
    match reading.kind {
        SpanKind::Agent => {
            reading.fill(Field::Agent, record.text("graph.node.id"));
            // Elsewhere the parent node is a position in a list, and not who came before.
            if reading.scope.contains("openai_agents") {
                reading.fill(Field::HandoffFrom, record.text("graph.node.parent_id"));
            }
        }
        SpanKind::Tool if !reading.has(Field::ToolName) => {
            if let Some(receiver) = record.name.strip_prefix("handoff to ") {
                reading.fill(Field::HandoffTo, Some(receiver));
                reading.fill(
                    Field::HandoffFrom,
                    reading.text(Field::Input).filter(|from| Json::structure(from).is_none()),
                );
                reading.clear(Field::Input);
                reading.clear(Field::Output);
            }
        }
        SpanKind::Llm => {
            reading.fill(Field::RequestModel, reading.member(Field::Parameters, &["model"]));
            if let Some(first) = record.events.iter().find(|event| event.name == "First Token Stream Event") {
                let wait = first.time() - record.time();
                reading.fill(Field::FirstTokenMillis, Some(Value::Double(wait.as_millis_f64())));
            }
        }
        _ => {}
    }
}
