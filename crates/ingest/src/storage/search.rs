//! A run's bodies as text to search.

use std::borrow::Cow;

use foldhash::HashMap;
use hopscope_model::{Hints, SpanId};

use super::archive::{Archive, ArchiveError};
use super::cut::{Step, steps};
use crate::json::unescape;

/// Characters of a snippet on either side of the phrase.
const CONTEXT: usize = 60;
/// This many base64 characters in a row are data and not a word.
const DATA_RUN: usize = 128;

/// Where a phrase was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub span_id: SpanId,
    pub snippet: String,
}

impl Archive<'_> {
    /// Each distinct piece of the bodies once, with JSON's escapes undone and inline base64 left out.
    pub fn text(&mut self) -> Result<String, ArchiveError> {
        let mut text = String::new();
        self.each_piece(|_, piece| {
            push_readable(&mut text, piece);
            text.push('\n');
        })?;
        Ok(text)
    }

    /// The earliest span whose bodies hold the phrase, whatever its case and the white space between its words.
    pub fn find(&mut self, phrase: &str) -> Result<Option<Hit>, ArchiveError> {
        let needle = fold(&fully_unescaped(phrase));
        let needle = needle.trim();
        let (mut snippets, mut text) = (HashMap::default(), String::new());
        self.each_piece(|hash, piece| {
            text.clear();
            push_readable(&mut text, piece);
            if let Some(at) = fold(&text).find(needle).filter(|_| !needle.is_empty()) {
                snippets.insert(hash, snippet(&text, at, needle.len()));
            }
        })?;
        if snippets.is_empty() {
            return Ok(None);
        }

        let with_bodies = self.records.iter().filter(|record| record.flags.has_bodies);
        let mut candidates: Vec<_> = with_bodies
            .filter_map(|record| {
                let span = record.span.as_ref()?;
                let shown = span.parent.filter(|_| span.hints.contains(Hints::LOG)).unwrap_or(span.id);
                Some((span.start, shown, record.part, record.place))
            })
            .collect();
        candidates.sort_unstable();
        for (_, span_id, part, place) in candidates {
            let bodies = self.bodies(part)?;
            let Some(recipe) = bodies.as_ref().and_then(|bodies| bodies.recipes.get(place)) else { continue };
            let found = steps(recipe, &self.hashes[part])
                .find_map(|step| if let Step::Piece(hash) = step { snippets.remove(&hash) } else { None });
            if let Some(snippet) = found {
                return Ok(Some(Hit { span_id, snippet }));
            }
        }
        Ok(None)
    }
}

/// JSON is often quoted in JSON, as a tool's arguments are in a message.
fn fully_unescaped(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..4 {
        match unescape(&text) {
            Cow::Owned(shorter) if shorter.len() < text.len() => text = Cow::Owned(shorter),
            _ => break,
        }
    }
    text
}

fn push_readable(out: &mut String, piece: &[u8]) {
    let Ok(text) = simdutf8::basic::from_utf8(piece) else { return };
    let text = fully_unescaped(text);
    let bytes = text.as_bytes();
    let is_data = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'-' | b'_');
    // A run that is long enough covers one of these probes, so most bytes are never looked at.
    let (mut done, mut probe) = (0, 0);
    while probe < bytes.len() {
        let start = probe - bytes[done..probe].iter().rev().take_while(is_data).count();
        let end = probe + bytes[probe..].iter().take_while(is_data).count();
        if end - start >= DATA_RUN {
            out.push_str(&text[done..start]);
            done = end;
        }
        probe = end + DATA_RUN;
    }
    out.push_str(&text[done..]);
}

/// Each character as it is compared, with where it came from: in lower case, and a run of white space as one space.
fn folded(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut after_space = false;
    text.char_indices().filter_map(move |(at, character)| {
        let repeated = std::mem::replace(&mut after_space, character.is_whitespace()) && after_space;
        let lower = match character {
            _ if after_space => ' ',
            _ if character.is_ascii() => character.to_ascii_lowercase(),
            'ς' => 'σ',
            _ => character.to_lowercase().next().unwrap_or(character),
        };
        (!repeated).then_some((at, lower))
    })
}

fn fold(text: &str) -> String {
    folded(text).map(|(_, character)| character).collect()
}

/// The text around a match, which is given by its place in the folded text.
fn snippet(text: &str, at: usize, length: usize) -> String {
    let original = |target: usize| {
        let mut passed = 0;
        let found = folded(text).find(|(_, character)| {
            passed += character.len_utf8();
            passed > target
        });
        found.map_or(text.len(), |(at, _)| at)
    };
    let (start, end) = (original(at), original(at + length));
    let from = text[..start].char_indices().nth_back(CONTEXT - 1).map_or(0, |(at, _)| at);
    let to = text[end..].char_indices().nth(CONTEXT).map_or(text.len(), |(at, _)| end + at);
    let words = text[from..to].split_whitespace().collect::<Vec<_>>().join(" ");
    let ellipsis = |cut: bool| if cut { "…" } else { "" };
    format!("{}{words}{}", ellipsis(from > 0), ellipsis(to < text.len()))
}
