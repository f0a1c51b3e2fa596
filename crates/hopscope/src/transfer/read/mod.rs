//! Reads a file of any size as requests of a size that servers take. What it holds is told from its content.

mod batcher;
mod json;
mod protobuf;
mod scanner;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use super::annotations::RunAnnotations;
use super::request::Request;
use batcher::Batcher;

/// For what is held whole: a span, a resource's attributes or a trace record.
const LARGEST_ITEM: usize = 256 << 20;
const HEAD_BYTES: u64 = 1024;
pub const BUFFER_BYTES: usize = 128 << 10;
/// Compression around frames around compression.
const MAX_LAYERS: usize = 3;
/// The tag of a request's first field.
const PROTOBUF_START: u8 = 0x0a;

pub enum Item {
    Request(Request),
    Annotations(Vec<RunAnnotations>),
    /// Hopscope keeps none.
    Metrics,
    /// Why some or all of the file cannot be read.
    Problem(String),
}

pub type Sink<'a> = &'a mut dyn FnMut(Item) -> anyhow::Result<()>;

#[derive(Debug, thiserror::Error)]
enum ReadError {
    /// Reading can go on at the next line or frame.
    #[error("{0}")]
    Content(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sink(anyhow::Error),
}

type Result<T, E = ReadError> = std::result::Result<T, E>;

fn invalid<T>(message: impl ToString) -> Result<T> {
    Err(ReadError::Content(message.to_string()))
}

fn cut_short<T>() -> Result<T> {
    invalid("it is cut short")
}

fn unknown_format<T>() -> Result<T> {
    invalid("it is neither OTLP nor a trace record")
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > LARGEST_ITEM { invalid(format!("it has an item of over {} MB", LARGEST_ITEM >> 20)) } else { Ok(()) }
}

/// Gives `sink` all that can be read, and a problem for all that cannot. It fails only if `sink` does.
pub fn read(input: &mut dyn BufRead, sink: Sink<'_>) -> anyhow::Result<()> {
    let mut batcher = Batcher::new(sink);
    let outcome = match read_layer(input, &mut batcher, 0) {
        Err(ReadError::Sink(error)) => return Err(error),
        Err(ReadError::Io(error)) => batcher.emit(Item::Problem(format!("{:#}", anyhow::Error::new(error)))),
        Err(problem) => batcher.emit(Item::Problem(problem.to_string())),
        Ok(()) => Ok(()),
    };
    Ok(outcome.and_then(|()| batcher.finish())?)
}

fn read_layer(input: &mut dyn BufRead, batcher: &mut Batcher<'_>, depth: usize) -> Result<()> {
    let mut head = Vec::new();
    input.take(HEAD_BYTES).read_to_end(&mut head)?;
    let input = &mut Cursor::new(&head).chain(input);
    let mut inflated =
        |plain: &mut dyn Read| read_layer(&mut BufReader::with_capacity(BUFFER_BYTES, plain), batcher, depth + 1);
    match head[..] {
        _ if depth > MAX_LAYERS => unknown_format(),
        [] => Ok(()),
        [0x1f, 0x8b, ..] => inflated(&mut flate2::bufread::MultiGzDecoder::new(input)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => inflated(&mut zstd::Decoder::with_buffer(input)?),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => invalid("it is UTF-16; save it as UTF-8"),
        // Protobuf begins with the byte of a line break, but its other tags are control characters.
        _ if head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace()) => json::read(input, batcher),
        [PROTOBUF_START, ..] => protobuf::read(input, batcher),
        [..PROTOBUF_START, _, _, _, PROTOBUF_START | b'{' | 0x28, ..] => read_frames(input, batcher, depth),
        _ => unknown_format(),
    }
}

/// The Collector's file exporter puts a message's length before it, in four bytes, unless it is a line of JSON.
fn read_frames(input: &mut dyn BufRead, batcher: &mut Batcher<'_>, depth: usize) -> Result<()> {
    for number in 1_u64.. {
        let mut length = Vec::new();
        if input.take(4).read_to_end(&mut length)? == 0 {
            break;
        }
        let Ok(length) = length.try_into() else { return cut_short() };
        let mut frame = input.take(u32::from_be_bytes(length).into());
        let outcome = read_layer(&mut frame, batcher, depth + 1);
        if let Err(ReadError::Sink(_)) = outcome {
            return outcome;
        }
        io::copy(&mut frame, &mut io::sink())?;
        if frame.limit() > 0 {
            return invalid(format!("message {number}: it is cut short"));
        }
        if let Err(problem) = outcome {
            batcher.emit(Item::Problem(format!("message {number}: {problem}")))?;
        }
    }
    Ok(())
}
