//! A run as analysis understands it, and as the API shows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Budget, Finding, FindingKind, Money, Nanos, Score, SpanId, SpanKind, SpanRef, Spend, Text, Timestamp, TraceId,
    Usage,
};

/// One trace, without bodies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// One entry per name, in order of first start.
    pub agents: Vec<AgentTotals>,
    /// Real tools only, not those that hand off or delegate.
    pub tools: Vec<ToolTotals>,
    pub hops: Vec<Hop>,
    pub findings: Vec<Finding>,
    /// In order of time.
    pub critical_path: Vec<PathSegment>,
    pub time: TimeSplit,
    /// For a failed run, the first cause.
    pub failure: Option<Failure>,
    /// Other runs that are part of the same work.
    pub linked_runs: Vec<LinkedRun>,
    pub scores: Vec<Score>,
    pub budget: Budget,
    /// Calls outside every agent, and whatever stated totals hold beyond the spans.
    pub unattributed: Spend,
    /// Depth first, siblings by start time.
    pub spans: Vec<SpanView>,
}

/// A row of the run list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub trace_id: TraceId,
    pub workflow: Text,
    /// The start of the user's request.
    pub query: Option<Text>,
    pub status: RunStatus,
    /// No more spans are expected, so every kind of finding has been looked for.
    pub settled: bool,
    pub class: RunClass,
    pub start_time: Timestamp,
    pub duration_ms: Nanos,
    pub span_count: u64,
    pub error_count: u64,
    /// The first cause's message, if the run failed.
    pub error: Option<Text>,
    pub llm_calls: u64,
    pub usage: Usage,
    /// Input plus output, unless the run states its own total.
    pub total_tokens: Option<u64>,
    /// The sum of the calls that have a price; null if none has.
    pub cost_usd: Option<Money>,
    /// Calls that are missing from `cost_usd`.
    pub unpriced_calls: u64,
    pub hop_count: u64,
    pub agent_names: Vec<Text>,
    pub finding_kinds: Vec<FindingKind>,
    /// The mean of the score `overall`.
    pub score: Option<f64>,
    pub thread: Option<Text>,
    pub user: Option<Text>,
    pub service: Option<Text>,
    pub complexity: Option<Text>,
    pub replay_of: Option<TraceId>,
    pub pinned: bool,
    /// The run's attributes, as `attr.` filters see them.
    pub attributes: BTreeMap<Text, Text>,
}

impl RunSummary {
    pub fn spend(&self) -> Spend {
        Spend {
            llm_calls: self.llm_calls,
            usage: self.usage,
            cost_usd: self.cost_usd,
            unpriced_calls: self.unpriced_calls,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Running,
    Ok,
    /// Its root failed.
    Error,
    /// It went quiet with no root.
    Incomplete,
}

impl RunStatus {
    pub const ALL: [Self; 4] = [Self::Running, Self::Ok, Self::Error, Self::Incomplete];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Incomplete => "incomplete",
        }
    }
}

/// Lists, statistics and alerts cover `agentic` runs, unless a filter asks for another class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunClass {
    Agentic,
    /// No agent, model or tool span: a health check.
    Plain,
    Replay,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AgentTotals {
    pub name: Text,
    pub invocations: u64,
    /// Invocations that failed.
    pub errors: u64,
    /// Calls, tools and invocations that repeated a failed attempt.
    pub retries: u64,
    pub tool_calls: u64,
    /// Its own calls.
    #[serde(flatten)]
    pub own: Spend,
    /// With the agents nested in it.
    pub inclusive: Spend,
    /// The sum of its invocations.
    pub duration_ms: Nanos,
    /// Less the agents nested in it.
    pub own_duration_ms: Nanos,
    /// Its share of the critical path.
    pub critical_ms: Nanos,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolTotals {
    pub name: Text,
    pub calls: u64,
    pub errors: u64,
    pub duration_ms: Nanos,
}

/// Work passing from one agent invocation to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hop {
    pub from: Text,
    pub to: Text,
    pub kind: HopKind,
    pub from_span: Option<SpanId>,
    /// Null if the receiver never started.
    pub to_span: Option<SpanId>,
    /// Present if the receiver is in another trace.
    pub to_trace: Option<TraceId>,
    /// The handoff or tool span that passed the work, if there is one.
    pub via_span: Option<SpanId>,
    pub time: Timestamp,
    pub goal: Option<Text>,
    pub decision: Option<Text>,
    pub payload_bytes: Option<u64>,
    pub attempts: u32,
    pub outcome: HopOutcome,
    /// From the moment the last predecessor finished, less any pause for a person.
    pub gap_ms: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HopKind {
    Handoff,
    Delegation,
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HopOutcome {
    Ok,
    /// An attempt was invalid, and a later one passed.
    Repaired,
    Invalid,
    /// The receiver failed.
    Failed,
    /// The receiver has not started.
    Unanswered,
}

/// A stretch of the critical path that is one span's own time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PathSegment {
    pub span_id: SpanId,
    /// From the run's start.
    pub start_ms: Nanos,
    pub duration_ms: Nanos,
}

/// The last four split the critical path, and add up to `wall_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimeSplit {
    pub wall_ms: Nanos,
    /// The sum of every span's self time. Above `wall_ms`, work ran in parallel.
    pub summed_ms: Nanos,
    pub model_ms: Nanos,
    pub tool_ms: Nanos,
    pub coordination_ms: Nanos,
    pub other_ms: Nanos,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub span_id: SpanId,
    pub message: Text,
    pub agent: Option<Text>,
    /// The index in `hops` of the hop that brought the agent its work.
    pub hop: Option<usize>,
    /// The start of what the agent was given.
    pub input: Option<Text>,
    /// Every try at the same work, in order, ending with `span_id`.
    pub attempts: Vec<SpanId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LinkedRun {
    pub trace_id: TraceId,
    /// What the other run is to this one.
    pub relation: Relation,
    pub evidence: Evidence,
    /// This run's end of the link.
    pub span_id: SpanId,
    pub other_span_id: SpanId,
    /// The two should have been one trace.
    pub broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Parent,
    Child,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    SpanLink,
    ToolCallId,
    ResponseId,
    /// An unanswered handoff in the same thread.
    Handoff,
    /// An agent that was given a tool's argument as its task, and ran within that tool's time.
    Task,
    /// Model calls with the same token counts at the same time.
    Usage,
}

/// A span in its place in the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SpanView {
    pub span_id: SpanId,
    /// Null at the top of the tree: for a root, and where the parent is missing.
    pub parent_id: Option<SpanId>,
    /// Present in a tree of linked runs, on the spans of the other runs.
    pub trace_id: Option<TraceId>,
    pub depth: u32,
    pub name: Text,
    pub kind: SpanKind,
    /// The agent that it is, or belongs to.
    pub agent: Option<Text>,
    pub tool: Option<Text>,
    pub service: Option<Text>,
    /// From the run's start.
    pub start_ms: Nanos,
    /// Null if no end was sent.
    pub duration_ms: Option<Nanos>,
    /// Time not covered by a child.
    pub self_ms: Nanos,
    pub critical: bool,
    /// Present if it failed; may be empty.
    pub error: Option<Text>,
    /// The failed attempt that it repeats.
    pub retry_of: Option<SpanId>,
    pub task: Option<Text>,
    pub decision: Option<Text>,
    pub input_bytes: Option<u64>,
    /// Equal for equal prompts, arguments or payloads.
    pub input_hash: Option<Text>,
    pub output_bytes: Option<u64>,
    pub call: Option<Box<CallView>>,
    /// The cost of the calls at and below it.
    pub inclusive_cost_usd: Option<Money>,
    /// What was repaired or is amiss: a missing parent, a cycle, a skewed clock.
    pub warnings: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CallView {
    pub model: Option<Text>,
    pub provider: Option<Text>,
    pub usage: Usage,
    pub counted: bool,
    /// Why it is not counted.
    pub not_counted: Option<Text>,
    /// The span that is counted in its place.
    pub counted_at: Option<SpanRef>,
    /// Null if it is not counted or has no price.
    pub cost_usd: Option<Money>,
    /// Where the price came from, or why there is none.
    pub pricing: Option<Text>,
    pub finish_reason: Option<Text>,
    pub time_to_first_token_ms: Option<Nanos>,
    /// The definitions of the tools on offer seem to have been recorded.
    pub has_tool_definitions: bool,
}
