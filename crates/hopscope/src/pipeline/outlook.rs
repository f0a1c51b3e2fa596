//! Spares a healthy run its last analysis.
//!
//! Most runs are whole before they settle, and then nothing happens to them. The analysis that finds a run so
//! also notes the little that settling will need. Anything that could change the run discards the note.

use foldhash::HashMap;
use hopscope_analysis::anomaly::Share;
use hopscope_model::{RunState, RunSummary, Score, TraceId};
use hopscope_store::{Result, SettledRun, StoredState};

use super::RunUpdate;
use super::hop_baselines::HopBaselines;
use crate::app::App;
use crate::project::Project;
use crate::{alerts, eval};

/// Together these bound the memory. Other runs are analysed again.
const MAX_RUNS: usize = 50_000;
const MAX_AGENTS: usize = 16;

#[derive(Default)]
pub struct Outlooks(HashMap<TraceId, Outlook>);

struct Outlook {
    shares: Vec<Share>,
    checks: Vec<Score>,
    live: bool,
}

impl Outlooks {
    /// Takes the update by `&mut` only to try it out as settled.
    pub fn note(&mut self, app: &App, project: &Project, update: &mut RunUpdate) {
        update.peers.iter().for_each(|peer| self.discard(*peer));
        let run = &mut update.record.run;
        let stands_alone = update.peers.is_empty() && run.linked_runs.is_empty();
        let has_no_remarks = run.findings.is_empty() && run.scores.is_empty();
        let has_room = self.0.len() < MAX_RUNS && run.agents.len() <= MAX_AGENTS;
        if !(update.settles_unchanged && !update.outdated && stands_alone && has_no_remarks && has_room) {
            return;
        }
        run.summary.settled = true;
        eval::add_checks(app, run);
        let is_awaited = alerts::awaits(app, project, run) || eval::awaits(app, run);
        let mut checks = std::mem::take(&mut run.scores);
        run.summary.settled = false;
        if !is_awaited {
            checks.shrink_to_fit();
            self.0.insert(run.summary.trace_id, Outlook { shares: Share::all(run), checks, live: !update.imported });
        }
    }

    pub fn discard(&mut self, run: TraceId) {
        self.0.remove(&run);
    }

    /// Those of the runs that need no analysis, as they are to be stored. All must have been quiet long enough.
    pub fn settle(
        &mut self,
        app: &App,
        project: &Project,
        baselines: &HopBaselines,
        runs: impl Iterator<Item = TraceId>,
    ) -> Result<Vec<SettledRun>> {
        let (runs, outlooks): (Vec<_>, Vec<_>) = runs.filter_map(|run| self.0.remove_entry(&run)).unzip();
        let alerted = alerts::alerted_among(project, runs.iter().copied())?;
        let stored = project.store.run_states(&runs)?.into_iter().zip(outlooks);
        let mut stored: Vec<_> = stored.filter_map(|(stored, outlook)| Some((stored?, outlook))).collect();
        // In order of arrival, which is how baselines expect to see them.
        stored.sort_by_cached_key(|(stored, _)| stored.state.received);
        let mut settled = Vec::with_capacity(stored.len());
        for (StoredState { state, summary }, Outlook { shares, checks, live }) in stored {
            let (hop_limit, summary) = (baselines.limit(&summary.workflow), RunSummary { settled: true, ..summary });
            let keeps_limit = hop_limit == state.hop_limit || hop_limit.is_some_and(|limit| summary.hop_count <= limit);
            if keeps_limit
                && !alerted.contains(&summary.trace_id)
                && alerts::observe_unchanged(app, project, &summary, &shares, live)?
            {
                settled.push(SettledRun { summary, state: RunState { hop_limit, ..state }, scores: checks });
            }
        }
        Ok(settled)
    }
}
