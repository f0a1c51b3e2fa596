//! Totals and the workflow map over many runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::Json;
use axum::extract::Query;
use hopscope_model::filter::Test;
use hopscope_model::stats::{Dimension, Figures, MapEdge, StatsRow};
use hopscope_model::{Filter, Spend, StatsQuery, Text, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::runs::page_size;
use super::{ApiError, ApiResult, ApiRouter, FilterQuery, blocking, parse_filter};
use crate::access::Reader;
use crate::project::Project;
use crate::{clock, search};

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_stats)).routes(routes!(get_map))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StatsParams {
    /// A filter, such as `workflow:research since:7d`
    q: Option<String>,
    /// `workflow`, `agent`, `model`, `tool`, `status`, `finding`, `user`, `thread` or `attr.KEY`
    by: Option<String>,
    /// How many groups, the dearest first; up to 1,000, and 50 by default
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Stats {
    #[serde(flatten)]
    pub totals: Figures,
    /// The same for the period before, if the filter has `since:`.
    pub previous: Option<Figures>,
    /// Each agent's own calls, the dearest first.
    pub agents: Vec<Group>,
    /// Calls outside every agent.
    pub unattributed: Spend,
    /// As `by` asks.
    pub groups: Vec<Group>,
    /// How many groups there are, with those beyond `limit`.
    pub group_count: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Group {
    /// Null for what has no value to be grouped by.
    pub name: Option<Text>,
    #[serde(flatten)]
    pub figures: Figures,
    pub previous: Option<Figures>,
}

/// Counts, errors, latency, tokens and cost
#[utoipa::path(get, path = "/api/stats", tag = "statistics", params(StatsParams), responses((status = 200, body = Stats)))]
async fn get_stats(Reader(project): Reader, Query(params): Query<StatsParams>) -> ApiResult<Stats> {
    let (filter, by, limit) = (parse_filter(params.q.as_deref())?, dimension(params.by)?, page_size(params.limit)?);
    blocking(move || stats(&project, filter, by, limit).map(Json)).await
}

pub fn stats(project: &Project, filter: Filter, by: Option<Dimension>, limit: usize) -> Result<Stats, ApiError> {
    let (filter, steps) = with_period_before(filter);
    let filter = search::resolve(project, filter)?;
    let grouped = |by: Option<Dimension>| -> Result<Vec<Group>, ApiError> {
        let query = StatsQuery { filter: filter.clone(), group_by: by.clone(), steps: steps.clone() };
        let mut rows = project.store.stats(&query)?;
        let earlier = rows.extract_if(.., |row| row.step.as_ref() != steps.last());
        let mut earlier: BTreeMap<Option<Text>, Figures> = earlier.map(|row| (row.group, row.figures)).collect();
        if by.is_none() && rows.is_empty() {
            rows.push(StatsRow { group: None, step: None, figures: Figures::default() });
        }
        rows.sort_by(|a, b| {
            dearest_first(&a.figures).cmp(&dearest_first(&b.figures)).then_with(|| a.group.cmp(&b.group))
        });
        let groups = rows.into_iter().map(|row| Group {
            previous: steps.first().map(|_| earlier.remove(&row.group).unwrap_or_default()),
            name: row.group,
            figures: row.figures,
        });
        Ok(groups.collect())
    };
    let (totals, previous) = grouped(None)?.pop().map(|all| (all.figures, all.previous)).unwrap_or_default();
    let mut agents = grouped(Some(Dimension::Agent))?;
    let unattributed = agents.extract_if(.., |agent| agent.name.is_none()).next().map(|rest| rest.figures.spend);
    agents.truncate(search::LARGEST_PAGE);
    let mut groups = if by.is_some() { grouped(by)? } else { Vec::new() };
    let group_count = groups.len();
    groups.truncate(limit);
    Ok(Stats { totals, previous, agents, unattributed: unattributed.unwrap_or_default(), groups, group_count })
}

fn dearest_first(figures: &Figures) -> impl Ord {
    Reverse((figures.spend.cost_usd, figures.count))
}

pub fn dimension(name: Option<String>) -> Result<Option<Dimension>, ApiError> {
    name.filter(|name| !name.is_empty()).map(|name| name.parse()).transpose().map_err(ApiError::invalid)
}

/// If the filter has a start: a filter that also covers as long again before it, and where each period begins.
fn with_period_before(mut filter: Filter) -> (Filter, Vec<Timestamp>) {
    let (Some(since), until) = filter.time_range() else { return (filter, Vec::new()) };
    let before = since.min(since - (until.unwrap_or_else(clock::now) - since));
    filter.terms.retain(|term| !matches!(term.test, Test::Since(_) | Test::Until(_)));
    let filter = until.into_iter().map(Test::Until).fold(filter.and(Test::Since(before)), Filter::and);
    (filter, if before < since { vec![before, since] } else { vec![since] })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkflowMap {
    pub agents: Vec<Group>,
    pub edges: Vec<MapEdge>,
}

/// Which agents pass work to which, how often, and at what cost, gap and failure rate
#[utoipa::path(get, path = "/api/map", tag = "statistics", params(FilterQuery), responses((status = 200, body = WorkflowMap)))]
async fn get_map(Reader(project): Reader, Query(params): Query<FilterQuery>) -> ApiResult<WorkflowMap> {
    let filter = parse_filter(params.q.as_deref())?;
    blocking(move || {
        let edges = project.store.workflow_map(&search::resolve(&project, filter.clone())?)?;
        Ok(Json(WorkflowMap { agents: stats(&project, filter, None, 0)?.agents, edges }))
    })
    .await
}
