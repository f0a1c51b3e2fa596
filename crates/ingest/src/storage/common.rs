//! Finds the pieces that many runs have: instructions, the definitions of tools, a conversation's earlier turns.
//!
//! Each is compressed once, as a frame of its own. A part still holds all that it needs, so forgetting only costs
//! space, and a store is free to keep equal frames once.

use foldhash::HashMap;
use hopscope_model::{TraceId, stable_hash};
use parking_lot::Mutex;

use super::blob::{Content, add_frame};
use super::format::bodies;
use crate::otlp::wire::{Wire, put};

/// Alone, a shorter piece hardly compresses, and a longer one would push out all others.
const PIECE_BYTES: std::ops::RangeInclusive<usize> = 256..=256 << 10;
const SIGHTINGS: usize = 1 << 15;
/// For each of two generations.
const MEMORY_BYTES: usize = 4 << 20;

/// One project's.
#[derive(Default)]
pub struct CommonPieces(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    /// A piece's hash and the run that had it, in a place that the hash picks. One may push another out.
    sightings: Vec<[u64; 2]>,
    recent: HashMap<u64, Known>,
    recent_bytes: usize,
    older: HashMap<u64, Known>,
}

struct Known {
    piece: Box<[u8]>,
    frame: Box<[u8]>,
}

impl CommonPieces {
    /// If another run has had the piece lately, adds its frame to `frames` and gives its length.
    pub(super) fn add_frame(&self, run: TraceId, hash: u64, piece: &[u8], frames: &mut Vec<u8>) -> Option<usize> {
        let mut memory = PIECE_BYTES.contains(&piece.len()).then(|| self.0.lock())?;
        if !memory.recent.contains_key(&hash) {
            let known = memory.older.remove(&hash).or_else(|| memory.is_repeat(run, hash).then(|| Known::of(piece)))?;
            memory.remember(hash, known);
        }
        // One run's text must never stand in for another's, whatever their hashes.
        let known = memory.recent.get(&hash).filter(|known| *known.piece == *piece)?;
        frames.extend_from_slice(&known.frame);
        Some(known.frame.len())
    }
}

impl Memory {
    fn is_repeat(&mut self, run: TraceId, hash: u64) -> bool {
        if self.sightings.is_empty() {
            self.sightings = vec![[0; 2]; SIGHTINGS];
        }
        let run = stable_hash(run.to_bytes());
        let [last_hash, last_run] = std::mem::replace(&mut self.sightings[hash as usize % SIGHTINGS], [hash, run]);
        last_hash == hash && last_run != run
    }

    fn remember(&mut self, hash: u64, known: Known) {
        let bytes = known.piece.len() + known.frame.len();
        if self.recent_bytes + bytes > MEMORY_BYTES {
            (self.older, self.recent_bytes) = (std::mem::take(&mut self.recent), 0);
        }
        self.recent_bytes += bytes;
        self.recent.insert(hash, known);
    }
}

impl Known {
    fn of(piece: &[u8]) -> Self {
        let (mut field, mut frame) = (Vec::new(), Vec::new());
        put(&mut field, bodies::COMMON_PIECE, Wire::Bytes(piece));
        add_frame(&mut frame, Content::Text, &field);
        Self { piece: piece.into(), frame: frame.into() }
    }
}
