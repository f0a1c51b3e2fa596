//! `[[alerts.rules]]`, and what each kind of rule means.

use hopscope_model::filter::{Comparison, Measure, Term, Test};
use hopscope_model::stats::Figures;
use hopscope_model::{Filter, FindingKind, Money, Nanos, ProjectName, Run, RunStatus, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{at_least_a_second, checked_table};
use crate::alerts::alert::Severity;

/// With fewer runs, one failure is an error rate of 25% or more.
const MIN_RUNS: u64 = 5;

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
    Threshold(Condition),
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
    #[serde(default, deserialize_with = "limit_text")]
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

fn limit_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.as_deref().map(parse_limit).transpose().map(|_| text).map_err(D::Error::custom)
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
            (Some(when), Some(window)) => Trigger::Threshold(Condition {
                limit: parse_limit(when)?,
                window: at_least_a_second(window.parse::<Nanos>().map_err(|error| error.to_string())?)?,
                window_as_written: window.clone(),
                min_runs: text.min_runs.unwrap_or(MIN_RUNS),
            }),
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
    pub fn measured_runs(&self, condition: &Condition) -> Filter {
        let mut filter = self.filter.clone();
        if condition.limit.quantity.is_per_run() {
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

#[derive(Clone)]
pub struct Condition {
    limit: Limit,
    pub window: Nanos,
    window_as_written: String,
    min_runs: u64,
}

#[derive(Clone, Copy)]
struct Limit {
    quantity: Quantity,
    above: bool,
    value: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    ErrorRate,
    P95,
    Cost,
    MeanScore,
    Runs,
}

impl Condition {
    /// What is wrong with a window's figures, if anything.
    pub fn breach(&self, figures: &Figures) -> Option<String> {
        let Limit { quantity, above, value: limit } = self.limit;
        if quantity.is_per_run() && figures.runs < self.min_runs {
            return None;
        }
        let (name, value) = match quantity {
            Quantity::ErrorRate => ("The error rate", figures.error_rate?),
            Quantity::P95 => ("The p95 duration", figures.p95_ms?.as_millis_f64()),
            Quantity::Cost => ("The cost", figures.spend.cost_usd.unwrap_or_default().as_usd()),
            Quantity::MeanScore => ("The mean score", figures.mean_score?),
            Quantity::Runs => ("The number of runs", figures.runs as f64),
        };
        let (is_breached, side) = if above { (value > limit, "above") } else { (value < limit, "below") };
        is_breached.then(|| match quantity {
            Quantity::Runs if figures.runs == 0 => format!("No run has started for {}.", self.window_as_written),
            _ => format!(
                "{name} over {} is {}, {side} {}.",
                self.window_as_written,
                quantity.show(value),
                quantity.show(limit)
            ),
        })
    }

    /// Whether silence is enough to breach it.
    pub fn is_about_absence(&self) -> bool {
        !self.limit.above && !self.limit.quantity.is_per_run()
    }
}

impl Quantity {
    /// It needs finished runs, and enough of them.
    fn is_per_run(self) -> bool {
        matches!(self, Self::ErrorRate | Self::P95 | Self::MeanScore)
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::ErrorRate => format!("{:.1}%", 100.0 * value),
            Self::P95 => Nanos::from_millis_f64(value).to_string(),
            Self::Cost => Money::from_usd(value).to_string(),
            Self::MeanScore => format!("{value:.2}"),
            Self::Runs => value.to_string(),
        }
    }
}

fn parse_limit(text: &str) -> Result<Limit, String> {
    if text.trim() == "no_data" {
        return Ok(Limit { quantity: Quantity::Runs, above: false, value: 1.0 });
    }
    let unknown =
        || format!("{text:?} must be no_data, or error_rate, p95, cost, mean_score or runs with > or < and a value");
    let (name, value) = text.split_once(['<', '>']).ok_or_else(unknown)?;
    let number = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(unknown);
    let (quantity, value) = match (name.trim(), value.trim()) {
        ("error_rate", rate) => {
            let share = rate.strip_suffix('%').map_or_else(|| number(rate), |percent| Ok(number(percent)? / 100.0))?;
            if !(0.0..=1.0).contains(&share) {
                return Err(format!("an error rate is written as 5% or 0.05, not {rate}"));
            }
            (Quantity::ErrorRate, share)
        }
        ("p95", length) => (Quantity::P95, length.parse::<Nanos>().map_err(|error| error.to_string())?.as_millis_f64()),
        ("cost", usd) => (Quantity::Cost, number(usd.trim_start_matches('$'))?),
        ("mean_score", score) => (Quantity::MeanScore, number(score)?),
        ("runs", count) => (Quantity::Runs, number(count)?),
        _ => return Err(unknown()),
    };
    Ok(Limit { quantity, above: text.contains('>'), value })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_quantity_is_compared_in_its_own_unit() {
        let breach = |when: &str, runs: u64| {
            let mut figures = Figures { runs, error_rate: Some(0.2), mean_score: Some(2.5), ..Figures::default() };
            (figures.p95_ms, figures.spend.cost_usd) = (Some(Nanos::seconds(12)), Some(Money::from_usd(6.0)));
            Condition {
                limit: parse_limit(when).unwrap(),
                window: Nanos::seconds(60),
                window_as_written: "1m".into(),
                min_runs: 5,
            }
            .breach(&figures)
        };
        assert_eq!(breach("error_rate > 5%", 10).unwrap(), "The error rate over 1m is 20.0%, above 5.0%.");
        for breached in ["p95>10s", "cost > $5", "mean_score < 3", "runs < 11"] {
            assert!(breach(breached, 10).is_some(), "{breached}");
        }
        for kept in ["error_rate > 0.2", "p95 > 1m", "cost > 6", "mean_score < 2.5", "no_data"] {
            assert!(breach(kept, 10).is_none(), "{kept}");
        }
        assert!(breach("error_rate > 5%", 4).is_none());
        assert!(breach("no_data", 0).is_some());
    }
}
