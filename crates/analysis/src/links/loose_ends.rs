//! Work that one run sent and another did: span links, and the halves of a trace that broke.

use foldhash::{HashMap, HashSet};
use hopscope_model::{
    Clue, ClueKey, Evidence, Hints, HopKind, HopOutcome, LinkedRun, Nanos, Relation, SpanKind, Text, TraceId,
    stable_hash,
};

use super::{Lead, Link, Peers, mix};
use crate::Facts;
use crate::agents::{name_key, task_of};
use crate::calls::counted;
use crate::hops::{Pass, bare_hop};
use crate::tools;

/// How long work may wait in a queue and still be recognised.
const QUEUE_WAIT: Nanos = Nanos::seconds(15 * 60);
/// How far the clocks of two hosts may differ.
const SKEW: Nanos = Nanos::millis(250);
/// A tool with nothing below it may have run an agent if it took this long.
const SLOW_TOOL: Nanos = Nanos::seconds(2);
/// The details of a clue about a tool call's id.
const REQUEST: u64 = 0;
const EXECUTION: u64 = 1;

/// Where other runs file their span links to this one.
pub(super) fn linked_to(trace_id: TraceId) -> ClueKey {
    ClueKey { period: 0, hash: stable_hash(trace_id.to_bytes()) }
}

pub(super) fn leads(facts: &Facts, leads: &mut Vec<Lead>) {
    span_links(facts, leads);
    tool_call_ids(facts, leads);
    handoffs(facts, leads);
    tasks(facts, leads);
}

/// Each side files under a hash of its own, so that a thousand runs of one task do not find each other.
fn half(facts: &Facts, span: usize, evidence: Evidence, side: Relation, value: u64, detail: u64) -> Lead {
    let hash = |side: Relation| mix([evidence as u64, side as u64, value]);
    Lead::new(facts, span, evidence, side, hash(side), detail).seeking(hash(opposite(side)), QUEUE_WAIT, QUEUE_WAIT)
}

fn opposite(side: Relation) -> Relation {
    if side == Relation::Parent { Relation::Child } else { Relation::Parent }
}

/// Links from the spans that work comes in through: those outside every agent, and outer agents' own.
fn span_links(facts: &Facts, leads: &mut Vec<Lead>) {
    let Facts { tree, agents, .. } = facts;
    for (at, extras) in tree.extras().filter(|(_, extras)| !extras.links.is_empty()) {
        let first = agents.invocations.partition_point(|invocation| invocation.head < at);
        let receiver = agents.invocations.get(first).filter(|it| it.parent.is_none() && tree.holds(at, it.head));
        if receiver.is_none() && (agents.of[at].is_some() || !facts.is_agentic) {
            continue;
        }
        let replayed = extras.replay_of;
        for link in
            extras.links.iter().filter(|link| link.trace_id != facts.trace_id && Some(link.trace_id) != replayed)
        {
            let hash = linked_to(link.trace_id).hash;
            let span = receiver.map_or(at, |receiver| receiver.head);
            let mut lead = Lead::new(facts, span, Evidence::SpanLink, Relation::Child, hash, link.span_id.get());
            lead.target = Some(*link);
            leads.push(lead);
        }
    }
}

/// A request and its execution, one of them in an agent and the other outside every agent.
fn tool_call_ids(facts: &Facts, leads: &mut Vec<Lead>) {
    let Facts { tree, agents, .. } = facts;
    let side = |at: usize| match agents.of[at] {
        Some(_) => Some(Relation::Parent),
        None => facts.root.covers(tree, at).then_some(Relation::Child),
    };
    let requests_of = |at: usize| tree.spans[at].call.iter().flat_map(|call| &call.tool_requests).map(|it| it.call_id);
    let call_id = |at: usize| tree.spans[at].tool.as_ref().and_then(|tool| tool.call_id);
    let executions = || (0..tree.len()).filter(|&at| matches!(tree.nodes[at].kind, SpanKind::Tool | SpanKind::Handoff));
    let requested: HashSet<_> = facts.calls.iter().flat_map(|entry| requests_of(entry.span)).collect();

    // A tool span that has no id may be the answer to any request.
    if !requested.is_empty() && executions().all(|at| tree.nodes[at].kind == SpanKind::Handoff || call_id(at).is_some())
    {
        let executed: HashSet<_> = executions().filter_map(call_id).collect();
        for at in counted(&facts.calls).map(|entry| entry.span) {
            for id in requests_of(at).filter(|id| !executed.contains(id)) {
                leads.extend(side(at).map(|side| half(facts, at, Evidence::ToolCallId, side, id, REQUEST)));
            }
        }
    }
    // Likewise, any of an agent's own model calls may have asked for its tools.
    let mut asks = vec![false; agents.invocations.len()];
    facts.calls.iter().filter_map(|entry| agents.of[entry.span]).for_each(|invocation| asks[invocation] = true);
    for at in facts.tools.iter().map(|tool| tool.span).filter(|&at| agents.of[at].is_none_or(|it| !asks[it])) {
        let Some(id) = call_id(at).filter(|id| !requested.contains(id)) else { continue };
        // A tool that merely names its agent is as lost as one that names none.
        let stands_alone =
            agents.of[at].is_some_and(|it| agents.invocations[it].head == at) && facts.root.covers(tree, at);
        let side = if stands_alone { Some(Relation::Child) } else { side(at) };
        leads.extend(side.map(|side| half(facts, at, Evidence::ToolCallId, side, id, EXECUTION)));
    }
}

/// Both sides file under one hash, because a receiver has to know that no earlier run answered.
fn handoffs(facts: &Facts, leads: &mut Vec<Lead>) {
    let Some(thread) = facts.thread.as_deref().map(stable_hash) else { return };
    let lead = |span, side, receiver: &str| {
        let hash = mix([Evidence::Handoff as u64, thread, name_key(receiver)]);
        Lead::new(facts, span, Evidence::Handoff, side, hash, 0).seeking(hash, QUEUE_WAIT, QUEUE_WAIT)
    };
    if let Some(first) = facts.agents.first() {
        leads.push(lead(facts.agents.invocations[first].head, Relation::Child, facts.agents.name(first)));
    }
    // A run that stopped for a person is resumed by a later turn, which is no break.
    if (0..facts.tree.len()).any(|at| facts.tree.has(at, Hints::HUMAN_PAUSE)) {
        return;
    }
    for pass in facts.passes.iter().filter(|pass| pass.hop.outcome == HopOutcome::Unanswered) {
        leads.extend(pass.via.map(|via| {
            let mut lead = lead(via, Relation::Parent, &pass.hop.to);
            lead.clue.agent = Some(pass.hop.from.clone());
            lead
        }));
    }
}

/// The detail is the workflow, because two runs of one workflow on one question are not related.
fn tasks(facts: &Facts, leads: &mut Vec<Lead>) {
    let Facts { tree, agents, .. } = facts;
    let workflow = stable_hash(facts.workflow.as_str());
    let mut add = |span, side, task: Option<&Text>| {
        leads.extend(task.map(|task| half(facts, span, Evidence::Task, side, stable_hash(task.trim()), workflow)));
    };
    if let Some(first) = agents.first() {
        add(agents.invocations[first].head, Relation::Child, task_of(tree, agents, first).or(facts.query.as_ref()));
    }
    for at in tools::real(&facts.tools).filter(|&at| agents.of[at].is_some()) {
        let node = &tree.nodes[at];
        let calls_out =
            tree.children(at).next().is_some() && tree.children(at).all(|it| tree.nodes[it].kind == SpanKind::Step);
        if calls_out || (node.after == at + 1 && node.duration() >= SLOW_TOOL) {
            add(at, Relation::Parent, tree.spans[at].task.as_ref());
        }
    }
}

pub(super) fn follow(facts: &mut Facts, leads: &[Lead], peers: &Peers, links: &mut Vec<Link>) {
    let first_new = links.len();
    for lead in leads {
        if let Some(target) = lead.target {
            let other = Clue { trace_id: target.trace_id, span_id: target.span_id, agent: None, ..lead.clue.clone() };
            links.push(lead.link(&other, Relation::Parent, false));
        } else if let Some(other) = counterpart(lead, peers) {
            links.push(lead.link(other, other.side, true));
        }
    }
    links.extend(incoming_span_links(facts, peers));

    // A deliberate link says that the other trace was meant to be apart.
    let deliberate = links[first_new..].iter().filter(|link| link.run.evidence == Evidence::SpanLink);
    let deliberate: HashSet<_> = deliberate.map(|link| link.run.trace_id).collect();
    links.retain(|link| !link.run.broken || !deliberate.contains(&link.run.trace_id));
    add_hops(facts, links);
}

fn counterpart<'a>(lead: &Lead, peers: &Peers<'a>) -> Option<&'a Clue> {
    let own = &lead.clue;
    let matches = |other: &&Clue| {
        let (parent, child) = if own.side == Relation::Parent { (own, *other) } else { (*other, own) };
        let follows = child.start + SKEW >= parent.start;
        other.side != own.side
            && match own.evidence {
                Evidence::ToolCallId => parent.detail != child.detail && (follows || child.detail == REQUEST),
                Evidence::Task => parent.detail != child.detail && follows && child.end <= parent.end + SKEW,
                Evidence::Handoff => {
                    let answers_sooner = |it: &Clue| {
                        it.side == Relation::Child && it.start + SKEW >= parent.start && it.start < child.start
                    };
                    follows && !peers.near(lead).any(answers_sooner)
                }
                Evidence::SpanLink | Evidence::ResponseId | Evidence::Usage => false,
            }
    };
    peers.near(lead).filter(matches).min_by_key(|other| (other.start - own.start).0.unsigned_abs())
}

fn incoming_span_links(facts: &Facts, peers: &Peers) -> Vec<Link> {
    let clues = peers.with_key(linked_to(facts.trace_id));
    if clues.is_empty() {
        return Vec::new();
    }
    let places: HashMap<_, _> = facts.tree.spans.iter().enumerate().map(|(at, span)| (span.id.get(), at)).collect();
    let link = |other: &&Clue| {
        let span = *places.get(&other.detail).filter(|_| other.evidence == Evidence::SpanLink)?;
        let run = LinkedRun {
            trace_id: other.trace_id,
            relation: Relation::Child,
            evidence: Evidence::SpanLink,
            span_id: facts.tree.spans[span].id,
            other_span_id: other.span_id,
            broken: false,
        };
        Some(Link { run, span, other: (*other).clone() })
    };
    clues.iter().filter_map(link).collect()
}

/// A hop into another trace belongs to the run that it left.
fn add_hops(facts: &mut Facts, links: &[Link]) {
    let reaches_agent = |link: &&Link| {
        let passes_work = matches!(link.run.evidence, Evidence::SpanLink | Evidence::Handoff | Evidence::Task);
        passes_work && link.run.relation == Relation::Child && link.other.agent.is_some()
    };
    if !links.iter().any(|link| reaches_agent(&link)) {
        return;
    }
    let Facts { tree, agents, passes, tools, .. } = facts;
    let (mut by_span, mut by_name) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
    for (at, pass) in passes.iter().enumerate().rev().filter(|(_, pass)| pass.hop.outcome == HopOutcome::Unanswered) {
        by_span.insert(pass.via, at);
        by_name.entry(name_key(&pass.hop.to)).or_default().push(at);
    }
    for Link { span, other, run } in links.iter().filter(reaches_agent) {
        let Some(to) = &other.agent else { continue };
        let node = &tree.nodes[*span];
        let of_that_name = std::iter::from_fn(|| by_name.get_mut(&name_key(to))?.pop());
        let mut handoffs = by_span.get(&Some(*span)).copied().into_iter().chain(of_that_name);
        let place = match (handoffs.find(|&at| passes[at].hop.to_trace.is_none()), agents.of[*span]) {
            (Some(place), _) => place,
            // An agent's next turn may link to its last, which passes no work.
            (None, Some(from))
                if agents.name(from) == to && node.kind == SpanKind::Agent && node.end <= other.start =>
            {
                continue;
            }
            (None, Some(from)) => {
                let waits = other.start < node.end || node.kind == SpanKind::Tool;
                let kind = if waits { HopKind::Delegation } else { HopKind::Handoff };
                let mut hop = bare_hop(agents.name(from), to, kind, other.start);
                let head = agents.invocations[from].head;
                let via = Some(*span).filter(|&via| via != head);
                (hop.from_span, hop.via_span) = (Some(tree.spans[head].id), via.map(|_| run.span_id));
                hop.goal = via.and_then(|via| tree.spans[via].task.clone());
                hop.payload_bytes = via.and_then(|via| tree.spans[via].input).map(|body| body.bytes);
                passes.push(Pass { hop, from: Some(from), to: None, via });
                passes.len() - 1
            }
            (None, None) => continue,
        };
        let pass = &mut passes[place];
        let ready = if node.end <= other.start { Some(node.end) } else { pass.via.map(|_| node.start) };
        (pass.hop.to_trace, pass.hop.to_span, pass.hop.outcome) =
            (Some(other.trace_id), Some(other.span_id), HopOutcome::Ok);
        pass.hop.gap_ms = ready.map(|ready| (other.start - ready).max(Nanos::ZERO));
        // The link may name the tool itself, or the client span directly below it.
        for candidate in [Some(*span), node.parent].into_iter().flatten() {
            if let Ok(tool) = tools.binary_search_by_key(&candidate, |tool| tool.span) {
                tools[tool].delegates = true;
                break;
            }
        }
    }
    passes.sort_by_key(|pass| pass.hop.time);
}
