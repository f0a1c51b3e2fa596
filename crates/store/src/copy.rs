//! Copies a project from one store to another.

use foldhash::{HashMap, HashSet};
use hopscope_model::filter::Test;
use hopscope_model::{Filter, Part, TraceId};

use crate::{ChangeCursor, Document, KeyRange, ListQuery, Removal, Result, Store};

const RUNS_PER_PAGE: usize = 500;
const IDS_PER_PAGE: usize = 20_000;
const DOCUMENTS_PER_PAGE: usize = 1000;
const PARTS_PER_READ: usize = 64;
const BYTES_PER_WRITE: usize = 16 << 20;

/// How far a copy has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copied {
    pub runs: u64,
    /// Those of `runs` that the target had already.
    pub runs_present: u64,
    pub documents: u64,
}

/// Copies what `target` lacks, so that a copy that was cut short goes on from where it stopped.
///
/// History goes first, and analysis is set to begin after it, so that nothing is analysed or judged
/// again. The search index is left for the server to build; searches are right meanwhile.
pub fn copy_project(source: &dyn Store, target: &dyn Store, mut report: impl FnMut(Copied)) -> Result<Copied> {
    let (mut copied, mut unanalysed) = (Copied::default(), Vec::new());
    copy_erasures(source, target)?;
    for runs in all_runs(source)?.chunks(RUNS_PER_PAGE) {
        unanalysed.extend(copy_history(source, target, runs, &mut copied)?);
        report(copied);
    }
    let (collection, key) = ChangeCursor::DOCUMENT;
    if target.document(collection, key)?.is_none() {
        let ChangeCursor(end) = read_changes(target, drop)?;
        target.put_documents(collection, &[Document { key: key.into(), run: None, json: end.to_string() }])?;
    }
    for runs in unanalysed.chunks(RUNS_PER_PAGE) {
        copy_parts(source, missing_parts(source, target, runs)?, |parts| target.append(parts))?;
    }
    for collection in source.collections()? {
        copied.documents += copy_documents(source, target, &collection)?;
    }
    Ok(copied)
}

/// In order of start, and then those that were never analysed.
fn all_runs(store: &dyn Store) -> Result<Vec<TraceId>> {
    let (mut runs, mut seen) = (Vec::new(), HashSet::default());
    let filter = Filter::default().and(Test::Class(None));
    let mut query = ListQuery { filter, ascending: true, limit: IDS_PER_PAGE, ..ListQuery::default() };
    loop {
        let page = store.list(&query)?;
        runs.extend(page.runs.iter().map(|run| run.trace_id));
        query.cursor = page.next_cursor;
        if query.cursor.is_none() {
            break;
        }
    }
    read_changes(store, |changed| runs.extend(changed))?;
    runs.retain(|run| seen.insert(*run));
    Ok(runs)
}

/// From the beginning to the end, whose cursor it gives.
fn read_changes(store: &dyn Store, mut visit: impl FnMut(Vec<TraceId>)) -> Result<ChangeCursor> {
    let mut cursor = ChangeCursor::default();
    loop {
        let changes = store.changes(cursor, IDS_PER_PAGE)?;
        visit(changes.runs);
        cursor = changes.cursor;
        if !changes.more {
            return Ok(cursor);
        }
    }
}

fn copy_erasures(source: &dyn Store, target: &dyn Store) -> Result<()> {
    let mut after = None;
    loop {
        let runs = source.erased(after, IDS_PER_PAGE)?;
        let Some(last) = runs.last() else { return Ok(()) };
        if target.erased(after, runs.len())? != runs {
            target.remove(&runs, Removal::Erase)?;
        }
        after = Some(*last);
    }
}

/// Copies records, after the parts that they cover. Gives the runs that have other parts too.
fn copy_history(source: &dyn Store, target: &dyn Store, runs: &[TraceId], copied: &mut Copied) -> Result<Vec<TraceId>> {
    let mut records: HashMap<_, _> = source.stored(runs)?.into_iter().map(|run| (run.summary.trace_id, run)).collect();
    let (mut missing, mut unanalysed) = (missing_parts(source, target, runs)?, Vec::new());
    for ((run, parts), state) in runs.iter().zip(&mut missing).zip(target.run_states(runs)?) {
        let (count, analysed_until) = (parts.len(), records.get(run).map(|record| record.state.received));
        if count == 0 && (analysed_until.is_none() || state.is_some()) {
            copied.runs_present += 1;
            records.remove(run);
        }
        parts.retain(|part| Some(part.received) <= analysed_until);
        unanalysed.extend((parts.len() < count).then_some(*run));
        copied.runs += 1;
    }
    copy_parts(source, missing, |parts| target.restore(parts))?;
    target.put_stored(&Vec::from_iter(records.into_values()))?;
    Ok(unanalysed)
}

/// For each run, without their bodies.
fn missing_parts(source: &dyn Store, target: &dyn Store, runs: &[TraceId]) -> Result<Vec<Vec<Part>>> {
    let present: HashSet<_> = target.parts(runs)?.iter().flatten().map(|part| (part.trace_id, part.digest)).collect();
    let mut all = source.parts(runs)?;
    all.iter_mut().for_each(|parts| parts.retain(|part| !present.contains(&(part.trace_id, part.digest))));
    Ok(all)
}

fn copy_parts(source: &dyn Store, mut runs: Vec<Vec<Part>>, write: impl Fn(&[Part]) -> Result<()>) -> Result<()> {
    source.preload_bodies(&mut runs, 4 * BYTES_PER_WRITE as u64)?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for parts in runs.iter().flat_map(|parts| parts.chunks(PARTS_PER_READ)) {
        let digests: Vec<_> = parts.iter().filter(|part| part.bodies.is_empty()).map(|part| part.digest).collect();
        let mut bodies: HashMap<_, _> = source.bodies(parts[0].trace_id, &digests)?.into_iter().collect();
        for part in parts {
            let bodies = bodies.remove(&part.digest).unwrap_or_else(|| part.bodies.clone());
            bytes += part.metadata.len() + bodies.len();
            batch.push(Part { bodies, ..part.clone() });
        }
        if bytes >= BYTES_PER_WRITE {
            write(&std::mem::take(&mut batch))?;
            bytes = 0;
        }
    }
    write(&batch)
}

fn copy_documents(source: &dyn Store, target: &dyn Store, collection: &str) -> Result<u64> {
    let (mut range, mut count) = (KeyRange { limit: Some(DOCUMENTS_PER_PAGE), ..KeyRange::default() }, 0);
    loop {
        let mut documents = source.documents(collection, &range)?;
        let Some(last) = documents.last() else { return Ok(count) };
        range.after = Some(last.key.clone());
        documents.retain(|document| (collection, document.key.as_str()) != ChangeCursor::DOCUMENT);
        target.put_documents(collection, &documents)?;
        count += documents.len() as u64;
    }
}
