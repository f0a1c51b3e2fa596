//! Linked runs as one tree.

use std::iter::successors;

use foldhash::{HashMap, HashMapExt, HashSet};
use hopscope_model::{
    AgentTotals, FindingKind, Nanos, Relation, Run, SpanId, SpanView, Text, ToolTotals, TraceId, add_known,
};

use crate::report::{add_up_costs, finding_kinds, segments};
use crate::timing;
use crate::tree::Node;
use crate::tree::shape::{self, Seed};

type Places = HashMap<(TraceId, SpanId), usize>;

/// The top-most run leads: it gives the id, status and labels, and the spans of the others carry their
/// `trace_id`. Each run hangs from the span that its link names. Totals are summed.
pub fn join(mut runs: Vec<Run>) -> Option<Run> {
    runs.sort_by_key(|run| run.summary.trace_id);
    runs.dedup_by_key(|run| run.summary.trace_id);
    if runs.len() < 2 {
        return runs.pop();
    }
    let anchors = anchors(&runs);
    runs.sort_by_key(|run| (anchors.contains_key(&run.summary.trace_id), run.summary.start_time));
    let leader = runs[0].summary.trace_id;
    let members: HashSet<_> = runs.iter().map(|run| run.summary.trace_id).collect();
    let (nodes, mut spans) = graft(&mut runs, &anchors);
    let places: Places =
        spans.iter().enumerate().filter_map(|(at, it)| Some(((it.trace_id?, it.span_id), at))).collect();

    let mut others = runs.into_iter();
    let mut whole = others.next()?;
    let others: Vec<_> = others.collect();
    // The agents that a run was nested in include its spend, and so do those of other runs above them.
    let mut inherited = Vec::new();
    for run in &others {
        let anchor = anchors.get(&run.summary.trace_id).and_then(|anchor| places.get(anchor).copied());
        let above = successors(anchor, |&at| nodes[at].parent).filter_map(|at| spans[at].agent.as_ref());
        let above: HashSet<_> = above.filter(|name| !run.summary.agent_names.contains(name)).collect();
        inherited.extend(above.into_iter().map(|name| (name.clone(), run.summary.spend())));
    }
    others.into_iter().for_each(|run| absorb(&mut whole, run));

    let timing = timing::measure(&nodes, |_| false);
    let (start, end) = shape::extent(&nodes);
    let numbers: HashMap<Text, usize> = whole.agents.iter().enumerate().map(|(at, it)| (it.name.clone(), at)).collect();
    for (name, spend) in inherited {
        numbers.get(&name).into_iter().for_each(|&agent| whole.agents[agent].inclusive += spend);
    }
    whole.agents.iter_mut().for_each(|agent| agent.critical_ms = Nanos::ZERO);
    for stretch in &timing.path {
        if let Some(&agent) = spans[stretch.span].agent.as_ref().and_then(|name| numbers.get(name)) {
            whole.agents[agent].critical_ms += stretch.end - stretch.start;
        }
    }
    for (at, node) in nodes.iter().enumerate() {
        spans[at].parent_id = node.parent.map(|parent| spans[parent].span_id);
        let view = &mut spans[at];
        view.trace_id = view.trace_id.filter(|&trace_id| trace_id != leader);
        (view.depth, view.start_ms) = (node.depth, node.start - start);
        (view.self_ms, view.critical) = (timing.self_time[at], timing.critical[at]);
    }
    add_up_costs(&nodes, &mut spans);

    whole.critical_path = segments(&timing.path, start, |at| spans[at].span_id);
    (whole.time, whole.spans) = (timing.split, spans);
    (whole.summary.start_time, whole.summary.duration_ms) = (start, end - start);
    whole.summary.agent_names = whole.agents.iter().map(|agent| agent.name.clone()).collect();
    whole.summary.finding_kinds = finding_kinds(&whole.findings);
    // Both ends of a link tell of it, and of the break; once is enough.
    whole.linked_runs.retain(|link| link.trace_id != leader);
    whole
        .linked_runs
        .sort_by_key(|link| (link.trace_id, members.contains(&link.trace_id) && link.relation == Relation::Parent));
    whole.linked_runs.dedup_by_key(|link| link.trace_id);
    let mut told = HashSet::default();
    whole.findings.retain(|it| it.kind != FindingKind::BrokenTrace || told.insert(it.message.clone()));
    Some(whole)
}

/// For each run that is the child of another of these, the span that it hangs from.
fn anchors(runs: &[Run]) -> HashMap<TraceId, (TraceId, SpanId)> {
    let mut anchors = HashMap::new();
    for run in runs {
        let own = run.summary.trace_id;
        for link in &run.linked_runs {
            if runs.binary_search_by_key(&link.trace_id, |other| other.summary.trace_id).is_ok() {
                match link.relation {
                    Relation::Parent => anchors.entry(own).or_insert((link.trace_id, link.other_span_id)),
                    Relation::Child => anchors.entry(link.trace_id).or_insert((own, link.span_id)),
                };
            }
        }
    }
    anchors
}

/// Takes the spans out of `runs`, each marked with its trace.
fn graft(runs: &mut [Run], anchors: &HashMap<TraceId, (TraceId, SpanId)>) -> (Vec<Node>, Vec<SpanView>) {
    let keys = runs.iter().flat_map(|run| run.spans.iter().map(|view| (run.summary.trace_id, view.span_id)));
    let places: Places = keys.zip(0..).collect();
    let (mut seeds, mut views) = (Vec::new(), Vec::new());
    for run in runs {
        let trace_id = run.summary.trace_id;
        for view in run.spans.drain(..) {
            let parent = view.parent_id.map(|parent| (trace_id, parent)).or(anchors.get(&trace_id).copied());
            let start = run.summary.start_time + view.start_ms;
            let end = start + view.duration_ms.unwrap_or_default().max(Nanos::ZERO);
            seeds.push(Seed {
                parent: parent.and_then(|parent| places.get(&parent).copied()),
                kind: view.kind,
                start,
                end,
            });
            views.push(Some(SpanView { trace_id: Some(trace_id), ..view }));
        }
    }
    let nodes = shape::grow(seeds);
    let views = nodes.iter().filter_map(|node| views[node.seed].take()).collect();
    (nodes, views)
}

fn absorb(whole: &mut Run, mut part: Run) {
    let (total, other) = (&mut whole.summary, &part.summary);
    let mut spend = total.spend();
    spend += other.spend();
    (total.llm_calls, total.usage) = (spend.llm_calls, spend.usage);
    (total.cost_usd, total.unpriced_calls) = (spend.cost_usd, spend.unpriced_calls);
    total.total_tokens = add_known(total.total_tokens, other.total_tokens, u64::saturating_add);
    total.span_count += other.span_count;
    total.error_count += other.error_count;
    total.hop_count += other.hop_count;
    total.settled &= other.settled;
    whole.unattributed += part.unattributed;
    whole.hops.append(&mut part.hops);
    whole.findings.append(&mut part.findings);
    whole.scores.append(&mut part.scores);
    whole.linked_runs.append(&mut part.linked_runs);
    merge_by_name(&mut whole.agents, part.agents, |agent| &agent.name, add_agent);
    merge_by_name(&mut whole.tools, part.tools, |tool| &tool.name, add_tool);
}

/// Its share of the critical path is measured afresh, on the whole tree.
fn add_agent(total: &mut AgentTotals, agent: AgentTotals) {
    total.invocations += agent.invocations;
    total.errors += agent.errors;
    total.retries += agent.retries;
    total.tool_calls += agent.tool_calls;
    total.own += agent.own;
    total.inclusive += agent.inclusive;
    total.duration_ms += agent.duration_ms;
    total.own_duration_ms += agent.own_duration_ms;
}

fn add_tool(total: &mut ToolTotals, tool: ToolTotals) {
    total.calls += tool.calls;
    total.errors += tool.errors;
    total.duration_ms += tool.duration_ms;
}

fn merge_by_name<T>(totals: &mut Vec<T>, more: Vec<T>, name: impl Fn(&T) -> &Text, add: impl Fn(&mut T, T)) {
    let places: HashMap<Text, usize> = totals.iter().map(|total| name(total).clone()).zip(0..).collect();
    for item in more {
        match places.get(name(&item)) {
            Some(&place) => add(&mut totals[place], item),
            None => totals.push(item),
        }
    }
}
