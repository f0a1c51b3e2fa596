//! Making, listing and revoking keys.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::keys::Key;
use super::{Admin, Caller, Scope};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(list_keys, make_key)).routes(routes!(revoke_key))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyList {
    pub keys: Vec<Key>,
}

/// The keys that the caller manages
#[utoipa::path(get, path = "/api/keys", tag = "access", responses((status = 200, body = KeyList)))]
async fn list_keys(State(app): State<Arc<App>>, caller: Caller, _: Admin) -> ApiResult<KeyList> {
    blocking(move || Ok(Json(KeyList { keys: managed_keys(&app, &caller)? }))).await
}

fn managed_keys(app: &App, caller: &Caller) -> Result<Vec<Key>, ApiError> {
    let mut keys = app.keys.list()?;
    keys.retain(|key| caller.all_projects || key.project.as_ref() == Some(&caller.project));
    Ok(keys)
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub scope: Scope,
    #[serde(default)]
    pub name: String,
    /// For every project instead of the caller's. Only a caller with such a key may ask.
    #[serde(default)]
    pub all_projects: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MadeKey {
    /// Shown this once.
    pub key: String,
    #[serde(flatten)]
    pub details: Key,
}

/// Make a key for the caller's project, which is made too if it is new
#[utoipa::path(post, path = "/api/keys", tag = "access", request_body = NewKey, responses((status = 200, body = MadeKey)))]
async fn make_key(State(app): State<Arc<App>>, caller: Caller, Json(request): Json<NewKey>) -> ApiResult<MadeKey> {
    if caller.scope != Scope::Admin || (request.all_projects && !caller.all_projects) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "this needs an admin key that covers the new key's projects"));
    }
    blocking(move || {
        app.ensure_project(&caller.project)?;
        let (details, key) =
            app.keys.make(request.name, Some(caller.project).filter(|_| !request.all_projects), request.scope)?;
        Ok(Json(MadeKey { key, details }))
    })
    .await
}

/// Revoke a key
#[utoipa::path(delete, path = "/api/keys/{id}", tag = "access", params(("id" = String, Path)), responses((status = 200, body = Key)))]
async fn revoke_key(State(app): State<Arc<App>>, caller: Caller, _: Admin, Path(id): Path<String>) -> ApiResult<Key> {
    blocking(move || {
        let key = managed_keys(&app, &caller)?.into_iter().find(|key| key.id == id);
        let key = key.ok_or_else(|| ApiError::not_found(format!("there is no key with id {id:?}")))?;
        app.keys.revoke(&key)?;
        Ok(Json(key))
    })
    .await
}
