//! A blob is a format byte and one or more zstd frames.

use std::cell::RefCell;
use std::io::Cursor;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

/// Format 2 adds fields and frames to format 1, so one reader takes both.
const FORMAT: u8 = 2;
/// Far above any real blob; it keeps a damaged header from asking for all memory.
const MAX_BLOB_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub enum Content {
    Text = 0,
    /// What does not repeat in it is mostly numbers, so a code for single bytes would cost more than it saves.
    Structure = 1,
}

thread_local! {
    static COMPRESSORS: [RefCell<CCtx<'static>>; 2] = [Content::Text, Content::Structure].map(compressor);
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn compressor(content: Content) -> RefCell<CCtx<'static>> {
    // In the fastest strategy, a target length turns off the coding of single bytes.
    let (min_match, hash_log, target_length) = match content {
        Content::Text => (6, 15, 0),
        Content::Structure => (5, 13, 1),
    };
    let mut context = CCtx::create();
    for parameter in [
        CParameter::CompressionLevel(1),
        CParameter::MinMatch(min_match),
        CParameter::HashLog(hash_log),
        CParameter::TargetLength(target_length),
        CParameter::ChecksumFlag(true),
    ] {
        context.set_parameter(parameter).expect("every zstd has these parameters");
    }
    context.into()
}

/// A frame for each section, and then `frames`.
pub fn compress(sections: &[(Content, &[u8])], frames: &[u8]) -> Vec<u8> {
    let room: usize = sections.iter().map(|(_, plain)| zstd_safe::compress_bound(plain.len())).sum();
    let mut blob = Vec::with_capacity(1 + room + frames.len());
    blob.push(FORMAT);
    sections.iter().for_each(|(content, plain)| add_frame(&mut blob, *content, plain));
    blob.extend_from_slice(frames);
    blob.shrink_to_fit();
    blob
}

pub fn add_frame(blob: &mut Vec<u8>, content: Content, plain: &[u8]) {
    blob.reserve(zstd_safe::compress_bound(plain.len()));
    let mut end = Cursor::new(blob);
    end.set_position(end.get_ref().len() as u64);
    COMPRESSORS
        .with(|contexts| contexts[content as usize].borrow_mut().compress2(&mut end, plain))
        .expect("there is room for the worst case");
}

/// `None` if the blob is damaged.
pub fn expand(blob: &[u8]) -> Option<Vec<u8>> {
    let [1..=FORMAT, frames @ ..] = blob else { return None };
    let (mut size, mut rest) = (0_u64, frames);
    while !rest.is_empty() {
        size =
            size.checked_add(zstd_safe::get_frame_content_size(rest).ok()??).filter(|size| *size <= MAX_BLOB_BYTES)?;
        rest = rest.get(zstd_safe::find_frame_compressed_size(rest).ok()?..)?;
    }
    let mut plain = Vec::with_capacity(size as usize);
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut plain, frames)).ok()?;
    (!frames.is_empty()).then_some(plain)
}
