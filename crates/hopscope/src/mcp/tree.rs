//! As much of a tree as there is room for: first what failed, was found or cost most, then from the top down.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashSet;
use hopscope_model::{Run, SpanId, SpanKind, SpanView};

use super::page::{Page, clipped, name};
use crate::wording::{count, counted, or_unknown, subject};

/// Of each sort of span that is shown wherever it is.
const MAX_NOTABLE: usize = 5;
/// Shown with each of those, however deep the tree.
const NEAREST_ANCESTORS: usize = 3;
const DEEPEST_INDENT: usize = 10;
const ERROR_BYTES: usize = 100;
/// For a line's indent and its count of hidden spans, which depend on the other lines.
const LINE_ALLOWANCE: usize = 2 * DEEPEST_INDENT + 20;
const FOOTER_ALLOWANCE: usize = 300;

/// `spans` are in depth-first order.
pub fn write(page: &mut Page, run: &Run, spans: &[SpanView]) {
    let parents = parents(spans);
    let (mut shown, mut room) = (BTreeSet::new(), page.room().saturating_sub(FOOTER_ALLOWANCE));
    for at in by_importance(run, spans, &parents) {
        if !shown.contains(&at) {
            let Some(left) = room.checked_sub(describe(&spans[at]).len() + LINE_ALLOWANCE) else { break };
            shown.insert(at);
            room = left;
        }
    }

    // For each span, the nearest that is shown at or above it.
    let mut holders: Vec<Option<usize>> = Vec::with_capacity(spans.len());
    let (mut indents, mut hidden) = (vec![0; spans.len()], vec![0; spans.len()]);
    for (at, parent) in parents.iter().enumerate() {
        let (above, is_shown) = (parent.and_then(|parent| holders[parent]), shown.contains(&at));
        holders.push(if is_shown { Some(at) } else { above });
        match above {
            Some(above) if is_shown => indents[at] = DEEPEST_INDENT.min(indents[above] + 1),
            Some(above) => hidden[above] += 1,
            None => {}
        }
    }
    let lines = shown.iter().map(|&at| {
        let more = if hidden[at] > 0 { format!(" [+{} below]", hidden[at]) } else { String::new() };
        format!("{}{}{more}", "  ".repeat(indents[at]), describe(&spans[at]))
    });
    page.section("Tree: span id, kind, name, +start, duration, cost with all below", usize::MAX, lines);
    if shown.len() < spans.len() {
        let (some, all) = (count(shown.len() as u64), counted(spans.len() as u64, "span"));
        page.line(&format!("This is {some} of {all}. For more, call read_run with `below`, or run_sql on `spans`."));
    }
}

fn parents(spans: &[SpanView]) -> Vec<Option<usize>> {
    let mut above: Vec<usize> = Vec::new();
    let parent = |(at, span): (usize, &SpanView)| {
        while above.pop_if(|outer| spans[*outer].depth >= span.depth).is_some() {}
        let parent = above.last().copied();
        above.push(at);
        parent
    };
    spans.iter().enumerate().map(parent).collect()
}

/// May name a span twice.
fn by_importance(run: &Run, spans: &[SpanView], parents: &[Option<usize>]) -> Vec<usize> {
    let all = || 0..spans.len();
    let found: HashSet<SpanId> = run.findings.iter().take(MAX_NOTABLE).map(|finding| finding.span_id).collect();
    let cause = all().filter(|&at| run.failure.as_ref().is_some_and(|failure| failure.span_id == spans[at].span_id));
    let call_cost = |at: usize| spans[at].call.as_ref().and_then(|call| call.cost_usd);
    let mut dearest: Vec<usize> = all().filter(|&at| call_cost(at).is_some()).collect();
    dearest.sort_by_key(|&at| Reverse(call_cost(at)));
    let notable = (all().take(1).chain(cause))
        .chain(all().filter(|&at| found.contains(&spans[at].span_id)))
        .chain(all().filter(|&at| spans[at].error.is_some()).take(MAX_NOTABLE))
        .chain(all().max_by_key(|&at| spans[at].self_ms))
        .chain(dearest.into_iter().take(MAX_NOTABLE));
    let with_ancestors =
        notable.flat_map(|at| std::iter::successors(Some(at), |&at| parents[at]).take(1 + NEAREST_ANCESTORS));

    let mut others: Vec<usize> = all().collect();
    others.sort_by_key(|&at| {
        let span = &spans[at];
        let is_twin = span.kind == SpanKind::Llm && span.call.as_ref().is_some_and(|call| call.counted_at.is_some());
        (span.kind == SpanKind::Step || is_twin, span.depth, Reverse((span.inclusive_cost_usd, span.duration_ms)))
    });
    with_ancestors.chain(others).collect()
}

fn describe(span: &SpanView) -> String {
    let (id, kind, subject) = (span.span_id, span.kind.as_str(), name(subject(span)));
    let mut line = format!("{id} {kind} {subject} +{}, {}", span.start_ms, or_unknown(span.duration_ms));
    line.extend(span.inclusive_cost_usd.map(|cost| format!(", {cost}")));
    line.extend(
        span.call
            .as_ref()
            .filter(|call| call.counted)
            .and_then(|call| call.usage.total())
            .map(|tokens| format!(", {tokens} tokens")),
    );
    line.extend(span.retry_of.map(|_| ", a retry"));
    line.extend(span.error.as_ref().map(|error| format!(", FAILED: {}", clipped(error, ERROR_BYTES))));
    line
}
