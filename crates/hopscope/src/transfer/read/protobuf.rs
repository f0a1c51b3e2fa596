//! An OTLP request in protobuf, read a span at a time.

use std::io::{self, BufRead, Read};

use hopscope_ingest::{Encoding, Signal};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_varint, skip_field};

use super::batcher::{Batcher, Spool};
use super::{Item, Result, check_size, cut_short, invalid, unknown_format};
use crate::transfer::request::{CHILDREN, RESOURCES};

/// A message that has been entered, with the bytes that are left of it.
type Message<'a, 'b> = &'a mut io::Take<&'b mut dyn BufRead>;

pub fn read(input: &mut dyn BufRead, batcher: &mut Batcher<'_>) -> Result<()> {
    let mut record = Vec::new();
    let unknown = split(&mut input.take(u64::MAX), RESOURCES, &mut |resource| {
        let (mut spool, mut signal) = (Spool::new(), None);
        let header = split_whole(resource, &mut |scope| {
            let header = split_whole(scope, &mut |encoded| {
                record.clear();
                copy(encoded.limit(), encoded, &mut record)?;
                signal.get_or_insert_with(|| signal_of(&record));
                spool.add(&record)
            })?;
            spool.close_scope(header);
            Ok(())
        })?;
        match signal {
            Some(Some(signal)) => spool.drain(signal, Encoding::Protobuf, header, batcher),
            Some(None) => batcher.emit(Item::Metrics),
            None => Ok(()),
        }
    })?;
    if unknown.is_empty() { Ok(()) } else { unknown_format() }
}

fn split_whole(message: Message<'_, '_>, child: &mut dyn FnMut(Message<'_, '_>) -> Result<()>) -> Result<Vec<u8>> {
    let rest = split(message, CHILDREN, child)?;
    if message.limit() > 0 { cut_short() } else { Ok(rest) }
}

/// Visits the items of a message's list, and gives all its other fields, still encoded.
fn split(message: Message<'_, '_>, list: u32, item: &mut dyn FnMut(Message<'_, '_>) -> Result<()>) -> Result<Vec<u8>> {
    let mut rest = Vec::new();
    while !message.fill_buf()?.is_empty() {
        let key = varint(message)?;
        let (field, wire_type) = (key >> 3, WireType::try_from(key & 7).ok());
        if field == u64::from(list) && wire_type == Some(WireType::LengthDelimited) {
            let length = varint(message)?;
            item(&mut (&mut *message as &mut dyn BufRead).take(length))?;
            continue;
        }
        encode_varint(key, &mut rest);
        match wire_type {
            _ if field == 0 => return malformed(),
            Some(WireType::Varint) => encode_varint(varint(message)?, &mut rest),
            Some(WireType::SixtyFourBit) => copy(8, message, &mut rest)?,
            Some(WireType::ThirtyTwoBit) => copy(4, message, &mut rest)?,
            Some(WireType::LengthDelimited) => {
                let length = varint(message)?;
                encode_varint(length, &mut rest);
                copy(length, message, &mut rest)?;
            }
            _ => return malformed(),
        }
        check_size(rest.len())?;
    }
    Ok(rest)
}

fn malformed<T>() -> Result<T> {
    invalid("it is not valid OTLP protobuf")
}

fn varint(message: Message<'_, '_>) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let Some(&byte) = message.fill_buf()?.first() else { return cut_short() };
        message.consume(1);
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    malformed()
}

fn copy(length: u64, message: Message<'_, '_>, out: &mut Vec<u8>) -> Result<()> {
    check_size(usize::try_from(length).unwrap_or(usize::MAX))?;
    if (message.take(length).read_to_end(out)? as u64) < length { cut_short() } else { Ok(()) }
}

/// The three signals share their envelope, and differ in the types of a record's fields. `None` is a metric.
fn signal_of(mut record: &[u8]) -> Option<Signal> {
    // A span's ids, or a metric's name and description.
    let mut first_lengths = [None; 2];
    while let Ok((field, wire_type)) = decode_key(&mut record) {
        match (field, wire_type) {
            (1 | 11, WireType::SixtyFourBit) => return Some(Signal::Logs),
            (7 | 8, WireType::SixtyFourBit) => return Some(Signal::Traces),
            (1 | 2, WireType::LengthDelimited) => first_lengths[field as usize - 1] = decode_varint(&mut &*record).ok(),
            _ => {}
        }
        if skip_field(wire_type, field, &mut record, DecodeContext::default()).is_err() {
            // The server will reject it, and say so.
            return Some(Signal::Traces);
        }
    }
    match first_lengths {
        [None, None] => Some(Signal::Logs),
        [None, _] | [Some(16), Some(8)] => Some(Signal::Traces),
        _ => None,
    }
}
