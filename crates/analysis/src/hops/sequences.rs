//! The order of agents that no agent holds: who started once who had finished.
//!
//! Each span orders its own children, so two pipelines that run side by side get no edge between them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;

use hopscope_model::{Nanos, Timestamp};

use crate::agents::Agents;
use crate::tree::Tree;

/// Past this many senders, a receiver is tied only to the last and to those that lead nowhere else,
/// so that N agents followed by M give about N + M hops.
const FULL_FAN_IN: usize = 8;
/// A span is often closed just after its successor has begun.
const OVERRUN: Nanos = Nanos::millis(5);

/// The invocations at and below one span.
struct Block {
    start: Timestamp,
    end: Timestamp,
    /// Those that follow no other in the block.
    entries: Vec<usize>,
    /// Those that no other in the block follows.
    exits: Vec<usize>,
}

/// Pairs of sender and receiver; those of one receiver are adjacent.
pub(super) fn find(tree: &Tree, agents: &Agents) -> Vec<(usize, usize)> {
    let outer = || agents.invocations.iter().enumerate().filter(|(_, invocation)| invocation.parent.is_none());
    let mut edges = Vec::new();
    if outer().nth(1).is_none() {
        return edges;
    }
    let mut heads = outer().rev().peekable();
    // Blocks that wait for their parent, with the span that each is of.
    let mut waiting: Vec<(usize, Block)> = Vec::new();
    for at in (0..tree.len()).rev() {
        let below = waiting.iter().rev().take_while(|(span, _)| tree.holds(at, *span)).count();
        let own = heads.next_if(|(_, invocation)| invocation.head == at);
        if below > 0 || own.is_some() {
            let mut blocks: Vec<_> = waiting.drain(waiting.len() - below..).rev().map(|(_, block)| block).collect();
            blocks.extend(own.map(|(own, it)| Block {
                start: it.start,
                end: it.end,
                entries: vec![own],
                exits: vec![own],
            }));
            waiting.extend(chain(blocks, agents, &mut edges).map(|block| (at, block)));
        }
    }
    // Tops that lack the same parent are siblings.
    waiting.sort_by_key(|&(top, _)| (tree.missing_ancestor(top), top));
    let mut tops = waiting.into_iter().map(|(top, block)| (tree.missing_ancestor(top), block)).peekable();
    while let Some((parent, first)) = tops.next() {
        let rest = std::iter::from_fn(|| tops.next_if(|next| next.0 == parent)).map(|(_, block)| block);
        chain([first].into_iter().chain(rest).collect(), agents, &mut edges);
    }
    edges
}

/// Ties each block to those that had finished when it started and that nothing finished came after.
fn chain(mut blocks: Vec<Block>, agents: &Agents, edges: &mut Vec<(usize, usize)>) -> Option<Block> {
    if blocks.len() < 2 {
        return blocks.pop();
    }
    blocks.sort_by_key(|block| (block.start, block.end));
    let mut whole = Block { start: blocks[0].start, end: blocks[0].end, entries: Vec::new(), exits: Vec::new() };
    let mut running: BinaryHeap<Reverse<(Timestamp, usize, usize)>> = BinaryHeap::new();
    // The exits of finished blocks. Those from `current` on are the senders; up to `tied`, they lead somewhere.
    let (mut finished, mut current, mut tied) = (Vec::new(), 0, 0);
    for at in 0..blocks.len() {
        let (start, end) = (blocks[at].start, blocks[at].end);
        while let Some(&Reverse((_, done, followed))) = running.peek().filter(|next| next.0.0 <= start) {
            running.pop();
            let first = finished.len();
            finished.append(&mut blocks[done].exits);
            finished[first..].sort_by_key(|&exit| agents.invocations[exit].end);
            current = current.max(followed);
        }
        let entries = take(&mut blocks[at].entries);
        if finished.is_empty() {
            absorb(&mut whole.entries, entries);
        } else {
            for to in entries {
                let few = finished.len() - current <= FULL_FAN_IN;
                let first = if few { current } else { tied.clamp(current, finished.len() - 1) };
                edges.extend(finished[first..].iter().map(|&from| (from, to)));
                tied = finished.len();
            }
        }
        whole.end = whole.end.max(end);
        running.push(Reverse((end - OVERRUN.min(Nanos((end - start).0 / 20)), at, finished.len())));
    }
    blocks.into_iter().for_each(|block| absorb(&mut whole.exits, block.exits));
    Some(whole)
}

/// Copies the shorter list into the longer, which keeps deep nesting near-linear.
fn absorb(into: &mut Vec<usize>, mut other: Vec<usize>) {
    if other.len() > into.len() {
        std::mem::swap(into, &mut other);
    }
    into.append(&mut other);
}
