//! What a tool's arguments or result mean, apart from how they were written.

use hopscope_model::{Fingerprint, stable_hash, stable_hash_after};

use super::conversation::Side;
use crate::json::Json;

/// Below this depth, values count as they were written.
const MAX_DEPTH: usize = 12;
/// Members that differ with every call.
const VOLATILE_KEYS: &[&str] = &["tool_call_id", "toolCallId", "toolUseId", "tool_use_id"];
/// Members of a result that describe the request which fetched it. As arguments they mean something.
const RECEIPT_KEYS: &[&str] = &["request_id", "requestId", "response_time", "latency_ms", "took"];
/// What senders, and Hopscope's own redaction, put in the place of a whole body.
const PLACEHOLDERS: &[&str] =
    &["__REDACTED__", "[REDACTED]", "<REDACTED>", "REDACTED", "<not specified>", "<not serializable>"];

/// Two such bodies look the same, whatever they were.
pub fn is_withheld(text: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text.trim_matches('"')))
}

pub fn fingerprint(text: &str, side: Side) -> Fingerprint {
    let json = Json::new(text);
    let is_string = json.raw().len() > 1 && json.raw().starts_with('"') && json.raw().ends_with('"');
    let content = if is_string { json.text() } else { json.raw().into() };
    let hash = match Json::structure(&content) {
        Some(json) => meaning(arguments(json), 0, if side == Side::Output { RECEIPT_KEYS } else { &[] }),
        // The Python repr of a LangChain message ends in the id of its call.
        None if content.starts_with("content=") => {
            stable_hash(content.rsplit_once(" name=").map_or(&*content, |(said, _)| said))
        }
        None => stable_hash(&*content),
    };
    Fingerprint { bytes: text.len() as u64, hash }
}

/// Decorators record a call as `{"args": [], "kwargs": {}}`. This gives the arguments, if they are in one place.
pub fn arguments(json: Json) -> Json {
    if !json.raw().contains("\"kwargs\"") {
        return json;
    }
    let call = json.object();
    let Some(named) = call.get("kwargs") else { return json };
    let mut positional = call.get("args").into_iter().flat_map(Json::items);
    match (positional.next(), positional.next()) {
        (None, _) => named,
        (Some(only), None) if named.members().next().is_none() => only,
        _ => json,
    }
}

fn meaning(json: Json, depth: usize, ignored: &[&str]) -> u64 {
    if depth < MAX_DEPTH && json.is_object() {
        let members = json
            .members()
            .filter(|(key, value)| !VOLATILE_KEYS.contains(key) && !ignored.contains(key) && !is_address(*value));
        // A sum, so that the order of the keys does not count.
        members
            .map(|(key, value)| stable_hash_after(meaning(value, depth + 1, &[]), key.as_bytes()))
            .fold(1, u64::wrapping_add)
    } else if depth < MAX_DEPTH && json.is_array() {
        json.items().fold(2, |hash, item| stable_hash_after(hash, &meaning(item, depth + 1, &[]).to_le_bytes()))
    } else {
        stable_hash(&*json.text())
    }
}

/// How Python prints an object that it cannot encode, such as the context passed to a tool.
fn is_address(value: Json) -> bool {
    value.raw().starts_with("\"<") && value.raw().ends_with(">\"") && value.raw().contains(" object at 0x")
}

pub fn is_cut_off(text: &str) -> bool {
    let opens = ["{\"", "[{"].iter().any(|opening| text.starts_with(opening));
    opens && !text.trim_ascii_end().ends_with(if text.starts_with('{') { '}' } else { ']' })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_meaning_counts() {
        let hash = |text| fingerprint(text, Side::Input).hash;
        let plain = hash(r#"{"q":"é","page":[1,2]}"#);
        assert_eq!(plain, hash(r#"{ "page": [1, 2], "q": "\u00e9" }"#));
        assert_eq!(plain, hash(r#"{"args": [], "kwargs": {"q":"é","page":[1,2],"ctx":"<a.B object at 0x7f>"}}"#));
        assert_eq!(plain, hash(r#""{\"q\":\"é\",\"page\":[1,2]}""#));
        assert_ne!(plain, hash(r#"{"q":"é","page":[2,1]}"#));
        assert_ne!(hash(r#"{"a":1,"b":2}"#), hash(r#"{"a":2,"b":1}"#));
    }

    #[test]
    fn a_request_id_makes_new_arguments_but_no_new_result() {
        let hashes = |side| [1, 2].map(|id| fingerprint(&format!(r#"{{"hits":[],"request_id":{id}}}"#), side).hash);
        assert_eq!([Side::Input, Side::Output].map(hashes).map(|[a, b]| a == b), [false, true]);
    }
}
