//! The unit of durable storage.

use crate::{Timestamp, TraceId};

/// What one request brought for one run, packed. The store does not look inside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub trace_id: TraceId,
    /// A hash of what it holds, which names the part within its run.
    pub digest: u64,
    pub received: Timestamp,
    pub origin: Origin,
    pub metadata: Vec<u8>,
    /// Empty if the part has none, if they were thinned, or if they were not asked for.
    pub bodies: Vec<u8>,
    /// The lengths of the stretches that end `bodies` and that other runs have too. A store may keep each once.
    pub common: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// From a running program.
    Live = 0,
    /// From a file. It is history, so it raises no alert.
    Import = 1,
    /// Annotations, which do not reopen a run.
    Annotation = 2,
}
