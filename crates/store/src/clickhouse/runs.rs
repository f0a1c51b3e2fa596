//! Runs' records.
//!
//! They lie in order of start, which a later span can move. Each writer notes its start in `starts`,
//! then reads the others together with a version, and deletes them in the insert that holds its own.
//! The writer with the latest version has seen every earlier one's start, so one row stands
//! however writes are repeated or delayed.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use hopscope_model::{Clue, ClueKey, Timestamp, TraceId};

use super::wire::{Blob, Get, among, of_runs};
use super::{NOW, Project, record};
use crate::clues::PackedClues;
use crate::codec::decode;
use crate::paging::signed;
use crate::tags::Tag;
use crate::{Result, Runs, StoredRun, StoredState};

impl Runs for Project {
    fn put_stored(&self, runs: &[StoredRun]) -> Result<()> {
        let mut runs: BTreeMap<_, _> = runs.iter().map(|run| (run.summary.trace_id, run)).collect();
        if runs.is_empty() {
            return Ok(());
        }
        self.insert("starts", "trace_id, start", runs.iter().map(|(id, run)| (id, run.summary.start_time)))?;
        let selection = format!("{} AND {}", self.own, of_runs(runs.keys()));
        let (version, starts, erased): (i64, Vec<(Timestamp, TraceId)>, Vec<TraceId>) = self.client.row(&format!(
            "SELECT {NOW}, groupUniqArray((start, trace_id)), (SELECT groupArray(trace_id) FROM erased WHERE {selection})
            FROM starts WHERE {selection}"
        ))?;
        // Having the lease after taking a version means that every successor's version is later.
        self.lease.check()?;
        erased.iter().for_each(|run| _ = runs.remove(run));

        let clues = runs
            .iter()
            .flat_map(|(id, run)| run.clues.keys().map(move |key| (key.period, key.hash, run.summary.start_time, id)));
        self.insert("clues", "period, hash, start, trace_id", clues)?;
        let settled = runs.iter().filter(|(_, run)| run.summary.settled);
        self.insert("backlog", "trace_id, received", settled.map(|(id, run)| (id, run.state.received)))?;

        let mut rows = Vec::new();
        runs.values().try_for_each(|run| record::put_live(&mut rows, self.name.as_str(), run, version))?;
        for (start, id) in starts {
            if runs.get(&id).is_some_and(|run| run.summary.start_time != start) {
                record::put_deleted(&mut rows, self.name.as_str(), (start, id), version);
            }
        }
        self.client.insert(&record::target(), rows)
    }

    fn stored(&self, runs: &[TraceId]) -> Result<Vec<StoredRun>> {
        type Row = (Blob, Blob, Blob, Blob, Vec<i64>, Vec<(String, f64)>);
        let read = |(summary, state, facts, clues, tags, scores): Row| {
            Ok(StoredRun {
                summary: decode(&summary.0)?,
                state: decode(&state.0)?,
                facts: decode(&facts.0)?,
                clues: decode(&clues.0)?,
                tags: tags.into_iter().map(Tag).collect(),
                scores: scores.into_iter().map(|(name, mean)| (name.into(), mean)).collect(),
            })
        };
        self.records(runs, "summary, state, facts, clues, tags, mean_scores")?.into_iter().map(read).collect()
    }

    fn run_states(&self, runs: &[TraceId]) -> Result<Vec<Option<StoredState>>> {
        let found: HashMap<TraceId, (Blob, Blob)> =
            self.records(runs, "trace_id, state, summary")?.into_iter().collect();
        let read = |(state, summary): &(Blob, Blob)| {
            Ok(StoredState { state: decode(&state.0)?, summary: decode(&summary.0)? })
        };
        runs.iter().map(|run| found.get(run).map(read).transpose()).collect()
    }

    fn unsettled(&self) -> Result<Vec<TraceId>> {
        self.client.rows(&format!("SELECT trace_id FROM records FINAL WHERE {} AND settled = 0", self.own))
    }

    fn outdated(&self, analyser: u64, limit: usize) -> Result<Vec<TraceId>> {
        self.client.rows(&format!(
            "SELECT trace_id FROM records FINAL WHERE {} AND analyser != {analyser}
            ORDER BY start DESC, trace_id DESC LIMIT {}",
            self.own,
            signed(limit)
        ))
    }

    fn clues(&self, keys: &[ClueKey], except: &[TraceId]) -> Result<Vec<Clue>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let periods = among("period", BTreeSet::from_iter(keys.iter().map(|key| key.period)));
        let hashes = among("hash", BTreeSet::from_iter(keys.iter().map(|key| key.hash)));
        let holders = format!(
            "SELECT start, trace_id FROM clues WHERE {} AND {periods} AND {hashes} AND NOT ({})",
            self.own,
            of_runs(except)
        );
        let (keys, mut found): (HashSet<_>, _) = (keys.iter().collect(), Vec::new());
        self.client.each(
            &self.pick("clues, summary, facts", &holders),
            |(clues, summary, facts): (Blob, Blob, Blob)| {
                let clues: PackedClues = decode(&clues.0)?;
                let (summary, facts) = (decode(&summary.0)?, decode(&facts.0)?);
                found.extend(clues.unpack(&summary, &facts).filter(|clue| keys.contains(&clue.key)));
                Ok(())
            },
        )?;
        Ok(found)
    }
}

impl Project {
    /// A query for the records whose start and id `keys` selects. Blobs are then read for those alone.
    pub(super) fn pick(&self, columns: &str, keys: &str) -> String {
        format!("SELECT {columns} FROM records FINAL WHERE {} AND (start, trace_id) IN ({keys})", self.own)
    }

    /// A query for the keys that the runs passing `condition` have had.
    pub(super) fn keys(&self, condition: &str) -> String {
        format!("SELECT start, trace_id FROM starts WHERE {} AND {condition}", self.own)
    }

    pub(super) fn records<T: Get>(&self, runs: &[TraceId], columns: &str) -> Result<Vec<T>> {
        if runs.is_empty() { Ok(Vec::new()) } else { self.client.rows(&self.pick(columns, &self.keys(&of_runs(runs)))) }
    }
}
