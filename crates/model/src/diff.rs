//! Two runs side by side. `a` is the run compared against, and `b` the run that may have changed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Money, Nanos, RunSummary, SpanId, SpanKind, Text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunDiff {
    pub a: RunSummary,
    pub b: RunSummary,
    pub change: Change,
    /// The agents of `a`, then those that only `b` has.
    pub agents: Vec<AgentDiff>,
    /// Agents, calls, tools and handoffs, aligned in tree order.
    pub steps: Vec<StepDiff>,
    /// The index in `steps` of the first that is not the same in both runs.
    pub first_divergence: Option<usize>,
}

/// `b` less `a`. Null if either is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub llm_calls: i64,
    pub tokens: Option<i64>,
    pub cost_usd: Option<Money>,
    pub duration_ms: Nanos,
}

/// What an agent did itself, without the agents nested in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Effort {
    pub llm_calls: u64,
    pub tokens: Option<u64>,
    pub cost_usd: Option<Money>,
    pub duration_ms: Nanos,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AgentDiff {
    pub name: Text,
    /// Null if the agent is not in that run.
    pub a: Option<Effort>,
    pub b: Option<Effort>,
    pub change: Change,
    /// Its aligned model calls whose prompts differ.
    pub changed_prompts: Vec<SpanPair>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SpanPair {
    pub a: SpanId,
    pub b: SpanId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepDiff {
    pub status: StepStatus,
    pub kind: SpanKind,
    pub agent: Option<Text>,
    /// Null if the step is not in that run.
    pub a: Option<Step>,
    pub b: Option<Step>,
    /// Empty unless the status is `changed`.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub span_id: SpanId,
    pub name: Text,
    pub depth: u32,
    pub duration_ms: Option<Nanos>,
    /// Of the calls at and below it.
    pub cost_usd: Option<Money>,
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Same,
    Changed,
    /// Only in `a`.
    Removed,
    /// Only in `b`.
    Added,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    /// The prompt, arguments or payload.
    Input,
    Model,
    /// It failed in one run only.
    Outcome,
}
