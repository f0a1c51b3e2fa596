//! Times, however a record spells them. One with no zone is UTC.

use hopscope_model::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::values::number;

/// Those that cannot be taken for another. Each may be followed by a time.
const DATES: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y"];
const DAY_AND_MONTH_IN_EITHER_ORDER: [&str; 2] = ["%d/%m/%Y", "%m/%d/%Y"];

/// As Python's `isoformat` writes it.
pub fn iso(time: Timestamp) -> String {
    jiff::Timestamp::from(time).strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}

pub fn unix_seconds(time: Timestamp) -> f64 {
    (time.0 / 1000) as f64 / 1e6
}

/// `None` for what stands for no time at all: null, 0 or an empty string.
pub fn read(value: &Value) -> Result<Option<Timestamp>, &'static str> {
    let time = match (value, number(value)) {
        (Value::Null, _) | (_, Some(0.0)) => return Ok(None),
        (Value::String(text), _) if text.trim().is_empty() => return Ok(None),
        (_, Some(count)) => since_epoch(count),
        (Value::String(text), _) => written(text.trim())?,
        _ => None,
    };
    time.filter(|time| (1..i64::MAX).contains(&time.0)).map(Some).ok_or("is not a time such as 2026-04-10T14:23:08Z")
}

/// Seconds, milliseconds, microseconds or nanoseconds: only one of them gives a year near ours.
fn since_epoch(count: f64) -> Option<Timestamp> {
    let micros = [1e6, 1e3, 1.0, 1e-3].into_iter().map(|unit| count * unit).find(|micros| *micros < 1e16)?;
    Some(Timestamp((micros.round() as i64).saturating_mul(1000)))
}

fn written(text: &str) -> Result<Option<Timestamp>, &'static str> {
    if let Ok(time) = text.parse::<jiff::Timestamp>() {
        return Ok(Some(time.into()));
    }
    if let Ok(time) = jiff::fmt::rfc2822::parse(text) {
        return Ok(Some(time.timestamp().into()));
    }
    let [day_first, month_first] = DAY_AND_MONTH_IN_EITHER_ORDER.map(|format| in_format(format, text));
    if day_first.zip(month_first).is_some_and(|(one, other)| one != other) {
        return Err("could have its day or its month first; write the year, the month and then the day");
    }
    Ok(day_first.or(month_first).or_else(|| DATES.iter().find_map(|format| in_format(format, text))))
}

fn in_format(format: &str, text: &str) -> Option<Timestamp> {
    let (date, used) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(format, text).ok()?;
    let date: Date = date.to_date().ok()?;
    let clock = text[used..].trim_start_matches(['T', ',', ' ']).trim_end_matches("UTC").trim_end_matches("GMT").trim();
    if let Ok(with_offset) = format!("{date}T{}", clock.replace(' ', "")).parse::<jiff::Timestamp>() {
        return Some(with_offset.into());
    }
    let time = match clock {
        "" => Time::MIN,
        _ => clock.parse().or_else(|_| Time::strptime("%I:%M:%S%.f %p", clock)).ok()?,
    };
    TimeZone::UTC.to_timestamp(date.to_datetime(time)).ok().map(Timestamp::from)
}
