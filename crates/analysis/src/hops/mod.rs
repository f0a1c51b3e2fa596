//! Work passing between agent invocations: by handoff, by nesting, or by one following another.

mod gaps;
mod handoffs;
mod sequences;

use hopscope_model::{Hop, HopKind, HopOutcome, Text, Timestamp};

use crate::agents::{Agents, first_call, task_of};
use crate::tree::Tree;
use gaps::Gaps;
pub(crate) use handoffs::{Transfer, is_invalid};

/// A hop, with its ends as indexes of invocations and spans.
pub(crate) struct Pass {
    pub hop: Hop,
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub via: Option<usize>,
}

pub(crate) struct Hops {
    /// In order of time. Of the hops into one invocation, the last is the one that it waited for.
    pub passes: Vec<Pass>,
    pub transfers: Vec<Transfer>,
}

pub(crate) fn find(tree: &Tree, agents: &Agents) -> Hops {
    let transfers = handoffs::find(tree, agents);
    let mut builder = Builder { tree, agents, passes: Vec::with_capacity(2 * agents.invocations.len()) };
    let mut handed: Vec<_> = transfers.iter().filter_map(|it| Some((it.receiver?, it.sender))).collect();
    handed.sort_unstable();
    let was_handed = |to: usize| handed.binary_search_by_key(&to, |&(receiver, _)| receiver).is_ok();
    let handed_by = |from: usize, to: usize| handed.binary_search(&(to, Some(from))).is_ok();

    for transfer in &transfers {
        builder.handoff(transfer);
    }
    for (to, invocation) in agents.invocations.iter().enumerate() {
        if let Some(from) = invocation.parent.filter(|_| !was_handed(to)) {
            builder.between(from, to, HopKind::Delegation, invocation.via);
        }
    }
    for fan_in in sequences::find(tree, agents).chunk_by(|a, b| a.1 == b.1) {
        // A handoff from elsewhere says that the order of siblings is a coincidence.
        let to = fan_in[0].1;
        if was_handed(to) && !fan_in.iter().any(|&(from, _)| handed_by(from, to)) {
            continue;
        }
        for &(from, _) in fan_in {
            if !handed_by(from, to) && agents.name(from) != agents.name(to) {
                builder.between(from, to, HopKind::Sequence, None);
            }
        }
    }

    let mut passes = builder.passes;
    if !passes.is_empty() {
        let gaps = Gaps::new(tree, agents);
        passes.iter_mut().for_each(|pass| pass.hop.gap_ms = gaps.before(pass));
    }
    passes.sort_by_cached_key(|pass| (pass.hop.time, pass.to, pass.from.map(|from| agents.invocations[from].end)));
    Hops { passes, transfers }
}

/// A hop that says nothing but who, how and when.
pub(crate) fn bare_hop(from: &Text, to: &Text, kind: HopKind, time: Timestamp) -> Hop {
    Hop {
        from: from.clone(),
        to: to.clone(),
        kind,
        from_span: None,
        to_span: None,
        to_trace: None,
        via_span: None,
        time,
        goal: None,
        decision: None,
        payload_bytes: None,
        attempts: 1,
        outcome: HopOutcome::Ok,
        gap_ms: None,
    }
}

struct Builder<'a> {
    tree: &'a Tree,
    agents: &'a Agents,
    passes: Vec<Pass>,
}

impl Builder<'_> {
    fn between(&mut self, from: usize, to: usize, kind: HopKind, via: Option<usize>) {
        let hop = bare_hop(self.agents.name(from), self.agents.name(to), kind, self.agents.invocations[to].start);
        self.describe(Pass { hop, from: Some(from), to: Some(to), via });
    }

    fn handoff(&mut self, transfer: &Transfer) {
        let (Some(from), Some(to)) = (&transfer.from, &transfer.to) else { return };
        let last = transfer.last();
        let time = transfer.receiver.map_or(self.tree.nodes[last].start, |to| self.agents.invocations[to].start);
        let mut hop = bare_hop(from, to, HopKind::Handoff, time);
        let stated = self.tree.spans[last].handoff.as_deref();
        hop.goal = stated.and_then(|handoff| handoff.goal.clone());
        hop.attempts = stated.and_then(|handoff| handoff.attempt).unwrap_or(0).max(transfer.attempts.len() as u32);
        let announced_by_receiver = transfer.receiver.is_some_and(|to| self.agents.invocations[to].head == last);
        hop.outcome = match transfer.receiver {
            _ if is_invalid(self.tree, last) => HopOutcome::Invalid,
            None if self.tree.failed(last) => HopOutcome::Failed,
            None => HopOutcome::Unanswered,
            Some(_) if transfer.attempts.len() > 1 => HopOutcome::Repaired,
            Some(_) => HopOutcome::Ok,
        };
        let via = Some(last).filter(|_| !announced_by_receiver);
        self.describe(Pass { hop, from: transfer.sender, to: transfer.receiver, via });
    }

    fn describe(&mut self, mut pass: Pass) {
        let Self { tree, agents, .. } = *self;
        let head = |invocation: Option<usize>| invocation.map(|at| &tree.spans[agents.invocations[at].head]);
        let (sender, receiver, via) = (head(pass.from), head(pass.to), pass.via.map(|via| &tree.spans[via]));
        let hop = &mut pass.hop;
        [hop.from_span, hop.to_span, hop.via_span] = [sender, receiver, via].map(|span| span.map(|span| span.id));
        hop.goal = hop.goal.take().or_else(|| task_of(tree, agents, pass.to?).or_else(|| via?.task.as_ref()).cloned());
        hop.decision = [via, sender].into_iter().flatten().find_map(|span| span.extras.as_ref()?.decision.clone());
        let prompt = pass.to.and_then(|to| first_call(tree, agents, to)).map(|call| &tree.spans[call]);
        hop.payload_bytes =
            [via, receiver, prompt].into_iter().flatten().find_map(|span| span.input).map(|body| body.bytes);
        if hop.outcome != HopOutcome::Invalid && pass.to.is_some_and(|to| agents.invocations[to].failed) {
            hop.outcome = HopOutcome::Failed;
        }
        self.passes.push(pass);
    }
}
