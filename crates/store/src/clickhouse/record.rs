//! A run's row in `records`. One list gives both the table's columns and their values.

use std::sync::LazyLock;

use foldhash::HashMap;
use hopscope_model::filter::SortKey;
use hopscope_model::{Timestamp, TraceId};

use super::wire::{Blob, Put, joined, put_array};
use crate::codec::encode;
use crate::paging::{SortValue, sort_value};
use crate::rollup::{Bin, Cell, Columns, Facet, Group, Share, Sink};
use crate::views::{Read, Row, VIEWS, View};
use crate::{Result, StoredRun};

/// The columns that come before [`columns`], and are all that a deleted row has.
const KEY: &str = "project, start, trace_id, version, deleted";

/// Lists sort by these, or by `start`.
const SORTS: [(SortKey, &str, &str); 9] = [
    (SortKey::Duration, "by_duration", "Int64"),
    (SortKey::Cost, "by_cost", "Int64"),
    (SortKey::Tokens, "by_tokens", "Int64"),
    (SortKey::Score, "by_score", "Float64"),
    (SortKey::Findings, "by_findings", "Int64"),
    (SortKey::Agents, "by_agents", "Int64"),
    (SortKey::Status, "by_status", "Int64"),
    (SortKey::Workflow, "by_workflow", "String"),
    (SortKey::Query, "by_query", "String"),
];

pub(super) struct Column {
    pub name: String,
    pub kind: String,
    write: Box<Write>,
}

type Write = dyn Fn(&Record<'_>, &mut Vec<u8>) + Send + Sync;

pub(super) fn sort_column(key: SortKey) -> &'static str {
    SORTS.iter().find(|(other, ..)| *other == key).map_or("start", |(_, name, _)| name)
}

/// The nested table that holds a run's share in a facet, one row to a group.
pub(super) fn cells_of(facet: Facet) -> String {
    format!("{facet:?}_cells").to_lowercase()
}

/// The column that holds a view's column: nested, unless a run has only one value of it.
pub(super) fn view_column(view: &View, name: &str) -> String {
    match view.rows {
        Some(_) if !matches!(name, "trace_id" | "workflow") => format!("{}.{name}", view.name),
        _ => format!("run_{name}"),
    }
}

/// What follows `INSERT INTO` for the rows of [`put_live`] and [`put_deleted`].
pub(super) fn target() -> String {
    let names = columns().iter().map(|column| format!("`{}`", column.name));
    format!("records ({KEY}, {}) FORMAT RowBinaryWithDefaults", joined(names))
}

pub(super) fn put_live(out: &mut Vec<u8>, project: &str, run: &StoredRun, version: i64) -> Result<()> {
    let record = Record::of(run)?;
    put_key(out, project, (run.summary.start_time, run.summary.trace_id), version, false);
    for column in columns() {
        out.push(GIVEN);
        (column.write)(&record, out);
    }
    Ok(())
}

pub(super) fn put_deleted(out: &mut Vec<u8>, project: &str, key: (Timestamp, TraceId), version: i64) {
    put_key(out, project, key, version, true);
    out.extend(columns().iter().map(|_| DEFAULT));
}

const GIVEN: u8 = 0;
const DEFAULT: u8 = 1;

fn put_key(out: &mut Vec<u8>, project: &str, (start, run): (Timestamp, TraceId), version: i64, deleted: bool) {
    ((GIVEN, project), (GIVEN, start), (GIVEN, run), (GIVEN, version), (GIVEN, deleted)).put(out);
}

pub(super) fn columns() -> &'static [Column] {
    static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
        let views = VIEWS.iter().flat_map(view_columns);
        let cells = Facet::ALL.into_iter().flat_map(cell_columns);
        own_columns().into_iter().chain(SORTS.map(sorting_column)).chain(views).chain(cells).collect()
    });
    &COLUMNS
}

fn column(
    name: impl Into<String>,
    kind: impl Into<String>,
    write: impl Fn(&Record<'_>, &mut Vec<u8>) + Send + Sync + 'static,
) -> Column {
    Column { name: name.into(), kind: kind.into(), write: Box::new(write) }
}

fn own_columns() -> Vec<Column> {
    let mut columns = vec![
        column("class", "UInt8", |record, out| (record.run.summary.class as u8).put(out)),
        column("settled", "UInt8", |record, out| record.run.summary.settled.put(out)),
        column("analyser", "UInt64", |record, out| record.run.state.analyser.put(out)),
        column("received", "Int64", |record, out| record.run.state.received.put(out)),
        column("earliest", "Int64", |record, out| record.earliest.put(out)),
        column("latest", "Int64", |record, out| record.latest.put(out)),
        column("summable", "UInt8", |record, out| record.is_summable().put(out)),
        column("tags", "Array(Int64)", |record, out| put_array(out, record.run.tags.iter().map(|tag| tag.0))),
        column("mean_scores", "Map(String, Float64)", |record, out| {
            put_array(out, record.run.scores.iter().map(|(name, mean)| (name.as_str(), *mean)));
        }),
    ];
    for (at, name) in ["summary", "state", "facts", "clues"].into_iter().enumerate() {
        columns.push(column(name, "String", move |record, out| Blob(&record.blobs[at]).put(out)));
    }
    columns
}

fn sorting_column((key, name, kind): (SortKey, &str, &str)) -> Column {
    column(name, format!("Nullable({kind})"), move |record, out| match sort_value(&record.run.summary, key) {
        None => None::<u8>.put(out),
        Some(SortValue::Integer(value)) => Some(value).put(out),
        Some(SortValue::Real(value)) => Some(value).put(out),
        Some(SortValue::Text(value)) => Some(value.as_str()).put(out),
    })
}

fn view_columns(view: &'static View) -> impl Iterator<Item = Column> {
    fn of<T: Put + 'static>(view: &'static View, name: &str, kind: &str, read: fn(&Row<'_>) -> Option<T>) -> Column {
        let name = view_column(view, name);
        let read = move |run: &StoredRun, index| read(&Row { run: &run.summary, facts: Some(&run.facts), index });
        match view.rows {
            None => column(name, format!("Nullable({kind})"), move |record, out| read(record.run, 0).put(out)),
            Some(count) => column(name, format!("Array(Nullable({kind}))"), move |Record { run, .. }, out| {
                put_array(out, (0..count(&run.facts)).map(|index| read(run, index)));
            }),
        }
    }
    let of_run = if view.rows.is_some() { 2 } else { 0 };
    view.columns.iter().skip(of_run).map(move |column| match column.read {
        Read::Text(read) => of(view, column.name, "String", read),
        Read::Integer(read) => of(view, column.name, "Int64", read),
        Read::Real(read) => of(view, column.name, "Float64", read),
    })
}

fn cell_columns(facet: Facet) -> impl Iterator<Item = Column> {
    fn of<T: Put>(facet: Facet, name: &str, kind: &str, read: impl Fn(&Entry) -> T + Send + Sync + 'static) -> Column {
        column(format!("{}.{name}", cells_of(facet)), format!("Array({kind})"), move |record, out| {
            put_array(out, record.entries[facet as usize].iter().map(&read));
        })
    }
    let counts = (0..Columns::COUNTS)
        .map(move |at| of(facet, &format!("count{at}"), "Int32", move |entry| entry.numbers.counts[at] as i32));
    let totals = (0..Columns::TOTALS)
        .map(move |at| of(facet, &format!("total{at}"), "Int64", move |entry| entry.numbers.totals[at] as i64));
    let bins = |entry: &Entry| Vec::from_iter(entry.durations.iter().map(|value| Bin::of(*value).0));
    let others = [
        of(facet, "name", "String", |entry| Blob(entry.group.clone())),
        of(facet, "durations", "Array(UInt64)", |entry| entry.durations.clone()),
        of(facet, "bins", "Array(UInt16)", bins),
    ];
    others.into_iter().chain(counts).chain(totals)
}

struct Record<'a> {
    run: &'a StoredRun,
    blobs: [Vec<u8>; 4],
    entries: Vec<Vec<Entry>>,
    /// All of the run's share falls between these.
    earliest: Timestamp,
    latest: Timestamp,
}

struct Entry {
    group: Vec<u8>,
    numbers: Columns,
    durations: Vec<u64>,
}

struct Sheet {
    cells: HashMap<Group, Cell>,
    earliest: Timestamp,
    latest: Timestamp,
}

impl Sink for Sheet {
    fn cell(&mut self, group: Group, time: Timestamp) -> Option<&mut Cell> {
        (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
        Some(self.cells.entry(group).or_default())
    }
}

impl<'a> Record<'a> {
    fn of(run: &'a StoredRun) -> Result<Self> {
        let (share, start) = (Share { summary: &run.summary, facts: &run.facts, sign: 1 }, run.summary.start_time);
        let mut sheet = Sheet { cells: HashMap::default(), earliest: start, latest: start };
        let entry = |(group, mut cell): (Group, Cell)| {
            let mut numbers = Columns::default();
            cell.swap(&mut numbers);
            Ok(Entry { group: encode(&group)?, numbers, durations: cell.durations.values().collect() })
        };
        let entries = Facet::ALL.into_iter().map(|facet| {
            share.count(facet, &mut sheet);
            sheet.cells.drain().map(entry).collect()
        });
        Ok(Self {
            entries: entries.collect::<Result<_>>()?,
            blobs: [encode(&run.summary)?, encode(&run.state)?, encode(&run.facts)?, encode(&run.clues)?],
            earliest: sheet.earliest,
            latest: sheet.latest,
            run,
        })
    }

    /// False if a sender's numbers are too large for the columns.
    fn is_summable(&self) -> bool {
        self.entries.iter().flatten().all(|Entry { numbers, .. }| {
            numbers.counts.iter().all(|count| i32::try_from(*count).is_ok())
                && numbers.totals.iter().all(|total| i64::try_from(*total).is_ok())
        })
    }
}
