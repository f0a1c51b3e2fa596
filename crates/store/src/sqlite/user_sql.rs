//! A user's own query. It runs in an empty database that has only the views.

use std::time::Instant;

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode};
use serde_json::Value;

use super::connection::Readers;
use super::view_table::{add_views, memory_used};
use crate::codec::hex;
use crate::views::{MAX_ANSWER_BYTES, MAX_QUERY_BYTES, VIEWS, only_views};
use crate::{Result, SqlLimits, StoreError, Table};

const MAX_VALUE_BYTES: i32 = 256 << 10;
const MAX_STEPS: i32 = 5_000;
const MAX_WORKING_BYTES: i64 = 64 << 20;

/// SQLite counts memory for the whole process, so queries run one at a time.
static TURN: Mutex<()> = Mutex::new(());

pub(super) fn run(readers: &Readers, query: &str, limits: SqlLimits) -> Result<Table> {
    let Some(_turn) = TURN.try_lock_for(limits.time.to_std()) else {
        return Err(StoreError::Unavailable("other SQL queries are running; try again".into()));
    };
    let start = Instant::now();
    let late = move || start.elapsed() > limits.time.to_std();
    let mut source = readers.open()?;
    source.execute_batch("BEGIN")?;
    source.progress_handler(1000, Some(late))?;

    let mut sandbox = Connection::open_in_memory()?;
    add_views(&sandbox, source)?;
    for view in &VIEWS {
        // A view's first use declares it, which the authorizer would refuse.
        sandbox.prepare(&format!("SELECT 1 FROM {}", view.name))?;
    }
    sandbox.execute_batch("PRAGMA temp_store = FILE; PRAGMA query_only = ON")?;
    sandbox.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, MAX_QUERY_BYTES as i32)?;
    sandbox.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    sandbox.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, MAX_STEPS)?;
    sandbox.authorizer(Some(authorize))?;
    let ceiling = memory_used() + MAX_WORKING_BYTES;
    sandbox.progress_handler(200, Some(move || late() || memory_used() > ceiling))?;

    answer(&sandbox, query, limits.rows).map_err(|error| {
        StoreError::Invalid(match (error.sqlite_error_code(), error) {
            _ if late() => format!("the query took more than {}", limits.time),
            (Some(ErrorCode::OperationInterrupted), _) => {
                format!("the query needs more than {} MB", MAX_WORKING_BYTES >> 20)
            }
            (Some(ErrorCode::OutOfMemory), _) => "the query is too complex".into(),
            (Some(ErrorCode::TooBig), _) => {
                format!("a query may have {} kB, and a value {} kB", MAX_QUERY_BYTES / 1000, MAX_VALUE_BYTES >> 10)
            }
            (Some(ErrorCode::AuthorizationForStatementDenied), _) | (_, Error::InvalidQuery) => only_views(),
            (_, Error::MultipleStatement) => "only one statement is allowed".into(),
            (_, Error::SqlInputError { msg, .. }) => msg,
            (_, error) => error.to_string(),
        })
    })
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let allowed = match context.action {
        AuthAction::Select | AuthAction::Recursive => true,
        // A read of no column is how SQLite reports `count(*)`, even of a `WITH` table.
        AuthAction::Read { table_name, column_name } => {
            column_name.is_empty()
                || VIEWS.iter().any(|view| view.name == table_name)
                || matches!(table_name, "json_each" | "json_tree")
        }
        AuthAction::Function { function_name } => !matches!(function_name, "load_extension" | "fts3_tokenizer"),
        _ => false,
    };
    if allowed { Authorization::Allow } else { Authorization::Deny }
}

fn answer(sandbox: &Connection, query: &str, max_rows: usize) -> rusqlite::Result<Table> {
    let mut statement = sandbox.prepare(query)?;
    if statement.column_count() == 0 || !statement.readonly() {
        return Err(Error::InvalidQuery);
    }
    let columns: Vec<_> = statement.column_names().map(String::from).collect();
    let (mut rows, mut bytes, mut found) = (Vec::new(), 0, statement.query([])?);
    while let Some(row) = found.next()? {
        if rows.len() == max_rows || bytes > MAX_ANSWER_BYTES {
            return Ok(Table { columns, rows, truncated: true });
        }
        let values = (0..columns.len()).map(|at| row.get_ref(at).map(json)).collect::<rusqlite::Result<Vec<_>>>()?;
        bytes += values.iter().map(|value| size_of::<Value>() + value.as_str().map_or(0, str::len)).sum::<usize>();
        rows.push(values);
    }
    Ok(Table { columns, rows, truncated: false })
}

fn json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => hex(bytes).into(),
    }
}
