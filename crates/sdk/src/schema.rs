//! Checks a payload against a JSON Schema or a type.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

type Check = dyn Fn(&Value) -> Result<(), String> + Send + Sync;

/// What a handoff's payload must look like.
pub struct Schema(Box<Check>);

impl Schema {
    /// Whatever deserializes as `T`.
    pub fn of<T: DeserializeOwned>() -> Self {
        Self(Box::new(|payload| T::deserialize(payload).map(drop).map_err(|error| error.to_string())))
    }

    /// Whatever a JSON Schema accepts.
    #[cfg(feature = "json-schema")]
    pub fn json(schema: &Value) -> Result<Self, Error> {
        let validator =
            jsonschema::validator_for(schema).map_err(|error| Error::Setup(format!("invalid schema: {error}")))?;
        Ok(Self(Box::new(move |payload| {
            let problems: Vec<_> = validator
                .iter_errors(payload)
                .take(5)
                .map(|error| format!("/{}: {}", error.instance_path().as_str().trim_start_matches('/'), error.masked()))
                .collect();
            if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
        })))
    }

    pub(crate) fn check(&self, payload: &Value, receiver: &str) -> Result<(), Error> {
        (self.0)(payload).map_err(|problems| mismatch(receiver, &problems))
    }
}

pub(crate) fn mismatch(receiver: &str, problems: &str) -> Error {
    Error::InvalidPayload(format!("the payload for {receiver} fails its schema: {problems}"))
}
