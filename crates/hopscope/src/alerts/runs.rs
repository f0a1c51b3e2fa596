//! Turns what analysis found in a run into alerts, each of them once.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hopscope_analysis::anomaly::Share;
use hopscope_model::{Finding, FindingKind, Run, RunClass, RunSummary, SpanId, Text, TraceId};
use hopscope_store::Result;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::alert::{Alert, AlertKind, Severity};
use super::anomalies;
use super::delivery::News;
use super::ledger::{self, ALERTS, COLLECTION, Edit, RUNS};
use super::settings::{Rule, Settings, Trigger};
use crate::app::App;
use crate::pipeline::RunUpdate;
use crate::project::Project;

/// One run's further findings of a kind are in the run, and say nothing new as alerts.
const MAX_OF_A_KIND: usize = 20;

/// What a run has alerted for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Raised {
    pub id: String,
    pub kind: AlertKind,
    key: Text,
    pub agent: Option<Text>,
    pub message: String,
    pub resolved: bool,
    sinks: Vec<String>,
    settled: bool,
}

pub fn raised_for(project: &Project, run: TraceId) -> Result<Vec<Raised>> {
    Ok(project.load(COLLECTION, &format!("{RUNS}{run}"))?.unwrap_or_default())
}

/// Those of the runs that have ever alerted.
pub fn alerted_among(project: &Project, runs: impl Iterator<Item = TraceId>) -> Result<HashSet<TraceId>> {
    Ok(ledger::many::<IgnoredAny>(project, RUNS, runs)?.keys().filter_map(|run| run.parse().ok()).collect())
}

/// Hears of each analysed run at least once, just before its record is stored.
pub fn observe(app: &App, project: &Arc<Project>, updates: &[RunUpdate]) -> Result<()> {
    let updates: Vec<&RunUpdate> =
        updates.iter().filter(|it| it.record.run.summary.class == RunClass::Agentic).collect();
    let anomalies = anomalies::assess(app, project, &updates)?;
    let settings = &app.config.alerts;
    let rules: Vec<&Rule> = settings.rules.iter().filter(|rule| rule.covers(&project.name)).collect();
    // A late span may have disproved a finding, which was only hidden while the run was open again.
    let just_settled = updates.iter().filter(|update| update.live && update.has_just_settled());
    let alerted = alerted_among(project, just_settled.map(|update| update.record.run.summary.trace_id))?;
    let mut troubled = Vec::new();
    for update in updates.iter().filter(|update| update.live) {
        let run = &update.record.run;
        let problems = problems(settings, &rules, update, anomalies.found_in(run.summary.trace_id));
        let had_findings = update.previous.as_ref().is_some_and(|stored| !stored.summary.finding_kinds.is_empty());
        if !problems.is_empty() || had_findings || alerted.contains(&run.summary.trace_id) {
            troubled.push((run, problems));
        }
    }
    if !troubled.is_empty() {
        let mut edit = Edit::begin(app, project);
        let mut raised: HashMap<_, Vec<Raised>> =
            ledger::many(project, RUNS, troubled.iter().map(|(run, _)| run.summary.trace_id))?;
        let stored = ledger::many(project, ALERTS, raised.values().flatten().map(|known| &known.id))?;
        for (run, problems) in troubled {
            let before = raised.remove(&run.summary.trace_id.to_string()).unwrap_or_default();
            reconcile(&mut edit, run, problems, before, &stored)?;
        }
        edit.commit_as_leader()?;
    }
    if updates.iter().any(|update| update.live) {
        app.alerts.activity.note(&project.name);
    }
    // After the alerts: a crash in between has the runs assessed again, which raises nothing twice.
    anomalies.store(project)
}

/// Whether a rule will alert for this run, which has no finding, once it has settled.
pub fn awaits(app: &App, project: &Project, settled: &Run) -> bool {
    let mut rules = app.config.alerts.rules.iter().filter(|rule| rule.covers(&project.name));
    rules.any(|rule| matches!(rule.trigger, Trigger::Run) && rule.surely_matches(settled))
}

/// In place of [`observe`], for a run that has settled unchanged. False if it may have to alert after all.
pub fn observe_unchanged(app: &App, project: &Project, run: &RunSummary, shares: &[Share], live: bool) -> Result<bool> {
    if run.class != RunClass::Agentic {
        return Ok(true);
    }
    if live {
        app.alerts.activity.note(&project.name);
    }
    anomalies::learn_if_usual(app, project, run, shares)
}

struct Problem {
    alert: Alert,
    /// False if it was there before this update, unseen, as after new settings. That is the past.
    is_news: bool,
}

fn problems(settings: &Settings, rules: &[&Rule], update: &RunUpdate, anomalies: &[Finding]) -> Vec<Problem> {
    let run = &update.record.run;
    let unchanged = update.previous.as_ref().filter(|stored| {
        stored.summary.settled && run.summary.settled && stored.state.received == update.record.state.received
    });
    // After a restart, the latest runs come by as if they had changed, perhaps under new settings.
    let is_reanalysis = unchanged.is_some_and(|stored| stored.state.analyser != update.record.state.analyser);
    let mut problems = Vec::new();
    for kind in FindingKind::ALL {
        // A judge adds goal drifts one by one, to a run that has long settled.
        let is_old =
            kind != FindingKind::GoalDrift && unchanged.is_some_and(|it| it.summary.finding_kinds.contains(&kind));
        let findings =
            run.findings.iter().map(|it| (it, !is_old && !is_reanalysis)).chain(anomalies.iter().map(|it| (it, true)));
        for (finding, is_news) in findings.filter(|(finding, _)| finding.kind == kind).take(MAX_OF_A_KIND) {
            problems.push(Problem { alert: of_finding(settings, rules, run, finding), is_news });
        }
    }
    for rule in rules.iter().filter(|rule| matches!(rule.trigger, Trigger::Run) && rule.surely_matches(run)) {
        let is_news = unchanged.is_none() || (rule.looks_at_scores() && !is_reanalysis);
        problems.push(Problem { alert: of_rule(settings, rule, run), is_news });
    }
    problems
}

fn of_finding(settings: &Settings, rules: &[&Rule], run: &Run, finding: &Finding) -> Alert {
    let picks = |rule: &&&Rule| match &rule.trigger {
        Trigger::Findings(kinds) => kinds.contains(&finding.kind) && rule.surely_matches(run),
        _ => false,
    };
    let rules: Vec<&Rule> = rules.iter().filter(picks).copied().collect();
    let gravest = rules.iter().max_by_key(|rule| rule.text.severity);
    let severity = gravest.and_then(|rule| rule.text.severity).unwrap_or(Severity::of(finding.kind));
    let mut alert = Alert::new(finding.kind.into(), finding.key.clone(), severity, finding.message.clone());
    alert.rule = gravest.map(|rule| rule.text.name.as_str().into());
    alert.sinks = rules.iter().flat_map(|rule| settings.sinks_for(&rule.text.sinks)).collect();
    alert.sinks.extend(settings.catch_all_sinks().cloned());
    alert.set_resolved(finding.repaired == Some(true));
    placed(alert, run, finding.agent.clone(), Some(finding.span_id))
}

fn of_rule(settings: &Settings, rule: &Rule, run: &Run) -> Alert {
    let name = Text::from(rule.text.name.as_str());
    let message = format!("A run of {} matches {}.", run.summary.workflow, rule.text.filter);
    let mut alert = Alert::new(AlertKind::Rule, name.clone(), rule.text.severity.unwrap_or_default(), message);
    (alert.rule, alert.sinks) = (Some(name), settings.sinks_for(&rule.text.sinks));
    match &run.failure {
        Some(failure) => placed(alert, run, failure.agent.clone(), Some(failure.span_id)),
        None => placed(alert, run, None, run.spans.first().map(|span| span.span_id)),
    }
}

fn placed(mut alert: Alert, run: &Run, agent: Option<Text>, span_id: Option<SpanId>) -> Alert {
    let summary = &run.summary;
    let span = run.spans.iter().find(|span| Some(span.span_id) == span_id);
    let time = summary.start_time + span.map(|span| span.start_ms).unwrap_or_default();
    alert.sinks.sort();
    alert.sinks.dedup();
    Alert { workflow: Some(summary.workflow.clone()), trace_id: Some(summary.trace_id), agent, span_id, time, ..alert }
}

/// Brings the run's alerts in line with its problems.
fn reconcile(
    edit: &mut Edit<'_>,
    run: &Run,
    problems: Vec<Problem>,
    before: Vec<Raised>,
    stored: &HashMap<String, Alert>,
) -> Result<()> {
    let (trace_id, settled) = (run.summary.trace_id, run.summary.settled);
    let mut raised = before.clone();
    let is_same = |known: &Raised, alert: &Alert| known.kind == alert.kind && known.key == alert.key;

    // While a late span has the run open again, findings that wait for settling are only hidden.
    for known in raised.iter_mut().filter(|known| settled && !known.resolved && known.kind != AlertKind::Rule) {
        if !run.findings.iter().any(|finding| finding.key == known.key)
            && !problems.iter().any(|it| is_same(known, &it.alert))
        {
            known.resolved = true;
            if let Some(mut alert) = stored.get(&known.id).cloned() {
                alert.set_resolved(true);
                edit.update(alert)?;
            }
        }
    }
    for Problem { mut alert, is_news } in problems {
        // A sink that was added since is not told of the past.
        alert.sinks.retain(|_| is_news);
        let now = Raised {
            id: alert.id.clone(),
            kind: alert.kind,
            key: alert.key.clone(),
            agent: alert.agent.clone(),
            message: alert.message.clone(),
            resolved: alert.resolved_at.is_some(),
            sinks: alert.sinks.clone(),
            settled,
        };
        match raised.iter_mut().find(|known| is_same(known, &alert)) {
            Some(known) => refresh(edit, known, now, alert, stored)?,
            None if is_news => {
                raised.push(now);
                edit.raise(alert)?;
            }
            None => {}
        }
    }
    if raised == before { Ok(()) } else { edit.put(&format!("{RUNS}{trace_id}"), Some(trace_id), &raised) }
}

/// Later spans bring the final count, the workflow's name and so perhaps another rule's sinks.
fn refresh(
    edit: &mut Edit<'_>,
    known: &mut Raised,
    now: Raised,
    latest: Alert,
    stored: &HashMap<String, Alert>,
) -> Result<()> {
    let untold: Vec<String> = now.sinks.iter().filter(|sink| !known.sinks.contains(sink)).cloned().collect();
    let has_new_words = now.settled && (!known.settled || now.message != known.message);
    if untold.is_empty() && !has_new_words && (now.resolved, &now.agent) == (known.resolved, &known.agent) {
        return Ok(());
    }
    *known = Raised { id: known.id.clone(), sinks: [&known.sinks[..], &untold].concat(), ..now };
    let Some(stored) = stored.get(&known.id).cloned() else { return Ok(()) };
    let Alert { id, raised_at, acknowledged_at, resolved_at, silenced, .. } = stored;
    let mut alert =
        Alert { id, raised_at, acknowledged_at, resolved_at, silenced, sinks: known.sinks.clone(), ..latest };
    alert.set_resolved(known.resolved);
    edit.tell(&untold, News::Raised, &alert)?;
    edit.update(alert)
}
