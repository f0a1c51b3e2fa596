//! One project's store, with the ways in and out of it that every feature needs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hopscope_ingest::{Archive, ArchiveError, Packer, annotation_part};
use hopscope_model::{Annotation, Part, ProjectName, TraceId};
use hopscope_store::{Document, KeyRange, Result, Store, StoreError};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::clock;
use crate::pipeline::Bell;

pub struct Project {
    pub name: ProjectName,
    pub store: Arc<dyn Store>,
    /// Remembers what open runs have stored. Whoever removes a run or its bodies makes it forget them.
    pub packer: Mutex<Packer>,
    /// Held while stored parts are rewritten or removed, so that one does not undo the other.
    pub upkeep: Mutex<()>,
    rejections: Mutex<BTreeMap<&'static str, Rejections>>,
    analysis: Arc<Bell>,
    parts_appended: AtomicUsize,
    /// A run for each [`Reading`].
    readings: Mutex<Vec<TraceId>>,
}

/// While it is held, the run's parts are not replaced, so the bodies of those that were listed can be loaded.
pub struct Reading<'a> {
    project: &'a Project,
    run: TraceId,
}

/// What was turned away for one reason since the server started.
#[derive(Clone, Default)]
pub struct Rejections {
    pub count: u64,
    pub latest: String,
}

impl Project {
    pub fn new(name: ProjectName, store: Arc<dyn Store>, analysis: Arc<Bell>) -> Self {
        Self {
            name,
            store,
            packer: Mutex::default(),
            upkeep: Mutex::default(),
            rejections: Mutex::default(),
            analysis,
            parts_appended: 0.into(),
            readings: Mutex::default(),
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
        let reading = self.begin_reading(run);
        Ok(reading.archive(self.parts(run)?))
    }

    /// Call it before listing the run's parts, unless `upkeep` is held.
    pub fn begin_reading(&self, run: TraceId) -> Reading<'_> {
        self.readings.lock().push(run);
        Reading { project: self, run }
    }

    /// False if someone is reading the run, which then stays as it is.
    pub fn replace_parts(&self, run: TraceId, old: &[u64], new: &[Part]) -> Result<bool> {
        let readings = self.readings.lock();
        if readings.contains(&run) {
            return Ok(false);
        }
        self.packer.lock().forget(run);
        self.store.replace_parts(run, old, new).map(|()| true)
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

impl<'a> Reading<'a> {
    pub fn archive(self, parts: Vec<Part>) -> Archive<'a> {
        Archive::new(parts, Box::new(move |digests| Ok(self.bodies(digests)?)))
    }

    fn bodies(&self, digests: &[u64]) -> Result<Vec<(u64, Vec<u8>)>> {
        self.project.store.bodies(self.run, digests)
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        let mut readings = self.project.readings.lock();
        if let Some(at) = readings.iter().position(|run| *run == self.run) {
            readings.swap_remove(at);
        }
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
