//! Which runs each part of a policy removes. The worker and the dry run both ask here.

use std::collections::BTreeSet;

use hopscope_model::{Nanos, RunClass, RunStatus, RunSummary, Timestamp, TraceId};
use hopscope_store::{Result, RunSize};

use super::Policy;
use crate::app::App;
use crate::eval;
use crate::pipeline::read_run;
use crate::project::Project;
use crate::sampling::Share;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Sample,
    OldBodies,
    OldRuns,
    BodiesForRoom,
    RunsForRoom,
}

impl Rule {
    /// How old a run must be, or `None` if the policy does not have this rule.
    pub fn age(self, policy: &Policy) -> Option<Nanos> {
        match self {
            Self::Sample => Some(policy.grace).filter(|_| policy.sample != Share::ALL),
            Self::OldBodies => policy.bodies_max_age,
            Self::OldRuns => policy.max_age,
            Self::BodiesForRoom | Self::RunsForRoom => policy.max_disk_mb.map(|_| Nanos::ZERO),
        }
    }

    pub fn takes_whole_runs(self) -> bool {
        matches!(self, Self::OldRuns | Self::RunsForRoom)
    }

    pub fn frees(self, size: RunSize) -> u64 {
        size.body_bytes + if self.takes_whole_runs() { size.metadata_bytes } else { 0 }
    }

    /// Names its place in the store.
    pub fn key(self) -> &'static str {
        match self {
            Self::Sample => "sample",
            Self::OldBodies => "old_bodies",
            Self::OldRuns => "old_runs",
            Self::BodiesForRoom => "bodies_for_room",
            Self::RunsForRoom => "runs_for_room",
        }
    }
}

/// A run as it was last stored.
pub struct Candidate {
    pub id: TraceId,
    pub received: Timestamp,
    /// `None` before its first analysis, and for parts that never make a run, such as logs with no span.
    summary: Option<RunSummary>,
}

/// Runs that are gone are left out.
pub fn candidates(project: &Project, runs: &[TraceId]) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for (&id, stored) in runs.iter().zip(project.store.run_states(runs)?) {
        found.extend(match stored {
            Some(stored) => Some(Candidate { id, received: stored.state.received, summary: Some(stored.summary) }),
            None => project.parts(id)?.last().map(|part| Candidate { id, received: part.received, summary: None }),
        });
    }
    Ok(found)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Remove,
    Keep,
    /// It is still changing, or waits for a judge whose score may save it.
    AskAgain,
}

pub struct Rules<'a> {
    app: &'a App,
    project: &'a Project,
    policy: &'a Policy,
    in_datasets: BTreeSet<TraceId>,
    unjudged: BTreeSet<TraceId>,
}

impl<'a> Rules<'a> {
    /// Load them after the candidates: a run is queued for its judge before it is stored as settled.
    pub fn load(app: &'a App, project: &'a Project, policy: &'a Policy) -> Result<Self> {
        Ok(Self {
            app,
            project,
            policy,
            in_datasets: eval::dataset_runs(project)?,
            unjudged: eval::unjudged_runs(project)?,
        })
    }

    /// Whatever its age.
    pub fn verdict(&self, rule: Rule, candidate: &Candidate) -> Result<Verdict> {
        let (id, is_sampling) = (candidate.id, rule == Rule::Sample);
        if self.in_datasets.contains(&id) || is_sampling && self.policy.sample.includes(id) {
            return Ok(Verdict::Keep);
        }
        if candidate.summary.as_ref().is_some_and(|stored| !stored.settled) {
            return Ok(Verdict::AskAgain);
        }
        // The record may not show a span, score or pin that came a moment ago.
        let Some(run) = read_run(self.app, self.project, id)? else {
            // Its spans may be yet to come, and then it is looked at again.
            return Ok(if is_sampling { Verdict::Keep } else { Verdict::Remove });
        };
        let summary = &run.summary;
        let is_notable = summary.status != RunStatus::Ok
            || summary.error_count > 0
            || summary.class == RunClass::Replay
            || !run.findings.is_empty()
            || run.scores.iter().any(|score| self.policy.is_low(score));
        let is_recorded = candidate.summary.as_ref().is_some_and(|stored| stored.span_count == summary.span_count);
        Ok(if !summary.settled || !is_recorded {
            Verdict::AskAgain
        } else if summary.pinned || is_sampling && is_notable {
            Verdict::Keep
        } else if is_sampling && self.unjudged.contains(&id) {
            Verdict::AskAgain
        } else {
            Verdict::Remove
        })
    }
}
