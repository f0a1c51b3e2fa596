//! Groups work into batches of bounded memory, since every query to a shared store is dear.

use hopscope_model::TraceId;

const RUNS_PER_READ: usize = 100;
const SPANS_PER_READ: u64 = 20_000;

/// Takes each run with its number of spans, if that is known.
pub fn batches_of_runs(runs: impl IntoIterator<Item = (TraceId, Option<u64>)>) -> impl Iterator<Item = Vec<TraceId>> {
    batches(runs, RUNS_PER_READ, SPANS_PER_READ)
}

/// Takes each item with its size, and keeps their order. One that is too large, or of unknown size, goes alone.
pub fn batches<T>(
    items: impl IntoIterator<Item = (T, Option<u64>)>,
    most_items: usize,
    most_size: u64,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter().map(|(item, size)| (item, size.unwrap_or(u64::MAX))).peekable();
    std::iter::from_fn(move || {
        let (first, mut total) = items.next()?;
        let mut batch = vec![first];
        while batch.len() < most_items
            && let Some((item, size)) = items.next_if(|(_, size)| total.saturating_add(*size) <= most_size)
        {
            batch.push(item);
            total += size;
        }
        Some(batch)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_ends_at_either_limit_and_loses_nothing() {
        let sizes = [Some(1), Some(1), Some(1), Some(4), Some(6), Some(11), Some(0), None, Some(0)];
        let found = Vec::from_iter(batches((0..).zip(sizes), 3, 10));
        assert_eq!(found, [vec![0, 1, 2], vec![3, 4], vec![5], vec![6], vec![7], vec![8]]);
    }
}
