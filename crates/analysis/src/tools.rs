//! Which tool spans are calls of real tools.

use foldhash::{HashMap, HashMapExt};
use hopscope_model::{Hints, Nanos, SpanKind, ToolTotals};

use crate::agents::Agents;
use crate::calls::coincide;
use crate::tree::Tree;

pub(crate) struct ToolUse {
    pub span: usize,
    /// It only runs another agent, so it is a hop and no tool.
    pub delegates: bool,
}

/// One entry for each time a tool ran, in tree order.
pub(crate) fn find(tree: &Tree, agents: &Agents) -> Vec<ToolUse> {
    let mut uses: Vec<ToolUse> = Vec::new();
    let mut vias: Vec<_> = agents.invocations.iter().filter_map(|invocation| invocation.via).collect();
    vias.sort_unstable();
    for at in (0..tree.len()).filter(|&at| tree.nodes[at].kind == SpanKind::Tool) {
        // It stopped to ask a person before it did anything, and will be run again.
        if tree.spans[at].hints.contains(Hints::HUMAN_PAUSE | Hints::CONTROL_FLOW) {
            continue;
        }
        let delegates = vias.binary_search(&at).is_ok();
        match uses.last_mut() {
            Some(last) if agents.of[last.span] == agents.of[at] && is_twin(tree, last.span, at) => {
                last.delegates |= delegates;
            }
            _ => uses.push(ToolUse { span: at, delegates }),
        }
    }
    uses
}

/// A client and a server, or two instrumentations, each gave the same call a span.
fn is_twin(tree: &Tree, first: usize, second: usize) -> bool {
    // Frameworks put the name of its MCP server in front of a tool's.
    let Some(prefix) = tree.tool_name(first).strip_suffix(tree.tool_name(second).as_str()) else { return false };
    let time = |at: usize| (tree.nodes[at].start, tree.nodes[at].end);
    if !(prefix.is_empty() || prefix.ends_with(['_', '-', '.', '/']) && coincide(time(first), time(second))) {
        return false;
    }
    let (a, b) = (&tree.spans[first], &tree.spans[second]);
    let other_sender = a.emitter != b.emitter || a.service != b.service || tree.has(second, Hints::SERVER);
    let ids = [a, b].map(|span| span.tool.as_ref().and_then(|tool| tool.call_id));
    let same_id = ids[0].is_some() && ids[0] == ids[1];
    if tree.holds(first, second) {
        other_sender || same_id
    } else {
        other_sender && same_id && tree.nodes[second].start < tree.nodes[first].end
    }
}

/// The spans of the real tools.
pub(crate) fn real(uses: &[ToolUse]) -> impl Iterator<Item = usize> {
    uses.iter().filter(|tool| !tool.delegates).map(|tool| tool.span)
}

pub(crate) fn totals(tree: &Tree, uses: &[ToolUse]) -> Vec<ToolTotals> {
    let mut totals: Vec<ToolTotals> = Vec::new();
    let mut places = HashMap::new();
    for at in real(uses) {
        let name = tree.tool_name(at);
        let place = *places.entry(name).or_insert_with(|| {
            totals.push(ToolTotals { name: name.clone(), calls: 0, errors: 0, duration_ms: Nanos::ZERO });
            totals.len() - 1
        });
        totals[place].calls += 1;
        totals[place].errors += u64::from(tree.failed(at));
        totals[place].duration_ms += tree.nodes[at].duration();
    }
    totals
}
