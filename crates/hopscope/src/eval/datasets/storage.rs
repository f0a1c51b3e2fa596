//! How cases are stored: each one whole, and as a summary.

use std::collections::{BTreeMap, BTreeSet};

use hopscope_eval::{Case, Expected, is_plain_name};
use hopscope_model::{SpanRef, Text, TraceId};
use hopscope_store::{Document, KeyRange};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::ApiError;
use crate::batches::batches;
use crate::project::{Project, document, read_document};

/// Both are keyed by `dataset/case`. Lists read only the summaries, which are small.
const CASES: &str = "dataset_cases";
const SUMMARIES: &str = "dataset_summaries";
const CASES_AT_ONCE: usize = 500;
/// A case holds whole prompts.
pub const BYTES_AT_ONCE: u64 = 4 << 20;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CaseSummary {
    pub id: String,
    pub source: Option<SpanRef>,
    pub workflow: Option<Text>,
    pub agent: Option<Text>,
    /// The start of its input.
    pub input: Option<Text>,
    pub note: Option<String>,
    pub expected: Expected,
    /// What is missing from its input.
    pub gaps: Vec<String>,
}

impl From<&Case> for CaseSummary {
    fn from(case: &Case) -> Self {
        Self {
            id: case.id.clone(),
            source: case.source,
            workflow: case.workflow.clone(),
            agent: case.agent.clone(),
            input: case.input.as_deref().map(|input| Text::shortened(input, 200)),
            note: case.note.clone(),
            expected: case.expected.clone(),
            gaps: case.gaps.clone(),
        }
    }
}

/// A summary as it is stored.
#[derive(Serialize)]
struct StoredSummary {
    #[serde(flatten)]
    summary: CaseSummary,
    #[serde(flatten)]
    size: CaseSize,
}

#[derive(Serialize, Deserialize)]
struct CaseSize {
    /// Of the whole case. Older summaries do not say.
    bytes: Option<u64>,
}

/// The runs that cases were taken from.
pub fn dataset_runs(project: &Project) -> hopscope_store::Result<BTreeSet<TraceId>> {
    Ok(project
        .store
        .documents(SUMMARIES, &KeyRange::default())?
        .into_iter()
        .filter_map(|summary| summary.run)
        .collect())
}

/// How many cases each dataset has.
pub fn sizes(project: &Project) -> Result<BTreeMap<String, u64>, ApiError> {
    let mut sizes: BTreeMap<String, u64> = BTreeMap::new();
    for summary in project.store.documents(SUMMARIES, &KeyRange::default())? {
        *sizes.entry(summary.key.split('/').next().unwrap_or_default().into()).or_default() += 1;
    }
    Ok(sizes)
}

pub fn check_name(dataset: &str) -> Result<(), ApiError> {
    if !is_plain_name(dataset) {
        let name = Text::shortened(dataset, 40);
        return Err(ApiError::invalid(format!(
            "a dataset's name is 1 to 100 letters, digits, '.', '_' and '-', not {name:?}"
        )));
    }
    Ok(())
}

fn key(dataset: &str, id: &str) -> Result<String, ApiError> {
    check_name(dataset).map(|()| format!("{dataset}/{id}"))
}

/// What is stored of each case in brief, with its key, in order. There is at least one.
fn list<T: DeserializeOwned>(project: &Project, dataset: &str) -> Result<Vec<(String, T)>, ApiError> {
    let all = project.load_all(SUMMARIES, &KeyRange { prefix: key(dataset, "")?, ..KeyRange::default() })?;
    if all.is_empty() {
        return Err(ApiError::not_found(format!("there is no dataset {dataset}")));
    }
    Ok(all)
}

/// In the order of their ids. There is at least one.
pub fn summaries(project: &Project, dataset: &str) -> Result<Vec<CaseSummary>, ApiError> {
    Ok(list(project, dataset)?.into_iter().map(|(_, summary)| summary).collect())
}

/// The stored summaries of those of the cases that the dataset has already, by id.
pub fn earlier(project: &Project, dataset: &str, cases: &[Case]) -> Result<BTreeMap<String, CaseSummary>, ApiError> {
    let keys = cases.iter().map(|case| key(dataset, &case.id)).collect::<Result<Vec<_>, _>>()?;
    let read = |document| Ok(read_document::<CaseSummary>(document).map(|summary| (summary.id.clone(), summary))?);
    project.store.documents_at(SUMMARIES, &keys)?.iter().map(read).collect()
}

/// The keys of the dataset's cases in order, as many together as [`lines`] should read at once.
pub fn pages(project: &Project, dataset: &str) -> Result<Vec<Vec<String>>, ApiError> {
    let sized = list::<CaseSize>(project, dataset)?.into_iter().map(|(key, size)| (key, size.bytes));
    Ok(batches(sized, CASES_AT_ONCE, BYTES_AT_ONCE).collect())
}

/// The cases as they are stored, which is a line of JSON each, in order.
pub fn lines(project: &Project, keys: &[String]) -> Result<String, ApiError> {
    let mut cases = project.store.documents_at(CASES, keys)?;
    cases.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(cases.iter().flat_map(|case| [case.json.as_str(), "\n"]).collect())
}

pub fn load(project: &Project, dataset: &str, id: &str) -> Result<Case, ApiError> {
    let case = project.load(CASES, &key(dataset, id)?)?;
    case.ok_or_else(|| ApiError::not_found(format!("dataset {dataset} has no case {:?}", Text::shortened(id, 100))))
}

pub fn save(project: &Project, dataset: &str, cases: &[Case]) -> Result<(), ApiError> {
    let (mut whole, mut brief): (Vec<Document>, Vec<Document>) = Default::default();
    for case in cases {
        let (key, run) = (key(dataset, &case.id)?, case.source.map(|source| source.trace_id));
        let stored = document(&key, run, case)?;
        let size = CaseSize { bytes: Some(stored.json.len() as u64) };
        brief.push(document(&key, run, &StoredSummary { summary: case.into(), size })?);
        whole.push(stored);
    }
    project.store.put_documents(CASES, &whole)?;
    Ok(project.store.put_documents(SUMMARIES, &brief)?)
}

pub fn remove<'a>(project: &Project, dataset: &str, ids: impl IntoIterator<Item = &'a str>) -> Result<(), ApiError> {
    let keys = ids.into_iter().map(|id| key(dataset, id)).collect::<Result<Vec<_>, _>>()?;
    project.store.delete_documents(CASES, &keys)?;
    Ok(project.store.delete_documents(SUMMARIES, &keys)?)
}
