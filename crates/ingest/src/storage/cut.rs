//! Cuts an encoded record into a skeleton, pieces, and the recipe that joins them again byte for byte.
//!
//! The skeleton is a valid span without its bodies. A piece is text from a body, named by its hash, so that a
//! history that is resent with every call is kept once. Any cut is correct; a good one finds more repeats.

use std::ops::Range;

use hopscope_model::stable_hash;
use memchr::memchr;

use crate::dialect::Reading;
use crate::json::{opens_structure, string_end};
use crate::otlp::schema::Slot;
use crate::otlp::wire::{Wire, entries, put, range_in};
use crate::otlp::{Damage, Signal};

/// A recipe's steps, as protobuf fields.
const FROM_SKELETON: u64 = 1;
const LITERAL: u64 = 2;
/// Its hash, for a piece that an earlier part holds.
const PIECE_HASH: u64 = 3;
/// Its place among those of the recipe's own part.
const PIECE_PLACE: u64 = 4;

/// A JSON string of this length is a piece of its own, and so the same piece wherever it is quoted.
const LONG_STRING: usize = 96;
/// The JSON between long strings is cut at the first string after this many bytes.
const LONG_STRETCH: usize = 512;

/// The cuts of many records, one after another.
#[derive(Default)]
pub struct Cuts {
    pub skeletons: Vec<u8>,
    /// Without the steps that name pieces, which depend on the part.
    pub recipes: Vec<u8>,
    pub pieces: Vec<Piece>,
}

pub struct Piece {
    pub hash: u64,
    /// Within its record.
    pub range: Range<usize>,
    /// Where in `recipes` its step belongs.
    pub step: usize,
}

impl Piece {
    /// `place` is `None` if an earlier part holds it.
    pub fn put_step(&self, recipe: &mut Vec<u8>, place: Option<u64>) {
        match place {
            Some(place) => put(recipe, PIECE_PLACE, Wire::Varint(place)),
            None => put(recipe, PIECE_HASH, Wire::Fixed64(self.hash)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub skeleton: usize,
    pub recipe: usize,
    pub piece: usize,
}

impl Cuts {
    pub fn mark(&self) -> Mark {
        Mark { skeleton: self.skeletons.len(), recipe: self.recipes.len(), piece: self.pieces.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.skeletons.truncate(mark.skeleton);
        self.recipes.truncate(mark.recipe);
        self.pieces.truncate(mark.piece);
    }

    pub fn add(&mut self, raw: &[u8], reading: &Reading) -> Result<(), Damage> {
        let whole = [raw];
        let bodies = if reading.signal == Signal::Logs { &whole[..] } else { &reading.bodies };
        let mut done = 0;
        for body in bodies {
            let Range { start, end } = range_in(raw, body);
            if start > done {
                self.skeletons.extend_from_slice(&raw[done..start]);
                put(&mut self.recipes, FROM_SKELETON, Wire::Varint((start - done) as u64));
            }
            done = start;
            reading.signal.record().leaves(body, 0, &mut |member, content| {
                if member.slot == Slot::Content && !content.is_empty() {
                    let range = range_in(raw, content);
                    self.literal(&raw[done..range.start]);
                    split(content, |piece| self.piece(raw, piece));
                    done = range.end;
                }
                Ok(())
            })?;
            self.literal(&raw[done..end]);
            done = end;
        }
        self.skeletons.extend_from_slice(&raw[done..]);
        Ok(())
    }

    fn literal(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            put(&mut self.recipes, LITERAL, Wire::Bytes(bytes));
        }
    }

    fn piece(&mut self, raw: &[u8], piece: &[u8]) {
        self.pieces.push(Piece { hash: stable_hash(piece), range: range_in(raw, piece), step: self.recipes.len() });
    }
}

/// Cuts only at quotes, so that no character, word or credential is split.
fn split(content: &[u8], mut piece: impl FnMut(&[u8])) {
    let is_json = opens_structure(content) || content.starts_with(b"\"") && content.ends_with(b"\"");
    let (mut done, mut at) = (0, 0);
    while is_json
        && let Some(quote) = memchr(b'"', &content[at..]).map(|offset| at + offset)
        && let Some(end) = string_end(content, quote)
    {
        if end - quote >= LONG_STRING {
            piece(&content[done..=quote]);
            piece(&content[quote + 1..end - 1]);
            done = end - 1;
        } else if quote - done >= LONG_STRETCH && content[..quote].trim_ascii_end().last() != Some(&b':') {
            piece(&content[done..quote]);
            done = quote;
        }
        at = end;
    }
    piece(&content[done..]);
}

pub enum Step<'a> {
    FromSkeleton(usize),
    Literal(&'a [u8]),
    Piece(u64),
}

/// `hashes` are those of the part's pieces. What is left of the skeleton follows the last step.
pub fn steps<'a>(recipe: &'a [u8], hashes: &[u64]) -> impl Iterator<Item = Step<'a>> {
    entries(recipe).flatten().filter_map(|entry| match (entry.number, entry.value) {
        (FROM_SKELETON, Wire::Varint(length)) => Some(Step::FromSkeleton(length as usize)),
        (LITERAL, Wire::Bytes(bytes)) => Some(Step::Literal(bytes)),
        (PIECE_HASH, Wire::Fixed64(hash)) => Some(Step::Piece(hash)),
        (PIECE_PLACE, Wire::Varint(place)) => Some(Step::Piece(*hashes.get(place as usize)?)),
        _ => None,
    })
}
