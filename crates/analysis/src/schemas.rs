//! The JSON Schemas that payloads handed to an agent must pass.

use std::collections::BTreeMap;

use hopscope_model::Text;
use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::{FindingSettings, SettingsError};

pub(crate) struct Schemas(BTreeMap<String, Validator>);

impl Schemas {
    pub fn compile(settings: &FindingSettings) -> Result<Self, SettingsError> {
        let mut validators = BTreeMap::new();
        for (agent, schema) in
            settings.agents.iter().filter_map(|(agent, it)| Some((agent, it.handoff_schema.as_ref()?)))
        {
            let invalid = |problem: String| SettingsError::Schema { agent: agent.clone(), problem };
            let schema = match schema {
                Value::String(json) => serde_json::from_str(json).map_err(|error| invalid(error.to_string()))?,
                table => table.clone(),
            };
            validators
                .insert(agent.clone(), jsonschema::validator_for(&schema).map_err(|error| invalid(error.to_string()))?);
        }
        Ok(Self(validators))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, agent: &str, payload: &str) -> Option<String> {
        let validator = self.0.get(agent)?;
        let Ok(payload) = serde_json::from_str::<Value>(payload) else {
            return Some("the payload is not JSON".into());
        };
        let error = validator.validate(&payload).err()?;
        let place = match error.instance_path().as_str() {
            "" => "the payload".into(),
            path => Text::shortened(path, 80),
        };
        // The library's own messages quote the payload, which must not outlive its body.
        Some(match error.kind() {
            ValidationErrorKind::Required { property } => format!("{place} lacks the required field {property}"),
            kind => format!("{place} breaks the rule \"{}\"", kind.keyword()),
        })
    }
}
