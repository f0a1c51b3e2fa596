//! `[[alerts.rules]]`, and what each kind of rule means.

use hopscope_model::filter::{Comparison, Measure, Term, Test};
use hopscope_model::{Filter, FindingKind, ProjectName, Run, RunStatus, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::checked_table;
use super::threshold::Threshold;
use crate::alerts::alert::Severity;

#[derive(Clone)]
pub struct Rule {
    pub text: RuleText,
    pub filter: Filter,
    pub trigger: Trigger,
}

#[derive(Clone)]
pub enum Trigger {
    /// The filter names these findings, and the rule routes their alerts.
    Findings(Vec<FindingKind>),
    /// Each run that matches is an alert.
    Run,
    Threshold(Threshold),
}

/// A rule as `hopscope.toml` writes it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = AlertRule)]
pub struct RuleText {
    pub name: String,
    /// Null for every project.
    pub project: Option<ProjectName>,
    /// Which runs it is about, in the filter language.
    #[serde(default, deserialize_with = "filter_text")]
    pub filter: String,
    /// A threshold, such as `error_rate > 5%`, `p95 > 10s`, `cost > 5`, `mean_score < 3` or `no_data`.
    #[serde(default, deserialize_with = "when_text")]
    pub when: Option<String>,
    /// How far back a threshold looks, such as `5m`.
    pub window: Option<String>,
    /// The fewest runs that a rate, percentile or mean is taken from; null is 5.
    pub min_runs: Option<u64>,
    /// Null is `warning`, or for a finding its own.
    pub severity: Option<Severity>,
    /// Null for every sink.
    pub sinks: Option<Vec<String>>,
}

fn filter_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    parse_filter(&text).map(|_| text).map_err(D::Error::custom)
}

fn when_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.as_deref().map(Threshold::check).transpose().map(|_| text).map_err(D::Error::custom)
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, Self::new)
    }
}

impl Rule {
    pub fn new(text: RuleText) -> Result<Self, String> {
        let (name, filter) = (&text.name, parse_filter(&text.filter)?);
        let finding = |term: &Term| match term.test {
            Test::Finding(kind) if !term.negated => Some(kind),
            _ => None,
        };
        let findings: Vec<FindingKind> = filter.terms.iter().filter_map(finding).collect();
        let trigger = match (&text.when, &text.window) {
            (Some(when), Some(window)) => Trigger::Threshold(Threshold::new(when, window, text.min_runs)?),
            (Some(_), None) => return Err(format!("rule {name:?} needs a window, such as \"5m\"")),
            (None, window) if window.is_some() || text.min_runs.is_some() => {
                return Err(format!("rule {name:?} needs `when` for its window or min_runs to mean anything"));
            }
            (None, _) if filter.terms.is_empty() => return Err(format!("rule {name:?} needs a filter or `when`")),
            (None, _) if findings.is_empty() => Trigger::Run,
            (None, _) => Trigger::Findings(findings),
        };
        Ok(Self { text, filter, trigger })
    }

    pub fn covers(&self, project: &ProjectName) -> bool {
        self.text.project.as_ref().is_none_or(|own| own == project)
    }

    /// Whether the run matches, in a way that no later span can undo.
    pub fn surely_matches(&self, run: &Run) -> bool {
        let lasts = |term: &Term| match &term.test {
            Test::Workflow(_) | Test::User(_) | Test::Thread(_) | Test::Attribute { .. } => {
                // The root has the last word on these.
                run.summary.status != RunStatus::Running
            }
            _ if term.negated => false,
            Test::Measure { measure: Measure::Score(_), .. } => false,
            Test::Measure { comparison, .. } => matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual),
            Test::Status(status) => *status == RunStatus::Error,
            _ => true,
        };
        self.filter.matches(run) && (run.summary.settled || self.filter.terms.iter().all(lasts))
    }

    /// Scores can arrive long after a run has settled.
    pub fn looks_at_scores(&self) -> bool {
        self.filter.terms.iter().any(|term| matches!(term.test, Test::Measure { measure: Measure::Score(_), .. }))
    }

    /// The runs that its threshold is measured over.
    pub fn measured_runs(&self, threshold: &Threshold) -> Filter {
        let mut filter = self.filter.clone();
        if threshold.needs_finished_runs() {
            filter.terms.push(Term { negated: true, test: Test::Status(RunStatus::Running) });
        }
        filter
    }
}

fn parse_filter(text: &str) -> Result<Filter, String> {
    let filter = Filter::parse(text, Timestamp::default()).map_err(|error| error.message)?;
    for term in &filter.terms {
        match &term.test {
            Test::Phrase(phrase) => return Err(format!("a rule cannot search for text, such as {phrase:?}")),
            Test::Since(_) | Test::Until(_) => return Err("a rule takes a window, not since: or until:".into()),
            Test::Class(_) => return Err("a rule cannot choose a class of run: only agentic runs alert".into()),
            _ => {}
        }
    }
    Ok(filter)
}
