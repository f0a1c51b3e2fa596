//! The words that a search index holds, and those to look for.
//!
//! A word is a lower-cased stretch of letters and digits. In a script without spaces, each
//! character starts a word of two characters, or of one at the end of the stretch.

use foldhash::HashSet;

/// Longer words are cut, in the index and in queries alike.
const MAX_WORD_BYTES: usize = 32;
/// More words than this narrow a search no further.
const MAX_WANTED: usize = 32;

/// Reuses its memory from one text to the next.
#[derive(Default)]
pub(crate) struct Tokeniser {
    seen: HashSet<u64>,
    words: String,
}

impl Tokeniser {
    /// Each word once, followed by a space.
    pub fn distinct_words(&mut self, text: &str) -> &str {
        self.seen.clear();
        self.words.clear();
        each_word(text, |word, _| {
            if self.seen.insert(xxhash_rust::xxh3::xxh3_64(word.as_bytes())) {
                self.words.push_str(word);
                self.words.push(' ');
            }
        });
        &self.words
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub word: String,
    /// The text may go on where the phrase stops.
    pub prefix: bool,
}

/// Words that a text must have if `phrase` is in it. Empty if the index cannot help.
///
/// A phrase of three or more words is also found where it begins in the middle of one.
pub(crate) fn wanted_words(phrase: &str) -> Vec<Wanted> {
    let mut wanted = Vec::new();
    each_word(phrase, |word, prefix| wanted.push(Wanted { word: word.into(), prefix }));
    if wanted.len() > 2 && phrase.starts_with(|first| class(first) == Class::Letter) {
        wanted.remove(0);
    }
    // A last single character adds nothing to the pair that ends with it.
    if let [.., pair, last] = &wanted[..]
        && last.word.chars().all(|only| class(only) == Class::Unspaced && pair.word.chars().nth(1) == Some(only))
        && last.word.chars().count() == 1
    {
        wanted.pop();
    }
    wanted.truncate(MAX_WANTED);
    wanted
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Separator,
    Letter,
    Unspaced,
}

fn class(character: char) -> Class {
    match u32::from(character) {
        _ if !character.is_alphanumeric() => Class::Separator,
        // Thai, Lao and Tibetan; Myanmar; Khmer; kana, Han and Yi; Hangul, whose particles join their words.
        0x0E00..=0x109F | 0x1780..=0x17FF | 0x2E80..=0xA4CF | 0xAC00..=0xD7AF => Class::Unspaced,
        0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x3FFFF => Class::Unspaced,
        _ => Class::Letter,
    }
}

/// Gives each word, and whether more text could have made it longer.
fn each_word(text: &str, mut visit: impl FnMut(&str, bool)) {
    // Lower-casing first makes words agree with a comparison of lower-cased texts. A sigma's
    // lower case depends on what follows it, which a phrase cannot know.
    let mut text = text.to_lowercase();
    if text.contains('ς') {
        text = text.replace('ς', "σ");
    }
    let bytes = text.as_bytes();
    let class_at = |at: usize| text[at..].chars().next().map_or((Class::Separator, 0), |c| (class(c), c.len_utf8()));
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        let (first, width) = match byte {
            b'a'..=b'z' | b'0'..=b'9' => (Class::Letter, 1),
            ..0x80 => (Class::Separator, 1),
            _ => class_at(at),
        };
        at += width;
        match first {
            Class::Separator => {}
            Class::Unspaced => match class_at(at) {
                (Class::Unspaced, width) => visit(&text[start..at + width], false),
                _ => visit(&text[start..at], at == bytes.len()),
            },
            Class::Letter => {
                loop {
                    at += bytes[at..].iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9')).count();
                    match bytes.get(at).filter(|byte| !byte.is_ascii()).map(|_| class_at(at)) {
                        Some((Class::Letter, width)) => at += width,
                        _ => break,
                    }
                }
                let end =
                    if at - start > MAX_WORD_BYTES { text.floor_char_boundary(start + MAX_WORD_BYTES) } else { at };
                visit(&text[start..end], at == bytes.len());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        Tokeniser::default().distinct_words(text).into()
    }

    #[test]
    fn words_are_lower_case_and_distinct() {
        assert_eq!(words("The Élan, the élan_2! 热泵效率x"), "the élan 2 热泵 泵效 效率 率 x ");
    }

    #[test]
    fn no_phrase_that_starts_at_a_word_is_lost() {
        let text = format!("Heat-pump 热泵效率。好 ΟΔΟΣΑ İstanbul naïve {} COP3.5好", "é7".repeat(20));
        let indexed = words(&text);
        let bounds: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        let inside_word = |at: usize| {
            [text[..at].chars().last(), text[at..].chars().next()].iter().all(|c| c.map(class) == Some(Class::Letter))
        };
        for &start in bounds.iter().filter(|at| !inside_word(**at)) {
            for &end in bounds.iter().filter(|end| **end > start) {
                for Wanted { word, prefix } in wanted_words(&text[start..end]) {
                    let found = indexed.split(' ').any(|have| have == word || (prefix && have.starts_with(&word)));
                    assert!(found, "{word:?} of {:?}", &text[start..end]);
                }
            }
        }
    }
}
