//! One writer to a file, and a few readers.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hopscope_model::TraceId;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, TransactionBehavior};

use super::folder::{Files, open_private, with_logs};
use super::{format, select};
use crate::codec::readable;
use crate::{Result, StoreError};

const MAX_READERS: usize = 6;
/// The write-ahead log cannot start again while anyone reads it.
const READ_TIME: Duration = Duration::from_secs(30);
/// A part wastes a share of its last page. Half this saves 5% of the disk, and makes scans a third slower.
const PAGE_BYTES: i64 = 4096;
/// The write-ahead log is copied into the file at this size. A page that changes often is copied only once.
const LOG_BYTES: i64 = 48 << 20;
/// A smaller log is not worth emptying.
const RESTING_LOG_BYTES: u64 = 4 << 20;
/// How many free pages are given back before others get a turn to write.
const PAGES_PER_STEP: u32 = 512;

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    /// On disk when the write returns.
    Synced,
    /// On disk with the next synced write.
    Deferred,
}

impl Durability {
    fn setting(self) -> &'static str {
        match self {
            Self::Synced => "FULL",
            Self::Deferred => "NORMAL",
        }
    }
}

pub(super) struct Writer(Mutex<(Connection, Durability)>);

impl Writer {
    pub fn open(path: &Path, migrations: &[&str]) -> Result<Self> {
        open_private(path)?;
        let mut connection = Connection::open_with_flags(path, FLAGS)?;
        if number(&connection, "PRAGMA page_count", [])? == 0 {
            connection.pragma_update(None, "page_size", PAGE_BYTES)?;
            connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(()))?;
        connection.pragma_update(None, "synchronous", Durability::Synced.setting())?;
        for (name, value) in [
            ("secure_delete", "ON"),
            ("temp_store", "MEMORY"),
            ("cache_size", "-4096"),
            ("journal_size_limit", &(2 * LOG_BYTES).to_string()),
        ] {
            connection.pragma_update(None, name, value)?;
        }
        let pages = LOG_BYTES / number(&connection, "PRAGMA page_size", [])?;
        connection.pragma_update(None, "wal_autocheckpoint", pages)?;
        connection.set_prepared_statement_cache_capacity(64);
        format::migrate(&mut connection, path, migrations)?;
        Ok(Self(Mutex::new((connection, Durability::Synced))))
    }

    pub fn with_cache_mb(mut self, megabytes: i64) -> Result<Self> {
        self.0.get_mut().0.pragma_update(None, "cache_size", -megabytes << 10)?;
        Ok(self)
    }

    /// Runs `work` as one transaction.
    pub fn write<T>(&self, durability: Durability, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.exclusive(|connection, current| {
            if *current != durability {
                connection.pragma_update(None, "synchronous", durability.setting())?;
                *current = durability;
            }
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let answer = work(&transaction)?;
            transaction.commit()?;
            Ok(answer)
        })
    }

    fn exclusive<T>(&self, work: impl FnOnce(&mut Connection, &mut Durability) -> T) -> T {
        let mut guard = self.0.lock();
        let (connection, durability) = &mut *guard;
        let answer = work(connection, durability);
        // Work done in steps must not take the lock back ahead of an append that waits.
        MutexGuard::unlock_fair(guard);
        answer
    }

    /// Empties the log if it is large and nobody is reading it, and frees the cache.
    pub fn rest(&self, path: &Path) -> Result<()> {
        let [_, log, _] = with_logs(path);
        if log.metadata().is_ok_and(|log| log.len() > RESTING_LOG_BYTES) {
            self.exclusive(|connection, _| {
                empty_log(connection)?;
                Ok::<_, StoreError>(connection.execute_batch("PRAGMA shrink_memory")?)
            })?;
        }
        Ok(())
    }

    /// Gives free pages back in small steps, and empties the log, which holds old versions of pages.
    pub fn shrink(&self) -> Result<()> {
        let step = |connection: &Connection| {
            connection.pragma(None, "incremental_vacuum", PAGES_PER_STEP, |_| Ok(()))?;
            number(connection, "PRAGMA freelist_count", [])
        };
        while self.write(Durability::Deferred, step)? > 0 {}
        let deadline = Instant::now() + READ_TIME;
        while !self.exclusive(|connection, _| empty_log(connection))? {
            if Instant::now() > deadline {
                return Err(StoreError::Unavailable("a long read is keeping removed data in the log".into()));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

/// Waits only briefly for readers, since appends wait in turn.
fn empty_log(connection: &Connection) -> Result<bool> {
    connection.busy_timeout(Duration::from_millis(10))?;
    let blocked = number(connection, "PRAGMA wal_checkpoint(TRUNCATE)", []);
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(blocked? == 0)
}

pub(super) struct Readers {
    database: PathBuf,
    search: PathBuf,
    /// A place for each reader that is not in use. They open on first use.
    idle: Mutex<Vec<Option<Connection>>>,
    returned: Condvar,
}

impl Readers {
    pub fn new(files: &Files) -> Self {
        let idle = Mutex::new((0..MAX_READERS).map(|_| None).collect());
        Self { database: files.database.clone(), search: files.search.clone(), idle, returned: Condvar::new() }
    }

    /// Runs `work` on one snapshot, for a limited time.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut idle = self.idle.lock();
        self.returned.wait_while(&mut idle, |idle| idle.is_empty());
        let mut loan = Loan { readers: self, connection: idle.pop().flatten() };
        drop(idle);
        let connection = match &mut loan.connection {
            Some(connection) => connection,
            empty => empty.insert(self.open()?),
        };
        let deadline = Instant::now() + READ_TIME;
        connection.progress_handler(2000, Some(move || Instant::now() > deadline))?;
        let snapshot = connection.transaction()?;
        work(&snapshot)
    }

    /// A reader outside the pool, with no limit on time.
    pub fn open(&self) -> Result<Connection> {
        let connection = Connection::open_with_flags(&self.database, FLAGS)?;
        connection.execute("ATTACH ? AS search", [self.search.as_os_str().as_encoded_bytes()])?;
        connection
            .execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -1024; PRAGMA search.cache_size = -256")?;
        connection.set_prepared_statement_cache_capacity(32);
        select::add_functions(&connection)?;
        Ok(connection)
    }
}

struct Loan<'a> {
    readers: &'a Readers,
    connection: Option<Connection>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.readers.idle.lock().push(self.connection.take().filter(Connection::is_autocommit));
        self.readers.returned.notify_one();
    }
}

/// Gives `visit` each row, and goes on past those that it finds damaged.
pub(super) fn each_row(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    mut visit: impl FnMut(&Row<'_>) -> Result<()>,
) -> Result<()> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        readable(visit(row))?;
    }
    Ok(())
}

/// The rows that `read` can read.
pub(super) fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    mut read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    each_row(connection, sql, params, |row| read(row).map(|value| all.push(value)))?;
    Ok(all)
}

pub(super) fn number(connection: &Connection, sql: &str, params: impl Params) -> Result<i64> {
    Ok(connection.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
}

/// Gives how many rows it changed.
pub(super) fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}

pub(super) fn blob<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_blob()?)
}

pub(super) fn trace_id(row: &Row<'_>, column: usize) -> Result<TraceId> {
    TraceId::try_from(blob(row, column)?).map_err(|error| StoreError::Damaged(format!("a trace id {error}")))
}

impl From<FromSqlError> for StoreError {
    fn from(error: FromSqlError) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            Some(ErrorCode::TooBig) => Self::Invalid(error.to_string()),
            Some(ErrorCode::OperationInterrupted) => {
                Self::Invalid(format!("the query took more than {} s; narrow the filter", READ_TIME.as_secs()))
            }
            Some(_) => Self::Unavailable(error.to_string()),
        }
    }
}
