//! A set of spans, in any order and with any damage, as one forest.

mod clocks;
mod gaps;
pub(crate) mod shape;

use std::cmp::Reverse;

use hopscope_model::{Extras, Hints, Span, SpanId, Text};

pub(crate) use shape::Node;
use shape::Seed;

/// `spans[i]` is what was sent and `nodes[i]` is its place. There is at least one.
pub(crate) struct Tree {
    pub spans: Vec<Span>,
    pub nodes: Vec<Node>,
    /// In order of time.
    pub logs: Vec<Span>,
}

impl Tree {
    pub fn build(received: Vec<Span>) -> Option<Self> {
        let chosen = distinct(&received, |hints| !hints.intersects(Hints::LOG | Hints::START_NOTICE));
        if chosen.is_empty() {
            return None;
        }
        let logs = distinct(&received, |hints| hints.contains(Hints::LOG));
        let seed = |&(_, at): &(SpanId, usize)| {
            let span = &received[at];
            Seed {
                parent: span.parent.and_then(|parent| chosen.binary_search_by_key(&parent, |&(id, _)| id).ok()),
                kind: span.kind,
                start: span.start,
                end: span.end.map_or(span.start, |end| end.max(span.start)),
            }
        };
        let nodes = shape::grow(chosen.iter().map(seed).collect());

        let order = nodes.iter().map(|node| chosen[node.seed].1).chain(logs.iter().map(|&(_, at)| at));
        let mut spans = picked(received, order);
        let mut logs = spans.split_off(nodes.len());
        logs.sort_by_key(|log| log.start);

        let mut tree = Self { spans, nodes, logs };
        clocks::repair(&mut tree);
        gaps::fill_from_logs(&mut tree);
        gaps::fill_tools_from_messages(&mut tree);
        Some(tree)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        shape::children(&self.nodes, Some(parent))
    }

    pub fn tops(&self) -> impl Iterator<Item = usize> {
        shape::children(&self.nodes, None)
    }

    /// Whether `inner` is `outer` or lies below it.
    pub fn holds(&self, outer: usize, inner: usize) -> bool {
        (outer..self.nodes[outer].after).contains(&inner)
    }

    /// The span that has not arrived and that everything from `at` up to its top hangs from.
    pub fn missing_ancestor(&self, at: usize) -> Option<SpanId> {
        let top = self.nodes[at].top;
        self.spans[top].parent.filter(|_| !self.nodes[top].cut)
    }

    pub fn failed(&self, at: usize) -> bool {
        self.spans[at].error.is_some()
    }

    pub fn has(&self, at: usize, any_of: Hints) -> bool {
        self.spans[at].hints.intersects(any_of)
    }

    pub fn tool_name(&self, at: usize) -> &Text {
        let span = &self.spans[at];
        span.tool.as_ref().map(|tool| &tool.name).filter(|name| !name.is_empty()).unwrap_or(&span.name)
    }

    pub fn extras(&self) -> impl Iterator<Item = (usize, &Extras)> {
        self.spans.iter().enumerate().filter_map(|(at, span)| Some((at, span.extras.as_deref()?)))
    }

    /// The value from the span nearest the top that has one.
    pub fn topmost<'a, T>(&'a self, value: impl Fn(usize, &'a Span) -> Option<T>) -> Option<T> {
        let mut best: Option<(u32, T)> = None;
        let mut at = 0;
        while let Some(node) = self.nodes.get(at) {
            if best.as_ref().is_some_and(|(depth, _)| *depth <= node.depth) {
                at = node.after;
                continue;
            }
            best = value(at, &self.spans[at]).map(|found| (node.depth, found)).or(best);
            at += 1;
        }
        best.map(|(_, found)| found)
    }
}

/// One copy of each id, sorted by id. Which copy does not depend on their order.
fn distinct(received: &[Span], wanted: impl Fn(Hints) -> bool) -> Vec<(SpanId, usize)> {
    let mut copies = Vec::with_capacity(received.len());
    copies.extend(received.iter().enumerate().filter(|(_, span)| wanted(span.hints)).map(|(at, span)| (span.id, at)));
    let rank = |at: usize| Reverse((received[at].end, received[at].digest));
    copies.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| rank(a.1).cmp(&rank(b.1))));
    copies.dedup_by_key(|&mut (id, _)| id);
    copies
}

/// The spans at these places, each of which is given once. In place, since a huge run's are most of its memory.
fn picked(mut spans: Vec<Span>, places: impl Iterator<Item = usize>) -> Vec<Span> {
    let (mut now_at, mut came_from) = (Vec::from_iter(0..spans.len()), Vec::from_iter(0..spans.len()));
    let mut count = 0;
    for place in places {
        let at = now_at[place];
        spans.swap(count, at);
        came_from[at] = came_from[count];
        now_at[came_from[at]] = at;
        count += 1;
    }
    spans.truncate(count);
    spans
}
