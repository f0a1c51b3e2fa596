//! Keeps every run's record up to date with its parts, and tells the features that watch runs.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use hopscope_model::{Nanos, Part, ProjectName, RunRecord, RunSummary, Timestamp, TraceId};
use hopscope_store::{ChangeCursor, Result, SettledRun};

use super::Background;
use super::analyse::{RunUpdate, analyse, fingerprint};
use super::hop_baselines::HopBaselines;
use super::outlook::Outlooks;
use super::pause::{Pass, SHORTEST_PAUSE};
use super::repack::{Repacking, repack};
use super::schedule::{Cause, Schedule};
use crate::app::App;
use crate::project::Project;
use crate::{alerts, clock, eval};

const PARTS_PER_LOOK: usize = 20_000;
const RUNS_PER_BATCH: usize = 256;
/// Of compressed metadata, which takes about twenty times as much once loaded and analysed.
const BYTES_PER_BATCH: usize = 1 << 20;
/// Each query to a shared store has a cost of its own, which larger batches spread.
const SHARED_BATCH_FACTOR: usize = 4;
const REPACK_AGAIN_AFTER: Nanos = Nanos::seconds(2);
const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);
const CHECKPOINTS: &str = ChangeCursor::DOCUMENT.0;
const CHECKPOINT: &str = ChangeCursor::DOCUMENT.1;

pub fn start(app: &Arc<App>) {
    let mut analysts: BTreeMap<ProjectName, Analyst> = BTreeMap::new();
    let mut term = app.background.term();
    Background::spawn(app, "analysis", app.background.analysis.clone(), move |app| {
        if std::mem::replace(&mut term, app.background.term()) != term {
            analysts.clear();
        }
        let pass = Pass::begin(app);
        let (mut pauses, mut failure) = (Vec::new(), None);
        for project in app.projects() {
            let outcome = match analysts.entry(project.name.clone()) {
                Entry::Occupied(analyst) => analyst.into_mut().work(app),
                Entry::Vacant(slot) => Analyst::resume(project.clone()).and_then(|new| slot.insert(new).work(app)),
            };
            match outcome {
                Ok(pause) => pauses.extend(pause),
                Err(error) => {
                    // It may have taken work off its schedule, so it resumes from the store as after a crash.
                    analysts.remove(&project.name);
                    failure = Some(anyhow::Error::new(error).context(format!("project {}", project.name)));
                }
            }
        }
        let pause = pauses.into_iter().min();
        if pause != Some(Duration::ZERO) {
            pass.pause(app);
        }
        failure.map_or(Ok(pause), Err)
    });
}

fn batch_factor(app: &App) -> usize {
    if app.backend.is_shared() { SHARED_BATCH_FACTOR } else { 1 }
}

struct Analyst {
    project: Arc<Project>,
    schedule: Schedule,
    baselines: HopBaselines,
    outlooks: Outlooks,
    cursor: ChangeCursor,
    saved_cursor: ChangeCursor,
    saved_at: Instant,
    /// The last page of outdated runs, or `None` once there are no more.
    outdated: Option<Vec<TraceId>>,
}

impl Analyst {
    fn resume(project: Arc<Project>) -> Result<Self> {
        let cursor = ChangeCursor(project.load(CHECKPOINTS, CHECKPOINT)?.unwrap_or_default());
        let mut schedule = Schedule::default();
        let now = clock::now();
        project.store.unsettled()?.into_iter().for_each(|run| schedule.wake(run, Cause::Changed, now));
        Ok(Self {
            baselines: HopBaselines::load(&project)?,
            project,
            schedule,
            outlooks: Outlooks::default(),
            cursor,
            saved_cursor: cursor,
            saved_at: Instant::now(),
            outdated: Some(Vec::new()),
        })
    }

    /// Does what is due, and says how long it is until there is more.
    fn work(&mut self, app: &App) -> Result<Option<Duration>> {
        let changes = self.project.store.changes(self.cursor, PARTS_PER_LOOK)?;
        let now = clock::now();
        changes.runs.into_iter().for_each(|run| self.wake(run, Cause::Changed, now));
        self.cursor = changes.cursor;

        while self.schedule.next_due().is_some_and(|due| due <= now) {
            if app.is_stopping() {
                return Ok(None);
            }
            let mut due = self.schedule.take_due(now, RUNS_PER_BATCH * batch_factor(app));
            // Until every change has been seen, nothing is known to be unchanged.
            if !changes.more {
                self.settle_unchanged(app, &mut due)?;
            }
            self.update(app, &due)?;
        }
        let repairing = self.repair_history(app)?;
        let until_checkpoint = self.checkpoint()?;
        if changes.more || repairing {
            return Ok(Some(Duration::ZERO));
        }
        let until_due = self.schedule.next_due().map(|due| (due - clock::now()).to_std().max(SHORTEST_PAUSE));
        Ok(until_due.into_iter().chain(until_checkpoint).min())
    }

    fn wake(&mut self, run: TraceId, cause: Cause, now: Timestamp) {
        self.outlooks.discard(run);
        self.schedule.wake(run, cause, now);
    }

    /// Takes them out of `due`.
    fn settle_unchanged(&mut self, app: &App, due: &mut HashMap<TraceId, Cause>) -> Result<()> {
        let settled = self.outlooks.settle(app, &self.project, &self.baselines, due.keys().copied())?;
        if !settled.is_empty() {
            self.project.store.settle(&settled)?;
            app.background.indexing.ring();
        }
        for SettledRun { summary, .. } in &settled {
            due.remove(&summary.trace_id);
            self.has_settled(summary);
            app.events.publish(&self.project.name, "run", summary);
        }
        Ok(())
    }

    fn has_settled(&mut self, run: &RunSummary) {
        self.baselines.observe(run);
        self.project.packer.lock().forget(run.trace_id);
    }

    /// Analyses one page of the runs that other prices, settings or code made. True if there may be more.
    fn repair_history(&mut self, app: &App) -> Result<bool> {
        let Some(last_page) = self.outdated.take() else { return Ok(false) };
        let page = self.project.store.outdated(fingerprint(app), RUNS_PER_BATCH)?;
        // The same page again holds only runs that cannot be analysed.
        if !page.is_empty() && page != last_page {
            self.update(app, &page.iter().map(|run| (*run, Cause::Outdated)).collect())?;
            self.outdated = Some(page);
        }
        Ok(self.outdated.is_some())
    }

    fn update(&mut self, app: &App, due: &HashMap<TraceId, Cause>) -> Result<()> {
        due.keys().for_each(|run| self.outlooks.discard(*run));
        let mut runs = self.project.store.parts(&due.keys().copied().collect::<Vec<_>>())?;
        // In order of arrival, which is how baselines expect to see them.
        runs.sort_by_key(|parts| parts.last().map(|part| part.received));
        let (mut batch, mut bytes): (Vec<Vec<Part>>, usize) = (Vec::new(), 0);
        for parts in runs {
            bytes += parts.iter().map(|part| part.metadata.len()).sum::<usize>();
            batch.push(parts);
            if bytes >= BYTES_PER_BATCH * batch_factor(app) {
                self.update_batch(app, std::mem::take(&mut batch), due)?;
                bytes = 0;
            }
        }
        self.update_batch(app, batch, due)
    }

    fn update_batch(&mut self, app: &App, runs: Vec<Vec<Part>>, causes: &HashMap<TraceId, Cause>) -> Result<()> {
        let project = self.project.clone();
        let mut updates = analyse(app, &project, runs, Some(&|workflow| self.baselines.limit(workflow)))?;
        for update in &mut updates {
            update.live &= causes[&update.record.run.summary.trace_id] != Cause::Outdated;
            self.outlooks.note(app, &project, update);
        }
        // Before the records are stored: after a crash, watchers hear of a change twice rather than never.
        alerts::observe(app, &project, &updates)?;
        eval::observe(app, &project, &updates)?;

        let mut related: Vec<TraceId> = Vec::new();
        let now = clock::now();
        for update in &updates {
            let summary = &update.record.run.summary;
            let run = summary.trace_id;
            if causes[&run] != Cause::Related {
                related.extend(&update.record.state.related);
                related.extend(update.previous.iter().flat_map(|stored| &stored.state.related));
            }
            if !summary.settled {
                self.schedule.await_settling(run, update.settles_at, summary.span_count, now);
            } else if update.outdated {
                match repack(app, &project, run, &project.upkeep.lock()) {
                    Repacking::Done => self.schedule.wake(run, Cause::Outdated, now),
                    Repacking::Later => self.schedule.wake(run, Cause::Outdated, now + REPACK_AGAIN_AFTER),
                    Repacking::Impossible => {}
                }
            }
            if update.has_just_settled() {
                self.has_settled(summary);
            }
        }
        let any_settled = updates.iter().any(RunUpdate::has_just_settled);
        let records: Vec<RunRecord> = updates.into_iter().map(|update| update.record).collect();
        project.store.put_runs(&records)?;

        related.into_iter().for_each(|run| self.wake(run, Cause::Related, now));
        records.iter().for_each(|record| app.events.publish(&project.name, "run", &record.run.summary));
        if any_settled {
            app.background.indexing.ring();
        }
        Ok(())
    }

    /// Notes how far the work has got, now or after the time that it returns.
    fn checkpoint(&mut self) -> Result<Option<Duration>> {
        if self.cursor == self.saved_cursor && self.baselines.is_saved() {
            return Ok(None);
        }
        if let Some(left) = CHECKPOINT_EVERY.checked_sub(self.saved_at.elapsed()) {
            return Ok(Some(left));
        }
        self.baselines.save(&self.project)?;
        self.project.save(CHECKPOINTS, CHECKPOINT, None, &self.cursor.0)?;
        (self.saved_cursor, self.saved_at) = (self.cursor, Instant::now());
        Ok(None)
    }
}
