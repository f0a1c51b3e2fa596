//! Statistics, apart from where they are kept.
//!
//! A run's [`Share`] is added to [`Cell`]s: in [`Changes`] to the stored time buckets, or straight
//! into the [`Answer`] to a query. Cells subtract exactly, so replacing a run never rebuilds a bucket.

mod answer;
mod cell;
mod share;
mod sketch;

use std::ops::RangeInclusive;

use foldhash::HashMap;
use hopscope_model::{Filter, Nanos, RunClass, RunStatus, RunSummary, Text, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) use answer::{Answer, Fit};
pub(crate) use cell::{Cell, Columns};
pub(crate) use share::{Facet, Group, Share, Sink};
pub(crate) use sketch::{Bin, MAX_EXACT};

/// Every time zone's days begin on a quarter of an hour.
const QUARTER_HOUR: i64 = 15 * 60 * 1_000_000_000;
/// The quarters in a bucket of each level: 15 minutes, 4 hours, a day, and 32 days.
const LEVELS: [i64; 4] = [1, 16, 96, 32 * 96];

/// A stretch of time that has a rollup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bucket {
    pub level: usize,
    pub index: i64,
}

impl Bucket {
    pub const TOP_LEVEL: usize = LEVELS.len() - 1;

    /// The finest bucket that holds `time`.
    pub fn of(time: Timestamp) -> Self {
        Self { level: 0, index: time.0.div_euclid(QUARTER_HOUR) }
    }

    pub fn times(self) -> RangeInclusive<Timestamp> {
        let start = |index: i64| (index * LEVELS[self.level]).saturating_mul(QUARTER_HOUR);
        let next = start(self.index + 1);
        Timestamp(start(self.index))..=Timestamp(if next == i64::MAX { next } else { next - 1 })
    }

    /// The indexes of the buckets that make this one up, a level down.
    pub fn children(self) -> Option<RangeInclusive<i64>> {
        let count = LEVELS[self.level] / LEVELS[self.level.checked_sub(1)?];
        Some(self.index * count..=(self.index + 1) * count - 1)
    }

    /// The bucket of a coarser level that holds this one.
    pub fn at_level(self, level: usize) -> Self {
        Self { level, index: self.index.div_euclid(LEVELS[level] / LEVELS[self.level]) }
    }
}

/// All that a filter can ask of a run and still be answered from rollups, time aside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Cohort {
    class: u8,
    status: RunStatus,
    workflow: Text,
}

impl Cohort {
    pub fn of(summary: &RunSummary) -> Self {
        Self { class: summary.class as u8, status: summary.status, workflow: summary.workflow.clone() }
    }

    fn is(&self, class: RunClass) -> bool {
        self.class == class as u8
    }
}

/// A cell, with times between which all of it falls. They never narrow.
#[derive(Clone, Debug)]
pub(crate) struct Rollup {
    pub first: Timestamp,
    pub last: Timestamp,
    pub cell: Cell,
}

impl Default for Rollup {
    fn default() -> Self {
        Self { first: Timestamp(i64::MAX), last: Timestamp(i64::MIN), cell: Cell::default() }
    }
}

impl Rollup {
    pub fn merge(&mut self, other: &Self) {
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        self.cell.merge(&other.cell);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RollupKey {
    pub facet: Facet,
    pub bucket: Bucket,
    pub cohort: Cohort,
    pub group: Group,
}

/// What some runs' coming and going does to the rollups.
#[derive(Default)]
pub(crate) struct Changes(HashMap<Cohort, [Sheet; Facet::ALL.len()]>);

/// One cohort's and facet's changes, by finest bucket.
#[derive(Default)]
struct Sheet(HashMap<(i64, Group), Rollup>);

impl Sink for Sheet {
    fn cell(&mut self, group: Group, time: Timestamp) -> Option<&mut Cell> {
        let rollup = self.0.entry((Bucket::of(time).index, group)).or_default();
        (rollup.first, rollup.last) = (rollup.first.min(time), rollup.last.max(time));
        Some(&mut rollup.cell)
    }
}

impl Changes {
    pub fn add(&mut self, share: &Share<'_>) {
        let sheets = self.0.entry(Cohort::of(share.summary)).or_default();
        Facet::ALL.into_iter().zip(sheets).for_each(|(facet, sheet)| share.count(facet, sheet));
    }

    /// What to merge into each stored rollup, at every level.
    pub fn into_rollups(self) -> Vec<(RollupKey, Rollup)> {
        let mut all = HashMap::<RollupKey, Rollup>::default();
        for (cohort, sheets) in self.0 {
            for (facet, sheet) in Facet::ALL.into_iter().zip(sheets) {
                for ((index, group), rollup) in sheet.0 {
                    // Even a change that sums to nothing may have moved something within its bucket.
                    for bucket in (0..LEVELS.len()).map(|level| Bucket { level: 0, index }.at_level(level)) {
                        let key = RollupKey { facet, bucket, cohort: cohort.clone(), group: group.clone() };
                        all.entry(key).or_default().merge(&rollup);
                    }
                }
            }
        }
        all.into_iter().collect()
    }
}

/// The times that a filter lets through.
pub(crate) fn times_of(filter: &Filter) -> RangeInclusive<Timestamp> {
    let (since, until) = filter.time_range();
    since.unwrap_or(Timestamp(i64::MIN))..=until.map_or(Timestamp(i64::MAX), |until| until - Nanos(1))
}
