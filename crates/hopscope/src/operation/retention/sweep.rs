//! Applies one rule to a project's runs in the order of their arrival, and remembers how far it has got.

use foldhash::HashMap;
use hopscope_model::{Nanos, Timestamp, TraceId};
use hopscope_store::{ChangeCursor, Removal, Result};
use serde::{Deserialize, Serialize};

use super::Policy;
use super::rules::{Candidate, Rule, Rules, Verdict, candidates};
use crate::app::App;
use crate::clock;
use crate::operation::Counter;
use crate::project::Project;

const PLACES: &str = "retention";
const PARTS_PER_LOOK: usize = 2000;
/// It reads no further ahead than this, so its memory does not grow with the store.
const MAX_WAITING: usize = 20_000;
const RUNS_PER_STEP: usize = 2000;
/// A span of one of these, and a pin, wait until all are done.
const RUNS_PER_REMOVAL: usize = 128;
const SOONEST_AGAIN: Nanos = Nanos::seconds(1);
const LATEST_AGAIN: Nanos = Nanos::seconds(60);
const SAVE_EVERY: Nanos = Nanos::seconds(30);

pub struct Sweep {
    rule: Rule,
    cursor: ChangeCursor,
    waiting: HashMap<TraceId, Waiting>,
    saved: Place,
    saved_at: Timestamp,
}

struct Waiting {
    due: Timestamp,
    /// Reading on from here finds the run again.
    found_after: ChangeCursor,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Place {
    /// Every run before it has had its verdict.
    cursor: i64,
    settings: u64,
}

#[derive(Default)]
pub struct Progress {
    pub bytes: u64,
    /// The runs that it removed whole.
    pub expired: Vec<TraceId>,
    /// There may be more to do at once.
    pub more: bool,
}

impl Sweep {
    pub fn resume(project: &Project, rule: Rule, policy: &Policy) -> Result<Self> {
        let settings = if rule == Rule::Sample { policy.sampling_fingerprint() } else { 0 };
        let saved = project.load::<Place>(PLACES, rule.key())?.filter(|place| place.settings == settings);
        let saved = saved.unwrap_or(Place { cursor: 0, settings });
        let (cursor, waiting) = (ChangeCursor(saved.cursor), HashMap::default());
        Ok(Self { rule, cursor, waiting, saved, saved_at: clock::now() })
    }

    /// Removes some of what is due, the oldest first, and stops once it has freed `enough` bytes.
    pub fn step(&mut self, app: &App, project: &Project, policy: &Policy, enough: u64) -> Result<Progress> {
        let Some(age) = self.rule.age(policy) else { return Ok(Progress::default()) };
        let unread = self.read_ahead(project, age)?;
        let now = clock::now();
        let due = self.waiting.iter().filter(|(_, waiting)| waiting.due <= now);
        let mut due: Vec<_> = due.map(|(run, waiting)| (waiting.due, *run)).collect();
        due.sort_unstable();
        let due: Vec<TraceId> = due.into_iter().take(RUNS_PER_STEP).map(|(_, run)| run).collect();

        let (mut ripe, mut progress) = (self.ripe(project, &due, age)?, Progress::default());
        if !ripe.is_empty() {
            let rules = Rules::load(app, project, policy)?;
            for runs in ripe.chunks_mut(RUNS_PER_REMOVAL) {
                if progress.bytes < enough && !app.is_stopping() {
                    let (removed, bytes) = self.remove(app, project, &rules, runs, enough - progress.bytes)?;
                    progress.bytes += bytes;
                    progress.expired.extend(removed.into_iter().filter(|_| self.rule.takes_whole_runs()));
                }
            }
        }
        self.save(project)?;
        Ok(Progress { more: due.len() == RUNS_PER_STEP || unread && self.waiting.len() < MAX_WAITING, ..progress })
    }

    /// True if there may be more to read.
    fn read_ahead(&mut self, project: &Project, age: Nanos) -> Result<bool> {
        if self.waiting.len() >= MAX_WAITING {
            return Ok(true);
        }
        let changes = project.store.changes(self.cursor, PARTS_PER_LOOK)?;
        for run in candidates(project, &changes.runs)? {
            self.waiting.insert(run.id, Waiting { due: run.received + age, found_after: self.cursor });
        }
        self.cursor = changes.cursor;
        Ok(changes.more)
    }

    /// Those that are still there and have had no span since they were found.
    fn ripe(&mut self, project: &Project, due: &[TraceId], age: Nanos) -> Result<Vec<Candidate>> {
        let mut runs = candidates(project, due)?;
        let before: HashMap<_, _> = due.iter().filter_map(|run| self.waiting.remove_entry(run)).collect();
        for run in &runs {
            self.waiting.insert(run.id, Waiting { due: run.received + age, ..before[&run.id] });
        }
        let now = clock::now();
        runs.retain(|run| run.received + age <= now);
        Ok(runs)
    }

    /// Gives the runs that it took something of, and how many bytes that was.
    fn remove(
        &mut self,
        app: &App,
        project: &Project,
        rules: &Rules,
        runs: &mut [Candidate],
        enough: u64,
    ) -> Result<(Vec<TraceId>, u64)> {
        let _upkeep = project.upkeep.lock();
        let ids: Vec<TraceId> = runs.iter().map(|run| run.id).collect();
        let closure = app.operation.traffic.close(ids.iter().copied());
        let sizes = project.store.run_sizes(&ids)?;
        let at_stake = runs.iter_mut().zip(&sizes).filter(|(run, size)| {
            closure.runs.contains(&run.id) && self.rule.frees(**size) > 0 && !rules.exempts(self.rule, run.id)
        });
        rules.read(at_stake.map(|(run, _)| run))?;
        let (mut doomed, mut bytes) = (Vec::new(), 0);
        for (run, size) in runs.iter().zip(sizes) {
            let verdict = match self.rule.frees(size) {
                _ if bytes >= enough => break,
                _ if !closure.runs.contains(&run.id) => Verdict::AskAgain,
                0 => Verdict::Keep,
                _ => rules.verdict(self.rule, run),
            };
            if verdict == Verdict::Remove {
                doomed.push(run.id);
                bytes += self.rule.frees(size);
            }
            if let Some(waiting) = self.waiting.remove(&run.id).filter(|_| verdict == Verdict::AskAgain) {
                let now = clock::now();
                let due = now + (now - run.received).clamp(SOONEST_AGAIN, LATEST_AGAIN);
                self.waiting.insert(run.id, Waiting { due, ..waiting });
            }
        }
        if doomed.is_empty() {
            return Ok((doomed, 0));
        }
        let (counter, outcome) = if self.rule.takes_whole_runs() {
            (Counter::Expired, project.store.remove(&doomed, Removal::Expire).map(drop))
        } else {
            (Counter::Thinned, project.store.thin(&doomed))
        };
        // Even after a failure, since some may be gone.
        doomed.iter().for_each(|run| project.packer.lock().forget_thinned(*run));
        outcome?;
        app.operation.count(counter, &project.name, doomed.len() as u64);
        Ok((doomed, bytes))
    }

    /// Going over runs again after a restart does no harm, so this can be rare.
    fn save(&mut self, project: &Project) -> Result<()> {
        let cursor = self.waiting.values().map(|waiting| waiting.found_after.0).min().unwrap_or(self.cursor.0);
        let place = Place { cursor, ..self.saved };
        if place != self.saved && clock::now() - self.saved_at >= SAVE_EVERY {
            project.save(PLACES, self.rule.key(), None, &place)?;
            (self.saved, self.saved_at) = (place, clock::now());
        }
        Ok(())
    }
}
