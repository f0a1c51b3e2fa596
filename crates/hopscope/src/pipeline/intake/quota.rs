//! A project's limits on spans in a run, on open runs and on distinct names.
//!
//! Counting in memory gives an upper bound. The store is asked only when that bound reaches a limit, so
//! that neither resends nor runs that have settled are held against a sender.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use hopscope_ingest::{Batch, Contents, Rejection};
use hopscope_model::TraceId;
use hopscope_store::Result;

use crate::config::Limits;
use crate::project::Project;

/// In each of two generations. A run that is forgotten is only counted again.
const REMEMBERED_RUNS: usize = 1 << 14;
/// A run that gets this far may have many more spans from before it was remembered.
const LARGE_RUN: usize = 10_000;
const RECOUNT_OPEN_RUNS_AFTER: Duration = Duration::from_secs(1);
const NAMES_LAST: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub struct Quota {
    recent: HashMap<TraceId, Size>,
    older: HashMap<TraceId, Size>,
    open_runs: usize,
    open_runs_counted: Option<Instant>,
    names: HashSet<u64>,
    names_since: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    spans: usize,
    /// What the store said when it was last asked.
    counted: Option<usize>,
}

impl Size {
    /// Whether so many more spans bring it to where the store may have to be asked.
    fn is_doubtful_with(self, spans: usize, limits: &Limits) -> bool {
        let bound = if self.counted.is_some() { limits.spans_per_run } else { limits.spans_per_run.min(LARGE_RUN) };
        self.spans + spans > bound
    }
}

/// What was taken out of a batch.
#[derive(Default)]
pub struct Excess {
    /// For good.
    pub rejections: Vec<Rejection>,
    /// Of new runs, for which there may be room in a moment.
    pub deferred_spans: u64,
}

impl Quota {
    pub fn apply(&mut self, limits: &Limits, project: &Project, batch: &mut Batch) -> Result<Excess> {
        let mut excess = Excess::default();
        let unnamed = self.limit_names(limits, batch);
        if unnamed > 0 {
            let message = format!(
                "there are over limits.names ({}) agent, workflow, tool and model names today; keep ids out of names",
                limits.names
            );
            excess.rejections.push(Rejection { reason: "too_many_names", count: unnamed, message });
        }

        let (mut failure, mut too_large) = (None, None::<Rejection>);
        batch.retain_runs(|run, spans| {
            match self.admit(limits, project, run, spans) {
                Ok(Admission::Granted) => return true,
                Ok(Admission::TooManyRuns) => excess.deferred_spans += spans as u64,
                Ok(Admission::TooManySpans) => {
                    let message = format!("run {run} is at limits.spans_per_run ({})", limits.spans_per_run);
                    too_large.get_or_insert(Rejection { reason: "run_too_large", count: 0, message }).count +=
                        spans as u64;
                }
                Err(error) => failure = Some(error),
            }
            false
        });
        excess.rejections.extend(too_large);
        failure.map_or(Ok(excess), Err)
    }

    /// If so, [`Quota::apply`] does not ask the store. It allows for each span being of a new run, or all of one.
    pub fn is_far_from_limits(&self, limits: &Limits, batch: &Batch) -> bool {
        let spans = batch.accepted();
        self.open_runs_counted.is_some()
            && self.open_runs + spans <= limits.open_runs
            && batch.runs().all(|run| !self.size_of(run).unwrap_or_default().is_doubtful_with(spans, limits))
    }

    fn size_of(&self, run: TraceId) -> Option<Size> {
        self.recent.get(&run).or_else(|| self.older.get(&run)).copied()
    }

    fn limit_names(&mut self, limits: &Limits, batch: &mut Batch) -> u64 {
        if self.names_since.is_none_or(|since| since.elapsed() > NAMES_LAST) {
            (self.names, self.names_since) = (HashSet::default(), Some(Instant::now()));
        }
        let (names, before) = (&mut self.names, batch.accepted());
        batch.retain_names(|name| names.contains(&name) || names.len() < limits.names && names.insert(name));
        (before - batch.accepted()) as u64
    }

    fn admit(&mut self, limits: &Limits, project: &Project, run: TraceId, spans: usize) -> Result<Admission> {
        let mut size = match self.size_of(run) {
            Some(size) => size,
            None => {
                if !self.may_open(limits, project, run)? {
                    return Ok(Admission::TooManyRuns);
                }
                Size::default()
            }
        };
        if size.is_doubtful_with(spans, limits) && size.counted != Some(size.spans) {
            size.spans = stored_spans(project, run)?;
            size.counted = Some(size.spans);
        }
        let fits = size.spans + spans <= limits.spans_per_run;
        size.spans += if fits { spans } else { 0 };
        if self.recent.len() >= REMEMBERED_RUNS {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(run, size);
        Ok(if fits { Admission::Granted } else { Admission::TooManySpans })
    }

    fn may_open(&mut self, limits: &Limits, project: &Project, run: TraceId) -> Result<bool> {
        let is_stale = |counted: Instant| counted.elapsed() > RECOUNT_OPEN_RUNS_AFTER;
        if self.open_runs_counted.is_none_or(|counted| self.open_runs >= limits.open_runs && is_stale(counted)) {
            (self.open_runs, self.open_runs_counted) = (project.store.unsettled()?.len(), Some(Instant::now()));
        }
        if self.open_runs < limits.open_runs {
            self.open_runs += 1;
            return Ok(true);
        }
        // A run that is there already must be able to finish.
        Ok(project.store.run_states(&[run])?.iter().any(Option::is_some))
    }
}

enum Admission {
    Granted,
    TooManyRuns,
    TooManySpans,
}

fn stored_spans(project: &Project, run: TraceId) -> Result<usize> {
    let parts = project.parts(run)?;
    let spans = parts.chunks(1).flat_map(|part| Contents::of(part).spans).map(|span| span.digest);
    Ok(spans.collect::<HashSet<_>>().len())
}
