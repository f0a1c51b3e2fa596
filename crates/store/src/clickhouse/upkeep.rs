//! Removing data. Rows are replaced by empty ones at once, and their bytes are purged later.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use hopscope_model::TraceId;

use super::Project;
use super::client::Client;
use super::purge::Kind;
use super::wire::{id, of_runs, text};
use crate::paging::signed;
use crate::{Haste, Removal, Result, RunSize, StoreError, Upkeep, copy_project, open_embedded};

const RUNS_PER_STEP: usize = 10_000;

impl Upkeep for Project {
    fn remove(&self, runs: &[TraceId], how: Removal) -> Result<u64> {
        runs.chunks(RUNS_PER_STEP).map(|runs| self.remove_some(runs, how)).sum()
    }

    fn erased(&self, after: Option<TraceId>, limit: usize) -> Result<Vec<TraceId>> {
        self.client.rows(&format!(
            "SELECT trace_id FROM erased FINAL WHERE {} AND trace_id > {} ORDER BY trace_id LIMIT {}",
            self.own,
            after.map_or("0".into(), id),
            signed(limit)
        ))
    }

    fn thin(&self, runs: &[TraceId]) -> Result<()> {
        runs.chunks(RUNS_PER_STEP).try_for_each(|runs| {
            let time = self.note_removal(Kind::Thin, runs)?;
            self.rewrite_parts(runs, time, "metadata", "metadata", "body_bytes > 0")?;
            self.remove_words(runs)
        })
    }

    fn run_sizes(&self, runs: &[TraceId]) -> Result<Vec<RunSize>> {
        let mut sizes = HashMap::<TraceId, RunSize>::default();
        let parts = self.live_parts::<(u64, u64)>(runs, "true", "body_bytes, length(metadata)")?;
        let records = self.records(runs, "trace_id, toUInt64(0), length(summary) + length(clues) + length(facts)")?;
        for (run, (bodies, metadata)) in parts.into_iter().map(|((run, ..), bytes)| (run, bytes)).chain(records) {
            let size = sizes.entry(run).or_default();
            size.body_bytes += bodies;
            size.metadata_bytes += metadata;
        }
        Ok(runs.iter().map(|run| sizes.get(run).copied().unwrap_or_default()).collect())
    }

    fn reclaim(&self, haste: Haste) -> Result<()> {
        self.purge(haste)
    }

    fn disk_bytes(&self) -> Result<u64> {
        // Every partition's key begins with its project.
        self.client.row(&format!(
            "SELECT sum(bytes_on_disk) FROM system.parts
            WHERE database = currentDatabase() AND active AND extract(partition, '[a-z0-9_-]+') = {}",
            text(self.name.as_str())
        ))
    }

    fn backup(&self, folder: &Path) -> Result<()> {
        let target = open_embedded(folder)?;
        if target.projects()?.contains(&self.name) {
            return Err(StoreError::Invalid(format!("project {} exists already in {}", self.name, folder.display())));
        }
        copy_project(self, &*target.project(&self.name)?, |_| ()).map(drop)
    }
}

impl Project {
    pub(super) fn erased_among(
        &self,
        client: &Client,
        runs: impl Iterator<Item = TraceId>,
    ) -> Result<HashSet<TraceId>> {
        let runs: HashSet<_> = runs.collect();
        if runs.is_empty() {
            return Ok(runs);
        }
        let sql = format!("SELECT trace_id FROM erased WHERE {} AND {}", self.own, of_runs(&runs));
        Ok(client.rows(&sql)?.into_iter().collect())
    }

    fn remove_some(&self, runs: &[TraceId], how: Removal) -> Result<u64> {
        let selection = format!("{} AND {}", self.own, of_runs(runs));
        let records = self.pick("trace_id", &self.keys(&of_runs(runs)));
        let count = self.client.row(&format!(
            "SELECT uniqExact(trace_id) FROM (SELECT trace_id FROM parts FINAL WHERE {selection} UNION ALL {records})"
        ))?;
        let version = match how {
            Removal::Expire => self.note_removal(Kind::Expire, runs)?,
            Removal::Erase => {
                // First, so that a writer either sees the erasure or has its rows seen by what follows.
                self.insert("erased", "trace_id", runs)?;
                self.note_removal(Kind::Erase, runs)?;
                self.delete_documents_of(runs)?;
                i64::MAX
            }
        };
        self.rewrite_parts(runs, version, "deleted", "1", "true")?;
        // Last, so that a removal that fails half-way leaves the run listed, to be removed again.
        self.client.execute(&format!(
            "INSERT INTO records (project, start, trace_id, version, deleted)
            SELECT DISTINCT project, start, trace_id, {version}, 1 FROM starts WHERE {selection}"
        ))?;
        Ok(count)
    }

    /// Replaces the runs' parts that pass `condition` by rows with no blob but `column`.
    fn rewrite_parts(&self, runs: &[TraceId], version: i64, column: &str, value: &str, condition: &str) -> Result<()> {
        const KEPT: &str = "project, trace_id, digest, received, origin, batch, arrived";
        self.client.execute(&format!(
            "INSERT INTO parts ({KEPT}, version, {column})
            SELECT {KEPT}, {version}, {value} FROM parts FINAL WHERE {} AND {} AND {condition}",
            self.own,
            of_runs(runs)
        ))
    }
}
