//! A set of durations that can be added to and subtracted from exactly.

use serde::{Deserialize, Serialize};

/// With more distinct values than this, each is replaced by the middle of its bin.
pub(crate) const MAX_EXACT: usize = 128;
/// 64 bins to each doubling, so a bin's middle is within 0.8% of all that is in it.
const SIGNIFICANT_BITS: u32 = 7;
const BINS_PER_ROW: u16 = 32;

/// Counts are negative in a change that takes values away.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Sketch {
    #[default]
    Empty,
    /// Values with their counts.
    Exact(Vec<(u64, i64)>),
    /// In order. Whole rows merge without sorting, and an outlier costs only one more.
    Binned(Vec<Row>),
}

/// The counts of neighbouring bins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    first: u16,
    counts: [i64; BINS_PER_ROW as usize],
}

impl Sketch {
    pub fn add(&mut self, value: u64, count: i64) {
        match self {
            Self::Empty => *self = Self::Exact(vec![(value, count)]),
            Self::Exact(entries) => {
                entries.push((value, count));
                if entries.len() > 2 * MAX_EXACT {
                    self.compact();
                }
            }
            Self::Binned(rows) => add_to_bin(rows, value, count),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match other {
            Self::Empty => {}
            Self::Exact(entries) => entries.iter().for_each(|(value, count)| self.add(*value, *count)),
            Self::Binned(others) => {
                let mut rows = std::mem::take(self).into_rows();
                for other in others {
                    let counts = &mut row_at(&mut rows, other.first).counts;
                    counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
                }
                *self = Self::Binned(rows);
            }
        }
    }

    /// Sorts the values, and leaves each once.
    pub fn compact(&mut self) {
        match self {
            Self::Empty => {}
            Self::Binned(rows) => rows.retain(|row| row.counts.iter().any(|count| *count != 0)),
            Self::Exact(entries) => {
                entries.sort_unstable_by_key(|(value, _)| *value);
                entries.dedup_by(|next, kept| {
                    let same = next.0 == kept.0;
                    kept.1 += if same { next.1 } else { 0 };
                    same
                });
                entries.retain(|(_, count)| *count != 0);
                if entries.len() > MAX_EXACT {
                    *self = Self::Binned(std::mem::take(self).into_rows());
                }
            }
        }
    }

    fn into_rows(self) -> Vec<Row> {
        let mut rows = Vec::new();
        match self {
            Self::Binned(own) => rows = own,
            exact => exact.entries().for_each(|(value, count)| add_to_bin(&mut rows, value, count)),
        }
        rows
    }

    fn entries(&self) -> impl Iterator<Item = (u64, i64)> {
        let (exact, rows): (&[_], &[_]) = match self {
            Self::Empty => (&[], &[]),
            Self::Exact(entries) => (entries, &[]),
            Self::Binned(rows) => (&[], rows),
        };
        let bins = rows.iter().flat_map(|row| (row.first..).zip(row.counts)).filter(|(_, count)| *count != 0);
        exact.iter().copied().chain(bins.map(|(bin, count)| (Bin(bin).middle(), count)))
    }

    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    /// Each value, as often as it was added.
    pub fn values(&self) -> impl Iterator<Item = u64> {
        self.entries().flat_map(|(value, count)| (0..count).map(move |_| value))
    }

    /// By nearest rank. The sketch must be compact.
    pub fn percentiles<const N: usize>(&self, percents: [i64; N]) -> [Option<u64>; N] {
        let (mut total, mut ranks) = (0, Vec::new());
        self.entries().for_each(|(value, count)| {
            total += count;
            ranks.push((total, value));
        });
        percents.map(|percent| ranks.iter().find(|(rank, _)| rank * 100 >= total * percent).map(|(_, value)| *value))
    }
}

fn add_to_bin(rows: &mut Vec<Row>, value: u64, count: i64) {
    let Bin(bin) = Bin::of(value);
    row_at(rows, bin - bin % BINS_PER_ROW).counts[usize::from(bin % BINS_PER_ROW)] += count;
}

fn row_at(rows: &mut Vec<Row>, first: u16) -> &mut Row {
    let at = rows.partition_point(|row| row.first < first);
    if rows.get(at).is_none_or(|row| row.first != first) {
        rows.insert(at, Row { first, counts: Default::default() });
    }
    &mut rows[at]
}

/// A value's leading bits, below the number of bits that were dropped.
#[derive(Clone, Copy)]
pub(crate) struct Bin(pub u16);

impl Bin {
    pub fn of(value: u64) -> Self {
        let dropped = (u64::BITS - value.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
        Self((dropped << SIGNIFICANT_BITS) as u16 | (value >> dropped) as u16)
    }

    pub fn middle(self) -> u64 {
        let (dropped, leading) = ((self.0 >> SIGNIFICANT_BITS).into(), u64::from(self.0 % (1 << SIGNIFICANT_BITS)));
        leading.unbounded_shl(dropped) | (1_u64.unbounded_shl(dropped) >> 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_stay_within_one_percent_after_subtraction() {
        let mut sketch = Sketch::default();
        (1..=20_000_u64).for_each(|n| sketch.add(n * n, 1));
        (10_001..=20_000_u64).for_each(|n| sketch.add(n * n, -1));
        sketch.compact();
        for percent in 1..=100 {
            let exact = (percent as f64 * 100.0).powi(2);
            assert!((sketch.percentiles([percent])[0].unwrap() as f64 / exact - 1.0).abs() < 0.01);
        }
        (1..=10_000_u64).for_each(|n| sketch.add(n * n, -1));
        sketch.compact();
        assert!(sketch.is_empty());
    }
}
