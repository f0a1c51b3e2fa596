//! What one run adds to the statistics. Rollups and scans both count with this.

use std::collections::{BTreeMap, BTreeSet};

use hopscope_model::{
    FindingKind, HopKind, HopOutcome, Money, RunStatus, RunSummary, SpanKind, Spend, SymptomKind, Text, Timestamp,
};
use serde::{Deserialize, Serialize};

use super::Bucket;
use super::cell::{Cell, Spent};
use crate::facts::{CallFact, Facts, Name, SpanFact};

/// A way to divide runs up. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Facet {
    Run = 0,
    Agent = 1,
    Model = 2,
    Tool = 3,
    Finding = 4,
    Edge = 5,
    Symptom = 6,
}

impl Facet {
    pub const ALL: [Self; 7] =
        [Self::Run, Self::Agent, Self::Model, Self::Tool, Self::Finding, Self::Edge, Self::Symptom];

    /// What a range leaves of a bucket at this level is read from runs. Every answer about statistics
    /// has totals and agents, so only they get minutes.
    pub fn finest_level(self) -> usize {
        if matches!(self, Self::Run | Self::Agent) { 0 } else { Bucket::QUARTER_LEVEL }
    }
}

/// One division of a [`Facet`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Group {
    Named(Option<Text>),
    Edge(Text, Text, HopKind),
    Symptom(SymptomKind, Text),
}

/// Where a share goes.
pub(crate) trait Sink {
    /// The cell for this group and time, unless it is not wanted.
    fn cell(&mut self, group: Group, time: Timestamp) -> Option<&mut Cell>;
}

pub(crate) struct Share<'a> {
    pub summary: &'a RunSummary,
    pub facts: &'a Facts,
    /// 1 to add the run, -1 to take it away.
    pub sign: i64,
}

impl Share<'_> {
    pub fn count(&self, facet: Facet, sink: &mut impl Sink) {
        match facet {
            Facet::Run => self.whole_run(None, sink),
            Facet::Agent => self.agents(sink),
            Facet::Model => self.models(sink),
            Facet::Tool => self.tools(sink),
            Facet::Finding if self.summary.finding_kinds.is_empty() => self.whole_run(None, sink),
            Facet::Finding => {
                let kinds = self.summary.finding_kinds.iter().copied().map(FindingKind::as_str);
                kinds.for_each(|kind| self.whole_run(Some(kind.into()), sink));
            }
            Facet::Edge => self.edges(sink),
            Facet::Symptom => self.symptoms(sink),
        }
    }

    fn whole_run(&self, group: Option<Text>, sink: &mut impl Sink) {
        let (summary, sign) = (self.summary, self.sign);
        if let Some(cell) = self.run_in(group.clone(), !summary.finding_kinds.is_empty(), sink) {
            cell.spans += sign * summary.span_count.cast_signed();
            cell.count += sign;
            cell.errors += sign * i64::from(summary.status == RunStatus::Error);
            // A run still going has no duration yet.
            cell.add_duration(Some(summary.duration_ms).filter(|_| summary.status != RunStatus::Running), sign);
        }
        self.spend(|_| group.clone(), sink);
    }

    fn agents(&self, sink: &mut impl Sink) {
        let blamed: BTreeSet<_> = self.facts.findings.iter().filter_map(|finding| finding.agent.as_ref()).collect();
        let mut spans = self.spans_by(|span| Some(span.agent));
        for agent in &self.facts.agents {
            let name = self.facts.name(agent.name);
            if let Some(cell) = self.run_in(name.cloned(), name.is_some_and(|name| blamed.contains(name)), sink) {
                cell.count += self.sign * agent.invocations.cast_signed();
                cell.errors += self.sign * agent.errors.cast_signed();
                for span in spans.remove(&agent.name).unwrap_or_default() {
                    cell.spans += self.sign;
                    cell.add_duration(span.duration.filter(|_| span.kind == SpanKind::Agent), self.sign);
                }
            }
        }
        if self.facts.calls().any(|(span, _)| span.agent == Name::default()) {
            self.run_in(None, false, sink);
        }
        self.spend(|call| self.facts.name(call?.0.agent).cloned(), sink);
    }

    fn models(&self, sink: &mut impl Sink) {
        for (model, spans) in self.spans_by(|span| Some(span.counted_call()?.model)) {
            if let Some(cell) = self.calls_in(model, &spans, sink) {
                cell.count += self.sign * spans.len() as i64;
                cell.errors += self.sign * spans.iter().filter(|span| span.failed()).count() as i64;
            }
        }
        self.spend(|call| self.facts.name(call?.1.model).cloned(), sink);
    }

    fn tools(&self, sink: &mut impl Sink) {
        let mut spans = self.spans_by(|span| (span.kind == SpanKind::Tool).then_some(span.tool));
        for tool in &self.facts.tools {
            if let Some(cell) = self.calls_in(tool.name, &spans.remove(&tool.name).unwrap_or_default(), sink) {
                cell.count += self.sign * tool.calls.cast_signed();
                cell.errors += self.sign * tool.errors.cast_signed();
            }
        }
    }

    fn edges(&self, sink: &mut impl Sink) {
        // Each receiver's cost that is still to be shared, and the hops that are to share it.
        let mut unshared: BTreeMap<_, _> =
            self.facts.agents.iter().filter_map(|agent| Some((agent.name, (agent.own.cost_usd?.0, 0_i64)))).collect();
        let arrived = |outcome, to_trace: Option<_>| outcome != HopOutcome::Unanswered && to_trace.is_none();
        for hop in self.facts.hops.iter().filter(|hop| arrived(hop.outcome, hop.to_trace)) {
            unshared.entry(hop.to).and_modify(|(_, hops)| *hops += 1);
        }
        let name = |name| self.facts.name(name).cloned().unwrap_or_default();
        for hop in &self.facts.hops {
            let group = Group::Edge(name(hop.from), name(hop.to), hop.kind);
            let Some(cell) = sink.cell(group, self.summary.start_time) else { continue };
            cell.count += self.sign;
            cell.errors += self.sign * i64::from(!matches!(hop.outcome, HopOutcome::Ok | HopOutcome::Repaired));
            cell.add_to_mean_duration(hop.gap, self.sign);
            if let Some((cost, hops)) = unshared.get_mut(&hop.to).filter(|_| arrived(hop.outcome, hop.to_trace)) {
                let part = *cost / *hops;
                (*cost, *hops) = (*cost - part, *hops - 1);
                cell.spent.add(&Spend { cost_usd: Some(Money(part)), ..Spend::default() }, None, self.sign);
            }
        }
    }

    fn symptoms(&self, sink: &mut impl Sink) {
        for symptom in &self.facts.symptoms {
            if let Some(cell) =
                sink.cell(Group::Symptom(symptom.kind, symptom.subject.clone()), self.summary.start_time)
            {
                cell.runs += self.sign;
                cell.spans += self.sign * symptom.spans.cast_signed();
            }
        }
    }

    /// Counts each call at its own time, and what stated totals hold beyond the calls at the run's start.
    fn spend(&self, group: impl Fn(Option<(&SpanFact, &CallFact)>) -> Option<Text>, sink: &mut impl Sink) {
        let (start, mut calls, mut stated) = (self.summary.start_time, Spent::default(), Spent::default());
        for (span, call) in self.facts.calls() {
            calls.add(&call.spend(), call.usage.total(), self.sign);
            if let Some(cell) = sink.cell(Group::Named(group(Some((span, call)))), start + span.start) {
                cell.spent.add(&call.spend(), call.usage.total(), self.sign);
            }
        }
        stated.add(&self.summary.spend(), self.summary.total_tokens, self.sign);
        if let Some(rest) = stated.beyond(&calls, self.sign)
            && let Some(cell) = sink.cell(Group::Named(group(None)), start)
        {
            cell.spent.merge(&rest);
        }
    }

    fn run_in<'s>(&self, group: Option<Text>, has_findings: bool, sink: &'s mut impl Sink) -> Option<&'s mut Cell> {
        let cell = sink.cell(Group::Named(group), self.summary.start_time)?;
        cell.runs += self.sign;
        cell.runs_with_findings += self.sign * i64::from(has_findings);
        cell.add_score(self.summary.score, self.sign);
        Some(cell)
    }

    fn calls_in<'s>(&self, name: Name, spans: &[&SpanFact], sink: &'s mut impl Sink) -> Option<&'s mut Cell> {
        let cell = self.run_in(self.facts.name(name).cloned(), !self.summary.finding_kinds.is_empty(), sink)?;
        cell.spans += self.sign * spans.len() as i64;
        spans.iter().for_each(|span| cell.add_duration(span.duration, self.sign));
        Some(cell)
    }

    fn spans_by(&self, key: impl Fn(&SpanFact) -> Option<Name>) -> BTreeMap<Name, Vec<&SpanFact>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for span in &self.facts.spans {
            if let Some(name) = key(span) {
                groups.entry(name).or_default().push(span);
            }
        }
        groups
    }
}
