//! A run's tree as a waterfall, coloured by agent. Solid bars are on the critical path.

use anstyle::{AnsiColor, Style};
use foldhash::HashSet;
use hopscope_model::{Nanos, Run, SpanId, SpanKind, SpanView};
use unicode_width::UnicodeWidthStr;

use super::*;

const PIPE_WIDTH: usize = 120;
const TIME_WIDTH: usize = 10;
const COST_WIDTH: usize = 10;
/// Deeper spans are drawn at this depth.
const DEEPEST: usize = 12;
const MAX_ROWS: usize = 200;
const AGENT_COLOURS: [AnsiColor; 6] = [
    AnsiColor::Blue,
    AnsiColor::Green,
    AnsiColor::Magenta,
    AnsiColor::Cyan,
    AnsiColor::BrightBlue,
    AnsiColor::BrightMagenta,
];

pub fn print(run: &Run, all: bool) {
    let mut rows = visible(run, all);
    let left_out = if all { 0 } else { rows.len().saturating_sub(MAX_ROWS) };
    rows.truncate(rows.len() - left_out);
    let labels: Vec<String> =
        branches(&rows).into_iter().zip(&rows).map(|(branch, (_, span))| branch + &label(span)).collect();

    let ids = if all { 17 } else { 0 };
    let room = width().unwrap_or(PIPE_WIDTH).saturating_sub(ids + TIME_WIDTH + COST_WIDTH + 2);
    let label_width = labels.iter().map(|label| label.width()).max().unwrap_or(0).min((room * 3 / 5).max(room.min(24)));
    let lines = rows.iter().zip(&labels).map(|((_, span), label)| {
        let agent = run.agents.iter().take(MAX_ROWS).position(|agent| Some(&agent.name) == span.agent.as_ref());
        let colour = agent.map_or(PLAIN, |index| AGENT_COLOURS[index % AGENT_COLOURS.len()].on_default());
        let (text, colour): (Style, Style) = match span.kind {
            _ if span.error.is_some() => (RED, RED),
            SpanKind::Agent => (colour.bold(), colour),
            _ => (PLAIN, colour),
        };
        let id = if all { format!("{DIM}{} {DIM:#}", span.span_id) } else { String::new() };
        let cost = match &span.call {
            Some(call) if call.counted && call.cost_usd.is_none() => "unpriced".into(),
            _ => span.inclusive_cost_usd.map(|cost| cost.to_string()).unwrap_or_default(),
        };
        let (label, time) =
            (fit(label, label_width), or_unknown(span.duration_ms).replace(" min ", "m ").replace(" h ", "h "));
        let bar = bar(span, run.summary.duration_ms, room - label_width);
        format!("{id}{text}{label}{text:#}{time:>TIME_WIDTH$}{cost:>COST_WIDTH$}  {colour}{bar}{colour:#}")
    });
    outln!("{}", lines.collect::<Vec<_>>().join("\n"));
    let hidden = run.spans.len() - rows.len();
    if hidden > 0 {
        let what = if left_out > 0 { "not shown" } else { "folded away" };
        paragraph(DIM, "", &format!("{} {what}; --all shows every span", counted(hidden as u64, "span")));
    }
}

/// The spans to draw, each with its depth among them. A framework's own steps and second reports of a call are noise.
fn visible(run: &Run, all: bool) -> Vec<(usize, &SpanView)> {
    let named: HashSet<SpanId> = run
        .findings
        .iter()
        .map(|finding| finding.span_id)
        .chain(run.failure.as_ref().map(|failure| failure.span_id))
        .collect();
    let has_agents = run.spans.iter().any(|span| span.kind != SpanKind::Step);
    // Steps that only pass a failure up are noise too, but not the one where it began.
    let passed_up: HashSet<SpanId> =
        run.spans.iter().filter_map(|span| span.error.as_ref().and(span.parent_id)).collect();
    let mut above: Vec<u32> = Vec::new();
    let mut rows = Vec::new();
    for span in &run.spans {
        while above.pop_if(|depth| *depth >= span.depth).is_some() {}
        let is_noise = match &span.call {
            Some(call) if call.counted => false,
            Some(call) if span.kind == SpanKind::Llm => call.counted_at.is_some(),
            _ => span.kind == SpanKind::Step && span.decision.is_none() && span.agent.is_some() && has_agents,
        };
        let failed_first = span.error.is_some() && !passed_up.contains(&span.span_id);
        if all || !is_noise || failed_first || span.depth == 0 || named.contains(&span.span_id) {
            rows.push((above.len().min(DEEPEST), span));
            above.push(span.depth);
        }
    }
    rows
}

/// The tree's lines before each row. Read from the bottom, a level's line runs while it has a sibling below.
fn branches(rows: &[(usize, &SpanView)]) -> Vec<String> {
    let mut goes_on = [false; DEEPEST + 1];
    let mut drawn: Vec<String> = Vec::with_capacity(rows.len());
    for &(depth, _) in rows.iter().rev() {
        let piece = |level: usize| match (level == depth, goes_on[level]) {
            (true, true) => "├ ",
            (true, false) => "└ ",
            (false, true) => "│ ",
            (false, false) => "  ",
        };
        drawn.push((1..=depth).map(piece).collect());
        goes_on[depth] = true;
        goes_on[depth + 1..].fill(false);
    }
    drawn.reverse();
    drawn
}

fn label(span: &SpanView) -> String {
    let mut label = subject(span).to_string();
    label.extend((span.kind == SpanKind::Tool).then_some("()"));
    label.extend(span.retry_of.map(|_| " (retry)"));
    label.extend(
        span.call
            .as_ref()
            .filter(|call| span.kind == SpanKind::Llm && call.counted_at.is_some())
            .map(|_| " (counted elsewhere)"),
    );
    label.extend(span.error.as_ref().map(|error| format!(" ✗ {error}")));
    printable(&label)
}

fn bar(span: &SpanView, total: Nanos, width: usize) -> String {
    if width == 0 {
        return String::new();
    }
    let cell = |time: Nanos| (time.0 as f64 / total.0.max(1) as f64 * width as f64).round() as usize;
    let start = cell(span.start_ms).min(width - 1);
    let end = cell(span.start_ms + span.duration_ms.unwrap_or_default()).clamp(start + 1, width);
    " ".repeat(start) + &(if span.critical { "█" } else { "░" }).repeat(end - start)
}
