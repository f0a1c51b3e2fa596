//! LlamaIndex, through OpenInference. Its spans are methods, named `Class.method`.

use hopscope_model::{Hints, SpanKind};

use super::{Dialect, EMPTY, Field, PAUSES, Reading, response};

pub const DIALECT: Dialect = Dialect {
    marks: &["openinference.instrumentation.llama_index"],
    steering: &[("WaitingForEvent", PAUSES)],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let method = reading.record.name.rsplit('.').next().unwrap_or_default();
    match reading.kind {
        // Every method of a model's class is marked as a call.
        SpanKind::Llm if method.starts_with("_prepare") => {
            reading.kind = SpanKind::Step;
            reading.clear(Field::ResponseModel);
        }
        SpanKind::Step | SpanKind::Agent if method == "run_agent_step" => {
            let input = reading.text(Field::Input);
            if let Some(agent) = input.and_then(|input| response::repr_value(&input, "current_agent_name=")) {
                reading.kind = SpanKind::Step;
                reading.set(Field::Agent, Some(agent));
                reading.hints |= Hints::IMPLIES_AGENT;
            }
        }
        SpanKind::Tool => {
            reading.failed |= reading.member(Field::Output, &["is_error"]).is_some_and(|flag| flag == "true");
            reading.set(Field::Output, reading.member(Field::Output, &["raw_output"]));
        }
        _ => {}
    }
}
