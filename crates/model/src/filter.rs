//! The filter language, as a typed tree.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FindingKind, RunClass, RunStatus, Text, Timestamp, TraceId};

/// Matches the runs that match every term. With no `Class` test, only agentic runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub negated: bool,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Workflow(Text),
    Agent(Text),
    Tool(Text),
    Model(Text),
    User(Text),
    Thread(Text),
    Status(RunStatus),
    Finding(FindingKind),
    /// `None` is any class.
    Class(Option<RunClass>),
    Attribute {
        key: Text,
        value: Text,
    },
    Measure {
        measure: Measure,
        comparison: Comparison,
        value: f64,
    },
    Since(Timestamp),
    Until(Timestamp),
    IdPrefix(Text),
    Ids(BTreeSet<TraceId>),
    /// A phrase in the run's bodies.
    Phrase(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    CostUsd,
    DurationMs,
    Tokens,
    Spans,
    Errors,
    Hops,
    Score(Text),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    GreaterOrEqual,
    Greater,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SortKey {
    #[default]
    StartTime,
    Duration,
    Cost,
    Tokens,
    Score,
    Findings,
    Agents,
    Status,
    Workflow,
    Query,
}

impl Filter {
    /// This filter with one more test.
    pub fn and(mut self, test: Test) -> Self {
        self.terms.push(Term { negated: false, test });
        self
    }
}
