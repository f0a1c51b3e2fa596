//! A span's metadata: what its sender said, in one vocabulary. It outlives the span's bodies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Money, Nanos, Score, SpanId, Text, Timestamp, TraceId, Usage};

/// One unit of work, as an immutable fact. It depends on no other span.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// For a log record, derived from its content.
    pub id: SpanId,
    /// For a log record, the span that it was logged in.
    pub parent: Option<SpanId>,
    /// A hash of all that was sent. It picks between differing copies, whatever their order.
    pub digest: u64,
    pub name: Text,
    pub kind: SpanKind,
    pub start: Timestamp,
    pub end: Option<Timestamp>,
    /// Present if the work failed; may be empty.
    pub error: Option<Text>,
    pub hints: Hints,
    /// The instrumentation scope.
    pub emitter: Text,
    pub service: Option<Text>,
    /// On an agent span its name; on any other, the agent that the sender says it belongs to.
    pub agent: Option<Text>,
    pub workflow: Option<Text>,
    pub thread: Option<Text>,
    pub user: Option<Text>,
    /// The start of the request that this span was given: for messages, the last if it is the user's.
    pub task: Option<Text>,
    /// The prompt, the tool's arguments or the payload handed over.
    pub input: Option<Fingerprint>,
    pub output: Option<Fingerprint>,
    /// Present on any span that names a model or reports usage, whatever its kind.
    pub call: Option<Box<Call>>,
    /// Present on tools, and on pseudo-tools that became handoffs.
    pub tool: Option<ToolCall>,
    pub handoff: Option<Box<Handoff>>,
    pub extras: Option<Box<Extras>>,
    /// Short attributes of the span and its resource that no dialect reads, for `attr.` filters.
    pub labels: Vec<(Text, Text)>,
}

impl Span {
    /// A span that says nothing but its id, name, kind and start.
    pub fn new(id: SpanId, name: Text, kind: SpanKind, start: Timestamp) -> Self {
        Self {
            id,
            parent: None,
            digest: 0,
            name,
            kind,
            start,
            end: None,
            error: None,
            hints: Hints::empty(),
            emitter: Text::default(),
            service: None,
            agent: None,
            workflow: None,
            thread: None,
            user: None,
            task: None,
            input: None,
            output: None,
            call: None,
            tool: None,
            handoff: None,
            extras: None,
            labels: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Workflow,
    Agent,
    Llm,
    Tool,
    Retriever,
    Embedding,
    Handoff,
    Guardrail,
    Step,
}

impl SpanKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Workflow => "workflow",
            Self::Agent => "agent",
            Self::Llm => "llm",
            Self::Tool => "tool",
            Self::Retriever => "retriever",
            Self::Embedding => "embedding",
            Self::Handoff => "handoff",
            Self::Guardrail => "guardrail",
            Self::Step => "step",
        }
    }
}

bitflags::bitflags! {
    /// What a dialect or the wire says about a span, for analysis to act on without knowing either.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Hints: u32 {
        /// A log record. It adds to its parent, and is no span of the tree.
        const LOG = 1;
        /// The wire's flags say that the parent is in another process.
        const REMOTE_PARENT = 1 << 1;
        /// The wire's flags say that the parent is in this process.
        const LOCAL_PARENT = 1 << 2;
        /// A server span.
        const SERVER = 1 << 3;
        const PRODUCER = 1 << 4;
        const CONSUMER = 1 << 5;
        /// The framework has no agent spans, so the outermost span that names `agent` stands for it.
        const IMPLIES_AGENT = 1 << 6;
        /// A node of a graph, called `name`. It is an agent if it does an agent's work and holds none.
        const GRAPH_NODE = 1 << 7;
        /// Marked as an agent without naming one. It is a mere wrapper if it only holds other agents.
        const UNNAMED_AGENT = 1 << 8;
        /// The usage is a sum over other calls, whatever the span's kind.
        const AGGREGATE_USAGE = 1 << 9;
        /// Waits for a person, or stopped in order to.
        const HUMAN_PAUSE = 1 << 10;
        /// Raised an exception that steers the framework. It has no `error`.
        const CONTROL_FLOW = 1 << 11;
        /// Announces a span that has yet to end, and is no span of the tree.
        const START_NOTICE = 1 << 12;
        /// Input was sent without cache tokens, which were added.
        const ADDED_CACHE = 1 << 13;
        /// Output was sent without reasoning tokens, which were added.
        const ADDED_REASONING = 1 << 14;
        /// Output was sent with reasoning tokens twice, and one was taken off.
        const REMOVED_REASONING = 1 << 15;
        /// The sender dropped attributes, events or links.
        const DROPPED_DATA = 1 << 16;
        /// A body was cut short by the sender.
        const TRUNCATED = 1 << 17;
        /// Hopscope redacted something in it.
        const REDACTED = 1 << 18;
        /// A model call that seems to hold the definitions of its tools. Only its bodies tell for sure.
        const TOOL_DEFINITIONS = 1 << 19;
        /// Its `task` is from earlier in a conversation that has gone on since.
        const EARLIER_TASK = 1 << 20;
    }
}

/// What analysis needs of a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub bytes: u64,
    /// For tools and handoffs, of the meaning: key order, spacing and per-call wrappers do not count.
    pub hash: u64,
}

/// A request to a model, as one span describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The model that answered, else the one asked for.
    pub model: Option<Text>,
    /// The model asked for, if it differs.
    pub requested_model: Option<Text>,
    /// In OpenTelemetry's spelling. A framework's own name is no provider.
    pub provider: Option<Text>,
    /// The hash of the provider's id for the response.
    pub response_id: Option<u64>,
    pub usage: Usage,
    /// The part of the cache writes that lasts an hour.
    pub cache_write_1h_tokens: Option<u64>,
    pub service_tier: Option<Text>,
    /// The sender's own estimate.
    pub reported_cost: Option<Money>,
    /// `stop`, `length`, `tool_call`, `content_filter`, `error`, or as sent.
    pub finish_reason: Option<Text>,
    pub time_to_first_token: Option<Nanos>,
    /// The tool calls that the answer asks for.
    pub tool_requests: Vec<ToolExchange>,
    /// The tool results at the end of the prompt. Read only where tool spans may lack their own.
    pub tool_results: Vec<ToolExchange>,
}

/// A tool's arguments or result, as seen in a model call's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolExchange {
    /// The hash of the tool call's id.
    pub call_id: u64,
    pub content: Fingerprint,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: Text,
    /// The hash of the tool call's id.
    pub call_id: Option<u64>,
}

/// On a handoff span, what it passes on. On an agent span, `from` names who handed over to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handoff {
    pub from: Option<Text>,
    pub to: Option<Text>,
    pub goal: Option<Text>,
    /// The sender's verdict on the payload.
    pub valid: Option<bool>,
    pub attempt: Option<u32>,
    /// Why the payload fails the schema configured for the receiver.
    pub schema_error: Option<Text>,
}

/// What few spans have, kept aside so that the rest stay small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extras {
    pub links: Vec<SpanRef>,
    /// From `hopscope.budget.*`: the run's on a root or workflow span, the agent's on an agent span.
    pub budget: Budget,
    /// From `hopscope.run.budget.*`, which any span may repeat so that it is known before the root.
    pub run_budget: Budget,
    /// From `hopscope.agent.budget.*`, likewise, for the span's agent.
    pub agent_budget: Budget,
    pub decision: Option<Text>,
    pub state: Option<Fingerprint>,
    pub complexity: Option<Text>,
    /// From `hopscope.total.tokens` and `.usd`: totals that win over the sum of abridged spans.
    pub stated_tokens: Option<u64>,
    pub stated_cost: Option<Money>,
    /// From `hopscope.replay.of`: the run that this one replays.
    pub replay_of: Option<TraceId>,
    /// Evaluation results that were sent as telemetry.
    pub scores: Vec<Score>,
    /// The hash of the response id that `scores` judge, if they name one.
    pub scored_response: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub usd: Option<Money>,
    pub tokens: Option<u64>,
    pub hops: Option<u64>,
}

/// A span of any trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct SpanRef {
    pub trace_id: TraceId,
    pub span_id: SpanId,
}
