//! `loop`: the same request to a tool, agent, retriever or model and no new result, again and again.

use std::iter::successors;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use hopscope_model::{Finding, FindingKind, Hints, Money, SpanId, SpanKind, Text, Timestamp, add_known, stable_hash};

use super::{Case, who};
use crate::Facts;
use crate::calls::{counted, usage};
use crate::links::mix;
use crate::settings::Subject;
use crate::tree::Tree;

/// A repeat that follows a little other new work counts half. More than this much starts afresh, and so
/// does any result that was never seen before: a `sleep` between polls that progress is no loop.
const A_LITTLE_WORK: u32 = 2;
/// How many spans back a retriever's or model's input is looked for, and how far up the tool around it.
const NEARBY: usize = 8;

/// An invocation, or for spans outside any, the missing span that they hang from.
type Scope = (Option<usize>, Option<SpanId>);

/// A call of a tool, retriever or model, or a delegation with no tool between.
struct Action<'a> {
    scope: Scope,
    /// The tool or retriever that made this call of a retriever or model. Each time that it runs is looked at alone.
    within: Option<usize>,
    kind: SpanKind,
    end: Timestamp,
    span: usize,
    name: &'a Text,
    /// A hash of the name and arguments, if these were recorded.
    request: Option<u64>,
}

/// The latest calls with one request, since it last gave a new result.
struct Streak {
    first: usize,
    last: usize,
    calls: u32,
    halves: u32,
    /// How many new things the scope had done by the last call.
    work_seen: u32,
    /// Its index among the loops, once it is one.
    reported: Option<usize>,
}

struct Loop<'a> {
    action: &'a Action<'a>,
    request: u64,
    first: usize,
    last: usize,
    calls: u32,
}

pub(super) fn detect(case: &Case, findings: &mut Vec<Finding>) {
    let (facts, tree) = (case.facts, &case.facts.tree);
    let mut actions = tools_and_delegations(facts);
    let model_repeats = input_recurs(tree, SpanKind::Llm);
    if !(model_repeats || request_recurs(&actions) || input_recurs(tree, SpanKind::Retriever)) {
        return;
    }
    actions.extend(retrievals(facts));
    if model_repeats {
        actions.extend(model_calls(facts));
    }
    // Spans arrive as they end, so in this order a later one cannot come between two repeats.
    actions.sort_unstable_by_key(|action| (action.scope, action.within, action.end, action.span));
    let mut loops = Vec::new();
    for scope in actions.chunk_by(|a, b| (a.scope, a.within) == (b.scope, b.within)) {
        // A model words its answer anew while its tools go round in circles, so that is no progress.
        find_loops(case, scope.iter().filter(|action| action.kind != SpanKind::Llm), &mut loops);
        for in_a_row in scope.chunk_by(|a, b| a.request == b.request) {
            if in_a_row.len() > 1 && in_a_row[0].kind == SpanKind::Llm {
                find_loops(case, in_a_row.iter(), &mut loops);
            }
        }
    }
    if !loops.is_empty() {
        loops.sort_by_key(|it| (it.action.end, it.action.span));
        report(case, &loops, findings);
    }
}

fn request_recurs(actions: &[Action]) -> bool {
    let mut requests: Vec<_> = actions.iter().filter_map(|action| action.request).collect();
    requests.sort_unstable();
    requests.windows(2).any(|pair| pair[0] == pair[1])
}

/// Whether a span of this kind has the input of one that ended shortly before. Every run is asked, so it allocates nothing.
fn input_recurs(tree: &Tree, kind: SpanKind) -> bool {
    let of_kind = tree.nodes.iter().zip(&tree.spans).filter(|(node, _)| node.kind == kind);
    let mut recent = [None; NEARBY];
    for (count, (node, input)) in of_kind.filter_map(|(node, span)| Some((node, span.input?.hash))).enumerate() {
        if recent.iter().flatten().any(|&(earlier, end)| earlier == input && end <= node.start) {
            return true;
        }
        recent[count % NEARBY] = Some((input, node.end));
    }
    false
}

fn scope(facts: &Facts, invocation: Option<usize>, span: usize) -> Scope {
    (invocation, facts.tree.missing_ancestor(span).filter(|_| invocation.is_none()))
}

impl<'a> Action<'a> {
    fn new(facts: &Facts, span: usize, invocation: Option<usize>, name: &'a Text) -> Self {
        let (node, input) = (&facts.tree.nodes[span], facts.tree.spans[span].input);
        let request = input.map(|input| mix([stable_hash(name.as_str()), input.hash, input.bytes.min(1)]));
        Self {
            scope: scope(facts, invocation, span),
            within: None,
            kind: node.kind,
            end: node.end,
            span,
            name,
            request,
        }
    }

    /// For a call that a tool or retriever may have made.
    fn inner(facts: &Facts, span: usize, name: &'a Text) -> Self {
        let Facts { tree, agents, .. } = facts;
        let within = successors(tree.nodes[span].parent, |&at| tree.nodes[at].parent)
            .take(NEARBY)
            .take_while(|&at| agents.of[at] == agents.of[span])
            .find(|&at| matches!(tree.nodes[at].kind, SpanKind::Tool | SpanKind::Retriever));
        Self { within, ..Self::new(facts, span, agents.of[span], name) }
    }
}

fn tools_and_delegations(facts: &Facts) -> Vec<Action<'_>> {
    let Facts { tree, agents, .. } = facts;
    let tools = facts.tools.iter().map(|it| Action::new(facts, it.span, agents.of[it.span], tree.tool_name(it.span)));
    let direct = agents.invocations.iter().filter(|it| it.parent.is_some() && it.via.is_none());
    tools.chain(direct.map(|it| Action::new(facts, it.head, it.parent, &agents.names[it.agent]))).collect()
}

fn retrievals(facts: &Facts) -> impl Iterator<Item = Action<'_>> {
    let tree = &facts.tree;
    let recorded =
        (0..tree.len()).filter(|&at| tree.nodes[at].kind == SpanKind::Retriever && tree.spans[at].input.is_some());
    recorded.map(|at| Action::inner(facts, at, &tree.spans[at].name))
}

/// Their requests include the answer, since sampling one prompt many times is no loop.
fn model_calls(facts: &Facts) -> impl Iterator<Item = Action<'_>> {
    let tree = &facts.tree;
    counted(&facts.calls).map(|entry| entry.span).filter(|&at| tree.nodes[at].kind == SpanKind::Llm).map(|at| {
        let span = &tree.spans[at];
        let model = span.call.as_ref().and_then(|call| call.model.as_ref());
        let action = Action::inner(facts, at, model.unwrap_or(&span.name));
        // A history that grows looks the same each time if its sender cuts it short, but its tokens do not.
        let tokens = usage(tree, at).input_tokens.unwrap_or(0);
        let answer = span.output.filter(|_| !tree.has(at, Hints::TRUNCATED));
        let request = action.request.zip(answer).map(|(prompt, answer)| mix([prompt, tokens, answer.hash]));
        Action { request, ..action }
    })
}

fn find_loops<'a>(case: &Case, actions: impl Iterator<Item = &'a Action<'a>>, loops: &mut Vec<Loop<'a>>) {
    let tree = &case.facts.tree;
    let mut streaks: HashMap<u64, Streak> = HashMap::new();
    let mut outcomes = HashSet::new();
    let mut results = HashSet::new();
    let mut work = 0;
    for action in actions {
        let (at, span) = (action.span, &tree.spans[action.span]);
        let Some(request) = action.request else {
            work += 1;
            continue;
        };
        // Errors differ in their request ids and times, and are no more of a result for that.
        let result = span.error.is_none().then(|| span.output.map(|output| output.hash));
        let mut is_new = outcomes.insert((request, result));
        let learns = result.flatten().is_some_and(|hash| results.insert((action.name, hash)));
        // After other work, though, another error is news: fewer tests may be failing.
        is_new |= streaks.get(&request).is_some_and(|streak| {
            work > streak.work_seen && tree.spans[streak.last].error != span.error && span.error.is_some()
        });
        work += if learns { A_LITTLE_WORK + 1 } else { u32::from(is_new) };
        let ongoing = streaks.get_mut(&request).filter(|streak| !is_new && work - streak.work_seen <= A_LITTLE_WORK);
        let Some(streak) = ongoing else {
            streaks
                .insert(request, Streak { first: at, last: at, calls: 1, halves: 2, work_seen: work, reported: None });
            continue;
        };
        // A call made before the last had answered is fan-out.
        if tree.nodes[at].start < tree.nodes[streak.last].end {
            continue;
        }
        streak.halves += if work == streak.work_seen { 2 } else { 1 };
        (streak.last, streak.calls, streak.work_seen) = (at, streak.calls + 1, work);
        let agent = action.scope.0.map_or_else(|| case.agent_at(at), |it| Subject::Named(case.facts.agents.name(it)));
        let limit = match action.kind {
            // A few equal answers may be a vote.
            SpanKind::Llm => case.settings.repeats_for(case.workflow(), agent, Subject::None).saturating_mul(2),
            _ => case.settings.repeats_for(case.workflow(), agent, Subject::Named(action.name)),
        };
        if streak.halves / 2 >= limit {
            let place = *streak.reported.get_or_insert_with(|| {
                loops.push(Loop { action, request, first: streak.first, last: at, calls: 0 });
                loops.len() - 1
            });
            (loops[place].last, loops[place].calls) = (at, streak.calls);
        }
    }
}

fn report(case: &Case, loops: &[Loop], findings: &mut Vec<Finding>) {
    let Facts { tree, agents, .. } = case.facts;
    let spending = Spending::new(case.facts);
    let mut reported = HashSet::new();
    let mut requests = HashSet::new();
    for &Loop { action, request, first, last, calls } in loops {
        let agent = action.scope.0.map(|invocation| agents.name(invocation));
        if !reported.insert((request, agent)) {
            continue;
        }
        // The agent may be unknown when the loop is first seen, so only a second agent's name is in a key.
        let key = match requests.insert(request) {
            true => format!("{request:016x}"),
            false => format!("{request:016x}:{}", who(agent)),
        };
        let what = match action.kind {
            SpanKind::Tool => "arguments",
            SpanKind::Retriever => "query",
            SpanKind::Llm => "prompt",
            _ => "input",
        };
        let outcome = match &tree.spans[last] {
            span if span.error.is_some() => ", and it kept failing",
            span if span.output.is_some() => " and got no new result",
            _ => "",
        };
        let message = format!("{} called {} {calls} times with the same {what}{outcome}.", who(agent), action.name);
        let wasted = (tree.nodes[first].end, tree.nodes[last].end);
        findings.push(Finding {
            agent: agent.cloned(),
            cost_usd: spending.between(action.scope, wasted),
            time_ms: Some(wasted.1 - wasted.0),
            ..case.finding(FindingKind::Loop, key, action.span, message)
        });
    }
}

/// The priced calls by scope and start, each with the cost of all up to and including it.
struct Spending(Vec<((Scope, Timestamp), Money)>);

impl Spending {
    fn new(facts: &Facts) -> Self {
        let Facts { tree, agents, .. } = facts;
        let own = counted(&facts.calls).filter_map(|entry| {
            Some(((scope(facts, agents.of[entry.span], entry.span), tree.nodes[entry.span].start), entry.cost()?))
        });
        let nested = agents
            .invocations
            .iter()
            .zip(&facts.spend)
            .filter_map(|(it, spend)| Some((((Some(it.parent?), None), it.start), spend.inclusive.cost_usd?)));
        let mut calls: Vec<_> = own.chain(nested).collect();
        calls.sort_unstable();
        let mut total = Money::default();
        for (_, cost) in &mut calls {
            total += *cost;
            *cost = total;
        }
        Self(calls)
    }

    fn between(&self, scope: Scope, (start, end): (Timestamp, Timestamp)) -> Option<Money> {
        let [first, after] = [start, end].map(|time| self.0.partition_point(|call| call.0 < (scope, time)));
        let up_to = |count: usize| self.0[..count].last().map(|call| call.1);
        add_known(up_to(after), up_to(first), |all, before| all - before).filter(|_| first < after)
    }
}
