//! Walks through JSON text as it streams in. It finds where values end, and leaves their inside to others.

use std::io::BufRead;

use super::{Result, check_size, cut_short, invalid};

const BYTE_ORDER_MARK: [u8; 3] = [0xef, 0xbb, 0xbf];
/// What Python's `json` writes for numbers that JSON does not have.
const NON_FINITE: [&[u8]; 2] = [b"NaN", b"Infinity"];

pub struct Scanner<'a> {
    input: &'a mut dyn BufRead,
    pub line: u64,
    /// In JSON Lines a line break ends a document, so that one that was cut short does not swallow the next.
    pub one_per_line: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(input: &'a mut dyn BufRead) -> Self {
        Self { input, line: 1, one_per_line: false }
    }

    /// The first byte of the next document, if there is one.
    pub fn next_document(&mut self) -> Result<Option<u8>> {
        self.skip(|byte| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(&byte))
    }

    /// After damage, moves on to a line that begins an object.
    pub fn recover(&mut self) -> Result<()> {
        while self.input.skip_until(b'\n')? > 0 {
            self.line += 1;
            if self.input.fill_buf()?.first() == Some(&b'{') {
                break;
            }
        }
        Ok(())
    }

    /// Visits the items of the list that comes next. `null` has none.
    pub fn items(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.enclosed(*b"[]", item)
    }

    /// Visits the members of the object that comes next, each with its key, still quoted.
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, &[u8]) -> Result<()>) -> Result<()> {
        let mut key = Vec::new();
        self.enclosed(*b"{}", |this| {
            key.clear();
            this.value(&mut key)?;
            this.expect(b':')?;
            member(this, key.trim_ascii())
        })
    }

    fn enclosed(&mut self, [open, close]: [u8; 2], mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.peek()? == b'n' {
            return self.value(&mut Vec::new());
        }
        self.expect(open)?;
        while self.peek()? != close {
            item(self)?;
            if self.peek()? != close {
                self.expect(b',')?;
            }
        }
        self.expect(close)
    }

    /// Appends the text of the next value, which must be inside a list or an object.
    pub fn value(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if let found @ (b',' | b':' | b'}' | b']') = self.peek()? {
            return invalid(format!("expected a value before '{}'", char::from(found)));
        }
        let (mut depth, mut in_string, mut escaped, mut capitals) = (0_usize, false, false, Vec::new());
        loop {
            let buffer = self.input.fill_buf()?;
            let stop = buffer.iter().enumerate().position(|(at, &byte)| {
                match byte {
                    b'\n' if in_string || self.one_per_line => return true,
                    _ if escaped => escaped = false,
                    b'"' => in_string = !in_string,
                    _ if in_string => escaped = byte == b'\\',
                    b',' | b':' | b'}' | b']' if depth == 0 => return true,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth -= 1,
                    b'\n' => self.line += 1,
                    b'N' | b'I' => capitals.push(out.len() + at),
                    _ => {}
                }
                false
            });
            let is_cut = buffer.is_empty() || stop.is_some_and(|at| buffer[at] == b'\n');
            let used = stop.unwrap_or(buffer.len());
            out.extend_from_slice(&buffer[..used]);
            self.input.consume(used);
            check_size(out.len())?;
            if is_cut {
                return cut_short();
            }
            if stop.is_some() {
                quote_non_finite(out, &capitals);
                return Ok(());
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        match self.peek()? {
            found if found == wanted => self.input.consume(1),
            found => return invalid(format!("expected '{}' before '{}'", char::from(wanted), found.escape_ascii())),
        }
        Ok(())
    }

    fn peek(&mut self) -> Result<u8> {
        let stops_at_line = self.one_per_line;
        match self.skip(|byte| byte.is_ascii_whitespace() && !(stops_at_line && byte == b'\n'))? {
            None | Some(b'\n') => cut_short(),
            Some(byte) => Ok(byte),
        }
    }

    fn skip(&mut self, is_skipped: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            match self.input.fill_buf()?.first().copied() {
                Some(byte) if is_skipped(byte) => self.line += u64::from(byte == b'\n'),
                next => return Ok(next),
            }
            self.input.consume(1);
        }
    }
}

/// `capitals` are where such words may begin: outside strings.
fn quote_non_finite(text: &mut Vec<u8>, capitals: &[usize]) {
    let Some(first) = capitals.first() else { return };
    let offset = first.saturating_sub(1);
    let tail = text.split_off(offset);
    let mut copied = 0;
    for at in capitals.iter().map(|at| at - offset) {
        if let Some(word) = NON_FINITE.iter().find(|word| at >= copied && tail[at..].starts_with(word)) {
            let start = at - usize::from(tail[copied..at].ends_with(b"-"));
            text.extend([&tail[copied..start], b"\"", &tail[start..at + word.len()], b"\""].concat());
            copied = at + word.len();
        }
    }
    text.extend(&tail[copied..]);
}
