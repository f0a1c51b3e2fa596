//! How the configured budgets and sinks are doing.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::alerts::delivery::{SinkHealth, health};
use crate::alerts::spending::{BudgetStatus, statuses};
use crate::api::{ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::clock;

const MAX_SUBJECTS: usize = 50;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(list_budgets)).routes(routes!(list_sinks))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BudgetList {
    /// Where days and months begin.
    pub time_zone: String,
    /// As configured. A budget of each user, agent, model or workflow has a row for each of the 50 dearest.
    pub budgets: Vec<BudgetStatus>,
}

/// Spending budgets, with what is spent and projected
#[utoipa::path(get, path = "/api/budgets", tag = "alerts", responses((status = 200, body = BudgetList)))]
async fn list_budgets(State(app): State<Arc<App>>, Reader(project): Reader) -> ApiResult<BudgetList> {
    blocking(move || {
        let (settings, mut budgets) = (&app.config.alerts, Vec::new());
        for budget in settings.budgets.iter().filter(|budget| budget.covers(&project.name)) {
            budgets
                .extend(statuses(&project, budget, &settings.time_zone, clock::now())?.into_iter().take(MAX_SUBJECTS));
        }
        Ok(Json(BudgetList { time_zone: settings.time_zone.iana_name().unwrap_or_default().into(), budgets }))
    })
    .await
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SinkList {
    /// As configured.
    pub sinks: Vec<SinkHealth>,
}

/// Where alerts are sent, and whether they arrive
#[utoipa::path(get, path = "/api/sinks", tag = "alerts", responses((status = 200, body = SinkList)))]
async fn list_sinks(State(app): State<Arc<App>>, Reader(project): Reader) -> ApiResult<SinkList> {
    blocking(move || {
        let sinks = app.config.alerts.sinks.iter().map(|sink| health(&project, sink));
        Ok(Json(SinkList { sinks: sinks.collect::<Result<_, _>>()? }))
    })
    .await
}
