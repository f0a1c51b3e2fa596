//! Reads runs from the store and analyses them. Background work and reads both come through here.

use std::panic::{AssertUnwindSafe, catch_unwind};

use foldhash::{HashMap, HashSet};
use hopscope_analysis::{Context, Draft};
use hopscope_ingest::read_facts;
use hopscope_model::{Clue, ClueKey, Origin, Part, Run, RunRecord, RunState, Timestamp, TraceId};
use hopscope_store::{Result, StoredState};

use crate::app::App;
use crate::project::Project;
use crate::{clock, eval};

/// A run as it is now, and as it was last stored.
pub struct RunUpdate {
    pub record: RunRecord,
    pub previous: Option<StoredState>,
    /// False for history: an import, or a run that is analysed again under new settings.
    pub live: bool,
    pub(super) settles_at: Timestamp,
    /// It was normalised by older dialects.
    pub(super) outdated: bool,
}

impl RunUpdate {
    pub fn has_just_settled(&self) -> bool {
        self.record.run.summary.settled && !self.previous.as_ref().is_some_and(|stored| stored.summary.settled)
    }
}

/// The run, with every span that has been acknowledged.
pub fn read_run(app: &App, project: &Project, run: TraceId) -> Result<Option<Run>> {
    let mut updates = analyse(app, project, vec![project.parts(run)?], None)?;
    Ok(updates.pop().map(|update| update.record.run))
}

struct Loaded<'a> {
    trace_id: TraceId,
    draft: Draft<'a>,
    keys: Vec<ClueKey>,
    received: Timestamp,
    imported: bool,
    outdated: bool,
}

pub(super) type HopLimits<'a> = &'a dyn Fn(&str) -> Option<u64>;

/// Takes each run's parts. A run with no spans is left out. Without `learned`, a run keeps its stored hop limit.
pub(super) fn analyse(
    app: &App,
    project: &Project,
    runs: Vec<Vec<Part>>,
    learned: Option<HopLimits<'_>>,
) -> Result<Vec<RunUpdate>> {
    let loaded: Vec<Loaded<'_>> =
        runs.into_iter().filter_map(|parts| contain(parts.first()?.trace_id, || load(app, &parts))).collect();
    let ids: Vec<TraceId> = loaded.iter().map(|run| run.trace_id).collect();
    let clues = clues_for(project, &loaded)?;
    let stored = project.store.run_states(&ids)?;
    let runs = loaded.into_iter().zip(stored);
    Ok(runs
        .filter_map(|(run, stored)| contain(run.trace_id, || Some(finish(app, run, stored, &clues, learned))))
        .collect())
}

/// The clues that the runs look for. Their own are taken as they are now, not as they were stored.
fn clues_for(project: &Project, runs: &[Loaded<'_>]) -> Result<HashMap<ClueKey, Vec<Clue>>> {
    let keys: Vec<ClueKey> = runs.iter().flat_map(|run| run.keys.iter().copied()).collect();
    let ids: HashSet<TraceId> = runs.iter().map(|run| run.trace_id).collect();
    let stored = project.store.clues(&keys)?.into_iter().filter(|clue| !ids.contains(&clue.trace_id));
    let mut clues: HashMap<ClueKey, Vec<Clue>> = HashMap::with_capacity_and_hasher(keys.len(), Default::default());
    for clue in stored.chain(runs.iter().flat_map(|run| run.draft.clues().cloned())) {
        clues.entry(clue.key).or_default().push(clue);
    }
    clues.retain(|key, same_key| same_key.len() <= key.most_clues());
    Ok(clues)
}

/// A bug that one run sets off must not stop the analysis of all others.
fn contain<T>(run: TraceId, work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| tracing::error!(%run, "cannot analyse this run")).ok()?
}

fn load<'a>(app: &'a App, parts: &[Part]) -> Option<Loaded<'a>> {
    let trace_id = parts.first()?.trace_id;
    let (mut spans, mut annotations) = (Vec::new(), Vec::new());
    let mut seen = HashSet::default();
    let (mut received, mut imported, mut outdated) = (Timestamp::default(), true, false);
    for part in parts {
        let facts = read_facts(std::slice::from_ref(part));
        if facts.damaged_parts > 0 {
            tracing::error!(run = %trace_id, part = part.digest, "a damaged part is left out of this run");
        }
        let known = spans.len();
        spans.extend(facts.spans.into_iter().filter(|span| seen.insert((span.id, span.digest))));
        // A resend brings nothing new, and so does not reopen the run.
        if spans.len() > known {
            received = received.max(part.received);
            imported &= part.origin == Origin::Import;
        }
        annotations.extend(facts.annotations);
        outdated |= facts.outdated;
    }
    let draft = app.analyser.draft(trace_id, spans, annotations)?;
    Some(Loaded { trace_id, keys: draft.clue_keys(), draft, received, imported, outdated })
}

fn finish(
    app: &App,
    run: Loaded<'_>,
    previous: Option<StoredState>,
    clues: &HashMap<ClueKey, Vec<Clue>>,
    learned: Option<HopLimits<'_>>,
) -> RunUpdate {
    let Loaded { trace_id, draft, keys, received, imported, outdated } = run;
    let found = keys.iter().filter_map(|key| clues.get(key)).flatten();
    let peers: Vec<Clue> = found.filter(|clue| clue.trace_id != trace_id).cloned().collect();
    let hop_limit = match (&previous, learned) {
        (Some(stored), _) if stored.summary.settled || learned.is_none() => stored.state.hop_limit,
        _ => learned.and_then(|learned| learned(draft.workflow())),
    };
    let mut analysis = draft.finish(&Context { quiet: clock::now() - received, imported, peers: &peers, hop_limit });
    eval::add_checks(app, &mut analysis.run);
    let state = RunState { analyser: fingerprint(app), received, hop_limit, related: analysis.related };
    RunUpdate {
        record: RunRecord { run: analysis.run, clues: analysis.clues, symptoms: analysis.symptoms, state },
        previous,
        live: !imported,
        settles_at: received + analysis.settles_after,
        outdated,
    }
}

/// Changes with anything that could change what a run's parts come to.
pub(super) fn fingerprint(app: &App) -> u64 {
    app.analyser.fingerprint() ^ app.eval.fingerprint().rotate_left(32) ^ u64::from(hopscope_ingest::VERSION)
}
