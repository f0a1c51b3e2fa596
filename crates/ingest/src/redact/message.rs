//! Rewrites an encoded message with every string in it redacted, and valid UTF-8.

use std::borrow::Cow;

use super::{MARK, Redactor, rules};
use crate::otlp::schema::{ANY_VALUE, KEY, KEY_VALUE, MAX_DEPTH, STRING_VALUE, Schema, Shape, VALUE, utf8};
use crate::otlp::wire::{Wire, entries, put, repeated, wrap};
use crate::otlp::{Damage, Value};

impl Redactor {
    /// The clean message, and whether anything was redacted.
    pub fn message(&self, message: &[u8], schema: &Schema) -> Result<(Vec<u8>, bool), Damage> {
        let mut rewrite = Rewrite { redactor: self, out: Vec::with_capacity(message.len()), redacted: false };
        rewrite.message(message, schema, 0)?;
        Ok((rewrite.out, rewrite.redacted))
    }
}

struct Rewrite<'a> {
    redactor: &'a Redactor,
    out: Vec<u8>,
    redacted: bool,
}

impl Rewrite<'_> {
    fn message(&mut self, message: &[u8], schema: &Schema, depth: usize) -> Result<(), Damage> {
        if depth > MAX_DEPTH {
            return Err(Damage::TooDeep);
        }
        let hide_value = schema == &KEY_VALUE && self.hides_value(message);
        for entry in entries(message) {
            let entry = entry?;
            let shape = schema.member(entry.number, entry.value)?.map_or(Shape::Bytes, |member| member.shape);
            match (shape, entry.value) {
                (Shape::Message(inner) | Shape::List(inner), Wire::Bytes(bytes)) => {
                    let start = self.out.len();
                    if hide_value {
                        self.mark();
                    } else {
                        self.message(bytes, inner, depth + 1)?;
                    }
                    wrap(&mut self.out, start, entry.number);
                }
                (Shape::Text | Shape::Texts, Wire::Bytes(bytes)) => {
                    self.text(
                        entry.number,
                        &utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed),
                    );
                }
                (Shape::Bytes, Wire::Bytes(bytes)) => match utf8(bytes) {
                    Ok(text) => self.text(entry.number, text),
                    Err(_) => self.out.extend_from_slice(entry.raw),
                },
                (Shape::Int, Wire::Varint(int)) if schema == &ANY_VALUE && self.is_card_number(int) => self.mark(),
                _ => self.out.extend_from_slice(entry.raw),
            }
        }
        Ok(())
    }

    fn text(&mut self, number: u64, text: &str) {
        let clean = self.redactor.text(text);
        self.redacted |= matches!(clean, Cow::Owned(_));
        put(&mut self.out, number, Wire::Bytes(clean.as_bytes()));
    }

    fn mark(&mut self) {
        self.redacted = true;
        put(&mut self.out, STRING_VALUE, Wire::Bytes(MARK.as_bytes()));
    }

    /// Smaller integers are left alone whatever the patterns, since they are token counts and the like.
    fn is_card_number(&self, int: u64) -> bool {
        int >= 10_u64.pow(12) && matches!(self.redactor.text(&int.to_string()), Cow::Owned(_))
    }

    fn hides_value(&self, pair: &[u8]) -> bool {
        let key = String::from_utf8_lossy(repeated(pair, KEY).last().unwrap_or_default());
        self.redactor.is_listed(&key)
            || rules::secret_name(&key).is_some_and(|name| {
                let is_secret =
                    |value: Value| matches!(value, Value::Text(text) if rules::is_secret_value(name, &text));
                // A header's values come as a list.
                repeated(pair, VALUE)
                    .flat_map(Value::parse)
                    .any(|value| value.items().any(is_secret) || is_secret(value))
            })
    }
}
