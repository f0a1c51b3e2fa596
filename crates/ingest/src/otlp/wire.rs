//! The protobuf wire format: <https://protobuf.dev/programming-guides/encoding/>.

use super::Damage;

#[derive(Clone, Copy)]
pub enum Wire<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    Fixed32(u32),
}

/// One field of a message.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub number: u64,
    pub value: Wire<'a>,
    /// The whole field, with its tag.
    pub raw: &'a [u8],
}

/// The fields of a message. An error is the last item.
#[inline]
pub fn entries(mut message: &[u8]) -> impl Iterator<Item = Result<Entry<'_>, Damage>> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            if message.is_empty() {
                return None;
            }
            let entry = first_entry(message);
            message = entry.map_or(&[], |entry| &message[entry.raw.len()..]);
            Some(entry.ok_or(Damage::Malformed))
        },
    )
}

/// The contents of each length-delimited field `number` of a message that is known to be sound.
pub fn repeated(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    entries(message).flatten().filter_map(move |entry| match entry.value {
        Wire::Bytes(bytes) if entry.number == number => Some(bytes),
        _ => None,
    })
}

#[inline(always)]
fn first_entry(message: &[u8]) -> Option<Entry<'_>> {
    let (tag, rest) = varint(message)?;
    let (value, rest) = match tag & 7 {
        0 => varint(rest).map(|(value, rest)| (Wire::Varint(value), rest))?,
        1 => rest.split_first_chunk().map(|(value, rest)| (Wire::Fixed64(u64::from_le_bytes(*value)), rest))?,
        2 => {
            let (length, rest) = varint(rest)?;
            rest.split_at_checked(length.try_into().ok()?).map(|(bytes, rest)| (Wire::Bytes(bytes), rest))?
        }
        5 => rest.split_first_chunk().map(|(value, rest)| (Wire::Fixed32(u32::from_le_bytes(*value)), rest))?,
        _ => return None,
    };
    (8..=u32::MAX.into()).contains(&tag).then(|| Entry {
        number: tag >> 3,
        value,
        raw: &message[..message.len() - rest.len()],
    })
}

#[inline(always)]
pub fn varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    if let [byte @ ..0x80, rest @ ..] = bytes {
        return Some(((*byte).into(), rest));
    }
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, &bytes[index + 1..]));
        }
    }
    None
}

#[inline]
pub fn put(out: &mut Vec<u8>, number: u64, value: Wire) {
    match value {
        Wire::Varint(value) => {
            put_varint(out, number << 3);
            put_varint(out, value);
        }
        Wire::Fixed64(value) => {
            put_varint(out, number << 3 | 1);
            out.extend_from_slice(&value.to_le_bytes());
        }
        Wire::Bytes(bytes) => {
            put_header(out, number, bytes.len());
            out.extend_from_slice(bytes);
        }
        Wire::Fixed32(value) => {
            put_varint(out, number << 3 | 5);
            out.extend_from_slice(&value.to_le_bytes());
        }
    }
}

/// Makes all that was written from `start` on the contents of field `number`.
pub fn wrap(out: &mut Vec<u8>, start: usize, number: u64) {
    let end = out.len();
    put_header(out, number, end - start);
    let header = out.len() - end;
    out[start..].rotate_right(header);
}

#[inline]
fn put_header(out: &mut Vec<u8>, number: u64, length: usize) {
    put_varint(out, number << 3 | 2);
    put_varint(out, length as u64);
}

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Where `inner`, which must be a part of `outer`, lies in it.
pub fn range_in(outer: &[u8], inner: &[u8]) -> std::ops::Range<usize> {
    let start = inner.as_ptr().addr() - outer.as_ptr().addr();
    start..start + inner.len()
}
