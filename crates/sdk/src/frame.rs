//! What a scope passes down to every span below it. It travels in the OpenTelemetry context.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry::trace::SpanContext;
use opentelemetry::{Context, KeyValue};
use parking_lot::Mutex;

use crate::budget::{AGENT_BUDGET, Budget, RUN_BUDGET};

pub(crate) const AGENT_NAME: &str = "gen_ai.agent.name";
pub(crate) const THREAD: &str = "gen_ai.conversation.id";

/// One try at a handoff.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub(crate) number: u64,
    pub(crate) span: SpanContext,
}

#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) thread: Option<Arc<str>>,
    pub(crate) hops: u64,
    pub(crate) run_budget: Budget,
    pub(crate) agent_budget: Budget,
    /// This invocation's invalid handoffs that await a repair, by receiver and goal.
    pub(crate) refused: Mutex<HashMap<(String, String), Attempt>>,
}

impl Frame {
    pub(crate) fn of(context: &Context) -> Option<&Arc<Self>> {
        context.get()
    }

    pub(crate) fn set_in(self, context: &Context) -> Context {
        context.with_value(Arc::new(self))
    }

    pub(crate) fn attributes(&self) -> impl Iterator<Item = KeyValue> {
        [(AGENT_NAME, &self.agent), (THREAD, &self.thread)]
            .into_iter()
            .filter_map(|(key, name)| Some(KeyValue::new(key, name.clone()?)))
            .chain(self.run_budget.attributes(RUN_BUDGET))
            .chain(self.agent_budget.attributes(AGENT_BUDGET))
    }
}
