//! Passes work to another agent, and records the attempt.

use opentelemetry::trace::{Link, Span as _, SpanBuilder, SpanContext, SpanKind, TraceContextExt};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};
use serde::Serialize;
use serde_json::Value;

use crate::envelope::{Fields, VERSION};
use crate::frame::{Attempt, Frame};
use crate::setup::records_content;
use crate::span::{content, count, failure};
use crate::{Error, Handoff, Schema, brake};

/// Starts a handoff from the current agent.
pub fn handoff<'a>(to: &'a str, goal: &'a str) -> HandoffBuilder<'a> {
    HandoffBuilder { to, goal, schema: None, retry_of: None }
}

/// A handoff that has yet to be sent.
#[must_use = "nothing is recorded until `send` is called"]
pub struct HandoffBuilder<'a> {
    to: &'a str,
    goal: &'a str,
    schema: Option<&'a Schema>,
    retry_of: Option<&'a Handoff>,
}

impl<'a> HandoffBuilder<'a> {
    /// If the payload fails `schema`, this agent's next handoff with the same receiver and goal counts as the repair.
    pub fn schema(self, schema: &'a Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Names an envelope that the receiver refused.
    pub fn retry_of(self, refused: &'a Handoff) -> Self {
        Self { retry_of: Some(refused), ..self }
    }

    /// Records the handoff and returns its envelope, for you to deliver.
    pub fn send(self, payload: &(impl Serialize + ?Sized)) -> Result<Handoff, Error> {
        let Self { to, goal, .. } = self;
        let parent = Context::current();
        brake::check(&parent)?;
        let frame = Frame::of(&parent).cloned().unwrap_or_default();
        let work = (to.to_owned(), goal.to_owned());
        let awaiting_repair = frame.refused.lock().remove(&work);
        let previous = self.retry_of.map(attempt_of).or(awaiting_repair);
        let attempt = previous.as_ref().map_or(1, |previous| previous.number + 1);

        let payload = serde_json::to_value(payload)
            .map_err(|error| Error::InvalidPayload(format!("the payload for {to} is not JSON: {error}")));
        let verdict = self.check(&parent, &payload);
        let from = frame.agent.as_deref();
        let span = Record { from, to, attempt, goal: Some(goal), payload: payload.as_ref().ok(), previous }
            .write(&parent, verdict.as_ref().err());
        if let Err(error) = verdict {
            frame.refused.lock().insert(work, Attempt { number: attempt, span });
            return Err(error);
        }
        Ok(Handoff(Fields {
            version: VERSION,
            traceparent: traceparent(&span),
            tracestate: Some(span.trace_state().header()).filter(|state| !state.is_empty()),
            from: from.map(Into::into),
            to: work.0,
            goal: work.1,
            hops: frame.hops + 1,
            attempt,
            budget: frame.run_budget,
            thread: frame.thread.as_deref().map(Into::into),
            payload: payload?,
        }))
    }

    fn check(&self, parent: &Context, payload: &Result<Value, Error>) -> Result<(), Error> {
        if Frame::of(parent).is_none() && !parent.span().span_context().is_valid() {
            let advice = "open a run, or resume its context";
            return Err(Error::MissingContext(format!("the handoff to {} is outside any run: {advice}", self.to)));
        }
        let payload = payload.as_ref().map_err(Clone::clone)?;
        self.schema.map_or(Ok(()), |schema| schema.check(payload, self.to))
    }
}

fn attempt_of(envelope: &Handoff) -> Attempt {
    Attempt { number: envelope.attempt(), span: envelope.context().span().span_context().clone() }
}

fn traceparent(span: &SpanContext) -> String {
    if span.is_valid() {
        return format!("00-{}-{}-{:02x}", span.trace_id(), span.span_id(), span.trace_flags());
    }
    // With tracing switched off there are no ids, and the program must still work.
    let ids = RandomIdGenerator::default();
    format!("00-{}-{}-00", ids.new_trace_id(), ids.new_span_id())
}

/// A handoff's span.
#[derive(Default)]
pub(crate) struct Record<'a> {
    pub(crate) from: Option<&'a str>,
    pub(crate) to: &'a str,
    pub(crate) attempt: u64,
    pub(crate) goal: Option<&'a str>,
    pub(crate) payload: Option<&'a Value>,
    pub(crate) previous: Option<Attempt>,
}

impl Record<'_> {
    pub(crate) fn write(self, parent: &Context, error: Option<&Error>) -> SpanContext {
        let payload = self.payload.filter(|_| records_content());
        let attributes = [
            self.from.map(|from| KeyValue::new("hopscope.handoff.from", from.to_owned())),
            Some(KeyValue::new("hopscope.handoff.to", self.to.to_owned())),
            Some(count("hopscope.handoff.attempt", self.attempt)),
            Some(KeyValue::new("hopscope.handoff.valid", error.is_none())),
            self.goal.and_then(|goal| content("hopscope.handoff.goal", goal)),
            payload.map(|payload| KeyValue::new("hopscope.handoff.payload", payload.to_string())),
        ];
        let mut span = SpanBuilder::from_name(format!("handoff {}", self.to))
            .with_kind(SpanKind::Producer)
            .with_attributes(attributes.into_iter().flatten())
            .with_links(self.previous.into_iter().map(|previous| Link::with_context(previous.span)).collect())
            .start_with_context(&global::tracer("hopscope"), parent);
        if let Some(error) = error {
            span.set_status(failure(error));
        }
        span.span_context().clone()
    }
}
