//! How cases are stored: each one whole, and as a summary.

use std::collections::{BTreeMap, BTreeSet};

use hopscope_eval::{Case, Expected, is_plain_name};
use hopscope_model::{SpanRef, Text, TraceId};
use hopscope_store::{Document, KeyRange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::ApiError;
use crate::project::{Project, document};

/// Both are keyed by `dataset/case`. Lists read only the summaries, which are small.
const CASES: &str = "dataset_cases";
const SUMMARIES: &str = "dataset_summaries";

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

/// In the order of their ids. There is at least one.
pub fn summaries(project: &Project, dataset: &str) -> Result<Vec<CaseSummary>, ApiError> {
    let all = project.load_all(SUMMARIES, &KeyRange { prefix: key(dataset, "")?, ..KeyRange::default() })?;
    if all.is_empty() {
        return Err(ApiError::not_found(format!("there is no dataset {dataset}")));
    }
    Ok(all.into_iter().map(|(_, summary)| summary).collect())
}

pub fn summary(project: &Project, dataset: &str, id: &str) -> Result<Option<CaseSummary>, ApiError> {
    Ok(project.load(SUMMARIES, &key(dataset, id)?)?)
}

/// The case as it is stored, which is one line of JSON.
pub fn json(project: &Project, dataset: &str, id: &str) -> Result<Option<String>, ApiError> {
    Ok(project.store.document(CASES, &key(dataset, id)?)?.map(|case| case.json))
}

pub fn load(project: &Project, dataset: &str, id: &str) -> Result<Case, ApiError> {
    let case = project.load(CASES, &key(dataset, id)?)?;
    case.ok_or_else(|| ApiError::not_found(format!("dataset {dataset} has no case {:?}", Text::shortened(id, 100))))
}

pub fn save(project: &Project, dataset: &str, cases: &[Case]) -> Result<(), ApiError> {
    let (mut whole, mut brief): (Vec<Document>, Vec<Document>) = Default::default();
    for case in cases {
        let (key, run) = (key(dataset, &case.id)?, case.source.map(|source| source.trace_id));
        whole.push(document(&key, run, case)?);
        brief.push(document(&key, run, &CaseSummary::from(case))?);
    }
    project.store.put_documents(CASES, &whole)?;
    Ok(project.store.put_documents(SUMMARIES, &brief)?)
}

pub fn remove<'a>(project: &Project, dataset: &str, ids: impl IntoIterator<Item = &'a str>) -> Result<(), ApiError> {
    let keys = ids.into_iter().map(|id| key(dataset, id)).collect::<Result<Vec<_>, _>>()?;
    project.store.delete_documents(CASES, &keys)?;
    Ok(project.store.delete_documents(SUMMARIES, &keys)?)
}
