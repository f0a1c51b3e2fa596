//! LangSmith's OpenTelemetry export. Its kind wins, since it gives retrievers and templates a model's operation name.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading, response};

pub const DIALECT: Dialect = Dialect {
    kinds: &[(
        "langsmith.span.kind",
        &[
            ("llm", SpanKind::Llm),
            ("tool", SpanKind::Tool),
            ("retriever", SpanKind::Retriever),
            ("embedding", SpanKind::Embedding),
            ("chain", SpanKind::Step),
            ("prompt", SpanKind::Step),
            ("parser", SpanKind::Step),
        ],
    )],
    fields: &[
        (
            Field::Thread,
            &["langsmith.metadata.thread_id", "langsmith.metadata.session_id", "langsmith.metadata.conversation_id"],
        ),
        (Field::User, &["langsmith.metadata.user_id"]),
        (Field::Provider, &["langsmith.metadata.ls_provider"]),
        (Field::RequestModel, &["langsmith.metadata.ls_model_name"]),
        (Field::Other, &["gen_ai.usage.input_token_details", "gen_ai.usage.output_token_details"]),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    for (field, key, name) in [
        (Field::CacheReadTokens, "gen_ai.usage.input_token_details", "'cache_read': "),
        (Field::CacheWriteTokens, "gen_ai.usage.input_token_details", "'cache_creation': "),
        (Field::ReasoningTokens, "gen_ai.usage.output_token_details", "'reasoning': "),
    ] {
        let details = reading.record.text(key);
        reading.fill(field, details.and_then(|details| response::repr_value(&details, name)));
    }
}
