//! Totals for each agent, over all its invocations.

use hopscope_model::{AgentTotals, Nanos, SpanKind, Spend, Timestamp};

use crate::failure::Retries;
use crate::timing::{Timing, time_outside};
use crate::{Facts, tools};

pub(super) fn totals(facts: &Facts, timing: &Timing, retries: &Retries) -> Vec<AgentTotals> {
    let Facts { tree, agents, .. } = facts;
    let blank = |name: &hopscope_model::Text| AgentTotals {
        name: name.clone(),
        invocations: 0,
        errors: 0,
        retries: 0,
        tool_calls: 0,
        own: Spend::default(),
        inclusive: Spend::default(),
        duration_ms: Nanos::ZERO,
        own_duration_ms: Nanos::ZERO,
        critical_ms: Nanos::ZERO,
    };
    let mut totals: Vec<_> = agents.names.iter().map(|name| (Timestamp(i64::MAX), blank(name))).collect();
    let mut nested: Vec<_> = agents.invocations.iter().filter_map(|it| Some((it.parent?, it.start, it.end))).collect();
    nested.sort_unstable();
    let mut nested = nested.chunk_by(|a, b| a.0 == b.0).peekable();

    for (at, (invocation, spend)) in agents.invocations.iter().zip(&facts.spend).enumerate() {
        let (first_start, total) = &mut totals[invocation.agent];
        *first_start = invocation.start.min(*first_start);
        total.invocations += 1;
        total.errors += u64::from(invocation.failed);
        total.own += spend.own;
        if invocation.outermost {
            total.inclusive += spend.inclusive;
            total.duration_ms += invocation.end - invocation.start;
        }
        let inner = nested.next_if(|inner| inner[0].0 == at).unwrap_or_default();
        total.own_duration_ms += time_outside((invocation.start, invocation.end), inner.iter().map(|it| (it.1, it.2)));
    }

    let mut charge = |span: usize, add: &dyn Fn(&mut AgentTotals)| {
        if let Some(invocation) = agents.of[span] {
            add(&mut totals[agents.invocations[invocation].agent].1);
        }
    };
    tools::real(&facts.tools).for_each(|at| charge(at, &|total| total.tool_calls += 1));
    timing.path.iter().for_each(|it| charge(it.span, &|total| total.critical_ms += it.end - it.start));
    // A step that is retried around a call that is retried is one retry; a request below a call is its own.
    let is_request = |at: usize| tree.nodes[at].kind != SpanKind::Step || tree.nodes[at].after == at + 1;
    retries.keys().filter(|&&at| is_request(at)).for_each(|&at| charge(at, &|total| total.retries += 1));

    totals.sort_by_key(|&(first_start, _)| first_start);
    totals.into_iter().map(|(_, total)| total).collect()
}
