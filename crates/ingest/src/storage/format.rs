//! The two blobs of a part. Each is a format byte and a zstd frame that holds a list of protobuf fields.

use std::cell::RefCell;

use hopscope_model::{Annotation, Origin, Part, Span, Timestamp, TraceId, stable_hash};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zstd::zstd_safe::zstd_sys::ZSTD_EndDirective as Ending;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, InBuffer, OutBuffer};

use crate::VERSION;
use crate::otlp::Signal;
use crate::otlp::wire::{Wire, entries, put};

const FORMAT: u8 = 1;
/// More than the format byte and a frame's header and checksum.
const FRAME_BYTES: usize = 32;
/// Far above any real blob; it keeps a damaged header from asking for all memory.
const MAX_BLOB_BYTES: u64 = 1 << 30;

/// The fields of the metadata blob.
pub mod metadata {
    pub const VERSION: u64 = 1;
    /// In postcard, one for each record, in their order.
    pub const SPAN: u64 = 2;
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
}

/// The fields of the bodies blob.
pub mod bodies {
    pub const PIECE: u64 = 1;
    /// One for each record, in their order. It may name pieces of the run's earlier parts.
    pub const RECIPE: u64 = 2;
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
        // Only an archive needs the records, which come last.
        let wanted = || entries(&blob).take_while(|entry| !entry.is_ok_and(|it| it.number > metadata::ANNOTATIONS));
        self.spans.reserve(wanted().count());
        for entry in wanted() {
            let entry = entry.ok()?;
            match (entry.number, entry.value) {
                (metadata::VERSION, Wire::Varint(version)) => self.outdated |= version < VERSION.into(),
                (metadata::SPAN, Wire::Bytes(span)) => self.spans.push(postcard::from_bytes(span).ok()?),
                (metadata::ANNOTATIONS, Wire::Bytes(annotations)) => {
                    self.annotations.extend(postcard::from_bytes::<Vec<Annotation>>(annotations).ok()?);
                }
                _ => return None,
            }
        }
        Some(())
    }
}

pub fn annotation_part(trace_id: TraceId, annotations: &[Annotation], received: Timestamp) -> Part {
    let encoded = postcard::to_stdvec(annotations).expect("annotations hold nothing that postcard cannot write");
    let mut blob = Vec::new();
    put(&mut blob, metadata::ANNOTATIONS, Wire::Bytes(&encoded));
    seal(trace_id, &blob, None, received, Origin::Annotation)
}

pub fn seal(
    trace_id: TraceId,
    metadata: &[u8],
    bodies: Option<[&[u8]; 2]>,
    received: Timestamp,
    origin: Origin,
) -> Part {
    let (metadata, bodies) = (compress(&[metadata]), bodies.map(|bodies| compress(&bodies)).unwrap_or_default());
    let digest = xxh3_64_with_seed(&bodies, stable_hash(&metadata));
    Part { trace_id, digest, received, origin, metadata, bodies }
}

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(compressor());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn compressor() -> CCtx<'static> {
    let mut context = CCtx::create();
    for parameter in [
        CParameter::CompressionLevel(1),
        CParameter::MinMatch(6),
        CParameter::HashLog(15),
        CParameter::ChecksumFlag(true),
    ] {
        context.set_parameter(parameter).expect("every zstd has these parameters");
    }
    context
}

/// Each section gets a block of its own, because a code that suits text does not suit hashes.
fn compress(sections: &[&[u8]]) -> Vec<u8> {
    let room = sections.iter().map(|section| zstd_safe::compress_bound(section.len()) + FRAME_BYTES).sum();
    let mut blob = Vec::with_capacity(room);
    blob.push(FORMAT);
    COMPRESSOR
        .with_borrow_mut(|context| {
            context.set_pledged_src_size(Some(sections.iter().map(|section| section.len() as u64).sum()))?;
            let mut output = OutBuffer::around_pos(&mut blob, 1);
            sections.iter().enumerate().try_for_each(|(at, section)| {
                let ending = if at + 1 == sections.len() { Ending::ZSTD_e_end } else { Ending::ZSTD_e_flush };
                context.compress_stream2(&mut output, &mut InBuffer::around(section), ending).map(drop)
            })
        })
        .expect("there is room for the worst case");
    blob.shrink_to_fit();
    blob
}

/// `None` if the blob is damaged.
pub fn expand(blob: &[u8]) -> Option<Vec<u8>> {
    let frame = blob.strip_prefix(&[FORMAT])?;
    let size = zstd_safe::get_frame_content_size(frame).ok()?.filter(|size| *size <= MAX_BLOB_BYTES)?;
    let mut plain = Vec::with_capacity(size as usize);
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut plain, frame)).ok()?;
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_older_dialects_is_outdated() {
        let outdated = [VERSION - 1, VERSION].map(|version| {
            let mut blob = Vec::new();
            put(&mut blob, metadata::VERSION, Wire::Varint(version.into()));
            Contents::of(&[seal(TraceId::new(1).unwrap(), &blob, None, Timestamp(0), Origin::Live)]).outdated
        });
        assert_eq!(outdated, [true, false]);
    }
}
