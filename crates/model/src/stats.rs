//! Questions about many runs, and their answers.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Filter, HopKind, Nanos, Spend, Text, Timestamp};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatsQuery {
    pub filter: Filter,
    pub group_by: Option<Dimension>,
    /// The starts of a time series' steps, ascending. Empty for totals over the filter's whole range.
    pub steps: Vec<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dimension {
    Workflow,
    Agent,
    Model,
    Tool,
    Status,
    Finding,
    User,
    Thread,
    Attribute(Text),
}

const DIMENSIONS: [(&str, Dimension); 8] = [
    ("workflow", Dimension::Workflow),
    ("agent", Dimension::Agent),
    ("model", Dimension::Model),
    ("tool", Dimension::Tool),
    ("status", Dimension::Status),
    ("finding", Dimension::Finding),
    ("user", Dimension::User),
    ("thread", Dimension::Thread),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not one of workflow, agent, model, tool, status, finding, user, thread or attr.KEY")]
pub struct DimensionError(Text);

impl FromStr for Dimension {
    type Err = DimensionError;

    fn from_str(text: &str) -> Result<Self, DimensionError> {
        if let Some(key) = text.strip_prefix("attr.").filter(|key| !key.is_empty()) {
            return Ok(Self::Attribute(key.into()));
        }
        let named = DIMENSIONS.into_iter().find(|(name, _)| *name == text);
        named.map(|(_, dimension)| dimension).ok_or_else(|| DimensionError(Text::shortened(text, 80)))
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(key) => f.pad(&format!("attr.{key}")),
            _ => f.pad(DIMENSIONS.iter().find(|(_, dimension)| dimension == self).map_or("", |(name, _)| name)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StatsRow {
    /// `None` without grouping, and for what has no value in the dimension.
    pub group: Option<Text>,
    pub step: Option<Timestamp>,
    pub figures: Figures,
}

/// By agent, model or tool, the counts and times are of invocations or calls; otherwise of runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Figures {
    pub runs: u64,
    pub spans: u64,
    /// Runs, invocations or calls.
    pub count: u64,
    /// Those of `count` that failed.
    pub errors: u64,
    pub error_rate: Option<f64>,
    pub runs_with_findings: u64,
    #[serde(flatten)]
    pub spend: Spend,
    pub total_tokens: Option<u64>,
    /// Cache reads as a share of input tokens.
    pub cache_hit_rate: Option<f64>,
    pub mean_ms: Option<Nanos>,
    pub p50_ms: Option<Nanos>,
    pub p95_ms: Option<Nanos>,
    pub p99_ms: Option<Nanos>,
    pub mean_score: Option<f64>,
}

/// An edge of the workflow map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MapEdge {
    pub from: Text,
    pub to: Text,
    pub kind: HopKind,
    pub count: u64,
    /// Hops that were invalid or unanswered, or whose receiver failed.
    pub failures: u64,
    pub failure_rate: f64,
    pub mean_gap_ms: Option<Nanos>,
    /// What the receivers spent, shared between the hops that led to each.
    pub cost_usd: Option<crate::Money>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dimensions_print_as_they_are_written() {
        for name in DIMENSIONS.map(|(name, _)| name).into_iter().chain(["attr.app.customer"]) {
            assert_eq!(name.parse::<Dimension>().unwrap().to_string(), name);
        }
        assert!("attr.".parse::<Dimension>().is_err());
    }
}
