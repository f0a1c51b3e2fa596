//! What makes a case or a run fail a check.

use hopscope_model::{Run, RunStatus, Score, ScoreSource};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Outcome;
use crate::score::{EXPECTATIONS_MET, MATCHES_EXPECTED, OVERALL, QUALITY};

const TOLERANCE: f64 = 0.5;
/// These fail a case whatever its baseline did, since a case is often kept because the baseline failed.
const REQUIREMENTS: [&str; 2] = [EXPECTATIONS_MET, MATCHES_EXPECTED];

/// How much worse than its baseline a replay may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RegressionLimits)]
pub struct Limits {
    /// The points that a score from 1 to 5 may lose; 0.5 by default.
    pub tolerance: Option<f64>,
    /// The least `overall` that passes.
    pub min_score: Option<f64>,
    /// The most that cost may rise, in percent.
    pub max_cost_increase: Option<f64>,
}

impl Limits {
    /// Empty if the replay passes.
    pub fn regressions(&self, baseline: &Outcome, replay: &Outcome) -> Vec<String> {
        if let Some(error) = &replay.error {
            return vec![error.clone()];
        }
        let mut found: Vec<String> =
            replay.scores.iter().filter_map(|score| self.regression(baseline, score)).collect();
        if replay.output.is_none() {
            found.push("there is no output".into());
        }
        if self.min_score.is_some() && replay.scores.iter().all(|score| score.name != OVERALL) {
            found.push("a least score is set, but no judge".into());
        }
        match (self.max_cost_increase, baseline.spend.cost_usd.zip(replay.spend.cost_usd)) {
            (Some(most), Some((before, after))) if after.as_usd() > before.as_usd() * (1.0 + most / 100.0) => {
                found.push(format!("cost rose from {before} to {after}"));
            }
            (Some(_), None) => found.push("a cost limit is set, but the cost is unknown".into()),
            _ => {}
        }
        found
    }

    fn regression(&self, baseline: &Outcome, score: &Score) -> Option<String> {
        let name = score.name.as_str();
        let Some(value) = score.value else { return Some(explain(score)) };
        let before = baseline.scores.iter().filter(|old| old.name == name).filter_map(|old| old.value).reduce(f64::min);
        if score.label.is_some() {
            return (value == 0.0 && (REQUIREMENTS.contains(&name) || before != Some(0.0))).then(|| explain(score));
        }
        if let Some(least) = self.min_score.filter(|least| name == OVERALL && value < *least) {
            return Some(format!("{name} is {value}, under {least}"));
        }
        // Means of fifths are not exact.
        let fell = |before: &f64| before - value > self.tolerance.unwrap_or(TOLERANCE) + 1e-9;
        // The scores for quality count through their mean: one point on one of them is within a judge's noise.
        before
            .filter(|_| !QUALITY.contains(&name))
            .filter(fell)
            .map(|before| format!("{name} fell from {before} to {value}"))
    }
}

fn explain(score: &Score) -> String {
    format!("{}: {}", score.name, score.reason.as_deref().unwrap_or("failed"))
}

/// What is wrong with a finished run: its failure, its findings and its failed checks.
pub fn run_problems(run: &Run) -> Vec<String> {
    let mut problems = Vec::new();
    if run.summary.status != RunStatus::Ok {
        let cause = run.summary.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        problems.push(format!(
            "the run is {}{cause}",
            if run.summary.status == RunStatus::Error { "a failure" } else { run.summary.status.as_str() }
        ));
    }
    problems.extend(run.findings.iter().map(|finding| format!("{}: {}", finding.kind.as_str(), finding.message)));
    let repeats_finding =
        |score: &Score| run.findings.iter().any(|finding| Some(&finding.message) == score.reason.as_ref());
    let failed = run.scores.iter().filter(|score| score.source == ScoreSource::Check && score.value == Some(0.0));
    problems.extend(failed.filter(|score| !repeats_finding(score)).map(explain));
    problems
}

#[cfg(test)]
mod tests {
    use hopscope_model::{Money, Timestamp};

    use super::*;
    use crate::score::blank;

    fn outcome(scores: &[(&str, f64)]) -> Outcome {
        let score = |&(name, value): &(&str, f64)| Score {
            value: Some(value).filter(|value| !value.is_nan()),
            label: name.contains('_').then(|| "a label".into()),
            ..blank(name, ScoreSource::Judge, Timestamp(0))
        };
        Outcome { output: Some("text".into()), scores: scores.iter().map(score).collect(), ..Outcome::default() }
    }

    #[test]
    fn only_a_real_fall_is_a_regression() {
        let check = |before, after| Limits::default().regressions(&outcome(before), &outcome(after));
        assert!(check(&[("overall", 4.4), ("accuracy", 5.0)], &[("overall", 4.0), ("accuracy", 3.0)]).is_empty());
        assert_eq!(check(&[("overall", 4.4)], &[("overall", 3.8)]), ["overall fell from 4.4 to 3.8"]);
        assert_eq!(check(&[("overall", 4.4)], &[("overall", f64::NAN)]).len(), 1, "what was not judged has not passed");
        assert!(check(&[("is_polite", 0.0)], &[("is_polite", 0.0)]).is_empty());
        assert_eq!(check(&[("is_polite", 1.0)], &[("is_polite", 0.0)]).len(), 1);
        assert_eq!(check(&[(EXPECTATIONS_MET, 0.0)], &[(EXPECTATIONS_MET, 0.0)]).len(), 1);
    }

    #[test]
    fn a_limit_that_cannot_be_measured_fails() {
        let limits = Limits { min_score: Some(3.0), max_cost_increase: Some(10.0), tolerance: None };
        assert_eq!(limits.regressions(&outcome(&[]), &outcome(&[])).len(), 2);
        let costing = |usd| {
            let mut priced = outcome(&[("overall", 3.0)]);
            priced.spend.cost_usd = Some(Money::from_usd(usd));
            priced
        };
        assert!(limits.regressions(&costing(1.0), &costing(1.05)).is_empty());
        assert_eq!(limits.regressions(&costing(1.0), &costing(1.2)), ["cost rose from $1.00 to $1.20"]);
    }
}
