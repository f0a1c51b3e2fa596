//! Instants and durations, in whole nanoseconds.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::schema::json_as;

/// Nanoseconds since the Unix epoch. RFC 3339 in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

/// A length of time. Milliseconds in JSON, so such fields end in `_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub i64);

json_as!(Timestamp, String, "An RFC 3339 time in UTC");
json_as!(Nanos, Number, "Milliseconds");

impl Nanos {
    pub const ZERO: Self = Self(0);

    pub const fn millis(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }

    pub const fn seconds(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000_000))
    }

    pub fn from_millis_f64(count: f64) -> Self {
        Self((count * 1e6).round() as i64)
    }

    pub fn as_millis_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// Negative lengths become zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.0.max(0).unsigned_abs())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a length of time such as 250ms, 10s, 5m, 24h, 7d or 2w")]
pub struct DurationError(String);

impl FromStr for Nanos {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let count = number.trim().parse::<f64>().ok().filter(|count| *count >= 0.0);
        let millis = match unit {
            "ms" => Some(1.0),
            "s" => Some(1e3),
            "m" | "min" => Some(60e3),
            "h" => Some(3600e3),
            "d" => Some(86400e3),
            "w" => Some(7.0 * 86400e3),
            "" if count == Some(0.0) => Some(0.0),
            _ => None,
        };
        let (count, millis) = count.zip(millis).ok_or_else(|| DurationError(text.into()))?;
        Ok(Self::from_millis_f64(count * millis))
    }
}

/// For people: `4.2 ms`, `12.4 s`, `3 min 20 s`.
impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (millis, seconds) = (self.as_millis_f64(), self.0 / 1_000_000_000);
        f.pad(&match millis {
            ..9.95 => format!("{millis:.1} ms"),
            ..999.5 => format!("{millis:.0} ms"),
            ..120e3 => format!("{:.1} s", millis / 1e3),
            ..7200e3 => format!("{} min {} s", seconds / 60, seconds % 60),
            _ => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        })
    }
}

/// A length of time as a config file writes it: `"30s"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Nanos);

impl TryFrom<String> for Period {
    type Error = DurationError;

    fn try_from(text: String) -> Result<Self, DurationError> {
        text.parse().map(Self)
    }
}

impl From<Timestamp> for jiff::Timestamp {
    fn from(time: Timestamp) -> Self {
        Self::UNIX_EPOCH + jiff::SignedDuration::from_nanos(time.0)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from(*self).fmt(f)
    }
}

// Senders' clocks can say anything, so all of this saturates.
macro_rules! saturating {
    ($trait:ident, $method:ident, $op:ident, $left:ty, $right:ty, $output:ident) => {
        impl $trait<$right> for $left {
            type Output = $output;

            fn $method(self, other: $right) -> $output {
                $output(self.0.$op(other.0))
            }
        }
    };
}

saturating!(Sub, sub, saturating_sub, Timestamp, Timestamp, Nanos);
saturating!(Add, add, saturating_add, Timestamp, Nanos, Timestamp);
saturating!(Sub, sub, saturating_sub, Timestamp, Nanos, Timestamp);
saturating!(Add, add, saturating_add, Nanos, Nanos, Nanos);
saturating!(Sub, sub, saturating_sub, Nanos, Nanos, Nanos);

impl AddAssign for Nanos {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse::<jiff::Timestamp>().map(Self::from).map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

impl Serialize for Nanos {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.as_millis_f64().serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Nanos {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            f64::deserialize(deserializer).map(Self::from_millis_f64)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        assert_eq!("1.5s".parse(), Ok(Nanos::millis(1500)));
        assert_eq!("0".parse(), Ok(Nanos::ZERO));
        assert!("15".parse::<Nanos>().is_err());
        assert!("-1s".parse::<Nanos>().is_err());
    }

    #[test]
    fn durations_print_at_a_useful_scale() {
        let printed = [4, 420, 90_000, 200_000].map(|millis| Nanos::millis(millis).to_string());
        assert_eq!(printed, ["4.0 ms", "420 ms", "90.0 s", "3 min 20 s"]);
    }

    #[test]
    fn timestamps_keep_their_nanoseconds_in_json() {
        let time = Timestamp(1_798_873_678_123_456_789);
        assert_eq!(serde_json::from_str::<Timestamp>(&serde_json::to_string(&time).unwrap()).unwrap(), time);
    }
}
