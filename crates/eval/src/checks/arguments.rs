//! Holds a tool call's arguments against the tool's JSON Schema.

use std::collections::HashMap;

use hopscope_model::{Text, ToolDefinition, stable_hash};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value, json};

use crate::recording::parse_arguments;

const MAX_SCHEMA_NODES: usize = 5000;
const DEEPEST_SCHEMA: usize = 40;

/// By the hash of the schema. `None` for one that cannot be compiled.
#[derive(Default)]
pub(super) struct Validators(HashMap<u64, Option<Validator>>);

impl Validators {
    /// The message quotes no value, since a score outlives the bodies.
    pub fn fault(
        &mut self,
        definitions: &[ToolDefinition],
        tool: &str,
        arguments: &str,
        redacted: bool,
    ) -> Option<String> {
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
    let mut nodes = MAX_SCHEMA_NODES;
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
