//! `broken_trace`: work that lost its place in the trace because context was not passed on.

use foldhash::{HashSet, HashSetExt};
use hopscope_model::{Evidence, Finding, FindingKind, Hints, Relation, SpanKind};

use super::{Case, who};
use crate::agents::Invocation;
use crate::calls::{counted, is_model_call};
use crate::links::Link;
use crate::status::Root;
use crate::{Facts, tools};

/// How many of the invocations that started just before a stray call are tried as its owner.
const LOOK_BACK: usize = 16;

pub(super) fn detect(case: &Case, findings: &mut Vec<Finding>) {
    if !case.settled {
        return;
    }
    let mut others = HashSet::new();
    for link in case.links.iter().filter(|link| link.run.broken && others.insert(link.run.trace_id)) {
        findings.push(other_half(case, link));
    }
    if case.links.iter().all(|link| link.run.relation != Relation::Parent) {
        findings.extend(without_a_sender(case));
    }
    findings.extend(stray_calls(case));
    findings.extend(missing_middle(case));
}

fn other_half(case: &Case, link: &Link) -> Finding {
    let here = case.facts.agents.name_at(link.span);
    let there = link.other.agent.as_ref();
    let (parent, child) = if link.run.relation == Relation::Child { (here, there) } else { (there, here) };
    let (agent, message) = match link.run.evidence {
        Evidence::ToolCallId => (
            parent,
            format!(
                "A tool call of {} was split over two traces, so part of it is outside any agent.",
                parent.map_or("an agent", |name| name)
            ),
        ),
        Evidence::Handoff => (
            child,
            format!("{} took over in a trace of its own, because the handoff did not carry the context.", who(child)),
        ),
        _ => (
            child,
            format!(
                "{} started a trace of its own, because the tool that called it did not pass on the context.",
                who(child)
            ),
        ),
    };
    Finding { agent: agent.cloned(), ..case.finding(FindingKind::BrokenTrace, link.run.trace_id, link.span, message) }
}

/// The run is plainly the second half of something, though the first is not known.
fn without_a_sender(case: &Case) -> Option<Finding> {
    let Facts { tree, agents, transfers, .. } = case.facts;
    let Root::True(root) = case.facts.root else { return None };
    let finding = |span, message| Some(case.finding(FindingKind::BrokenTrace, "start", span, message));
    if tree.nodes[root].kind == SpanKind::Tool && !tree.has(root, Hints::SERVER) {
        return finding(
            root,
            format!("The tool {} ran in a trace of its own, outside any agent.", tree.tool_name(root)),
        );
    }
    let first = agents.first()?;
    let head = agents.invocations[first].head;
    let sender = transfers.iter().find(|it| it.last() == head && it.sender.is_none())?.from.as_ref()?;
    finding(head, format!("{} was handed work by {sender}, but started a trace of its own.", agents.name(first)))
}

/// A call that ran while an agent did, but hangs from a span above that agent, fell back to an outer
/// context. A workflow's own calls between its agents, or in a branch of their own, are healthy.
fn stray_calls(case: &Case) -> Option<Finding> {
    let Facts { tree, agents, .. } = case.facts;
    let calls = counted(&case.facts.calls).map(|entry| entry.span).filter(|&at| is_model_call(tree, at));
    let mut outside = calls.chain(tools::real(&case.facts.tools)).filter(|&at| agents.of[at].is_none()).peekable();
    outside.peek()?;
    let has_own_span = |it: &&Invocation| it.parent.is_none() && tree.nodes[it.head].kind == SpanKind::Agent;
    let mut by_start: Vec<_> = agents.invocations.iter().filter(has_own_span).collect();
    by_start.sort_by_key(|invocation| invocation.start);
    let owner = |at: usize| {
        let node = &tree.nodes[at];
        let started = &by_start[..by_start.partition_point(|invocation| invocation.start < node.start)];
        let around = |head| node.parent.is_some_and(|parent| tree.holds(parent, head));
        started.iter().rev().take(LOOK_BACK).find(|it| node.end <= it.end && around(it.head)).map(|it| (at, it.agent))
    };
    let strays: Vec<_> = outside.filter_map(owner).collect();
    let &(first, agent) = strays.iter().min()?;
    let (name, agent) = (tree.tool_name(first), &agents.names[agent]);
    let message = match strays.len() - 1 {
        0 => format!("{name} ran while {agent} did, but outside any agent."),
        more => format!("{name} and {more} more calls ran while {agent} or another agent did, but outside any."),
    };
    Some(Finding { agent: Some(agent.clone()), ..case.finding(FindingKind::BrokenTrace, "stray", first, message) })
}

/// The root has come, but not the span that some of the work hangs from. That is no fault if the
/// span is in another process that reports elsewhere, or may have outlived the root.
fn missing_middle(case: &Case) -> Option<Finding> {
    let tree = &case.facts.tree;
    let Root::True(root) = case.facts.root else { return None };
    let orphaned = |&top: &usize| {
        tree.missing_ancestor(top).is_some()
            && !tree.has(top, Hints::REMOTE_PARENT | Hints::SERVER | Hints::CONSUMER)
            && tree.nodes[top].end <= tree.nodes[root].end
    };
    let mut below_orphans = tree.tops().filter(orphaned).flat_map(|top| top..tree.nodes[top].after);
    let span = below_orphans.find(|&at| tree.nodes[at].kind != SpanKind::Step)?;
    let message = format!("{} is cut off from the run, because a span above it never arrived.", tree.spans[span].name);
    Some(case.finding(FindingKind::BrokenTrace, "parent", span, message))
}
