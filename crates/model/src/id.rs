//! Ids, checked once at the boundary.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Text;
use crate::schema::json_as;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("is {found} bytes long, not {expected}")]
    Length { expected: usize, found: usize },
    #[error("is all zeros")]
    Zero,
    #[error("is not {0} hexadecimal digits")]
    Hex(usize),
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $nonzero:ty, $int:ty, $bytes:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name($nonzero);

        impl $name {
            pub fn new(value: $int) -> Option<Self> {
                <$nonzero>::new(value).map(Self)
            }

            pub fn get(self) -> $int {
                self.0.get()
            }

            /// As on the wire. Byte order is also the order of the ids and of their hex form.
            pub fn to_bytes(self) -> [u8; $bytes] {
                self.get().to_be_bytes()
            }
        }

        impl From<$nonzero> for $name {
            fn from(value: $nonzero) -> Self {
                Self(value)
            }
        }

        impl TryFrom<&[u8]> for $name {
            type Error = IdError;

            fn try_from(wire: &[u8]) -> Result<Self, IdError> {
                let bytes = wire.try_into().map_err(|_| IdError::Length { expected: $bytes, found: wire.len() })?;
                Self::new(<$int>::from_be_bytes(bytes)).ok_or(IdError::Zero)
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(hex: &str) -> Result<Self, IdError> {
                let well_formed = hex.len() == 2 * $bytes && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
                let value = <$int>::from_str_radix(hex, 16).ok().filter(|_| well_formed);
                Self::new(value.ok_or(IdError::Hex(2 * $bytes))?).ok_or(IdError::Zero)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:01$x}", self.get(), 2 * $bytes)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.to_bytes().serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let id = if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse()
                } else {
                    Self::try_from(&<[u8; $bytes]>::deserialize(deserializer)?[..])
                };
                id.map_err(|error| de::Error::custom(format_args!("the id {error}")))
            }
        }
    };
}

id!(
    /// Names a run. Never zero.
    TraceId, std::num::NonZeroU128, u128, 16
);
id!(
    /// Identifies a span within its trace. Never zero.
    SpanId, std::num::NonZeroU64, u64, 8
);
json_as!(TraceId, String, "32 lower-case hexadecimal digits");
json_as!(SpanId, String, "16 lower-case hexadecimal digits");

/// The unit of access and retention. Its name is safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ProjectName(Text);

json_as!(ProjectName, String, "Up to 64 of a-z, 0-9, - and _");

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("project name {0:?} must be 1 to 64 of a-z, 0-9, - and _")]
pub struct ProjectNameError(Text);

impl ProjectName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for ProjectName {
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for ProjectName {
    type Err = ProjectNameError;

    fn from_str(name: &str) -> Result<Self, ProjectNameError> {
        let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        if (1..=64).contains(&name.len()) && name.bytes().all(allowed) {
            Ok(Self(name.into()))
        } else {
            Err(ProjectNameError(Text::shortened(name, 80)))
        }
    }
}

impl TryFrom<String> for ProjectName {
    type Error = ProjectNameError;

    fn try_from(name: String) -> Result<Self, ProjectNameError> {
        name.parse()
    }
}

impl fmt::Display for ProjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_either_case_and_print_lower() {
        let id: SpanId = "00AB00000000000f".parse().unwrap();
        assert_eq!(serde_json::to_string(&id).unwrap(), r#""00ab00000000000f""#);
        assert_eq!(postcard::from_bytes::<SpanId>(&postcard::to_stdvec(&id).unwrap()).unwrap(), id);
        assert_eq!("+0ab00000000000f".parse::<SpanId>(), Err(IdError::Hex(16)));
        assert_eq!(SpanId::try_from(&[0; 8][..]), Err(IdError::Zero));
    }

    #[test]
    fn a_project_name_cannot_leave_the_data_folder() {
        assert!("../etc".parse::<ProjectName>().is_err());
        assert!("team-7_a".parse::<ProjectName>().is_ok());
    }
}
