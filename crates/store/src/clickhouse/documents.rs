//! Small records that features keep for themselves.

use hopscope_model::TraceId;

use super::Project;
use super::wire::{among, of_runs, text};
use crate::paging::signed;
use crate::{Document, Documents, KeyRange, Result};

impl Documents for Project {
    fn put_documents(&self, collection: &str, documents: &[Document]) -> Result<()> {
        let runs = || documents.iter().filter_map(|document| document.run);
        let erased = self.erased_among(&self.client, runs())?;
        let kept = documents.iter().filter(|document| document.run.is_none_or(|run| !erased.contains(&run)));
        let rows = kept.map(|Document { key, run, json }| (collection, key, run, json));
        self.insert("documents", "collection, key, trace_id, json", rows)?;
        // An erasure that began meanwhile may not have seen them.
        let erased_since = self.erased_among(&self.client, runs().filter(|run| !erased.contains(run)))?;
        self.delete_documents_of(&Vec::from_iter(erased_since))
    }

    fn documents_at(&self, collection: &str, keys: &[String]) -> Result<Vec<Document>> {
        if keys.is_empty() {
            Ok(Vec::new())
        } else {
            self.select_documents(collection, &among("key", keys.iter().map(text)))
        }
    }

    fn documents(&self, collection: &str, range: &KeyRange) -> Result<Vec<Document>> {
        let (direction, beyond) = if range.descending { ("DESC", "<") } else { ("ASC", ">") };
        let after = range.after.as_ref().map(|key| format!("AND key {beyond} {}", text(key))).unwrap_or_default();
        let limit = range.limit.map(|limit| format!("LIMIT {}", signed(limit))).unwrap_or_default();
        let prefix = text(&range.prefix);
        self.select_documents(
            collection,
            &format!("startsWith(key, {prefix}) {after} ORDER BY key {direction} {limit}"),
        )
    }

    fn delete_documents(&self, collection: &str, keys: &[String]) -> Result<()> {
        self.insert("documents", "collection, key, deleted", keys.iter().map(|key| (collection, key, true)))
    }

    fn collections(&self) -> Result<Vec<String>> {
        let own = &self.own;
        self.client.rows(&format!("SELECT DISTINCT collection FROM documents FINAL WHERE {own} ORDER BY collection"))
    }
}

impl Project {
    pub(super) fn delete_documents_of(&self, runs: &[TraceId]) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        self.client.execute(&format!(
            "INSERT INTO documents (project, collection, key, trace_id, deleted)
            SELECT project, collection, key, trace_id, 1 FROM documents FINAL WHERE {} AND {}",
            self.own,
            of_runs(runs)
        ))
    }

    fn select_documents(&self, collection: &str, rest: &str) -> Result<Vec<Document>> {
        let rows = self.client.rows(&format!(
            "SELECT key, trace_id, json FROM documents FINAL WHERE {} AND collection = {} AND {rest}",
            self.own,
            text(collection)
        ))?;
        Ok(rows.into_iter().map(|(key, run, json)| Document { key, run, json }).collect())
    }
}
