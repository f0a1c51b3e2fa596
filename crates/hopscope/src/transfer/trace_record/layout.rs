//! Places a record's spans in time. The record's own start and duration win over theirs.

use std::ops::Range;

use hopscope_model::{Nanos, Timestamp};

/// What a span says of itself.
#[derive(Default)]
pub struct Timing {
    pub parent: Option<usize>,
    pub start: Option<Timestamp>,
    pub duration: Nanos,
}

/// The time of each span, given what the record says of the run. `None` if nothing says when it began.
pub fn place(
    spans: &[Timing],
    root: usize,
    start: Option<Timestamp>,
    duration: Option<Nanos>,
) -> Option<Vec<Range<Timestamp>>> {
    let earliest = spans.iter().filter_map(|span| span.start).min();
    let start = start.or(earliest)?;
    // Spans that begin outside the run were timed by another clock, and keep only their distances.
    let is_inside =
        |time: &Timestamp| (start - Nanos::seconds(1)..=start + duration.unwrap_or_default()).contains(time);
    let shift = earliest.filter(|time| !is_inside(time)).map_or(Nanos::ZERO, |earliest| start - earliest);
    let mut starts: Vec<Option<Timestamp>> = spans.iter().map(|span| Some(span.start? + shift)).collect();
    starts[root] = Some(start);

    let mut children = vec![Vec::new(); spans.len()];
    for (at, span) in spans.iter().enumerate().filter(|(at, _)| *at != root) {
        children[span.parent.unwrap_or(root)].push(at);
    }
    let length = |at: usize| duration.filter(|_| at == root).unwrap_or(spans[at].duration);
    let mut unvisited = vec![root];
    while let Some(parent) = unvisited.pop() {
        // Children with no start take turns if there is time for that, and otherwise ran side by side.
        let untimed: Vec<usize> = children[parent].iter().copied().filter(|&at| starts[at].is_none()).collect();
        let take_turns = untimed.iter().fold(Nanos::ZERO, |sum, &at| sum + length(at)) <= length(parent);
        let mut next = starts[parent].unwrap_or(start);
        for at in untimed {
            starts[at] = Some(next);
            next = if take_turns { next + length(at) } else { next };
        }
        unvisited.extend(&children[parent]);
    }

    let stated = |at: usize| starts[at].unwrap_or(start);
    let latest_end = (0..spans.len()).map(|at| stated(at) + length(at)).max().unwrap_or(start);
    let end = duration.map_or(latest_end, |duration| start + duration);
    let within_run = |at: usize| {
        let from = stated(at).min(end - length(at)).max(start);
        if at == root { start..end } else { from..end.min(from + length(at)) }
    };
    Some((0..spans.len()).map(within_run).collect())
}
