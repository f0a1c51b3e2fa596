//! Parent pointers, which may form cycles, laid out as a forest in depth-first order.

use std::iter::successors;

use hopscope_model::{Nanos, SpanKind, Timestamp};

/// A span's place. Parents come before their children, and a subtree is a range of indexes, so
/// every pass over a tree is a plain loop: forwards to inherit, backwards to sum.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The index of the [`Seed`] that it grew from.
    pub seed: usize,
    pub parent: Option<usize>,
    /// The first index after its subtree.
    pub after: usize,
    /// Its ancestor that has no parent, or itself.
    pub top: usize,
    pub depth: u32,
    pub kind: SpanKind,
    pub start: Timestamp,
    pub end: Timestamp,
    /// It was its own ancestor, and was cut from its parent.
    pub cut: bool,
    /// How far it was moved to fit its parent's clock.
    pub skew: Nanos,
}

impl Node {
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }
}

pub(crate) struct Seed {
    pub parent: Option<usize>,
    pub kind: SpanKind,
    pub start: Timestamp,
    pub end: Timestamp,
}

/// Siblings are ordered by start, then end, then their order in `seeds`.
pub(crate) fn grow(mut seeds: Vec<Seed>) -> Vec<Node> {
    let cut = cut_cycles(&mut seeds);
    let mut by_time: Vec<_> = seeds.iter().enumerate().map(|(at, seed)| (seed.start, seed.end, at)).collect();
    by_time.sort_unstable();

    // Lists of siblings, latest first, so that the stack below gives back the earliest first.
    let mut last_child = vec![None; seeds.len()];
    let mut elder = vec![None; seeds.len()];
    let mut last_top = None;
    for &(.., at) in &by_time {
        elder[at] = seeds[at].parent.map_or(&mut last_top, |parent| &mut last_child[parent]).replace(at);
    }
    let siblings = |last: Option<usize>| successors(last, |&at| elder[at]);

    let mut nodes: Vec<Node> = Vec::with_capacity(seeds.len());
    let mut stack: Vec<(usize, Option<usize>)> = Vec::with_capacity(seeds.len());
    stack.extend(siblings(last_top).map(|seed| (seed, None)));
    while let Some((seed, parent)) = stack.pop() {
        let at = nodes.len();
        let (top, depth) = parent.map_or((at, 0), |parent| (nodes[parent].top, nodes[parent].depth + 1));
        let Seed { kind, start, end, .. } = seeds[seed];
        nodes.push(Node {
            seed,
            parent,
            after: at + 1,
            top,
            depth,
            kind,
            start,
            end,
            cut: cut[seed],
            skew: Nanos::ZERO,
        });
        stack.extend(siblings(last_child[seed]).map(|child| (child, Some(at))));
    }
    for at in (0..nodes.len()).rev() {
        if let Some(parent) = nodes[at].parent {
            nodes[parent].after = nodes[parent].after.max(nodes[at].after);
        }
    }
    nodes
}

/// Makes the earliest member of each cycle a top, and says which those are.
fn cut_cycles(seeds: &mut [Seed]) -> Vec<bool> {
    let mut cut = vec![false; seeds.len()];
    let mut reached_from = vec![usize::MAX; seeds.len()];
    for origin in 0..seeds.len() {
        let mut next = Some(origin);
        while let Some(at) = next.filter(|&at| reached_from[at] == usize::MAX) {
            reached_from[at] = origin;
            next = seeds[at].parent;
        }
        if let Some(entry) = next.filter(|&at| reached_from[at] == origin) {
            let cycle = successors(Some(entry), |&at| seeds[at].parent.filter(|&parent| parent != entry));
            let earliest = cycle.min_by_key(|&at| (seeds[at].start, at)).unwrap_or(entry);
            seeds[earliest].parent = None;
            cut[earliest] = true;
        }
    }
    cut
}

/// The children of `parent` in order, or the tops.
pub(crate) fn children(nodes: &[Node], parent: Option<usize>) -> impl Iterator<Item = usize> {
    let (first, after) = parent.map_or((0, nodes.len()), |parent| (parent + 1, nodes[parent].after));
    let within = move |at: usize| (at < after).then_some(at);
    successors(within(first), move |&at| within(nodes[at].after))
}

/// The earliest start and the latest end.
pub(crate) fn extent(nodes: &[Node]) -> (Timestamp, Timestamp) {
    let spans = nodes.iter().map(|node| (node.start, node.end));
    spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}
