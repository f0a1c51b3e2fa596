//! What every store keeps of a run's record.

use std::collections::BTreeSet;

use hopscope_model::filter::mean_score;
use hopscope_model::{RunRecord, RunState, RunSummary, Text};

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
        let names: BTreeSet<_> = run.scores.iter().map(|score| &score.name).collect();
        Self {
            summary: run.summary.clone(),
            state: record.state.clone(),
            facts: Facts::of(record),
            clues: PackedClues::of(&record.clues, run),
            tags: Tag::all(record),
            scores: names.into_iter().filter_map(|name| Some((name.clone(), mean_score(run, name)?))).collect(),
        }
    }
}
