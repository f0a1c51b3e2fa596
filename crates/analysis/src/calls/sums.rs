//! Usage on agents and steps, which counts only when nothing below reports it.

use super::{Entry, Standing, fill, is_model_call, reports_spend};
use crate::agents::Agents;
use crate::tree::Tree;

/// What the spans below a span report.
#[derive(Clone, Copy, Default)]
struct Below {
    /// Some span of the same invocation reports usage.
    own: bool,
    /// Some span of a nested invocation does.
    nested: bool,
    tokens: u64,
    /// The invocation's last model call that reports nothing.
    silent_call: Option<usize>,
}

pub(super) fn discount(tree: &mut Tree, agents: &Agents, entries: &mut [Entry]) {
    if entries.iter().all(|entry| !entry.is_counted() || is_model_call(tree, entry.span)) {
        return;
    }
    let mut below = vec![Below::default(); tree.len()];
    let mut pending = entries.len();
    for at in (0..tree.len()).rev() {
        let mut here = below[at];
        if pending > 0 && entries[pending - 1].span == at {
            pending -= 1;
            if entries[pending].is_counted() {
                settle(tree, agents, entries, pending, &mut here);
            }
        }
        let Some(parent) = tree.nodes[at].parent else { continue };
        let same_invocation = agents.of[parent] == agents.of[at];
        let outer = &mut below[parent];
        outer.own |= here.own && same_invocation;
        outer.nested |= here.nested || (here.own && !same_invocation);
        outer.tokens = outer.tokens.saturating_add(here.tokens);
        outer.silent_call = outer.silent_call.or(here.silent_call.filter(|_| same_invocation));
    }
}

fn settle(tree: &mut Tree, agents: &Agents, entries: &mut [Entry], entry: usize, below: &mut Below) {
    let at = entries[entry].span;
    let Some(call) = tree.spans[at].call.as_deref() else { return };
    let tokens = call.usage.total().unwrap_or(0);
    if !reports_spend(call) {
        below.silent_call = below.silent_call.or(Some(entry));
        return;
    }
    if !is_model_call(tree, at) {
        // An agent that reports less than the agents nested in it cannot be reporting their sum.
        let its_own = agents.of[at].is_some() && tokens < below.tokens;
        if below.own || (below.nested && !its_own) {
            entries[entry].standing = Standing::Sum;
            return;
        }
        // The calls are known but only their sum is, so the last of them carries it.
        if let Some(silent) = below.silent_call {
            let sum = call.clone();
            let carrier = tree.spans[entries[silent].span].call.get_or_insert_default();
            (carrier.usage, carrier.reported_cost) = (sum.usage, sum.reported_cost);
            fill(&mut carrier.model, &sum.model);
            entries[silent].provisional = true;
            entries[entry].standing = Standing::Sum;
        }
    }
    below.own = true;
    below.tokens = below.tokens.saturating_add(tokens);
}
