//! What a filter means. Every store's SQL must agree with this.

use super::{Filter, Measure, Test, model_spellings};
use crate::{OVERALL, Run, Score};

impl Filter {
    /// Phrases pass, negated or not, because a [`Run`] has no bodies.
    pub fn matches(&self, run: &Run) -> bool {
        self.classes().contains(&run.summary.class)
            && self.terms.iter().all(|term| passes(&term.test, run).is_none_or(|passed| passed != term.negated))
    }
}

fn passes(test: &Test, run: &Run) -> Option<bool> {
    let summary = &run.summary;
    Some(match test {
        Test::Workflow(name) => summary.workflow == *name,
        Test::Agent(name) => summary.agent_names.contains(name),
        Test::Tool(name) => run.tools.iter().any(|tool| tool.name == *name),
        Test::Model(name) => {
            let name = name.to_lowercase();
            let mut models = run.spans.iter().filter_map(|span| span.call.as_ref()?.model.as_ref());
            models.any(|model| model_spellings(&model.to_lowercase()).any(|spelling| spelling == name))
        }
        Test::User(user) => summary.user.as_ref() == Some(user),
        Test::Thread(thread) => summary.thread.as_ref() == Some(thread),
        Test::Status(status) => summary.status == *status,
        Test::Finding(kind) => summary.finding_kinds.contains(kind),
        Test::Pinned => summary.pinned,
        Test::Open => !summary.settled,
        Test::Attribute { key, value } => summary.attributes.get(key) == Some(value),
        Test::Measure { measure, comparison, value } => {
            measured(measure, run).is_some_and(|found| comparison.holds(found, *value))
        }
        Test::Since(time) => summary.start_time >= *time,
        Test::Until(time) => summary.start_time < *time,
        Test::IdPrefix(prefix) => summary.trace_id.to_string().starts_with(&prefix.to_ascii_lowercase()),
        Test::Ids(ids) => ids.contains(&summary.trace_id),
        Test::Class(_) | Test::Phrase(_) => return None,
    })
}

fn measured(measure: &Measure, run: &Run) -> Option<f64> {
    let summary = &run.summary;
    match measure {
        Measure::CostUsd => summary.cost_usd.map(|cost| cost.as_usd()),
        Measure::DurationMs => Some(summary.duration_ms.as_millis_f64()),
        Measure::Tokens => summary.total_tokens.map(|tokens| tokens as f64),
        Measure::Spans => Some(summary.span_count as f64),
        Measure::Errors => Some(summary.error_count as f64),
        Measure::Hops => Some(summary.hop_count as f64),
        Measure::Score(name) if *name == OVERALL => summary.score,
        Measure::Score(name) => mean_score(&run.scores, name),
    }
}

/// The mean of the run's scores that have this name and a value.
pub fn mean_score(scores: &[Score], name: &str) -> Option<f64> {
    let values = scores.iter().filter(|score| score.name == name).filter_map(|score| score.value);
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    Some(sum / count).filter(|mean: &f64| mean.is_finite())
}
