//! Copies a project from one store to another.

use foldhash::{HashMap, HashSet};
use hopscope_model::filter::Test;
use hopscope_model::{Filter, Part, TraceId};

use crate::{ChangeCursor, KeyRange, ListQuery, Removal, Result, Store};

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
/// The search index is left for the server to build; searches are right meanwhile.
pub fn copy_project(source: &dyn Store, target: &dyn Store, mut report: impl FnMut(Copied)) -> Result<Copied> {
    let mut copied = Copied::default();
    copy_erasures(source, target)?;

    let filter = Filter::default().and(Test::Class(None));
    let mut query = ListQuery { filter, ascending: true, limit: RUNS_PER_PAGE, ..ListQuery::default() };
    let mut seen = HashSet::default();
    let mut copy_unseen = |mut runs: Vec<TraceId>| {
        runs.retain(|run| seen.insert(*run));
        runs.chunks(RUNS_PER_PAGE)
            .try_for_each(|runs| copy_runs(source, target, runs, &mut copied).map(|()| report(copied)))
    };
    loop {
        let page = source.list(&query)?;
        copy_unseen(page.runs.iter().map(|run| run.trace_id).collect())?;
        query.cursor = page.next_cursor;
        if query.cursor.is_none() {
            break;
        }
    }
    // Runs that were never analysed are in no list.
    let mut cursor = Some(ChangeCursor::default());
    while let Some(after) = cursor {
        let changes = source.changes(after, IDS_PER_PAGE)?;
        cursor = changes.more.then_some(changes.cursor);
        copy_unseen(changes.runs)?;
    }

    for collection in source.collections()? {
        copied.documents += copy_documents(source, target, &collection)?;
    }
    Ok(copied)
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

/// Records go last, so that no run is listed without its spans.
fn copy_runs(source: &dyn Store, target: &dyn Store, runs: &[TraceId], copied: &mut Copied) -> Result<()> {
    let mut records: HashMap<_, _> = source.stored(runs)?.into_iter().map(|run| (run.summary.trace_id, run)).collect();
    let there = target.parts(runs)?.into_iter().zip(target.run_states(runs)?);
    let mut batch = Batch::default();
    for ((&run, mut parts), (parts_there, state_there)) in runs.iter().zip(source.parts(runs)?).zip(there) {
        let record = records.get(&run);
        let digests: HashSet<_> = parts_there.iter().map(|part| part.digest).collect();
        parts.retain(|part| !digests.contains(&part.digest));
        copied.runs += 1;
        if parts.is_empty() && (record.is_none() || state_there.is_some()) {
            copied.runs_present += 1;
            records.remove(&run);
            continue;
        }
        for parts in parts.chunks_mut(PARTS_PER_READ) {
            let digests: Vec<_> = parts.iter().map(|part| part.digest).collect();
            let mut bodies: HashMap<_, _> = source.bodies(run, &digests)?.into_iter().collect();
            for part in parts {
                let (metadata, bodies) = (std::mem::take(&mut part.metadata), bodies.remove(&part.digest));
                let is_analysed = record.is_some_and(|record| part.received <= record.state.received);
                batch.push(Part { metadata, bodies: bodies.unwrap_or_default(), ..*part }, is_analysed);
            }
            if batch.bytes >= BYTES_PER_WRITE {
                std::mem::take(&mut batch).write(target)?;
            }
        }
    }
    batch.write(target)?;
    target.put_stored(&Vec::from_iter(records.into_values()))
}

/// History must not come back as news, or it would be alerted on and judged again.
#[derive(Default)]
struct Batch {
    analysed: Vec<Part>,
    news: Vec<Part>,
    bytes: usize,
}

impl Batch {
    fn push(&mut self, part: Part, is_analysed: bool) {
        self.bytes += part.metadata.len() + part.bodies.len();
        if is_analysed { &mut self.analysed } else { &mut self.news }.push(part);
    }

    fn write(self, target: &dyn Store) -> Result<()> {
        target.restore(&self.analysed)?;
        target.append(&self.news)
    }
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
