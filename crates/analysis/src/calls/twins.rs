//! Spans of one trace that describe the same call.

use hopscope_model::{Call, Nanos, SpanKind, SpanRef, Text, Timestamp, TraceId};

use super::{Entry, Standing, fill, fill_call, is_model_call};
use crate::agents::Agents;
use crate::tree::Tree;

/// How many neighbours in sorted order a call is compared with, which keeps the work linear.
const WINDOW: usize = 32;

struct Candidate<'a> {
    entry: usize,
    span: usize,
    call: &'a Call,
    /// Input and output, if it used any.
    tokens: Option<(u64, u64)>,
    /// One bit for its emitter.
    emitter: u64,
    start: Timestamp,
    end: Timestamp,
}

impl Candidate<'_> {
    fn same_usage(&self, other: &Self) -> bool {
        self.tokens.is_some() && self.tokens == other.tokens
    }

    fn cached(&self) -> u64 {
        self.call.usage.cache_read_tokens.unwrap_or(0).saturating_add(self.call.usage.cache_write_tokens.unwrap_or(0))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end || self.start == other.start
    }

    fn ids_differ(&self, other: &Self) -> bool {
        self.call.response_id.zip(other.call.response_id).is_some_and(|(a, b)| a != b)
    }

    /// One may have a provider's prefix or a snapshot's date that the other lacks.
    fn models_agree(&self, other: &Self) -> bool {
        let names = |call: &Call, name: &Text| {
            [&call.model, &call.requested_model].into_iter().flatten().any(|model| model.contains(name.as_str()))
        };
        let models = self.call.model.as_ref().zip(other.call.model.as_ref());
        models.is_none_or(|(a, b)| names(self.call, b) || names(other.call, a))
    }
}

/// Whether two stretches of time share at least half of the longer.
pub(crate) fn coincide(a: (Timestamp, Timestamp), b: (Timestamp, Timestamp)) -> bool {
    let shared = a.1.min(b.1) - a.0.max(b.0);
    shared >= Nanos((a.1 - a.0).max(b.1 - b.0).0 / 2)
}

/// Disjoint sets of candidates.
struct Groups {
    leader: Vec<usize>,
    emitters: Vec<u64>,
    merged: bool,
}

impl Groups {
    fn find(&mut self, mut at: usize) -> usize {
        while self.leader[at] != at {
            self.leader[at] = self.leader[self.leader[at]];
            at = self.leader[at];
        }
        at
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.leader[a.max(b)] = a.min(b);
        self.emitters[a.min(b)] |= self.emitters[a.max(b)];
        self.merged = true;
    }

    /// An emitter describes a call once, so twins cannot chain parallel calls together.
    fn share_an_emitter(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        self.emitters[a] & self.emitters[b] != 0
    }
}

struct Matcher<'a> {
    tree: &'a Tree,
    agents: &'a Agents,
    candidates: Vec<Candidate<'a>>,
    groups: Groups,
}

pub(super) fn merge(trace_id: TraceId, tree: &mut Tree, agents: &Agents, entries: &mut [Entry]) {
    let mut matcher = Matcher::new(tree, agents, entries);
    let several_emitters = matcher.candidates.iter().any(|candidate| candidate.emitter != 1);
    matcher.by_response_id();
    matcher.by_nesting(entries);
    if several_emitters {
        matcher.by_time(entries);
    }
    if !matcher.groups.merged {
        return;
    }

    // The call goes to the span in the innermost agent, and among those to the outermost span.
    let Matcher { candidates, mut groups, .. } = matcher;
    let mut members: Vec<_> = (0..candidates.len())
        .filter(|&at| entries[candidates[at].entry].is_counted())
        .map(|at| (groups.find(at), std::cmp::Reverse(agents.of[candidates[at].span]), candidates[at].entry))
        .collect();
    members.sort_unstable();
    for group in members.chunk_by(|a, b| a.0 == b.0) {
        let owner = entries[group[0].2].span;
        for &(.., twin) in &group[1..] {
            let Ok([owner, other]) = tree.spans.get_disjoint_mut([owner, entries[twin].span]) else { continue };
            if let (Some(call), Some(known)) = (&mut owner.call, &other.call) {
                fill_call(call, known);
            }
            fill(&mut owner.input, &other.input);
            entries[twin].standing = Standing::Twin(SpanRef { trace_id, span_id: owner.id });
        }
    }
}

impl<'a> Matcher<'a> {
    fn new(tree: &'a Tree, agents: &'a Agents, entries: &[Entry]) -> Self {
        let mut emitters: Vec<&Text> = Vec::new();
        let mut candidates = Vec::with_capacity(entries.len());
        for (entry, span) in entries.iter().enumerate().filter(|(_, it)| it.is_counted()).map(|(at, it)| (at, it.span))
        {
            let (sent, node) = (&tree.spans[span], &tree.nodes[span]);
            let Some(call) = sent.call.as_deref() else { continue };
            let bit = emitters.iter().position(|known| **known == sent.emitter).unwrap_or(emitters.len());
            if bit == emitters.len() && bit < 63 {
                emitters.push(&sent.emitter);
            }
            let tokens = (call.usage.input_tokens.unwrap_or(0), call.usage.output_tokens.unwrap_or(0));
            let tokens = Some(tokens).filter(|&tokens| tokens != (0, 0));
            candidates.push(Candidate {
                entry,
                span,
                call,
                tokens,
                emitter: 1 << bit,
                start: node.start,
                end: node.end,
            });
        }
        let groups = Groups {
            leader: (0..candidates.len()).collect(),
            emitters: candidates.iter().map(|candidate| candidate.emitter).collect(),
            merged: false,
        };
        Self { tree, agents, candidates, groups }
    }

    /// The candidates that have a key, by key and then by start.
    fn sorted<K: Ord>(&self, key: impl Fn(&Candidate) -> Option<K>) -> Vec<(K, Timestamp, usize)> {
        let mut keyed = Vec::with_capacity(self.candidates.len());
        keyed.extend(self.candidates.iter().enumerate().filter_map(|(at, it)| Some((key(it)?, it.start, at))));
        keyed.sort_unstable();
        keyed
    }

    /// Unites each candidate with the nearest earlier one of its key that is its twin.
    fn pair<K: Eq>(
        &mut self,
        sorted: &[(K, Timestamp, usize)],
        across_emitters: bool,
        twins: impl Fn(&Self, &Candidate, &Candidate) -> bool,
    ) {
        for (position, (key, _, later)) in sorted.iter().enumerate() {
            for (.., earlier) in sorted[..position].iter().rev().take(WINDOW).take_while(|other| other.0 == *key) {
                let allowed = !across_emitters || !self.groups.share_an_emitter(*earlier, *later);
                if allowed && twins(self, &self.candidates[*earlier], &self.candidates[*later]) {
                    self.groups.unite(*earlier, *later);
                    break;
                }
            }
        }
    }

    /// Mocks and some local servers repeat ids, so two of these must hold as well: the same usage,
    /// overlapping time, another emitter.
    fn by_response_id(&mut self) {
        let sorted = self.sorted(|candidate| candidate.call.response_id);
        if sorted.windows(2).all(|pair| pair[0].0 != pair[1].0) {
            return;
        }
        self.pair(&sorted, true, |_, a, b| a.overlaps(b) && a.same_usage(b));
        self.pair(&sorted, true, |this, a, b| a.overlaps(b) && !this.in_different_agents(a, b));
        self.pair(&sorted, true, |_, a, b| a.same_usage(b));
        self.pair(&sorted, false, |this, a, b| {
            let inputs = this.tree.spans[a.span].input.zip(this.tree.spans[b.span].input);
            let parallel = this.in_different_agents(a, b) || inputs.is_some_and(|(a, b)| a != b);
            a.emitter == b.emitter && a.overlaps(b) && a.same_usage(b) && !parallel
        });
    }

    /// A model span directly around others is their twin or their sum. With a tool or an agent
    /// between them, both are real.
    fn by_nesting(&mut self, entries: &mut [Entry]) {
        let (tree, candidates) = (self.tree, &self.candidates);
        if candidates.windows(2).all(|pair| !tree.holds(pair[0].span, pair[1].span)) {
            return;
        }
        let mut around: Vec<Option<usize>> = Vec::with_capacity(tree.len());
        let mut nested = Vec::new();
        let mut next = 0;
        for (at, node) in tree.nodes.iter().enumerate() {
            let passes = matches!(node.kind, SpanKind::Step | SpanKind::Llm | SpanKind::Embedding);
            let parent = node.parent.filter(|&parent| passes && self.agents.of[parent] == self.agents.of[at]);
            let mut outer = parent.and_then(|parent| around[parent]);
            if candidates.get(next).is_some_and(|candidate| candidate.span == at) {
                let alike = outer.filter(|&outer| tree.nodes[candidates[outer].span].kind == node.kind);
                nested.extend(alike.map(|outer| (outer, next)));
                outer = is_model_call(tree, at).then_some(next);
                next += 1;
            }
            around.push(outer);
        }
        nested.sort_unstable();

        for family in nested.chunk_by(|a, b| a.0 == b.0) {
            let outer = &candidates[family[0].0];
            let inner = || family.iter().map(|&(_, at)| (at, &candidates[at]));
            let add = |a: (u64, u64), b: (u64, u64)| (a.0.saturating_add(b.0), a.1.saturating_add(b.1));
            let sum = inner().filter_map(|(_, it)| it.tokens).reduce(add);
            let leader = self.groups.find(family[0].1);
            let several_calls = inner().any(|(at, _)| self.groups.find(at) != leader);
            let billed = inner().filter(|(_, it)| it.tokens.is_some()).count();
            if several_calls && (outer.tokens.is_none() || (outer.tokens == sum && billed > 1)) {
                entries[outer.entry].standing = Standing::Sum;
            } else if let Some((twin, _)) = inner().rev().find(|(_, it)| is_wrapped_twin(outer, it)) {
                self.groups.unite(family[0].0, twin);
            } else {
                entries[outer.entry].provisional = true;
            }
        }
    }

    fn by_time(&mut self, entries: &mut [Entry]) {
        let apart = |this: &Self, a: &Candidate, b: &Candidate| {
            a.ids_differ(b) || this.tree.holds(a.span, b.span) || this.tree.holds(b.span, a.span)
        };
        let counted = |candidate: &Candidate| entries[candidate.entry].is_counted();
        let by_usage = self.sorted(|candidate| candidate.tokens.filter(|_| counted(candidate)));
        self.pair(&by_usage, true, |this, a, b| a.overlaps(b) && !apart(this, a, b));

        // One of the two may know nothing of the cache, and so leave it out of its input.
        if self.candidates.iter().any(|candidate| candidate.cached() > 0) {
            let uncached =
                |it: &Candidate| it.tokens.map(|(input, output)| (input.saturating_sub(it.cached()), output));
            let by_uncached = self.sorted(|candidate| uncached(candidate).filter(|_| counted(candidate)));
            self.pair(&by_uncached, true, |this, a, b| {
                (a.cached() == 0) != (b.cached() == 0) && a.overlaps(b) && !apart(this, a, b)
            });
        }

        let by_start = self.sorted(|candidate| counted(candidate).then_some(()));
        self.pair(&by_start, true, |this, a, b| {
            (a.tokens.is_none() || b.tokens.is_none())
                && coincide((a.start, a.end), (b.start, b.end))
                && a.models_agree(b)
                && !apart(this, a, b)
                && !this.in_different_agents(a, b)
        });

        // Spans that have yet to arrive may show that one of these is nested in the other.
        let mut longest: Option<usize> = None;
        for &(.., at) in &by_start {
            let later = &self.candidates[at];
            if let Some(earlier) = longest.filter(|&earlier| self.groups.find(earlier) != self.groups.find(at)) {
                let earlier = &self.candidates[earlier];
                entries[later.entry].provisional |= earlier.emitter != later.emitter && earlier.overlaps(later);
            }
            longest = longest.filter(|&earlier| self.candidates[earlier].end >= later.end).or(Some(at));
        }
    }

    fn in_different_agents(&self, a: &Candidate, b: &Candidate) -> bool {
        self.agents.of[a.span].zip(self.agents.of[b.span]).is_some_and(|(a, b)| a != b)
    }
}

/// Emitters disagree on what a response's id is, and on whether input includes the cache.
fn is_wrapped_twin(outer: &Candidate, inner: &Candidate) -> bool {
    let other_emitter = outer.emitter != inner.emitter;
    match outer.tokens.zip(inner.tokens) {
        Some((a, b)) if a == b && other_emitter => true,
        _ if outer.ids_differ(inner) || !outer.models_agree(inner) => false,
        Some((a, b)) => a == b || (other_emitter && a.1 == b.1),
        None => true,
    }
}
