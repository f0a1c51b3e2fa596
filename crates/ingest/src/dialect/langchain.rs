//! LangChain and LangGraph, through whichever instrumentor passes their run metadata on.

use hopscope_model::{Hints, SpanKind};

use super::{Dialect, EMPTY, Field, PAUSES, Reading, STEERS, tool_name};
use crate::json::Json;

pub const DIALECT: Dialect = Dialect {
    fields: &[
        (
            Field::GraphNode,
            &[
                "langsmith.metadata.langgraph_node",
                "traceloop.association.properties.langgraph_node",
                "langfuse.observation.metadata.langgraph_node",
            ],
        ),
        (
            Field::GraphAgent,
            &[
                "langsmith.metadata.lc_agent_name",
                "traceloop.association.properties.lc_agent_name",
                "langfuse.observation.metadata.lc_agent_name",
            ],
        ),
        (Field::Body, &["metadata"]),
    ],
    marks: &[
        "openinference.instrumentation.langchain",
        "@arizeai/openinference-instrumentation-langchain",
        "opentelemetry.instrumentation.langchain",
        "langsmith",
        "langfuse",
    ],
    steering: &[
        ("ParentCommand", STEERS),
        ("GraphBubbleUp", STEERS),
        ("GraphInterrupt", PAUSES),
        ("NodeInterrupt", PAUSES),
    ],
    quirks,
    ..EMPTY
};

/// The nodes that LangGraph's prebuilt agents are made of.
const INNER_NODES: &[&str] =
    &["agent", "model", "model_request", "tools", "pre_model_hook", "post_model_hook", "generate_structured_response"];

fn quirks(reading: &mut Reading) {
    // OpenLLMetry writes a run's kind beside its name.
    let name = reading.record.name;
    let name = name.strip_suffix(".task").or(name.strip_prefix("execute_task ")).unwrap_or(name);
    if let Some(metadata) = reading.record.text("metadata") {
        let metadata = Json::new(&metadata).object();
        reading.fill(Field::GraphNode, metadata.string(&["langgraph_node"]));
        reading.fill(Field::GraphAgent, metadata.string(&["lc_agent_name"]));
        reading.fill(Field::Thread, metadata.string(&["thread_id"]));
    }
    let (node, agent) = (reading.text(Field::GraphNode), reading.text(Field::GraphAgent));
    // Instrumentors call any run an agent that has the word in its name.
    if reading.kind == SpanKind::Agent && node.is_some() && reading.record.attribute("gen_ai.agent.name").is_none() {
        reading.kind = SpanKind::Step;
        reading.clear(Field::Agent);
    }
    let is_node = node.as_deref() == Some(name) && agent.as_deref() != Some(name);
    // Middleware adds nodes such as `Summarization.before_model`.
    if reading.kind == SpanKind::Step && is_node && !INNER_NODES.contains(&name) && !name.contains('.') {
        reading.hints |= Hints::GRAPH_NODE;
    }
    // Any other name on a span that is no agent was inherited from around the graph.
    if agent.is_some() && (reading.kind != SpanKind::Agent || !reading.has(Field::Agent)) {
        reading.set(Field::Agent, agent);
        reading.hints |= Hints::IMPLIES_AGENT;
    }
    if reading.kind == SpanKind::Tool {
        read_tool_output(reading);
    }
}

/// A tool answers with a `ToolMessage`, or with a `Command` that may move on to another agent.
fn read_tool_output(reading: &mut Reading) {
    let Some(output) = reading.text(Field::Output) else { return };
    let mut output = Json::new(&output);
    for wrapper in ["output", "data", "kwargs"] {
        output = output.get(wrapper).filter(|inner| inner.is_object()).unwrap_or(output);
    }
    let output = output.object();
    if let (Some(id), Some(content)) = (output.get("tool_call_id"), output.get("content")) {
        reading.fill(Field::ToolCallId, Some(id));
        reading.set(Field::Output, Some(content));
        reading.failed |= output.string(&["status"]).is_some_and(|status| status == "error");
    } else if let (Some(_), Some(goto)) = (output.get("graph"), output.get("goto")) {
        let target = goto.items().next().unwrap_or(goto);
        let target = target.get("node").unwrap_or(target).string().filter(|target| !target.starts_with("__"));
        if !tool_name(reading).starts_with("transfer_back_to_") {
            reading.input_is_routing = true;
            reading.fill(Field::HandoffTo, target.map(|target| target.into_owned()));
        }
    }
}
