//! The arguments and answers of the store's methods.

use hopscope_model::filter::SortKey;
use hopscope_model::{Filter, Nanos, RunSummary, Spend, SymptomKind, Text, Timestamp, TraceId};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The caller's mistake: bad SQL, a bad cursor, a query past its limit.
    #[error("{0}")]
    Invalid(String),
    /// May pass: a full disk, a database that is down.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The store will not open: another server has it, or its format is newer.
    #[error("{0}")]
    Refused(String),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
}

/// A place in the order in which parts arrived. The default is the beginning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChangeCursor(pub i64);

impl ChangeCursor {
    /// The collection and key of the document that says how far analysis has got.
    pub const DOCUMENT: (&str, &str) = ("checkpoints", "analyst");
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changes {
    /// Each at most once.
    pub runs: Vec<TraceId>,
    pub cursor: ChangeCursor,
    /// The limit was reached.
    pub more: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListQuery {
    pub filter: Filter,
    pub sort: SortKey,
    pub ascending: bool,
    pub limit: usize,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunPage {
    pub runs: Vec<RunSummary>,
    pub total: u64,
    /// There are more than `total`.
    pub total_capped: bool,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SymptomTotals {
    pub kind: SymptomKind,
    pub subject: Text,
    pub runs: u64,
    pub spans: u64,
    /// The newest run that has it.
    pub example: TraceId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ThreadSummary {
    pub thread: Text,
    pub runs: u64,
    pub failed_runs: u64,
    pub first_start: Timestamp,
    pub last_start: Timestamp,
    pub spend: Spend,
    pub user: Option<Text>,
    /// The first run's.
    pub query: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SqlLimits {
    pub time: Nanos,
    pub rows: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<serde_json::Value>>,
    /// There were more rows than the limit.
    pub truncated: bool,
}

/// A run as it was when its latest span had arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunVersion {
    pub trace_id: TraceId,
    pub received: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub key: String,
    /// The run that it is erased with.
    pub run: Option<TraceId>,
    pub json: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub prefix: String,
    /// Start after this key, in the direction of reading.
    pub after: Option<String>,
    pub descending: bool,
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// For good: the ids are remembered, so that nothing brings the runs back.
    Erase,
    /// By age or to make room. Documents stay, and the runs may be imported again.
    Expire,
}

/// How soon the bytes of expired and thinned runs are to go. Those of erased runs always go at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Haste {
    /// A store for which it is costly may wait and do many together.
    Routine,
    Now,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunSize {
    pub body_bytes: u64,
    pub metadata_bytes: u64,
}
