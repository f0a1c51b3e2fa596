//! All the dialects' keys in one table, so that each attribute is looked up once.

use std::sync::LazyLock;

use foldhash::HashMap;
use hopscope_model::SpanKind;

use super::{DIALECTS, Field};

pub struct Meaning {
    pub field: Field,
    /// The lowest wins its field.
    pub rank: u16,
    pub dialect: usize,
    pub kinds: &'static [(&'static str, SpanKind)],
}

static TABLE: LazyLock<HashMap<&'static str, Meaning>> = LazyLock::new(|| {
    let meanings =
        keys().zip(0..).map(|((key, field, dialect, kinds), rank)| (key, Meaning { field, rank, dialect, kinds }));
    meanings.collect()
});

fn keys() -> impl Iterator<Item = (&'static str, Field, usize, &'static [(&'static str, SpanKind)])> {
    DIALECTS.iter().enumerate().flat_map(|(index, dialect)| {
        let kinds = dialect.kinds.iter().map(move |&(key, kinds)| (key, Field::Kind, index, kinds));
        let fields = dialect.fields.iter().flat_map(|&(field, keys)| keys.iter().map(move |key| (*key, field)));
        kinds.chain(fields.map(move |(key, field)| (key, field, index, &[][..])))
    })
}

/// What a key means, and the key itself or, for a list, what follows the list's name.
#[inline]
pub fn look_up(key: &str) -> Option<(&'static Meaning, &str)> {
    TABLE.get(key).map(|meaning| (meaning, key)).or_else(|| {
        let index = 1 + key.as_bytes().windows(2).position(|pair| pair[0] == b'.' && pair[1].is_ascii_digit())?;
        TABLE.get(&key[..index]).map(|meaning| (meaning, &key[index..]))
    })
}

pub fn field_of(key: &str) -> Option<Field> {
    look_up(key).map(|(meaning, _)| meaning.field)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_claimed_twice() {
        let shadowed: Vec<_> = keys().zip(0..).filter(|((key, ..), rank)| TABLE[key].rank != *rank).collect();
        assert!(shadowed.is_empty(), "{shadowed:?}");
    }
}
