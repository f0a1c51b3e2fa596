//! The idle time before an invocation.

use hopscope_model::{Hints, Nanos, SpanKind, Timestamp};

use super::Pass;
use crate::agents::Agents;
use crate::tree::Tree;

pub(super) struct Gaps<'a> {
    tree: &'a Tree,
    agents: &'a Agents,
    /// When each piece of work ended, by the invocation that it was part of.
    ends: Vec<(Option<usize>, Timestamp)>,
    /// Disjoint waits for a person, each with the length of all before it.
    pauses: Vec<(Timestamp, Timestamp, Nanos)>,
}

impl<'a> Gaps<'a> {
    pub fn new(tree: &'a Tree, agents: &'a Agents) -> Self {
        let nests = agents.invocations.iter().any(|invocation| invocation.parent.is_some());
        let mut ends: Vec<_> =
            agents.invocations.iter().map(|invocation| (invocation.parent, invocation.end)).collect();
        for (at, (node, &invocation)) in tree.nodes.iter().zip(&agents.of).enumerate() {
            let works = !matches!(node.kind, SpanKind::Workflow | SpanKind::Agent | SpanKind::Handoff | SpanKind::Step)
                || node.kind == SpanKind::Step && tree.has(at, Hints::GRAPH_NODE);
            if works && (nests || invocation.is_none()) {
                ends.push((invocation, node.end));
            }
        }
        ends.sort_unstable();
        Self { tree, agents, ends, pauses: pauses(tree, agents) }
    }

    pub fn before(&self, pass: &Pass) -> Option<Nanos> {
        let receiver = &self.agents.invocations[pass.to?];
        let sender = pass.from.map(|from| &self.agents.invocations[from]);
        let via = pass.via.map(|via| &self.tree.nodes[via]);
        let ready = match sender {
            Some(sender) if pass.from != receiver.parent && (sender.end <= receiver.start || via.is_none()) => {
                sender.end
            }
            // Some frameworks run a tool while the call that asked for it is still streaming.
            Some(sender) if pass.from == receiver.parent => via
                .filter(|via| via.parent.is_some_and(|parent| self.tree.nodes[parent].kind == SpanKind::Llm))
                .map_or(sender.start, |via| via.start),
            _ => via?.start,
        };
        let earlier = &self.ends[..self.ends.partition_point(|&end| end <= (receiver.parent, receiver.start))];
        let last_work = earlier.last().filter(|end| end.0 == receiver.parent).map(|end| end.1);
        let ready = last_work.map_or(ready, |end| end.max(ready)).min(receiver.start);
        Some(receiver.start - ready - (self.paused_until(receiver.start) - self.paused_until(ready)))
    }

    fn paused_until(&self, time: Timestamp) -> Nanos {
        let begun = &self.pauses[..self.pauses.partition_point(|pause| pause.0 < time)];
        begun.last().map_or(Nanos::ZERO, |&(start, end, before)| before + (end.min(time) - start))
    }
}

fn pauses(tree: &Tree, agents: &Agents) -> Vec<(Timestamp, Timestamp, Nanos)> {
    let mut waits: Vec<_> = (0..tree.len()).filter(|&at| tree.has(at, Hints::HUMAN_PAUSE)).collect();
    let mut pauses: Vec<(Timestamp, Timestamp, Nanos)> = Vec::new();
    if waits.is_empty() {
        return pauses;
    }
    waits.sort_by_key(|&at| tree.nodes[at].start);
    let mut starts: Vec<_> = agents.invocations.iter().map(|invocation| invocation.start).collect();
    starts.sort_unstable();
    for at in waits {
        let node = &tree.nodes[at];
        // A span that stopped in order to wait leaves the wait itself unrecorded.
        let resumed = starts.get(starts.partition_point(|&start| start < node.end));
        let end = resumed.filter(|_| tree.has(at, Hints::CONTROL_FLOW)).map_or(node.end, |&start| start);
        match pauses.last_mut() {
            Some(last) if node.start <= last.1 => last.1 = last.1.max(end),
            last => {
                let before = last.map_or(Nanos::ZERO, |last| last.2 + (last.1 - last.0));
                pauses.push((node.start, end, before));
            }
        }
    }
    pauses
}
