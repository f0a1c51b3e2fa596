//! A set of durations that can be added to and subtracted from exactly.

use serde::{Deserialize, Serialize};

/// With more distinct values than this, each is replaced by the middle of its bin.
pub(crate) const MAX_EXACT: usize = 128;
/// 64 bins to each doubling, so a bin's middle is within 0.8% of all that is in it.
const SIGNIFICANT_BITS: u32 = 7;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sketch {
    binned: bool,
    /// Values with their counts, which are negative in a change that takes values away.
    entries: Vec<(u64, i64)>,
}

impl Sketch {
    pub fn add(&mut self, value: u64, count: i64) {
        self.make_room(1);
        self.entries.push((value, count));
    }

    pub fn merge(&mut self, other: &Self) {
        self.binned |= other.binned;
        self.make_room(other.entries.len());
        self.entries.extend_from_slice(&other.entries);
    }

    /// Compacts before growing, so that memory follows the bins and not the values.
    fn make_room(&mut self, more: usize) {
        if self.entries.len() + more > self.entries.capacity().max(8 * MAX_EXACT) {
            self.compact();
            self.entries.reserve(3 * self.entries.len());
        }
    }

    /// Sorts the values, and leaves each once.
    pub fn compact(&mut self) {
        if !self.binned {
            self.combine();
            self.binned = self.entries.len() > MAX_EXACT;
        }
        if self.binned {
            self.entries.iter_mut().for_each(|(value, _)| *value = Bin::of(*value).middle());
            self.combine();
        }
    }

    fn combine(&mut self) {
        self.entries.sort_by_key(|(value, _)| *value);
        self.entries.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        self.entries.retain(|(_, count)| *count != 0);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each value, as often as it was added.
    pub fn values(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().flat_map(|(value, count)| (0..*count).map(|_| *value))
    }

    /// By nearest rank. The sketch must be compact.
    pub fn percentile(&self, percent: i64) -> Option<u64> {
        let total: i64 = self.entries.iter().map(|(_, count)| count).sum();
        let mut seen = 0;
        let reached = self.entries.iter().find(|(_, count)| {
            seen += count;
            seen * 100 >= total * percent
        });
        reached.map(|(value, _)| *value)
    }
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
            assert!((sketch.percentile(percent).unwrap() as f64 / exact - 1.0).abs() < 0.01);
        }
        (1..=10_000_u64).for_each(|n| sketch.add(n * n, -1));
        sketch.compact();
        assert!(sketch.is_empty());
    }
}
