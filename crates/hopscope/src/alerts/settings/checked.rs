//! Checks that run while a table or a value is being read, so that their errors have its line.

use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Like `serde(try_from)`, but it fails while the table is being read, which gives the error its line.
pub fn checked_table<'de, D: Deserializer<'de>, Text: Deserialize<'de>, T>(
    deserializer: D,
    check: fn(Text) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Table<'de, Text, T>(fn(Text) -> Result<T, String>, PhantomData<&'de ()>);

    impl<'de, Text: Deserialize<'de>, T> Visitor<'de> for Table<'de, Text, T> {
        type Value = T;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a table")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            self.0(Text::deserialize(MapAccessDeserializer::new(map))?).map_err(A::Error::custom)
        }
    }
    deserializer.deserialize_map(Table(check, PhantomData))
}

/// A value that is refused on its own line.
macro_rules! checked_value {
    ($name:ident($inner:ty), |$text:ident: $written:ty| $check:expr) => {
        struct $name($inner);

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let check = |$text: $written| -> Result<$inner, String> { $check };
                check(serde::Deserialize::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use checked_value;
