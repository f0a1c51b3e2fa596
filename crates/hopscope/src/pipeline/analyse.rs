//! Reads runs from the store and analyses them. Background work and reads both come through here.

use std::panic::{AssertUnwindSafe, catch_unwind};

use foldhash::{HashMap, HashSet};
use hopscope_analysis::{Context, Draft};
use hopscope_ingest::Contents;
use hopscope_model::{Clue, ClueKey, Origin, Part, Run, RunRecord, RunState, Timestamp, TraceId};
use hopscope_store::{Result, StoredState};

use crate::app::App;
use crate::batches::batches_of_runs;
use crate::project::Project;
use crate::{clock, eval};

/// Of compressed metadata. Few spans take less, so a large run's list seldom has to be moved as it grows.
const BYTES_PER_SPAN: usize = 20;
const LARGE_RUN_BYTES: usize = 64 << 10;

/// A run as it is now, and as it was last stored.
pub struct RunUpdate {
    pub record: RunRecord,
    pub previous: Option<StoredState>,
    /// False for history: an import, or a run that is analysed again under new settings.
    pub live: bool,
    pub(super) imported: bool,
    pub(super) settles_at: Timestamp,
    /// It was normalised by older dialects.
    pub(super) outdated: bool,
    pub(super) settles_unchanged: bool,
    /// The other runs whose clues it found, whether or not they matched.
    pub(super) peers: Vec<TraceId>,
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

/// As [`read_run`], some runs at a time and in order. Takes each with its stored number of spans, if it has a record.
pub fn read_runs(
    app: &App,
    project: &Project,
    runs: impl IntoIterator<Item = (TraceId, Option<u64>)>,
) -> impl Iterator<Item = Result<Vec<Run>>> {
    batches_of_runs(runs).map(|runs| {
        let updates = analyse(app, project, project.store.parts(&runs)?, None)?;
        Ok(updates.into_iter().map(|update| update.record.run).collect())
    })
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
    let clues = clues_for(project, &loaded, &ids)?;
    let stored = project.store.run_states(&ids)?;
    let runs = loaded.into_iter().zip(stored);
    Ok(runs
        .filter_map(|(run, stored)| contain(run.trace_id, || Some(finish(app, run, stored, &clues, learned))))
        .collect())
}

/// The clues that the runs look for, in order of their keys. Their own are taken as they are now, not as stored.
fn clues_for(project: &Project, runs: &[Loaded<'_>], ids: &[TraceId]) -> Result<Vec<Clue>> {
    let keys: Vec<ClueKey> = runs.iter().flat_map(|run| run.keys.iter().copied()).collect();
    // Nearly every clue is sought only by the run that left it, and need not be copied.
    let mut sole_seeker = HashMap::with_capacity_and_hasher(keys.len(), Default::default());
    for (key, run) in runs.iter().flat_map(|run| run.keys.iter().map(|key| (*key, run.trace_id))) {
        sole_seeker.entry(key).and_modify(|seeker| *seeker = None).or_insert(Some(run));
    }
    let is_sought = |clue: &&Clue| sole_seeker.get(&clue.key).is_some_and(|seeker| *seeker != Some(clue.trace_id));
    let mut clues = project.store.clues(&keys, ids)?;
    clues.extend(runs.iter().flat_map(|run| run.draft.clues()).filter(is_sought).cloned());
    clues.sort_unstable_by_key(|clue| clue.key);
    Ok(clues)
}

fn with_key(clues: &[Clue], key: ClueKey) -> &[Clue] {
    let same_key = &clues[clues.partition_point(|clue| clue.key < key)..clues.partition_point(|clue| clue.key <= key)];
    if same_key.len() <= key.most_clues() { same_key } else { &[] }
}

/// A bug that one run sets off must not stop the analysis of all others.
fn contain<T>(run: TraceId, work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| tracing::error!(%run, "cannot analyse this run")).ok()?
}

fn load<'a>(app: &'a App, parts: &[Part]) -> Option<Loaded<'a>> {
    let trace_id = parts.first()?.trace_id;
    let (mut contents, mut seen) = (Contents::default(), HashSet::default());
    let bytes = parts.iter().map(|part| part.metadata.len()).sum::<usize>();
    if bytes > LARGE_RUN_BYTES {
        contents.spans.reserve(bytes / BYTES_PER_SPAN);
    }
    let (mut received, mut imported) = (Timestamp::default(), true);
    for part in parts {
        let Some(spans) = contents.add(part) else {
            tracing::error!(run = %trace_id, part = part.digest, "a damaged part is left out of this run");
            continue;
        };
        let known = seen.len();
        seen.extend(spans.iter().map(|span| (span.id, span.digest)));
        // A resend brings nothing new, and so does not reopen the run.
        if seen.len() > known {
            received = received.max(part.received);
            imported &= part.origin == Origin::Import;
        }
    }
    let Contents { spans, annotations, outdated, .. } = contents;
    let draft = app.analyser.draft(trace_id, spans, annotations)?;
    Some(Loaded { trace_id, keys: draft.clue_keys(), draft, received, imported, outdated })
}

fn finish(
    app: &App,
    run: Loaded<'_>,
    previous: Option<StoredState>,
    clues: &[Clue],
    learned: Option<HopLimits<'_>>,
) -> RunUpdate {
    let Loaded { trace_id, draft, keys, received, imported, outdated } = run;
    let found = keys.iter().flat_map(|key| with_key(clues, *key));
    let may_match = draft.may_match();
    let peers: Vec<Clue> = found.filter(|clue| clue.trace_id != trace_id && may_match(clue)).cloned().collect();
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
        imported,
        settles_at: received + analysis.settles_after,
        outdated,
        settles_unchanged: analysis.settles_unchanged,
        peers: peers.iter().map(|clue| clue.trace_id).collect(),
    }
}

/// Changes with anything that could change what a run's parts come to.
pub(super) fn fingerprint(app: &App) -> u64 {
    app.analyser.fingerprint() ^ app.eval.fingerprint().rotate_left(32) ^ u64::from(hopscope_ingest::VERSION)
}
