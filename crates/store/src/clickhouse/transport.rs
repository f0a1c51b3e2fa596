//! Blocking HTTP that any thread may use, even one inside another runtime, where reqwest's own would panic.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use reqwest::{RequestBuilder, Response};
use tokio::runtime::{Builder, Runtime};

const LONGEST_CONNECT: Duration = Duration::from_secs(5);
/// Below the time after which ClickHouse closes an idle connection.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

pub(super) struct Transport {
    http: reqwest::Client,
    /// Taken only to be dropped.
    runtime: Option<Runtime>,
}

impl Transport {
    pub fn new(is_secure: bool) -> io::Result<Self> {
        // Fails only if one is installed already.
        #[expect(deprecated, reason = "the other provider, aws-lc, adds minutes to the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let builder = builder.connect_timeout(LONGEST_CONNECT).pool_idle_timeout(KEEP_ALIVE);
        // Plain HTTP must work on a machine that has no certificates.
        let builder = if is_secure { builder } else { builder.tls_certs_only([]) };
        let http = builder.build().map_err(io::Error::other)?;
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("clickhouse").enable_all().build()?;
        Ok(Self { http, runtime: Some(runtime) })
    }

    pub fn post(&self, url: &str) -> RequestBuilder {
        self.http.post(url)
    }

    pub fn send(&self, request: RequestBuilder) -> io::Result<Response> {
        self.wait(async move { request.send().await })
    }

    pub fn body(self: &Arc<Self>, response: Response) -> Body {
        Body { transport: self.clone(), rest: Some(response), chunk: Bytes::new() }
    }

    fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = reqwest::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let (done, outcome) = std::sync::mpsc::sync_channel(1);
        if let Some(runtime) = &self.runtime {
            runtime.spawn(async move { done.send(work.await).is_ok() });
        }
        outcome.recv().map_err(io::Error::other)?.map_err(|error| io::Error::other(error.without_url()))
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub(super) struct Body {
    transport: Arc<Transport>,
    rest: Option<Response>,
    chunk: Bytes,
}

impl BufRead for Body {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while let Some(mut response) = self.rest.take_if(|_| self.chunk.is_empty()) {
            let next =
                self.transport.wait(async move { Ok(response.chunk().await?.map(|chunk| (chunk, response))) })?;
            if let Some((chunk, response)) = next {
                (self.chunk, self.rest) = (chunk, Some(response));
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, count: usize) {
        self.chunk.advance(count);
    }
}

impl Read for Body {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}
