//! The words that a search index holds, and those to look for.
//!
//! A word is a lower-cased stretch of letters and digits. In a script without spaces, each
//! character starts a word of two characters, or of one at the end of the stretch.

use std::ops::Range;

use foldhash::HashSet;

/// Longer words are cut, in the index and in queries alike.
const MAX_WORD_BYTES: usize = 32;
/// More words than this narrow a search no further.
const MAX_WANTED: usize = 32;
/// So many bits of a short word's hash pick its place among the recent ones.
const RECENT_BITS: u32 = 13;
const BLOCK_BYTES: usize = 2048;

/// Each word of a text followed by a space, and seldom more than once.
pub struct Words(pub(crate) String);

impl Words {
    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

/// Reuses its memory from one text to the next.
#[derive(Default)]
pub struct Tokeniser {
    /// Short ASCII words, padded with zeros. One may push another out.
    recent: Vec<u128>,
    /// The hashes of all other words.
    seen: HashSet<u64>,
    words: Vec<u8>,
}

impl Tokeniser {
    pub fn words(&mut self, text: &str) -> Words {
        self.recent.clear();
        self.recent.resize(1 << RECENT_BITS, 0);
        self.seen.clear();
        self.words.clear();
        let text = lower_case(text);
        each_stretch(&text, |stretch| match short_ascii(text.as_bytes(), &stretch) {
            Some(word) => self.add_short(word, stretch.len()),
            None => each_word(&text[stretch], |word, _| self.add(word)),
        });
        Words(simdutf8::basic::from_utf8(&self.words).unwrap_or_default().into())
    }

    /// Without a branch, since nothing predicts whether a word is new.
    fn add_short(&mut self, word: u128, length: usize) {
        let hash = (word as u64 ^ (word >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let is_new = std::mem::replace(&mut self.recent[(hash >> (u64::BITS - RECENT_BITS)) as usize], word) != word;
        let before = self.words.len();
        self.words.extend_from_slice(&(word | u128::from(b' ') << (8 * length)).to_le_bytes());
        self.words.truncate(before + usize::from(is_new) * (length + 1));
    }

    fn add(&mut self, word: &str) {
        if self.seen.insert(hopscope_model::stable_hash(word)) {
            self.words.extend_from_slice(word.as_bytes());
            self.words.push(b' ');
        }
    }
}

fn short_ascii(text: &[u8], stretch: &Range<usize>) -> Option<u128> {
    let window = text[stretch.start..].first_chunk().filter(|_| stretch.len() < size_of::<u128>())?;
    let word = u128::from_le_bytes(*window) & ((1 << (8 * stretch.len())) - 1);
    (word & u128::from_ne_bytes([0x80; _]) == 0).then_some(word)
}

/// Gives what lies between ASCII separators. Edges are noted a block at a time, again without a branch.
fn each_stretch(text: &str, mut visit: impl FnMut(Range<usize>)) {
    let is_inside: [bool; 256] = std::array::from_fn(|byte| byte >= 0x80 || (byte as u8).is_ascii_alphanumeric());
    let (mut edges, mut count, mut inside) = ([0; BLOCK_BYTES + 2], 0, false);
    for (block, bytes) in text.as_bytes().chunks(BLOCK_BYTES).enumerate() {
        for (at, byte) in (block * BLOCK_BYTES..).zip(bytes) {
            edges[count] = at;
            count += usize::from(std::mem::replace(&mut inside, is_inside[usize::from(*byte)]) != inside);
        }
        edges[..count].as_chunks().0.iter().for_each(|&[start, end]| visit(start..end));
        (edges[0], count) = (edges[count.saturating_sub(1)], count % 2);
    }
    if inside {
        visit(edges[0]..text.len());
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
    each_word(&lower_case(phrase), |word, prefix| wanted.push(Wanted { word: word.into(), prefix }));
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

/// Lower-casing first makes words agree with a comparison of lower-cased texts. A sigma's
/// lower case depends on what follows it, which a phrase cannot know.
fn lower_case(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.contains('ς') { lower.replace('ς', "σ") } else { lower }
}

/// Gives each word of a lower-case text, and whether more text could have made it longer.
fn each_word(text: &str, mut visit: impl FnMut(&str, bool)) {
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
        Tokeniser::default().words(text).0
    }

    #[test]
    fn words_are_lower_case_and_not_repeated() {
        assert_eq!(words("The Élan, the élan_2! 热泵效率x"), "the élan 2 热泵 泵效 效率 率 x ");
    }

    #[test]
    fn the_short_cuts_change_no_word() {
        let (mut rng, alphabet) = (fastrand::Rng::with_seed(1), Vec::from_iter("aaabbZ9 _é热。".chars()));
        for length in (0..40).chain([3 * BLOCK_BYTES; 20]) {
            let letters = rng.usize(7..=alphabet.len());
            let text: String = (0..length).map(|_| alphabet[rng.usize(..letters)]).collect();
            let mut plain = HashSet::default();
            each_word(&lower_case(&text), |word, _| _ = plain.insert(word.to_owned()));
            assert_eq!(HashSet::from_iter(words(&text).split_terminator(' ').map(String::from)), plain, "{text}");
        }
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
