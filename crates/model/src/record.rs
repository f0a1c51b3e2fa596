//! A run as the store indexes it. It is derived from the run's parts, and replaces its last version.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Evidence, Relation, Run, SpanId, Text, Timestamp, TraceId};

#[derive(Clone, Debug, PartialEq)]
pub struct RunRecord {
    /// Spend by agent, model and time is in the counted calls of `run.spans`.
    pub run: Run,
    pub clues: Vec<Clue>,
    pub symptoms: Vec<Symptom>,
    pub state: RunState,
}

/// What the next analysis of a run needs to know of the last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunState {
    /// A hash of the analyser's version, prices and settings. A run with another is analysed again.
    pub analyser: u64,
    /// When its latest span arrived.
    pub received: Timestamp,
    /// The workflow's learned limit when the run first settled, so that later history changes nothing.
    pub hop_limit: Option<u64>,
    /// The runs whose clues matched.
    pub related: Vec<TraceId>,
}

/// Something in one run that another run may complete or repeat.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Clue {
    pub key: ClueKey,
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub evidence: Evidence,
    /// The part that this run would play.
    pub side: Relation,
    pub start: Timestamp,
    pub end: Timestamp,
    pub agent: Option<Text>,
    /// Whatever else its kind of evidence needs in order to confirm a match.
    pub detail: u64,
}

/// Clues can match only if their keys are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClueKey {
    /// A coarse time, so that keys written together lie together in an index. 0 if time is no guide.
    pub period: i64,
    pub hash: u64,
}

impl ClueKey {
    /// A key that more clues than this share says nothing of any of them, as with a mock's constant response id.
    /// Comparing them all would take quadratic time. Any number of runs may link to one.
    pub fn most_clues(self) -> usize {
        if self.period == 0 { usize::MAX } else { 256 }
    }
}

/// A fault in a run's instrumentation, for `hopscope doctor`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Symptom {
    pub kind: SymptomKind,
    /// The instrumentation scope at fault, or the unpriced model.
    pub subject: Text,
    pub spans: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SymptomKind {
    DoubleInstrumentation,
    DroppedAttributes,
    TruncatedBodies,
    NoUsage,
    NoContent,
    UnpricedModel,
    LostContext,
    RejectedSpans,
}
