//! Keeps the time buckets of statistics.
//!
//! A few changed runs are only noted in `pending`, and a read corrects the rollups by them. The rollups are
//! rewritten once there are more, so a trickle writes little and a read never has much to correct.

use foldhash::HashSet;
use hopscope_model::Timestamp;
use rusqlite::{Connection, Row, params};

use super::connection::{Durability, Writer, blob, each_row, execute, number, rows};
use crate::codec::{decode, encode, readable};
use crate::rollup::{Changes, Rollup, RollupKey, Share};
use crate::{Result, StoredRun};

/// About a dozen runs of thirty spans.
const MAX_PENDING_BYTES: usize = 32 << 10;
/// Bounds the memory of counting a whole store again.
const RUNS_PER_RECOUNT: i64 = 2048;

/// A run whose record has just been written or deleted.
pub(super) struct Replacement<'a> {
    pub run: i64,
    /// Its summary and facts until now, as they were stored.
    pub old: Option<(Vec<u8>, Vec<u8>)>,
    pub new: Option<&'a StoredRun>,
    /// Of both versions.
    pub bytes: usize,
}

pub(super) fn count(db: &Connection, replacements: &[Replacement<'_>]) -> Result<()> {
    const PENDING_BYTES: &str = "SELECT coalesce(sum(
            coalesce(length(p.summary) + length(p.facts), 0) + length(r.summary) + length(d.facts)), 0)
        FROM pending p CROSS JOIN runs r ON r.id = p.run CROSS JOIN details d ON d.run = p.run";
    let bytes = replacements.iter().map(|replacement| replacement.bytes).sum::<usize>();
    if bytes + number(db, PENDING_BYTES, [])? as usize > MAX_PENDING_BYTES {
        return fold(db, replacements);
    }
    replacements.iter().try_for_each(|Replacement { run, old, .. }| {
        let (summary, facts) = old.as_ref().map(|(summary, facts)| (summary, facts)).unzip();
        execute(db, "INSERT OR IGNORE INTO pending VALUES (?, ?, ?)", (run, summary, facts)).map(drop)
    })
}

/// Brings the rollups up to date, and leaves nothing pending.
pub(super) fn fold(db: &Connection, replacements: &[Replacement<'_>]) -> Result<()> {
    let mut changes = pending_changes(db)?;
    let pending = HashSet::<i64>::from_iter(rows(db, "SELECT run FROM pending", [], |row| Ok(row.get(0)?))?);
    for Replacement { old, new, .. } in replacements.iter().filter(|it| !pending.contains(&it.run)) {
        if let Some((summary, facts)) = old
            && let Some((summary, facts)) = readable(decode(summary))?.zip(readable(decode(facts))?)
        {
            changes.add(&Share { summary: &summary, facts: &facts, sign: -1 });
        }
        new.inspect(|run| changes.add(&Share { summary: &run.summary, facts: &run.facts, sign: 1 }));
    }
    changes.apply(|key, change| merge(db, &key, change))?;
    execute(db, "DELETE FROM pending", []).map(drop)
}

/// Counts the runs that a migration has taken out of the rollups. If it is cut short, the next start goes on.
pub(super) fn recount(writer: &Writer) -> Result<()> {
    const NEXT: &str = "SELECT run FROM uncounted ORDER BY run LIMIT ?";
    let step = |db: &Connection| {
        let count = execute(db, &format!("INSERT INTO pending (run) {NEXT}"), [RUNS_PER_RECOUNT])?;
        if count > 0 {
            execute(db, &format!("DELETE FROM uncounted WHERE run IN ({NEXT})"), [RUNS_PER_RECOUNT])?;
            fold(db, &[])?;
        }
        Ok(count)
    };
    while writer.write(Durability::Deferred, step)? > 0 {}
    Ok(())
}

/// Each pending run's share as the rollups have it, to take away, and as it is now.
pub(super) fn each_pending(db: &Connection, mut visit: impl FnMut(&Share<'_>) -> Result<()>) -> Result<()> {
    const OLD: &str = "SELECT summary, facts FROM pending WHERE summary IS NOT NULL";
    const NEW: &str = "SELECT r.summary, d.facts FROM pending p
        CROSS JOIN runs r ON r.id = p.run CROSS JOIN details d ON d.run = p.run";
    [(OLD, -1), (NEW, 1)].into_iter().try_for_each(|(sql, sign)| {
        each_row(db, sql, [], |row| {
            visit(&Share { summary: &decode(blob(row, 0)?)?, facts: &decode(blob(row, 1)?)?, sign })
        })
    })
}

fn pending_changes(db: &Connection) -> Result<Changes> {
    let mut changes = Changes::default();
    each_pending(db, |share| {
        changes.add(share);
        Ok(())
    })?;
    Ok(changes)
}

fn merge(db: &Connection, key: &RollupKey<'_>, mut rollup: Rollup) -> Result<()> {
    const FIND: &str = "SELECT first, last, cell, id FROM rollups
        WHERE facet = ? AND level = ? AND bucket = ? AND cohort = ? AND name = ?";
    const INSERT: &str = "INSERT OR FAIL INTO rollups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)";
    const UPDATE: &str = "UPDATE OR FAIL rollups SET first = ?, last = ?, cell = ? WHERE id = ?";
    let key =
        params![key.facet as u8, key.bucket.level as u8, key.bucket.index, encode(key.cohort)?, encode(key.group)?];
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
