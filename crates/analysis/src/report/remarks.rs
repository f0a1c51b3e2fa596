//! Scores, findings and pins from outside the analysis: annotations, and evaluations sent as telemetry.

use std::cmp::Reverse;

use foldhash::HashMap;
use hopscope_model::{Annotation, Finding, OVERALL, Remark, Score, ScoreTarget};

use crate::tree::Tree;

#[derive(Default)]
pub(super) struct Remarks {
    /// In order of time.
    pub scores: Vec<Score>,
    pub findings: Vec<Finding>,
    pub pinned: bool,
}

impl Remarks {
    pub fn gather(tree: &Tree, mut annotations: Vec<Annotation>) -> Self {
        let mut remarks = Self { scores: sent_scores(tree), ..Self::default() };
        // The text of the remark decides between two of one instant, so that their order does not.
        annotations.sort_by_cached_key(|it| (it.key.clone(), Reverse(it.at), format!("{:?}", it.remark)));
        annotations.dedup_by(|later, first| later.key == first.key);
        for annotation in annotations {
            match annotation.remark {
                Remark::Score(score) => remarks.scores.push(score),
                Remark::Finding(finding) => remarks.findings.push(finding),
                Remark::Pin => remarks.pinned = true,
                Remark::Withdrawn => {}
            }
        }
        remarks.scores.sort_by_key(|score| score.time);
        remarks
    }

    pub fn overall(&self) -> Option<f64> {
        let values = || self.scores.iter().filter(|score| score.name == OVERALL).filter_map(|score| score.value);
        values().next().map(|_| values().sum::<f64>() / values().count() as f64)
    }
}

fn sent_scores(tree: &Tree) -> Vec<Score> {
    let senders = tree.spans.iter().chain(&tree.logs).filter_map(|span| span.extras.as_deref());
    let mut responses = None;
    let mut scores = Vec::new();
    for extras in senders.filter(|extras| !extras.scores.is_empty()) {
        let responses: &HashMap<_, _> = responses.get_or_insert_with(|| {
            tree.spans.iter().rev().filter_map(|span| Some((span.call.as_ref()?.response_id?, span.id))).collect()
        });
        let judged = extras.scored_response.and_then(|response| responses.get(&response));
        scores.extend(extras.scores.iter().cloned().map(|score| match judged {
            Some(&span_id) => Score { target: ScoreTarget::Span, span_id: Some(span_id), ..score },
            None => score,
        }));
    }
    scores
}
