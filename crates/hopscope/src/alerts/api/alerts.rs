//! Listing and acknowledging alerts.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use hopscope_model::{Text, TraceId};
use hopscope_store::Result;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::access::{Admin, Reader};
use crate::alerts::alert::{Alert, AlertKind, AlertState, Severity};
use crate::alerts::ledger::{self, Edit};
use crate::alerts::runs::raised_for;
use crate::alerts::silence::AlertMatcher;
use crate::api::runs::page_size;
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::project::Project;
use crate::search::LARGEST_PAGE;

/// A request for a page reads no more alerts than this.
const MOST_READ: usize = 10_000;

pub fn routes() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(list_alerts))
        .routes(routes!(acknowledge_alert, reopen_alert))
        .routes(routes!(acknowledge_alerts))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ListParams {
    /// Only this kind
    #[param(inline)]
    kind: Option<AlertKind>,
    /// Only this severity
    #[param(inline)]
    severity: Option<Severity>,
    /// Only this state
    #[param(inline)]
    state: Option<AlertState>,
    /// Only this workflow's
    workflow: Option<String>,
    /// Only this agent's
    agent: Option<String>,
    /// Only those of this rule or spending budget
    rule: Option<String>,
    /// Only this run's
    #[param(value_type = Option<String>)]
    trace_id: Option<TraceId>,
    /// Up to 1,000, which is the default
    limit: Option<usize>,
    /// The `next_cursor` of the page before
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AlertList {
    /// The latest raised first.
    pub alerts: Vec<Alert>,
    /// How many match, from this page on.
    pub total: u64,
    /// There may be more than `total`.
    pub total_capped: bool,
    /// Null on the last page. A page with a cursor may be short.
    pub next_cursor: Option<String>,
}

/// Alerts, the latest raised first
#[utoipa::path(get, path = "/api/alerts", tag = "alerts", params(ListParams), responses((status = 200, body = AlertList)))]
async fn list_alerts(Reader(project): Reader, Query(params): Query<ListParams>) -> ApiResult<AlertList> {
    let limit = page_size(params.limit.or(Some(LARGEST_PAGE)))?;
    let ListParams { kind, severity, state, trace_id, .. } = params;
    let cursor = params.cursor.filter(|cursor| !cursor.is_empty());
    if let Some(cursor) = cursor.as_ref().filter(|cursor| !cursor.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return Err(ApiError::invalid(format!("{:?} is not a cursor of this list", Text::shortened(cursor, 40))));
    }
    let [workflow, agent, rule] = [params.workflow, params.agent, params.rule].map(|name| name.map(Text::from));
    let matcher = AlertMatcher { kind, workflow, agent, rule };
    let is_wanted = move |alert: &Alert| {
        matcher.matches(alert)
            && severity.is_none_or(|it| it == alert.severity)
            && state.is_none_or(|it| it == alert.state)
    };
    blocking(move || {
        Ok(Json(match trace_id {
            Some(run) => page(of_run(&project, run, cursor.as_deref())?, is_wanted, limit)?,
            None => page(ledger::alerts(&project, cursor.as_deref(), true), is_wanted, limit)?,
        }))
    })
    .await
}

fn of_run(project: &Project, run: TraceId, before: Option<&str>) -> Result<impl Iterator<Item = Result<Alert>>> {
    let mut ids: Vec<String> = raised_for(project, run)?.into_iter().map(|raised| raised.id).collect();
    ids.retain(|id| before.is_none_or(|before| id.as_str() < before));
    ids.sort();
    Ok(ids.into_iter().rev().filter_map(|id| ledger::alert(project, &id).transpose()))
}

fn page(
    mut all: impl Iterator<Item = Result<Alert>>,
    is_wanted: impl Fn(&Alert) -> bool,
    limit: usize,
) -> Result<AlertList> {
    let (mut alerts, mut total, mut last_read) = (Vec::new(), 0, None);
    for alert in all.by_ref().take(MOST_READ) {
        let alert = alert?;
        if alerts.len() < limit {
            last_read = Some(alert.id.clone());
        }
        if is_wanted(&alert) {
            total += 1;
            alerts.extend(Some(alert).filter(|_| total <= limit));
        }
    }
    let total_capped = all.next().is_some();
    let next_cursor = last_read.filter(|_| total_capped || total > limit);
    Ok(AlertList { alerts, total: total as u64, total_capped, next_cursor })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct AlertPath {
    /// The alert's id
    id: String,
}

/// Say that someone is dealing with an alert
#[utoipa::path(post, path = "/api/alerts/{id}/acknowledge", tag = "alerts", params(AlertPath), responses((status = 200, body = Alert)))]
async fn acknowledge_alert(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(path): Path<AlertPath>,
) -> ApiResult<Alert> {
    blocking(move || set_acknowledged(&app, &project, &path.id, true)).await
}

/// Take an acknowledgement back
#[utoipa::path(delete, path = "/api/alerts/{id}/acknowledge", tag = "alerts", params(AlertPath), responses((status = 200, body = Alert)))]
async fn reopen_alert(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(path): Path<AlertPath>,
) -> ApiResult<Alert> {
    blocking(move || set_acknowledged(&app, &project, &path.id, false)).await
}

fn set_acknowledged(app: &App, project: &Project, id: &str, acknowledged: bool) -> ApiResult<Alert> {
    let mut edit = Edit::begin(app, project);
    let missing = || ApiError::not_found(format!("there is no alert {:?}", Text::shortened(id, 40)));
    let mut alert = ledger::alert(project, id)?.ok_or_else(missing)?;
    alert.set_acknowledged(acknowledged);
    edit.update(alert.clone())?;
    edit.commit()?;
    Ok(Json(alert))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AcknowledgedAlerts {
    /// How many open alerts matched.
    pub acknowledged: u64,
}

/// Acknowledge every open alert that matches; `{}` matches all
#[utoipa::path(post, path = "/api/alerts/acknowledge", tag = "alerts", request_body = AlertMatcher, responses((status = 200, body = AcknowledgedAlerts)))]
async fn acknowledge_alerts(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(matcher): Json<AlertMatcher>,
) -> ApiResult<AcknowledgedAlerts> {
    blocking(move || {
        let (mut acknowledged, mut cursor) = (0, None);
        loop {
            // A page at a time, so that new alerts do not wait for all of it.
            let mut edit = Edit::begin(&app, &project);
            let is_wanted = |alert: &Alert| alert.state == AlertState::Open && matcher.matches(alert);
            let read =
                ledger::alerts(&project, cursor.as_deref(), true).take(LARGEST_PAGE).collect::<Result<Vec<_>>>()?;
            cursor = read.last().map(|alert| alert.id.clone());
            for mut alert in read.into_iter().filter(is_wanted) {
                alert.set_acknowledged(true);
                edit.update(alert)?;
                acknowledged += 1;
            }
            edit.commit()?;
            if cursor.is_none() {
                return Ok(Json(AcknowledgedAlerts { acknowledged }));
            }
        }
    })
    .await
}
