//! Hugging Face's smolagents, through OpenInference.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading, response};

pub const DIALECT: Dialect = Dialect { marks: &["openinference.instrumentation.smolagents"], quirks, ..EMPTY };

fn quirks(reading: &mut Reading) {
    match reading.kind {
        SpanKind::Agent => {
            reading.fill(Field::Agent, reading.record.name.strip_suffix(".run"));
            reading.set(Field::Input, reading.member(Field::Input, &["task"]));
        }
        SpanKind::Llm => {
            // The provider's answer is there only as the Python repr of its client's object.
            let Some(answer) = reading.member(Field::Output, &["raw"]) else { return };
            let opening = answer.split(',').next().unwrap_or_default();
            reading.fill(Field::ResponseId, response::repr_value(opening, "(id="));
            reading.set(Field::ResponseModel, response::repr_value(&answer, ", model="));
            reading.fill(Field::RequestModel, reading.record.text("llm.model_name"));
            reading.fill(Field::CacheReadTokens, response::repr_value(&answer, "cached_tokens="));
            reading.fill(Field::CacheWriteTokens, response::repr_value(&answer, "cache_creation_input_tokens="));
            reading.fill(Field::ReasoningTokens, response::repr_value(&answer, "reasoning_tokens="));
        }
        _ => {}
    }
}
