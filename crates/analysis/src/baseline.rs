//! How many hops a workflow's good runs take.

use std::collections::VecDeque;

use hopscope_model::{FindingKind, RunClass, RunStatus, RunSummary};
use serde::{Deserialize, Serialize};

use crate::settings::MAX_HOPS;

const ENOUGH_RUNS: usize = 20;
const REMEMBERED_RUNS: usize = 200;
/// Keeps a workflow of two or three hops from being called a loop at five.
const LEAST_MARGIN: u64 = 10;

/// The hop counts of one workflow's latest good runs.
#[derive(Serialize, Deserialize, Default, Clone, Debug, PartialEq, Eq)]
pub struct HopBaseline {
    hop_counts: VecDeque<u64>,
    /// Those of the runs since the last good one that ended well but passed the default limit.
    #[serde(default)]
    long_runs: Vec<u64>,
}

impl HopBaseline {
    /// Learns from a run, unless it is unsettled, failed, looped, is broken or is a replay.
    /// A new workflow whose runs all pass the default limit and end well is simply a long one.
    pub fn observe(&mut self, run: &RunSummary) {
        let has = |kind| run.finding_kinds.contains(&kind);
        if !run.settled
            || run.status != RunStatus::Ok
            || run.class != RunClass::Agentic
            || has(FindingKind::BrokenTrace)
        {
            return;
        }
        if !has(FindingKind::Loop) {
            self.long_runs.clear();
            self.hop_counts.push_front(run.hop_count);
            self.hop_counts.truncate(REMEMBERED_RUNS);
        } else if self.hop_counts.len() < ENOUGH_RUNS && run.hop_count > MAX_HOPS {
            self.long_runs.push(run.hop_count);
            if self.long_runs.len() == ENOUGH_RUNS {
                self.hop_counts.extend(self.long_runs.drain(..));
            }
        }
    }

    /// Twice the 99th percentile, once there are enough runs to tell.
    pub fn limit(&self) -> Option<u64> {
        if self.hop_counts.len() < ENOUGH_RUNS {
            return None;
        }
        let mut counts = Vec::from(self.hop_counts.clone());
        let rank = (counts.len() * 99).div_ceil(100) - 1;
        let tail = *counts.select_nth_unstable(rank).1;
        Some(tail.saturating_add(tail.max(LEAST_MARGIN)))
    }
}
