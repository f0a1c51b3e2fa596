//! Short strings, and the hash that stands in for long ones.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::schema::json_as;

/// A string that needs no allocation up to 24 bytes, as most names are.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(CompactString);

json_as!(Text, String, "Text");

impl Text {
    /// At most `max_chars` characters of `text`, the last of them an ellipsis if it was cut.
    pub fn shortened(text: &str, max_chars: usize) -> Self {
        if text.len() <= max_chars {
            return text.into();
        }
        let mut tail = text.char_indices().skip(max_chars.saturating_sub(1));
        match (tail.next(), tail.next()) {
            (Some((cut, _)), Some(_)) => Self(CompactString::from(&text[..cut]) + "…"),
            _ => text.into(),
        }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    #[inline]
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    #[inline]
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq<str> for Text {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Text {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

/// A hash that is the same on every machine and in every version, so it may be stored.
pub fn stable_hash(bytes: impl AsRef<[u8]>) -> u64 {
    stable_hash_after(0, bytes.as_ref())
}

/// As [`stable_hash`], and it depends on an earlier hash too.
pub fn stable_hash_after(earlier: u64, bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot_with_seed(earlier, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are those of the reference XXH3.
    #[test]
    fn stored_hashes_never_change() {
        let short = stable_hash("hop");
        assert_eq!(
            [short, stable_hash_after(short, &b"scope".repeat(1000))],
            [0xb3d7_1754_3819_43bf, 0x96bb_a32d_b560_7ad3]
        );
    }

    #[test]
    fn shortening_counts_characters_and_marks_the_cut() {
        assert_eq!(Text::shortened("热泵效率", 4), "热泵效率");
        assert_eq!(Text::shortened("热泵的效率", 4), "热泵的…");
        assert_eq!(Text::shortened("abc", 3), "abc");
    }
}
