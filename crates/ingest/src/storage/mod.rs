//! What a run looks like at rest: parts, each with its metadata apart from its bodies.

mod archive;
mod cut;
mod format;
mod pack;
mod search;

pub use archive::{Archive, ArchiveError, BodyLoader};
pub use cut::Cuts;
pub use format::{Contents, Flags, annotation_part};
pub use pack::Packer;
pub use search::Hit;
