//! Scores, pins and findings from outside a run's spans. OTLP has no place for them, so they travel beside it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use hopscope_ingest::{Decoder, annotation_part};
use hopscope_model::{Annotation, Part, Remark, TraceId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Admin;
use crate::api::{ApiError, ApiRouter, blocking};
use crate::app::App;
use crate::clock;

pub const PATH: &str = "/api/import/annotations";
/// Keeps each line well inside the limit on a request.
const MAX_IN_A_LINE: usize = 20;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(import_annotations))
}

/// A line of an export's `annotations.jsonl`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunAnnotations {
    pub trace_id: TraceId,
    /// Each has a `key`, the time `at` which it was made, and a `remark`. Of those with one key, the latest stands.
    #[schema(value_type = Vec<Object>)]
    pub annotations: Vec<Annotation>,
}

impl RunAnnotations {
    /// Those that stand, from a run's annotations in the order of their arrival.
    pub fn lines(trace_id: TraceId, mut all: Vec<Annotation>) -> Vec<Self> {
        all.sort_by_key(|annotation| annotation.at);
        let latest: BTreeMap<_, _> = all.into_iter().map(|annotation| (annotation.key.clone(), annotation)).collect();
        let standing: Vec<Annotation> = latest.into_values().collect();
        standing.chunks(MAX_IN_A_LINE).map(|some| Self { trace_id, annotations: some.to_vec() }).collect()
    }

    pub fn count(&self) -> u64 {
        self.annotations.len() as u64
    }

    fn into_part(mut self, decoder: &Decoder) -> Part {
        for annotation in &mut self.annotations {
            let prose = match &mut annotation.remark {
                Remark::Score(score) => score.reason.as_mut(),
                Remark::Finding(finding) => Some(&mut finding.message),
                Remark::Pin | Remark::Withdrawn => None,
            };
            if let Some(prose) = prose {
                *prose = decoder.redact(prose).into_owned();
            }
        }
        annotation_part(self.trace_id, &self.annotations, clock::now())
    }
}

/// Restore the scores, pins and findings of an export
#[utoipa::path(post, path = PATH, tag = "transfer", request_body = Vec<RunAnnotations>, responses((status = 204, description = "Stored")))]
async fn import_annotations(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(runs): Json<Vec<RunAnnotations>>,
) -> Result<StatusCode, ApiError> {
    blocking(move || {
        project.append(&runs.into_iter().map(|run| run.into_part(&app.decoder)).collect::<Vec<_>>())?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
