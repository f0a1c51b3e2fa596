//! What can wait until a run has settled and the server is quiet: its search index, and tighter packing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hopscope_model::TraceId;
use hopscope_store::{Result, Tokeniser};
use parking_lot::MutexGuard;

use super::Background;
use super::repack::{is_fragmented, repack};
use crate::app::App;
use crate::project::Project;

/// Search reads unindexed runs directly, so waiting costs no results, and larger batches cost less.
const GATHER_FOR: Duration = Duration::from_secs(5);
const RUNS_PER_BATCH: usize = 1536;
const WORD_BYTES_PER_WRITE: usize = 24 << 20;
const RUNS_PER_READ: usize = 384;
const BODY_BYTES_PER_READ: u64 = 20 << 20;

pub fn start(app: &Arc<App>) {
    let mut waiting_since: Option<Instant> = None;
    Background::spawn(app, "indexing", app.background.indexing.clone(), move |app| {
        if let Some(left) = GATHER_FOR.checked_sub(waiting_since.get_or_insert_with(Instant::now).elapsed()) {
            return Ok(Some(left));
        }
        let began = Instant::now();
        let mut indexed = 0;
        for project in app.projects() {
            indexed += index_batch(app, &project)?;
        }
        if indexed < RUNS_PER_BATCH {
            waiting_since = None;
            if app.intake.is_idle() {
                app.projects().iter().try_for_each(|project| project.store.rest())?;
            }
            return Ok(None);
        }
        if !app.intake.is_idle() {
            std::thread::sleep(began.elapsed());
        }
        Ok(Some(Duration::ZERO))
    });
}

fn index_batch(app: &App, project: &Project) -> Result<usize> {
    let mut upkeep = project.upkeep.lock();
    let runs = project.store.unindexed(RUNS_PER_BATCH)?;
    let (mut tokeniser, mut entries, mut bytes) = (Tokeniser::default(), Vec::new(), 0);
    for runs in runs.chunks(RUNS_PER_READ).take_while(|_| !app.is_stopping()) {
        // Only the embedded store refuses the words of a run that has lost its bodies since they were read.
        if !app.backend.is_shared() {
            MutexGuard::bump(&mut upkeep);
        }
        let mut all_parts = project.store.parts(&Vec::from_iter(runs.iter().map(|version| version.trace_id)))?;
        project.store.preload_bodies(&mut all_parts, BODY_BYTES_PER_READ)?;
        for (version, parts) in runs.iter().zip(all_parts) {
            let run = version.trace_id;
            // Other servers may be reading the parts of a shared store.
            let fragmented = !app.backend.is_shared() && is_fragmented(project, &parts)?;
            let text = project.archive_of(run, parts, None).text().or_else(|error| skip_if_damaged(run, error))?;
            if fragmented {
                // One that is being read stays as it is, which costs only space.
                repack(app, project, run, &upkeep);
            }
            let words = tokeniser.words(&text);
            bytes += words.bytes();
            entries.push((*version, words));
            if bytes >= WORD_BYTES_PER_WRITE {
                project.store.index_words(&std::mem::take(&mut entries))?;
                bytes = 0;
            }
        }
    }
    if !entries.is_empty() {
        project.store.index_words(&entries)?;
        tracing::debug!(project = %project.name, runs = runs.len(), "indexed");
    }
    Ok(runs.len())
}

/// Damage will not pass, so it is reported once and the run is indexed as empty.
fn skip_if_damaged(run: TraceId, error: hopscope_ingest::ArchiveError) -> Result<String> {
    match crate::project::store_error(error) {
        hopscope_store::StoreError::Damaged(error) => {
            tracing::error!(%run, error, "this run cannot be searched");
            Ok(String::new())
        }
        error => Err(error),
    }
}
