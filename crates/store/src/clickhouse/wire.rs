//! Values as ClickHouse takes them: in its RowBinary format, and as literals in SQL.

use std::fmt::{Display, Write};
use std::io::{self, BufRead, Read};

use hopscope_model::{Timestamp, TraceId};

pub(super) trait Put {
    fn put(&self, out: &mut Vec<u8>);
}

pub(super) trait Get: Sized {
    fn get(input: &mut impl BufRead) -> io::Result<Self>;
}

/// A `String` of any bytes.
pub(super) struct Blob<B = Vec<u8>>(pub B);

pub(super) fn encode_rows(rows: impl IntoIterator<Item = impl Put>) -> Vec<u8> {
    let mut out = Vec::new();
    rows.into_iter().for_each(|row| row.put(&mut out));
    out
}

pub(super) fn put_array(out: &mut Vec<u8>, items: impl ExactSizeIterator<Item = impl Put>) {
    put_length(out, items.len());
    items.for_each(|item| item.put(out));
}

fn put_length(out: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

fn get_length(input: &mut impl BufRead) -> io::Result<u64> {
    let mut length = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = u8::get(input)?;
        length |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Ok(length)
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Put for $number {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }

        impl Get for $number {
            fn get(input: &mut impl BufRead) -> io::Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                input.read_exact(&mut bytes).map(|()| Self::from_le_bytes(bytes))
            }
        }
    )*};
}

numbers!(u8, u16, i32, u64, i64, u128, i128, f64);

macro_rules! tuples {
    ($(($($at:tt $type:ident),*))*) => {$(
        impl<$($type: Put),*> Put for ($($type,)*) {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$at.put(out);)*
            }
        }

        impl<$($type: Get),*> Get for ($($type,)*) {
            fn get(input: &mut impl BufRead) -> io::Result<Self> {
                Ok(($($type::get(input)?,)*))
            }
        }
    )*};
}

tuples! {
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
    (0 A, 1 B, 2 C, 3 D, 4 E)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
}

impl<T: Put + ?Sized> Put for &T {
    fn put(&self, out: &mut Vec<u8>) {
        (**self).put(out);
    }
}

impl Put for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl Get for bool {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        Ok(u8::get(input)? != 0)
    }
}

impl Put for Timestamp {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }
}

impl Get for Timestamp {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        i64::get(input).map(Self)
    }
}

impl Put for TraceId {
    fn put(&self, out: &mut Vec<u8>) {
        self.get().put(out);
    }
}

impl Get for TraceId {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        Self::new(u128::get(input)?).ok_or_else(|| io::Error::other("a trace id is zero"))
    }
}

impl<B: AsRef<[u8]>> Put for Blob<B> {
    fn put(&self, out: &mut Vec<u8>) {
        put_length(out, self.0.as_ref().len());
        out.extend_from_slice(self.0.as_ref());
    }
}

impl Get for Blob {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        let length = get_length(input)?;
        let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
        let is_whole = input.take(length).read_to_end(&mut bytes)? as u64 == length;
        if is_whole { Ok(Self(bytes)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Put for str {
    fn put(&self, out: &mut Vec<u8>) {
        Blob(self).put(out);
    }
}

impl Put for String {
    fn put(&self, out: &mut Vec<u8>) {
        Blob(self).put(out);
    }
}

impl Get for String {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        Self::from_utf8(Blob::get(input)?.0).map_err(io::Error::other)
    }
}

impl<T: Put> Put for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_none().put(out);
        self.iter().for_each(|value| value.put(out));
    }
}

impl<T: Get> Get for Option<T> {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        if bool::get(input)? { Ok(None) } else { T::get(input).map(Some) }
    }
}

impl<T: Put> Put for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_array(out, self.iter());
    }
}

impl<T: Get> Get for Vec<T> {
    fn get(input: &mut impl BufRead) -> io::Result<Self> {
        (0..get_length(input)?).map(|_| T::get(input)).collect()
    }
}

/// A string literal. Every byte that could mean something to a parser is escaped.
pub(super) fn text(value: impl AsRef<[u8]>) -> String {
    let mut literal = String::from("'");
    for &byte in value.as_ref() {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b' ' | b'_' | b'-' => literal.push(byte.into()),
            _ => _ = write!(literal, "\\x{byte:02x}"),
        }
    }
    literal + "'"
}

/// An id is a `UInt128`, whose literal would be read as a float without its quotes.
pub(super) fn id(run: TraceId) -> String {
    format!("'{}'", run.get())
}

/// The condition that `column` is one of `literals`.
pub(super) fn among(column: &str, literals: impl IntoIterator<Item = impl Display>) -> String {
    match joined(literals) {
        list if list.is_empty() => "false".into(),
        list => format!("{column} IN ({list})"),
    }
}

pub(super) fn of_runs<'a>(runs: impl IntoIterator<Item = &'a TraceId>) -> String {
    among("trace_id", runs.into_iter().copied().map(id))
}

pub(super) fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut list = String::new();
    for item in items {
        _ = write!(list, "{}{item}", if list.is_empty() { "" } else { ", " });
    }
    list
}
