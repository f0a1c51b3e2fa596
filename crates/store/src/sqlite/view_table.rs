//! Each view as a virtual table, whose rows are unpacked from the runs as they are read.

// SQLite's interface asks for the layout of these two structs to be vouched for.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Arc, Mutex};

use hopscope_model::{RunSummary, TraceId};
use rusqlite::vtab::{Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor};
use rusqlite::{Connection, Error, ffi};

use super::connection::{blob, each_row};
use super::runs::with_scores;
use crate::codec::decode;
use crate::facts::Facts;
use crate::views::{Read, Row, VIEWS, View};

/// The plan for reading one run, by its id.
const BY_ID: c_int = 1;

/// Gives `sandbox` the views, and nothing else of the project that `source` reads.
pub(super) fn add_views(sandbox: &Connection, source: Connection) -> rusqlite::Result<()> {
    const MODULE: Module<ViewTable> = Module::eponymous_only_module();
    let source = Arc::new(Mutex::new(source));
    VIEWS.iter().try_for_each(|view| sandbox.create_module(view.name, &MODULE, Some((view, source.clone()))))
}

/// The bytes that SQLite has allocated in the whole process.
pub(super) fn memory_used() -> i64 {
    // SAFETY: it takes no arguments and may be called from any thread.
    unsafe { ffi::sqlite3_memory_used() }
}

#[repr(C)]
struct ViewTable {
    base: ffi::sqlite3_vtab,
    view: &'static View,
    source: Arc<Mutex<Connection>>,
}

// SAFETY: the pointers in `base` belong to the connection, and move between threads only with it.
unsafe impl Send for ViewTable {}

// SAFETY: the struct is `repr(C)`, and its first field is SQLite's.
unsafe impl VTab for ViewTable {
    type Aux = (&'static View, Arc<Mutex<Connection>>);
    type Cursor<'a> = ViewCursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        aux: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        table: &str,
        _arguments: &[&str],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        let (view, source) = aux.cloned().ok_or_else(|| Error::ModuleError(format!("no such view: {table}")))?;
        let columns = view.columns.iter().map(|column| match column.read {
            Read::Text(_) => format!("{} TEXT", column.name),
            Read::Integer(_) => format!("{} INTEGER", column.name),
            Read::Real(_) => format!("{} REAL", column.name),
        });
        let schema = CString::new(format!("CREATE TABLE x ({})", columns.collect::<Vec<_>>().join(", ")))?;
        Ok((schema.into(), Self { base: Default::default(), view, source }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> rusqlite::Result<bool> {
        let by_id = info.constraints().enumerate().position(|(at, constraint)| {
            constraint.is_usable()
                && constraint.column() == 0
                && constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
                && info.collation(at) == Ok("BINARY")
        });
        if let Some(at) = by_id {
            info.constraint_usage(at).set_argv_index(1);
            info.set_idx_num(BY_ID);
        }
        let rows = if by_id.is_some() { 10 } else { 1_000_000 };
        info.set_estimated_rows(rows);
        info.set_estimated_cost(rows as f64);
        Ok(true)
    }

    fn open(&self) -> rusqlite::Result<ViewCursor<'_>> {
        Ok(ViewCursor { base: Default::default(), table: self, only: None, after: 0, runs: Vec::new(), index: 0 })
    }
}

struct Unpacked {
    id: i64,
    summary: RunSummary,
    facts: Option<Facts>,
    rows: usize,
}

#[repr(C)]
struct ViewCursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    table: &'a ViewTable,
    only: Option<[u8; 16]>,
    /// The row id of the last run read.
    after: i64,
    /// The runs that have been read and have rows to give, the current one last.
    runs: Vec<Unpacked>,
    index: usize,
}

impl ViewCursor<'_> {
    fn refill(&mut self) -> rusqlite::Result<()> {
        let count = self.table.view.rows;
        let facts = match count {
            None => "NULL",
            Some(_) => "(SELECT facts FROM details WHERE run = id), (SELECT scores FROM scores WHERE run = id)",
        };
        let only = if self.only.is_some() { "trace_id = ?2" } else { "?2 IS NULL" };
        let sql = format!("SELECT id, summary, {facts} FROM runs WHERE id > ?1 AND {only} ORDER BY id LIMIT 16");
        let source = self.table.source.lock().map_err(|error| Error::ModuleError(error.to_string()))?;
        let mut before = -1;
        while self.runs.is_empty() && before != self.after {
            before = self.after;
            let read = each_row(&source, &sql, (before, self.only), |row| {
                self.after = row.get(0)?;
                let facts = count.map(|_| with_scores(row, 2, 3)).transpose()?;
                let rows = count.zip(facts.as_ref()).map_or(1, |(count, facts)| count(facts));
                if rows > 0 {
                    self.runs.push(Unpacked { id: self.after, summary: decode(blob(row, 1)?)?, facts, rows });
                }
                Ok(())
            });
            read.map_err(|error| Error::ModuleError(error.to_string()))?;
        }
        self.runs.reverse();
        Ok(())
    }
}

// SAFETY: the struct is `repr(C)`, and its first field is SQLite's.
unsafe impl VTabCursor for ViewCursor<'_> {
    fn filter(&mut self, plan: c_int, _: Option<&CStr>, arguments: &Filters<'_>) -> rusqlite::Result<()> {
        // No run has the id of zeros.
        let wanted =
            || arguments.get::<String>(0).ok().and_then(|id| id.parse().ok()).map_or([0; 16], TraceId::to_bytes);
        (self.only, self.after, self.index) = ((plan == BY_ID).then(wanted), 0, 0);
        self.runs.clear();
        self.refill()
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        self.index += 1;
        if self.runs.pop_if(|run| self.index >= run.rows).is_some() {
            self.index = 0;
        }
        if self.runs.is_empty() && self.only.is_none() { self.refill() } else { Ok(()) }
    }

    fn eof(&self) -> bool {
        self.runs.is_empty()
    }

    fn column(&self, result: &mut Context, column: c_int) -> rusqlite::Result<()> {
        let Some((run, column)) = self.runs.last().zip(self.table.view.columns.get(column as usize)) else {
            return Ok(());
        };
        let row = Row { run: &run.summary, facts: run.facts.as_ref(), index: self.index };
        match column.read {
            Read::Text(read) => result.set_result(read(&row)),
            Read::Integer(read) => result.set_result(read(&row)),
            Read::Real(read) => result.set_result(read(&row)),
        }
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        Ok(self.runs.last().map_or(0, |run| run.id << 24 | self.index as i64))
    }
}
