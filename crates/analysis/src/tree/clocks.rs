//! Repairs of time: clocks that differ between processes, and spans that never said when they ended.

use hopscope_model::{Hints, Nanos, Timestamp};

use super::Tree;
use super::shape::{Node, Seed, grow};

pub(super) fn repair(tree: &mut Tree) {
    // A span that was sent with no time at all would make the run start in 1970.
    let is_timeless = |node: &Node| node.end == Timestamp(0);
    let earliest = tree.nodes.iter().filter(|node| !is_timeless(node)).map(|node| node.start).min().unwrap_or_default();
    let mut moved = false;
    for at in 0..tree.len() {
        let parent = tree.nodes[at].parent;
        if is_timeless(&tree.nodes[at]) {
            let start = parent.map_or(earliest, |parent| tree.nodes[parent].start);
            (tree.nodes[at].start, tree.nodes[at].end, moved) = (start, start, true);
            continue;
        }
        let Some(parent) = parent else { continue };
        let crosses = tree.has(at, Hints::REMOTE_PARENT) || tree.spans[at].service != tree.spans[parent].service;
        let skew = if crosses { skew(tree, parent, at) } else { tree.nodes[parent].skew };
        let node = &mut tree.nodes[at];
        (node.start, node.end, node.skew) = (node.start + skew, node.end + skew, skew);
        moved |= skew != Nanos::ZERO;
    }
    for at in (0..tree.len()).rev() {
        if let Some(parent) = tree.nodes[at].parent.filter(|&parent| tree.spans[parent].end.is_none()) {
            tree.nodes[parent].end = tree.nodes[parent].end.max(tree.nodes[at].end);
        }
    }
    if moved {
        reorder(tree);
    }
}

/// Puts siblings back in order of time.
fn reorder(tree: &mut Tree) {
    let seed = |&Node { parent, kind, start, end, .. }: &Node| Seed { parent, kind, start, end };
    let mut nodes = grow(tree.nodes.iter().map(seed).collect());
    let mut spans: Vec<_> = tree.spans.drain(..).map(Some).collect();
    for node in &mut nodes {
        (node.cut, node.skew) = (tree.nodes[node.seed].cut, tree.nodes[node.seed].skew);
        tree.spans.extend(spans[node.seed].take());
    }
    tree.nodes = nodes;
}

/// A child cannot start before its parent, nor a request be served after its caller had the answer.
/// Such a child is centred in its parent, as if the network took as long each way.
fn skew(tree: &Tree, parent: usize, child: usize) -> Nanos {
    let (outer, inner) = (&tree.nodes[parent], &tree.nodes[child]);
    let slack = outer.duration() - inner.duration();
    let served_late = tree.has(child, Hints::SERVER) && inner.start > outer.end && slack >= Nanos::ZERO;
    if inner.start < outer.start || served_late {
        outer.start + Nanos(slack.0.max(0) / 2) - inner.start
    } else {
        Nanos::ZERO
    }
}
