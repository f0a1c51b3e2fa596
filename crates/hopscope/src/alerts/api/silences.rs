//! Making, listing and ending silences.

use axum::Json;
use axum::extract::Path;
use hopscope_model::{Nanos, Text};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::access::{Admin, Reader};
use crate::alerts::alert::new_id;
use crate::alerts::ledger::{self, COLLECTION, SILENCES};
use crate::alerts::silence::{self, AlertMatcher, Silence};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::clock;

const MAX_SILENCES: usize = 1000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(list_silences, create_silence)).routes(routes!(end_silence))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SilenceList {
    /// Oldest first.
    pub silences: Vec<Silence>,
}

/// The silences in force
#[utoipa::path(get, path = "/api/silences", tag = "alerts", responses((status = 200, body = SilenceList)))]
async fn list_silences(Reader(project): Reader) -> ApiResult<SilenceList> {
    blocking(move || Ok(Json(SilenceList { silences: silence::in_force(&project)? }))).await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSilence {
    /// Left out or empty, it silences every alert of the project.
    #[serde(default)]
    pub matcher: AlertMatcher,
    /// How long it lasts, such as `30m`, `2h` or `7d`.
    pub duration: String,
    /// Why, for whoever comes across it.
    pub reason: Option<String>,
}

/// Keep matching alerts from the sinks for a while
#[utoipa::path(post, path = "/api/silences", tag = "alerts", request_body = NewSilence, responses((status = 200, body = Silence)))]
async fn create_silence(Admin(project): Admin, Json(new): Json<NewSilence>) -> ApiResult<Silence> {
    let (now, duration) = (clock::now(), new.duration.parse::<Nanos>().map_err(ApiError::invalid)?);
    if duration == Nanos::ZERO {
        return Err(ApiError::invalid("a silence needs a duration above 0"));
    }
    let silence =
        Silence { id: new_id(now), matcher: new.matcher, reason: new.reason, created_at: now, until: now + duration };
    blocking(move || {
        if silence::in_force(&project)?.len() >= MAX_SILENCES {
            return Err(ApiError::invalid(format!("a project has at most {MAX_SILENCES} silences")));
        }
        project.save(COLLECTION, &format!("{SILENCES}{}", silence.id), None, &silence)?;
        Ok(Json(silence))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct SilencePath {
    /// The silence's id
    id: String,
}

/// End a silence now
#[utoipa::path(delete, path = "/api/silences/{id}", tag = "alerts", params(SilencePath), responses((status = 200, body = Silence)))]
async fn end_silence(Admin(project): Admin, Path(SilencePath { id }): Path<SilencePath>) -> ApiResult<Silence> {
    blocking(move || {
        let key = format!("{SILENCES}{id}");
        let missing = || ApiError::not_found(format!("there is no silence {:?}", Text::shortened(&id, 40)));
        let silence = project.load(COLLECTION, &key)?.ok_or_else(missing)?;
        ledger::delete(&project, &[key])?;
        Ok(Json(silence))
    })
    .await
}
