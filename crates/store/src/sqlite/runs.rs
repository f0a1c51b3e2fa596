//! Runs' records. Putting one again writes only what differs from the last version.

use std::collections::BTreeSet;

use foldhash::HashSet;
use hopscope_model::{Clue, ClueKey, RunSummary, Score, Timestamp, TraceId};
use rusqlite::{Connection, Row, params, params_from_iter};

use super::Project;
use super::connection::{Durability, blob, each_row, execute, rows, trace_id};
use super::rollups::{self, Replacement};
use super::upkeep::is_erased;
use crate::clues::PackedClues;
use crate::codec::{decode, encode, encode_unless_empty, readable};
use crate::facts::Facts;
use crate::paging::signed;
use crate::rollup::Bucket;
use crate::stored::mean_scores;
use crate::tags::Tag;
use crate::{Result, Runs, SettledRun, StoredRun, StoredState};

/// Labels a run in each quarter of an hour, other than that of its start, in which it made a call.
pub(super) const SPILL: Tag = Tag(0);
/// An append waits for at most this many runs to be written.
const RUNS_PER_COMMIT: usize = 256;

impl Runs for Project {
    fn put_stored(&self, records: &[StoredRun]) -> Result<()> {
        for records in records.chunks(RUNS_PER_COMMIT) {
            let versions = records.iter().map(Version::of).collect::<Result<Vec<_>>>()?;
            self.writer.write(Durability::Deferred, |db| {
                let replaced = records.iter().zip(&versions).map(|(record, version)| put(db, record, version));
                rollups::count(db, &replaced.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?)
            })?;
        }
        Ok(())
    }

    fn settle(&self, runs: &[SettledRun]) -> Result<()> {
        const FIND: &str = "SELECT id FROM runs WHERE trace_id = ?";
        const UPDATE: &str = "UPDATE OR FAIL runs SET settled = 1, scores = ?, state = ?, summary = ? WHERE id = ?";
        let settle = |db: &_, SettledRun { summary, state, scores }: &SettledRun| {
            let Some(id) = rows(db, FIND, [summary.trace_id.to_bytes()], |row| Ok(row.get(0)?))?.pop() else {
                return Ok(());
            };
            execute(db, UPDATE, (encode_unless_empty(&mean_scores(scores))?, encode(state)?, encode(summary)?, id))?;
            put_scores(db, id, scores)
        };
        runs.chunks(RUNS_PER_COMMIT).try_for_each(|runs| {
            self.writer.write(Durability::Deferred, |db| runs.iter().try_for_each(|run| settle(db, run)))
        })
    }

    fn stored(&self, runs: &[TraceId]) -> Result<Vec<StoredRun>> {
        const SQL: &str = "SELECT summary, state, facts, clues, tags, r.scores, s.scores
            FROM runs r JOIN details d ON d.run = id LEFT JOIN scores s ON s.run = id WHERE trace_id = ?";
        let read = |row: &Row<'_>| {
            Ok(StoredRun {
                summary: decode(blob(row, 0)?)?,
                state: decode(blob(row, 1)?)?,
                facts: with_scores(row, 2, 6)?,
                clues: decode(blob(row, 3)?)?,
                tags: blob(row, 4)?.as_chunks().0.iter().map(|tag| Tag(i64::from_le_bytes(*tag))).collect(),
                scores: row.get_ref(5)?.as_blob_or_null()?.map(decode).transpose()?.unwrap_or_default(),
            })
        };
        let found = |db: &_, run: &TraceId| Ok(rows(db, SQL, [run.to_bytes()], read)?.pop());
        self.readers.read(|db| runs.iter().filter_map(|run| found(db, run).transpose()).collect())
    }

    fn run_states(&self, runs: &[TraceId]) -> Result<Vec<Option<StoredState>>> {
        const SQL: &str = "SELECT state, summary FROM runs WHERE trace_id = ?";
        let read = |row: &Row<'_>| Ok(StoredState { state: decode(blob(row, 0)?)?, summary: decode(blob(row, 1)?)? });
        self.readers.read(|db| runs.iter().map(|run| Ok(rows(db, SQL, [run.to_bytes()], read)?.pop())).collect())
    }

    fn unsettled(&self) -> Result<Vec<TraceId>> {
        const SQL: &str = "SELECT trace_id FROM runs INDEXED BY runs_unsettled WHERE NOT settled";
        self.readers.read(|db| rows(db, SQL, [], |row| trace_id(row, 0)))
    }

    fn outdated(&self, analyser: u64, limit: usize) -> Result<Vec<TraceId>> {
        const ANALYSERS: &str = "WITH RECURSIVE known (analyser) AS (
            SELECT min(analyser) FROM runs
            UNION ALL SELECT (SELECT min(analyser) FROM runs WHERE analyser > known.analyser) FROM known
            WHERE analyser IS NOT NULL
        ) SELECT analyser FROM known WHERE analyser <> ?";
        const NEWEST: &str = "SELECT start, trace_id FROM runs WHERE analyser = ? ORDER BY start DESC LIMIT ?";
        self.readers.read(|db| {
            let mut runs = Vec::<(i64, TraceId)>::new();
            for other in rows(db, ANALYSERS, [analyser.cast_signed()], |row| Ok(row.get::<_, i64>(0)?))? {
                runs.extend(rows(db, NEWEST, (other, signed(limit)), |row| Ok((row.get(0)?, trace_id(row, 1)?)))?);
            }
            runs.sort_unstable();
            Ok(runs.into_iter().rev().take(limit).map(|(_, run)| run).collect())
        })
    }

    fn clues(&self, keys: &[ClueKey], except: &[TraceId]) -> Result<Vec<Clue>> {
        const HOLDERS: &str = "SELECT hash, run FROM clues WHERE period = ? AND hash >= ? ORDER BY hash";
        const CLUES: &str = "SELECT clues, summary, facts FROM runs JOIN details ON run = id WHERE id = ?";
        const ROW: &str = "SELECT id FROM runs WHERE trace_id = ?";
        let stored = |key: &ClueKey| (key.period, key.hash.cast_signed());
        let mut keys = keys.to_vec();
        keys.sort_unstable_by_key(stored);
        keys.dedup();
        self.readers.read(|db| {
            let (mut holders, mut found) = (HashSet::<i64>::default(), Vec::new());
            // Each look also finds the next key that there is, and so rules out those between.
            let (mut statement, mut absent_below) = (db.prepare_cached(HOLDERS)?, (i64::MIN, i64::MIN));
            for (key, (period, hash)) in keys.iter().map(|key| (key, stored(key))) {
                if (period, hash) < absent_below {
                    continue;
                }
                let (mut rows, mut runs) = (statement.query((period, hash))?, Vec::new());
                absent_below = (period, i64::MAX);
                while let Some(row) = rows.next()? {
                    absent_below = (period, row.get(0)?);
                    if absent_below != (period, hash) || runs.len() > key.most_clues() {
                        break;
                    }
                    runs.push(row.get::<_, i64>(1)?);
                }
                if runs.len() <= key.most_clues() {
                    holders.extend(runs);
                }
            }
            if holders.is_empty() {
                return Ok(found);
            }
            for run in except {
                each_row(db, ROW, [run.to_bytes()], |row| Ok(_ = holders.remove(&row.get(0)?)))?;
            }
            for run in holders {
                each_row(db, CLUES, [run], |row| {
                    let clues: PackedClues = decode(blob(row, 0)?)?;
                    let (summary, facts) = (decode(blob(row, 1)?)?, decode(blob(row, 2)?)?);
                    found.extend(
                        clues
                            .unpack(&summary, &facts)
                            .filter(|clue| keys.binary_search_by_key(&stored(&clue.key), stored).is_ok()),
                    );
                    Ok(())
                })?;
            }
            Ok(found)
        })
    }
}

/// Joins the facts in one column and the scores, if there are any, in another.
pub(super) fn with_scores(row: &Row<'_>, facts: usize, scores: usize) -> Result<Facts> {
    let mut facts: Facts = decode(blob(row, facts)?)?;
    let scores = row.get_ref(scores)?.as_blob_or_null()?.map(decode::<Vec<Score>>).transpose()?;
    facts.scores.extend(scores.into_iter().flatten());
    Ok(facts)
}

/// A run as it is stored, less the columns that are simply copied from its record.
#[derive(Default)]
struct Version {
    class: u8,
    start: i64,
    analyser: i64,
    reach: i64,
    duration: i64,
    cost: Option<i64>,
    tokens: Option<i64>,
    tags: Vec<u8>,
    spills: Vec<u8>,
    summary: Vec<u8>,
    clues: Vec<u8>,
    facts: Vec<u8>,
}

impl Version {
    fn of(record: &StoredRun) -> Result<Self> {
        let StoredRun { summary, facts, .. } = record;
        let buckets = facts.calls().map(|(span, _)| Bucket::quarter(summary.start_time + span.start));
        let spills: BTreeSet<_> = buckets.filter(|bucket| *bucket != Bucket::quarter(summary.start_time)).collect();
        Ok(Self {
            class: summary.class as u8,
            start: summary.start_time.0,
            analyser: record.state.analyser.cast_signed(),
            reach: facts.reach().0,
            duration: summary.duration_ms.0,
            cost: summary.cost_usd.map(|cost| cost.0),
            tokens: summary.total_tokens.map(signed),
            tags: record.tags.iter().flat_map(|tag| tag.0.to_le_bytes()).collect(),
            spills: spills.into_iter().flat_map(|bucket| bucket.times().start().0.to_le_bytes()).collect(),
            summary: encode(summary)?,
            clues: encode(&record.clues)?,
            facts: encode(&facts.without_scores())?,
        })
    }

    /// With the run's row id. A value of the wrong type reads as empty, so that it can be replaced.
    fn stored(db: &Connection, run: TraceId) -> Result<Option<(i64, Self)>> {
        const SQL: &str =
            "SELECT id, class, start, analyser, tags, spills, summary, clues, facts, reach, duration, cost, tokens
            FROM runs LEFT JOIN details ON run = id WHERE trace_id = ?";
        let read = |row: &Row<'_>| {
            let [tags, spills, summary, clues, facts] =
                [4, 5, 6, 7, 8].map(|column| row.get(column).unwrap_or_default());
            let [start, analyser, reach, duration] = [2, 3, 9, 10].map(|column| row.get(column).unwrap_or_default());
            let (class, [cost, tokens]) =
                (row.get(1).unwrap_or(u8::MAX), [11, 12].map(|column| row.get(column).unwrap_or_default()));
            Ok((
                row.get(0)?,
                Self { class, start, analyser, reach, duration, cost, tokens, tags, spills, summary, clues, facts },
            ))
        };
        Ok(rows(db, SQL, [run.to_bytes()], read)?.pop())
    }

    fn share_bytes(&self) -> usize {
        self.summary.len() + self.facts.len()
    }

    fn replaced(self, run: i64, new: Option<&StoredRun>, new_bytes: usize) -> Replacement<'_> {
        let bytes = self.share_bytes() + new_bytes;
        Replacement { run, old: (!self.summary.is_empty()).then_some((self.summary, self.facts)), new, bytes }
    }

    /// Its rows in `labels`, without the run.
    fn labels(&self) -> Vec<[i64; 3]> {
        let (tags, spills) = (self.tags.as_chunks().0.iter(), self.spills.as_chunks().0.iter());
        let tags = tags.map(|tag| (Tag(i64::from_le_bytes(*tag)), self.start)).filter(|(tag, _)| tag.is_selective());
        let spills = spills.map(|time| (SPILL, i64::from_le_bytes(*time)));
        tags.chain(spills).map(|(tag, time)| [tag.0, time, self.class.into()]).collect()
    }

    /// Its rows in `clues`, without the run.
    fn clue_keys(&self) -> Result<Vec<[i64; 2]>> {
        let clues = if self.clues.is_empty() { None } else { readable(decode::<PackedClues>(&self.clues))? };
        Ok(clues.unwrap_or_default().keys().map(|key| [key.period, key.hash.cast_signed()]).collect())
    }
}

/// Gives what the statistics have to count, if anything.
fn put<'a>(db: &Connection, record: &'a StoredRun, new: &Version) -> Result<Option<Replacement<'a>>> {
    const INSERT: &str = "INSERT OR FAIL INTO runs (settled, received, spans, errors, hops, score, tags, spills,
        scores, state, summary, class, start, analyser, reach, duration, cost, tokens, trace_id)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    const UPDATE: &str = "UPDATE OR FAIL runs SET settled = ?, received = ?, spans = ?, errors = ?, hops = ?,
        score = ?, tags = ?, spills = ?, scores = ?, state = ?, summary = ? WHERE id = ?";
    // Apart, because setting a column rewrites its indexes even if its value is the same.
    const MOVE: &str = "UPDATE OR FAIL runs SET class = ?, start = ?, analyser = ? WHERE id = ?";
    const GROW: &str = "UPDATE OR FAIL runs SET reach = ?, duration = ?, cost = ?, tokens = ? WHERE id = ?";

    let (summary, Timestamp(received)) = (&record.summary, record.state.received);
    let columns = params![
        summary.settled,
        received,
        signed(summary.span_count),
        signed(summary.error_count),
        signed(summary.hop_count),
        summary.score,
        new.tags,
        new.spills,
        encode_unless_empty(&record.scores)?,
        encode(&record.state)?,
        new.summary,
    ];
    let (place, size) =
        (params![new.class, new.start, new.analyser], params![new.reach, new.duration, new.cost, new.tokens]);
    let (id, old) = match Version::stored(db, summary.trace_id)? {
        Some((id, old)) => {
            execute(db, UPDATE, &*[columns, params![id]].concat())?;
            if (old.class, old.start, old.analyser) != (new.class, new.start, new.analyser) {
                execute(db, MOVE, &*[place, params![id]].concat())?;
            }
            if (old.reach, old.duration, old.cost, old.tokens) != (new.reach, new.duration, new.cost, new.tokens) {
                execute(db, GROW, &*[size, params![id]].concat())?;
            }
            (id, old)
        }
        None if is_erased(db, summary.trace_id)? => return Ok(None),
        None => {
            execute(db, INSERT, &*[columns, place, size, params![summary.trace_id.to_bytes()]].concat())?;
            (db.last_insert_rowid(), Version::default())
        }
    };
    if (&old.clues, &old.facts) != (&new.clues, &new.facts) {
        execute(db, "INSERT OR REPLACE INTO details VALUES (?, ?, ?)", (id, &new.clues, &new.facts))?;
    }
    if !(old.summary.is_empty() && record.facts.scores.is_empty()) {
        put_scores(db, id, &record.facts.scores)?;
    }
    reindex(db, id, &old, new)?;
    // Settling usually changes nothing that is counted.
    let has_same_summary =
        || decode(&old.summary).is_ok_and(|old| RunSummary { settled: summary.settled, ..old } == *summary);
    Ok((old.facts != new.facts || !has_same_summary()).then(|| old.replaced(id, Some(record), new.share_bytes())))
}

fn put_scores(db: &Connection, run: i64, scores: &[Score]) -> Result<()> {
    match encode_unless_empty(scores)? {
        Some(scores) => execute(db, "INSERT OR REPLACE INTO scores VALUES (?, ?)", (run, scores)).map(drop),
        None => execute(db, "DELETE FROM scores WHERE run = ?", [run]).map(drop),
    }
}

/// Deletes a run's record, and gives what the statistics have to count.
pub(super) fn delete(db: &Connection, run: TraceId) -> Result<Option<Replacement<'static>>> {
    let Some((id, old)) = Version::stored(db, run)? else { return Ok(None) };
    reindex(db, id, &old, &Version::default())?;
    put_scores(db, id, &[])?;
    execute(db, "DELETE FROM details WHERE run = ?", [id])?;
    execute(db, "DELETE FROM runs WHERE id = ?", [id])?;
    Ok(Some(old.replaced(id, None, 0)))
}

fn reindex(db: &Connection, run: i64, old: &Version, new: &Version) -> Result<()> {
    const LABELS: [&str; 2] = [
        "DELETE FROM labels WHERE tag = ? AND time = ? AND class = ? AND run = ?",
        "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)",
    ];
    const CLUES: [&str; 2] =
        ["DELETE FROM clues WHERE period = ? AND hash = ? AND run = ?", "INSERT OR IGNORE INTO clues VALUES (?, ?, ?)"];
    if (old.class, old.start, &old.tags, &old.spills) != (new.class, new.start, &new.tags, &new.spills) {
        write_difference(db, LABELS, run, [old.labels(), new.labels()])?;
    }
    if old.clues != new.clues {
        write_difference(db, CLUES, run, [old.clue_keys()?, new.clue_keys()?])?;
    }
    Ok(())
}

fn write_difference<const N: usize>(
    db: &Connection,
    [delete, insert]: [&str; 2],
    run: i64,
    mut keys: [Vec<[i64; N]>; 2],
) -> Result<()> {
    keys.iter_mut().for_each(|keys| keys.sort_unstable());
    let [old, new] = &keys;
    for (sql, these, others) in [(delete, old, new), (insert, new, old)] {
        let mut only_here = these.iter().filter(|key| others.binary_search(key).is_err()).peekable();
        if only_here.peek().is_some() {
            let mut statement = db.prepare_cached(sql)?;
            only_here.try_for_each(|key| statement.execute(params_from_iter(key.iter().chain([&run]))).map(drop))?;
        }
    }
    Ok(())
}
