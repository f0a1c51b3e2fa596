//! The JSON API and its OpenAPI document. Features add their own routes here.

pub mod calls;
pub mod doctor;
mod error;
pub mod runs;
mod series;
pub mod spans;
pub mod sql;
pub mod stats;
mod suggestions;
mod threads;
mod transcript;
mod turn;

use std::sync::{Arc, LazyLock};

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Json, Router};
use hopscope_model::Filter;
use serde::Deserialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi};
use utoipa::{IntoParams, PartialSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::{access, alerts, clock, eval, operation, transfer};

pub use error::{ApiError, errors_as_json};
pub use turn::ReadTurn;

pub type ApiRouter = OpenApiRouter<Arc<App>>;
pub type ApiResult<T> = Result<Json<T>, ApiError>;

fn documented() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(health))
        .merge(runs::routes())
        .merge(spans::routes())
        .merge(transcript::routes())
        .merge(stats::routes())
        .merge(series::routes())
        .merge(threads::routes())
        .merge(suggestions::routes())
        .merge(doctor::routes())
        .merge(sql::routes())
        .merge(transfer::routes())
        .merge(alerts::routes())
        .merge(eval::routes())
        .merge(operation::routes())
        .merge(access::routes())
}

pub fn router() -> Router<Arc<App>> {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi().to_json().unwrap_or_default());
    let serve_document = || async { ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str()) };
    Router::from(documented()).route("/api/openapi.json", get(serve_document))
}

pub fn openapi() -> OpenApi {
    let mut document = documented().into_openapi();
    document.info = Info::new("Hopscope", env!("CARGO_PKG_VERSION"));
    document.info.description = Some("Every error has its HTTP status and a body of the form `ErrorBody`.".into());
    let components = document.components.get_or_insert_default();
    components.schemas.insert("ErrorBody".into(), error::ErrorBody::schema());
    components.add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    document.security = Some(vec![SecurityRequirement::new("key", [""; 0]), SecurityRequirement::default()]);
    document
}

/// 200 once the server is ready
#[utoipa::path(get, path = "/healthz", tag = "operation", responses((status = 200, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Runs store work off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)?
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FilterQuery {
    /// A filter, such as `agent:researcher cost>0.5 since:24h`
    pub q: Option<String>,
}

pub fn parse_filter(text: Option<&str>) -> Result<Filter, ApiError> {
    Ok(Filter::parse(text.unwrap_or_default(), clock::now())?)
}
