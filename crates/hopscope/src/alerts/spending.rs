//! How much of each daily and monthly budget is spent.

use std::cmp::Reverse;

use hopscope_model::filter::{Test, model_spellings};
use hopscope_model::stats::{Dimension, StatsRow};
use hopscope_model::{Filter, Money, Nanos, Spend, StatsQuery, Text, Timestamp};
use hopscope_store::{Result, StoreError};
use jiff::ToSpan;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::settings::{Budget, BudgetPeriod};
use crate::project::Project;

/// A period's first minutes say little about the rest of it.
const LEAST_ELAPSED: Nanos = Nanos::seconds(3600);

/// A spending budget in its current period.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct BudgetStatus {
    pub name: String,
    pub period: BudgetPeriod,
    /// `project`, `workflow`, `agent`, `model` or `user`.
    pub scope: String,
    /// Which workflow, agent, model or user. Null for a project, and for a budget of each while none has spent.
    pub subject: Option<Text>,
    pub limit_usd: Money,
    /// The share of the limit from which it warns.
    pub warn_at: f64,
    /// In this period so far.
    pub spent_usd: Money,
    /// Calls that are missing from `spent_usd`, for want of a price.
    pub unpriced_calls: u64,
    /// By the period's end, at its average rate so far.
    pub projected_usd: Money,
    pub level: BudgetLevel,
    pub period_start: Timestamp,
    /// The next period's start.
    pub period_end: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetLevel {
    Ok,
    Warning,
    Exceeded,
}

/// One status, or for a budget of each, one for each that has spent; the dearest first.
pub fn statuses(project: &Project, budget: &Budget, zone: &TimeZone, now: Timestamp) -> Result<Vec<BudgetStatus>> {
    let (start, end) = bounds(budget.period, zone, now)?;
    let filter = Filter::default().and(Test::Since(start)).and(Test::Until(end));
    let ask = |filter, group_by| project.store.stats(&StatsQuery { filter, group_by, steps: Vec::new() });
    let mut spends: Vec<(Option<Text>, Spend)> = match &budget.scope {
        None => vec![(None, sum(ask(filter, None)?))],
        Some((dimension, None)) => {
            let rows = ask(filter, Some(dimension.clone()))?.into_iter().filter(|row| row.group.is_some());
            rows.map(|row| (row.group, row.figures.spend)).collect()
        }
        // A filter would count whole runs, and these are charged only their own calls.
        Some((dimension @ (Dimension::Agent | Dimension::Model), Some(name))) => {
            let is_named = |group: &Text| match dimension {
                Dimension::Model => model_spellings(&group.to_lowercase()).any(|it| it == name.to_lowercase()),
                _ => group == name,
            };
            let mut rows = ask(filter, Some(dimension.clone()))?;
            rows.retain(|row| row.group.as_ref().is_some_and(is_named));
            vec![(Some(name.clone()), sum(rows))]
        }
        Some((dimension, Some(name))) => {
            vec![(Some(name.clone()), sum(ask(filter.and(test_for(dimension, name)), None)?))]
        }
    };
    if spends.is_empty() {
        spends.push((None, Spend::default()));
    }
    spends.sort_by_key(|(_, spend)| Reverse(spend.cost_usd));
    let stretch = (end - start).as_millis_f64() / (now - start).max(LEAST_ELAPSED).as_millis_f64();
    let status = |(subject, spend): (Option<Text>, Spend)| {
        let spent = spend.cost_usd.unwrap_or_default();
        let level = if spent > budget.limit {
            BudgetLevel::Exceeded
        } else if spent >= Money::from_usd(budget.warn_at * budget.limit.as_usd()) {
            BudgetLevel::Warning
        } else {
            BudgetLevel::Ok
        };
        BudgetStatus {
            name: budget.name.clone(),
            period: budget.period,
            scope: budget.scope.as_ref().map_or("project".into(), |(dimension, _)| dimension.to_string()),
            subject,
            limit_usd: budget.limit,
            warn_at: budget.warn_at,
            spent_usd: spent,
            unpriced_calls: spend.unpriced_calls,
            projected_usd: Money::from_usd(spent.as_usd() * stretch),
            level,
            period_start: start,
            period_end: end,
        }
    };
    Ok(spends.into_iter().map(status).collect())
}

fn sum(rows: Vec<StatsRow>) -> Spend {
    let mut spend = Spend::default();
    rows.into_iter().for_each(|row| spend += row.figures.spend);
    spend
}

/// The runs that a budget's subject took part in.
pub fn test_for(dimension: &Dimension, name: &Text) -> Test {
    let test = match dimension {
        Dimension::Agent => Test::Agent,
        Dimension::Model => Test::Model,
        Dimension::User => Test::User,
        _ => Test::Workflow,
    };
    test(name.clone())
}

/// The start of the period that holds `now`, and of the next.
pub fn bounds(period: BudgetPeriod, zone: &TimeZone, now: Timestamp) -> Result<(Timestamp, Timestamp)> {
    let today = jiff::Timestamp::from(now).to_zoned_datetime(zone.clone()).date();
    let (first, length) = match period {
        BudgetPeriod::Day => (today, 1.day()),
        BudgetPeriod::Month => (today.first_of_month(), 1.month()),
    };
    let start_of = |day: jiff::civil::Date| {
        let start = day.to_zoned_datetime(zone.clone()).map_err(|error| StoreError::Invalid(error.to_string()))?;
        Ok(Timestamp::from(start.timestamp()))
    };
    start_of(first).and_then(|start| Ok((start, start_of(first.saturating_add(length))?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_zone_across_a_clock_change() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let bounds_at = |period, now: &str| {
            let (start, end) = bounds(period, &zone, now.parse::<jiff::Timestamp>().unwrap().into()).unwrap();
            format!("{start} {end}")
        };
        assert_eq!(bounds_at(BudgetPeriod::Day, "2026-03-28T23:30:00Z"), "2026-03-28T23:00:00Z 2026-03-29T22:00:00Z");
        assert_eq!(bounds_at(BudgetPeriod::Month, "2026-03-31T22:30:00Z"), "2026-03-31T22:00:00Z 2026-04-30T22:00:00Z");
    }
}
