//! Strands Agents, whose content is in span events.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, PAUSES, Reading};

pub const DIALECT: Dialect = Dialect {
    fields: &[(Field::Other, &["gen_ai.tool.status", "gen_ai.event.start_time", "gen_ai.event.end_time"])],
    marks: &["strands"],
    steering: &[("InterruptException", PAUSES)],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    let record = reading.record;
    reading.failed |= record.text("gen_ai.tool.status").is_some_and(|status| status == "error");
    if !reading.scope.starts_with("strands")
        && reading.text(Field::Provider).is_none_or(|name| name != "strands-agents")
    {
        return;
    }
    if let Some(wait) = record.attribute("gen_ai.server.time_to_first_token") {
        reading.clear(Field::FirstTokenSeconds);
        reading.fill(Field::FirstTokenMillis, Some(wait.clone()));
    }
    if matches!(record.name, "invoke_graph" | "invoke_swarm") {
        reading.kind = SpanKind::Workflow;
        reading.clear(Field::Agent);
    }
    if reading.kind == SpanKind::Tool {
        let event = |name: &str| record.events.iter().find(|event| event.name == name);
        reading.fill(Field::Input, event("gen_ai.tool.message").and_then(|event| event.text("content")));
        reading.fill(Field::Output, event("gen_ai.choice").and_then(|event| event.text("message")));
        reading.fill(Field::Input, reading.member(Field::InputMessages, &["parts", "arguments"]));
        reading.fill(Field::Output, reading.member(Field::OutputMessages, &["parts", "response"]));
    }
}
