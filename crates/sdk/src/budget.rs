//! Limits for a run or an agent, and the attributes that carry them.

use opentelemetry::KeyValue;
use serde::{Deserialize, Serialize};

use crate::span::count;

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
