//! How often the judge and people agree on whether work was good.

use std::collections::BTreeMap;

use hopscope_model::{Score, ScoreSource, Text, TraceId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::score::{GOAL_ACCURACY, GOAL_ACHIEVED, OVERALL, THREAD_GOAL_ACHIEVED};

/// A person's verdict: 1 for up, 0 for down.
pub const THUMBS: &str = "thumbs";
const MAX_EXAMPLES: usize = 20;

/// A score counts as good from 3 of 5, and a pass or a thumb up counts as good.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = JudgeAgreement)]
pub struct Agreement {
    pub person_score: Text,
    pub judge_score: Text,
    pub both_good: u64,
    pub both_bad: u64,
    /// The judge passed what a person failed.
    pub only_judge_good: u64,
    pub only_person_good: u64,
    /// The share of pairs that agree, from 0 to 1.
    pub rate: f64,
    /// Cohen's kappa: 1 is full agreement, and 0 is no better than chance. Null if every verdict is the same.
    pub kappa: Option<f64>,
    /// Up to 20 runs on which they differ.
    pub disagreements: Vec<TraceId>,
}

/// Pairs scores of the same name and target, and thumbs with the judge's verdicts on the same thing.
#[derive(Default)]
pub struct Agreements(BTreeMap<(Text, Text), Agreement>);

impl Agreements {
    pub fn add(&mut self, run: TraceId, scores: &[Score]) {
        let from = |source| {
            scores.iter().filter(move |score| score.source == source).filter_map(|score| Some((score, score.value?)))
        };
        for (person, person_value) in from(ScoreSource::Person) {
            for (judge, judge_value) in from(ScoreSource::Judge) {
                let is_thumbs = person.name == THUMBS;
                let is_verdict =
                    [OVERALL, GOAL_ACHIEVED, THREAD_GOAL_ACHIEVED, GOAL_ACCURACY].contains(&judge.name.as_str());
                if (person.target, person.span_id) != (judge.target, judge.span_id)
                    || !(person.name == judge.name || is_thumbs && is_verdict)
                {
                    continue;
                }
                let judge_bar = if judge.label.is_some() { 0.5 } else { 3.0 };
                let verdicts = (person_value >= if is_thumbs { 0.5 } else { judge_bar }, judge_value >= judge_bar);
                self.0.entry((person.name.clone(), judge.name.clone())).or_default().count(run, verdicts);
            }
        }
    }

    pub fn finish(self) -> Vec<Agreement> {
        let finish = |((person_score, judge_score), it): (_, Agreement)| {
            let [good, bad, judge, person] =
                [it.both_good, it.both_bad, it.only_judge_good, it.only_person_good].map(|count| count as f64);
            let pairs = good + bad + judge + person;
            let rate = (good + bad) / pairs;
            let chance = ((good + judge) * (good + person) + (bad + judge) * (bad + person)) / (pairs * pairs);
            Agreement {
                person_score,
                judge_score,
                rate,
                kappa: (chance < 1.0).then(|| (rate - chance) / (1.0 - chance)),
                ..it
            }
        };
        self.0.into_iter().map(finish).collect()
    }
}

impl Agreement {
    fn count(&mut self, run: TraceId, (person, judge): (bool, bool)) {
        *match (person, judge) {
            (true, true) => &mut self.both_good,
            (false, false) => &mut self.both_bad,
            (false, true) => &mut self.only_judge_good,
            (true, false) => &mut self.only_person_good,
        } += 1;
        if person != judge && self.disagreements.len() < MAX_EXAMPLES && !self.disagreements.contains(&run) {
            self.disagreements.push(run);
        }
    }
}

#[cfg(test)]
mod tests {
    use hopscope_model::Timestamp;

    use super::*;
    use crate::score::blank;

    #[test]
    fn kappa_takes_chance_off_the_rate() {
        let score = |name: &str, source, value| Score { value: Some(value), ..blank(name, source, Timestamp(0)) };
        let mut agreements = Agreements::default();
        for (count, thumbs, overall) in [(20, 1.0, 4.0), (15, 0.0, 2.0), (5, 1.0, 2.8), (10, 0.0, 3.0)] {
            let scores = [score(THUMBS, ScoreSource::Person, thumbs), score(OVERALL, ScoreSource::Judge, overall)];
            (0..count).for_each(|_| agreements.add(TraceId::new(count).unwrap(), &scores));
        }
        let found = agreements.finish().remove(0);
        assert_eq!((found.rate, found.only_judge_good, found.disagreements.len()), (0.7, 10, 2));
        assert!((found.kappa.unwrap() - 0.4).abs() < 1e-9);
    }
}
