//! Where the time went: each span's self time, and the critical path.

use std::cmp::Reverse;

use hopscope_model::{Nanos, SpanKind, TimeSplit, Timestamp};

use crate::tree::Node;
use crate::tree::shape::{children, extent};

/// A stretch of the critical path that is one span's own time.
pub(crate) struct Stretch {
    pub start: Timestamp,
    pub end: Timestamp,
    pub span: usize,
}

pub(crate) struct Timing {
    pub self_time: Vec<Nanos>,
    pub critical: Vec<bool>,
    /// In order of time.
    pub path: Vec<Stretch>,
    pub split: TimeSplit,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Model,
    Tool,
    Coordination,
    Other,
}

/// `is_pause` says which spans wait for a person, which is no work of the system's.
pub(crate) fn measure(nodes: &[Node], is_pause: impl Fn(usize) -> bool) -> Timing {
    let self_time: Vec<_> = (0..nodes.len()).map(|at| uncovered(nodes, at, children(nodes, Some(at)))).collect();
    let (path, critical) = critical_path(nodes);
    let activities = activities(nodes, is_pause);
    let time_in = |activity| {
        let stretches = path.iter().filter(|stretch| activities[stretch.span] == activity);
        stretches.fold(Nanos::ZERO, |sum, stretch| sum + (stretch.end - stretch.start))
    };
    let (start, end) = extent(nodes);
    let [model_ms, tool_ms, coordination_ms] = [Activity::Model, Activity::Tool, Activity::Coordination].map(time_in);
    let split = TimeSplit {
        wall_ms: end - start,
        summed_ms: self_time.iter().fold(Nanos::ZERO, |sum, &time| sum + time),
        model_ms,
        tool_ms,
        coordination_ms,
        other_ms: end - start - model_ms - tool_ms - coordination_ms,
    };
    Timing { self_time, critical, path, split }
}

fn uncovered(nodes: &[Node], at: usize, inner: impl Iterator<Item = usize>) -> Nanos {
    time_outside((nodes[at].start, nodes[at].end), inner.map(|child| (nodes[child].start, nodes[child].end)))
}

/// The part of `whole` that none of `parts`, which are in order of start, covers.
pub(crate) fn time_outside(
    whole: (Timestamp, Timestamp),
    parts: impl Iterator<Item = (Timestamp, Timestamp)>,
) -> Nanos {
    let (mut cursor, end) = whole;
    let mut outside = Nanos::ZERO;
    for part in parts {
        outside += part.0.clamp(cursor, end) - cursor;
        cursor = part.1.clamp(cursor, end);
    }
    outside + (end - cursor)
}

/// Walks back from the end, each time into the child that finished last before the cursor:
///
/// ```text
/// parent  |--------------------------|
/// a         |=====|
/// b                 |-----|              b ran beside c, and was not waited for
/// c                 |============|
/// ```
fn critical_path(nodes: &[Node]) -> (Vec<Stretch>, Vec<bool>) {
    // Work passed to a queue outlives the span that sent it, and the run waits for it all the same.
    let mut reach: Vec<_> = nodes.iter().map(|node| node.end).collect();
    for (at, node) in nodes.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            reach[parent] = reach[parent].max(reach[at]);
        }
    }
    let mut path = Vec::with_capacity(2 * nodes.len());
    let mut critical = vec![false; nodes.len()];
    let mut latest_first = Vec::new();
    let mut pending = vec![(None, extent(nodes))];
    while let Some((parent, (floor, mut cursor))) = pending.pop() {
        let mut own = |start, end| path.extend(parent.filter(|_| start < end).map(|span| Stretch { start, end, span }));
        latest_first.clear();
        latest_first.extend(children(nodes, parent));
        latest_first.sort_unstable_by_key(|&child| (Reverse(reach[child]), child));
        for &child in &latest_first {
            // A span is often closed just after its successor has begun.
            let overrun = Nanos((reach[child] - nodes[child].start).0 / 10);
            let (start, end) = (nodes[child].start.max(floor), reach[child].min(cursor));
            if reach[child] - overrun <= cursor && start <= end {
                own(end, cursor);
                critical[child] = true;
                pending.push((Some(child), (start, end)));
                cursor = start;
            }
        }
        own(floor, cursor);
    }
    path.sort_unstable_by_key(|stretch| stretch.start);
    (path, critical)
}

/// Plumbing inside a call or a tool is part of it. Time around work, and not in it, is coordination.
fn activities(nodes: &[Node], is_pause: impl Fn(usize) -> bool) -> Vec<Activity> {
    let mut holds_agent = vec![false; nodes.len()];
    let mut holds_work = vec![false; nodes.len()];
    for (at, node) in nodes.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            holds_agent[parent] |= holds_agent[at] || node.kind == SpanKind::Agent;
            holds_work[parent] |= holds_work[at] || node.kind != SpanKind::Step;
        }
    }
    let mut activities: Vec<Activity> = Vec::with_capacity(nodes.len());
    for (at, node) in nodes.iter().enumerate() {
        activities.push(match (node.kind, node.parent.map(|parent| activities[parent])) {
            _ if is_pause(at) && !holds_work[at] => Activity::Other,
            (SpanKind::Llm | SpanKind::Embedding, _) => Activity::Model,
            (SpanKind::Handoff, _) => Activity::Coordination,
            _ if holds_agent[at] => Activity::Coordination,
            (SpanKind::Tool | SpanKind::Retriever, _) => Activity::Tool,
            (SpanKind::Step, Some(outer @ (Activity::Model | Activity::Tool))) => outer,
            (SpanKind::Step | SpanKind::Agent | SpanKind::Workflow, _) if holds_work[at] => Activity::Coordination,
            _ => Activity::Other,
        });
    }
    activities
}
