//! Whether each agent's tool calls fit the definitions that its model was given.

use std::collections::{BTreeMap, HashMap};

use hopscope_model::{Score, ScoreTarget, SpanId, Text, Timestamp, ToolDefinition, stable_hash};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value, json};

use super::{check, end_time};
use crate::messages::{both_ends, tool_calls};
use crate::recording::{action_name, parse_arguments};
use crate::{Case, Outcome, Recording};

pub const TOOL_CALLS_VALID: &str = "tool_calls_valid";
const MOST_CALLS: usize = 1000;
const MOST_SCHEMA_NODES: usize = 5000;
const DEEPEST_SCHEMA: usize = 40;

struct Tally {
    span: SpanId,
    calls: u64,
    invalid: u64,
    first_fault: Option<String>,
}

/// A score for each agent that called tools whose definitions were recorded.
pub fn check_tool_calls<E>(recording: &mut Recording<'_, E>) -> Result<Vec<Score>, E> {
    let invocations = recording.invocations.clone();
    let calls: Vec<_> = invocations.iter().flat_map(|it| it.calls.iter().map(move |call| (it, call.span_id))).collect();
    let mut validators = Validators::default();
    let mut agents: BTreeMap<Option<&Text>, Tally> = BTreeMap::new();
    for &(invocation, call) in both_ends(&calls, MOST_CALLS) {
        let (mut content, span) = (recording.content(call)?, invocation.span.span_id);
        if content.tool_definitions.is_empty() && tool_calls(&content.output_messages).next().is_some() {
            content.tool_definitions = recording.content(span)?.tool_definitions;
        }
        // With definitions missing or cut short, a good call would look like a bad one.
        if content.tool_definitions.is_empty() || content.truncated {
            continue;
        }
        for (_, tool, arguments) in tool_calls(&content.output_messages) {
            // So would one that ran well, although the instrumentation left its definition out.
            let is_defined = content.tool_definitions.iter().any(|definition| definition.name == tool);
            if !is_defined
                && invocation.actions.iter().any(|action| action.error.is_none() && *action_name(action) == tool)
            {
                continue;
            }
            let tally =
                agents.entry(invocation.agent).or_insert(Tally { span, calls: 0, invalid: 0, first_fault: None });
            tally.calls += 1;
            if let Some(fault) = validators.fault(&content.tool_definitions, tool, arguments, content.redacted) {
                tally.invalid += 1;
                tally
                    .first_fault
                    .get_or_insert_with(|| format!("in span {call}, {} {fault}", Text::shortened(tool, 80)));
            }
        }
    }
    let score = |tally: Tally| {
        let fault = tally
            .first_fault
            .map(|fault| format!("{} of {} tool calls are invalid: {fault}", tally.invalid, tally.calls));
        Score {
            target: ScoreTarget::Span,
            span_id: Some(tally.span),
            ..check(TOOL_CALLS_VALID, fault, end_time(recording.run))
        }
    };
    Ok(agents.into_values().map(score).collect())
}

/// The same for one attempt at a case. `None` if it called no tool.
pub fn check_tool_uses(case: &Case, outcome: &Outcome, time: Timestamp) -> Option<Score> {
    let mut validators = Validators::default();
    let fault = outcome.tool_uses.iter().find_map(|used| {
        let fault = validators.fault(&case.tools, &used.tool, &used.arguments, !case.gaps.is_empty())?;
        Some(format!("{} {fault}", Text::shortened(&used.tool, 80)))
    });
    (!outcome.tool_uses.is_empty()).then(|| check(TOOL_CALLS_VALID, fault, time))
}

/// By the hash of the schema. `None` for one that cannot be compiled.
#[derive(Default)]
struct Validators(HashMap<u64, Option<Validator>>);

impl Validators {
    /// The message quotes no value, since a score outlives the bodies.
    fn fault(&mut self, definitions: &[ToolDefinition], tool: &str, arguments: &str, redacted: bool) -> Option<String> {
        let Some(definition) = definitions.iter().find(|definition| definition.name == tool) else {
            return Some("is not among the tools offered".into());
        };
        let schema = definition.parameters.as_ref()?;
        let Some(arguments) = parse_arguments(arguments) else { return Some("has arguments that are not JSON".into()) };
        let validator = self.0.entry(stable_hash(schema.to_string())).or_insert_with(|| compile(schema)).as_ref()?;
        // Redaction changes values, but no object's keys.
        let error = validator.iter_errors(&arguments).find(|error| !redacted || error.instance().is_object())?;
        let place = match error.instance_path().as_str() {
            "" => Text::default(),
            path => format!(" at {}", Text::shortened(path, 80)).into(),
        };
        Some(match error.kind() {
            ValidationErrorKind::Required { property } => format!("lacks the argument {property}{place}"),
            kind => format!("breaks the rule \"{}\"{place}", kind.keyword()),
        })
    }
}

/// The schema is a stranger's, so it is made a small tree, with patterns that run in linear time.
fn compile(schema: &Value) -> Option<Validator> {
    let mut top = schema.as_object()?.clone();
    top.retain(|key, _| !matches!(key.as_str(), "$defs" | "definitions"));
    let mut nodes = MOST_SCHEMA_NODES;
    let tree = without_references(&top.into(), schema, DEEPEST_SCHEMA, &mut nodes)?;
    jsonschema::options().with_pattern_options(PatternOptions::regex()).build(&tree).ok()
}

/// `None` for a schema that is recursive, too large, or refers to another document.
fn without_references(value: &Value, root: &Value, depth: usize, nodes: &mut usize) -> Option<Value> {
    *nodes = nodes.checked_sub(1)?;
    let depth = depth.checked_sub(1)?;
    let mut inner = |value| without_references(value, root, depth, nodes);
    match value {
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(fields) => {
            let (mut rest, mut target) = (Map::new(), None);
            for (key, field) in fields {
                match (key.as_str(), field.as_str()) {
                    ("$ref", Some(path)) => target = Some(inner(root.pointer(path.strip_prefix('#')?)?)?),
                    ("$dynamicRef" | "$recursiveRef", Some(_)) => return None,
                    _ => drop(rest.insert(key.clone(), inner(field)?)),
                }
            }
            Some(match target {
                Some(target) => json!({"allOf": [target, rest]}),
                None => rest.into(),
            })
        }
        leaf => Some(leaf.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(schema: Value, tool: &str, arguments: &str) -> Option<String> {
        let definitions = [ToolDefinition { name: "search".into(), description: None, parameters: Some(schema) }];
        Validators::default().fault(&definitions, tool, arguments, false)
    }

    #[test]
    fn faults_are_named_without_their_values() {
        let schema = json!({
            "type": "object", "required": ["query"], "properties": {"limit": {"$ref": "#/$defs/count"}},
            "$defs": {"count": {"type": "integer"}},
        });
        let check = |tool, arguments| fault(schema.clone(), tool, arguments);
        assert_eq!(check("search", r#"{"query": "a", "limit": 3}"#), None);
        assert_eq!(check("search", "").unwrap(), "lacks the argument \"query\"");
        assert_eq!(
            check("search", r#"{"query": "a", "limit": "many"}"#).unwrap(),
            "breaks the rule \"type\" at /limit"
        );
        assert_eq!(check("search", "{query").unwrap(), "has arguments that are not JSON");
        assert_eq!(check("serach", "{}").unwrap(), "is not among the tools offered");
    }

    #[test]
    fn a_schema_that_is_no_small_tree_is_not_applied() {
        for reference in ["#", "#/$defs/missing", "other.json"] {
            let schema = json!({"required": ["query"], "allOf": [{"$ref": reference}, {"$ref": reference}]});
            assert_eq!(fault(schema, "search", "{}"), None);
        }
    }
}
