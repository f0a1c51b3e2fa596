//! Small records that features keep for themselves.

use std::sync::atomic::Ordering;

use rusqlite::Row;

use super::Project;
use super::connection::{Durability, execute, rows, trace_id};
use super::upkeep::is_erased;
use crate::paging::signed;
use crate::{Document, Documents, KeyRange, Result};

const SELECT: &str = "SELECT CAST(key AS TEXT), trace_id, json FROM documents WHERE collection = ?";

impl Documents for Project {
    fn put_documents(&self, collection: &str, documents: &[Document]) -> Result<()> {
        const SQL: &str = "INSERT OR REPLACE INTO documents VALUES (NULL, ?, ?, ?, ?)";
        self.writer.write(Durability::Synced, |db| {
            for Document { key, run, json } in documents {
                if !run.map_or(Ok(false), |run| is_erased(db, run))? {
                    execute(db, SQL, (collection, key.as_bytes(), run.map(|run| run.to_bytes()), json))?;
                }
            }
            Ok(())
        })
    }

    fn documents_at(&self, collection: &str, keys: &[String]) -> Result<Vec<Document>> {
        let sql = format!("{SELECT} AND key = ?");
        let found = |db: &_, key: &String| Ok(rows(db, &sql, (collection, key.as_bytes()), read)?.pop());
        self.readers.read(|db| keys.iter().filter_map(|key| found(db, key).transpose()).collect())
    }

    fn documents(&self, collection: &str, range: &KeyRange) -> Result<Vec<Document>> {
        // No UTF-8 has the byte 0xff, and nothing lies between a key and that key with a zero after it.
        let (mut from, mut until) = (range.prefix.as_bytes().to_vec(), [range.prefix.as_bytes(), &[0xff]].concat());
        match &range.after {
            Some(after) if range.descending => until = until.min(after.as_bytes().to_vec()),
            Some(after) => from = from.max([after.as_bytes(), &[0]].concat()),
            None => {}
        }
        let direction = if range.descending { "DESC" } else { "ASC" };
        let sql = format!("{SELECT} AND key >= ? AND key < ? ORDER BY key {direction} LIMIT ?");
        self.readers.read(|db| rows(db, &sql, (collection, from, until, range.limit.map_or(-1, signed)), read))
    }

    fn delete_documents(&self, collection: &str, keys: &[String]) -> Result<()> {
        const SQL: &str = "DELETE FROM documents WHERE collection = ? AND key = ?";
        let delete = |db: &_| keys.iter().try_for_each(|key| execute(db, SQL, (collection, key.as_bytes())).map(drop));
        self.writer.write(Durability::Synced, delete)?;
        self.reclaimable.store(true, Ordering::SeqCst);
        Ok(())
    }

    fn collections(&self) -> Result<Vec<String>> {
        const SQL: &str = "SELECT DISTINCT collection FROM documents ORDER BY collection";
        self.readers.read(|db| rows(db, SQL, [], |row| Ok(row.get(0)?)))
    }
}

fn read(row: &Row<'_>) -> Result<Document> {
    let run = row.get_ref(1)?.as_blob_or_null()?.map(|_| trace_id(row, 1)).transpose()?;
    Ok(Document { key: row.get(0)?, run, json: row.get(2)? })
}
