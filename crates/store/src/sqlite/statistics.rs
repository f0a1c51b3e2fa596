//! Answers statistics: from rollups where they can give them, and otherwise from runs.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use hopscope_model::{Nanos, Timestamp};
use rusqlite::Connection;

use super::Project;
use super::connection::{blob, each_row, rows};
use super::rollups::each_pending;
use super::select::Selection;
use crate::codec::decode;
use crate::facts::Facts;
use crate::rollup::{Answer, Bucket, Cohort, Fit, Share};
use crate::{Result, StoreError};

impl Project {
    pub(super) fn gather<'a>(&self, mut answer: Answer<'a>) -> Result<Answer<'a>> {
        self.readers.read(|db| {
            if !answer.suits_rollups() {
                let times = answer.times.clone();
                return add_runs(db, &mut answer, times);
            }
            let (mut ragged, finest) = (BTreeSet::new(), answer.facet.finest_level());
            add_rollups(db, &mut answer, Bucket::TOP_LEVEL, i64::MIN..=i64::MAX, &mut ragged)?;
            ragged.iter().try_for_each(|bucket| add_runs(db, &mut answer, bucket.times()))?;
            each_pending(db, |share| match answer.wants(&Cohort::of(share.summary)) {
                true => answer.add_run(share, |time| !ragged.contains(&Bucket::of(time, finest))),
                false => Ok(()),
            })
        })?;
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
    let [from, to] = [answer.times.start(), answer.times.end()].map(|time| Bucket::of(*time, level).index);
    let values = (level as u8, answer.facet as u8, from.max(*indexes.start()), to.min(*indexes.end()));
    let found = rows(db, SQL, values, |row| {
        let (fit, cohort) = (answer.fit(Timestamp(row.get(1)?), Timestamp(row.get(2)?)), decode(blob(row, 3)?)?);
        let fit = if answer.wants(&cohort) { fit } else { Fit::Outside };
        let content = match fit {
            Fit::Within(step) => Some((step, decode(blob(row, 4)?)?, Box::new(decode(blob(row, 5)?)?))),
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
    if level == answer.facet.finest_level() {
        ragged.extend(split);
        return Ok(());
    }
    split.into_iter().try_for_each(|bucket| add_rollups(db, answer, level - 1, bucket.children(), ragged))
}

/// Counts what the matching runs have at these times.
fn add_runs(db: &Connection, answer: &mut Answer<'_>, times: RangeInclusive<Timestamp>) -> Result<()> {
    const FACTS: &str = "SELECT facts FROM details WHERE run = ?";
    let times = *times.start().max(answer.times.start())..=*times.end().min(answer.times.end());
    let quarters = *Bucket::quarter(*times.start()).times().start()..=*Bucket::quarter(*times.end()).times().end();
    let all_time = quarters == (Timestamp(i64::MIN)..=Timestamp(i64::MAX));
    let spilling = (!all_time).then(|| Selection::spilling(answer.filter, &quarters));
    for selection in [Selection::starting(db, answer.filter, &quarters, None)?].into_iter().chain(spilling) {
        let selection = selection.reaching(&times);
        each_row(db, &selection.sql("r.start, r.reach, r.summary, r.id", ""), selection.params(), |row| {
            let (start, reach) = (Timestamp(row.get(0)?), Nanos(row.get(1)?));
            let (first, last) = (start - reach, start + reach);
            let facts = if times.contains(&first) && times.contains(&last) && answer.suits_summary(first, last) {
                Facts::default()
            } else {
                let stored = rows(db, FACTS, [row.get::<_, i64>(3)?], |row| decode(blob(row, 0)?))?.pop();
                stored.ok_or_else(|| StoreError::Damaged("a run has no details".into()))?
            };
            let share = Share { summary: &decode(blob(row, 2)?)?, facts: &facts, sign: 1 };
            answer.add_run(&share, |time| times.contains(&time))
        })?;
    }
    Ok(())
}
