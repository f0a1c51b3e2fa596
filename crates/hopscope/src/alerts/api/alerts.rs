//! Listing and acknowledging alerts.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use hopscope_model::{Text, TraceId};
use hopscope_store::{Document, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::access::{Admin, Reader};
use crate::alerts::alert::{Alert, AlertKind, AlertState, Severity};
use crate::alerts::ledger::{self, ALERTS, COLLECTION, Edit};
use crate::alerts::runs::raised_for;
use crate::alerts::silence::AlertMatcher;
use crate::api::runs::page_size;
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::project::{Project, read_document};
use crate::search::LARGEST_PAGE;

/// A request for a page reads no more alerts than this.
const MAX_READ: usize = 10_000;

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
    let is_filtered = matcher != AlertMatcher::default() || severity.is_some() || state.is_some();
    let is_wanted = move |alert: &Alert| {
        matcher.matches(alert)
            && severity.is_none_or(|it| it == alert.severity)
            && state.is_none_or(|it| it == alert.state)
    };
    blocking(move || {
        let filter = is_filtered.then_some(is_wanted);
        Ok(Json(match trace_id {
            Some(run) => page(of_run(&project, run, cursor.as_deref())?.into_iter().map(Ok), filter, limit)?,
            None => page(ledger::alert_documents(&project, cursor.as_deref(), true), filter, limit)?,
        }))
    })
    .await
}

/// Newest first.
fn of_run(project: &Project, run: TraceId, before: Option<&str>) -> Result<Vec<Document>> {
    let ids = raised_for(project, run)?.into_iter().map(|raised| raised.id);
    let ids = ids.filter(|id| before.is_none_or(|before| id.as_str() < before));
    let keys: Vec<String> = ids.map(|id| format!("{ALERTS}{id}")).collect();
    let mut documents = project.store.documents_at(COLLECTION, &keys)?;
    documents.sort_by(|a, b| b.key.cmp(&a.key));
    Ok(documents)
}

/// With no filter, the alerts beyond the page are counted without being decoded.
fn page(
    mut all: impl Iterator<Item = Result<Document>>,
    filter: Option<impl Fn(&Alert) -> bool>,
    limit: usize,
) -> Result<AlertList> {
    let (mut alerts, mut total, mut last_read) = (Vec::new(), 0, None);
    for document in all.by_ref().take(MAX_READ) {
        let (document, is_full) = (document?, alerts.len() == limit);
        if is_full && filter.is_none() {
            total += 1;
            continue;
        }
        let alert: Alert = read_document(&document)?;
        let is_wanted = filter.as_ref().is_none_or(|is_wanted| is_wanted(&alert));
        total += usize::from(is_wanted);
        if !is_full {
            last_read = Some(alert.id.clone());
            alerts.extend(is_wanted.then_some(alert));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::document;

    /// Numbered from 0, and every second one critical.
    fn stored(count: usize) -> impl Iterator<Item = Result<Document>> {
        (0..count).map(|number| {
            let severity = [Severity::Critical, Severity::Info][number % 2];
            let alert = Alert::new(AlertKind::Loop, "key".into(), severity, String::new());
            document("key", None, &Alert { id: number.to_string(), ..alert })
        })
    }

    fn outline(list: &AlertList) -> (usize, u64, bool, Option<&str>) {
        (list.alerts.len(), list.total, list.total_capped, list.next_cursor.as_deref())
    }

    #[test]
    fn with_no_filter_only_the_page_is_decoded() {
        let undecodable = (0..MAX_READ).map(|_| document("key", None, &"no alert"));
        let list = page(stored(2).chain(undecodable), None::<fn(&Alert) -> bool>, 2).unwrap();
        assert_eq!(outline(&list), (2, MAX_READ as u64, true, Some("1")));
    }

    #[test]
    fn a_filter_counts_beyond_the_page() {
        let critical = Some(|alert: &Alert| alert.severity == Severity::Critical);
        assert_eq!(outline(&page(stored(8), critical, 2).unwrap()), (2, 4, false, Some("2")));
        assert_eq!(outline(&page(stored(8), critical, 4).unwrap()), (4, 4, false, None));
    }
}
