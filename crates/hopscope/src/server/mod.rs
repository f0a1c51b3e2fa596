//! The network edge: ports, connections, and OTLP's two transports.

mod body;
mod grpc;
mod listen;
mod otlp_http;
mod turns;
mod ui;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::task::JoinHandle;

use self::listen::TimedBody;
use crate::app::App;
use crate::config::Config;
use crate::{access, alerts, api, eval, mcp, operation, pipeline};

pub use body::discard;
pub use otlp_http::ORIGIN_HEADER;
pub use ui::is_ui_path;

/// A server that is answering.
pub struct Server {
    pub app: Arc<App>,
    pub url: String,
    pub grpc_address: SocketAddr,
    /// Made just now because keys are needed and there was none.
    pub first_key: Option<String>,
    listeners: [JoinHandle<()>; 2],
}

impl Server {
    pub fn start(config: Config, runtime: &tokio::runtime::Runtime) -> anyhow::Result<Self> {
        let _inside = runtime.enter();
        let settings = &config.server;
        let tls = settings.tls.as_ref().map(listen::tls_acceptor).transpose()?;
        let backend = match &settings.store {
            Some(url) => hopscope_store::open_url(url)?,
            None => hopscope_store::open_embedded(&settings.data)?,
        };
        let http = listen::bind(resolve(&settings.host, settings.port)?, "--port")?;
        let grpc = listen::bind(resolve(&settings.host, settings.grpc_port)?, "--grpc-port")?;
        let (address, grpc_address) = (http.local_addr()?, grpc.local_addr()?);

        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let public_url = settings.public_url.as_deref().unwrap_or(&url).trim_end_matches('/').to_owned();
        let open = address.ip().is_loopback() && !settings.require_keys;
        let app = App::new(config, backend, public_url, open)?;
        let first_key = app.keys.make_first()?;

        pipeline::start(&app);
        alerts::start(&app);
        eval::start(&app);
        operation::start(&app);
        let router = router(&app);
        let listeners =
            [http, grpc].map(|socket| tokio::spawn(listen::serve(app.clone(), socket, router.clone(), tls.clone())));
        Ok(Self { app, url, grpc_address, first_key, listeners })
    }

    /// Serves until Ctrl-C or SIGTERM, then lets requests and background work finish.
    pub fn run(self, runtime: &tokio::runtime::Runtime, stop: impl Future<Output = ()>) {
        runtime.block_on(async {
            stop.await;
            self.app.stopping.send_replace(true);
            futures_util::future::join_all(self.listeners).await;
        });
        self.app.background.join();
        pipeline::release_lease(&self.app);
    }
}

fn resolve(host: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let addresses = (host, port).to_socket_addrs().with_context(|| format!("cannot resolve host {host:?}"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("host {host:?} has no address"))
}

fn router(app: &Arc<App>) -> Router {
    api::router()
        .merge(otlp_http::router())
        .merge(grpc::router())
        .merge(mcp::router())
        .fallback(ui::serve)
        .layer(middleware::from_fn_with_state(app.clone(), answer))
        .with_state(app.clone())
}

/// What stands around every route. It is one layer, since each costs a request several allocations.
async fn answer(State(app): State<Arc<App>>, request: Request, route: Next) -> Response {
    let is_grpc = grpc::is_call(request.headers());
    let request = request.map(|body| TimedBody::wrap(body, app.config.limits.patience.0.to_std()));
    let response = match access::guard(&app, request).await {
        Ok(request) => turns::open_in_turn(&app, request, route).await.into_response(),
        Err(refusal) => refusal.into_response(),
    };
    let response = if is_grpc { grpc::errors_as_status(response) } else { response };
    ui::security_headers(api::errors_as_json(response).await)
}
