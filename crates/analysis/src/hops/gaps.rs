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
    let mut waits = marked_waits(tree, agents);
    waits.extend(waits_between_turns(tree, agents));
    waits.sort_unstable();
    let mut pauses: Vec<(Timestamp, Timestamp, Nanos)> = Vec::new();
    for (start, end) in waits {
        match pauses.last_mut() {
            Some(last) if start <= last.1 => last.1 = last.1.max(end),
            last => {
                let before = last.map_or(Nanos::ZERO, |last| last.2 + (last.1 - last.0));
                pauses.push((start, end, before));
            }
        }
    }
    pauses
}

fn marked_waits(tree: &Tree, agents: &Agents) -> Vec<(Timestamp, Timestamp)> {
    let mut marked = (0..tree.len()).filter(|&at| tree.has(at, Hints::HUMAN_PAUSE)).peekable();
    if marked.peek().is_none() {
        return Vec::new();
    }
    let mut starts: Vec<_> = agents.invocations.iter().map(|invocation| invocation.start).collect();
    starts.sort_unstable();
    let wait = |at: usize| {
        let node = &tree.nodes[at];
        // A span that stopped in order to wait leaves the wait itself unrecorded.
        let resumed = starts.get(starts.partition_point(|&start| start < node.end));
        (node.start, resumed.filter(|_| tree.has(at, Hints::CONTROL_FLOW)).map_or(node.end, |&start| start))
    };
    marked.map(wait).collect()
}

/// A conversation that ends one workflow or graph and starts the same again was waiting for its next message.
fn waits_between_turns(tree: &Tree, agents: &Agents) -> Vec<(Timestamp, Timestamp)> {
    let mut waits = Vec::new();
    let (mut at, mut previous) = (0, None::<usize>);
    while let Some(node) = tree.nodes.get(at) {
        if agents.of[at].is_some() {
            at = node.after;
        } else if may_be_a_turn(tree, agents, at) {
            let same = previous.replace(at).filter(|&previous| tree.spans[previous].name == tree.spans[at].name);
            waits.extend(same.map(|previous| (tree.nodes[previous].end, node.start)).filter(|wait| wait.0 < wait.1));
            at = node.after;
        } else {
            at += 1;
        }
    }
    if !waits.is_empty() && tree.spans.iter().all(|span| span.thread.is_none()) {
        waits.clear();
    }
    waits
}

/// Whether the span holds agents and is a workflow or, as a graph's span is, a step with a request of its own.
fn may_be_a_turn(tree: &Tree, agents: &Agents, at: usize) -> bool {
    let span = &tree.spans[at];
    let is_whole = match tree.nodes[at].kind {
        SpanKind::Workflow => true,
        SpanKind::Step => span.task.is_some() && span.parent.is_some() && !tree.has(at, Hints::GRAPH_NODE),
        _ => false,
    };
    let next_agent = || agents.invocations.get(agents.invocations.partition_point(|it| it.head < at));
    is_whole && next_agent().is_some_and(|it| tree.holds(at, it.head))
}
