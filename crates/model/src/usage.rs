//! Token counts and their sums, in which unknown stays unknown.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Money;

/// Input includes cache reads and writes; output includes reasoning. `None` is unknown, not 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
}

impl Usage {
    /// Input plus output.
    #[inline]
    pub fn total(&self) -> Option<u64> {
        add_known(self.input_tokens, self.output_tokens, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        let add = |sum: &mut Option<u64>, count| *sum = add_known(*sum, count, u64::saturating_add);
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.output_tokens, other.output_tokens);
        add(&mut self.cache_read_tokens, other.cache_read_tokens);
        add(&mut self.cache_write_tokens, other.cache_write_tokens);
        add(&mut self.reasoning_tokens, other.reasoning_tokens);
    }
}

/// What a set of calls used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    pub llm_calls: u64,
    pub usage: Usage,
    /// The sum of the calls that have a price; null if none has.
    pub cost_usd: Option<Money>,
    /// Calls that are missing from `cost_usd`, for want of a price or of usage.
    pub unpriced_calls: u64,
}

impl AddAssign for Spend {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.llm_calls += other.llm_calls;
        self.usage += other.usage;
        self.cost_usd = add_known(self.cost_usd, other.cost_usd, |a, b| a + b);
        self.unpriced_calls += other.unpriced_calls;
    }
}

/// The sum of what is known, which is unknown only if both sides are.
pub fn add_known<T>(a: Option<T>, b: Option<T>, add: impl FnOnce(T, T) -> T) -> Option<T> {
    match (a, b) {
        (Some(a), Some(b)) => Some(add(a, b)),
        (a, b) => a.or(b),
    }
}
