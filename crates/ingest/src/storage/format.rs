//! The two blobs of a part. Each holds a list of protobuf fields.

use hopscope_model::{Annotation, Origin, Part, Span, Timestamp, TraceId, stable_hash};

use super::blob::{Content, compress, expand};
use super::spans;
use crate::VERSION;
use crate::otlp::Signal;
use crate::otlp::wire::{Wire, entries, put};

/// The fields of the metadata blob.
pub mod metadata {
    pub const VERSION: u64 = 1;
    /// In postcard. Format 1 has it in place of a template and particulars.
    pub const WHOLE_SPAN: u64 = 2;
    /// In postcard.
    pub const ANNOTATIONS: u64 = 3;
    /// A resource or a scope holds for the records that follow it.
    pub const RESOURCE: u64 = 4;
    pub const SCOPE: u64 = 5;
    pub const FLAGS: u64 = 6;
    /// A record's skeleton, after its flags.
    pub const RECORD: u64 = 7;
    /// One for each piece in this part's bodies, in their order.
    pub const PIECE_HASH: u64 = 8;
    /// In postcard, before the first span that uses it.
    pub const TEMPLATE: u64 = 9;
    /// One for each record, in their order, and before any of them. It begins with the index of its template.
    pub const PARTICULARS: u64 = 10;
}

/// The fields of the bodies blob.
pub mod bodies {
    pub const PIECE: u64 = 1;
    /// One for each record, in their order. It may name pieces of the run's earlier parts.
    pub const RECIPE: u64 = 2;
    /// Stands among the pieces for the next common one.
    pub const COMMON_MARK: u64 = 3;
    /// Alone in a frame, after all else.
    pub const COMMON_PIECE: u64 = 4;
}

/// What is known of a record besides its bytes.
#[derive(Clone, Copy)]
pub struct Flags {
    pub signal: Signal,
    pub redacted: bool,
    pub has_bodies: bool,
}

impl Flags {
    pub fn of(signal: Signal) -> Self {
        Self { signal, redacted: false, has_bodies: false }
    }

    pub fn to_bits(self) -> u64 {
        u64::from(self.signal == Signal::Logs) | u64::from(self.redacted) << 1 | u64::from(self.has_bodies) << 2
    }

    pub fn from_bits(bits: u64) -> Self {
        let signal = if bits & 1 == 0 { Signal::Traces } else { Signal::Logs };
        Self { signal, redacted: bits & 2 != 0, has_bodies: bits & 4 != 0 }
    }
}

/// What a run's parts say, without their bodies.
#[derive(Debug, Default)]
pub struct Contents {
    /// May hold duplicates.
    pub spans: Vec<Span>,
    pub annotations: Vec<Annotation>,
    /// Parts that could not be read, and were skipped.
    pub damaged_parts: usize,
    /// Some part was normalised by older dialects; see [`Archive::repack`](crate::Archive::repack).
    pub outdated: bool,
}

impl Contents {
    pub fn of(parts: &[Part]) -> Self {
        let mut contents = Self::default();
        parts.iter().for_each(|part| _ = contents.add(part));
        contents
    }

    /// Gives the part's spans, or `None` if it is damaged.
    pub fn add(&mut self, part: &Part) -> Option<&[Span]> {
        let before = self.spans.len();
        if self.read(part).is_none() {
            self.spans.truncate(before);
            self.damaged_parts += 1;
            return None;
        }
        Some(&self.spans[before..])
    }

    fn read(&mut self, part: &Part) -> Option<()> {
        let blob = expand(&part.metadata)?;
        // Either comes first.
        match entries(&blob).next()?.ok().map(|entry| (entry.number, entry.value))? {
            (metadata::VERSION, Wire::Varint(version)) => self.outdated |= version < VERSION.into(),
            (metadata::ANNOTATIONS, Wire::Bytes(annotations)) => {
                self.annotations.extend(postcard::from_bytes::<Vec<Annotation>>(annotations).ok()?);
            }
            _ => return None,
        }
        let mut is_whole = true;
        spans::read(&blob, &mut self.spans, |_, is_read| is_whole &= is_read);
        is_whole.then_some(())
    }
}

pub fn annotation_part(trace_id: TraceId, annotations: &[Annotation], received: Timestamp) -> Part {
    let encoded = postcard::to_stdvec(annotations).expect("annotations hold nothing that postcard cannot write");
    let mut blob = Vec::new();
    put(&mut blob, metadata::ANNOTATIONS, Wire::Bytes(&encoded));
    seal(trace_id, (Content::Text, &blob), received, Origin::Annotation)
}

/// A part without bodies. The hashes in its metadata speak for them.
pub fn seal(trace_id: TraceId, metadata: (Content, &[u8]), received: Timestamp, origin: Origin) -> Part {
    let (digest, metadata) = (stable_hash(metadata.1), compress(&[metadata], &[]));
    Part { trace_id, digest, received, origin, metadata, bodies: Vec::new(), common: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_older_dialects_is_outdated() {
        let outdated = [VERSION - 1, VERSION].map(|version| {
            let mut blob = Vec::new();
            put(&mut blob, metadata::VERSION, Wire::Varint(version.into()));
            Contents::of(&[seal(TraceId::new(1).unwrap(), (Content::Text, &blob), Timestamp(0), Origin::Live)]).outdated
        });
        assert_eq!(outdated, [true, false]);
    }
}
