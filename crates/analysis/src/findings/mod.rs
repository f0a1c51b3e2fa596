//! Problems in a run. While it is open, only those that no later span can disprove are given.

mod broken_trace;
mod budget;
mod cycle;
mod handoff_invalid;
mod hop_gap;
mod repeats;

use hopscope_model::{Finding, FindingKind, Text};

use crate::links::Link;
use crate::settings::Subject;
use crate::{Facts, FindingSettings};
pub(crate) use budget::run_budget;

/// What every detector is given.
pub(crate) struct Case<'a> {
    pub facts: &'a Facts,
    pub links: &'a [Link],
    pub settings: &'a FindingSettings,
    pub settled: bool,
    pub learned_hop_limit: Option<u64>,
}

const DETECTORS: [fn(&Case, &mut Vec<Finding>); 6] =
    [repeats::detect, cycle::detect, budget::detect, handoff_invalid::detect, hop_gap::detect, broken_trace::detect];

pub(crate) fn detect(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    DETECTORS.iter().for_each(|detect| detect(case, &mut findings));
    findings
}

impl Case<'_> {
    fn workflow(&self) -> Subject<'_> {
        if self.settled || self.facts.workflow_is_final {
            Subject::Named(&self.facts.workflow)
        } else {
            Subject::Unknown
        }
    }

    fn agent_at(&self, span: usize) -> Subject<'_> {
        match self.facts.agents.name_at(span) {
            Some(name) => Subject::Named(name),
            None if self.is_placed(span) => Subject::None,
            None => Subject::Unknown,
        }
    }

    /// Whether all the spans above this one that will ever arrive have done so.
    fn is_placed(&self, span: usize) -> bool {
        self.settled || self.facts.tree.missing_ancestor(span).is_none()
    }

    /// A finding at `span`, blamed on its agent.
    fn finding(&self, kind: FindingKind, key: impl std::fmt::Display, span: usize, message: String) -> Finding {
        Finding {
            kind,
            key: format!("{}:{key}", kind.as_str()).into(),
            agent: self.facts.agents.name_at(span).cloned(),
            span_id: self.facts.tree.spans[span].id,
            message,
            cost_usd: None,
            time_ms: None,
            repaired: None,
        }
    }
}

/// The subject of a sentence.
fn who(agent: Option<&Text>) -> &str {
    agent.map_or("An agent", |name| name)
}
