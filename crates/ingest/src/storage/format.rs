//! The two blobs of a part. Each is a format byte and a zstd frame that holds a list of protobuf fields.

use std::cell::RefCell;

use hopscope_model::{Annotation, Origin, Part, Span, Timestamp, TraceId, stable_hash};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::VERSION;
use crate::otlp::Signal;
use crate::otlp::wire::{Wire, entries, put};

const FORMAT: u8 = 1;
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
pub struct Facts {
    /// May hold duplicates.
    pub spans: Vec<Span>,
    pub annotations: Vec<Annotation>,
    /// Parts that could not be read, and were skipped.
    pub damaged_parts: usize,
    /// Some part was normalised by older dialects; see [`Archive::repack`](crate::Archive::repack).
    pub outdated: bool,
}

pub fn read_facts(parts: &[Part]) -> Facts {
    let mut facts = Facts::default();
    for part in parts {
        let spans_before = facts.spans.len();
        if add_facts(part, &mut facts).is_none() {
            facts.spans.truncate(spans_before);
            facts.damaged_parts += 1;
        }
    }
    facts
}

fn add_facts(part: &Part, facts: &mut Facts) -> Option<()> {
    for entry in entries(&expand(&part.metadata)?) {
        let entry = entry.ok()?;
        match (entry.number, entry.value) {
            (metadata::VERSION, Wire::Varint(version)) => facts.outdated |= version < VERSION.into(),
            (metadata::SPAN, Wire::Bytes(span)) => facts.spans.push(postcard::from_bytes(span).ok()?),
            (metadata::ANNOTATIONS, Wire::Bytes(annotations)) => {
                facts.annotations.extend(postcard::from_bytes::<Vec<Annotation>>(annotations).ok()?);
            }
            // Only an archive needs the records, which come last.
            _ => break,
        }
    }
    Some(())
}

pub fn annotation_part(trace_id: TraceId, annotations: &[Annotation], received: Timestamp) -> Part {
    let encoded = postcard::to_stdvec(annotations).expect("annotations hold nothing that postcard cannot write");
    let mut blob = Vec::new();
    put(&mut blob, metadata::ANNOTATIONS, Wire::Bytes(&encoded));
    seal(trace_id, &blob, None, received, Origin::Annotation)
}

pub fn seal(trace_id: TraceId, metadata: &[u8], bodies: Option<&[u8]>, received: Timestamp, origin: Origin) -> Part {
    let (metadata, bodies) = (compress(metadata), bodies.map(compress).unwrap_or_default());
    let digest = xxh3_64_with_seed(&bodies, stable_hash(&metadata));
    Part { trace_id, digest, received, origin, metadata, bodies }
}

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(compressor());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn compressor() -> CCtx<'static> {
    let mut context = CCtx::create();
    for parameter in [CParameter::CompressionLevel(1), CParameter::ChecksumFlag(true)] {
        context.set_parameter(parameter).expect("every zstd has these parameters");
    }
    context
}

fn compress(plain: &[u8]) -> Vec<u8> {
    let mut blob = std::io::Cursor::new(Vec::with_capacity(1 + zstd_safe::compress_bound(plain.len())));
    blob.get_mut().push(FORMAT);
    blob.set_position(1);
    COMPRESSOR
        .with_borrow_mut(|context| context.compress2(&mut blob, plain))
        .expect("there is room for the worst case");
    let mut blob = blob.into_inner();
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
            read_facts(&[seal(TraceId::new(1).unwrap(), &blob, None, Timestamp(0), Origin::Live)]).outdated
        });
        assert_eq!(outdated, [true, false]);
    }
}
