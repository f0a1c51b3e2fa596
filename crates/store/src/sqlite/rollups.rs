//! Keeps the time buckets of statistics, and answers from them.
//!
//! Writing a run only notes it in `pending`. Rollups are rewritten once for many runs, and a read
//! corrects them by whatever is pending, so it is always current.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering;

use hopscope_model::{Nanos, Timestamp};
use rusqlite::{Connection, Row, params};

use super::Project;
use super::connection::{Durability, blob, each_row, execute, number, rows};
use super::select::Selection;
use crate::codec::{decode, encode, readable};
use crate::facts::Facts;
use crate::rollup::{Answer, Bucket, Changes, Cohort, Fit, Rollup, RollupKey, Share};
use crate::{Result, StoreError};

/// A write folds the pending runs in once there are this many.
const MAX_PENDING: i64 = 1024;
/// A read does once reads have decoded this many bytes of them, which costs about as much as folding.
const MAX_REREAD_BYTES: usize = 1 << 20;

/// Remembers the version of a run that the rollups hold. Empty values mean that they hold none.
pub(super) fn note_change(db: &Connection, run: i64, summary: &[u8], facts: &[u8]) -> Result<()> {
    execute(db, "INSERT OR IGNORE INTO pending VALUES (?, nullif(?, x''), ?)", (run, summary, facts)).map(drop)
}

pub(super) fn fold_if_due(db: &Connection) -> Result<()> {
    if number(db, "SELECT count(*) FROM pending", [])? >= MAX_PENDING { fold(db) } else { Ok(()) }
}

pub(super) fn fold(db: &Connection) -> Result<()> {
    let mut changes = Changes::default();
    each_pending(db, |share| {
        changes.add(share);
        Ok(())
    })?;
    changes.into_rollups().into_iter().try_for_each(|(key, change)| apply(db, &key, change))?;
    execute(db, "DELETE FROM pending", []).map(drop)
}

/// Gives how many bytes it decoded.
fn each_pending(db: &Connection, mut visit: impl FnMut(&Share<'_>) -> Result<()>) -> Result<usize> {
    const OLD: &str = "SELECT summary, facts FROM pending WHERE summary IS NOT NULL";
    const NEW: &str = "SELECT r.summary, d.facts FROM pending p
        CROSS JOIN runs r ON r.id = p.run CROSS JOIN details d ON d.run = p.run";
    let mut bytes = 0;
    for (sql, sign) in [(OLD, -1), (NEW, 1)] {
        each_row(db, sql, [], |row| {
            let (summary, facts) = (blob(row, 0)?, blob(row, 1)?);
            bytes += summary.len() + facts.len();
            visit(&Share { summary: &decode(summary)?, facts: &decode(facts)?, sign })
        })?;
    }
    Ok(bytes)
}

fn apply(db: &Connection, key: &RollupKey, mut rollup: Rollup) -> Result<()> {
    const FIND: &str = "SELECT first, last, cell, id FROM rollups
        WHERE facet = ? AND level = ? AND bucket = ? AND cohort = ? AND name = ?";
    const INSERT: &str = "INSERT OR FAIL INTO rollups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)";
    const UPDATE: &str = "UPDATE OR FAIL rollups SET first = ?, last = ?, cell = ? WHERE id = ?";
    let key =
        params![key.facet as u8, key.bucket.level as u8, key.bucket.index, encode(&key.cohort)?, encode(&key.group)?];
    let read = |row: &Row<'_>| {
        Ok(Rollup { first: Timestamp(row.get(0)?), last: Timestamp(row.get(1)?), cell: decode(blob(row, 2)?)? })
    };
    let (id, stored) = rows(db, FIND, key, |row| Ok((row.get::<_, i64>(3)?, readable(read(row))?)))?.pop().unzip();
    stored.flatten().inspect(|stored| rollup.merge(stored));
    let filled = rollup.cell.compact();
    let values = params![rollup.first.0, rollup.last.0, encode(&rollup.cell)?];
    match (id, filled) {
        (Some(id), true) => execute(db, UPDATE, &*[values, params![id]].concat()).map(drop),
        (Some(id), false) => execute(db, "DELETE FROM rollups WHERE id = ?", [id]).map(drop),
        (None, true) => execute(db, INSERT, &*[key, values].concat()).map(drop),
        (None, false) => Ok(()),
    }
}

impl Project {
    /// Fills in the answer: from rollups where they can give it, and otherwise from runs.
    pub(super) fn gather<'a>(&self, mut answer: Answer<'a>) -> Result<Answer<'a>> {
        let buckets = Bucket::of(*answer.times.start())..=Bucket::of(*answer.times.end());
        if !answer.suits_rollups() {
            return self.readers.read(|db| add_runs(db, &mut answer, buckets)).map(|()| answer);
        }
        let reread = self.readers.read(|db| {
            let mut ragged = BTreeSet::new();
            add_rollups(db, &mut answer, Bucket::TOP_LEVEL, i64::MIN..=i64::MAX, &mut ragged)?;
            ragged.iter().try_for_each(|bucket| add_runs(db, &mut answer, *bucket..=*bucket))?;
            each_pending(db, |share| match answer.wants(&Cohort::of(share.summary)) {
                true => answer.add_run(share, |bucket| !ragged.contains(&bucket)),
                false => Ok(()),
            })
        })?;
        if self.reread_bytes.fetch_add(reread, Ordering::Relaxed) + reread > MAX_REREAD_BYTES {
            self.reread_bytes.store(0, Ordering::Relaxed);
            if let Err(error) = self.writer.write(Durability::Deferred, fold) {
                tracing::debug!(%error, "pending runs stay out of the rollups for now");
            }
        }
        Ok(answer)
    }
}

/// Takes each bucket whole if nothing in it lies across an end or a step, and otherwise goes a
/// level down. The finest buckets that cannot be taken whole are left in `ragged`.
fn add_rollups(
    db: &Connection,
    answer: &mut Answer<'_>,
    level: usize,
    indexes: RangeInclusive<i64>,
    ragged: &mut BTreeSet<Bucket>,
) -> Result<()> {
    const SQL: &str = "SELECT bucket, first, last, cohort, name, cell FROM rollups
        WHERE level = ? AND facet = ? AND bucket BETWEEN ? AND ? ORDER BY bucket";
    let [from, to] = [answer.times.start(), answer.times.end()].map(|time| Bucket::of(*time).at_level(level).index);
    let values = (level as u8, answer.facet as u8, from.max(*indexes.start()), to.min(*indexes.end()));
    let found = rows(db, SQL, values, |row| {
        let (fit, cohort) = (answer.fit(Timestamp(row.get(1)?), Timestamp(row.get(2)?)), decode(blob(row, 3)?)?);
        let fit = if answer.wants(&cohort) { fit } else { Fit::Outside };
        let content = match fit {
            Fit::Within(step) => Some((step, decode(blob(row, 4)?)?, decode(blob(row, 5)?)?)),
            _ => None,
        };
        Ok((Bucket { level, index: row.get(0)? }, fit, cohort, content))
    })?;
    let split: BTreeSet<_> =
        found.iter().filter(|(_, fit, ..)| *fit == Fit::Across).map(|(bucket, ..)| *bucket).collect();
    for (bucket, _, cohort, content) in found {
        if let Some((step, group, cell)) = content.filter(|_| !split.contains(&bucket)) {
            answer.add_rollup(step, &cohort, group, &cell)?;
        }
    }
    for bucket in split {
        match bucket.children() {
            Some(children) => add_rollups(db, answer, level - 1, children, ragged)?,
            None => drop(ragged.insert(bucket)),
        }
    }
    Ok(())
}

/// Counts what the matching runs have in these finest buckets.
fn add_runs(db: &Connection, answer: &mut Answer<'_>, buckets: RangeInclusive<Bucket>) -> Result<()> {
    const FACTS: &str = "SELECT facts FROM details WHERE run = ?";
    let times = *buckets.start().times().start()..=*buckets.end().times().end();
    let all_time = times == (Timestamp(i64::MIN)..=Timestamp(i64::MAX));
    let spilling = (!all_time).then(|| Selection::spilling(answer.filter, &times));
    for selection in [Selection::starting(db, answer.filter, &times, None)?].into_iter().chain(spilling) {
        each_row(db, &selection.sql("r.start, r.reach, r.summary, r.id", ""), selection.params(), |row| {
            let (start, reach) = (Timestamp(row.get(0)?), Nanos(row.get(1)?));
            let (first, last) = (start - reach, start + reach);
            if answer.fit(first, last) == Fit::Outside {
                return Ok(());
            }
            let facts = if times.contains(&first) && times.contains(&last) && answer.suits_summary(first, last) {
                Facts::default()
            } else {
                let stored = rows(db, FACTS, [row.get::<_, i64>(3)?], |row| decode(blob(row, 0)?))?.pop();
                stored.ok_or_else(|| StoreError::Damaged("a run has no details".into()))?
            };
            let share = Share { summary: &decode(blob(row, 2)?)?, facts: &facts, sign: 1 };
            answer.add_run(&share, |bucket| buckets.contains(&bucket))
        })?;
    }
    Ok(())
}
