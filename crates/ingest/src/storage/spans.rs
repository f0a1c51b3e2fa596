//! A span at rest: a template that its like share, and the ids, times, counts and hashes that are its own.

use hopscope_model::{Fingerprint, Span, SpanId, Timestamp, Usage};

use super::format::metadata;
use crate::otlp::wire::{Wire, entries, put_varint, range_in, varint};

/// Where a span is in its tree and in time. Its layout stands whatever becomes of [`Span`].
#[derive(Clone, Copy, Default)]
pub struct Position {
    id: u64,
    parent: u64,
    start: i64,
    end: i64,
}

impl Position {
    /// Blanks what the skeleton of an OTLP span repeats, so that skeletons look alike. Doing it again undoes it.
    pub fn toggle(self, skeleton: &mut [u8]) {
        let mut masks = [None; 4];
        for entry in entries(skeleton).flatten().take_while(|entry| entry.number <= 8) {
            let (slot, mask) = match (entry.number, entry.value) {
                (2, Wire::Bytes(id)) if id.len() == 8 => (0, self.id.to_be_bytes()),
                (4, Wire::Bytes(id)) if id.len() == 8 => (1, self.parent.to_be_bytes()),
                (7, Wire::Fixed64(_)) => (2, self.start.to_le_bytes()),
                (8, Wire::Fixed64(_)) => (3, self.end.to_le_bytes()),
                _ => continue,
            };
            masks[slot] = Some((range_in(skeleton, entry.raw).end - 8, mask));
        }
        for (at, mask) in masks.into_iter().flatten() {
            skeleton[at..at + 8].iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
        }
    }

    /// Puts this position on the span, and gives the one that it had.
    fn swap(self, span: &mut Span) -> Self {
        let id = |id: u64| SpanId::new(id).unwrap_or(std::num::NonZeroU64::MIN.into());
        Self {
            id: std::mem::replace(&mut span.id, id(self.id)).get(),
            parent: span.parent.as_mut().map_or(0, |parent| std::mem::replace(parent, id(self.parent)).get()),
            start: std::mem::replace(&mut span.start, Timestamp(self.start)).0,
            end: span.end.as_mut().map_or(0, |end| std::mem::replace(end, Timestamp(self.end)).0),
        }
    }

    /// What its siblings have too comes first.
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice([self.parent, self.start.cast_unsigned(), self.id].map(u64::to_be_bytes).as_flattened());
        put_varint(out, self.end.wrapping_sub(self.start).cast_unsigned());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (parent, start, id) = (hash(bytes)?, hash(bytes)?.cast_signed(), hash(bytes)?);
        Some(Self { id, parent, start, end: start.wrapping_add(count(bytes)?.cast_signed()) })
    }
}

enum Number<'a> {
    Count(&'a mut u64),
    Hash(&'a mut u64),
}

/// The numbers that are kept out of a template. Their order is stored.
fn each_number(span: &mut Span, mut visit: impl FnMut(Number<'_>)) {
    visit(Number::Hash(&mut span.digest));
    let mut fingerprint = |print: &mut Fingerprint| {
        visit(Number::Count(&mut print.bytes));
        visit(Number::Hash(&mut print.hash));
    };
    span.input.iter_mut().chain(&mut span.output).for_each(&mut fingerprint);
    if let Some(call) = &mut span.call {
        call.tool_requests.iter_mut().for_each(|request| fingerprint(&mut request.content));
        call.tool_requests.iter_mut().for_each(|request| visit(Number::Hash(&mut request.call_id)));
        call.response_id.iter_mut().for_each(|id| visit(Number::Hash(id)));
        let Usage { input_tokens, output_tokens, cache_read_tokens, reasoning_tokens, .. } = &mut call.usage;
        for count in [input_tokens, output_tokens, cache_read_tokens, reasoning_tokens].into_iter().flatten() {
            visit(Number::Count(count));
        }
    }
    span.tool.iter_mut().flat_map(|tool| &mut tool.call_id).for_each(|id| visit(Number::Hash(id)));
}

/// Writes what is the span's own, and leaves it a template.
pub fn take_particulars(span: &mut Span, out: &mut Vec<u8>) -> Position {
    let position = Position::default().swap(span);
    position.write(out);
    each_number(span, |number| match number {
        Number::Count(count) => put_varint(out, std::mem::take(count)),
        Number::Hash(hash) => out.extend_from_slice(&std::mem::take(hash).to_be_bytes()),
    });
    position
}

/// Adds the spans of a part's metadata to `spans`, in the order of its records, and gives `visit` the position of each
/// and whether it was added. One is not if another version wrote it in another layout.
pub fn read(blob: &[u8], spans: &mut Vec<Span>, mut visit: impl FnMut(Position, bool)) {
    let mut templates: Vec<Option<Span>> = Vec::new();
    for entry in entries(blob).flatten().take_while(|entry| entry.number != metadata::RESOURCE) {
        let before = spans.len();
        match (entry.number, entry.value) {
            (metadata::TEMPLATE, Wire::Bytes(template)) => templates.push(postcard::from_bytes(template).ok()),
            (metadata::PARTICULARS, Wire::Bytes(mut own)) => {
                let template = count(&mut own).and_then(|index| templates.get(index as usize)?.as_ref());
                let position = Position::read(&mut own).unwrap_or_default();
                spans.extend_from_slice(template.map_or(&[], std::slice::from_ref));
                if let Some(span) = spans.get_mut(before) {
                    position.swap(span);
                    each_number(span, |number| match number {
                        Number::Count(slot) => *slot = count(&mut own).unwrap_or_default(),
                        Number::Hash(slot) => *slot = hash(&mut own).unwrap_or_default(),
                    });
                }
                visit(position, spans.len() > before);
            }
            (metadata::WHOLE_SPAN, Wire::Bytes(span)) => {
                spans.extend(postcard::from_bytes(span).ok());
                visit(Position::default(), spans.len() > before);
            }
            _ => {}
        }
    }
}

fn hash(bytes: &mut &[u8]) -> Option<u64> {
    let (hash, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u64::from_be_bytes(*hash))
}

fn count(bytes: &mut &[u8]) -> Option<u64> {
    let (count, rest) = varint(bytes)?;
    *bytes = rest;
    Some(count)
}
