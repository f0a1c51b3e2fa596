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

use crate::Result;

pub(crate) use answer::{Answer, Fit};
pub(crate) use cell::{Cell, Columns};
pub(crate) use share::{Facet, Group, Share, Sink};
pub(crate) use sketch::{Bin, MAX_EXACT};

const MINUTE: i64 = 60 * 1_000_000_000;
/// The minutes in a bucket of each level. Every time zone's days begin on a quarter of an hour.
const LEVELS: [i64; 5] = [1, 15, 4 * 60, 24 * 60, 32 * 24 * 60];

/// A stretch of time that has a rollup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bucket {
    pub level: usize,
    pub index: i64,
}

impl Bucket {
    pub const TOP_LEVEL: usize = LEVELS.len() - 1;
    pub const QUARTER_LEVEL: usize = 1;

    pub fn of(time: Timestamp, level: usize) -> Self {
        Self { level, index: time.0.div_euclid(MINUTE * LEVELS[level]) }
    }

    pub fn quarter(time: Timestamp) -> Self {
        Self::of(time, Self::QUARTER_LEVEL)
    }

    pub fn times(self) -> RangeInclusive<Timestamp> {
        let start = |index: i64| (index * LEVELS[self.level]).saturating_mul(MINUTE);
        let next = start(self.index + 1);
        Timestamp(start(self.index))..=Timestamp(if next == i64::MAX { next } else { next - 1 })
    }

    /// The indexes of the buckets that make this one up, a level down.
    pub fn children(self) -> RangeInclusive<i64> {
        let count = LEVELS[self.level] / LEVELS[self.level - 1];
        self.index * count..=(self.index + 1) * count - 1
    }

    fn parent(self) -> Option<Self> {
        let count = LEVELS.get(self.level + 1)? / LEVELS[self.level];
        Some(Self { level: self.level + 1, index: self.index.div_euclid(count) })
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

pub(crate) struct RollupKey<'a> {
    pub facet: Facet,
    pub bucket: Bucket,
    pub cohort: &'a Cohort,
    pub group: &'a Group,
}

/// What some runs' coming and going does to the rollups.
#[derive(Default)]
pub(crate) struct Changes(HashMap<Cohort, [Sheet; Facet::ALL.len()]>);

/// One cohort's and facet's changes, at one level.
struct Sheet {
    level: usize,
    rollups: HashMap<(Bucket, Group), Rollup>,
}

impl Sink for Sheet {
    fn cell(&mut self, group: Group, time: Timestamp) -> Option<&mut Cell> {
        let rollup = self.rollups.entry((Bucket::of(time, self.level), group)).or_default();
        (rollup.first, rollup.last) = (rollup.first.min(time), rollup.last.max(time));
        Some(&mut rollup.cell)
    }
}

impl Changes {
    pub fn add(&mut self, share: &Share<'_>) {
        let blank = |facet: Facet| Sheet { level: facet.finest_level(), rollups: HashMap::default() };
        let sheets = self.0.entry(Cohort::of(share.summary)).or_insert_with(|| Facet::ALL.map(blank));
        Facet::ALL.into_iter().zip(sheets).for_each(|(facet, sheet)| share.count(facet, sheet));
    }

    /// Gives what to merge into each stored rollup, at every level. Even a change that sums to nothing may
    /// have moved something within its bucket.
    pub fn apply(self, mut merge: impl FnMut(RollupKey<'_>, Rollup) -> Result<()>) -> Result<()> {
        for (cohort, sheets) in self.0 {
            for (facet, Sheet { mut rollups, .. }) in Facet::ALL.into_iter().zip(sheets) {
                while !rollups.is_empty() {
                    // In order, so that the rollups which are read together are stored together.
                    let mut level = Vec::from_iter(rollups.drain());
                    level.sort_by_cached_key(|((bucket, _), _)| *bucket);
                    for ((bucket, group), rollup) in level {
                        if let Some(parent) = bucket.parent() {
                            rollups.entry((parent, group.clone())).or_default().merge(&rollup);
                        }
                        merge(RollupKey { facet, bucket, cohort: &cohort, group: &group }, rollup)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The times that a filter lets through.
pub(crate) fn times_of(filter: &Filter) -> RangeInclusive<Timestamp> {
    let (since, until) = filter.time_range();
    since.unwrap_or(Timestamp(i64::MIN))..=until.map_or(Timestamp(i64::MAX), |until| until - Nanos(1))
}
