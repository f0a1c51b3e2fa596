//! Removes bodies and runs as each project's policy says, and gives their space back.

mod preview;
mod rules;
mod settings;
mod sweep;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hopscope_model::{ProjectName, TraceId};
use hopscope_store::{Haste, Removal, Result};

use self::rules::Rule;
use self::settings::Policy;
use self::sweep::{Progress, Sweep};
use crate::app::App;
use crate::pipeline::Background;
use crate::project::Project;

pub use preview::{RetentionPreview, Trial, routes};
pub use settings::{BodySettings, RetentionSettings};

/// A look that finds nothing new costs one indexed query a rule.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// While runs are removed all the time, shrinking the files takes no more than a twentieth of it.
const REST_PER_RECLAIM: u32 = 20;
/// Longer than the analyst takes from reading a run to storing its record.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(10);
const BY_AGE: [Rule; 3] = [Rule::OldRuns, Rule::OldBodies, Rule::Sample];

pub fn start(app: &Arc<App>) {
    // For what features delete themselves, and what other servers erase, nothing rings.
    Background::spawn(app, "reclaiming", app.operation.reclaiming.clone(), |app| {
        each_project(app, |project| project.store.reclaim(Haste::Routine).map(|()| LONGEST_PAUSE))
    });

    let (mut keepers, mut term) = (BTreeMap::<ProjectName, Keeper>::new(), app.background.term());
    Background::spawn(app, "retention", Arc::default(), move |app| {
        if std::mem::replace(&mut term, app.background.term()) != term {
            keepers.clear();
        }
        let pause = each_project(app, |project| {
            // One that fails is dropped, and resumes from the store as after a crash.
            let mut keeper = keepers.remove(&project.name).unwrap_or_else(|| Keeper::new(app, project));
            let pause = keeper.work(app, project)?;
            keepers.insert(project.name.clone(), keeper);
            Ok(pause)
        })?;
        // A project with a policy may be made at any moment.
        let expected = settings::named_projects(&app.config);
        Ok(expected.map(|name| pause_for(&Policy::of(&app.config, name))).chain(pause).min())
    });
}

/// The shortest pause. One project's failure does not hold up the others.
fn each_project(app: &App, mut work: impl FnMut(&Project) -> Result<Duration>) -> anyhow::Result<Option<Duration>> {
    let attempt = |project: &Arc<Project>| {
        work(project).map_err(|error| anyhow::Error::new(error).context(format!("project {}", project.name)))
    };
    let outcomes: Vec<_> = app.projects().iter().map(attempt).collect();
    Ok(outcomes.into_iter().collect::<anyhow::Result<Vec<_>>>()?.into_iter().min())
}

fn pause_for(policy: &Policy) -> Duration {
    let ages = BY_AGE.into_iter().chain([Rule::BodiesForRoom]).filter_map(|rule| rule.age(policy));
    ages.min().map_or(LONGEST_PAUSE, |age| (age.to_std() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
}

struct Keeper {
    policy: Policy,
    sweeps: BTreeMap<Rule, Sweep>,
    lately_expired: VecDeque<(Instant, Vec<TraceId>)>,
    next_reclaim: Instant,
    is_over_cap: bool,
}

impl Keeper {
    fn new(app: &App, project: &Project) -> Self {
        let policy = Policy::of(&app.config, &project.name);
        Self {
            policy,
            sweeps: BTreeMap::new(),
            lately_expired: VecDeque::new(),
            next_reclaim: Instant::now(),
            is_over_cap: false,
        }
    }

    /// Says how long it is until there may be more to do.
    fn work(&mut self, app: &App, project: &Project) -> Result<Duration> {
        self.remove_leftovers(app, project)?;
        let mut more = false;
        for rule in BY_AGE {
            more |= self.step(app, project, rule, u64::MAX)?.more;
        }
        if self.policy.max_disk_mb.is_some() {
            self.make_room(app, project)?;
        }
        if !self.sweeps.is_empty() && Instant::now() >= self.next_reclaim {
            let began = Instant::now();
            project.store.reclaim(Haste::Routine)?;
            self.next_reclaim = Instant::now() + REST_PER_RECLAIM * began.elapsed();
        }
        Ok(if more { Duration::ZERO } else { pause_for(&self.policy) })
    }

    /// A run that expires while it is being analysed gets a record again, with nothing behind it.
    fn remove_leftovers(&mut self, app: &App, project: &Project) -> Result<()> {
        while self.lately_expired.front().is_some_and(|(when, _)| when.elapsed() > SECOND_LOOK_AFTER) {
            let runs = self.lately_expired.pop_front().map(|(_, runs)| runs).unwrap_or_default();
            let recorded = project.store.run_states(&runs)?.into_iter().flatten();
            let closure = app.operation.traffic.close(recorded.map(|stored| stored.summary.trace_id));
            for run in &closure.runs {
                if project.parts(*run)?.is_empty() {
                    project.store.remove(&[*run], Removal::Expire)?;
                }
            }
        }
        Ok(())
    }

    fn make_room(&mut self, app: &App, project: &Project) -> Result<()> {
        if self.policy.excess(project.store.disk_bytes()?) > 0 {
            // No run should go to make room for a write-ahead log.
            project.store.rest()?;
            project.store.reclaim(Haste::Now)?;
        }
        let excess = self.policy.excess(project.store.disk_bytes()?);
        let mut freed = 0;
        // Bodies free more than their own size, so the files are measured again before any whole run goes.
        for rule in [Rule::BodiesForRoom, Rule::RunsForRoom] {
            let mut more = freed == 0;
            while more && freed < excess && !app.is_stopping() {
                let progress = self.step(app, project, rule, excess - freed)?;
                (freed, more) = (freed + progress.bytes, progress.more);
            }
        }
        if freed > 0 {
            project.store.reclaim(Haste::Now)?;
        }
        let is_stuck = excess > 0 && freed == 0;
        if !std::mem::replace(&mut self.is_over_cap, is_stuck) && is_stuck {
            tracing::warn!(project = %project.name, "over retention.max_disk_mb, with no run that may be removed");
        }
        Ok(())
    }

    fn step(&mut self, app: &App, project: &Project, rule: Rule, enough: u64) -> Result<Progress> {
        let sweep = match self.sweeps.entry(rule) {
            Entry::Occupied(sweep) => sweep.into_mut(),
            Entry::Vacant(_) if rule.age(&self.policy).is_none() => return Ok(Progress::default()),
            Entry::Vacant(slot) => slot.insert(Sweep::resume(project, rule, &self.policy)?),
        };
        let mut progress = sweep.step(app, project, &self.policy, enough)?;
        if !progress.expired.is_empty() {
            self.lately_expired.push_back((Instant::now(), std::mem::take(&mut progress.expired)));
        }
        Ok(progress)
    }
}
