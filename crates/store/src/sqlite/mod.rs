//! The embedded store: a SQLite file to a project, and another for its search index.

mod bodies;
mod connection;
mod documents;
mod folder;
mod format;
mod parts;
mod queries;
mod rollups;
mod runs;
mod search;
mod select;
mod statistics;
mod upkeep;
mod user_sql;
mod view_table;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hopscope_model::{Nanos, ProjectName};
use parking_lot::Mutex;

use self::connection::{Readers, Writer};
use self::folder::Files;
use crate::{Backend, Result, Store, StoreError};

/// Enough for the pages of indexes that one batch of runs touches.
const CACHE_MB: i64 = 12;

/// Opens the data folder, creating it if need be.
///
/// It is refused if another server has it open, or if a newer version of Hopscope wrote it.
pub fn open_embedded(folder: &Path) -> Result<Arc<dyn Backend>> {
    let folder = std::path::absolute(folder).map_err(folder::failed(folder))?;
    let backend = Embedded { lock: Arc::new(folder::lock(&folder)?), folder, open: Mutex::default() };
    for name in backend.projects()? {
        match backend.project(&name) {
            Err(refusal @ StoreError::Refused(_)) => return Err(refusal),
            Err(error) => tracing::error!(project = %name, %error, "cannot open a project"),
            Ok(_) => {}
        }
    }
    Ok(Arc::new(backend))
}

struct Embedded {
    folder: PathBuf,
    open: Mutex<BTreeMap<ProjectName, Arc<Project>>>,
    lock: Arc<File>,
}

impl Backend for Embedded {
    fn projects(&self) -> Result<Vec<ProjectName>> {
        folder::projects(&self.folder)
    }

    fn project(&self, name: &ProjectName) -> Result<Arc<dyn Store>> {
        let mut open = self.open.lock();
        if let Some(project) = open.get(name) {
            return Ok(project.clone());
        }
        let project = Arc::new(Project::open(&self.folder, name, self.lock.clone())?);
        open.insert(name.clone(), project.clone());
        Ok(project)
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn lease(&self, _holder: &str, _term: Nanos) -> Result<bool> {
        Ok(true)
    }

    fn is_in_service(&self) -> Result<bool> {
        Ok(false)
    }
}

/// Fields close in this order. Whoever needs both writers takes `search` first.
struct Project {
    name: ProjectName,
    files: Files,
    readers: Readers,
    search: Writer,
    writer: Writer,
    /// Something may have been removed since the files were last shrunk.
    reclaimable: AtomicBool,
    _folder_lock: Arc<File>,
}

impl Project {
    fn open(folder: &Path, name: &ProjectName, lock: Arc<File>) -> Result<Self> {
        let files = Files::in_folder(folder, name)?;
        let writer = Writer::open(&files.database, format::PROJECT)?.with_cache_mb(CACHE_MB)?;
        rollups::recount(&writer)?;
        let project = Self {
            name: name.clone(),
            readers: Readers::new(&files),
            search: search::open(&files.search, &writer)?,
            writer,
            files,
            reclaimable: AtomicBool::new(true),
            _folder_lock: lock,
        };
        project.erase_again()?;
        Ok(project)
    }
}

#[cfg(test)]
mod tests {
    use hopscope_model::{Origin, Part, Timestamp, TraceId};

    use super::connection::Durability;
    use super::*;
    use crate::Parts;

    #[test]
    fn only_synced_writes_wait_for_the_disk() {
        let folder = tempfile::tempdir().unwrap();
        let writer = Writer::open(&folder.path().join("a.db"), format::PROJECT).unwrap();
        let setting =
            |durability| writer.write(durability, |db| connection::number(db, "PRAGMA synchronous", [])).unwrap();
        assert_eq!([Durability::Synced, Durability::Deferred, Durability::Synced].map(setting), [2, 1, 2]);
    }

    #[test]
    fn a_full_disk_loses_nothing_and_passes() {
        let folder = tempfile::tempdir().unwrap();
        let lock = Arc::new(folder::lock(folder.path()).unwrap());
        let project = Project::open(folder.path(), &ProjectName::default(), lock).unwrap();
        let limit_pages = |pages: u32| {
            project.writer.write(Durability::Synced, |db| Ok(db.pragma_update(None, "max_page_count", pages)?)).unwrap()
        };
        let trace_id = TraceId::new(1).unwrap();
        let part = |digest, bytes| {
            let (metadata, bodies) = (vec![1], vec![2; bytes]);
            Part {
                trace_id,
                digest,
                received: Timestamp(0),
                origin: Origin::Live,
                metadata,
                bodies,
                common: Vec::new(),
            }
        };
        project.append(&[part(1, 10)]).unwrap();
        limit_pages(1);
        let batch = [part(2, 10), part(3, 1 << 20)];
        assert!(matches!(project.append(&batch), Err(StoreError::Unavailable(_))));
        assert_eq!(project.parts(&[trace_id]).unwrap()[0].len(), 1);
        limit_pages(10_000);
        project.append(&batch).unwrap();
        assert_eq!(project.bodies(trace_id, &[1, 2, 3]).unwrap().len(), 3);
    }
}
