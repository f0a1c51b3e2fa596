//! Removing data, and looking after the files.

use std::path::Path;
use std::sync::atomic::Ordering;

use hopscope_model::TraceId;
use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::bodies::{self, Uses};
use super::connection::{Durability, execute, number, rows, trace_id};
use super::folder::{self, Files};
use super::rollups::{self, Replacement};
use super::{Project, parts, runs};
use crate::paging::signed;
use crate::{Haste, Removal, Result, RunSize, StoreError, Upkeep};

/// An append waits for at most this many runs to be removed.
const RUNS_PER_COMMIT: usize = 64;

impl Upkeep for Project {
    fn remove(&self, runs: &[TraceId], how: Removal) -> Result<u64> {
        if how == Removal::Erase {
            // The writer's lock keeps two erasures from writing the file at once.
            self.writer.write(Durability::Deferred, |_| self.files.note_erased(runs))?;
        }
        self.remove_noted(runs, how)
    }

    fn erased(&self, after: Option<TraceId>, limit: usize) -> Result<Vec<TraceId>> {
        const SQL: &str = "SELECT trace_id FROM erased WHERE trace_id > ? ORDER BY trace_id LIMIT ?";
        let after = after.map_or([0; 16], TraceId::to_bytes);
        self.readers.read(|db| rows(db, SQL, (after, signed(limit)), |row| trace_id(row, 0)))
    }

    fn thin(&self, runs: &[TraceId]) -> Result<()> {
        const MARK: &str = "UPDATE runs SET indexed = received, thinned = received WHERE trace_id = ? RETURNING id";
        self.in_steps(runs, |db, runs, uses| {
            runs.iter().try_for_each(|run| {
                parts::thin(db, *run, uses)?;
                let id = rows(db, MARK, [run.to_bytes()], |row| Ok(row.get(0)?))?.pop();
                id.map_or(Ok(()), |id| note_stale_words(db, id, false))
            })
        })?;
        self.delete_stale_words()
    }

    fn run_sizes(&self, runs: &[TraceId]) -> Result<Vec<RunSize>> {
        const METADATA: &str = "SELECT coalesce(sum(bytes), 0) FROM (
            SELECT length(metadata) AS bytes FROM parts WHERE trace_id = ?1
            UNION ALL SELECT length(summary) + length(clues) + length(facts)
            FROM runs JOIN details ON run = id WHERE trace_id = ?1)";
        self.readers.read(|db| {
            let size = |run: &TraceId| {
                let metadata_bytes = number(db, METADATA, [run.to_bytes()])?.cast_unsigned();
                Ok(RunSize { body_bytes: bodies::size(db, *run)?, metadata_bytes })
            };
            runs.iter().map(size).collect()
        })
    }

    fn reclaim(&self, _: Haste) -> Result<()> {
        if !self.reclaimable.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        let steps = || {
            self.writer.shrink()?;
            self.delete_stale_words()?;
            self.purge_deleted_words()?;
            self.search.shrink()?;
            self.writer.shrink()
        };
        steps().inspect_err(|_| self.reclaimable.store(true, Ordering::SeqCst))
    }

    fn rest(&self) -> Result<()> {
        self.search.rest(&self.files.search)?;
        self.writer.rest(&self.files.database)
    }

    fn disk_bytes(&self) -> Result<u64> {
        Ok(self.files.bytes())
    }

    fn backup(&self, folder: &Path) -> Result<()> {
        let target = Files::in_folder(folder, &self.name)?;
        if target.database.exists() {
            return Err(StoreError::Invalid(format!("{} exists already", target.database.display())));
        }
        let source = self.readers.open()?;
        // While nobody indexes, the index holds all that the project says it holds, and no other run.
        self.search.write(Durability::Deferred, |_| {
            source.execute_batch("BEGIN")?;
            number(&source, "SELECT EXISTS (SELECT 1 FROM runs), entries FROM search.deleted", [])
        })?;
        copy(&source, "search", &target.search)?;
        copy(&source, "main", &target.database)
    }
}

impl Project {
    /// Erases whatever a restored backup, or a crash during an erasure, has brought back.
    pub(super) fn erase_again(&self) -> Result<()> {
        let mut revived = Vec::new();
        for runs in self.files.erased()?.chunks(100_000) {
            self.readers.read(|db| {
                for run in runs {
                    if !is_erased(db, *run)? {
                        revived.push(*run);
                    }
                }
                Ok(())
            })?;
        }
        self.remove_noted(&revived, Removal::Erase).map(drop)
    }

    fn remove_noted(&self, runs: &[TraceId], how: Removal) -> Result<u64> {
        let mut count = 0;
        self.in_steps(runs, |db, runs, uses| {
            let mut deleted = Vec::new();
            for run in runs {
                count += u64::from(remove(db, *run, how, &mut deleted, uses)?);
            }
            // Nothing may stay pending, where it would hold the removed runs' last versions.
            rollups::fold(db, &deleted)
        })?;
        Ok(count)
    }

    fn in_steps(
        &self,
        runs: &[TraceId],
        mut step: impl FnMut(&Connection, &[TraceId], &mut Uses<'_>) -> Result<()>,
    ) -> Result<()> {
        for runs in runs.chunks(RUNS_PER_COMMIT) {
            self.writer.write(Durability::Synced, |db| {
                let mut uses = Uses::default();
                step(db, runs, &mut uses)?;
                uses.write(db)
            })?;
            self.reclaimable.store(true, Ordering::SeqCst);
        }
        Ok(())
    }
}

pub(super) fn is_erased(db: &Connection, run: TraceId) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM erased WHERE trace_id = ?")?.exists([run.to_bytes()])?)
}

/// Whether the run was there.
fn remove(
    db: &Connection,
    run: TraceId,
    how: Removal,
    deleted: &mut Vec<Replacement<'_>>,
    uses: &mut Uses<'_>,
) -> Result<bool> {
    if how == Removal::Erase {
        execute(db, "INSERT OR IGNORE INTO erased VALUES (?)", [run.to_bytes()])?;
        execute(db, "DELETE FROM documents WHERE trace_id = ?", [run.to_bytes()])?;
    }
    let parts = parts::remove(db, run, uses)?;
    let replacement = runs::delete(db, run)?;
    let record = replacement.as_ref().map(|replacement| replacement.run);
    deleted.extend(replacement);
    // A run that expired earlier has no row id any more, but its words may linger.
    if let Some(id) = record.or((how == Removal::Erase).then_some(0)) {
        note_stale_words(db, id, how == Removal::Erase)?;
    }
    Ok(parts > 0 || record.is_some())
}

fn note_stale_words(db: &Connection, run: i64, erased: bool) -> Result<()> {
    execute(db, "INSERT OR REPLACE INTO stale_words VALUES (?, ?)", (run, erased)).map(drop)
}

/// The copy gets its name only once it is whole.
fn copy(source: &Connection, schema: &str, target: &Path) -> Result<()> {
    let partial = target.with_extension("partial.db");
    folder::remove_database(&partial)?;
    folder::open_private(&partial)?;
    let mut destination = Connection::open(&partial)?;
    if Backup::new_with_names(source, schema, &mut destination, "main")?.step(-1)? != StepResult::Done {
        return Err(StoreError::Unavailable(format!("{} is in use", partial.display())));
    }
    drop(destination);
    // Restored over a folder, an empty log replaces one that a crash left there, which would corrupt the copy.
    let [database, log, _] = folder::with_logs(target);
    folder::open_private(&log)?;
    std::fs::rename(&partial, &database).map_err(folder::failed(&database))
}
