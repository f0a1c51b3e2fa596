//! Keeps each workflow's baseline, and holds settled runs against it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use hopscope_analysis::anomaly::{Baseline, Metric, Sensitivity, Share};
use hopscope_ingest::annotation_part;
use hopscope_model::{Annotation, Finding, ProjectName, Remark, RunSummary, TraceId, stable_hash};
use hopscope_store::{KeyRange, Result};
use parking_lot::Mutex;

use crate::app::App;
use crate::clock;
use crate::pipeline::{Background, Bell, RunUpdate};
use crate::project::{Project, document};

const COLLECTION: &str = "anomaly_baselines";
/// Further workflows have no baseline. So many names mean that an id has slipped into them.
const MAX_WORKFLOWS: usize = 2000;
const SAVE_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Baselines {
    projects: Mutex<BTreeMap<ProjectName, Learned>>,
    unsaved: Arc<Bell>,
}

/// By the hash of the workflow's name.
struct Learned {
    term: u64,
    by_workflow: HashMap<u64, Baseline>,
    unsaved: HashSet<u64>,
}

#[derive(Default)]
pub struct Anomalies {
    found: HashMap<TraceId, Vec<Finding>>,
    withdrawn: Vec<(TraceId, Metric)>,
}

impl Anomalies {
    pub fn found_in(&self, run: TraceId) -> &[Finding] {
        self.found.get(&run).map_or(&[], Vec::as_slice)
    }

    /// They come back as findings when their runs are next analysed.
    pub fn store(self, project: &Project) -> Result<()> {
        let at = clock::now();
        let part = |run, key, remark| annotation_part(run, &[Annotation { key, at, remark }], at);
        let found = self.found.into_iter().flat_map(|(run, all)| all.into_iter().map(move |finding| (run, finding)));
        let found = found.map(|(run, finding)| part(run, finding.key.clone(), Remark::Finding(finding)));
        let withdrawn = self.withdrawn.into_iter().map(|(run, it)| part(run, it.key().into(), Remark::Withdrawn));
        project.append(&found.chain(withdrawn).collect::<Vec<_>>())
    }
}

/// History teaches the baselines, and only live runs are held against them.
pub fn assess(app: &App, project: &Project, updates: &[&RunUpdate]) -> Result<Anomalies> {
    let mut anomalies = Anomalies::default();
    learn(app, project, |learned, sensitivity| {
        for update in updates.iter().filter(|update| update.record.run.summary.settled) {
            learned.observe(update, sensitivity, &mut anomalies);
        }
    })?;
    Ok(anomalies)
}

/// Learns from a run that has just settled, unless it is an anomaly, which only its spans can explain.
pub fn learn_if_usual(app: &App, project: &Project, run: &RunSummary, shares: &[Share]) -> Result<bool> {
    let mut is_usual = true;
    learn(app, project, |learned, sensitivity| {
        let Some((workflow, baseline)) = baseline_of(&mut learned.by_workflow, run) else { return };
        is_usual = baseline.finds_usual(run, sensitivity);
        if is_usual {
            Metric::ALL.into_iter().for_each(|metric| baseline.learn(metric, run, shares, sensitivity));
            learned.unsaved.insert(workflow);
        }
    })?;
    Ok(is_usual)
}

fn learn(app: &App, project: &Project, work: impl FnOnce(&mut Learned, Sensitivity)) -> Result<()> {
    let Some(sensitivity) = app.config.alerts.anomalies else { return Ok(()) };
    let mut projects = app.alerts.baselines.projects.lock();
    let term = app.background.term();
    let learned = match projects.entry(project.name.clone()) {
        Entry::Occupied(known) if known.get().term == term => known.into_mut(),
        entry => entry.insert_entry(Learned::load(project, term)?).into_mut(),
    };
    let was_saved = learned.unsaved.is_empty();
    work(learned, sensitivity);
    if was_saved && !learned.unsaved.is_empty() {
        app.alerts.baselines.unsaved.ring();
    }
    Ok(())
}

/// With its key. `None` if there is no room for another workflow.
fn baseline_of<'a>(all: &'a mut HashMap<u64, Baseline>, run: &RunSummary) -> Option<(u64, &'a mut Baseline)> {
    let workflow = stable_hash(run.workflow.as_str());
    (all.len() < MAX_WORKFLOWS || all.contains_key(&workflow)).then(|| (workflow, all.entry(workflow).or_default()))
}

impl Learned {
    fn load(project: &Project, term: u64) -> Result<Self> {
        let stored = project.load_all(COLLECTION, &KeyRange::default())?;
        let by_workflow = stored.into_iter().filter_map(|(key, baseline)| Some((key.parse().ok()?, baseline)));
        Ok(Self { term, by_workflow: by_workflow.collect(), unsaved: HashSet::default() })
    }

    fn observe(&mut self, update: &RunUpdate, sensitivity: Sensitivity, anomalies: &mut Anomalies) {
        let run = &update.record.run;
        // A trace that only repeats another's call says nothing of its own.
        if run.summary.llm_calls == 0 && run.agents.is_empty() && !run.linked_runs.is_empty() {
            return;
        }
        let Some((workflow, baseline)) = baseline_of(&mut self.by_workflow, &run.summary) else { return };
        let (trace_id, shares) = (run.summary.trace_id, Share::all(run));
        let earlier_score = update.previous.as_ref().and_then(|stored| stored.summary.score);
        for metric in Metric::ALL {
            let is_rescored = metric == Metric::Quality && earlier_score != run.summary.score;
            if update.live && (update.has_just_settled() || is_rescored) {
                let was_flagged = run.findings.iter().any(|finding| finding.key == metric.key());
                match baseline.assess(metric, run, sensitivity) {
                    Some(finding) if !was_flagged => anomalies.found.entry(trace_id).or_default().push(finding),
                    None if was_flagged && is_rescored => anomalies.withdrawn.push((trace_id, metric)),
                    _ => {}
                }
            }
            if update.has_just_settled() || (is_rescored && earlier_score.is_none()) {
                baseline.learn(metric, &run.summary, &shares, sensitivity);
                self.unsaved.insert(workflow);
            }
        }
    }
}

/// Saves off the analysis thread, and once more when the server stops.
pub fn start(app: &Arc<App>) {
    let mut saver = Saver { app: app.clone(), saved_at: None };
    Background::spawn(app, "baselines", app.alerts.baselines.unsaved.clone(), move |_| Ok(saver.work()?));
}

struct Saver {
    app: Arc<App>,
    saved_at: Option<Instant>,
}

impl Saver {
    fn work(&mut self) -> Result<Option<Duration>> {
        let wait = self.saved_at.and_then(|saved_at| SAVE_EVERY.checked_sub(saved_at.elapsed()));
        if wait.is_none() {
            self.save()?;
        }
        Ok(wait)
    }

    fn save(&mut self) -> Result<()> {
        for project in self.app.projects() {
            let mut projects = self.app.alerts.baselines.projects.lock();
            let is_current = |learned: &&mut Learned| learned.term == self.app.background.term();
            let Some(learned) = projects.get_mut(&project.name).filter(is_current) else { continue };
            // If the write fails, each is saved with its workflow's next run.
            let unsaved =
                learned.unsaved.drain().map(|key| document(&key.to_string(), None, &learned.by_workflow[&key]));
            let documents = unsaved.collect::<Result<Vec<_>>>()?;
            drop(projects);
            if !documents.is_empty() {
                project.store.put_documents(COLLECTION, &documents)?;
                self.saved_at = Some(Instant::now());
            }
        }
        Ok(())
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        if self.app.background.is_leader()
            && let Err(error) = self.save()
        {
            tracing::error!(%error, "cannot save the anomaly baselines");
        }
    }
}
