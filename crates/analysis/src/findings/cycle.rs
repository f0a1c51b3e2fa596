//! `loop`: agents passing the same work round and round, and chains of hops that are far too long.

use std::iter::successors;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use hopscope_model::{Finding, FindingKind, Hints, HopKind, Money, Text, add_known, stable_hash};

use super::Case;
use crate::agents::first_call;
use crate::hops::Pass;
use crate::links::mix;
use crate::settings::Subject;
use crate::{Facts, tools};

/// The most agents in a cycle. Longer ones are caught by the length of their chain.
const LONGEST_CYCLE: usize = 8;

/// An invocation, as reached by the longest chain of hops.
#[derive(Clone, Copy, Default)]
struct Arrival {
    /// The sender.
    from: Option<usize>,
    depth: u64,
    /// The sender's and receiver's agents and a hash of the work, if that can be compared.
    route: Option<(usize, usize, u64)>,
    /// How many times the chain has taken this route since it last made progress.
    laps: u32,
    /// The invocation that ended the first of those laps.
    first_lap: usize,
    /// The cost of the chain's invocations up to and including this one.
    cost: Option<Money>,
}

pub(super) fn detect(case: &Case, findings: &mut Vec<Finding>) {
    let Facts { agents, spend, .. } = case.facts;
    let mut arrivals = vec![Arrival::default(); agents.invocations.len()];
    let mut order = Vec::new();
    for pass in &case.facts.passes {
        let (Some(from), Some(to)) = (pass.from, pass.to) else { continue };
        // Agents that follow each other may turn out to be the workers of one that is still running.
        let certain = pass.hop.kind != HopKind::Sequence || case.is_placed(agents.invocations[to].head);
        if certain && arrivals[from].depth >= arrivals[to].depth {
            let cost = add_known(arrivals[from].cost, spend[to].own.cost_usd, |a, b| a + b);
            arrivals[to] = Arrival { from: Some(from), depth: arrivals[from].depth + 1, cost, ..Arrival::default() };
            order.push((from, to, pass));
        }
    }
    order.retain(|&(from, to, _)| arrivals[to].from == Some(from));
    let Some(deepest) = order.iter().map(|&(_, to, _)| to).max_by_key(|&to| arrivals[to].depth) else { return };

    let limit = case.settings.max_hops_for(case.workflow(), case.learned_hop_limit);
    let first_cycle = cycles(case, &order, &mut arrivals, findings);
    // The limit is the workflow's, and a cycle that was found on the way has said it all.
    let known = matches!(case.workflow(), Subject::Named(_)) && first_cycle.is_none_or(|depth| depth > limit);
    if let Some(&(_, beyond, _)) = order.iter().find(|it| known && arrivals[it.1].depth > limit) {
        let depth = arrivals[deepest].depth;
        let message = format!("Work passed along a chain of {depth} hops, where this workflow is allowed {limit}.");
        let within = arrivals[beyond].from.and_then(|from| arrivals[from].cost).unwrap_or_default();
        findings.push(Finding {
            cost_usd: arrivals[deepest].cost.map(|cost| cost - within),
            time_ms: Some(agents.invocations[deepest].end - agents.invocations[beyond].start),
            ..case.finding(FindingKind::Loop, "chain", agents.invocations[beyond].head, message)
        });
    }
}

/// Reports each set of agents that cycled, and returns the depth at which the first did.
fn cycles(
    case: &Case,
    order: &[(usize, usize, &Pass)],
    arrivals: &mut [Arrival],
    findings: &mut Vec<Finding>,
) -> Option<u64> {
    let Facts { agents, .. } = case.facts;
    let mut progressed = None;
    let mut reported: HashMap<Vec<&Text>, (usize, u32)> = HashMap::new();
    let mut first_depth = None;
    for &(from, to, pass) in order {
        let route =
            work(case.facts, pass).map(|work| (agents.invocations[from].agent, agents.invocations[to].agent, work));
        (arrivals[to].route, arrivals[to].laps, arrivals[to].first_lap) = (route, 1, to);
        let senders = || successors(Some(from), |&at| arrivals[at].from).take(LONGEST_CYCLE);
        let Some(length) = senders().position(|at| route.is_some() && arrivals[at].route == route) else { continue };
        let lap: Vec<_> = senders().take(length + 1).collect();
        let progressed = progressed.get_or_insert_with(|| progress(case.facts));
        if lap.iter().any(|&at| progressed[at]) {
            continue;
        }
        let Arrival { laps, first_lap, .. } = arrivals[lap[length]];
        let laps = laps + 1;
        (arrivals[to].laps, arrivals[to].first_lap) = (laps, first_lap);
        if laps < case.settings.cycles_for(case.workflow(), Subject::Named(agents.name(from))) {
            continue;
        }

        let mut names: Vec<_> = lap.iter().map(|&at| agents.name(at)).collect();
        names.sort_unstable();
        names.dedup();
        let list = names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        first_depth = first_depth.or(Some(arrivals[to].depth));
        let (place, most) = reported.entry(names).or_insert_with(|| {
            findings.push(case.finding(
                FindingKind::Loop,
                format_args!("cycle:{list}"),
                agents.invocations[from].head,
                String::new(),
            ));
            (findings.len() - 1, 0)
        });
        if laps > *most {
            *most = laps;
            let finding = &mut findings[*place];
            let (sender, receiver) = (agents.name(from), agents.name(to));
            finding.message = format!(
                "{sender} passed the same work to {receiver} {laps} times in a cycle ({list}) with no progress."
            );
            finding.cost_usd = arrivals[to].cost.map(|cost| cost - arrivals[first_lap].cost.unwrap_or_default());
            finding.time_ms = Some(agents.invocations[to].end - agents.invocations[first_lap].start);
        }
    }
    first_depth
}

/// A hash of what was passed on. Agents that merely follow each other, with nothing recorded of
/// what they were given, may as well be working through a list.
fn work(facts: &Facts, pass: &Pass) -> Option<u64> {
    let head = |invocation: Option<usize>| invocation.map(|at| &facts.tree.spans[facts.agents.invocations[at].head]);
    let (sender, receiver, via) = (head(pass.from)?, head(pass.to)?, pass.via.map(|via| &facts.tree.spans[via]));
    // A transfer tool passes on the conversation, which grows whether or not anything is achieved.
    let conversation = pass.hop.kind == HopKind::Handoff && via.is_some_and(|via| via.tool.is_some());
    let payload = via.and_then(|via| via.input);
    let given = if conversation { sender.output } else { payload.or(receiver.input).or(sender.output) };
    let [payload, given] = [payload, given].map(|body| body.map_or(0, |body| body.hash));
    // In a shared conversation the user's request stays the same while the work moves on.
    let prompt = first_call(&facts.tree, &facts.agents, pass.to?).map(|call| &facts.tree.spans[call]);
    let standing = prompt.filter(|call| call.hints.contains(Hints::EARLIER_TASK)).and_then(|call| call.task.as_ref());
    let goal =
        pass.hop.goal.as_ref().filter(|goal| Some(*goal) != standing).map_or(0, |goal| stable_hash(goal.as_str()));
    (pass.hop.kind == HopKind::Handoff || given != 0 || goal != 0).then(|| mix([payload, given, goal]))
}

/// For each invocation, whether it used a tool in a way, or with a result, that the run had not seen.
fn progress(facts: &Facts) -> Vec<bool> {
    let Facts { tree, agents, .. } = facts;
    let mut progressed = vec![false; agents.invocations.len()];
    let mut seen = HashSet::new();
    for at in tools::real(&facts.tools) {
        let span = &tree.spans[at];
        let is_new =
            span.input.is_none_or(|input| seen.insert((tree.tool_name(at), input.hash, span.output.map(|it| it.hash))));
        if let Some(invocation) = agents.of[at] {
            progressed[invocation] |= is_new;
        }
    }
    progressed
}
