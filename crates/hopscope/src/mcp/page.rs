//! An answer as lines of text that stay within an agent's means.

use crate::wording::{count, printable};

/// A few thousand tokens, in any script.
pub const PAGE_BYTES: usize = 12_000;
const NAME_BYTES: usize = 48;
const SENTENCE_BYTES: usize = 240;

#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Recorded text cannot break a line, and so cannot pose as another.
    pub fn line(&mut self, line: &str) {
        self.0 += &printable(line);
        self.0.push('\n');
    }

    /// A title and as many lines as fit in `bytes`, with a count of the others. Nothing if there are no lines.
    pub fn section(&mut self, title: &str, bytes: usize, mut lines: impl ExactSizeIterator<Item = String>) {
        if lines.len() == 0 {
            return;
        }
        self.0 += &format!("\n{title}\n");
        let end = self.0.len() + bytes.min(self.room());
        while let Some(line) = lines.next() {
            if self.0.len() + line.len() > end {
                return self.line(&format!("… and {} more", count(lines.len() as u64 + 1)));
            }
            self.line(&line);
        }
    }

    pub fn room(&self) -> usize {
        PAGE_BYTES.saturating_sub(self.0.len())
    }

    pub fn finish(self) -> String {
        self.0.trim().to_owned()
    }
}

pub fn name(text: &str) -> String {
    clipped(text, NAME_BYTES)
}

pub fn sentence(text: &str) -> String {
    clipped(text, SENTENCE_BYTES)
}

pub fn clipped(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}
