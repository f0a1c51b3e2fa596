//! All that was sent about one span, in one shape.

use hopscope_model::{Attributes, Event, Link, Message, SpanContent, SpanKind, ToolDefinition};

use super::conversation::{self, Side};
use super::extras::link_target;
use super::{flattened, messages};
use crate::batch::Source;
use crate::dialect::{Field, Reading, message_role};
use crate::json::Json;
use crate::otlp::schema::{LOG_RECORD, RESOURCE, SCOPE};
use crate::otlp::{Damage, Record, Signal, Value};

/// OpenTelemetry's names for sampling parameters, and other spellings of them.
const PARAMETERS: &[(&str, &[&str])] = &[
    ("temperature", &[]),
    ("top_p", &["topP"]),
    ("top_k", &["topK"]),
    ("max_tokens", &["max_completion_tokens", "max_output_tokens", "maxTokens", "maxOutputTokens"]),
    ("seed", &[]),
    ("stop_sequences", &["stop", "stopSequences"]),
    ("frequency_penalty", &["frequencyPenalty"]),
    ("presence_penalty", &["presencePenalty"]),
    ("choice.count", &["n"]),
    ("reasoning.level", &["reasoning_effort"]),
    ("output.type", &[]),
    ("stream", &[]),
    ("tool_choice", &[]),
    ("response_format", &[]),
];

pub fn content(raw: &[u8], signal: Signal, source: &Source, logs: &[Vec<u8>]) -> Result<SpanContent, Damage> {
    let record = Record::parse(raw, signal.record())?;
    let scope = Record::parse_header(&source.scope, &SCOPE)?.name;
    let mut logs = logs.iter().map(|log| Record::parse(log, &LOG_RECORD)).collect::<Result<Vec<_>, _>>()?;
    logs.sort_by_key(|log| (log.time(), log.end));
    let reading = Reading::new(&record, signal, scope);
    let logged: Vec<_> = logs.iter().map(|log| Reading::new(log, Signal::Logs, "")).collect();
    let all = || std::iter::once(&reading).chain(&logged);
    let text = |field| all().find_map(|reading| reading.text(field)).map(String::from);

    let [mut input_messages, output_messages] =
        [Side::Input, Side::Output].map(|side| messages_of(&reading, &logged, side));
    if input_messages.first().is_none_or(|first| first.role != "system")
        && let Some(instructions) = text(Field::System)
    {
        input_messages.splice(..0, messages::read(&instructions, "system"));
    }
    // A model call's input and output are its messages over again.
    let plain = |side, messages: &[Message]| {
        let is_repeat = reading.kind == SpanKind::Llm && !messages.is_empty();
        conversation::plain(&reading, side).filter(|_| !is_repeat).map(String::from)
    };
    // A span may list tools without the schemas that its log record has.
    let completeness = |tools: &Vec<ToolDefinition>| {
        tools.iter().map(|tool| 1 + usize::from(tool.parameters.is_some())).sum::<usize>()
    };
    let documents = || flattened::to_json(reading.list(Field::DocumentList));
    Ok(SpanContent {
        attributes: record.attributes_as_json(),
        resource: Record::parse_header(&source.resource, &RESOURCE)?.attributes_as_json(),
        scope: scope.into(),
        events: record.events.iter().chain(&logs).map(event).collect(),
        links: record.links.iter().filter_map(link).collect(),
        dropped: record.dropped,
        input: plain(Side::Input, &input_messages).or_else(|| text(Field::Task)),
        output: plain(Side::Output, &output_messages).or_else(documents),
        input_messages,
        output_messages,
        tool_definitions: all().map(tool_definitions).max_by_key(completeness).unwrap_or_default(),
        parameters: all().rev().flat_map(parameters).collect(),
        response_id: text(Field::ResponseId),
        tool_call_id: text(Field::ToolCallId),
        goal: text(Field::Goal),
        decision: text(Field::Decision),
        state: text(Field::State),
        ..SpanContent::default()
    })
}

/// The span's own messages, else those of a log record that has them all, else one from each record.
fn messages_of(span: &Reading, logs: &[Reading], side: Side) -> Vec<Message> {
    let (single, whole): (Vec<_>, Vec<_>) = logs.iter().partition(|log| message_role(log.record).is_some());
    let read = |reading: &Reading| conversation::messages(reading, side);
    let found = std::iter::once(span).chain(whole).map(read).find(|messages| !messages.is_empty());
    found.unwrap_or_else(|| single.into_iter().flat_map(read).collect())
}

fn event(record: &Record) -> Event {
    let body = (!matches!(record.body, Value::Empty)).then(|| record.body.to_json());
    Event { name: record.name.into(), time: record.time(), attributes: record.attributes_as_json(), body }
}

fn link(link: &Record) -> Option<Link> {
    let target = link_target(link)?;
    Some(Link { trace_id: target.trace_id, span_id: target.span_id, attributes: link.attributes_as_json() })
}

/// The provider's request, where that is a model call's input.
fn request_member(reading: &Reading, key: &str) -> Option<String> {
    let places: [&[&str]; 4] = [&[key], &["config", key], &["inferenceConfig", key], &["toolConfig", key]];
    places.iter().filter(|_| reading.kind == SpanKind::Llm).find_map(|path| reading.member(Field::Input, path))
}

/// Looks where [`tool_definitions`] does, without parsing anything.
pub fn may_define_tools(reading: &Reading) -> bool {
    let names_tools = |field| reading.text(field).is_some_and(|text| text.contains("\"tools\""));
    reading.has(Field::ToolDefinitions)
        || reading.list(Field::ToolList).next().is_some()
        || names_tools(Field::Parameters)
        || reading.kind == SpanKind::Llm && names_tools(Field::Input)
}

fn tool_definitions(reading: &Reading) -> Vec<ToolDefinition> {
    let list = (reading.text(Field::ToolDefinitions).map(String::from))
        .or_else(|| flattened::to_json(reading.list(Field::ToolList)))
        .or_else(|| reading.member(Field::Parameters, &["tools"]))
        .or_else(|| request_member(reading, "tools"))
        .unwrap_or_default();
    let mut tools = Vec::new();
    for item in Json::new(&list).items() {
        // An item may be JSON in a string, or only a name.
        let text = item.at(&["tool", "json_schema"]).unwrap_or(item).text();
        let Some(tool) = Json::structure(&text) else {
            tools.push(ToolDefinition { name: text.into(), description: None, parameters: None });
            continue;
        };
        match tool.object().first(&["function_declarations", "functionDeclarations"]) {
            Some(declarations) => tools.extend(declarations.items().filter_map(tool_definition)),
            None => tools.extend(tool_definition(tool)),
        }
    }
    tools
}

fn tool_definition(tool: Json) -> Option<ToolDefinition> {
    let tool = tool.object().first(&["function", "toolSpec"]).unwrap_or(tool).object();
    let schema = tool.first(&["parameters", "input_schema", "inputSchema", "parameters_json_schema"]);
    Some(ToolDefinition {
        name: tool.string(&["name"])?,
        description: tool.string(&["description"]),
        parameters: schema.map(|schema| Json::new(&schema.get("json").unwrap_or(schema).text()).to_value()),
    })
}

fn parameters(reading: &Reading) -> Attributes {
    let find = |spelling: &str| {
        let is_named = |key: &str| key.strip_suffix(spelling).is_some_and(|stem| stem.ends_with('.'));
        let own =
            reading.list(Field::Parameter).find(|listed| is_named(listed.path)).map(|listed| listed.value.to_json());
        let member = || reading.member(Field::Parameters, &[spelling]).or_else(|| request_member(reading, spelling));
        // Langfuse writes "no limit" so.
        own.or_else(|| member().filter(|text| text != "Infinity").map(|text| Json::new(&text).to_value()))
    };
    let found = PARAMETERS.iter().filter_map(|(name, others)| {
        Some((name.to_string(), std::iter::once(name).chain(*others).find_map(|spelling| find(spelling))?))
    });
    found.collect()
}
