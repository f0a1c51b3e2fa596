//! The search index: each run's distinct words, under ClickHouse's text index.

use hopscope_model::{Timestamp, TraceId};

use super::Project;
use super::wire::text;
use crate::paging::signed;
use crate::words::{Wanted, Words, wanted_words};
use crate::{Result, RunVersion, TextIndex};

impl TextIndex for Project {
    fn unindexed(&self, limit: usize) -> Result<Vec<RunVersion>> {
        let sql = format!("{} ORDER BY received, trace_id LIMIT {}", self.backlog("trace_id, received"), signed(limit));
        let runs: Vec<(TraceId, Timestamp)> = self.client.rows(&sql)?;
        Ok(runs.into_iter().map(|(trace_id, received)| RunVersion { trace_id, received }).collect())
    }

    fn index_words(&self, runs: &[(RunVersion, Words)]) -> Result<()> {
        let erased = self.erased_among(&self.client, runs.iter().map(|(version, _)| version.trace_id))?;
        let kept = runs.iter().filter(|(version, _)| !erased.contains(&version.trace_id));
        let rows = kept.map(|(run, Words(words))| (run.trace_id, run.received, format!(" {words}")));
        self.insert("words", "trace_id, received, words", rows)?;
        self.mark_indexed(runs.iter().map(|(version, _)| (version.trace_id, version.received)))
    }
}

impl Project {
    /// The condition that a record is among a phrase's candidates, if the index can narrow them down.
    pub(super) fn may_contain(&self, phrase: &str) -> Option<String> {
        let tests = wanted_words(phrase).into_iter().map(|Wanted { word, prefix }| match prefix {
            // The index finds the words that hold it. Words have no character that LIKE treats specially.
            true => format!(
                "words LIKE {} AND position(words, {}) > 0",
                text(format!("%{word}%")),
                text(format!(" {word}"))
            ),
            false => format!("hasAllTokens(words, [{}])", text(word)),
        });
        let tests = Some(Vec::from_iter(tests).join(" AND ")).filter(|tests| !tests.is_empty())?;
        Some(format!(
            "settled = 0 OR trace_id IN (SELECT trace_id FROM words FINAL WHERE {} AND {tests} UNION ALL {})",
            self.own,
            self.backlog("trace_id")
        ))
    }

    pub(super) fn remove_words(&self, runs: &[TraceId]) -> Result<()> {
        let versions: Vec<(TraceId, Timestamp)> = self.records(runs, "trace_id, received")?;
        self.insert("words", "trace_id, received, thinned", versions.iter().map(|version| (version, true)))?;
        self.mark_indexed(versions)
    }

    fn mark_indexed(&self, versions: impl IntoIterator<Item = (TraceId, Timestamp)>) -> Result<()> {
        self.insert("backlog", "trace_id, received, done", versions.into_iter().map(|version| (version, true)))
    }

    fn backlog(&self, columns: &str) -> String {
        format!("SELECT {columns} FROM backlog FINAL WHERE {} AND done = 0", self.own)
    }
}
