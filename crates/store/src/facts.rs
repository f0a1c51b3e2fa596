//! What statistics and users' SQL need of a run beyond its summary, small enough to keep as one value.

use foldhash::{HashMap, HashMapExt};
use hopscope_model::{
    Finding, HopKind, HopOutcome, Money, Nanos, RunRecord, Score, SpanId, SpanKind, SpanView, Spend, Symptom, Text,
    TraceId, Usage,
};
use serde::{Deserialize, Serialize};

/// Times count from the run's start.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    names: Vec<Text>,
    pub spans: Vec<SpanFact>,
    pub agents: Vec<AgentFact>,
    pub tools: Vec<ToolFact>,
    pub hops: Vec<HopFact>,
    pub findings: Vec<Finding>,
    pub scores: Vec<Score>,
    pub symptoms: Vec<Symptom>,
}

/// A place in a run's list of names, from 1. The default is no name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Name(u32);

/// A place in a run's list of spans, from 1. The default is no span.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Place(u32);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SpanFact {
    pub id: SpanId,
    pub parent: Place,
    pub name: Name,
    pub kind: SpanKind,
    pub agent: Name,
    pub tool: Name,
    pub service: Name,
    pub error: Name,
    pub start: Nanos,
    pub duration: Option<Nanos>,
    /// The time that children cover, which is 0 for most spans and so smaller than the rest.
    pub covered: Nanos,
    pub critical: bool,
    pub call: Option<CallFact>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CallFact {
    pub model: Name,
    pub provider: Name,
    pub counted: bool,
    pub usage: Usage,
    pub cost: Option<Money>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AgentFact {
    pub name: Name,
    pub invocations: u64,
    pub errors: u64,
    pub retries: u64,
    pub tool_calls: u64,
    pub own: Spend,
    pub inclusive_cost: Option<Money>,
    pub duration: Nanos,
    pub critical: Nanos,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ToolFact {
    pub name: Name,
    pub calls: u64,
    pub errors: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HopFact {
    pub from: Name,
    pub to: Name,
    pub kind: HopKind,
    pub outcome: HopOutcome,
    pub time: Nanos,
    pub gap: Option<Nanos>,
    pub attempts: u32,
    pub payload_bytes: Option<u64>,
    pub to_trace: Option<TraceId>,
}

impl Facts {
    pub fn of(record: &RunRecord) -> Self {
        let run = &record.run;
        let mut names = Names { places: HashMap::with_capacity(32), list: Vec::with_capacity(32) };
        let places: HashMap<_, _> = run.spans.iter().zip(1..).map(|(span, at)| (span.span_id, Place(at))).collect();
        let spans = run.spans.iter().map(|span| SpanFact::of(span, &places, &mut names)).collect();
        let agents = run.agents.iter().map(|agent| AgentFact {
            name: names.add(Some(&agent.name)),
            invocations: agent.invocations,
            errors: agent.errors,
            retries: agent.retries,
            tool_calls: agent.tool_calls,
            own: agent.own,
            inclusive_cost: agent.inclusive.cost_usd,
            duration: agent.duration_ms,
            critical: agent.critical_ms,
        });
        let agents = agents.collect();
        let tools = run.tools.iter();
        let tools =
            tools.map(|tool| ToolFact { name: names.add(Some(&tool.name)), calls: tool.calls, errors: tool.errors });
        let tools = tools.collect();
        let hops = run.hops.iter().map(|hop| HopFact {
            from: names.add(Some(&hop.from)),
            to: names.add(Some(&hop.to)),
            kind: hop.kind,
            outcome: hop.outcome,
            time: hop.time - run.summary.start_time,
            gap: hop.gap_ms,
            attempts: hop.attempts,
            payload_bytes: hop.payload_bytes,
            to_trace: hop.to_trace,
        });
        Self {
            spans,
            agents,
            tools,
            hops: hops.collect(),
            names: names.list,
            findings: run.findings.clone(),
            scores: run.scores.clone(),
            symptoms: record.symptoms.clone(),
        }
    }

    /// Encodes as the same facts with no scores would.
    pub fn without_scores(&self) -> impl Serialize {
        let Self { names, spans, agents, tools, hops, findings, scores: _, symptoms } = self;
        (names, spans, agents, tools, hops, findings, Vec::<Score>::new(), symptoms)
    }

    pub fn name(&self, name: Name) -> Option<&Text> {
        self.names.get(name.0.checked_sub(1)? as usize)
    }

    pub fn span(&self, place: Place) -> Option<&SpanFact> {
        self.spans.get(place.0.checked_sub(1)? as usize)
    }

    /// How far from the run's start its furthest call is.
    pub fn reach(&self) -> Nanos {
        self.calls().map(|(span, _)| Nanos(span.start.0.saturating_abs())).max().unwrap_or_default()
    }

    /// The spans that stand for a billed call.
    pub fn calls(&self) -> impl Iterator<Item = (&SpanFact, &CallFact)> {
        self.spans.iter().filter_map(|span| Some((span, span.counted_call()?)))
    }
}

impl SpanFact {
    fn of<'a>(span: &'a SpanView, places: &HashMap<SpanId, Place>, names: &mut Names<'a>) -> Self {
        Self {
            id: span.span_id,
            parent: span.parent_id.and_then(|id| places.get(&id).copied()).unwrap_or_default(),
            name: names.add(Some(&span.name)),
            kind: span.kind,
            agent: names.add(span.agent.as_ref()),
            tool: names.add(span.tool.as_ref()),
            service: names.add(span.service.as_ref()),
            error: names.add(span.error.as_ref()),
            start: span.start_ms,
            duration: span.duration_ms,
            covered: span.duration_ms.unwrap_or_default() - span.self_ms,
            critical: span.critical,
            call: span.call.as_ref().map(|call| CallFact {
                model: names.add(call.model.as_ref()),
                provider: names.add(call.provider.as_ref()),
                counted: call.counted,
                usage: call.usage,
                cost: call.cost_usd,
            }),
        }
    }

    pub fn counted_call(&self) -> Option<&CallFact> {
        self.call.as_ref().filter(|call| call.counted)
    }

    pub fn failed(&self) -> bool {
        self.error != Name::default()
    }
}

impl CallFact {
    pub fn spend(&self) -> Spend {
        Spend { llm_calls: 1, usage: self.usage, cost_usd: self.cost, unpriced_calls: self.cost.is_none().into() }
    }
}

struct Names<'a> {
    places: HashMap<&'a str, Name>,
    list: Vec<Text>,
}

impl<'a> Names<'a> {
    fn add(&mut self, name: Option<&'a Text>) -> Name {
        let Some(name) = name else { return Name::default() };
        *self.places.entry(name).or_insert_with(|| {
            self.list.push(name.clone());
            Name(self.list.len() as u32)
        })
    }
}
