//! An attribute's value, read in place.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};

use super::Damage;
use super::schema::{ANY_VALUE, ARRAY, KEY, KEY_VALUE, MAP, STRING_VALUE, VALUE, utf8};
use super::wire::{Wire, entries, repeated};

#[derive(Clone, Debug, Default)]
pub enum Value<'a> {
    #[default]
    Empty,
    Text(Cow<'a, str>),
    Bool(bool),
    Int(i64),
    Double(f64),
    Bytes(&'a [u8]),
    /// Still encoded, as is a map.
    Array(&'a [u8]),
    Map(&'a [u8]),
}

impl<'a> Value<'a> {
    /// Reads an `AnyValue`, and checks all that it nests.
    #[inline]
    pub fn parse(message: &'a [u8]) -> Result<Self, Damage> {
        Self::read(message, true)
    }

    /// Reads a `KeyValue`, and checks all that it nests.
    #[inline]
    pub fn parse_pair(message: &'a [u8]) -> Result<(&'a str, Self), Damage> {
        Self::read_pair(message, true)
    }

    #[inline(always)]
    fn read(message: &'a [u8], check: bool) -> Result<Self, Damage> {
        let mut value = Self::Empty;
        for entry in entries(message) {
            let entry = entry?;
            value = match (entry.number, entry.value) {
                (STRING_VALUE, Wire::Bytes(text)) => utf8(text)?.into(),
                (2, Wire::Varint(flag)) => Self::Bool(flag != 0),
                (3, Wire::Varint(int)) => Self::Int(int as i64),
                (4, Wire::Fixed64(bits)) => Self::Double(f64::from_bits(bits)),
                (5, Wire::Bytes(items)) if check => ARRAY.check(items, 3).map(|()| Self::Array(items))?,
                (6, Wire::Bytes(pairs)) if check => MAP.check(pairs, 3).map(|()| Self::Map(pairs))?,
                (5, Wire::Bytes(items)) => Self::Array(items),
                (6, Wire::Bytes(pairs)) => Self::Map(pairs),
                (7, Wire::Bytes(bytes)) => Self::Bytes(bytes),
                (number, other) => ANY_VALUE.member(number, other).map(|_| value)?,
            };
        }
        Ok(value)
    }

    #[inline(always)]
    fn read_pair(message: &'a [u8], check: bool) -> Result<(&'a str, Self), Damage> {
        let (mut key, mut value) = ("", Self::Empty);
        for entry in entries(message) {
            let entry = entry?;
            match (entry.number, entry.value) {
                (KEY, Wire::Bytes(text)) => key = utf8(text)?,
                (VALUE, Wire::Bytes(inner)) => value = Self::read(inner, check)?,
                (number, other) => drop(KEY_VALUE.member(number, other)?),
            }
        }
        Ok((key, value))
    }

    pub fn items(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let items = if let Self::Array(items) = *self { items } else { &[] };
        repeated(items, 1).flat_map(|item| Self::read(item, false))
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let pairs = if let Self::Map(pairs) = *self { pairs } else { &[] };
        repeated(pairs, 1).flat_map(|pair| Self::read_pair(pair, false))
    }

    /// A string as it is, and anything else as JSON.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        match self {
            Self::Empty => None,
            Self::Text(text) => Some(text.clone()),
            other => serde_json::to_string(other).ok().map(Cow::Owned),
        }
    }

    /// Senders write numbers as integers, doubles or strings.
    pub fn number(&self) -> Option<f64> {
        let number = match self {
            Self::Int(int) => *int as f64,
            Self::Double(double) => *double,
            Self::Text(text) => text.trim().trim_matches('"').parse().ok()?,
            _ => return None,
        };
        number.is_finite().then_some(number)
    }

    pub fn flag(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::Text(text) if text.eq_ignore_ascii_case("true") => Some(true),
            Self::Text(text) if text.eq_ignore_ascii_case("false") => Some(false),
            other => other.number().map(|number| number != 0.0),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Empty => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(int) => serializer.serialize_i64(*int),
            Self::Double(double) if double.is_finite() => serializer.serialize_f64(*double),
            Self::Double(double) if double.is_nan() => serializer.serialize_str("NaN"),
            Self::Double(double) => serializer.serialize_str(if *double > 0.0 { "Infinity" } else { "-Infinity" }),
            Self::Bytes(bytes) => serializer.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Self::Array(_) => serializer.collect_seq(self.items()),
            Self::Map(_) => serializer.collect_map(self.pairs()),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }
}

impl<'a> From<Cow<'a, str>> for Value<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        Self::Text(text)
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(Cow::Owned(text))
    }
}

impl From<crate::json::Json<'_>> for Value<'_> {
    fn from(json: crate::json::Json) -> Self {
        json.text().into_owned().into()
    }
}
