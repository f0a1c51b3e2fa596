//! What a scope passes down to every span below it. It travels in the OpenTelemetry context.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry::trace::SpanContext;
use opentelemetry::{Context, KeyValue};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) const AGENT_NAME: &str = "gen_ai.agent.name";
pub(crate) const THREAD: &str = "gen_ai.conversation.id";
/// The most that JavaScript holds exactly.
pub(crate) const MAX_COUNT: u64 = (1 << 53) - 1;

pub(crate) type BudgetKeys = [&'static str; 3];
pub(crate) const OWN_BUDGET: BudgetKeys = ["hopscope.budget.usd", "hopscope.budget.tokens", "hopscope.budget.hops"];
pub(crate) const RUN_BUDGET: BudgetKeys =
    ["hopscope.run.budget.usd", "hopscope.run.budget.tokens", "hopscope.run.budget.hops"];
pub(crate) const AGENT_BUDGET: BudgetKeys =
    ["hopscope.agent.budget.usd", "hopscope.agent.budget.tokens", "hopscope.agent.budget.hops"];

/// A limit for a run or an agent. The server reports it when spent, and the brake enforces it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// Dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
    /// Input plus output tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// Times that work passes between agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hops: Option<u64>,
}

impl Budget {
    pub(crate) fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }

    /// Without the limits that no SDK would read back.
    pub(crate) fn within_range(self) -> Self {
        Self {
            usd: self.usd.filter(|usd| (0.0..=MAX_COUNT as f64).contains(usd)),
            tokens: self.tokens.filter(|&tokens| tokens <= MAX_COUNT),
            hops: self.hops.filter(|&hops| hops <= MAX_COUNT),
        }
    }

    pub(crate) fn attributes(self, [usd, tokens, hops]: BudgetKeys) -> impl Iterator<Item = KeyValue> {
        let dollars = self.usd.map(|limit| KeyValue::new(usd, limit));
        [dollars, self.tokens.map(|n| count(tokens, n)), self.hops.map(|n| count(hops, n))].into_iter().flatten()
    }
}

pub(crate) fn count(key: &'static str, value: u64) -> KeyValue {
    KeyValue::new(key, i64::try_from(value).unwrap_or(i64::MAX))
}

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
