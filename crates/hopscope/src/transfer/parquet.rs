//! The SQL views as Parquet files. They are read through the SQL API, so that the two cannot differ.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use hopscope_model::RunSummary;
use indicatif::ProgressBar;
use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

use super::export::create;
use crate::api::sql::{SqlRequest, SqlResult};
use crate::cli::Client;

const VIEWS: [&str; 6] = ["runs", "spans", "agents", "hops", "findings", "scores"];
/// In a query's answer, and at least in a row group.
const ROWS_AT_ONCE: usize = 20_000;

pub struct Tables<'a> {
    client: &'a Client,
    tables: Vec<Table>,
}

struct Table {
    view: &'static str,
    columns: Vec<String>,
    unwritten: Vec<Vec<Value>>,
    writer: SerializedFileWriter<File>,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Integer,
    Real,
    Flag,
    Time,
}

impl Kind {
    /// An answer has no types, and a column may be all nulls; but the views name their columns by what they hold.
    fn of(column: &str) -> Self {
        match column.rsplit('_').next().unwrap_or_default() {
            "usd" | "ms" | "score" | "value" => Self::Real,
            "tokens" | "count" | "calls" | "bytes" | "invocations" | "errors" | "retries" | "attempts" => Self::Integer,
            "settled" | "pinned" | "critical" | "counted" | "repaired" => Self::Flag,
            "time" => Self::Time,
            _ => Self::Text,
        }
    }
}

impl<'a> Tables<'a> {
    pub fn create(client: &'a Client, folder: &Path) -> anyhow::Result<Self> {
        let tables = VIEWS.into_iter().map(|view| Table::create(client, folder, view));
        Ok(Self { client, tables: tables.collect::<anyhow::Result<_>>()? })
    }

    pub fn add(&mut self, mut runs: &[RunSummary], progress: &ProgressBar) -> anyhow::Result<()> {
        while !runs.is_empty() {
            let mut spans = 0;
            let fitting = runs.iter().take_while(|run| {
                spans += run.span_count;
                spans <= ROWS_AT_ONCE as u64
            });
            let (batch, later) = runs.split_at(fitting.count().max(1));
            let ids: Vec<String> = batch.iter().map(|run| format!("'{}'", run.trace_id)).collect();
            self.tables.iter_mut().try_for_each(|table| table.add(self.client, &ids.join(",")))?;
            progress.inc(batch.iter().map(|run| run.span_count).sum());
            runs = later;
        }
        Ok(())
    }

    pub fn close(self) -> anyhow::Result<()> {
        self.tables.into_iter().try_for_each(|mut table| {
            table.write_group()?;
            Ok(table.writer.close().map(drop)?)
        })
    }
}

impl Table {
    fn create(client: &Client, folder: &Path, view: &'static str) -> anyhow::Result<Self> {
        let columns = query(client, format!("SELECT * FROM {view} LIMIT 0"))?.columns;
        let fields = columns.iter().map(|name| match Kind::of(name) {
            Kind::Text => format!("optional binary {name} (STRING);"),
            Kind::Integer => format!("optional int64 {name};"),
            Kind::Real => format!("optional double {name};"),
            Kind::Flag => format!("optional boolean {name};"),
            Kind::Time => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
        });
        let schema = parse_message_type(&format!("message {view} {{ {} }}", fields.collect::<String>()))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = create(folder, &format!("{view}.parquet"))?;
        let writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
        Ok(Self { view, columns, unwritten: Vec::new(), writer })
    }

    fn add(&mut self, client: &Client, ids: &str) -> anyhow::Result<()> {
        let select = format!("SELECT * FROM {} WHERE trace_id IN ({ids})", self.view);
        let whole = query(client, select.clone())?;
        if !whole.truncated {
            return self.append(whole.rows);
        }
        // Only a huge run gets here. Spans are paged by their id, which keeps each query's memory small.
        let span_id = self.columns.iter().position(|name| name == "span_id").filter(|_| self.view == "spans");
        let (mut after, mut offset) = (String::new(), 0);
        loop {
            let paging = match span_id {
                Some(_) => format!("AND span_id > '{after}' ORDER BY span_id LIMIT {ROWS_AT_ONCE}"),
                None => format!("ORDER BY \"{}\" LIMIT {ROWS_AT_ONCE} OFFSET {offset}", self.columns.join("\",\"")),
            };
            let page = query(client, format!("{select} {paging}"))?;
            let Some(last) = page.rows.last() else { return Ok(()) };
            span_id.and_then(|at| last.get(at)?.as_str()).unwrap_or_default().clone_into(&mut after);
            offset += page.rows.len();
            self.append(page.rows)?;
        }
    }

    fn append(&mut self, rows: Vec<Vec<Value>>) -> anyhow::Result<()> {
        self.unwritten.extend(rows);
        if self.unwritten.len() >= ROWS_AT_ONCE { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> anyhow::Result<()> {
        let rows = std::mem::take(&mut self.unwritten);
        if rows.is_empty() {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for (at, name) in self.columns.iter().enumerate() {
            let mut column = group.next_column()?.context("the schema has too few columns")?;
            let cells = rows.iter().map(|row| row.get(at).unwrap_or(&Value::Null));
            let micros = |cell: &Value| Some(cell.as_str()?.parse::<jiff::Timestamp>().ok()?.as_microsecond());
            let written = match Kind::of(name) {
                Kind::Text => write::<ByteArrayType>(&mut column, cells, |cell| Some(cell.as_str()?.into())),
                Kind::Integer => write::<Int64Type>(&mut column, cells, Value::as_i64),
                Kind::Real => write::<DoubleType>(&mut column, cells, Value::as_f64),
                Kind::Flag => write::<BoolType>(&mut column, cells, |cell| Some(cell.as_i64()? != 0)),
                Kind::Time => write::<Int64Type>(&mut column, cells, micros),
            };
            written.with_context(|| format!("cannot write {}.{name}", self.view))?;
            column.close()?;
        }
        Ok(group.close().map(drop)?)
    }
}

fn write<'a, T: DataType>(
    column: &mut SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = &'a Value>,
    read: impl Fn(&Value) -> Option<T::T>,
) -> anyhow::Result<()> {
    let (mut values, mut present) = (Vec::new(), Vec::new());
    for cell in cells {
        match read(cell) {
            Some(value) => values.push(value),
            None if cell.is_null() => {}
            None => bail!("{cell} does not fit the column's type"),
        }
        present.push(i16::from(!cell.is_null()));
    }
    Ok(column.typed::<T>().write_batch(&values, Some(&present), None).map(drop)?)
}

fn query(client: &Client, query: String) -> anyhow::Result<SqlResult> {
    client.fetch(client.post("/api/sql").json(&SqlRequest { query, limit: Some(ROWS_AT_ONCE), csv: false }))
}
