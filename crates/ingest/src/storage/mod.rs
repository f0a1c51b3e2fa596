//! What a run looks like at rest: parts, each with its metadata apart from its bodies.

mod archive;
mod blob;
mod common;
mod cut;
mod format;
mod pack;
mod search;
pub mod spans;

pub use archive::{Archive, ArchiveError, BodyLoader};
pub use common::CommonPieces;
pub use cut::{Cuts, Piece};
pub use format::{Contents, Flags, annotation_part};
pub use pack::Packer;
pub use search::Hit;
