//! OTLP JSON to protobuf, in one pass. It takes what generic protobuf printers and Python's `json` write too.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::schema::{ANY_VALUE, LOG_RECORD, MAX_DEPTH, Member, SPAN, STRING_VALUE, Schema, Shape};
use super::wire::{Wire, put, wrap};
use super::{DecodeError, Signal};
use crate::json::{Json, string_end, value_end};

/// No field has the tag zero, so a span that holds this byte is rejected, and the others are kept.
const POISON: u8 = 0;

pub fn transcode(body: &[u8], signal: Signal) -> Result<Vec<u8>, DecodeError> {
    let text = simdutf8::basic::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Cow::Borrowed);
    let text = text.trim_start_matches('\u{feff}');
    let mut transcoder = Transcoder { text, at: 0, out: Vec::with_capacity(text.len()), in_record: false };
    if transcoder.peek().is_some() {
        transcoder.message(signal.request(), 0)?;
    }
    if transcoder.peek().is_some() {
        return Err(transcoder.expected("the end"));
    }
    let list = signal.request().0[0].name;
    let keys = || Json::new(text).members().map(|(key, _)| key);
    if transcoder.out.is_empty() && keys().next().is_some() && !keys().any(|key| is_spelling(key, list)) {
        return Err(DecodeError::NotOtlp(list));
    }
    Ok(transcoder.out)
}

struct Transcoder<'a> {
    text: &'a str,
    at: usize,
    out: Vec<u8>,
    in_record: bool,
}

impl<'a> Transcoder<'a> {
    fn message(&mut self, schema: &Schema, depth: usize) -> Result<(), DecodeError> {
        match self.peek() {
            // The margin covers the envelope, and leaves it to the reader to reject the span for its depth.
            _ if depth > MAX_DEPTH + 8 => return self.skip().map(drop),
            Some(b'{') => {}
            Some(b'n') => return self.skip().map(drop),
            _ if schema == &ANY_VALUE => return self.scalar(&ANY_VALUE.0[0], schema),
            _ => return self.misshapen("an object"),
        }
        self.each(b'}', |this| {
            if this.peek() != Some(b'"') {
                return Err(this.expected("a key"));
            }
            let key = this.skip()?.raw().trim_matches('"');
            if !this.eat(b':') {
                return Err(this.expected("a colon"));
            }
            let exact = schema.0.iter().find(|member| member.name == key);
            match exact.or_else(|| schema.0.iter().find(|member| is_spelling(key, member.name))) {
                Some(member) if this.peek() != Some(b'n') => this.member(member, schema, depth),
                _ => this.skip().map(drop),
            }
        })
    }

    fn member(&mut self, member: &Member, schema: &Schema, depth: usize) -> Result<(), DecodeError> {
        match member.shape {
            Shape::List(_) | Shape::Texts if self.peek() != Some(b'[') => self.misshapen("a list"),
            Shape::List(inner) => self.each(b']', |this| this.nested(member.number, inner, depth)),
            Shape::Texts => self.each(b']', |this| this.scalar(member, schema)),
            Shape::Message(inner) => self.nested(member.number, inner, depth),
            _ => self.scalar(member, schema),
        }
    }

    fn nested(&mut self, number: u64, schema: &Schema, depth: usize) -> Result<(), DecodeError> {
        let (start, was_in_record) = (self.out.len(), self.in_record);
        self.in_record |= schema == &SPAN || schema == &LOG_RECORD;
        self.message(schema, depth + 1)?;
        self.in_record = was_in_record;
        wrap(&mut self.out, start, number);
        Ok(())
    }

    fn scalar(&mut self, member: &Member, schema: &Schema) -> Result<(), DecodeError> {
        let text = self.skip()?.text();
        let bytes;
        let value = match member.shape {
            Shape::Id => {
                bytes = hex(&text).or_else(|| base64(&text)).unwrap_or_else(|| vec![0xff]);
                Some(Wire::Bytes(&bytes))
            }
            Shape::Bytes => match base64(&text) {
                Some(decoded) => {
                    bytes = decoded;
                    Some(Wire::Bytes(&bytes))
                }
                None => None,
            },
            Shape::Bool => text.parse::<bool>().ok().map(|flag| Wire::Varint(flag.into())),
            Shape::Int => integer::<i64>(&text).map(|int| Wire::Varint(int as u64)),
            Shape::Enum(names) => integer(&text).or_else(|| enum_value(&text, names)).map(Wire::Varint),
            Shape::Double => text.parse::<f64>().ok().map(|double| Wire::Fixed64(double.to_bits())),
            Shape::Fixed64 => integer(&text).map(Wire::Fixed64),
            Shape::Fixed32 => integer(&text).map(Wire::Fixed32),
            _ => Some(Wire::Bytes(text.as_bytes())),
        };
        match value {
            Some(value) => put(&mut self.out, member.number, value),
            // An attribute that does not fit its type, such as an integer beyond 64 bits, is kept as text.
            None if schema == &ANY_VALUE => put(&mut self.out, STRING_VALUE, Wire::Bytes(text.as_bytes())),
            None => {}
        }
        Ok(())
    }

    /// Reads the items of the list or object that opens here.
    fn each(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        self.at += 1;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(b',') && self.peek() != Some(close) {
                return Err(self.expected("a comma or a closing bracket"));
            }
        }
        Ok(())
    }

    fn misshapen(&mut self, expected: &'static str) -> Result<(), DecodeError> {
        if !self.in_record {
            return Err(self.expected(expected));
        }
        self.out.push(POISON);
        self.skip().map(drop)
    }

    fn skip(&mut self) -> Result<Json<'a>, DecodeError> {
        let end = match self.peek() {
            Some(b'"') => string_end(self.text.as_bytes(), self.at),
            _ => value_end(self.text.as_bytes(), self.at),
        };
        let end = end.filter(|&end| end > self.at).ok_or_else(|| self.expected("a complete value"))?;
        let start = std::mem::replace(&mut self.at, end);
        Ok(Json::new(&self.text[start..end]))
    }

    fn peek(&mut self) -> Option<u8> {
        let rest = self.text.as_bytes()[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        rest.first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, expected: &'static str) -> DecodeError {
        DecodeError::Json { expected, offset: self.at }
    }
}

fn is_spelling(key: &str, name: &str) -> bool {
    let letters = key.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters.eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}

/// Digits never pass through a double, but `1.7e18` and `3.0` are integers too.
fn integer<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let whole = || text.parse::<f64>().ok().filter(|double| double.fract() == 0.0).map(|double| double as i128);
    text.parse().ok().or_else(whole)?.try_into().ok()
}

fn enum_value(text: &str, names: &[&str]) -> Option<u64> {
    let ending = text.rsplit('_').next()?;
    names.iter().position(|name| name.eq_ignore_ascii_case(ending)).map(|value| value as u64)
}

fn hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

/// Protobuf's JSON allows either alphabet, with or without padding.
fn base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=').replace('-', "+").replace('_', "/")).ok()
}
