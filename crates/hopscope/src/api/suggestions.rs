//! Values from the data, for completing a filter.

use axum::Json;
use axum::extract::Query;
use hopscope_model::Text;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, ApiRouter, blocking};
use crate::access::Reader;

const MAX_VALUES: usize = 20;
const MAX_KEYS: usize = 1000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(suggest))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SuggestParams {
    /// `workflow`, `agent`, `model`, `tool`, `user`, `thread` or `attr.KEY`; `attr` gives the attributes' keys
    key: String,
    prefix: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Suggestions {
    values: Vec<Text>,
}

/// Values that a filter key has in the data
#[utoipa::path(get, path = "/api/suggestions", tag = "runs", params(SuggestParams), responses((status = 200, body = Suggestions)))]
async fn suggest(Reader(project): Reader, Query(params): Query<SuggestParams>) -> ApiResult<Suggestions> {
    let prefix = params.prefix.unwrap_or_default();
    blocking(move || {
        let values = if params.key == "attr" {
            let keys = project.store.attribute_keys(MAX_KEYS)?;
            keys.into_iter().filter(|key| key.starts_with(&prefix)).take(MAX_VALUES).collect()
        } else {
            project.store.values(&params.key.parse().map_err(ApiError::invalid)?, &prefix, MAX_VALUES)?
        };
        Ok(Json(Suggestions { values }))
    })
    .await
}
