//! `hopscope serve`.

use std::io::IsTerminal;
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{BOLD, outln};
use crate::config::Config;
use crate::server::Server;

/// Store work waits its turn beyond this, which bounds what reads can hold in memory.
const BLOCKING_THREADS: usize = 32;

#[derive(clap::Args)]
pub struct ServeOptions {
    /// The data folder [default: hopscope-data]
    #[arg(long, env = "HOPSCOPE_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Keep the data in ClickHouse instead: clickhouse://HOST:8123/DATABASE
    #[arg(long, env = "HOPSCOPE_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<String>,
    #[command(flatten)]
    listen: ListenOptions,
}

#[derive(clap::Args)]
pub struct ListenOptions {
    /// The address to listen on; any but loopback needs keys [default: 127.0.0.1]
    #[arg(long, env = "HOPSCOPE_HOST")]
    host: Option<String>,
    /// The port of OTLP/HTTP, the API and the dashboard; 0 picks a free one [default: 4318]
    #[arg(long, env = "HOPSCOPE_PORT")]
    port: Option<u16>,
    /// The port of OTLP/gRPC; 0 picks a free one [default: 4317]
    #[arg(long, env = "HOPSCOPE_GRPC_PORT", value_name = "PORT")]
    grpc_port: Option<u16>,
    /// The settings file [default: hopscope.toml, if it exists]
    #[arg(long, env = "HOPSCOPE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// How much to log: error, warn, info or debug
    #[arg(long, env = "HOPSCOPE_LOG", value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

pub fn serve(options: ServeOptions) -> anyhow::Result<()> {
    let mut config = Config::load(options.listen.config.as_deref())?;
    config.server.data = options.data.unwrap_or(config.server.data);
    config.server.store = options.store.or(config.server.store);
    launch(config, options.listen, |_| Ok(()))
}

/// Starts a server, does `once_up`, and serves until a signal says to stop.
pub fn launch(
    mut config: Config,
    options: ListenOptions,
    once_up: impl FnOnce(&Server) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let settings = &mut config.server;
    if let Some(host) = options.host {
        settings.host = host;
    }
    settings.port = options.port.unwrap_or(settings.port);
    settings.grpc_port = options.grpc_port.unwrap_or(settings.grpc_port);
    // Libraries log what they send and receive, which may be a prompt.
    let ours = Targets::new().with_target("hopscope", options.log);
    let format = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(format.with_ansi(std::io::stderr().is_terminal()).with_filter(ours)).init();

    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(BLOCKING_THREADS).enable_all().build()?;
    let stop = runtime.block_on(async { stop_signal() })?;
    let server = Server::start(config, &runtime)?;
    let url = &server.url;
    outln!("Hopscope is at {BOLD}{url}{BOLD:#}");
    outln!("Send it traces with OTEL_EXPORTER_OTLP_ENDPOINT={url} (gRPC: {})", server.grpc_address);
    if let Some(key) = &server.first_key {
        outln!("Every request needs a key. This one may do everything, and is shown only now:\n{BOLD}{key}{BOLD:#}");
    }
    once_up(&server)?;
    server.run(&runtime, stop);
    runtime.shutdown_background();
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
