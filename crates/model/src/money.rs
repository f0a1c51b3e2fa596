//! Money, summed as integers.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::schema::json_as;

/// Billionths of a US dollar. Dollars in JSON, so such fields end in `_usd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Money(pub i64);

json_as!(Money, Number, "US dollars");

impl Money {
    pub fn from_usd(usd: f64) -> Self {
        Self((usd * 1e9).round() as i64)
    }

    pub fn as_usd(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Money {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Cents, or three significant digits if that is more, so that small costs can be compared.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals =
            self.0.unsigned_abs().checked_ilog10().map_or(2, |scale| 11_u32.saturating_sub(scale).clamp(2, 9));
        let sign = if self.0 < 0 { "-" } else { "" };
        f.pad(&format!("{sign}${:.*}", decimals as usize, self.as_usd().abs()))
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { self.as_usd().serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            f64::deserialize(deserializer).map(Self::from_usd)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_costs_keep_three_digits() {
        let printed = [0.0, 0.000_412_3, 0.061, 12.5, -0.5].map(|usd| Money::from_usd(usd).to_string());
        assert_eq!(printed, ["$0.00", "$0.000412", "$0.0610", "$12.50", "-$0.500"]);
    }
}
