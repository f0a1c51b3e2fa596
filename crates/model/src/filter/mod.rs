//! The filter language, as a typed tree.

mod matching;
mod model_name;
mod parse;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FindingKind, RunClass, RunStatus, Text, Timestamp, TraceId};

pub use matching::mean_score;
pub use model_name::model_spellings;
pub use parse::FilterError;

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
    Pinned,
    /// Not settled.
    Open,
    Attribute {
        key: Text,
        value: Text,
    },
    Measure {
        measure: Measure,
        comparison: Comparison,
        value: f64,
    },
    /// Started at or after.
    Since(Timestamp),
    /// Started before.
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

    /// The phrases, each with whether it is negated.
    pub fn phrases(&self) -> impl Iterator<Item = (&str, bool)> {
        self.terms.iter().filter_map(|term| match &term.test {
            Test::Phrase(phrase) => Some((phrase.as_str(), term.negated)),
            _ => None,
        })
    }

    /// From the first time, up to but not including the second.
    pub fn time_range(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        let (mut since, mut until) = (None, None::<Timestamp>);
        for term in &self.terms {
            match (&term.test, term.negated) {
                (Test::Since(time), false) | (Test::Until(time), true) => since = since.max(Some(*time)),
                (Test::Until(time), false) | (Test::Since(time), true) => {
                    until = Some(until.map_or(*time, |other| other.min(*time)));
                }
                _ => {}
            }
        }
        (since, until)
    }

    /// The classes of run that can match.
    pub fn classes(&self) -> Vec<RunClass> {
        let mut classes = vec![RunClass::Agentic, RunClass::Plain, RunClass::Replay];
        if !self.terms.iter().any(|term| matches!(term.test, Test::Class(_))) {
            classes.truncate(1);
        }
        for term in &self.terms {
            if let Test::Class(wanted) = term.test {
                classes.retain(|class| wanted.is_none_or(|wanted| wanted == *class) != term.negated);
            }
        }
        classes
    }

    pub fn tests_only_time_and_class(&self) -> bool {
        self.terms.iter().all(|term| matches!(term.test, Test::Since(_) | Test::Until(_) | Test::Class(_)))
    }
}

impl Comparison {
    /// As the filter language and SQL both write it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Equal => "=",
            Self::GreaterOrEqual => ">=",
            Self::Greater => ">",
        }
    }

    fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Equal => left == right,
            Self::GreaterOrEqual => left >= right,
            Self::Greater => left > right,
        }
    }
}
