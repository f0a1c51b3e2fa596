//! One project's store, with the ways in and out of it that every feature needs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hopscope_ingest::{Archive, ArchiveError, CommonPieces, Packer, annotation_part};
use hopscope_model::{Annotation, Part, ProjectName, RunSummary, TraceId};
use hopscope_store::{Document, KeyRange, Result, Store, StoreError};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::batches::batches_of_runs;
use crate::clock;
use crate::pipeline::Bell;
use crate::run_locks::{Hold, RunLocks};

const BODY_BYTES_AT_ONCE: u64 = 16 << 20;

pub struct Project {
    pub name: ProjectName,
    pub store: Arc<dyn Store>,
    /// Remembers what open runs have stored. Whoever removes a run or its bodies makes it forget them.
    pub packer: Mutex<Packer>,
    /// `None` if the store would keep each use of them.
    pub common_pieces: Option<Arc<CommonPieces>>,
    /// Held while stored parts are rewritten or removed, so that one does not undo the other.
    pub upkeep: Mutex<()>,
    /// A reader holds its run, and a repack closes it. A reader lists the parts first and loads their bodies as it
    /// goes, so it would take the run for thinned if they had been replaced.
    pub readings: Arc<RunLocks>,
    rejections: Mutex<BTreeMap<&'static str, Rejections>>,
    analysis: Arc<Bell>,
    parts_appended: AtomicUsize,
}

/// What was turned away for one reason since the server started.
#[derive(Clone, Default)]
pub struct Rejections {
    pub count: u64,
    pub latest: String,
}

impl Project {
    pub fn new(name: ProjectName, store: Arc<dyn Store>, analysis: Arc<Bell>) -> Self {
        let common_pieces = store.keeps_common_once().then(Arc::default);
        Self {
            name,
            store,
            packer: Packer::new(common_pieces.clone()).into(),
            common_pieces,
            upkeep: Mutex::default(),
            rejections: Mutex::default(),
            analysis,
            parts_appended: 0.into(),
            readings: Arc::default(),
        }
    }

    /// Stores parts durably and has their runs analysed.
    pub fn append(&self, parts: &[Part]) -> Result<()> {
        if !parts.is_empty() {
            self.store.append(parts)?;
            self.parts_appended.fetch_add(parts.len(), Ordering::Relaxed);
            self.analysis.ring();
        }
        Ok(())
    }

    /// By this server, since it started.
    pub fn parts_appended(&self) -> usize {
        self.parts_appended.load(Ordering::Relaxed)
    }

    pub fn annotate(&self, run: TraceId, annotations: &[Annotation]) -> Result<()> {
        self.append(&[annotation_part(run, annotations, clock::now())])
    }

    pub fn parts(&self, run: TraceId) -> Result<Vec<Part>> {
        Ok(self.store.parts(&[run])?.pop().unwrap_or_default())
    }

    /// The run as it was sent. Bodies are loaded as they are needed.
    pub fn archive(&self, run: TraceId) -> Result<Archive<'_>> {
        let hold = self.readings.hold([run]);
        Ok(self.archive_of(run, self.parts(run)?, Some(hold)))
    }

    /// Each run's parts, in order. They are read some runs at a time, since every query to a shared store is dear.
    pub fn parts_of_each<'a>(&'a self, runs: &'a [RunSummary]) -> impl Iterator<Item = Result<(Vec<Part>, Hold)>> {
        let read = |ids: Vec<TraceId>| {
            let holds = Vec::from_iter(ids.iter().map(|run| self.readings.hold([*run])));
            let mut parts = self.store.parts(&ids)?;
            self.store.preload_bodies(&mut parts, BODY_BYTES_AT_ONCE)?;
            Ok(Vec::from_iter(parts.into_iter().zip(holds).map(Ok)))
        };
        batches_of_runs(runs.iter().map(|run| (run.trace_id, Some(run.span_count))))
            .flat_map(move |runs| read(runs).unwrap_or_else(|error| vec![Err(error)]))
    }

    /// For parts that were listed after `hold` was taken. Whoever holds `upkeep` needs none.
    pub fn archive_of<'a>(&'a self, run: TraceId, parts: Vec<Part>, hold: Option<Hold>) -> Archive<'a> {
        let load = move |digests: &[u64]| {
            let _held = &hold;
            Ok(self.store.bodies(run, digests)?)
        };
        Archive::new(parts, Box::new(load))
    }

    pub fn count_rejection(&self, reason: &'static str, count: u64, message: &str) {
        let mut all = self.rejections.lock();
        let rejections = all.entry(reason).or_default();
        rejections.count += count;
        message.clone_into(&mut rejections.latest);
    }

    pub fn rejections(&self) -> BTreeMap<&'static str, Rejections> {
        self.rejections.lock().clone()
    }

    pub fn save<T: Serialize>(&self, collection: &str, key: &str, run: Option<TraceId>, value: &T) -> Result<()> {
        self.store.put_documents(collection, &[document(key, run, value)?])
    }

    pub fn load<T: DeserializeOwned>(&self, collection: &str, key: &str) -> Result<Option<T>> {
        self.store.document(collection, key)?.as_ref().map(read_document).transpose()
    }

    /// Keys and values.
    pub fn load_all<T: DeserializeOwned>(&self, collection: &str, range: &KeyRange) -> Result<Vec<(String, T)>> {
        let documents = self.store.documents(collection, range)?;
        documents.into_iter().map(|document| read_document(&document).map(|value| (document.key, value))).collect()
    }
}

pub fn document<T: Serialize>(key: &str, run: Option<TraceId>, value: &T) -> Result<Document> {
    let json = serde_json::to_string(value).map_err(|error| StoreError::Invalid(error.to_string()))?;
    Ok(Document { key: key.into(), run, json })
}

pub fn read_document<T: DeserializeOwned>(document: &Document) -> Result<T> {
    serde_json::from_str(&document.json)
        .map_err(|error| StoreError::Damaged(format!("document {:?}: {error}", document.key)))
}

/// A failure to load bodies keeps its kind, so that an outage is not taken for damage.
pub fn store_error(error: ArchiveError) -> StoreError {
    match error {
        ArchiveError::Load(cause) => match cause.downcast::<StoreError>() {
            Ok(error) => *error,
            Err(other) => StoreError::Unavailable(other.to_string()),
        },
        damage => StoreError::Damaged(damage.to_string()),
    }
}
