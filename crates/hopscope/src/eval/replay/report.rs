//! What a replay came to, and how that is kept.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hopscope_eval::{Case, Ending, Outcome, Selection, ToolUse};
use hopscope_model::{Run, SpanRef, Spend, Text, Timestamp, TraceId};
use hopscope_store::{KeyRange, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::ApiError;
use crate::app::App;
use crate::eval::recording;
use crate::pipeline::read_run;
use crate::project::Project;

/// Keyed by `original/replay`. Each is the replay's report without its bodies, or null until it has one.
const REPLAYS: &str = "replays";

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ReplayReport {
    /// The replay's own run.
    pub trace_id: TraceId,
    pub case_id: String,
    /// What was replayed.
    pub source: Option<SpanRef>,
    pub agent: Option<Text>,
    pub time: Timestamp,
    /// Null if a program did the replay.
    pub model: Option<Text>,
    pub recorded_model: Option<Text>,
    pub ending: Ending,
    /// The tool call that the recording has no answer to.
    pub divergence: Option<ToolUse>,
    /// The recording, or the baseline.
    pub before: Outcome,
    pub after: Outcome,
    /// The gaps in the input, and other ways in which the replay was not like the original.
    pub caveats: Vec<String>,
    /// Why the replay fails as a test. Empty if it passes.
    pub regressions: Vec<String>,
    /// What it cost to judge both sides.
    pub judge_spend: Spend,
}

fn key(original: TraceId, replay: TraceId) -> String {
    format!("{original}/{replay}")
}

fn keys_of(original: TraceId) -> KeyRange {
    KeyRange { prefix: format!("{original}/"), ..KeyRange::default() }
}

/// With no report, it only notes that the one run is a replay of the other.
pub fn save(project: &Project, original: TraceId, replay: TraceId, report: Option<&ReplayReport>) -> Result<()> {
    project.save(REPLAYS, &key(original, replay), Some(replay), &report.cloned().map(without_bodies))
}

/// Bodies stay in the two runs only, where thinning and expiry reach them.
fn without_bodies(mut report: ReplayReport) -> ReplayReport {
    for outcome in [&mut report.before, &mut report.after] {
        (outcome.output, outcome.tool_uses) = Default::default();
    }
    report.divergence.iter_mut().for_each(|used| used.arguments.clear());
    report
}

/// Newest first, without their bodies.
pub fn list(project: &Project, original: TraceId) -> Result<Vec<ReplayReport>> {
    let stored = project.load_all(REPLAYS, &keys_of(original))?;
    let mut reports: Vec<ReplayReport> = stored.into_iter().filter_map(|(_, report)| report).collect();
    reports.sort_by_key(|report| Reverse(report.time));
    Ok(reports)
}

/// The replays of these runs, and theirs in turn.
pub fn replays_of(project: &Project, runs: &[TraceId]) -> Result<Vec<TraceId>> {
    let any = project.store.documents(REPLAYS, &KeyRange { limit: Some(1), ..KeyRange::default() })?;
    let (mut found, mut unread) = (BTreeSet::new(), if any.is_empty() { Vec::new() } else { runs.to_vec() });
    while let Some(run) = unread.pop() {
        let links = project.store.documents(REPLAYS, &keys_of(run))?;
        unread.extend(links.into_iter().filter_map(|link| link.run).filter(|replay| found.insert(*replay)));
    }
    Ok(found.into_iter().collect())
}

/// The report of a run that is a replay, with the bodies that the two runs still hold.
pub fn with_bodies(app: &App, project: &Project, run: &Run) -> Result<ReplayReport, ApiError> {
    let id = run.summary.trace_id;
    let stored = match run.summary.replay_of {
        Some(original) => project.load::<Option<ReplayReport>>(REPLAYS, &key(original, id))?.flatten(),
        None => None,
    };
    let mut report = stored.ok_or_else(|| ApiError::not_found(format!("run {id} is no finished replay")))?;
    let after = Outcome::of_run(&mut recording::open(project, run)?)?;
    if let Some(divergence) = &mut report.divergence
        && let Some(used) = after.tool_uses.iter().find(|used| used.tool == divergence.tool && used.result.is_none())
    {
        divergence.clone_from(used);
    }
    (report.after.output, report.after.tool_uses) = (after.output, after.tool_uses);
    if let Some(before) = recorded_side(app, project, &report)? {
        (report.before.output, report.before.tool_uses) = (before.output, before.tool_uses);
    }
    Ok(report)
}

fn recorded_side(app: &App, project: &Project, report: &ReplayReport) -> Result<Option<Outcome>, ApiError> {
    let Some(source) = report.source else { return Ok(None) };
    let Some(run) = read_run(app, project, source.trace_id)? else { return Ok(None) };
    let mut recording = recording::open(project, &run)?;
    let is_whole_run = report.case_id == source.trace_id.to_string();
    if is_whole_run && report.model.is_none() {
        return Outcome::of_run(&mut recording).map(Some);
    }
    let selection = if is_whole_run { Selection::Run } else { Selection::Span(source.span_id) };
    Ok(Case::take(&mut recording, selection)?.ok().map(|case| case.recorded))
}
