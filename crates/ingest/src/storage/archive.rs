//! Gives back what was sent for one run, loading only the bodies that it needs.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use hopscope_model::{Hints, Part, Span, SpanContent, SpanId};

use super::blob::expand;
use super::cut::{Step, steps};
use super::format::{Flags, bodies, metadata};
use super::pack::Packer;
use super::spans::{self, Position};
use crate::batch::Source;
use crate::decode::{Builder, Decoder};
use crate::normalise;
use crate::otlp::wire::{Wire, entries, put, repeated, wrap};
use crate::otlp::{CHILDREN, RESOURCES, Signal};

const CACHE_BYTES: usize = 64 << 20;
/// Of records as they were sent, which repacking holds at once.
const REPACK_BYTES: usize = 16 << 20;
/// Below the 4 MiB that gRPC servers take by default.
const REQUEST_BYTES: usize = 3 << 20;

/// Fetches the bodies of parts by their digests. Those that were thinned may be empty or left out.
pub type BodyLoader<'a> =
    Box<dyn FnMut(&[u64]) -> Result<Vec<(u64, Vec<u8>)>, Box<dyn Error + Send + Sync>> + Send + 'a>;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("cannot load the run's bodies: {0}")]
    Load(#[source] Box<dyn Error + Send + Sync>),
    #[error("stored part {0:016x} is damaged")]
    Damaged(u64),
}

/// One run's parts, opened. A part whose metadata is damaged is skipped, as it is by `Contents`.
pub struct Archive<'a> {
    parts: Vec<Part>,
    pub(super) records: Vec<Stored>,
    /// Each span's id with its copies and log records, sorted. Made when a span is first opened.
    by_span: Vec<(SpanId, usize)>,
    /// The part and the place in it of each copy of a piece.
    places: HashMap<u64, Vec<(usize, usize)>>,
    /// For each part, the hashes of its pieces.
    pub(super) hashes: Vec<Vec<u64>>,
    damaged: Option<u64>,
    loader: BodyLoader<'a>,
    /// `None` for a part whose bodies are gone.
    cache: HashMap<usize, Option<Arc<Bodies>>>,
    cache_order: VecDeque<usize>,
    cache_bytes: usize,
}

pub(super) struct Stored {
    pub part: usize,
    /// Among the records of its part.
    pub place: usize,
    /// `None` if an older version wrote it in another layout.
    pub span: Option<Span>,
    pub flags: Flags,
    source: Source,
    /// With `blanked` taken out.
    skeleton: Bytes,
    blanked: Position,
}

impl Stored {
    fn skeleton(&self) -> Vec<u8> {
        let mut skeleton = self.skeleton.to_vec();
        self.blanked.toggle(&mut skeleton);
        skeleton
    }
}

pub(super) struct Bodies {
    pub pieces: Vec<Bytes>,
    pub recipes: Vec<Bytes>,
    bytes: usize,
}

impl Bodies {
    /// `None` if the blob is damaged.
    fn open(blob: &[u8]) -> Option<Self> {
        let plain = Bytes::from(expand(blob)?);
        let mut opened = Self { pieces: Vec::new(), recipes: Vec::new(), bytes: plain.len() };
        let mut common = repeated(&plain, bodies::COMMON_PIECE);
        for entry in entries(&plain).flatten() {
            match (entry.number, entry.value) {
                (bodies::PIECE, Wire::Bytes(piece)) => opened.pieces.push(plain.slice_ref(piece)),
                (bodies::COMMON_MARK, _) => opened.pieces.push(plain.slice_ref(common.next()?)),
                (bodies::RECIPE, Wire::Bytes(recipe)) => opened.recipes.push(plain.slice_ref(recipe)),
                _ => {}
            }
        }
        Some(opened)
    }
}

impl<'a> Archive<'a> {
    /// The parts may come without their bodies.
    pub fn new(parts: Vec<Part>, loader: BodyLoader<'a>) -> Self {
        let mut archive = Self {
            hashes: vec![Vec::new(); parts.len()],
            parts,
            records: Vec::new(),
            by_span: Vec::new(),
            places: HashMap::default(),
            damaged: None,
            loader,
            cache: HashMap::default(),
            cache_order: VecDeque::new(),
            cache_bytes: 0,
        };
        for part in 0..archive.parts.len() {
            match expand(&std::mem::take(&mut archive.parts[part].metadata)) {
                Some(blob) => archive.index(part, &blob.into()),
                None => archive.damaged = Some(archive.parts[part].digest),
            }
        }
        archive
    }

    fn index(&mut self, part: usize, blob: &Bytes) {
        let (mut spans, mut positions) = (Vec::new(), Vec::new());
        spans::read(blob, &mut spans, |position, is_read| positions.push((position, is_read)));
        let (mut spans, mut positions) = (spans.into_iter(), positions.into_iter());
        let (mut source, mut flags, first) = (Source::default(), Flags::from_bits(0), self.records.len());
        for entry in entries(blob).flatten() {
            match (entry.number, entry.value) {
                (metadata::RESOURCE, Wire::Bytes(resource)) => source.resource = blob.slice_ref(resource),
                (metadata::SCOPE, Wire::Bytes(scope)) => source.scope = blob.slice_ref(scope),
                (metadata::FLAGS, Wire::Varint(bits)) => flags = Flags::from_bits(bits),
                (metadata::RECORD, Wire::Bytes(skeleton)) => {
                    let (blanked, is_read) = positions.next().unwrap_or_default();
                    self.records.push(Stored {
                        part,
                        place: self.records.len() - first,
                        span: is_read.then(|| spans.next()).flatten(),
                        flags,
                        source: source.clone(),
                        skeleton: blob.slice_ref(skeleton),
                        blanked,
                    });
                }
                (metadata::PIECE_HASH, Wire::Fixed64(hash)) => {
                    self.places.entry(hash).or_default().push((part, self.hashes[part].len()));
                    self.hashes[part].push(hash);
                }
                _ => {}
            }
        }
    }

    /// All that was sent about a span, with its log records folded in.
    pub fn content(&mut self, id: SpanId) -> Result<Option<SpanContent>, ArchiveError> {
        if self.by_span.is_empty() {
            for (index, span) in self.records.iter().enumerate().filter_map(|(at, it)| Some((at, it.span.as_ref()?))) {
                let logged_in = span.parent.filter(|parent| span.hints.contains(Hints::LOG) && *parent != span.id);
                self.by_span.extend([Some(span.id), logged_in].into_iter().flatten().map(|id| (id, index)));
            }
            self.by_span.sort_unstable();
        }
        let entries = self.by_span[self.by_span.partition_point(|entry| entry.0 < id)..].iter();
        let indexes = entries.take_while(|entry| entry.0 == id).map(|entry| entry.1);
        let spans = || indexes.clone().filter_map(|index| Some((index, self.records[index].span.as_ref()?)));
        let copies = spans().filter(|(_, span)| span.id == id);
        let Some((chosen, span)) = copies.max_by_key(|(_, span)| (span.end, span.digest)) else {
            return Ok(None);
        };
        let belongs =
            |other: &Span| other.digest == span.digest || other.hints.contains(Hints::LOG) && other.parent == Some(id);
        let wanted: Vec<_> = spans().filter(|(_, other)| belongs(other)).map(|(index, _)| index).collect();
        let (digest, mut hints) = (span.digest, span.hints);

        let (mut own, mut logs, mut thinned) = (Vec::new(), Vec::new(), false);
        for copies in self.copies(wanted) {
            let (raw, whole) = self.best_copy(&copies)?;
            thinned |= !whole;
            match &self.records[copies[0]].span {
                Some(span) if span.digest == digest => own = raw,
                log => {
                    hints |= log.as_ref().map_or(Hints::empty(), |log| log.hints);
                    logs.extend(whole.then_some(raw));
                }
            }
        }
        let record = &self.records[chosen];
        let content = normalise::content(&own, record.flags.signal, &record.source, &logs)
            .map_err(|_| ArchiveError::Damaged(self.parts[record.part].digest))?;
        Ok(Some(SpanContent {
            thinned,
            redacted: hints.contains(Hints::REDACTED),
            truncated: hints.intersects(Hints::TRUNCATED | Hints::DROPPED_DATA),
            ..content
        }))
    }

    /// The run as OTLP protobuf requests. What was sent twice comes once; of a thinned span, what is left.
    pub fn export(&mut self, sink: &mut dyn FnMut(Signal, Vec<u8>)) -> Result<(), ArchiveError> {
        for signal in [Signal::Traces, Signal::Logs] {
            let wanted = (0..self.records.len()).filter(|&index| self.records[index].flags.signal == signal);
            let mut request = Request::default();
            for copies in self.copies(wanted.collect()) {
                let (raw, _) = self.best_copy(&copies)?;
                if !request.bytes.is_empty() && request.bytes.len() + raw.len() > REQUEST_BYTES {
                    sink(signal, request.finish());
                }
                if !raw.is_empty() {
                    request.add(&self.records[copies[0]].source, &raw);
                }
            }
            if !request.bytes.is_empty() {
                sink(signal, request.finish());
            }
        }
        Ok(())
    }

    /// Parts to take the place of all but the annotations: as few as can be, and normalised by today's dialects
    /// and redaction rules. `None` if bodies were thinned, since the spans could not be worked out again.
    pub fn repack(&mut self, decoder: &Decoder, mut packer: Packer) -> Result<Option<Vec<Part>>, ArchiveError> {
        if let Some(digest) = self.damaged {
            return Err(ArchiveError::Damaged(digest));
        }
        let mut parts = Vec::new();
        // A resend is left out, so that the run's latest arrival stays what it was.
        let mut firsts = self.copies((0..self.records.len()).collect()).into_iter().map(|copies| copies[0]).peekable();
        while let Some(&first) = firsts.peek() {
            let (mut last, mut bytes) = (self.records[first].part, 0);
            let (origin, mut records) = (self.parts[last].origin, Vec::new());
            while let Some(index) =
                firsts.next_if(|index| bytes < REPACK_BYTES && self.parts[self.records[*index].part].origin == origin)
            {
                let Some(raw) = self.rebuild(index)? else { return Ok(None) };
                (last, bytes) = (self.records[index].part, bytes + raw.len());
                records.push((index, Bytes::from(raw)));
            }
            let mut builder = Builder::new(decoder);
            for scope in records.chunk_by(|(a, _), (b, _)| self.records[*a].source == self.records[*b].source) {
                let source = &self.records[scope[0].0].source;
                let scope = scope.iter().map(|(index, raw)| (raw.clone(), self.records[*index].flags));
                builder.add_scope(&decoder.resource(&source.resource), &source.scope, scope);
            }
            let part = &self.parts[last];
            if !builder.batch.rejections().is_empty() {
                return Err(ArchiveError::Damaged(part.digest));
            }
            // Redaction may have changed what a trace id was derived from, but a record stays in its run.
            builder.batch.items.iter_mut().for_each(|item| item.trace_id = part.trace_id);
            parts.extend(packer.pack(&[builder.batch], part.received, origin));
        }
        Ok(Some(parts))
    }

    /// Groups records that are the same, in the order of their first copies.
    fn copies(&self, records: Vec<usize>) -> Vec<Vec<usize>> {
        let (mut groups, mut group_of) = (Vec::<Vec<usize>>::new(), HashMap::default());
        for index in records {
            let span = self.records[index].span.as_ref();
            let group = span.map_or(groups.len(), |span| *group_of.entry(span.digest).or_insert(groups.len()));
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(index);
        }
        groups
    }

    /// A record's bytes, and whether they are whole. Nothing is left of a thinned log record.
    fn best_copy(&mut self, copies: &[usize]) -> Result<(Vec<u8>, bool), ArchiveError> {
        for &index in copies {
            if let Some(raw) = self.rebuild(index)? {
                return Ok((raw, true));
            }
        }
        let record = &self.records[copies[0]];
        let mut raw = record.skeleton();
        if let Some(error) = record.span.as_ref().and_then(|span| span.error.as_ref())
            && record.flags.signal == Signal::Traces
        {
            crate::otlp::put_error_status(&mut raw, error);
        }
        Ok((raw, false))
    }

    /// `None` if some of its bodies are gone.
    fn rebuild(&mut self, index: usize) -> Result<Option<Vec<u8>>, ArchiveError> {
        let Stored { part, place, flags, .. } = self.records[index];
        let skeleton = self.records[index].skeleton();
        if !flags.has_bodies {
            return Ok(Some(skeleton));
        }
        let Some(bodies) = self.bodies(part)? else { return Ok(None) };
        let digest = self.parts[part].digest;
        let (mut raw, mut skeleton) = (Vec::new(), &skeleton[..]);
        let recipe = bodies.recipes.get(place).ok_or(ArchiveError::Damaged(digest))?;
        for step in Vec::from_iter(steps(recipe, &self.hashes[part])) {
            match step {
                Step::FromSkeleton(length) => {
                    raw.extend_from_slice(skeleton.split_off(..length).ok_or(ArchiveError::Damaged(digest))?);
                }
                Step::Literal(bytes) => raw.extend_from_slice(bytes),
                Step::Piece(hash) => match self.piece(hash)? {
                    Some(piece) => raw.extend_from_slice(&piece),
                    None => return Ok(None),
                },
            }
        }
        raw.extend_from_slice(skeleton);
        Ok(Some(raw))
    }

    fn piece(&mut self, hash: u64) -> Result<Option<Bytes>, ArchiveError> {
        for copy in 0.. {
            let Some(&(part, place)) = self.places.get(&hash).and_then(|places| places.get(copy)) else { break };
            if let Some(bodies) = self.bodies(part)? {
                return Ok(bodies.pieces.get(place).cloned());
            }
        }
        Ok(None)
    }

    /// Visits each distinct piece that is still there.
    pub(super) fn each_piece(&mut self, mut visit: impl FnMut(u64, &[u8])) -> Result<(), ArchiveError> {
        let mut seen = HashSet::default();
        for part in 0..self.parts.len() {
            if !self.hashes[part].is_empty()
                && let Some(bodies) = self.bodies(part)?
            {
                let pieces = self.hashes[part].iter().zip(&bodies.pieces);
                pieces.filter(|(hash, _)| seen.insert(**hash)).for_each(|(hash, piece)| visit(*hash, piece));
            }
        }
        Ok(())
    }

    pub(super) fn bodies(&mut self, part: usize) -> Result<Option<Arc<Bodies>>, ArchiveError> {
        if let Some(cached) = self.cache.get(&part) {
            return Ok(cached.clone());
        }
        let Part { digest, bodies: ref given, .. } = self.parts[part];
        let loaded = if given.is_empty() { (self.loader)(&[digest]).map_err(ArchiveError::Load)? } else { Vec::new() };
        let blob = loaded.iter().find(|(found, _)| *found == digest).map_or(given, |(_, blob)| blob);
        if blob.is_empty() {
            self.cache.insert(part, None);
            return Ok(None);
        }
        let bodies = Arc::new(Bodies::open(blob).ok_or(ArchiveError::Damaged(digest))?);
        self.cache_bytes += bodies.bytes;
        while self.cache_bytes > CACHE_BYTES
            && let Some(oldest) = self.cache_order.pop_front()
        {
            self.cache_bytes -= self.cache.remove(&oldest).flatten().map_or(0, |bodies| bodies.bytes);
        }
        self.cache_order.push_back(part);
        self.cache.insert(part, Some(bodies.clone()));
        Ok(Some(bodies))
    }
}

/// An OTLP request being written.
#[derive(Default)]
struct Request {
    bytes: Vec<u8>,
    /// The source of the last records, and where in `bytes` its resource and its scope begin.
    open: Option<(Source, usize, usize)>,
}

impl Request {
    fn add(&mut self, source: &Source, record: &[u8]) {
        if self.open.as_ref().is_none_or(|(open, ..)| open != source) {
            self.close();
            self.open = Some((source.clone(), self.bytes.len(), self.bytes.len() + source.resource.len()));
            self.bytes.extend_from_slice(&source.resource);
            self.bytes.extend_from_slice(&source.scope);
        }
        put(&mut self.bytes, CHILDREN, Wire::Bytes(record));
    }

    fn close(&mut self) {
        if let Some((_, resource, scope)) = self.open.take() {
            wrap(&mut self.bytes, scope, CHILDREN);
            wrap(&mut self.bytes, resource, RESOURCES);
        }
    }

    fn finish(&mut self) -> Vec<u8> {
        self.close();
        std::mem::take(&mut self.bytes)
    }
}
