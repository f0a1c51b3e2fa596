//! Problems in one run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Money, Nanos, SpanId, Text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: FindingKind,
    /// Names the problem within its run, and stays the same as more spans arrive.
    pub key: Text,
    pub agent: Option<Text>,
    pub span_id: SpanId,
    /// One plain sentence. It holds names and numbers, never a body.
    pub message: String,
    /// The money that the problem wasted.
    pub cost_usd: Option<Money>,
    /// The time that it wasted.
    pub time_ms: Option<Nanos>,
    /// For an invalid handoff, whether a retry passed.
    pub repaired: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Loop,
    Budget,
    HandoffInvalid,
    HopGap,
    BrokenTrace,
    GoalDrift,
    Anomaly,
}

impl FindingKind {
    pub const ALL: [Self; 7] = [
        Self::Loop,
        Self::Budget,
        Self::HandoffInvalid,
        Self::HopGap,
        Self::BrokenTrace,
        Self::GoalDrift,
        Self::Anomaly,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::Budget => "budget",
            Self::HandoffInvalid => "handoff_invalid",
            Self::HopGap => "hop_gap",
            Self::BrokenTrace => "broken_trace",
            Self::GoalDrift => "goal_drift",
            Self::Anomaly => "anomaly",
        }
    }
}
