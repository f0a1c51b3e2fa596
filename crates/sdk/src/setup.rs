//! Connects the process to a server.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use opentelemetry::global;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use reqwest::blocking::Client;
use reqwest::header::{HeaderMap, HeaderValue};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::brake::Poller;
use crate::{Error, Processor};

const DEFAULT_URL: &str = "http://127.0.0.1:4318";
const TRACES_PATH: &str = "/v1/traces";
/// OpenTelemetry's 5 s is too slow for watching a run.
const EXPORT_DELAY: Duration = Duration::from_millis(500);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);

static CONTENT: AtomicBool = AtomicBool::new(true);

pub(crate) fn records_content() -> bool {
    CONTENT.load(Ordering::Relaxed)
}

/// [`Config::init`] with the settings in the environment.
pub fn init() -> Result<Guard, Error> {
    Config::default().init()
}

/// Settings. What is `None` comes from the environment.
#[derive(Clone, Default)]
pub struct Config {
    /// Else `HOPSCOPE_URL`, else the `OTEL_EXPORTER_OTLP_*` endpoint, else `http://127.0.0.1:4318`.
    pub url: Option<String>,
    /// Else `HOPSCOPE_KEY`.
    pub key: Option<String>,
    /// Else `HOPSCOPE_PROJECT`.
    pub project: Option<String>,
    /// Else `OTEL_SERVICE_NAME`.
    pub service: Option<String>,
    /// The next step of a run fails with [`Error::Brake`] once the server reports a loop or a spent budget.
    pub brake: bool,
    /// The SDK records no input, output, state, goal or payload.
    pub omit_content: bool,
}

impl Config {
    /// Installs a global tracer provider. To keep one of your own, give it [`Config::processor`] instead.
    pub fn init(self) -> Result<Guard, Error> {
        let mut resource = Resource::builder();
        if let Some(service) = self.service.clone() {
            resource = resource.with_service_name(service);
        }
        let provider =
            SdkTracerProvider::builder().with_resource(resource.build()).with_span_processor(self.processor()?).build();
        global::set_tracer_provider(provider.clone());
        Ok(Guard(provider))
    }

    /// The span processor, for a tracer provider that you build and make the global one.
    pub fn processor(self) -> Result<Processor, Error> {
        let endpoint = self.traces_endpoint()?;
        let client = client(self.headers()?, endpoint.starts_with("https"))?;
        let exporter = SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(&endpoint)
            .with_http_client(client.clone())
            .build()
            .map_err(cannot_start)?;
        let mut batching = BatchConfigBuilder::default();
        if variable("OTEL_BSP_SCHEDULE_DELAY").is_none() {
            batching = batching.with_scheduled_delay(EXPORT_DELAY);
        }
        let batch = BatchSpanProcessor::builder(exporter).with_batch_config(batching.build()).build();
        let poller = self.brake.then(|| Poller { client, url: endpoint.trim_end_matches(TRACES_PATH).into() });
        CONTENT.store(!self.omit_content, Ordering::Relaxed);
        Processor::new(batch, poller).map_err(cannot_start)
    }

    fn traces_endpoint(&self) -> Result<String, Error> {
        let under = |base: String| format!("{}{TRACES_PATH}", base.trim_end_matches('/'));
        let endpoint = (self.url.clone().or_else(|| variable("HOPSCOPE_URL")).map(under))
            .or_else(|| variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
            .unwrap_or_else(|| under(variable("OTEL_EXPORTER_OTLP_ENDPOINT").unwrap_or_else(|| DEFAULT_URL.into())));
        if endpoint.starts_with("http://") || endpoint.starts_with("https://") {
            return Ok(endpoint);
        }
        let given = endpoint.trim_end_matches(TRACES_PATH);
        Err(Error::Setup(format!("the server's URL must start with http:// or https://, not {given:?}")))
    }

    fn headers(&self) -> Result<HeaderMap, Error> {
        let key = self.key.clone().or_else(|| variable("HOPSCOPE_KEY")).map(|key| format!("Bearer {}", key.trim()));
        let project = self.project.clone().or_else(|| variable("HOPSCOPE_PROJECT"));
        let mut headers = HeaderMap::new();
        for (name, value) in [("authorization", key), ("x-hopscope-project", project)] {
            let Some(value) = value else { continue };
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| Error::Setup(format!("the value for the {name} header holds a control character")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// Sends the last spans when dropped, waiting at most 2 s.
#[derive(Debug)]
#[must_use = "tracing stops when the guard is dropped"]
pub struct Guard(SdkTracerProvider);

impl Guard {
    /// Sends the spans that have ended. False if that failed or took more than 5 s.
    pub fn flush(&self) -> bool {
        self.0.force_flush().is_ok()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            eprintln!("hopscope: the last spans were not sent: {error}");
        }
    }
}

fn client(headers: HeaderMap, https: bool) -> Result<Client, Error> {
    // With its own TLS configuration, the SDK leaves the process's default crypto provider to the application.
    #[allow(deprecated, reason = "the other provider needs cmake to build")]
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(cannot_start)?;
    let tls = match https {
        true => tls.with_platform_verifier().map_err(cannot_start)?,
        false => tls.with_root_certificates(rustls::RootCertStore::empty()),
    };
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.with_no_client_auth())
        .default_headers(headers)
        .timeout(EXPORT_TIMEOUT);
    // A blocking client cannot be built on a thread of an async runtime.
    let built = thread::Builder::new().spawn(|| builder.build()).map_err(cannot_start)?.join();
    built.map_err(|_| cannot_start("the HTTP client panicked"))?.map_err(cannot_start)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn cannot_start(error: impl Display) -> Error {
    Error::Setup(format!("cannot start the exporter: {error}"))
}
