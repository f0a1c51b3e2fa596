//! Read-only tools for coding agents, over the Model Context Protocol: at `/mcp`, and over stdio.

mod account;
mod page;
mod source;
mod tools;
mod tree;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::post;
use rmcp::ServiceExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::access::Reader;
use crate::app::App;
use crate::cli::{Client, ClientOptions};
use source::Source;
use tools::Tools;

/// Each request gets tools that are bound to its caller's project, and nothing is kept between requests.
pub fn router() -> Router<Arc<App>> {
    let serve = |State(app): State<Arc<App>>, Reader(project): Reader, request: Request| async move {
        let tools = Tools(Arc::new(Source::Local(app, project)));
        // The guard has checked Host and Origin, and knows when other names than loopback's are right.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        StreamableHttpService::new(move || Ok(tools.clone()), Arc::new(NeverSessionManager::default()), config)
            .handle(request)
            .await
    };
    Router::new().route("/mcp", post(serve))
}

pub fn serve_stdio(options: ClientOptions) -> anyhow::Result<()> {
    // A blocking client must be made and dropped outside the runtime.
    let tools = Tools(Arc::new(Source::Remote(Client::new(options)?)));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tools.clone().serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}
