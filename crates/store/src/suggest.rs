//! Answers that are read from a few runs' summaries: suggestions and conversations.

use hopscope_model::filter::{Term, Test};
use hopscope_model::{Filter, RunStatus, RunSummary, Text};

use crate::ThreadSummary;

/// Values that have no rollup are suggested from this many of the newest runs.
pub(crate) const RECENT_RUNS: usize = 2_000;

/// The distinct values that begin with `prefix` in either case, in order.
pub(crate) fn suggestions(values: impl IntoIterator<Item = Text>, prefix: &str, limit: usize) -> Vec<Text> {
    let prefix = prefix.to_lowercase();
    let mut values: Vec<_> = values.into_iter().filter(|value| value.to_lowercase().starts_with(&prefix)).collect();
    values.sort_unstable();
    values.dedup();
    values.truncate(limit);
    values
}

/// The runs that count in the totals of a conversation that `filter` found.
pub(crate) fn same_classes(filter: &Filter) -> Filter {
    let is_class = |term: &&Term| matches!(term.test, Test::Class(_));
    Filter { terms: filter.terms.iter().filter(is_class).cloned().collect() }
}

/// Counts one more run of a conversation. Runs must come oldest first.
pub(crate) fn extend_thread(thread: &mut Option<ThreadSummary>, run: RunSummary) {
    let spend = run.spend();
    let thread = thread.get_or_insert_with(|| ThreadSummary {
        thread: run.thread.unwrap_or_default(),
        runs: 0,
        failed_runs: 0,
        first_start: run.start_time,
        last_start: run.start_time,
        spend: Default::default(),
        user: None,
        query: run.query,
    });
    thread.runs += 1;
    thread.failed_runs += u64::from(run.status == RunStatus::Error);
    thread.last_start = run.start_time;
    thread.spend += spend;
    thread.user = thread.user.take().or(run.user);
}
