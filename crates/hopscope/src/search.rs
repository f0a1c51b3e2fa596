//! Finds the runs that a filter means. The store only narrows phrases down; here they are checked against bodies.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hopscope_ingest::Archive;
use hopscope_model::filter::Test;
use hopscope_model::{Filter, RunSummary, SpanId, TraceId};
use hopscope_store::{ListQuery, Result, StoreError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::project::{Project, store_error};

/// After this, a page comes back short, with a cursor.
const PAGE_TIME: Duration = Duration::from_secs(5);
/// After this, a question about all of a phrase's runs is refused.
const RESOLVE_TIME: Duration = Duration::from_secs(30);
pub const LARGEST_PAGE: usize = 1000;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunList {
    pub runs: Vec<ListedRun>,
    pub total: u64,
    /// There may be more than `total`.
    pub total_capped: bool,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedRun {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// Where the filter's first phrase is.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub hit: Option<Hit>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub span_id: SpanId,
    pub snippet: String,
}

pub fn list(project: &Project, mut query: ListQuery) -> Result<RunList> {
    if query.filter.phrases().next().is_none() {
        let page = project.store.list(&query)?;
        let runs = page.runs.into_iter().map(|summary| ListedRun { summary, hit: None }).collect();
        return Ok(RunList { runs, total: page.total, total_capped: page.total_capped, next_cursor: page.next_cursor });
    }
    let (began, wanted, is_first_page) = (Instant::now(), query.limit, query.cursor.is_none());
    let mut runs = Vec::new();
    loop {
        // Never more candidates than there is room for, so that the store's cursor is ours too.
        query.limit = wanted - runs.len();
        let page = project.store.list(&query)?;
        for (summary, parts) in page.runs.iter().zip(project.parts_of_each(&page.runs)) {
            let (parts, hold) = parts?;
            let hits = find_in(project.archive_of(summary.trace_id, parts, Some(hold)), query.filter.phrases())?;
            runs.extend(hits.map(|hits| ListedRun { summary: summary.clone(), hit: hits.into_iter().next() }));
        }
        query.cursor = page.next_cursor;
        if query.cursor.is_none() || runs.len() == wanted || began.elapsed() > PAGE_TIME {
            let total_capped = !is_first_page || query.cursor.is_some();
            return Ok(RunList { total: runs.len() as u64, runs, total_capped, next_cursor: query.cursor });
        }
    }
}

/// Where the wanted phrases are, if the run has them all and none of the negated ones.
pub fn find_phrases<'a>(
    project: &Project,
    run: TraceId,
    phrases: impl Iterator<Item = (&'a str, bool)>,
) -> Result<Option<Vec<Hit>>> {
    let mut phrases = phrases.peekable();
    if phrases.peek().is_none() { Ok(Some(Vec::new())) } else { find_in(project.archive(run)?, phrases) }
}

fn find_in<'a>(mut archive: Archive<'_>, phrases: impl Iterator<Item = (&'a str, bool)>) -> Result<Option<Vec<Hit>>> {
    let mut hits = Vec::new();
    for (phrase, negated) in phrases {
        let found = match archive.find(phrase).map_err(store_error) {
            Err(StoreError::Damaged(_)) => None,
            found => found?,
        };
        if found.is_some() == negated {
            return Ok(None);
        }
        hits.extend(found.map(|found| Hit { span_id: found.span_id, snippet: found.snippet }));
    }
    Ok(Some(hits))
}

/// Every run that matches, newest first, a page at a time.
pub fn pages(project: &Project, filter: Filter) -> impl Iterator<Item = Result<Vec<RunSummary>>> {
    let mut next = Some(ListQuery { filter, limit: LARGEST_PAGE, ..ListQuery::default() });
    std::iter::from_fn(move || {
        let query = next.take()?;
        Some(list(project, query.clone()).map(|page| {
            next = page.next_cursor.map(|cursor| ListQuery { cursor: Some(cursor), ..query });
            page.runs.into_iter().map(|run| run.summary).collect()
        }))
    })
}

/// The same filter with its phrases replaced by the runs that have them, so that the store answers exactly.
pub fn resolve(project: &Project, mut filter: Filter) -> Result<Filter> {
    if filter.phrases().next().is_none() {
        return Ok(filter);
    }
    let began = Instant::now();
    let mut runs: BTreeSet<TraceId> = BTreeSet::new();
    for page in pages(project, filter.clone()) {
        if began.elapsed() > RESOLVE_TIME {
            let found = runs.len();
            return Err(StoreError::Invalid(format!(
                "the text is in over {found} runs; narrow the filter, for example with since:"
            )));
        }
        runs.extend(page?.iter().map(|run| run.trace_id));
    }
    filter.terms.retain(|term| !matches!(term.test, Test::Phrase(_)));
    Ok(filter.and(Test::Ids(runs)))
}
