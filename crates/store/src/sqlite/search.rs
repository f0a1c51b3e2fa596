//! The search index. It is a file of its own, with its own writer, so that it never delays an append.

use std::path::Path;

use hopscope_model::Timestamp;
use rusqlite::Connection;

use super::connection::{Durability, Writer, execute, number, rows, trace_id};
use super::{Project, folder, format};
use crate::paging::signed;
use crate::words::{Words, wanted_words};
use crate::{Result, RunVersion, StoreError, TextIndex};

/// An index that is missing or damaged is made again.
pub(super) fn open(path: &Path, project: &Writer) -> Result<Writer> {
    let forget = || {
        const SQL: &str = "UPDATE runs SET indexed = NULL WHERE indexed IS NOT NULL AND indexed IS NOT thinned";
        project.write(Durability::Synced, |db| execute(db, SQL, []))
    };
    if path.exists() {
        match Writer::open(path, format::SEARCH) {
            Err(StoreError::Damaged(reason)) => tracing::warn!(reason, "rebuilding a damaged search index"),
            opened => return opened,
        }
    }
    forget()?;
    folder::remove_database(path)?;
    Writer::open(path, format::SEARCH)
}

/// The FTS5 query for a phrase's candidates. Words have only letters and digits, so quotes hold them.
pub(super) fn match_expression(phrase: &str) -> Option<String> {
    let words = wanted_words(phrase).into_iter();
    let terms: Vec<_> =
        words.map(|wanted| format!("\"{}\"{}", wanted.word, if wanted.prefix { "*" } else { "" })).collect();
    (!terms.is_empty()).then(|| terms.join(" AND "))
}

impl TextIndex for Project {
    fn unindexed(&self, limit: usize) -> Result<Vec<RunVersion>> {
        const SQL: &str = "SELECT trace_id, received FROM runs INDEXED BY runs_unindexed
            WHERE indexed IS NOT received AND settled ORDER BY received LIMIT ?";
        self.readers.read(|db| {
            rows(db, SQL, [signed(limit)], |row| {
                Ok(RunVersion { trace_id: trace_id(row, 0)?, received: Timestamp(row.get(1)?) })
            })
        })
    }

    fn index_words(&self, runs: &[(RunVersion, Words)]) -> Result<()> {
        // A run that was thinned or removed since its text was read must not get its words back.
        const FIND: &str = "SELECT id FROM runs WHERE trace_id = ? AND (thinned IS NULL OR thinned < ?)";
        const MARK: &str = "UPDATE OR FAIL runs SET indexed = ?2 WHERE id = ?1 AND (thinned IS NULL OR thinned < ?2)";
        self.delete_stale_words()?;
        let indexed = self.search.write(Durability::Synced, |index| {
            let mut found = Vec::new();
            self.readers.read(|db| {
                runs.iter().try_for_each(|(version, Words(words))| {
                    let key = (version.trace_id.to_bytes(), version.received.0);
                    rows(db, FIND, key, |row| Ok((row.get::<_, i64>(0)?, key.1, words))).map(|row| found.extend(row))
                })
            })?;
            // FTS5 writes a new segment whenever a rowid is not above the last.
            found.sort_by_key(|(id, ..)| *id);
            found.iter().try_for_each(|(id, ..)| delete_words(index, *id, false))?;
            for (id, _, words) in &found {
                execute(index, "INSERT OR REPLACE INTO words (rowid, text) VALUES (?, ?)", (id, words))?;
            }
            Ok(found)
        })?;
        self.writer.write(Durability::Deferred, |db| {
            indexed.iter().try_for_each(|(id, received, _)| execute(db, MARK, (id, received)).map(drop))
        })
    }
}

impl Project {
    pub(super) fn delete_stale_words(&self) -> Result<()> {
        const STALE: &str = "SELECT run, erased FROM stale_words LIMIT 4096";
        loop {
            let stale: Vec<(i64, bool)> =
                self.readers.read(|db| rows(db, STALE, [], |row| Ok((row.get(0)?, row.get(1)?))))?;
            if stale.is_empty() {
                return Ok(());
            }
            self.search.write(Durability::Synced, |index| {
                stale.iter().try_for_each(|(run, erased)| delete_words(index, *run, *erased))
            })?;
            self.writer.write(Durability::Deferred, |db| {
                const DONE: &str = "DELETE FROM stale_words WHERE run = ? AND erased = ?";
                stale.iter().try_for_each(|row| execute(db, DONE, *row).map(drop))
            })?;
        }
    }

    /// Rewrites the index without its deleted entries: after any erasure, or once they are a tenth of it.
    pub(super) fn purge_deleted_words(&self) -> Result<()> {
        const DUE: &str = "SELECT entries, erased FROM deleted
            WHERE entries > 0 AND (erased > 0 OR entries * 10 >= (SELECT count(*) FROM words_docsize))";
        const MERGE: &str = "INSERT INTO words (words, rank) VALUES ('merge', ?)";
        const PAGES_PER_STEP: i64 = 2000;
        let due = self.search.write(Durability::Deferred, |index| {
            rows(index, DUE, [], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?)))
        })?;
        let Some(purged) = due.first() else { return Ok(()) };
        // A negative count starts a merge of every segment, and a positive one carries it on.
        let mut pages = -PAGES_PER_STEP;
        let mut step = |index: &Connection| {
            let before = index.total_changes();
            execute(index, MERGE, [std::mem::replace(&mut pages, PAGES_PER_STEP)])?;
            // The statement itself counts as one change.
            Ok(index.total_changes() - before > 1)
        };
        while self.search.write(Durability::Deferred, &mut step)? {}
        const DONE: &str = "UPDATE deleted SET entries = entries - ?, erased = erased - ?";
        self.search.write(Durability::Synced, |index| execute(index, DONE, *purged).map(drop))
    }
}

/// An erased run counts even without an entry, because one that it had before may linger.
fn delete_words(index: &Connection, run: i64, erased: bool) -> Result<()> {
    let present = number(index, "SELECT count(*) FROM words_docsize WHERE id = ?", [run])? > 0;
    if present {
        execute(index, "DELETE FROM words WHERE rowid = ?", [run])?;
    }
    if present || erased {
        const COUNT: &str = "UPDATE deleted SET entries = entries + ?1, erased = erased + ?2 WHERE entries + ?1 > 0";
        execute(index, COUNT, (present, erased))?;
    }
    Ok(())
}
