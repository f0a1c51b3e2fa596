//! Packs batches into parts, leaving out what a run's earlier parts already hold.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hopscope_model::{Origin, Part, Timestamp, TraceId};

use super::blob::{Content, compress};
use super::common::CommonPieces;
use super::format::{bodies, metadata, seal};
use crate::VERSION;
use crate::batch::{Batch, Item, Source};
use crate::otlp::wire::{Wire, put, put_varint, wrap};

/// A part is closed at this size before compression, so that one span of a huge run opens alone.
const PART_BYTES: usize = 1 << 20;
/// With fewer bytes of pieces, a part has too little prose to pay for a code of single bytes.
const PROSE_BYTES: usize = 2048;
/// For each of the packer's two generations.
const MEMORY_BYTES: usize = 8 << 20;
const THINNED_RUNS: usize = 1 << 16;

/// The hashes of the pieces and records that a run's parts hold.
type Held = HashSet<u64>;

/// Packs the batches of one project, in the order in which their parts are committed.
///
/// A part may refer to pieces in its run's earlier parts. So call [`forget`](Self::forget) when a run is erased,
/// thinned or repacked, and [`clear`](Self::clear) when parts were not stored. Forgetting only costs space.
#[derive(Default)]
pub struct Packer {
    recent: HashMap<TraceId, Held>,
    recent_bytes: usize,
    /// Dropped when `recent` is full and takes its place.
    older: HashMap<TraceId, Held>,
    /// The runs that were thinned lately, the newer generation first.
    thinned: [HashSet<TraceId>; 2],
    common: Option<Arc<CommonPieces>>,
}

impl Packer {
    /// `common` is for a store that keeps once what runs have in common.
    pub fn new(common: Option<Arc<CommonPieces>>) -> Self {
        Self { common, ..Self::default() }
    }

    /// A run's spans share a part, whichever batches they are in. A span that was packed before makes none.
    pub fn pack(&mut self, batches: &[Batch], received: Timestamp, origin: Origin) -> Vec<Part> {
        let mut items =
            Vec::from_iter(batches.iter().flat_map(|batch| batch.items.iter().map(move |item| (batch, item))));
        items.sort_by_key(|(_, item)| item.trace_id);
        let (mut parts, mut draft) = (Vec::new(), Draft::default());
        let common = self.common.clone();
        for items in items.chunk_by(|(_, a), (_, b)| a.trace_id == b.trace_id) {
            let run = items[0].1.trace_id;
            let mut held = self.take(run);
            held.reserve(items.iter().map(|(_, item)| 1 + item.pieces.len().min(2)).sum());
            for (batch, item) in items {
                if held.insert(item.digest) {
                    draft.add(batch, item, &mut held, common.as_deref());
                }
                if draft.size() >= PART_BYTES {
                    parts.extend(draft.finish(run, received, origin));
                }
            }
            parts.extend(draft.finish(run, received, origin));
            self.remember(run, held);
        }
        parts
    }

    pub fn forget(&mut self, run: TraceId) {
        self.take(run);
    }

    /// Forgets the run and remembers nothing more of it. A store ignores a resent part, so after thinning
    /// a resend would be taken to hold pieces that are gone.
    pub fn forget_thinned(&mut self, run: TraceId) {
        self.forget(run);
        if self.thinned[0].len() >= THINNED_RUNS {
            self.thinned[1] = std::mem::take(&mut self.thinned[0]);
        }
        self.thinned[0].insert(run);
    }

    pub fn clear(&mut self) {
        *self = Self { thinned: std::mem::take(&mut self.thinned), ..Self::new(self.common.take()) };
    }

    fn take(&mut self, run: TraceId) -> Held {
        let recent = self.recent.remove(&run).inspect(|held| self.recent_bytes -= footprint(held));
        recent.or_else(|| self.older.remove(&run)).unwrap_or_default()
    }

    fn remember(&mut self, run: TraceId, held: Held) {
        let bytes = footprint(&held);
        if bytes > MEMORY_BYTES || self.thinned.iter().any(|thinned| thinned.contains(&run)) {
            return;
        }
        if self.recent_bytes + bytes > MEMORY_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += bytes;
        self.recent.insert(run, held);
    }
}

/// It allows for a table that is half empty.
fn footprint(held: &Held) -> usize {
    160 + 16 * held.len()
}

/// A part being written. Like fields are kept together, which compresses better.
#[derive(Default)]
struct Draft<'a> {
    spans: Vec<u8>,
    records: Vec<u8>,
    hashes: Vec<u8>,
    pieces: Vec<u8>,
    recipes: Vec<u8>,
    /// The frames of the common pieces, and their lengths.
    frames: Vec<u8>,
    frame_lengths: Vec<usize>,
    /// Of the common pieces, before compression.
    common_bytes: usize,
    templates: HashMap<&'a [u8], u64>,
    /// Of its pieces, by their hashes.
    places: HashMap<u64, u64>,
    source: Option<&'a Source>,
    has_bodies: bool,
}

impl<'a> Draft<'a> {
    fn add(&mut self, batch: &'a Batch, item: &Item, held: &mut Held, common: Option<&CommonPieces>) {
        let source = &batch.sources[item.source];
        let last = self.source.replace(source);
        if last.is_none() {
            put(&mut self.spans, metadata::VERSION, Wire::Varint(VERSION.into()));
        }
        if last.is_none_or(|last| !std::ptr::eq(last, source) && last != source) {
            if last.is_none_or(|last| last.resource != source.resource) {
                put(&mut self.records, metadata::RESOURCE, Wire::Bytes(&source.resource));
            }
            put(&mut self.records, metadata::SCOPE, Wire::Bytes(&source.scope));
        }
        self.add_span(&batch.spans[item.template.clone()], &batch.spans[item.particulars.clone()]);
        put(&mut self.records, metadata::FLAGS, Wire::Varint(item.flags.to_bits()));
        put(&mut self.records, metadata::RECORD, Wire::Bytes(&batch.cuts.skeletons[item.skeleton.clone()]));
        self.has_bodies |= item.flags.has_bodies;

        let (start, mut done) = (self.recipes.len(), item.recipe.start);
        for piece in &batch.cuts.pieces[item.pieces.clone()] {
            let next = self.places.len() as u64;
            let place = match self.places.entry(piece.hash) {
                Entry::Occupied(place) => Some(*place.get()),
                Entry::Vacant(place) => held.insert(piece.hash).then(|| *place.insert(next)),
            };
            if place == Some(next) {
                self.add_piece(item.trace_id, piece.hash, &item.raw[piece.range.clone()], common);
            }
            self.recipes.extend_from_slice(&batch.cuts.recipes[std::mem::replace(&mut done, piece.step)..piece.step]);
            piece.put_step(&mut self.recipes, place);
        }
        self.recipes.extend_from_slice(&batch.cuts.recipes[done..item.recipe.end]);
        wrap(&mut self.recipes, start, bodies::RECIPE);
    }

    fn add_span(&mut self, template: &'a [u8], particulars: &[u8]) {
        let next = self.templates.len() as u64;
        let index = *self.templates.entry(template).or_insert(next);
        if index == next {
            put(&mut self.spans, metadata::TEMPLATE, Wire::Bytes(template));
        }
        let start = self.spans.len();
        put_varint(&mut self.spans, index);
        self.spans.extend_from_slice(particulars);
        wrap(&mut self.spans, start, metadata::PARTICULARS);
    }

    fn add_piece(&mut self, run: TraceId, hash: u64, piece: &[u8], common: Option<&CommonPieces>) {
        put(&mut self.hashes, metadata::PIECE_HASH, Wire::Fixed64(hash));
        match common.and_then(|common| common.add_frame(run, hash, piece, &mut self.frames)) {
            Some(length) => {
                put(&mut self.pieces, bodies::COMMON_MARK, Wire::Varint(0));
                self.frame_lengths.push(length);
                self.common_bytes += piece.len();
            }
            None => put(&mut self.pieces, bodies::PIECE, Wire::Bytes(piece)),
        }
    }

    fn size(&self) -> usize {
        (self.pieces.len() + self.common_bytes + self.recipes.len()).max(self.spans.len() + self.records.len())
    }

    /// Leaves the draft empty, with its buffers kept for the next part.
    fn finish(&mut self, run: TraceId, received: Timestamp, origin: Origin) -> Option<Part> {
        self.source.take()?;
        self.spans.append(&mut self.records);
        self.spans.append(&mut self.hashes);
        let has_prose = self.pieces.len() + self.common_bytes >= PROSE_BYTES;
        // Where the bodies have prose, so has the metadata, which quotes the start of each task.
        let content = if has_prose { Content::Text } else { Content::Structure };
        let mut part = seal(run, (content, &self.spans), received, origin);
        if std::mem::take(&mut self.has_bodies) {
            part.bodies = if has_prose {
                compress(&[(Content::Text, &self.pieces), (Content::Structure, &self.recipes)], &self.frames)
            } else {
                self.pieces.append(&mut self.recipes);
                compress(&[(Content::Structure, &self.pieces)], &self.frames)
            };
            part.common = std::mem::take(&mut self.frame_lengths);
        }
        [&mut self.spans, &mut self.pieces, &mut self.recipes, &mut self.frames].into_iter().for_each(Vec::clear);
        self.common_bytes = 0;
        self.templates.clear();
        self.places.clear();
        Some(part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_runs_are_forgotten() {
        let mut packer = Packer::default();
        let run = |number| TraceId::new(number).unwrap();
        for number in 1..=12 {
            packer.remember(run(number), (0..MEMORY_BYTES as u64 / 16 / 5).collect());
        }
        let remembered: Vec<_> = (1..=12).filter(|number| !packer.take(run(*number)).is_empty()).collect();
        assert_eq!(remembered, [5, 6, 7, 8, 9, 10, 11, 12]);
    }
}
