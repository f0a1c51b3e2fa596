//! Who may do what, in which project.
//!
//! [`guard`] stands before every route and works out the [`Caller`]. A handler gets its project only
//! from [`Reader`], [`Ingester`] or [`Admin`], so it cannot forget to check the scope.

mod commands;
mod guard;
mod key_routes;
mod keys;
mod session;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use hopscope_model::ProjectName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::{ApiError, ApiRouter, blocking};
use crate::app::App;
use crate::project::Project;
use crate::wording::name_of;

pub use commands::KeysOptions;
pub use guard::{PROJECT_HEADER, guard, is_loopback};
pub use keys::Keys;

pub fn routes() -> ApiRouter {
    session::routes().merge(key_routes::routes())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Send telemetry and scores, and ask the brake
    Ingest,
    /// Read everything in the project
    Read,
    /// Both, and change or delete
    Admin,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub project: ProjectName,
    pub scope: Scope,
    /// May choose any project: the server's owner, or anyone on loopback.
    pub all_projects: bool,
}

impl Caller {
    /// The caller's project, if it has one of the scopes.
    pub async fn project(&self, app: &Arc<App>, scopes: &[Scope]) -> Result<Arc<Project>, ApiError> {
        if self.scope != Scope::Admin && !scopes.contains(&self.scope) {
            app.operation.count_refusal("wrong_scope");
            let message = format!("this needs a key with scope {}, not {}", name_of(scopes[0]), name_of(self.scope));
            return Err(ApiError::new(StatusCode::FORBIDDEN, message));
        }
        if let Some(project) = app.known_project(&self.project) {
            return Ok(project);
        }
        let (app, name, creates) = (app.clone(), self.project.clone(), scopes == [Scope::Ingest]);
        blocking(move || {
            if creates {
                return Ok(app.ensure_project(&name)?);
            }
            app.discover_projects()?;
            app.known_project(&name).ok_or_else(|| ApiError::not_found(format!("there is no project {name}")))
        })
        .await
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self, ApiError> {
        parts.extensions.get().cloned().ok_or_else(guard::key_needed)
    }
}

macro_rules! scoped {
    ($(#[$doc:meta])* $name:ident, $scopes:expr) => {
        $(#[$doc])*
        pub struct $name(pub Arc<Project>);

        impl FromRequestParts<Arc<App>> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
                Caller::from_request_parts(parts, app).await?.project(app, $scopes).await.map(Self)
            }
        }
    };
}

scoped!(
    /// The project of a caller that may read.
    Reader, &[Scope::Read]
);
scoped!(
    /// The project of a caller that may send. It is made if it is new.
    Ingester, &[Scope::Ingest]
);
scoped!(
    /// The project of a caller that may change and delete.
    Admin, &[Scope::Admin]
);
