//! What rules would have fired on the runs that are stored.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use foldhash::HashMap;
use hopscope_model::filter::Test;
use hopscope_model::stats::Figures;
use hopscope_model::{Filter, StatsQuery, Timestamp, TraceId};
use hopscope_store::{ListQuery, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::alerts::settings::{Rule, RuleText, Threshold, Trigger};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::clock;
use crate::project::Project;

const MAX_RULES: usize = 200;
const MAX_WINDOWS: i64 = 50_000;
const EXAMPLES: usize = 5;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(check_alert_rules))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleCheck {
    /// Null for the server's own.
    pub rules: Option<Vec<RuleText>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleReport {
    /// One for each rule that covers the project.
    pub rules: Vec<RuleHistory>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleHistory {
    pub rule: RuleText,
    /// Runs that match or, for a threshold, unbroken rows of windows that cross it.
    pub fired: u64,
    /// There were more than `fired`.
    pub fired_capped: bool,
    /// For a threshold, the start of the first window that was looked at.
    pub since: Option<Timestamp>,
    /// The latest five, newest first.
    pub examples: Vec<RuleFiring>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleFiring {
    /// The start of the run, or of the first window.
    pub time: Timestamp,
    /// The end of a threshold's last window.
    pub until: Option<Timestamp>,
    /// The run, unless it is a threshold.
    pub trace_id: Option<TraceId>,
    /// One plain sentence.
    pub message: String,
}

/// What rules would have fired on stored history; it changes nothing
#[utoipa::path(post, path = "/api/alerts/check", tag = "alerts", request_body = RuleCheck, responses((status = 200, body = RuleReport)))]
async fn check_alert_rules(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Json(check): Json<RuleCheck>,
) -> ApiResult<RuleReport> {
    let rules: Vec<Rule> = match check.rules {
        Some(rules) if rules.len() > MAX_RULES => {
            return Err(ApiError::invalid(format!("at most {MAX_RULES} rules can be checked at once")));
        }
        Some(rules) => rules.into_iter().map(Rule::new).collect::<Result<_, _>>().map_err(ApiError::invalid)?,
        None => app.config.alerts.rules.clone(),
    };
    blocking(move || {
        let histories = rules.iter().filter(|rule| rule.covers(&project.name)).map(|rule| match &rule.trigger {
            Trigger::Threshold(threshold) => of_windows(&project, rule, threshold),
            _ => of_runs(&project, rule),
        });
        Ok(Json(RuleReport { rules: histories.collect::<Result<_>>()? }))
    })
    .await
}

fn of_runs(project: &Project, rule: &Rule) -> Result<RuleHistory> {
    let page =
        project.store.list(&ListQuery { filter: rule.filter.clone(), limit: EXAMPLES, ..ListQuery::default() })?;
    let examples = page.runs.into_iter().map(|run| {
        let message = format!("A run of {} matches.", run.workflow);
        RuleFiring { time: run.start_time, until: None, trace_id: Some(run.trace_id), message }
    });
    let (fired, fired_capped) = (page.total, page.total_capped);
    Ok(RuleHistory { rule: rule.text.clone(), fired, fired_capped, since: None, examples: examples.collect() })
}

/// Looks at consecutive windows, where the server slides one, so it can miss a breach that straddles two.
fn of_windows(project: &Project, rule: &Rule, threshold: &Threshold) -> Result<RuleHistory> {
    let (now, window) = (clock::now(), threshold.window);
    let start_of = |ascending| -> Result<Timestamp> {
        let filter = Filter::default().and(Test::Until(now));
        let mut page = project.store.list(&ListQuery { filter, ascending, limit: 1, ..ListQuery::default() })?;
        Ok(page.runs.pop().map_or(now, |run| run.start_time))
    };
    // One empty window after the last run is enough to show an absence.
    let end = now.min(start_of(false)? + window + window);
    // Windows lie on multiples of their length, so that their edges split few of the store's time buckets.
    let index = |time: Timestamp| time.0.div_euclid(window.0);
    let first = index(start_of(true)?).max(index(end) - (MAX_WINDOWS - 1));
    let aligned = (first..index(end)).map(|index| Timestamp(index.saturating_mul(window.0)));
    let mut windows = measure(project, rule, threshold, aligned.collect())?;
    // The last overlaps the one before it. Cut short, it would show a lack of runs where there is none.
    windows.extend(measure(project, rule, threshold, vec![end - window])?);

    let mut firings: Vec<RuleFiring> = Vec::new();
    let since = windows.first().map(|(start, _)| *start);
    for (start, figures) in windows {
        let Some(message) = threshold.breach(&figures) else { continue };
        match firings.last_mut() {
            Some(firing) if firing.until >= Some(start) => firing.until = Some(start + window),
            _ => firings.push(RuleFiring { time: start, until: Some(start + window), trace_id: None, message }),
        }
    }
    let (fired, examples) = (firings.len() as u64, firings.into_iter().rev().take(EXAMPLES).collect());
    Ok(RuleHistory { rule: rule.text.clone(), fired, fired_capped: false, since, examples })
}

/// The figures of consecutive windows, by their starts.
fn measure(
    project: &Project,
    rule: &Rule,
    threshold: &Threshold,
    steps: Vec<Timestamp>,
) -> Result<Vec<(Timestamp, Figures)>> {
    let Some(&last) = steps.last() else { return Ok(Vec::new()) };
    let filter = rule.measured_runs(threshold).and(Test::Until(last + threshold.window));
    let query = StatsQuery { filter, group_by: None, steps };
    let mut figures: HashMap<Timestamp, Figures> =
        project.store.stats(&query)?.into_iter().filter_map(|row| Some((row.step?, row.figures))).collect();
    Ok(query.steps.into_iter().map(|start| (start, figures.remove(&start).unwrap_or_default())).collect())
}
