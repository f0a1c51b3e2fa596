//! Takes secrets out of text and of encoded messages, before anything else sees them.

mod message;
mod rules;

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::json::{Json, value_end};
use rules::{Rule, Screen};

const MARK: &str = "[REDACTED]";
/// How far JSON inside a JSON string is opened. Below that it is searched as plain text.
const MAX_NESTING: usize = 6;
const CLEAN_PIECES: usize = 1 << 14;

/// What to redact besides credentials, which always are.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RedactionSettings {
    pub emails: bool,
    pub phones: bool,
    pub cards: bool,
    /// Regular expressions.
    pub patterns: Vec<String>,
    /// Keys whose whole value goes. A final `*` matches any ending.
    pub attributes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("redaction pattern {pattern:?} is not valid: {cause}")]
pub struct SettingsError {
    pattern: String,
    cause: regex::Error,
}

pub struct Redactor {
    screen: Screen,
    /// The hashes of pieces that passed the screen, each in a place that it picks. One may push another out.
    clean: Vec<AtomicU64>,
    credentials: Vec<Rule>,
    requested: Vec<Rule>,
    attributes: Vec<String>,
}

impl Redactor {
    pub fn new(settings: &RedactionSettings) -> Result<Self, SettingsError> {
        Ok(Self {
            screen: Screen::new()?,
            clean: (0..CLEAN_PIECES).map(|_| AtomicU64::default()).collect(),
            credentials: rules::credentials()?,
            requested: rules::requested(settings)?,
            attributes: settings.attributes.clone(),
        })
    }

    /// Whether there are rules that [`Self::may_hold_credential`] does not speak for.
    pub fn has_requests(&self) -> bool {
        !self.requested.is_empty() || !self.attributes.is_empty()
    }

    /// A fast look at any bytes, which errs only by saying yes.
    pub fn may_hold_credential(&self, bytes: &[u8]) -> bool {
        self.screen.catches(bytes)
    }

    /// The same for a piece with this hash. A history is resent with every call, and scanned once.
    pub fn piece_may_hold_credential(&self, hash: u64, piece: &[u8]) -> bool {
        let slot = &self.clean[hash as usize % CLEAN_PIECES];
        if hash != 0 && slot.load(Ordering::Relaxed) == hash {
            return false;
        }
        let is_suspect = self.screen.catches(piece);
        if !is_suspect {
            slot.store(hash, Ordering::Relaxed);
        }
        is_suspect
    }

    /// Borrows the text if it holds nothing to redact. Valid JSON stays valid.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.nested_text(text, 0)
    }

    fn nested_text<'a>(&self, text: &'a str, nesting: usize) -> Cow<'a, str> {
        let suspect = self.may_hold_credential(text.as_bytes());
        if !suspect && self.requested.is_empty() {
            return Cow::Borrowed(text);
        }
        let opens_as_json = text.trim_ascii_start().starts_with(['{', '[', '"']);
        if opens_as_json && nesting < MAX_NESTING && serde_json::from_str::<IgnoredAny>(text).is_ok() {
            return self.json(text, nesting);
        }
        let credentials = if suspect { &self.credentials[..] } else { &[] };
        credentials.iter().chain(&self.requested).fold(Cow::Borrowed(text), |text, rule| {
            replace(&text, rule.find(&text).map(|secret| (secret, MARK))).map_or(text, Cow::Owned)
        })
    }

    /// Redacts each string and number on its own, so that no match can take in a quote or half an escape.
    fn json<'a>(&self, text: &'a str, nesting: usize) -> Cow<'a, str> {
        let bytes = text.as_bytes();
        let (mut at, mut secret_name, mut changes) = (0, None, Vec::new());
        while let Some(skipped) = bytes[at..].iter().position(|byte| !b"{}[],: \t\r\n".contains(byte)) {
            let start = at + skipped;
            at = value_end(bytes, start).unwrap_or(bytes.len());
            let value = Json::new(&text[start..at]).text();
            let is_key = text[at..].trim_ascii_start().starts_with(':');
            if !is_key && bytes[start] == b'"' && secret_name.is_some_and(|name| rules::is_secret_value(name, &value)) {
                changes.push((start..at, serde_json::Value::from(MARK).to_string()));
            } else if let Cow::Owned(redacted) = self.nested_text(&value, nesting + 1) {
                changes.push((start..at, serde_json::Value::from(redacted).to_string()));
            }
            secret_name = if is_key { rules::secret_name(&value) } else { None };
        }
        let changes = changes.iter().map(|(range, new)| (range.clone(), new.as_str()));
        replace(text, changes).map_or(Cow::Borrowed(text), Cow::Owned)
    }

    fn is_listed(&self, key: &str) -> bool {
        self.attributes
            .iter()
            .any(|listed| listed.strip_suffix('*').map_or(listed == key, |stem| key.starts_with(stem)))
    }
}

/// The text with ranges, which are in order, replaced. `None` if there are none.
fn replace<'a>(text: &str, changes: impl Iterator<Item = (std::ops::Range<usize>, &'a str)>) -> Option<String> {
    let (mut out, mut copied) = (String::new(), 0);
    for (range, new) in changes {
        out.push_str(&text[copied..range.start]);
        out.push_str(new);
        copied = range.end;
    }
    (copied > 0).then(|| out + &text[copied..])
}
