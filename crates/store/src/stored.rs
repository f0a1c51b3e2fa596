//! What every store keeps of a run's record.

use std::collections::BTreeSet;

use hopscope_model::filter::mean_score;
use hopscope_model::{RunRecord, RunState, RunSummary, Score, Text};

use crate::clues::PackedClues;
use crate::facts::Facts;
use crate::tags::Tag;

/// It can go from one store to another without being analysed again.
#[derive(Debug)]
pub struct StoredRun {
    pub summary: RunSummary,
    pub state: RunState,
    pub(crate) facts: Facts,
    pub(crate) clues: PackedClues,
    pub(crate) tags: Vec<Tag>,
    /// The mean of each score, by name.
    pub(crate) scores: Vec<(Text, f64)>,
}

impl StoredRun {
    pub(crate) fn of(record: &RunRecord) -> Self {
        let run = &record.run;
        Self {
            summary: run.summary.clone(),
            state: record.state.clone(),
            facts: Facts::of(record),
            clues: PackedClues::of(&record.clues, run),
            tags: Tag::all(record),
            scores: mean_scores(&run.scores),
        }
    }

    pub(crate) fn settle(&mut self, settled: &SettledRun) {
        (self.summary, self.state) = (settled.summary.clone(), settled.state.clone());
        (self.scores, self.facts.scores) = (mean_scores(&settled.scores), settled.scores.clone());
    }
}

/// All that differs in the record of a run that has settled unchanged.
#[derive(Debug)]
pub struct SettledRun {
    /// As stored, but for `settled`.
    pub summary: RunSummary,
    /// As stored, but for `hop_limit`.
    pub state: RunState,
    /// All that it has now.
    pub scores: Vec<Score>,
}

pub(crate) fn mean_scores(scores: &[Score]) -> Vec<(Text, f64)> {
    let names: BTreeSet<_> = scores.iter().map(|score| &score.name).collect();
    names.into_iter().filter_map(|name| Some((name.clone(), mean_score(scores, name)?))).collect()
}
