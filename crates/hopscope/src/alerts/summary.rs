//! The `cost` and `anomalies` parts of the trace-record `/stats` route.

use hopscope_analysis::anomaly::Metric;
use hopscope_model::filter::Test;
use hopscope_model::{Filter, Money, StatsQuery};
use serde::Serialize;
use utoipa::ToSchema;

use crate::alerts::alert::{AlertKind, AlertState};
use crate::alerts::ledger;
use crate::alerts::settings::BudgetPeriod;
use crate::alerts::spending::bounds;
use crate::api::ApiError;
use crate::app::App;
use crate::clock;
use crate::project::Project;

const MAX_ALERTS_READ: usize = 50_000;

/// A total is 0 if nothing was spent, and null if there were calls and none had a price.
#[derive(Serialize, ToSchema)]
pub struct CostSummary {
    /// Today, in the time zone of `[alerts]`.
    daily_total: Option<Money>,
    /// This month.
    monthly_total: Option<Money>,
    /// Over all stored runs.
    total_cost: Option<Money>,
    /// All stored runs.
    total_requests: u64,
    /// `total_cost` for each run.
    avg_per_request: Option<Money>,
    /// The project's daily budget, if it has one.
    daily_budget: Option<Money>,
    /// The project's monthly budget, if it has one.
    monthly_budget: Option<Money>,
}

/// The anomalies among the latest 50,000 alerts.
#[derive(Serialize, ToSchema)]
pub struct AnomalySummary {
    total_detected: u64,
    by_type: AnomalyCounts,
}

#[derive(Serialize, ToSchema)]
struct AnomalyCounts {
    latency: u64,
    cost: u64,
    quality: u64,
}

pub fn summarise(app: &App, project: &Project) -> Result<(CostSummary, AnomalySummary), ApiError> {
    let settings = &app.config.alerts;
    let totals = |filter| -> Result<(u64, Option<Money>), ApiError> {
        let row = project.store.stats(&StatsQuery { filter, ..StatsQuery::default() })?.pop();
        let (runs, spend) = row.map(|row| (row.figures.runs, row.figures.spend)).unwrap_or_default();
        Ok((runs, spend.cost_usd.or((spend.unpriced_calls == 0).then_some(Money(0)))))
    };
    let spent_in = |period| -> Result<Option<Money>, ApiError> {
        let (start, end) = bounds(period, &settings.time_zone, clock::now())?;
        Ok(totals(Filter::default().and(Test::Since(start)).and(Test::Until(end)))?.1)
    };
    let budget_for = |period| {
        let own =
            settings.budgets.iter().filter(|it| it.period == period && it.scope.is_none() && it.covers(&project.name));
        own.map(|budget| budget.limit).min()
    };
    let (total_requests, total_cost) = totals(Filter::default())?;
    let cost = CostSummary {
        daily_total: spent_in(BudgetPeriod::Day)?,
        monthly_total: spent_in(BudgetPeriod::Month)?,
        total_cost,
        total_requests,
        avg_per_request: total_cost.map(|total| Money(total.0 / total_requests.max(1) as i64)),
        daily_budget: budget_for(BudgetPeriod::Day),
        monthly_budget: budget_for(BudgetPeriod::Month),
    };

    let mut counts = [0; Metric::ALL.len()];
    for alert in ledger::alerts(project, None, true).take(MAX_ALERTS_READ) {
        let alert = alert?;
        let stands = alert.kind == AlertKind::Anomaly && alert.state != AlertState::Resolved;
        for (metric, count) in Metric::ALL.into_iter().zip(&mut counts) {
            *count += u64::from(stands && alert.key == metric.key());
        }
    }
    let by_type = AnomalyCounts { latency: counts[0], cost: counts[1], quality: counts[2] };
    Ok((cost, AnomalySummary { total_detected: counts.iter().sum(), by_type }))
}
