//! Repairs of time: clocks that differ between processes, and spans that never said when they ended.

use hopscope_model::{Hints, Nanos};

use super::Tree;

pub(super) fn repair(tree: &mut Tree) {
    for at in 0..tree.len() {
        let Some(parent) = tree.nodes[at].parent else { continue };
        let crosses = tree.has(at, Hints::REMOTE_PARENT) || tree.spans[at].service != tree.spans[parent].service;
        let skew = if crosses { skew(tree, parent, at) } else { tree.nodes[parent].skew };
        let node = &mut tree.nodes[at];
        (node.start, node.end, node.skew) = (node.start + skew, node.end + skew, skew);
    }
    for at in (0..tree.len()).rev() {
        if let Some(parent) = tree.nodes[at].parent.filter(|&parent| tree.spans[parent].end.is_none()) {
            tree.nodes[parent].end = tree.nodes[parent].end.max(tree.nodes[at].end);
        }
    }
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
