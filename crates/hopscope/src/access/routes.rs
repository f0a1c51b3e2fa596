//! Signing in to the dashboard, and managing keys.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use hopscope_model::ProjectName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::guard::KEY_COOKIE;
use super::keys::Key;
use super::{Admin, Caller, Scope};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;

const SESSION_SECONDS: u32 = 30 * 86400;

pub fn routes() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(session, sign_in, sign_out))
        .routes(routes!(list_keys, make_key))
        .routes(routes!(revoke_key))
}

#[derive(Serialize, ToSchema)]
struct Session {
    version: &'static str,
    keys_required: bool,
    /// Null if the caller has yet to sign in.
    scope: Option<Scope>,
    project: Option<ProjectName>,
    /// The projects that the caller may choose, by the header `x-hopscope-project` or the cookie `hopscope_project`.
    projects: Vec<ProjectName>,
}

/// Who is calling
#[utoipa::path(get, path = "/api/session", tag = "access", responses((status = 200, body = Session)))]
async fn session(State(app): State<Arc<App>>, caller: Option<Extension<Caller>>) -> Json<Session> {
    let caller = caller.map(|Extension(caller)| caller);
    let may_choose =
        |name: &ProjectName| caller.as_ref().is_some_and(|caller| caller.all_projects || caller.project == *name);
    Json(Session {
        version: env!("CARGO_PKG_VERSION"),
        keys_required: !app.keys.are_optional(),
        projects: app.projects().iter().map(|project| project.name.clone()).filter(may_choose).collect(),
        scope: caller.as_ref().map(|caller| caller.scope),
        project: caller.map(|caller| caller.project),
    })
}

#[derive(Deserialize, ToSchema)]
struct SignIn {
    key: String,
}

/// Keep a key in a cookie that scripts cannot read
#[utoipa::path(post, path = "/api/session", tag = "access", request_body = SignIn, responses((status = 204)))]
async fn sign_in(State(app): State<Arc<App>>, Json(request): Json<SignIn>) -> Result<impl IntoResponse, ApiError> {
    blocking(move || match app.keys.find(request.key.trim())? {
        Some(key) if key.scope != Scope::Ingest => Ok(set_cookie(&app, request.key.trim(), SESSION_SECONDS)),
        Some(_) => Err(ApiError::new(StatusCode::FORBIDDEN, "an ingest key cannot read; use a read or admin key")),
        None => Err(ApiError::new(StatusCode::UNAUTHORIZED, "the key is unknown or revoked")),
    })
    .await
}

/// Forget the key
#[utoipa::path(delete, path = "/api/session", tag = "access", responses((status = 204)))]
async fn sign_out(State(app): State<Arc<App>>) -> impl IntoResponse {
    set_cookie(&app, "", 0)
}

fn set_cookie(app: &App, key: &str, seconds: u32) -> impl IntoResponse + use<> {
    let secure = if app.public_url.starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!("{KEY_COOKIE}={key}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    (StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)])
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
