//! A handoff on the wire: one JSON form in every language.

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::budget::MAX_COUNT;
use crate::frame::Frame;
use crate::handoff::Record;
use crate::{Budget, Carrier, Error, Schema, schema};

pub(crate) const VERSION: u64 = 1;

/// Work on its way to an agent. [`handoff`](crate::handoff()) makes one, and [`Scope::handoff`](crate::Scope::handoff)
/// receives it. It always holds a trace context.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Handoff(pub(crate) Fields);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fields {
    pub(crate) version: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(crate) traceparent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tracestate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<String>,
    pub(crate) to: String,
    pub(crate) goal: String,
    pub(crate) hops: u64,
    pub(crate) attempt: u64,
    #[serde(default, deserialize_with = "budget", skip_serializing_if = "Budget::is_unlimited")]
    pub(crate) budget: Budget,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) thread: Option<String>,
    #[serde(default)]
    pub(crate) payload: Value,
}

impl Handoff {
    /// Reads an envelope. One that is malformed or has no trace context is recorded as an invalid handoff.
    pub fn from_json(message: impl AsRef<[u8]>) -> Result<Self, Error> {
        let parsed = serde_json::from_slice::<Map<String, Value>>(message.as_ref()).map(Value::Object);
        let (fields, outcome) = match parsed {
            Ok(object) => {
                let outcome = Fields::deserialize(&object).map_err(malformed).and_then(Self::checked);
                (object, outcome)
            }
            Err(error) => (Value::Null, Err(malformed(error))),
        };
        outcome.inspect_err(|error| {
            let mut parent = Context::current();
            if Frame::of(&parent).is_none() {
                parent =
                    Frame { thread: fields["thread"].as_str().map(Into::into), ..Frame::default() }.set_in(&parent);
            }
            let (from, to) = (fields["from"].as_str(), fields["to"].as_str().unwrap_or("unknown"));
            Record { from, to, attempt: 1, ..Record::default() }.write(&parent, Some(error));
        })
    }

    /// The message to send.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every field is plain JSON")
    }

    /// The agent that sent it, if it came from within one.
    pub fn sender(&self) -> Option<&str> {
        self.0.from.as_deref()
    }

    /// The agent that it is for.
    pub fn to(&self) -> &str {
        &self.0.to
    }

    /// What the receiver is to achieve.
    pub fn goal(&self) -> &str {
        &self.0.goal
    }

    /// The handoffs that led here, this one included.
    pub fn hops(&self) -> u64 {
        self.0.hops
    }

    /// Which try this is, from 1.
    pub fn attempt(&self) -> u64 {
        self.0.attempt
    }

    /// The run's budget.
    pub fn budget(&self) -> Budget {
        self.0.budget
    }

    /// The run's conversation.
    pub fn thread(&self) -> Option<&str> {
        self.0.thread.as_deref()
    }

    /// The payload, unchecked.
    pub fn payload(&self) -> &Value {
        &self.0.payload
    }

    /// The payload as a `T`. If it is not one, the handoff is recorded as invalid.
    pub fn payload_as<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self.payload())
            .map_err(|error| schema::mismatch(self.to(), &error.to_string()))
            .inspect_err(|error| self.record_refusal(error))
    }

    /// The receiver's check. If the payload fails it, the handoff is recorded as invalid.
    pub fn validate(&self, schema: &Schema) -> Result<(), Error> {
        schema.check(self.payload(), self.to()).inspect_err(|error| self.record_refusal(error))
    }

    /// The OpenTelemetry context in which the receiver starts.
    pub fn context(&self) -> Context {
        let mut carrier = Carrier::from([("traceparent".into(), self.0.traceparent.clone())]);
        carrier.extend(self.0.tracestate.clone().map(|state| ("tracestate".into(), state)));
        let remote = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        let parent = Context::current().with_remote_span_context(remote.span().span_context().clone());
        let thread = self.thread().map(Into::into);
        Frame { thread, hops: self.hops(), run_budget: self.budget(), ..Frame::default() }.set_in(&parent)
    }

    fn checked(fields: Fields) -> Result<Self, Error> {
        if fields.version != VERSION {
            return Err(malformed(format!("its version is {}, and this SDK reads {VERSION}", fields.version)));
        }
        if fields.hops.max(fields.attempt) > MAX_COUNT || fields.budget != fields.budget.within_range() {
            return Err(malformed("its hops, attempt or budget is out of range"));
        }
        if !is_traceparent(&fields.traceparent) {
            let Fields { to, traceparent, .. } = fields;
            return Err(Error::MissingContext(format!(
                "the handoff to {to} has no valid traceparent: \"{traceparent:.80}\""
            )));
        }
        Ok(Self(fields))
    }

    fn record_refusal(&self, error: &Error) {
        let (goal, payload) = (Some(self.goal()), Some(self.payload()));
        Record { from: self.sender(), to: self.to(), attempt: self.attempt(), goal, payload, previous: None }
            .write(&self.context(), Some(error));
    }
}

fn is_traceparent(text: &str) -> bool {
    let hex = |part: &str, length| part.len() == length && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    let id = |part: &str, length| hex(part, length) && part.bytes().any(|b| b != b'0');
    matches!(text.splitn(4, '-').collect::<Vec<_>>()[..], ["00", trace, span, flags] if id(trace, 32) && id(span, 16) && hex(flags, 2))
}

fn malformed(cause: impl ToString) -> Error {
    Error::MalformedEnvelope(cause.to_string())
}

fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Read as a map first, since serde would also take a list for a struct.
fn budget<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Budget, D::Error> {
    Budget::deserialize(Value::Object(null_as_default(deserializer)?)).map_err(serde::de::Error::custom)
}
