//! A blob is a format byte and one or more zstd frames.

use std::cell::RefCell;

use zstd::zstd_safe::zstd_sys::ZSTD_EndDirective as Ending;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, InBuffer, OutBuffer};

/// Format 2 adds fields and frames to format 1, so one reader takes both.
const FORMAT: u8 = 2;
/// More than a frame's header and checksum.
const FRAME_BYTES: usize = 32;
/// Far above any real blob; it keeps a damaged header from asking for all memory.
const MAX_BLOB_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub enum Content {
    Text = 0,
    /// What does not repeat in it is ids and hashes, which no code makes shorter.
    Metadata = 1,
}

thread_local! {
    static COMPRESSORS: [RefCell<CCtx<'static>>; 2] = [Content::Text, Content::Metadata].map(compressor);
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn compressor(content: Content) -> RefCell<CCtx<'static>> {
    // In the fastest strategy, a target length turns off the coding of single bytes.
    let (hash_log, target_length) = match content {
        Content::Text => (15, 0),
        Content::Metadata => (12, 1),
    };
    let mut context = CCtx::create();
    for parameter in [
        CParameter::CompressionLevel(1),
        CParameter::MinMatch(6),
        CParameter::HashLog(hash_log),
        CParameter::TargetLength(target_length),
        CParameter::ChecksumFlag(true),
    ] {
        context.set_parameter(parameter).expect("every zstd has these parameters");
    }
    context.into()
}

/// A blob of one frame. More frames may be added to its end.
pub fn compress(content: Content, sections: &[&[u8]]) -> Vec<u8> {
    let mut blob = vec![FORMAT];
    add_frame(&mut blob, content, sections);
    blob
}

/// Each section gets a block of its own, because a code that suits text does not suit hashes.
pub fn add_frame(blob: &mut Vec<u8>, content: Content, sections: &[&[u8]]) {
    blob.reserve_exact(sections.iter().map(|section| zstd_safe::compress_bound(section.len()) + FRAME_BYTES).sum());
    COMPRESSORS
        .with(|contexts| {
            let mut context = contexts[content as usize].borrow_mut();
            context.set_pledged_src_size(Some(sections.iter().map(|section| section.len() as u64).sum()))?;
            let end = blob.len();
            let mut output = OutBuffer::around_pos(blob, end);
            sections.iter().enumerate().try_for_each(|(at, section)| {
                let ending = if at + 1 == sections.len() { Ending::ZSTD_e_end } else { Ending::ZSTD_e_flush };
                context.compress_stream2(&mut output, &mut InBuffer::around(section), ending).map(drop)
            })
        })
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
