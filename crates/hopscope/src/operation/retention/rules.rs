//! Which runs each part of a policy removes. The worker and the dry run both ask here.

use std::collections::BTreeSet;

use foldhash::HashMap;
use hopscope_model::{Nanos, RunClass, RunStatus, RunSummary, Timestamp, TraceId};
use hopscope_store::{Result, RunSize};

use super::Policy;
use crate::app::App;
use crate::eval;
use crate::pipeline::read_runs;
use crate::project::Project;
use crate::sampling::Share;

const UNRECORDED_PER_READ: usize = 100;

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

/// A run as it was last stored, until [`Rules::read`] has seen it.
pub struct Candidate {
    pub id: TraceId,
    pub received: Timestamp,
    /// `None` before its first analysis, and for parts that never make a run, such as logs with no span.
    pub recorded_spans: Option<u64>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Spanless,
    Changing,
    Pinned,
    /// Sampling spares it.
    Notable,
    Plain,
}

impl Standing {
    /// A summary does not show the run's scores, and a low one makes it notable too.
    fn of(run: &RunSummary) -> Self {
        let has_trouble = run.status != RunStatus::Ok || run.error_count > 0 || !run.finding_kinds.is_empty();
        if !run.settled {
            Self::Changing
        } else if run.pinned {
            Self::Pinned
        } else if has_trouble || run.class == RunClass::Replay {
            Self::Notable
        } else {
            Self::Plain
        }
    }
}

/// Runs that are gone are left out.
pub fn candidates(project: &Project, runs: &[TraceId]) -> Result<Vec<Candidate>> {
    let stored = Vec::from_iter(runs.iter().copied().zip(project.store.run_states(runs)?));
    let unrecorded = Vec::from_iter(stored.iter().filter(|(_, stored)| stored.is_none()).map(|(id, _)| *id));
    let mut arrivals = HashMap::default();
    for runs in unrecorded.chunks(UNRECORDED_PER_READ) {
        let parts = project.store.parts(runs)?;
        arrivals.extend(parts.iter().filter_map(|parts| parts.last()).map(|part| (part.trace_id, part.received)));
    }
    let found = stored.into_iter().filter_map(|(id, stored)| {
        let (received, recorded_spans, standing) = match stored {
            Some(it) => (it.state.received, Some(it.summary.span_count), Standing::of(&it.summary)),
            None => (*arrivals.get(&id)?, None, Standing::Spanless),
        };
        Some(Candidate { id, received, recorded_spans, standing })
    });
    Ok(found.collect())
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

    /// Whether the rule leaves the run alone, whatever is in it.
    pub fn exempts(&self, rule: Rule, run: TraceId) -> bool {
        self.in_datasets.contains(&run) || rule == Rule::Sample && self.policy.sample.includes(run)
    }

    /// Brings the candidates up to date. A record shows no low score, nor a span or pin that came a moment ago.
    pub fn read<'c>(&self, candidates: impl Iterator<Item = &'c mut Candidate>) -> Result<()> {
        let candidates = Vec::from_iter(candidates.filter(|run| run.standing != Standing::Changing));
        let mut found = HashMap::default();
        for runs in read_runs(self.app, self.project, candidates.iter().map(|run| (run.id, run.recorded_spans))) {
            for run in runs? {
                let standing = match Standing::of(&run.summary) {
                    Standing::Plain if run.scores.iter().any(|score| self.policy.is_low(score)) => Standing::Notable,
                    standing => standing,
                };
                found.insert(run.summary.trace_id, (run.summary.span_count, standing));
            }
        }
        for run in candidates {
            run.standing = match found.get(&run.id) {
                Some(&(spans, standing)) if run.recorded_spans == Some(spans) => standing,
                Some(_) => Standing::Changing,
                None => Standing::Spanless,
            };
        }
        Ok(())
    }

    /// Whatever its age. Nothing may be removed on the verdict for a run that [`Rules::read`] has not seen.
    pub fn verdict(&self, rule: Rule, run: &Candidate) -> Verdict {
        let is_sampling = rule == Rule::Sample;
        match run.standing {
            _ if self.exempts(rule, run.id) => Verdict::Keep,
            Standing::Changing => Verdict::AskAgain,
            Standing::Pinned => Verdict::Keep,
            // A run's spans may be yet to come, and then it is looked at again.
            Standing::Spanless | Standing::Notable if is_sampling => Verdict::Keep,
            Standing::Plain if is_sampling && self.unjudged.contains(&run.id) => Verdict::AskAgain,
            Standing::Spanless | Standing::Notable | Standing::Plain => Verdict::Remove,
        }
    }
}
