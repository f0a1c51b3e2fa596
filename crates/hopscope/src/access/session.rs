//! Signing in to the dashboard.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use hopscope_model::ProjectName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::guard::{KEY_COOKIE, key_unknown};
use super::{Caller, Scope};
use crate::api::{ApiError, ApiRouter, blocking};
use crate::app::App;

const SESSION_SECONDS: u32 = 30 * 86400;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(session, sign_in, sign_out))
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
        None => Err(key_unknown()),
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
