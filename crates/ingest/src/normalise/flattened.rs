//! Lists that were flattened into keys such as `llm.input_messages.3.message.role`.

use serde_json::{Map, Value};

use crate::dialect::Listed;

/// What follows this many parts of a key is one name.
const MAX_DEPTH: usize = 10;

/// The list as JSON. Indexes only give the order, so gaps and absurd ones cost nothing.
pub fn to_json<'a>(keys: impl Iterator<Item = &'a Listed<'a>>) -> Option<String> {
    let mut keys = keys.peekable();
    keys.peek()?;
    let mut root = Value::Null;
    for listed in keys {
        let mut node = &mut root;
        for part in listed.path.splitn(MAX_DEPTH, '.') {
            if !node.is_object() {
                *node = Map::new().into();
            }
            node = &mut node[part];
        }
        *node = listed.value.to_json();
    }
    Some(with_lists(root).to_string())
}

/// The index that a path begins with, in a form that sorts as numbers do.
pub fn index(path: &str) -> (usize, &str) {
    let digits = path.split('.').next().unwrap_or_default().trim_start_matches('0');
    (digits.len(), digits)
}

fn with_lists(node: Value) -> Value {
    let Value::Object(members) = node else { return node };
    let mut members: Vec<_> = members.into_iter().map(|(key, value)| (key, with_lists(value))).collect();
    if members.is_empty() || !members.iter().all(|(key, _)| key.starts_with(|first: char| first.is_ascii_digit())) {
        return members.into_iter().collect();
    }
    members.sort_by(|(a, _), (b, _)| index(a).cmp(&index(b)));
    members.into_iter().map(|(_, item)| item).collect()
}
