//! Watches thresholds and spending budgets, raising an alert when one is crossed and resolving it after.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use hopscope_model::filter::Test;
use hopscope_model::stats::Dimension;
use hopscope_model::{Filter, Nanos, ProjectName, StatsQuery, Text, Timestamp, TraceId, stable_hash};
use hopscope_store::{ListQuery, Result};
use parking_lot::Mutex;

use super::alert::{Alert, AlertKind, AlertState, Severity};
use super::delivery::News;
use super::ledger::{self, Edit, FIRING};
use super::settings::{Budget, Rule, Threshold, Trigger};
use super::spending::{self, BudgetLevel, BudgetStatus};
use crate::app::App;
use crate::clock;
use crate::pipeline::{Background, Bell};
use crate::project::Project;

const WHILE_BUSY: Duration = Duration::from_millis(250);
const WHILE_IDLE: Nanos = Nanos::seconds(15);
/// Runs are noted before their records are stored, so looking goes on for a while after the last.
const LINGER: Duration = Duration::from_secs(3);
/// A threshold has to be kept for a tenth of its window, and this at most, before it has recovered.
const LONGEST_RECOVERY: Nanos = Nanos::seconds(60);
/// How the key of a spending alert begins.
const WARNING: &str = "warning:";
const EXCEEDED: &str = "exceeded:";

/// Which projects have had live runs lately. Without them nothing is raised, so that neither a restart
/// nor an import alerts.
#[derive(Default)]
pub struct Activity {
    latest: Mutex<BTreeMap<ProjectName, Instant>>,
    bell: Arc<Bell>,
}

impl Activity {
    pub fn note(&self, project: &ProjectName) {
        if self.latest.lock().insert(project.clone(), Instant::now()).is_none() {
            self.bell.ring();
        }
    }
}

pub fn start(app: &Arc<App>) {
    let mut watcher = Watcher::default();
    Background::spawn(app, "thresholds", app.alerts.activity.bell.clone(), move |app| Ok(watcher.work(app)?));
}

#[derive(Default)]
struct Watcher {
    /// The term, and when this server began to watch in it.
    began: Option<(u64, Timestamp)>,
    /// Since when each firing threshold has been kept, by its alert's id.
    kept_since: HashMap<String, Timestamp>,
}

/// A limit that is crossed now.
struct Crossing {
    alert: Alert,
    may_raise: bool,
}

impl Watcher {
    fn work(&mut self, app: &App) -> Result<Option<Duration>> {
        let (started, term, settings) = (Instant::now(), app.background.term(), &app.config.alerts);
        let began = self.began.filter(|(known, _)| *known == term).map_or_else(clock::now, |(_, began)| began);
        self.began = Some((term, began));
        let activity = &app.alerts.activity.latest;
        for project in app.projects() {
            let is_live = activity.lock().contains_key(&project.name);
            self.look(app, &project, is_live, began)?;
        }
        let shortest_window = settings.rules.iter().filter_map(threshold_of).map(|threshold| threshold.window).min();
        if shortest_window.is_none() && settings.budgets.is_empty() {
            return Ok(None);
        }
        let mut activity = activity.lock();
        activity.retain(|_, latest| *latest + LINGER > started);
        let idle = shortest_window.map_or(WHILE_IDLE, |window| WHILE_IDLE.min(Nanos(window.0 / 10))).to_std();
        // However dear the filters are, this takes a twentieth of a core at most.
        Ok(Some(if activity.is_empty() { idle } else { WHILE_BUSY }.max(20 * started.elapsed())))
    }

    fn look(&mut self, app: &App, project: &Project, is_live: bool, began: Timestamp) -> Result<()> {
        let (settings, now) = (&app.config.alerts, clock::now());
        let mut firing: BTreeMap<String, String> = ledger::under(project, FIRING, None)?.into_iter().collect();
        let mut crossings = Vec::new();
        for rule in settings.rules.iter().filter(|rule| rule.covers(&project.name)) {
            let Some(threshold) = threshold_of(rule) else { continue };
            // Nothing could arrive while the server was down.
            let may_raise = if threshold.is_about_absence() { now - began >= threshold.window } else { is_live };
            crossings.extend(breach(app, project, rule, threshold, now)?.map(|alert| Crossing { alert, may_raise }));
        }
        // With nothing to raise and nothing to resolve, an idle server need not add up its spend.
        let budgets = if is_live || !firing.is_empty() { &settings.budgets[..] } else { &[] };
        for budget in budgets.iter().filter(|budget| budget.covers(&project.name)) {
            for status in spending::statuses(project, budget, &settings.time_zone, now)? {
                if status.level != BudgetLevel::Ok {
                    let mut alert = overspending(app, budget, &status);
                    if is_live && !firing.contains_key(&firing_key(&alert)) {
                        alert.trace_id = latest_run(project, budget, &status)?;
                    }
                    crossings.push(Crossing { alert, may_raise: is_live });
                }
            }
        }

        let mut edit = Edit::begin(app, project);
        let mut ended = Vec::new();
        let warning_of = |it: &Crossing| Some(format!("{WARNING}{}", it.alert.key.strip_prefix(EXCEEDED)?));
        let outgrown: HashSet<String> = crossings.iter().filter_map(warning_of).collect();
        for Crossing { alert, may_raise } in crossings {
            let key = firing_key(&alert);
            match firing.remove(&key) {
                Some(id) => drop(self.kept_since.remove(&id)),
                None if may_raise => {
                    edit.put(&key, alert.trace_id, &alert.id)?;
                    edit.raise(alert)?;
                }
                None => {}
            }
        }
        for (key, id) in firing {
            if let Some(mut alert) = ledger::alert(project, &id)?.filter(|alert| alert.state != AlertState::Resolved) {
                if now - *self.kept_since.entry(id.clone()).or_insert(now) < recovery_time(app, &alert) {
                    continue;
                }
                alert.set_resolved(true);
                // A warning that gave way to the real thing has not recovered.
                if !outgrown.contains(alert.key.as_str()) {
                    edit.tell(&alert.sinks, News::Resolved, &alert)?;
                }
                edit.update(alert)?;
            }
            self.kept_since.remove(&id);
            ended.push(key);
        }
        edit.commit_as_leader()?;
        ledger::delete(project, &ended)
    }
}

fn threshold_of(rule: &Rule) -> Option<&Threshold> {
    if let Trigger::Threshold(threshold) = &rule.trigger { Some(threshold) } else { None }
}

fn firing_key(alert: &Alert) -> String {
    format!("{FIRING}{:016x}", stable_hash(alert.key.as_str()))
}

fn recovery_time(app: &App, alert: &Alert) -> Nanos {
    let is_its_rule = |rule: &&Rule| alert.kind == AlertKind::Threshold && alert.key == *rule.text.name;
    let threshold = app.config.alerts.rules.iter().find(is_its_rule).and_then(threshold_of);
    threshold.map_or(Nanos::ZERO, |threshold| LONGEST_RECOVERY.min(Nanos(threshold.window.0 / 10)))
}

fn breach(app: &App, project: &Project, rule: &Rule, threshold: &Threshold, now: Timestamp) -> Result<Option<Alert>> {
    // The end allows for a sender's clock that is a little ahead, and keeps a wildly wrong one out.
    let window = [Test::Since(now - threshold.window), Test::Until(now + threshold.window)];
    let filter = window.into_iter().fold(rule.measured_runs(threshold), Filter::and);
    let figures = project.store.stats(&StatsQuery { filter, ..StatsQuery::default() })?.pop().map(|row| row.figures);
    Ok(threshold.breach(&figures.unwrap_or_default()).map(|message| {
        let name = Text::from(rule.text.name.as_str());
        let mut alert = Alert::new(AlertKind::Threshold, name.clone(), rule.text.severity.unwrap_or_default(), message);
        for term in rule.filter.terms.iter().filter(|term| !term.negated) {
            match &term.test {
                Test::Workflow(workflow) => alert.workflow = Some(workflow.clone()),
                Test::Agent(agent) => alert.agent = Some(agent.clone()),
                _ => {}
            }
        }
        Alert { rule: Some(name), sinks: app.config.alerts.sinks_for(&rule.text.sinks), ..alert }
    }))
}

fn overspending(app: &App, budget: &Budget, status: &BudgetStatus) -> Alert {
    let BudgetStatus { name, scope, spent_usd, limit_usd, projected_usd, period_start, .. } = status;
    let (level, severity) = match status.level {
        BudgetLevel::Exceeded => (EXCEEDED, Severity::Critical),
        _ => (WARNING, Severity::Warning),
    };
    let subject = status.subject.as_deref().unwrap_or_default();
    let who = if subject.is_empty() { "The project".into() } else { format!("The {scope} {subject}") };
    let (share, period) = (100.0 * spent_usd.as_usd() / limit_usd.as_usd(), budget.period.adjective());
    let message = format!(
        "{who} has spent {spent_usd}, {share:.0}% of its {period} budget of {limit_usd}, and is heading for {projected_usd}."
    );
    let key = format!("{level}{name}:{period_start}:{subject}");
    let subject_if = |wanted| status.subject.clone().filter(|_| budget.scope.as_ref().is_some_and(|it| it.0 == wanted));
    Alert {
        rule: Some(name.as_str().into()),
        workflow: subject_if(Dimension::Workflow),
        agent: subject_if(Dimension::Agent),
        sinks: app.config.alerts.sinks_for(&budget.sinks),
        ..Alert::new(AlertKind::Spending, key.into(), severity, message)
    }
}

/// A name that came from telemetry must go when its runs are erased, so the alert belongs to one of them.
fn latest_run(project: &Project, budget: &Budget, status: &BudgetStatus) -> Result<Option<TraceId>> {
    let (Some((dimension, None)), Some(subject)) = (&budget.scope, &status.subject) else { return Ok(None) };
    let filter = Filter::default().and(spending::test_for(dimension, subject));
    Ok(project.store.list(&ListQuery { filter, limit: 1, ..ListQuery::default() })?.runs.pop().map(|run| run.trace_id))
}
