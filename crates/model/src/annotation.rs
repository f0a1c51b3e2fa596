//! What is said about a run after the fact. It is stored with the run, and erased with it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Finding, SpanId, Text, Timestamp};

/// The name of the score that stands for a run in lists and statistics.
pub const OVERALL: &str = "overall";

/// Of the annotations of a run that share a key, the latest stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    pub key: Text,
    pub at: Timestamp,
    pub remark: Remark,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remark {
    Score(Score),
    /// A finding that needs more than the run's spans: an anomaly or a goal drift.
    Finding(Finding),
    /// Keeps the run's bodies.
    Pin,
    /// Takes back what had this key.
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub name: Text,
    /// Null for a label alone, and for what could not be judged; `reason` then says why.
    pub value: Option<f64>,
    pub label: Option<Text>,
    pub reason: Option<String>,
    pub source: ScoreSource,
    /// The judging model or the person.
    pub author: Option<Text>,
    pub target: ScoreTarget,
    /// Present if the target is a span.
    pub span_id: Option<SpanId>,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScoreSource {
    Check,
    Judge,
    Person,
    /// Sent by another program, through the API or as telemetry.
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScoreTarget {
    Run,
    Span,
    /// The conversation up to and including the run.
    Thread,
}
