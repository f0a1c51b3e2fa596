//! OpenLLMetry, from Traceloop: its decorators, and its instrumentors before they took up OpenTelemetry's keys.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading};

pub const DIALECT: Dialect = Dialect {
    kinds: &[
        (
            "traceloop.span.kind",
            &[
                ("workflow", SpanKind::Workflow),
                ("agent", SpanKind::Agent),
                ("tool", SpanKind::Tool),
                ("handoff", SpanKind::Handoff),
            ],
        ),
        (
            "llm.request.type",
            &[
                ("chat", SpanKind::Llm),
                ("completion", SpanKind::Llm),
                ("embedding", SpanKind::Embedding),
                ("rerank", SpanKind::Retriever),
            ],
        ),
    ],
    fields: &[
        (Field::Workflow, &["traceloop.workflow.name"]),
        (Field::Thread, &["traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"]),
        (Field::User, &["traceloop.association.properties.user_id", "gen_ai.user", "llm.user"]),
        (Field::FinishReason, &["llm.response.finish_reason", "llm.response.stop_reason"]),
        (Field::TotalTokens, &["llm.usage.total_tokens"]),
        (Field::ReasoningTokens, &["llm.usage.reasoning_tokens"]),
        (Field::Parameter, &["llm.top_k", "llm.frequency_penalty", "llm.presence_penalty", "llm.chat.stop_sequences"]),
        (Field::HandoffFrom, &["gen_ai.handoff.from_agent"]),
        (Field::HandoffTo, &["gen_ai.handoff.to_agent"]),
        (Field::Input, &["traceloop.entity.input"]),
        (Field::Output, &["traceloop.entity.output"]),
        (Field::InputList, &["gen_ai.prompt."]),
        (Field::OutputList, &["gen_ai.completion."]),
        (Field::ToolList, &["llm.request.functions."]),
        (Field::Other, &["traceloop.entity.name", "traceloop.entity.path"]),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let entity = reading.record.text("traceloop.entity.name");
    match reading.kind {
        SpanKind::Agent => reading.fill(Field::Agent, entity),
        SpanKind::Tool => reading.fill(Field::ToolName, entity),
        SpanKind::Llm => reading.fill(Field::FinishReason, reading.record.text("gen_ai.completion.0.finish_reason")),
        _ => {}
    }
}
