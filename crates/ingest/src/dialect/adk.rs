//! Google's Agent Development Kit, in both of its schemas.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading};

pub const DIALECT: Dialect = Dialect {
    fields: &[
        (Field::Thread, &["gcp.vertex.agent.session_id"]),
        (Field::Input, &["gcp.vertex.agent.tool_call_args"]),
        (Field::Output, &["gcp.vertex.agent.tool_response"]),
        (Field::Body, &["gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"]),
        (Field::Other, &["gcp.vertex.agent.event_id", "gcp.vertex.agent.invocation_id"]),
    ],
    marks: &["gcp.vertex.agent"],
    quirks,
    ..EMPTY
};

/// How the models begin that ADK calls without LiteLLM or an OpenAI client.
const NATIVE_MODELS: &[&str] = &["gemini-", "gemma-", "claude-", "models/", "projects/", "publishers/"];

fn quirks(reading: &mut Reading) {
    let record = reading.record;
    match record.name {
        "call_llm" => reading.kind = SpanKind::Llm,
        "invocation" => reading.kind = SpanKind::Workflow,
        name if name.starts_with("agent_run [") => {
            reading.kind = SpanKind::Agent;
            reading.fill(Field::Agent, name.strip_prefix("agent_run [").and_then(|name| name.strip_suffix(']')));
        }
        // It only sums up parallel calls, which have spans of their own.
        name if name.starts_with("execute_tool (merged") => reading.kind = SpanKind::Step,
        _ => {}
    }
    reading.has_stated_kind |= reading.kind != SpanKind::Step;
    // With content capture off, and on spans of the other kind, each of these is an empty object.
    let is_blank = |text: &str| text == "{}";
    for (field, key) in
        [(Field::Input, "gcp.vertex.agent.llm_request"), (Field::Output, "gcp.vertex.agent.llm_response")]
    {
        if reading.text(field).is_some_and(|text| is_blank(&text)) {
            reading.clear(field);
        }
        reading.fill(field, record.text(key).filter(|text| !is_blank(text)));
    }
    // ADK adds thoughts to candidates. Its Gemini and Claude clients keep the two apart, but its LiteLLM and
    // OpenAI clients fill in candidates from a count that already holds the thoughts.
    if let Some(model) = reading.text(Field::RequestModel) {
        let model = model
            .strip_prefix("apigee/")
            .filter(|rest| !rest.starts_with("openai/"))
            .map_or(&*model, |rest| rest.rsplit('/').next().unwrap_or(rest));
        reading.reasoning_twice = !NATIVE_MODELS.iter().any(|native| model.starts_with(native));
    }
}
