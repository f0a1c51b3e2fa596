//! Scores from a model. What it cannot judge is a score with no value and a reason, never a low score.

mod evidence;
mod judges;
mod question;

use std::collections::BTreeMap;

use hopscope_model::{Call, Finding, FindingKind, Score, ScoreSource, ScoreTarget, Text, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::checks::pass_label;
use crate::story::MOST_HOPS;
use crate::{Model, ModelError, Story};
use question::{NoVerdict, Question, Scale, Verdict};

/// The run's own score: the mean of the five scores for quality.
pub const OVERALL: &str = "overall";
pub const BUILT_IN_JUDGES: [&str; 5] = ["quality", "goal", "thread", "agents", "drift"];
const GOAL_KEPT: &str = "goal_kept";
/// A rubric by one of these names would replace a built-in score.
const BUILT_IN_SCORES: [&str; 12] = [
    OVERALL,
    "accuracy",
    "completeness",
    "citations",
    "coherence",
    "relevance",
    "goal_achieved",
    "thread_goal_achieved",
    "goal_accuracy",
    "tool_call_accuracy",
    GOAL_KEPT,
    "matches_expected",
];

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
enum Judge {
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
    judges: Vec<(String, Judge)>,
    /// They were named, so one that does not apply has to say so.
    named: bool,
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
            if !is_plain || BUILT_IN_JUDGES.iter().chain(&BUILT_IN_SCORES).any(|taken| taken == name) {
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

#[derive(Debug, Default)]
pub struct Judgement {
    pub scores: Vec<Score>,
    /// `Some(None)` if the hops were judged and the goal was kept.
    pub drift: Option<Option<Finding>>,
    /// The billed requests.
    pub calls: Vec<Call>,
    /// The judges that did not finish for a reason that may pass.
    pub worth_retrying: Vec<String>,
}

pub async fn judge(model: &Model, story: &Story, plan: &Plan, time: Timestamp) -> Judgement {
    let mut judgement = Judgement::default();
    let author = Some(model.name.clone());
    // A model that is down is not waited for once more for every question.
    let mut outage: Option<ModelError> = None;
    for (judge_name, judge) in &plan.judges {
        let questions = judges::questions(judge, story).unwrap_or_else(|(name, why)| {
            judgement
                .scores
                .extend(plan.named.then(|| Score { author: author.clone(), ..not_judged(name, why, time) }));
            Vec::new()
        });
        for question in questions {
            let score = Score {
                author: author.clone(),
                target: question.target,
                span_id: question.span,
                ..blank(&question.name, time)
            };
            let outcome = match &outage {
                Some(error) if question.evidence.is_ok() => Err(NoVerdict::Model(error.clone())),
                _ => question.ask(model, &mut judgement.calls).await,
            };
            match outcome {
                Ok(verdicts) => judgement.record(&question, verdicts, score, story),
                Err(NoVerdict::Because(why)) => judgement.scores.push(without_verdict(score, &why)),
                Err(NoVerdict::Model(error)) => {
                    judgement.scores.push(without_verdict(score, &error.to_string()));
                    if matches!(error, ModelError::Unavailable(_)) {
                        judgement.worth_retrying.push(judge_name.clone());
                        outage = Some(error);
                    }
                }
            }
        }
    }
    judgement.worth_retrying.dedup();
    judgement
}

pub fn not_judged(name: &str, why: &str, time: Timestamp) -> Score {
    without_verdict(blank(name, time), why)
}

fn blank(name: &str, time: Timestamp) -> Score {
    let (source, target) = (ScoreSource::Judge, ScoreTarget::Run);
    Score {
        name: name.into(),
        value: None,
        label: None,
        reason: None,
        source,
        author: None,
        target,
        span_id: None,
        time,
    }
}

fn without_verdict(score: Score, why: &str) -> Score {
    Score { reason: Some(format!("not judged, because {why}")), ..score }
}

impl Judgement {
    fn record(&mut self, question: &Question, verdicts: Vec<Verdict>, score: Score, story: &Story) {
        if question.name == OVERALL {
            let mean = verdicts.iter().map(|verdict| verdict.score).sum::<usize>() as f64 / verdicts.len() as f64;
            let reason = Some("the mean of accuracy, completeness, citations, coherence and relevance".into());
            self.scores.push(Score { value: Some(mean), reason, ..score.clone() });
        }
        for (criterion, verdict) in question.criteria.iter().zip(verdicts) {
            if matches!(criterion.scale, Scale::Hop(_)) {
                self.record_drift(verdict, score.clone(), story);
                continue;
            }
            self.scores.push(Score {
                name: criterion.name.clone(),
                value: Some(verdict.score as f64),
                label: (criterion.scale == Scale::PassFail).then(|| pass_label(verdict.score == 1)),
                reason: Some(verdict.reason),
                ..score.clone()
            });
        }
    }

    fn record_drift(&mut self, verdict: Verdict, score: Score, story: &Story) {
        let drifted = verdict.score.checked_sub(1).and_then(|at| story.hops.get(at));
        if drifted.is_none() && story.has_unread_hops {
            self.scores.push(without_verdict(
                score,
                &format!("the goal was kept on the first hops, and no more than {MOST_HOPS} are read"),
            ));
            return;
        }
        let finding = drifted.and_then(|(number, hop, _)| {
            Some(Finding {
                kind: FindingKind::GoalDrift,
                key: FindingKind::GoalDrift.as_str().into(),
                agent: Some(hop.from.clone()),
                span_id: hop.via_span.or(hop.to_span).or(hop.from_span)?,
                message: format!("The goal left the user's request on hop {number}, from {} to {}.", hop.from, hop.to),
                cost_usd: None,
                time_ms: None,
                repaired: None,
            })
        });
        let kept = drifted.is_none();
        self.scores.push(Score {
            value: Some(kept.into()),
            label: Some(pass_label(kept)),
            reason: Some(verdict.reason),
            ..score
        });
        self.drift = Some(finding);
    }
}
