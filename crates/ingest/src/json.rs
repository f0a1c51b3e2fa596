//! Looks into JSON text without building a tree, skipping long strings at the speed of a byte search.
//!
//! Senders cut values short and write `NaN`, so nothing here fails: damaged text gives what it still holds.

use std::borrow::Cow;

use memchr::memchr;

/// The text of one value.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    /// The text as JSON if it opens like an object or a list.
    pub fn structure(text: &'a str) -> Option<Self> {
        opens_structure(text.as_bytes()).then(|| Self::new(text))
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?;
        Some(unescape(inside.strip_suffix('"').unwrap_or(inside)))
    }

    /// A string's content, or any other value as written.
    pub fn text(self) -> Cow<'a, str> {
        self.string().unwrap_or(Cow::Borrowed(self.0))
    }

    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        Children(self.0.strip_prefix('[').unwrap_or_default())
    }

    /// Keys are as written, without their quotes. Members that are `null` are left out.
    pub fn members(self) -> impl Iterator<Item = (&'a str, Json<'a>)> {
        let mut children = Children(self.0.strip_prefix('{').unwrap_or_default());
        std::iter::from_fn(move || Some((children.next()?.0.trim_matches(['"', '\'']), children.next()?)))
            .filter(|(_, value)| value.0 != "null")
    }

    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.members().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Follows keys, taking the first item of any list on the way.
    pub fn at(self, path: &[&str]) -> Option<Json<'a>> {
        path.iter().try_fold(self, |json, key| {
            let first_items = std::iter::successors(Some(json), |json| json.items().next());
            first_items.take(3).last()?.get(key)
        })
    }

    pub fn object(self) -> Object<'a> {
        Object(self.members().collect())
    }

    /// As a tree, or as a string if it is not valid.
    pub fn to_value(self) -> serde_json::Value {
        serde_json::from_str(self.0).unwrap_or_else(|_| self.0.into())
    }
}

/// An object's members, for many look-ups at the price of one scan.
pub struct Object<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    pub fn first(&self, keys: &[&str]) -> Option<Json<'a>> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub fn string(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.get(key)?.string()).map(Cow::into_owned)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|(key, _)| *key)
    }
}

/// The values after an opening bracket. In an object, keys and values take turns.
struct Children<'a>(&'a str);

impl<'a> Iterator for Children<'a> {
    type Item = Json<'a>;

    fn next(&mut self) -> Option<Json<'a>> {
        let start = self.0.bytes().position(|byte| !matches!(byte, b',' | b':') && !byte.is_ascii_whitespace())?;
        let end = value_end(self.0.as_bytes(), start).unwrap_or(self.0.len());
        let value = &self.0[start..end];
        self.0 = &self.0[end..];
        (!value.is_empty()).then_some(Json(value))
    }
}

/// Prose such as "[1] Smith" or "{name} is" does not.
pub fn opens_structure(text: &[u8]) -> bool {
    let [b'{' | b'[', inside @ ..] = text.trim_ascii_start() else { return false };
    matches!(inside.trim_ascii_start(), [b'"' | b'{' | b'[' | b'}' | b']', ..])
}

/// The position after the string that opens at `quote`, if it closes.
pub fn string_end(text: &[u8], quote: usize) -> Option<usize> {
    let mut at = quote + 1;
    loop {
        let found = at + memchr(b'"', text.get(at..)?)?;
        let backslashes = text[at..found].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at = found + 1;
        if backslashes % 2 == 0 {
            return Some(at);
        }
    }
}

/// The position after the value that begins at `start`, if it closes.
pub fn value_end(text: &[u8], start: usize) -> Option<usize> {
    if !matches!(text.get(start)?, b'"' | b'{' | b'[') {
        let ends = |byte: &u8| matches!(byte, b',' | b':' | b'}' | b']') || byte.is_ascii_whitespace();
        return Some(text[start..].iter().position(ends).map_or(text.len(), |length| start + length));
    }
    let (mut at, mut depth) = (start, 0_usize);
    loop {
        match text.get(at)? {
            b'"' => at = string_end(text, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// Undoes JSON's escapes. A lone surrogate becomes U+FFFD, and what is no escape stays as it is.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if memchr(b'\\', text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = memchr(b'\\', rest.as_bytes()) {
        let (character, length) = escape(&rest[at..]).unwrap_or(('\\', 1));
        plain.push_str(&rest[..at]);
        plain.push(character);
        rest = &rest[at + length..];
    }
    Cow::Owned(plain + rest)
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let character = match text.as_bytes().get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\x08',
        b'f' => '\x0c',
        &byte @ (b'"' | b'\\' | b'/') => byte.into(),
        b'u' => {
            let decoded = char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()?;
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
        _ => return None,
    };
    Some((character, 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_off_text_gives_what_it_holds() {
        let json = Json::new(r#"[{"a": NaN, "b": "x\\", "c": null}, {"b": "y\"}z"#);
        let found: Vec<_> = json.items().filter_map(|item| item.get("b")?.string()).collect();
        assert_eq!(found, ["x\\", "y\"}z"]);
        assert!(json.at(&["c"]).is_none());
    }

    #[test]
    fn surrogates_pair_up_or_are_replaced() {
        assert_eq!(unescape(r"\ud83d\ude00 \ud83d\u0041 \ude00 \u00e \x"), "😀 \u{fffd}A \u{fffd} \\u00e \\x");
    }
}
