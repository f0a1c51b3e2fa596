//! The data folder: a lock, and three files to a project, all private to their owner.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hopscope_model::{ProjectName, TraceId};

use crate::{Result, StoreError};

pub(super) struct Files {
    pub database: PathBuf,
    pub search: PathBuf,
    /// The ids of erased runs. No backup has it, so that no restore replaces it.
    erased: PathBuf,
}

impl Files {
    /// Creates the folders that the files go in.
    pub fn in_folder(folder: &Path, project: &ProjectName) -> Result<Self> {
        let projects = projects_folder(folder)?;
        let [database, search, erased] =
            ["db", "search.db", "erased"].map(|end| projects.join(format!("{project}.{end}")));
        Ok(Self { database, search, erased })
    }

    pub fn note_erased(&self, runs: &[TraceId]) -> Result<()> {
        let mut file = open_private(&self.erased)?;
        let bytes: Vec<u8> = runs.iter().flat_map(|run| run.to_bytes()).collect();
        let mut append = || {
            // A torn write must not shift the ids that follow it.
            file.set_len(file.metadata()?.len() / 16 * 16)?;
            file.write_all(&bytes)?;
            file.sync_all()
        };
        append().map_err(failed(&self.erased))
    }

    pub fn erased(&self) -> Result<Vec<TraceId>> {
        let mut bytes = Vec::new();
        open_private(&self.erased)?.read_to_end(&mut bytes).map_err(failed(&self.erased))?;
        Ok(bytes.chunks_exact(16).filter_map(|id| TraceId::try_from(id).ok()).collect())
    }

    pub fn bytes(&self) -> u64 {
        let paths = [&self.database, &self.search].into_iter().flat_map(|path| with_logs(path));
        paths.chain([self.erased.clone()]).filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum()
    }
}

/// A database, then its write-ahead log and that log's index.
pub(super) fn with_logs(database: &Path) -> [PathBuf; 3] {
    ["db", "db-wal", "db-shm"].map(|extension| database.with_extension(extension))
}

pub(super) fn remove_database(database: &Path) -> Result<()> {
    let present = with_logs(database).into_iter().filter(|path| path.exists());
    present.rev().try_for_each(|path| fs::remove_file(&path).map_err(failed(&path)))
}

/// Held for as long as the file is open.
pub(super) fn lock(folder: &Path) -> Result<File> {
    projects_folder(folder)?;
    let path = folder.join("lock");
    let file = open_private(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(failed(&path)(error)),
        Err(TryLockError::WouldBlock) => Err(StoreError::Refused(format!(
            "another hopscope server is using {}; stop it, or choose another folder",
            folder.display()
        ))),
    }
}

pub(super) fn projects(folder: &Path) -> Result<Vec<ProjectName>> {
    let folder = projects_folder(folder)?;
    let entries = fs::read_dir(&folder).map_err(failed(&folder))?.flatten();
    let mut names: Vec<_> =
        entries.filter_map(|file| file.file_name().to_str()?.strip_suffix(".db")?.parse().ok()).collect();
    names.sort_unstable();
    Ok(names)
}

fn projects_folder(folder: &Path) -> Result<PathBuf> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
        builder.mode(0o700);
        // A folder with other things in it, or someone else's, is not ours to close.
        if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).ok();
        }
    }
    let projects = folder.join("projects");
    builder.recursive(true).create(&projects).map_err(failed(&projects))?;
    Ok(projects)
}

/// Creates the file if it is new. SQLite gives a database's logs the same permissions.
pub(super) fn open_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path).map_err(failed(path))
}

pub(super) fn failed(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |error| StoreError::Unavailable(format!("{}: {error}", path.display()))
}
