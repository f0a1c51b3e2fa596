//! The views that users' SQL reads. Their columns are a public interface: see `docs/sql.md`.

use hopscope_model::{Finding, Money, Nanos, RunSummary, Score, Text, Timestamp, Usage};
use serde::Serialize;

use crate::facts::{AgentFact, Facts, HopFact, Name, SpanFact};
use crate::paging::signed;

pub(crate) const MAX_QUERY_BYTES: usize = 100_000;
pub(crate) const MAX_ANSWER_BYTES: usize = 64 << 20;

/// What a query that does anything else is told.
pub(crate) fn only_views() -> String {
    format!("only a SELECT from {} is allowed", VIEWS.each_ref().map(|view| view.name).join(", "))
}

pub(crate) struct View {
    pub name: &'static str,
    /// The first are always `trace_id` and `workflow`.
    pub columns: &'static [Column],
    /// How many rows a run has. `None` if it has one, made from its summary alone.
    pub rows: Option<fn(&Facts) -> usize>,
}

pub(crate) struct Column {
    pub name: &'static str,
    pub read: Read,
}

/// A column's type, and how to get its value.
pub(crate) enum Read {
    Text(fn(&Row<'_>) -> Option<String>),
    Integer(fn(&Row<'_>) -> Option<i64>),
    Real(fn(&Row<'_>) -> Option<f64>),
}

pub(crate) struct Row<'a> {
    pub run: &'a RunSummary,
    pub facts: Option<&'a Facts>,
    pub index: usize,
}

impl Row<'_> {
    fn span(&self) -> Option<&SpanFact> {
        self.facts?.spans.get(self.index)
    }

    fn billed(&self) -> Option<Usage> {
        Some(self.span()?.counted_call()?.usage)
    }

    fn agent(&self) -> Option<&AgentFact> {
        self.facts?.agents.get(self.index)
    }

    fn hop(&self) -> Option<&HopFact> {
        self.facts?.hops.get(self.index)
    }

    fn finding(&self) -> Option<&Finding> {
        self.facts?.findings.get(self.index)
    }

    fn score(&self) -> Option<&Score> {
        self.facts?.scores.get(self.index)
    }

    fn name(&self, name: Name) -> Option<String> {
        self.facts?.name(name).map(owned)
    }
}

const fn text(name: &'static str, read: fn(&Row<'_>) -> Option<String>) -> Column {
    Column { name, read: Read::Text(read) }
}

const fn integer(name: &'static str, read: fn(&Row<'_>) -> Option<i64>) -> Column {
    Column { name, read: Read::Integer(read) }
}

const fn real(name: &'static str, read: fn(&Row<'_>) -> Option<f64>) -> Column {
    Column { name, read: Read::Real(read) }
}

fn owned(text: &Text) -> String {
    text.as_str().into()
}

/// Always as long, so that the order of the text is the order of time.
fn iso(time: Timestamp) -> Option<String> {
    Some(format!("{:.6}", jiff::Timestamp::from(time)))
}

/// An enum's name in the API.
fn word(variant: impl Serialize) -> Option<String> {
    serde_json::from_value(serde_json::to_value(variant).ok()?).ok()
}

const TRACE_ID: Column = text("trace_id", |row| Some(row.run.trace_id.to_string()));
const WORKFLOW: Column = text("workflow", |row| Some(owned(&row.run.workflow)));

pub(crate) static VIEWS: [View; 6] = [
    View { name: "runs", columns: RUNS, rows: None },
    View { name: "spans", columns: SPANS, rows: Some(|facts| facts.spans.len()) },
    View { name: "agents", columns: AGENTS, rows: Some(|facts| facts.agents.len()) },
    View { name: "hops", columns: HOPS, rows: Some(|facts| facts.hops.len()) },
    View { name: "findings", columns: FINDINGS, rows: Some(|facts| facts.findings.len()) },
    View { name: "scores", columns: SCORES, rows: Some(|facts| facts.scores.len()) },
];

const RUNS: &[Column] = &[
    TRACE_ID,
    WORKFLOW,
    text("query", |row| row.run.query.as_ref().map(owned)),
    text("status", |row| Some(row.run.status.as_str().into())),
    text("class", |row| word(row.run.class)),
    integer("settled", |row| Some(row.run.settled.into())),
    text("start_time", |row| iso(row.run.start_time)),
    real("duration_ms", |row| Some(row.run.duration_ms.as_millis_f64())),
    integer("span_count", |row| Some(signed(row.run.span_count))),
    integer("error_count", |row| Some(signed(row.run.error_count))),
    integer("hop_count", |row| Some(signed(row.run.hop_count))),
    text("error", |row| row.run.error.as_ref().map(owned)),
    integer("llm_calls", |row| Some(signed(row.run.llm_calls))),
    integer("input_tokens", |row| row.run.usage.input_tokens.map(signed)),
    integer("output_tokens", |row| row.run.usage.output_tokens.map(signed)),
    integer("cache_read_tokens", |row| row.run.usage.cache_read_tokens.map(signed)),
    integer("cache_write_tokens", |row| row.run.usage.cache_write_tokens.map(signed)),
    integer("reasoning_tokens", |row| row.run.usage.reasoning_tokens.map(signed)),
    integer("total_tokens", |row| row.run.total_tokens.map(signed)),
    real("cost_usd", |row| row.run.cost_usd.map(Money::as_usd)),
    integer("unpriced_calls", |row| Some(signed(row.run.unpriced_calls))),
    real("score", |row| row.run.score),
    text("user_id", |row| row.run.user.as_ref().map(owned)),
    text("thread_id", |row| row.run.thread.as_ref().map(owned)),
    text("service", |row| row.run.service.as_ref().map(owned)),
    text("complexity", |row| row.run.complexity.as_ref().map(owned)),
    text("replay_of", |row| row.run.replay_of.map(|id| id.to_string())),
    integer("pinned", |row| Some(row.run.pinned.into())),
    text("attributes", |row| serde_json::to_string(&row.run.attributes).ok()),
];

const SPANS: &[Column] = &[
    TRACE_ID,
    WORKFLOW,
    text("span_id", |row| Some(row.span()?.id.to_string())),
    text("parent_id", |row| Some(row.facts?.span(row.span()?.parent)?.id.to_string())),
    text("name", |row| row.name(row.span()?.name)),
    text("kind", |row| Some(row.span()?.kind.as_str().into())),
    text("agent", |row| row.name(row.span()?.agent)),
    text("tool", |row| row.name(row.span()?.tool)),
    text("service", |row| row.name(row.span()?.service)),
    text("start_time", |row| iso(row.run.start_time + row.span()?.start)),
    real("duration_ms", |row| row.span()?.duration.map(Nanos::as_millis_f64)),
    real("self_ms", |row| Some((row.span()?.duration? - row.span()?.covered).as_millis_f64())),
    integer("critical", |row| Some(row.span()?.critical.into())),
    text("error", |row| row.name(row.span()?.error)),
    text("model", |row| row.name(row.span()?.call.as_ref()?.model)),
    text("provider", |row| row.name(row.span()?.call.as_ref()?.provider)),
    integer("counted", |row| Some(row.billed().is_some().into())),
    integer("input_tokens", |row| row.billed()?.input_tokens.map(signed)),
    integer("output_tokens", |row| row.billed()?.output_tokens.map(signed)),
    integer("cache_read_tokens", |row| row.billed()?.cache_read_tokens.map(signed)),
    integer("cache_write_tokens", |row| row.billed()?.cache_write_tokens.map(signed)),
    integer("reasoning_tokens", |row| row.billed()?.reasoning_tokens.map(signed)),
    real("cost_usd", |row| row.span()?.counted_call()?.cost.map(Money::as_usd)),
];

const AGENTS: &[Column] = &[
    TRACE_ID,
    WORKFLOW,
    text("name", |row| row.name(row.agent()?.name)),
    text("run_start_time", |row| iso(row.run.start_time)),
    integer("invocations", |row| Some(signed(row.agent()?.invocations))),
    integer("errors", |row| Some(signed(row.agent()?.errors))),
    integer("retries", |row| Some(signed(row.agent()?.retries))),
    integer("tool_calls", |row| Some(signed(row.agent()?.tool_calls))),
    integer("llm_calls", |row| Some(signed(row.agent()?.own.llm_calls))),
    integer("input_tokens", |row| row.agent()?.own.usage.input_tokens.map(signed)),
    integer("output_tokens", |row| row.agent()?.own.usage.output_tokens.map(signed)),
    integer("cache_read_tokens", |row| row.agent()?.own.usage.cache_read_tokens.map(signed)),
    integer("cache_write_tokens", |row| row.agent()?.own.usage.cache_write_tokens.map(signed)),
    integer("reasoning_tokens", |row| row.agent()?.own.usage.reasoning_tokens.map(signed)),
    real("cost_usd", |row| row.agent()?.own.cost_usd.map(Money::as_usd)),
    integer("unpriced_calls", |row| Some(signed(row.agent()?.own.unpriced_calls))),
    real("inclusive_cost_usd", |row| row.agent()?.inclusive_cost.map(Money::as_usd)),
    real("duration_ms", |row| Some(row.agent()?.duration.as_millis_f64())),
    real("critical_ms", |row| Some(row.agent()?.critical.as_millis_f64())),
];

const HOPS: &[Column] = &[
    TRACE_ID,
    WORKFLOW,
    text("from_agent", |row| row.name(row.hop()?.from)),
    text("to_agent", |row| row.name(row.hop()?.to)),
    text("kind", |row| word(row.hop()?.kind)),
    text("outcome", |row| word(row.hop()?.outcome)),
    text("time", |row| iso(row.run.start_time + row.hop()?.time)),
    real("gap_ms", |row| row.hop()?.gap.map(Nanos::as_millis_f64)),
    integer("attempts", |row| Some(row.hop()?.attempts.into())),
    integer("payload_bytes", |row| row.hop()?.payload_bytes.map(signed)),
    text("to_trace_id", |row| Some(row.hop()?.to_trace?.to_string())),
];

const FINDINGS: &[Column] = &[
    TRACE_ID,
    WORKFLOW,
    text("kind", |row| Some(row.finding()?.kind.as_str().into())),
    text("run_start_time", |row| iso(row.run.start_time)),
    text("agent", |row| row.finding()?.agent.as_ref().map(owned)),
    text("span_id", |row| Some(row.finding()?.span_id.to_string())),
    text("message", |row| Some(row.finding()?.message.clone())),
    real("cost_usd", |row| row.finding()?.cost_usd.map(Money::as_usd)),
    real("time_ms", |row| row.finding()?.time_ms.map(Nanos::as_millis_f64)),
    integer("repaired", |row| row.finding()?.repaired.map(i64::from)),
];

const SCORES: &[Column] = &[
    TRACE_ID,
    WORKFLOW,
    text("name", |row| Some(owned(&row.score()?.name))),
    real("value", |row| row.score()?.value),
    text("label", |row| row.score()?.label.as_ref().map(owned)),
    text("reason", |row| row.score()?.reason.clone()),
    text("source", |row| word(row.score()?.source)),
    text("author", |row| row.score()?.author.as_ref().map(owned)),
    text("target", |row| word(row.score()?.target)),
    text("span_id", |row| Some(row.score()?.span_id?.to_string())),
    text("time", |row| iso(row.score()?.time)),
];
