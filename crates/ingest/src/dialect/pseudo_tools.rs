//! Frameworks let a model hand off, delegate or finish by calling a tool. Such a tool is no real one.

use std::borrow::Cow;

use hopscope_model::SpanKind;

use super::{Field, Reading};
use crate::json::Json;
use crate::normalise::payload;

/// Tools that hand off to the agent named by an argument: ADK's, Strands' and LlamaIndex's.
const ROUTERS: &[&str] = &["transfer_to_agent", "handoff_to_agent", "handoff"];
const TARGET_KEYS: &[&str] = &["agent_name", "agentName", "to_agent", "toAgent"];
const GOAL_KEYS: &[&str] = &["task", "task_description", "message", "reason", "query", "input", "context"];
/// Arguments that a framework fills in itself.
const INJECTED_KEYS: &[&str] = &["state", "tool_call_id", "runtime", "config"];

pub fn tool_name<'a>(reading: &Reading<'a>) -> Cow<'a, str> {
    let name = reading.record.name;
    let bare = || name.strip_prefix("execute_tool ").or(name.strip_prefix("tools/call ")).unwrap_or(name).into();
    reading.text(Field::ToolName).unwrap_or_else(bare)
}

pub fn unmask(reading: &mut Reading) {
    let name = tool_name(reading);
    let input = reading.text(Field::Input).unwrap_or_default();
    let arguments = || payload::arguments(Json::new(&input)).object();
    let named_receiver = name.strip_prefix("transfer_to_").or(name.strip_prefix("handoff_to_"));

    // The first is an agent's own answer, and the second a return.
    if name == "final_answer" || name.starts_with("transfer_back_to_") {
        reading.kind = SpanKind::Step;
    } else if ROUTERS.contains(&&*name) {
        let arguments = arguments();
        let receiver = arguments.string(TARGET_KEYS);
        if receiver.is_some() || input.is_empty() {
            hand_off(reading, receiver, arguments.string(GOAL_KEYS));
        }
    } else if let Some(receiver) = named_receiver {
        // `transfer_to_savings(amount)` is real work.
        let arguments = arguments();
        if arguments.keys().all(|key| GOAL_KEYS.contains(&key) || INJECTED_KEYS.contains(&key)) {
            hand_off(reading, Some(receiver.to_owned()), arguments.string(GOAL_KEYS));
        }
    } else if name.ends_with("coworker") {
        // CrewAI runs the coworker inside the tool, with no span of its own.
        if let Some(coworker) = arguments().string(&["coworker"]) {
            reading.kind = SpanKind::Agent;
            reading.set(Field::Agent, Some(coworker));
        }
    }
}

fn hand_off(reading: &mut Reading, receiver: Option<String>, goal: Option<String>) {
    reading.kind = SpanKind::Handoff;
    reading.input_is_routing = true;
    reading.fill(Field::HandoffTo, receiver);
    reading.fill(Field::Goal, goal);
}
