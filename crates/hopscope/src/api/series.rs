//! Statistics over time, in steps that follow a time zone's clock.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::Json;
use axum::extract::Query;
use hopscope_model::stats::Figures;
use hopscope_model::{Nanos, StatsQuery, Text, Timestamp};
use hopscope_store::ListQuery;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::runs::page_size;
use super::stats::dimension;
use super::{ApiError, ApiResult, ApiRouter, blocking, parse_filter};
use crate::access::Reader;
use crate::{clock, search};

const MAX_STEPS: usize = 2000;
const SERIES_GROUPS: usize = 12;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_series))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SeriesParams {
    q: Option<String>,
    /// As for `/api/stats`
    by: Option<String>,
    /// By default the finest that gives at most 120 steps
    #[param(inline)]
    step: Option<Step>,
    /// An IANA time zone; UTC by default
    tz: Option<String>,
    /// How many groups, the dearest first; 12 by default
    limit: Option<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SeriesStep)]
enum Step {
    Minute,
    QuarterHour,
    Hour,
    SixHours,
    Day,
    Week,
    Month,
}

#[derive(Serialize, ToSchema)]
struct TimeSeries {
    step: Step,
    time_zone: String,
    /// When each step starts.
    steps: Vec<Timestamp>,
    /// When the last step ends.
    end: Timestamp,
    series: Vec<Series>,
}

#[derive(Serialize, ToSchema)]
struct Series {
    name: Option<Text>,
    /// One for each step; null where nothing happened.
    points: Vec<Option<Figures>>,
}

/// The same figures over time
#[utoipa::path(get, path = "/api/stats/series", tag = "statistics", params(SeriesParams), responses((status = 200, body = TimeSeries)))]
async fn get_series(Reader(project): Reader, Query(params): Query<SeriesParams>) -> ApiResult<TimeSeries> {
    let (filter, group_by) = (parse_filter(params.q.as_deref())?, dimension(params.by)?);
    let limit = page_size(params.limit.or(Some(SERIES_GROUPS)))?;
    let time_zone = params.tz.unwrap_or_else(|| "UTC".into());
    let zone =
        TimeZone::get(&time_zone).map_err(|_| ApiError::invalid(format!("{time_zone:?} is not an IANA time zone")))?;
    blocking(move || {
        let filter = search::resolve(&project, filter)?;
        let (since, until) = filter.time_range();
        let until = until.unwrap_or_else(clock::now);
        let since = match since {
            Some(since) => since,
            None => {
                let oldest = ListQuery { filter: filter.clone(), ascending: true, limit: 1, ..ListQuery::default() };
                project.store.list(&oldest)?.runs.first().map_or(until, |run| run.start_time.min(until))
            }
        };
        let step = params.step.unwrap_or_else(|| Step::fitting(until - since));
        let mut steps = step.edges(since, until, &zone)?;
        let end = steps.pop().unwrap_or(until);

        let mut by_group: BTreeMap<Option<Text>, Vec<_>> = BTreeMap::new();
        for row in project.store.stats(&StatsQuery { filter, group_by, steps: steps.clone() })? {
            by_group.entry(row.group).or_default().extend(row.step.map(|step| (step, row.figures)));
        }
        let mut groups = Vec::from_iter(by_group);
        groups.sort_by_cached_key(|(_, points)| {
            let mut sum = Figures::default();
            points.iter().for_each(|(_, figures)| sum.spend += figures.spend);
            Reverse((sum.spend.cost_usd, points.iter().map(|(_, figures)| figures.count).sum::<u64>()))
        });
        let series = groups.into_iter().take(limit).map(|(name, points)| {
            let mut points = BTreeMap::from_iter(points);
            Series { name, points: steps.iter().map(|step| points.remove(step)).collect() }
        });
        Ok(Json(TimeSeries { step, time_zone, series: series.collect(), steps, end }))
    })
    .await
}

impl Step {
    fn fitting(range: Nanos) -> Self {
        let minutes = [
            (Self::Minute, 1),
            (Self::QuarterHour, 15),
            (Self::Hour, 60),
            (Self::SixHours, 360),
            (Self::Day, 1440),
            (Self::Week, 10_080),
        ];
        minutes
            .into_iter()
            .find(|(_, minutes)| range <= Nanos::seconds(120 * 60 * minutes))
            .map_or(Self::Month, |(step, _)| step)
    }

    /// From the start of the step that holds `since` to the end of the one that holds `until`.
    fn edges(self, since: Timestamp, until: Timestamp, zone: &TimeZone) -> Result<Vec<Timestamp>, ApiError> {
        let mut edge =
            self.start(&jiff::Timestamp::from(since).to_zoned_datetime(zone.clone())).map_err(ApiError::invalid)?;
        let mut edges = vec![Timestamp::from(edge.timestamp())];
        while edges.len() < 2 || edges.last().is_some_and(|last| *last < until) {
            if edges.len() > MAX_STEPS {
                return Err(ApiError::invalid(format!(
                    "that is over {MAX_STEPS} steps; take a longer step or a shorter range"
                )));
            }
            edge = self.next(&edge).map_err(ApiError::invalid)?;
            edges.push(edge.timestamp().into());
        }
        Ok(edges)
    }

    fn start(self, time: &ZonedDateTime) -> Result<ZonedDateTime, jiff::Error> {
        let at = |hour, minute| time.with().time(Time::new(hour, minute, 0, 0)?).build();
        match self {
            Self::Minute => at(time.hour(), time.minute()),
            Self::QuarterHour => at(time.hour(), time.minute() / 15 * 15),
            Self::Hour => at(time.hour(), 0),
            Self::SixHours => at(time.hour() / 6 * 6, 0),
            Self::Day => time.start_of_day(),
            Self::Week => time.checked_sub(time.weekday().to_monday_zero_offset().days())?.start_of_day(),
            Self::Month => time.first_of_month()?.start_of_day(),
        }
    }

    /// Days and their parts follow the wall clock, so that they stay aligned when it changes.
    fn next(self, edge: &ZonedDateTime) -> Result<ZonedDateTime, jiff::Error> {
        match self {
            Self::Minute => edge.checked_add(1.minute()),
            Self::QuarterHour => edge.checked_add(15.minutes()),
            Self::Hour => edge.checked_add(1.hour()),
            Self::SixHours => self.start(&edge.checked_add(8.hours())?),
            Self::Day => edge.tomorrow()?.start_of_day(),
            Self::Week => edge.checked_add(1.week())?.start_of_day(),
            Self::Month => edge.checked_add(1.month())?.start_of_day(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges(step: Step, since: &str, until: &str, zone: &str) -> Vec<String> {
        let [since, until] = [since, until].map(|time| time.parse::<jiff::Timestamp>().unwrap().into());
        step.edges(since, until, &TimeZone::get(zone).unwrap()).unwrap().iter().map(Timestamp::to_string).collect()
    }

    #[test]
    fn steps_follow_the_zone_across_a_change_of_its_clocks() {
        assert_eq!(
            edges(Step::Day, "2026-03-28T12:00Z", "2026-03-29T12:00Z", "Europe/Berlin"),
            ["2026-03-27T23:00:00Z", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"]
        );
        assert_eq!(
            edges(Step::SixHours, "2026-10-24T23:00Z", "2026-10-25T06:00Z", "Europe/Berlin"),
            ["2026-10-24T22:00:00Z", "2026-10-25T05:00:00Z", "2026-10-25T11:00:00Z"]
        );
        assert_eq!(
            edges(Step::Hour, "2026-03-28T12:00Z", "2026-03-28T12:10Z", "Asia/Kathmandu"),
            ["2026-03-28T11:15:00Z", "2026-03-28T12:15:00Z"]
        );
    }
}
