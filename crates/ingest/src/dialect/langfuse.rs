//! The Langfuse SDKs.

use hopscope_model::{Hints, SpanKind};

use super::{Dialect, EMPTY, Field, Reading, response};
use crate::json::Json;
use crate::otlp::Value;

pub const DIALECT: Dialect = Dialect {
    kinds: &[(
        "langfuse.observation.type",
        &[
            ("agent", SpanKind::Agent),
            ("generation", SpanKind::Llm),
            ("tool", SpanKind::Tool),
            ("retriever", SpanKind::Retriever),
            ("embedding", SpanKind::Embedding),
            ("guardrail", SpanKind::Guardrail),
        ],
    )],
    fields: &[
        (Field::Workflow, &["langfuse.trace.name"]),
        (Field::Thread, &["langfuse.session.id"]),
        (Field::User, &["langfuse.user.id"]),
        (Field::ResponseModel, &["langfuse.observation.model.name"]),
        (Field::FirstTokenTime, &["langfuse.observation.completion_start_time"]),
        (Field::Parameters, &["langfuse.observation.model.parameters"]),
        (Field::ErrorMessage, &["langfuse.observation.status_message"]),
        (Field::Input, &["langfuse.observation.input", "langfuse.trace.input"]),
        (Field::Output, &["langfuse.observation.output", "langfuse.trace.output"]),
        (
            Field::Other,
            &[
                "langfuse.observation.usage_details",
                "langfuse.observation.cost_details",
                "langfuse.observation.level",
                "langfuse.internal.is_app_root",
            ],
        ),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let record = reading.record;
    reading.name_agent_after_span();
    reading.failed |= record.text("langfuse.observation.level").is_some_and(|level| level == "ERROR");
    if let Some(usage) = record.text("langfuse.observation.usage_details") {
        read_usage(reading, Json::new(&usage));
    }
    if let Some(costs) = record.text("langfuse.observation.cost_details") {
        let costs = Json::new(&costs);
        let total = sum(costs, "total").or_else(|| sum(costs, ""));
        reading.fill(Field::Cost, total.map(Value::Double));
    }
}

/// A provider's own object is passed on as it is. Langfuse's keys `input`, `input_*` and so on do not overlap.
fn read_usage(reading: &mut Reading, usage: Json) {
    if usage.get("input").or(usage.get("output")).is_some() {
        let number = |key| Value::from(usage.get(key)?).number();
        let plain = number("input").unwrap_or(0.0) + number("output").unwrap_or(0.0);
        let is_inclusive = number("total") == Some(plain);
        let cache = sum(usage, "cache_").unwrap_or(0.0);
        let (input, output) = match is_inclusive {
            true => (number("input"), number("output")),
            false => (sum(usage, "input").map(|input| input + cache), sum(usage, "output")),
        };
        if !reading.has_usage() {
            reading.hints.set(Hints::ADDED_CACHE, input != number("input"));
            reading.hints.set(Hints::ADDED_REASONING, output != number("output"));
            reading.set(Field::InputTokens, input.map(Value::Double));
            reading.set(Field::OutputTokens, output.map(Value::Double));
        }
    }
    response::fill_usage(reading, usage);
}

fn sum(object: Json, prefix: &str) -> Option<f64> {
    let matching = object.members().filter(|(key, _)| key.starts_with(prefix));
    matching.filter_map(|(_, value)| Value::from(value).number()).reduce(|a, b| a + b)
}
