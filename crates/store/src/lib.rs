//! Keeps Hopscope's runs. It knows nothing of how they are analysed.
//!
//! A [`Backend`] holds one [`Store`] per project. [`Part`]s are the facts; a [`RunRecord`] is derived
//! from them and can be written again at any time. No method needs a transaction across tables,
//! because ClickHouse has none. Every method blocks.

mod clickhouse;
mod clues;
mod codec;
mod copy;
mod facts;
mod paging;
mod rollup;
mod sqlite;
mod stored;
mod suggest;
mod tags;
mod types;
mod views;
mod words;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use hopscope_model::stats::{Dimension, MapEdge, StatsRow};
use hopscope_model::{
    Clue, ClueKey, Filter, Nanos, Part, ProjectName, RunRecord, RunState, RunSummary, StatsQuery, Text, TraceId,
};

pub use clickhouse::open_url;
pub use copy::{Copied, copy_project};
pub use sqlite::open_embedded;
pub use stored::{SettledRun, StoredRun};
pub use types::*;
pub use words::{Tokeniser, Words};

/// A database with any number of projects.
pub trait Backend: Send + Sync {
    fn projects(&self) -> Result<Vec<ProjectName>>;

    /// Creates the project if it is new.
    fn project(&self, name: &ProjectName) -> Result<Arc<dyn Store>>;

    /// Whether other servers may be writing to it too.
    fn is_shared(&self) -> bool;

    /// Takes or renews the right to do the background work for `term`. Always true if not shared.
    /// The term counts from before the call, and one of zero gives the right up.
    fn lease(&self, holder: &str, term: Nanos) -> Result<bool>;

    /// Whether a server has asked for the lease in the last day or so. Always false if not shared.
    fn is_in_service(&self) -> Result<bool>;
}

/// One project's data.
pub trait Store: Parts + Runs + Queries + TextIndex + Documents + Upkeep + Send + Sync {}

impl<T: Parts + Runs + Queries + TextIndex + Documents + Upkeep + Send + Sync> Store for T {}

/// What arrived. This is also the journal.
pub trait Parts {
    /// On disk when it returns. A part that is there already, or whose run was erased, is ignored.
    fn append(&self, parts: &[Part]) -> Result<()>;

    /// Whether it makes use of [`Part::common`].
    fn keeps_common_once(&self) -> bool {
        false
    }

    /// As [`Parts::append`], for history: a cursor that has reached the end afterwards is past these parts.
    fn restore(&self, parts: &[Part]) -> Result<()> {
        self.append(parts)
    }

    /// The parts of each run, oldest first, without bodies. An unknown run has none.
    fn parts(&self, runs: &[TraceId]) -> Result<Vec<Vec<Part>>>;

    /// The `bodies` of the parts with these digests. Thinned and unknown parts are left out.
    fn bodies(&self, run: TraceId, digests: &[u64]) -> Result<Vec<(u64, Vec<u8>)>>;

    /// Fills in up to `bytes` of these runs' bodies, in a store where that costs less than asking for each.
    fn preload_bodies(&self, _runs: &mut [Vec<Part>], _bytes: u64) -> Result<()> {
        Ok(())
    }

    /// Puts `new` in place of the parts with the digests `old`. A reader may see both, but never neither.
    /// The run keeps its place in [`Parts::changes`].
    fn replace_parts(&self, run: TraceId, old: &[u64], new: &[Part]) -> Result<()>;

    /// Runs that got a part after `cursor`, from up to `limit` parts. It may repeat one, but misses none.
    /// There may be any number of readers. A cursor from another store is taken for the beginning.
    fn changes(&self, cursor: ChangeCursor, limit: usize) -> Result<Changes>;
}

/// What analysis made of it.
pub trait Runs {
    /// Replaces each run's record, clues and share of the statistics, unless the run was erased.
    /// A crash may lose the latest calls, but only together with every later write.
    fn put_runs(&self, records: &[RunRecord]) -> Result<()> {
        self.put_stored(&Vec::from_iter(records.iter().map(StoredRun::of)))
    }

    /// As [`Runs::put_runs`], with what a store keeps of the records.
    fn put_stored(&self, runs: &[StoredRun]) -> Result<()>;

    /// As [`Runs::put_runs`], for runs that have settled unchanged. One that has no record is ignored.
    fn settle(&self, runs: &[SettledRun]) -> Result<()> {
        let settled: HashMap<_, _> = runs.iter().map(|run| (run.summary.trace_id, run)).collect();
        let mut stored = self.stored(&Vec::from_iter(settled.keys().copied()))?;
        stored.iter_mut().for_each(|run| run.settle(settled[&run.summary.trace_id]));
        self.put_stored(&stored)
    }

    /// Those of the runs that have a record, in any order.
    fn stored(&self, runs: &[TraceId]) -> Result<Vec<StoredRun>>;

    fn run_states(&self, runs: &[TraceId]) -> Result<Vec<Option<StoredState>>>;

    /// The runs whose records say that they have not settled.
    fn unsettled(&self) -> Result<Vec<TraceId>>;

    /// Up to `limit` runs whose [`RunState::analyser`] is not `analyser`, newest first.
    fn outdated(&self, analyser: u64, limit: usize) -> Result<Vec<TraceId>>;

    /// The clues that have one of these keys, of all runs but `except`. It may leave out a key with over
    /// [`ClueKey::most_clues`].
    fn clues(&self, keys: &[ClueKey], except: &[TraceId]) -> Result<Vec<Clue>>;
}

/// Reads over many runs. A phrase in a filter gives candidates, which the caller must verify: the
/// runs whose index has all its words, and those not indexed yet. A negated phrase excludes nothing.
pub trait Queries {
    /// Ties are broken by trace id, and unknown values come last.
    fn list(&self, query: &ListQuery) -> Result<RunPage>;

    /// One row per group and step that has anything in it. Spend falls at the time of its call, and
    /// all else at the start of its run.
    fn stats(&self, query: &StatsQuery) -> Result<Vec<StatsRow>>;

    fn workflow_map(&self, filter: &Filter) -> Result<Vec<MapEdge>>;

    fn symptoms(&self, filter: &Filter) -> Result<Vec<SymptomTotals>>;

    /// Conversations with a matching run, by their newest match. Totals cover the whole conversation.
    fn threads(&self, filter: &Filter, offset: usize, limit: usize) -> Result<Vec<ThreadSummary>>;

    /// Values of a dimension that begin with `prefix`, for suggestions. Users, threads and
    /// attributes come from recent runs only.
    fn values(&self, dimension: &Dimension, prefix: &str, limit: usize) -> Result<Vec<Text>>;

    fn attribute_keys(&self, limit: usize) -> Result<Vec<Text>>;

    /// A user's own query. It can only read, and only this project's documented views.
    fn sql(&self, query: &str, limits: SqlLimits) -> Result<Table>;
}

/// The words of runs' bodies. Writing it never holds up [`Parts::append`].
pub trait TextIndex {
    /// Up to `limit` settled runs that have had spans since they were last indexed, oldest first.
    fn unindexed(&self, limit: usize) -> Result<Vec<RunVersion>>;

    /// Replaces each run's entry with these words. The more runs at once, the smaller the index.
    fn index_words(&self, runs: &[(RunVersion, Words)]) -> Result<()>;
}

/// Small records that features keep for themselves: alerts, datasets, keys, baselines.
pub trait Documents {
    /// On disk when it returns. Each replaces the one with its key, unless its run was erased.
    fn put_documents(&self, collection: &str, documents: &[Document]) -> Result<()>;

    fn document(&self, collection: &str, key: &str) -> Result<Option<Document>> {
        Ok(self.documents_at(collection, &[key.into()])?.pop())
    }

    /// Those of `keys` that there are, in any order.
    fn documents_at(&self, collection: &str, keys: &[String]) -> Result<Vec<Document>>;

    /// In the order of their keys' bytes, or its reverse.
    fn documents(&self, collection: &str, range: &KeyRange) -> Result<Vec<Document>>;

    fn delete_documents(&self, collection: &str, keys: &[String]) -> Result<()>;

    /// The names of the collections that have a document, in order.
    fn collections(&self) -> Result<Vec<String>>;
}

/// Removing data, and looking after the files.
pub trait Upkeep {
    /// Takes the runs, and the documents that belong to them, out of every read before returning.
    /// Gives how many there were.
    fn remove(&self, runs: &[TraceId], how: Removal) -> Result<u64>;

    /// Up to `limit` ids of erased runs, in order, starting after `after`.
    fn erased(&self, after: Option<TraceId>, limit: usize) -> Result<Vec<TraceId>>;

    /// Removes the runs' bodies and their words, and nothing else.
    fn thin(&self, runs: &[TraceId]) -> Result<()>;

    /// The bytes of bodies and of metadata that each run holds.
    fn run_sizes(&self, runs: &[TraceId]) -> Result<Vec<RunSize>>;

    /// Gets removed bytes out of the files and gives the space back. Does nothing if there are none.
    fn reclaim(&self, haste: Haste) -> Result<()>;

    /// Gives back the disk and memory that only heavy writing needs.
    fn rest(&self) -> Result<()> {
        Ok(())
    }

    fn disk_bytes(&self) -> Result<u64>;

    /// Writes a consistent copy of the project into a data folder, while the server goes on.
    fn backup(&self, folder: &Path) -> Result<()>;
}

/// A run's [`RunState`], with what its last record said.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredState {
    pub state: RunState,
    pub summary: RunSummary,
}
