//! Normalises and packs a stored run afresh.

use hopscope_ingest::Packer;
use hopscope_model::{Origin, Part, TraceId};
use hopscope_store::Result;
use parking_lot::MutexGuard;

use crate::app::App;
use crate::project::Project;

/// A run that came a few spans at a time compresses badly until it is packed as one.
const FRAGMENTED_FROM_PARTS: u64 = 4;
/// On average, as stored.
const FRAGMENT_BYTES: u64 = 8 << 10;

#[derive(PartialEq)]
pub enum Repacking {
    Done,
    /// Someone is reading the run.
    Later,
    /// It is thinned or damaged, or the store failed.
    Impossible,
}

pub fn is_fragmented(project: &Project, parts: &[Part]) -> Result<bool> {
    let count = parts.iter().filter(|part| part.origin != Origin::Annotation).count() as u64;
    if count < FRAGMENTED_FROM_PARTS {
        return Ok(false);
    }
    let size = project.store.run_sizes(&[parts[0].trace_id])?.pop().unwrap_or_default();
    Ok(size.body_bytes + size.metadata_bytes < count * FRAGMENT_BYTES)
}

/// Takes the guard of [`Project::upkeep`]. Unless it is done, the run stays as it was.
pub fn repack(app: &App, project: &Project, run: TraceId, _upkeep: &MutexGuard<'_, ()>) -> Repacking {
    let attempt = || -> anyhow::Result<Repacking> {
        let mut parts = project.parts(run)?;
        parts.retain(|part| part.origin != Origin::Annotation);
        let old: Vec<u64> = parts.iter().map(|part| part.digest).collect();
        let packer = Packer::new(project.common_pieces.clone());
        let Some(new) = project.archive_of(run, parts, None).repack(&app.decoder, packer)? else {
            return Ok(Repacking::Impossible);
        };
        let Some(_closure) = project.readings.close_one(run) else { return Ok(Repacking::Later) };
        project.packer.lock().forget(run);
        project.store.replace_parts(run, &old, &new)?;
        Ok(Repacking::Done)
    };
    let outcome = attempt().inspect_err(|error| tracing::warn!(%run, "cannot repack this run: {error:#}"));
    outcome.unwrap_or(Repacking::Impossible)
}
