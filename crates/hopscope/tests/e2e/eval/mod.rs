//! Checks, judges, scores, datasets and replay, against scripted models on loopback.

mod checks;
mod gate;
mod judges;
mod model;
mod online;
mod providers;
mod replay;

use crate::support::*;

const QUESTION: &str = "How well do heat pumps work in cold climates?";

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"type": "text", "content": text}]})
}

/// A planner, then a researcher that calls `search` with these arguments and answers.
fn research_run(arguments: Value) -> Vec<Span> {
    let root = Span::workflow("research", 0..1000).with("gen_ai.input.messages", messages("user", QUESTION));
    let (planner, researcher) = (root.agent("planner", 10..200), root.agent("researcher", 210..990));
    let plan = planner.chat("gpt-4.1", 100, 10, 20..190).saying(QUESTION, "Find field trials.");

    let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
    let call = json!({"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "search", "arguments": arguments}]});
    let result =
        json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "COP 2.1 at -15 C"}]});
    let prompt = [said("system", "You research."), said("user", "Find field trials."), call.clone(), result];
    let turn = |time, length: usize, answer: Value| {
        (researcher.chat("gpt-4.1", 1000, 100, time))
            .with("gen_ai.input.messages", json!(prompt[..length]))
            .with("gen_ai.output.messages", json!([answer]))
            .with("gen_ai.tool.definitions", json!([{"type": "function", "name": "search", "parameters": schema}]))
            .with("gen_ai.request.temperature", 0.25)
    };
    let (first, second) = (turn(220..400, 2, call), turn(600..980, 4, said("assistant", "They work well.")));
    let search = researcher.tool("search", &arguments.to_string(), "COP 2.1 at -15 C", 410..590);
    vec![root, planner, plan, researcher, first, search, second]
}

/// Sends a sound run, and gives its id.
fn send_research(server: &Server) -> String {
    let spans = research_run(json!({"query": "trials"}));
    server.send(&spans);
    server.settled(&spans[0].trace_id);
    spans[0].trace_id.clone()
}

/// The first score of this name in a run, a report or an outcome. Null if there is none.
fn score(holder: &Value, name: &str) -> Value {
    holder["scores"].as_array().unwrap().iter().find(|score| score["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text}");
}
