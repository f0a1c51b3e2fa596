//! Scores from a model. What it cannot judge is a score with no value and a reason, never a low score.

mod evidence;
mod judges;
mod plan;
mod question;

use hopscope_model::{Call, Finding, FindingKind, Score, ScoreSource, Timestamp};

use crate::score::{OVERALL, blank, pass_label};
use crate::story::MAX_HOPS;
use crate::{Model, ModelError, Story};
use question::{NoVerdict, Question, Scale, Verdict};

pub use plan::{BUILT_IN_JUDGES, Plan, PlanError, Rubric};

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
                ..blank(&question.name, ScoreSource::Judge, time)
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
    without_verdict(blank(name, ScoreSource::Judge, time), why)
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
                &format!("the goal was kept on the first hops, and no more than {MAX_HOPS} are read"),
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
