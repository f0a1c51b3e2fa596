//! From a request's bytes to stored, analysed and indexed runs.
//!
//! ```text
//! intake: admit, decode ─► writer: pack, commit, reply ─► store ─► analyst ─► indexer
//! ```
//!
//! The store is the only state that matters. The analyst reads runs back from it, so it makes no
//! difference whether a span came a moment ago, before a crash, or through another server.

mod analyse;
mod analyst;
mod background;
mod budget;
mod events;
mod hop_baselines;
mod indexer;
mod intake;
mod outlook;
mod pause;
mod repack;
mod schedule;
mod writer;

pub use analyse::{RunUpdate, read_run, read_runs};
pub use background::{Background, Bell, release_lease};
pub use budget::Reservation;
pub use events::Events;
pub use intake::{Compression, Intake, Payload, Receipt, Refusal, ingest};

use std::sync::Arc;

use crate::app::App;

pub fn start(app: &Arc<App>) {
    if app.backend.is_shared() {
        background::hold_lease(app);
    }
    analyst::start(app);
    indexer::start(app);
}
