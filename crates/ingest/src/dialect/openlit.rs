//! OpenLIT.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading};

pub const DIALECT: Dialect = Dialect {
    fields: &[
        (Field::Thread, &["gen_ai.session.id"]),
        (Field::User, &["gen_ai.request.user"]),
        (Field::CacheReadTokens, &["gen_ai.usage.prompt_tokens_details.cached_tokens"]),
        (Field::CacheWriteTokens, &["gen_ai.usage.prompt_tokens_details.cache_creation_tokens"]),
        (Field::ReasoningTokens, &["gen_ai.usage.completion_tokens_details.reasoning_tokens"]),
        (Field::Cost, &["gen_ai.usage.cost"]),
    ],
    marks: &["openlit"],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    if !reading.scope.starts_with("openlit") {
        return;
    }
    // It puts Anthropic's raw count under OpenTelemetry's key.
    reading.cache_apart |= reading.text(Field::Provider).is_some_and(|provider| provider == "anthropic");
    if reading.kind == SpanKind::Step && reading.record.attributes.iter().any(|found| found.key.starts_with("guard.")) {
        reading.kind = SpanKind::Guardrail;
    }
}
