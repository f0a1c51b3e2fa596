//! Which judges to ask.

use std::collections::BTreeMap;

use hopscope_model::Text;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::score;

pub const BUILT_IN_JUDGES: [&str; 5] = ["quality", "goal", "thread", "agents", "drift"];

/// A question of the user's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    /// What to assess.
    pub prompt: String,
    /// Judge this agent's work, and not the whole run.
    pub agent: Option<String>,
    /// Score 1 or 0, and not 1 to 5.
    #[serde(default)]
    pub pass_fail: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Judge {
    Quality,
    Goal,
    Thread,
    Agents,
    Drift,
    Expected,
    Rubric(String, Rubric),
}

/// The judges to ask.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) judges: Vec<(String, Judge)>,
    /// They were named, so one that does not apply has to say so.
    pub(super) named: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("there is no judge {wanted:?}; there are {known}")]
    Unknown { wanted: Text, known: String },
    #[error("a rubric's name is 1 to 60 letters, digits and '_', and not that of a built-in judge or score: {0:?}")]
    BadName(Text),
    #[error("rubric {0} has an empty prompt")]
    Empty(Text),
}

impl Plan {
    /// No names mean every built-in judge and every rubric.
    pub fn new(names: &[String], rubrics: &BTreeMap<String, Rubric>) -> Result<Self, PlanError> {
        let built_in = [Judge::Quality, Judge::Goal, Judge::Thread, Judge::Agents, Judge::Drift];
        let mut judges: Vec<(String, Judge)> = BUILT_IN_JUDGES.map(String::from).into_iter().zip(built_in).collect();
        for (name, rubric) in rubrics {
            let is_plain =
                (1..=60).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if !is_plain || BUILT_IN_JUDGES.contains(&name.as_str()) || score::is_built_in(name) {
                return Err(PlanError::BadName(Text::shortened(name, 80)));
            }
            if rubric.prompt.trim().is_empty() {
                return Err(PlanError::Empty(name.as_str().into()));
            }
            judges.push((name.clone(), Judge::Rubric(name.clone(), rubric.clone())));
        }
        if let Some(wanted) = names.iter().find(|wanted| judges.iter().all(|(name, _)| name != *wanted)) {
            let known = judges.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
            return Err(PlanError::Unknown { wanted: Text::shortened(wanted, 60), known });
        }
        judges.retain(|(name, _)| names.is_empty() || names.contains(name));
        Ok(Self { judges, named: !names.is_empty() })
    }

    /// What of this plan makes sense for one attempt at a case, and the comparison with its expected answer.
    pub fn for_cases(mut self) -> Self {
        self.judges.retain(|(_, judge)| matches!(judge, Judge::Quality | Judge::Rubric(..)));
        self.judges.push(("expected".into(), Judge::Expected));
        Self { named: false, ..self }
    }

    pub fn reads_thread(&self) -> bool {
        self.judges.iter().any(|(_, judge)| matches!(judge, Judge::Thread))
    }
}
