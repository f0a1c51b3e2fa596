//! Accepts connections, plain or TLS, within the limits on their number and slowness.

mod patience;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use self::patience::TimedStream;
use crate::app::App;
use crate::config::TlsFiles;

pub use patience::TimedBody;

const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const HTTP2_WINDOW: u32 = 1 << 20;
const TOO_MANY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    content-type: application/json\r\n\r\n{\"error\":\"the server is at limits.connections\"}";

pub fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    #[cfg(unix)]
    socket.set_reuseaddr(true)?;
    let listener = socket.bind(address).and_then(|()| socket.listen(1024));
    listener.with_context(|| format!("cannot listen on {address} (choose another with {flag})"))
}

pub fn tls_acceptor(files: &TlsFiles) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(&files.certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("cannot read certificate {}", files.certificate.display()))?;
    let key =
        PrivateKeyDer::from_pem_file(&files.key).with_context(|| format!("cannot read key {}", files.key.display()))?;
    let provider = CryptoProvider::get_default().context("TLS has no cryptography")?.clone();
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(chain, key);
    let mut config = config.context("cannot use the TLS certificate and key")?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

pub async fn serve(app: Arc<App>, listener: TcpListener, router: Router, tls: Option<TlsAcceptor>) {
    let (room, patience) = (room_for(app.config.limits.connections), app.config.limits.patience.0.to_std());
    let connections = GracefulShutdown::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = app.until_stopping() => break,
        };
        let mut stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                app.operation.count_refusal("accept_failed");
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        let Some(slot) = Slot::take(&app, room) else {
            app.operation.count_refusal("too_many_connections");
            // A new socket's buffer has room for it, so this does not wait.
            let _ = stream.write_all(TOO_MANY).await;
            continue;
        };
        let (router, tls, watcher) = (router.clone(), tls.clone(), connections.watcher());
        tokio::spawn(async move {
            greet(stream, tls, router, watcher, patience).await;
            drop(slot);
        });
    }
    drop(listener);
    let _ = timeout(SHUTDOWN_GRACE, connections.shutdown()).await;
}

/// Leaves half of the process's file descriptors to the store, which must not fail because of a crowd.
fn room_for(connections: u16) -> usize {
    let descriptors = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let room = u64::from(connections).min(descriptors / 2);
    if room < connections.into() {
        tracing::warn!(descriptors, connections = room, "ulimit -n leaves no room for limits.connections");
    }
    room as usize
}

struct Slot(Arc<App>);

impl Slot {
    fn take(app: &Arc<App>, room: usize) -> Option<Self> {
        let (before, slot) = (app.operation.connections.fetch_add(1, Ordering::Relaxed), Self(app.clone()));
        (before < room).then_some(slot)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.operation.connections.fetch_sub(1, Ordering::Relaxed);
    }
}

async fn greet(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    watcher: Watcher,
    patience: Duration,
) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    match tls {
        Some(tls) => converse(timeout(patience, tls.accept(stream)).await.ok()?.ok()?, router, watcher, patience).await,
        None => converse(stream, router, watcher, patience).await,
    }
}

async fn converse<S>(stream: S, router: Router, watcher: Watcher, patience: Duration) -> Option<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(128 << 10);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(2 * patience)
        .initial_stream_window_size(HTTP2_WINDOW)
        .initial_connection_window_size(HTTP2_WINDOW)
        .max_frame_size(HTTP2_WINDOW / 4);
    let stream = TokioIo::new(TimedStream::new(stream, patience));
    watcher.watch(builder.serve_connection(stream, TowerToHyperService::new(router))).await.ok()
}
