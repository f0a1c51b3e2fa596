//! `budget`: dollars, tokens or hops beyond a limit of the run or of an agent.

use foldhash::{HashSet, HashSetExt};
use hopscope_model::{Budget, Finding, FindingKind, Money, SpanKind, add_known};

use super::Case;
use crate::Facts;
use crate::calls::{Entry, counted, usage};
use crate::hops::Pass;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Unit {
    Usd,
    Tokens,
    Hops,
}

const UNITS: [Unit; 3] = [Unit::Usd, Unit::Tokens, Unit::Hops];

/// An amount of each unit, dollars in billionths.
type Amounts = [u64; 3];

impl Unit {
    fn limit(self, budget: Budget) -> Option<u64> {
        match self {
            Self::Usd => budget.usd.map(billionths),
            Self::Tokens => budget.tokens,
            Self::Hops => budget.hops,
        }
    }

    fn name(self) -> &'static str {
        ["usd", "tokens", "hops"][self as usize]
    }
}

fn billionths(money: Money) -> u64 {
    money.0.max(0).unsigned_abs()
}

/// Every limit holds, so the tightest decides.
fn tightest(a: Budget, b: Budget) -> Budget {
    Budget {
        usd: add_known(a.usd, b.usd, Ord::min),
        tokens: add_known(a.tokens, b.tokens, Ord::min),
        hops: add_known(a.hops, b.hops, Ord::min),
    }
}

/// Whether a span's own budget is the run's.
fn heads_the_run(facts: &Facts, at: usize) -> bool {
    let outside_agents = facts.agents.of[at].is_none();
    facts.tree.spans[at].parent.is_none()
        || (outside_agents && facts.tree.nodes[at].kind == SpanKind::Workflow)
        || (outside_agents && facts.tree.nodes[at].parent.is_none() && facts.root.covers(&facts.tree, at))
}

pub(crate) fn run_budget(case: &Case) -> Budget {
    case.facts.tree.extras().fold(case.settings.budget_for(case.workflow()), |budget, (at, extras)| {
        let own = if heads_the_run(case.facts, at) { extras.budget } else { Budget::default() };
        tightest(budget, tightest(own, extras.run_budget))
    })
}

pub(super) fn detect(case: &Case, findings: &mut Vec<Finding>) {
    check_run(case, findings);
    check_agents(case, findings);
}

/// What is certain to have been spent, as amounts with the span that spent each.
fn outlays<'a>(case: &'a Case) -> impl Iterator<Item = (usize, Option<usize>, Amounts)> + 'a {
    let Facts { tree, agents, calls, passes, .. } = case.facts;
    let call = |entry: &Entry| {
        let amounts = [entry.cost().map_or(0, billionths), usage(tree, entry.span).total().unwrap_or(0), 0];
        (entry.span, agents.of[entry.span], amounts)
    };
    // Until the tree is whole, the hops of a fan-in may turn out to be one delegation.
    let mut previous = None;
    let certain = move |pass: &&Pass| {
        let placed = pass.to.is_none_or(|to| case.is_placed(agents.invocations[to].head));
        previous.replace(pass.to) != Some(pass.to) || placed
    };
    let hop = |pass: &Pass| Some((pass.to.map(|to| agents.invocations[to].head).or(pass.via)?, pass.from, [0, 0, 1]));
    let calls = counted(calls).filter(|entry| case.settled || !entry.provisional).map(call);
    calls.chain(passes.iter().filter(certain).filter_map(hop))
}

fn add(sum: &mut Amounts, amounts: Amounts) {
    sum.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum = sum.saturating_add(amount));
}

fn check_run(case: &Case, findings: &mut Vec<Finding>) {
    let budget = run_budget(case);
    if budget == Budget::default() {
        return;
    }
    let Facts { tree, stated, .. } = case.facts;
    let mut totals = Amounts::default();
    outlays(case).for_each(|(.., amounts)| add(&mut totals, amounts));
    let totals = [stated.cost.map_or(totals[0], billionths), stated.tokens.unwrap_or(totals[1]), totals[2]];
    for unit in UNITS {
        let Some(limit) = unit.limit(budget).filter(|&limit| totals[unit as usize] > limit) else { continue };
        let mut outlays: Vec<_> = outlays(case).collect();
        outlays
            .sort_by_key(|&(span, ..)| if unit == Unit::Hops { tree.nodes[span].start } else { tree.nodes[span].end });
        let mut spent = Amounts::default();
        let crossing = outlays.iter().find(|&&(.., amounts)| {
            add(&mut spent, amounts);
            spent[unit as usize] > limit
        });
        let span = crossing.map_or(0, |&(span, ..)| span);
        let mut finding = overspent(case, None, span, unit, limit, totals[unit as usize]);
        let since = Money(i64::try_from(totals[0].saturating_sub(spent[0])).unwrap_or(i64::MAX));
        finding.cost_usd = finding.cost_usd.or(Some(since).filter(|cost| crossing.is_some() && cost.0 > 0));
        findings.push(finding);
    }
}

fn check_agents(case: &Case, findings: &mut Vec<Finding>) {
    let Facts { tree, agents, .. } = case.facts;
    let mut stated = Vec::new();
    for (at, extras) in tree.extras() {
        let is_agent = tree.nodes[at].kind == SpanKind::Agent && !heads_the_run(case.facts, at);
        let budget = tightest(extras.agent_budget, if is_agent { extras.budget } else { Budget::default() });
        stated.extend(agents.of[at].filter(|_| budget != Budget::default()).map(|invocation| (invocation, budget)));
    }
    if stated.is_empty() && case.settings.agents.is_empty() {
        return;
    }

    let mut by_invocation = vec![Amounts::default(); agents.invocations.len()];
    for (_, invocation, amounts) in outlays(case) {
        invocation.into_iter().for_each(|invocation| add(&mut by_invocation[invocation], amounts));
    }
    // For each agent, its total and its first invocation.
    let mut by_agent = vec![(Amounts::default(), 0); agents.names.len()];
    for (at, invocation) in agents.invocations.iter().enumerate().rev() {
        let amounts = by_invocation[at];
        invocation.parent.into_iter().for_each(|parent| add(&mut by_invocation[parent], amounts));
        if invocation.outermost {
            add(&mut by_agent[invocation.agent].0, amounts);
            by_agent[invocation.agent].1 = at;
        }
    }

    let stated = stated.into_iter().map(|(invocation, budget)| (invocation, budget, by_invocation[invocation]));
    let configured =
        agents.names.iter().zip(by_agent).filter_map(|(name, (amounts, first))| {
            Some((first, case.settings.agents.get(name.as_str())?.budget, amounts))
        });
    let mut reported = HashSet::new();
    for (at, budget, amounts) in stated.chain(configured) {
        let invocation = &agents.invocations[at];
        for unit in UNITS {
            let limit = unit.limit(budget).filter(|&limit| amounts[unit as usize] > limit);
            if let Some(limit) = limit.filter(|_| reported.insert((invocation.agent, unit))) {
                findings.push(overspent(
                    case,
                    Some(agents.name(at)),
                    invocation.head,
                    unit,
                    limit,
                    amounts[unit as usize],
                ));
            }
        }
    }
}

fn overspent(case: &Case, agent: Option<&str>, span: usize, unit: Unit, limit: u64, spent: u64) -> Finding {
    let money = |billionths: u64| Money(i64::try_from(billionths).unwrap_or(i64::MAX));
    let who = agent.unwrap_or("The run");
    let message = match unit {
        Unit::Usd => format!("{who} spent {}, over its budget of {}.", money(spent), money(limit)),
        Unit::Tokens => format!("{who} used {spent} tokens, over its budget of {limit}."),
        Unit::Hops => format!("{who} took {spent} hops, over its budget of {limit}."),
    };
    let key = agent.map_or_else(|| unit.name().into(), |agent| format!("{}:{agent}", unit.name()));
    Finding {
        cost_usd: (unit == Unit::Usd).then(|| money(spent - limit)),
        ..case.finding(FindingKind::Budget, key, span, message)
    }
}
