//! Gets removed rows' bytes off the disk, with one mutation of each table for many removals.
//!
//! A mutation is not atomic, so the first pass leaves the empty rows that hide the others. The
//! second takes those too, along with whatever a write that was under way has added since.

use std::time::{Duration, Instant};

use hopscope_model::TraceId;

use super::client::LONGEST_REQUEST;
use super::wire::{of_runs, text};
use super::{NOW, Project};
use crate::paging::signed;
use crate::{Haste, Result, StoreError};

const RUNS_PER_PURGE: usize = 100_000;
const REMOVALS_PER_PURGE: usize = 500;
const SECOND_PASS_AFTER: Duration = LONGEST_REQUEST.saturating_mul(2);
/// Parts lie in order of id, so a mutation rewrites most of a week however few runs it is for.
const ROUTINE_PURGE_EVERY: Duration = Duration::from_secs(6 * 3600);
/// Mutations go on after this, but the caller has other work.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);
const FINISHED: u8 = 2;

/// The numbers are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Erase = 0,
    Expire = 1,
    Thin = 2,
}

struct Removed {
    time: i64,
    id: u64,
    kind: u8,
    passes: u8,
    runs: Vec<TraceId>,
}

impl Removed {
    fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u8
    }

    /// A run may come back after it has expired, and get new bodies after it was thinned.
    fn rows(&self) -> String {
        format!("{} AND version <= {}", of_runs(&self.runs), if self.is(Kind::Erase) { i64::MAX } else { self.time })
    }

    /// The rows of `table` that this pass deletes.
    fn deletes(&self, table: &str) -> Option<String> {
        let also = match table {
            "words" if self.is(Kind::Thin) => "NOT thinned",
            _ if self.is(Kind::Thin) => return None,
            "parts" | "records" if self.passes == 0 => "NOT deleted",
            "parts" | "records" => "true",
            _ if self.is(Kind::Erase) => "true",
            "documents" => return None,
            _ if self.passes == 0 => "true",
            _ => return None,
        };
        Some(format!("{} AND {also}", self.rows()))
    }
}

impl Project {
    /// Gives the time of the removal, which is later than the version of every row that it covers.
    pub(super) fn note_removal(&self, kind: Kind, runs: &[TraceId]) -> Result<i64> {
        let time = self.client.row(&format!("SELECT {NOW}"))?;
        self.insert("removals", "time, id, kind, runs", [(time, fastrand::u64(..), kind as u8, runs.to_vec())])?;
        Ok(time)
    }

    pub(super) fn purge(&self, haste: Haste) -> Result<()> {
        let routine_is_due = || {
            self.client.row(&format!(
                "SELECT count() > 0 FROM removals FINAL WHERE {} AND passes < {FINISHED} AND time < {NOW} - {}",
                self.own,
                signed(ROUTINE_PURGE_EVERY.as_nanos())
            ))
        };
        let only_erasures = haste == Haste::Routine && !routine_is_due()?;
        loop {
            self.await_mutations()?;
            match self.due_removals(only_erasures)? {
                due if due.is_empty() => return Ok(()),
                due => self.start_purging(due)?,
            }
        }
    }

    fn start_purging(&self, due: Vec<Removed>) -> Result<()> {
        if due.iter().any(|removed| removed.is(Kind::Erase)) {
            // A document's earlier version may belong to no run, and must not reappear.
            self.client.execute(&format!("OPTIMIZE TABLE documents PARTITION {} FINAL", text(self.name.as_str())))?;
        }
        for table in ["parts", "records", "words", "documents", "clues", "starts", "backlog"] {
            self.mutate(table, "DELETE", due.iter().filter_map(|removed| removed.deletes(table)))?;
        }
        let thinned = due.iter().filter(|removed| removed.is(Kind::Thin));
        self.mutate("parts", "UPDATE bodies = ''", thinned.map(|removed| removed.rows() + " AND body_bytes > 0"))?;

        let progress = due.into_iter().map(|removed| {
            let passes = if removed.is(Kind::Thin) { FINISHED } else { removed.passes + 1 };
            (removed.time, removed.id, removed.kind, passes, if passes < FINISHED { removed.runs } else { Vec::new() })
        });
        self.insert("removals", "time, id, kind, passes, runs", progress)
    }

    /// Erasures come first.
    fn due_removals(&self, only_erasures: bool) -> Result<Vec<Removed>> {
        let kinds = if only_erasures { format!("kind = {}", Kind::Erase as u8) } else { "true".into() };
        let rows = self.client.rows(&format!(
            "SELECT time, id, kind, passes, runs FROM removals FINAL
            WHERE {} AND {kinds} AND (passes = 0 OR passes = 1 AND time < {NOW} - {})
            QUALIFY sum(length(runs)) OVER (ORDER BY kind, time, id) <= {RUNS_PER_PURGE}
            ORDER BY kind, time, id LIMIT {REMOVALS_PER_PURGE}",
            self.own,
            signed(SECOND_PASS_AFTER.as_nanos()),
        ))?;
        Ok(rows.into_iter().map(|(time, id, kind, passes, runs)| Removed { time, id, kind, passes, runs }).collect())
    }

    /// ClickHouse keeps a mutation, and finishes it even across a restart.
    fn mutate(&self, table: &str, action: &str, conditions: impl Iterator<Item = String>) -> Result<()> {
        match Vec::from_iter(conditions).join(" OR ") {
            any if any.is_empty() => Ok(()),
            any => self.client.execute(&format!("ALTER TABLE {table} {action} WHERE {} AND ({any})", self.own)),
        }
    }

    /// Failing keeps a caller that measures the disk next from removing more than it has to.
    fn await_mutations(&self) -> Result<()> {
        const SQL: &str = "SELECT count() = 0 FROM system.mutations WHERE database = currentDatabase() AND NOT is_done";
        let began = Instant::now();
        while !self.client.row::<bool>(SQL)? {
            if began.elapsed() > LONGEST_WAIT {
                return Err(StoreError::Unavailable("ClickHouse is still purging removed data".into()));
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}
