//! `hopscope.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use hopscope_analysis::{FindingSettings, PriceOverride};
use hopscope_ingest::RedactionSettings;
use hopscope_model::{Nanos, Period};
use serde::Deserialize;

use crate::{alerts, eval, operation};

const DEFAULT_FILE: &str = "hopscope.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub server: ServerSettings,
    pub limits: Limits,
    pub redaction: RedactionSettings,
    pub findings: FindingSettings,
    pub prices: Vec<PriceOverride>,
    pub alerts: alerts::Settings,
    pub eval: eval::Settings,
    pub bodies: operation::BodySettings,
    pub retention: operation::RetentionSettings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServerSettings {
    pub data: PathBuf,
    pub store: Option<String>,
    pub host: String,
    pub port: u16,
    pub grpc_port: u16,
    /// Where people reach the dashboard, for links in alerts.
    pub public_url: Option<String>,
    /// Ask for keys on loopback too, as is needed behind a reverse proxy.
    pub require_keys: bool,
    pub tls: Option<TlsFiles>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            data: "hopscope-data".into(),
            store: None,
            host: "127.0.0.1".into(),
            port: 4318,
            grpc_port: 4317,
            public_url: None,
            require_keys: false,
            tls: None,
        }
    }
}

/// PEM files.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// One request, after decompression.
    pub request_mb: u16,
    /// On both ports together.
    pub connections: u16,
    /// How long a client may keep the server waiting.
    pub patience: Period,
    pub projects: usize,
    pub spans_per_run: usize,
    /// Runs being opened at once.
    pub run_reads: u8,
    /// In each project.
    pub open_runs: usize,
    /// Of workflows, agents, tools and models together, in a project in a day.
    pub names: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_mb: 64,
            connections: 1000,
            patience: Period(Nanos::seconds(30)),
            projects: 100,
            spans_per_run: 250_000,
            run_reads: 4,
            open_runs: 1_000_000,
            names: 100_000,
        }
    }
}

impl Limits {
    pub fn request_bytes(&self) -> usize {
        usize::from(self.request_mb) << 20
    }
}

impl Config {
    /// Reads `file`, or else `hopscope.toml` in the working folder if there is one.
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let Some(file) = file.or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists())) else {
            return Ok(Self::default());
        };
        let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        Self::parse(&text).map_err(|mistake| anyhow!("{}:{}: {}", file.display(), mistake.line(&text), mistake.message))
    }

    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let config: Self = toml::from_str(text)?;
        config.alerts.check_names(text)?;
        Ok(config)
    }
}

/// What is wrong in the file. Unlike TOML's own error it does not quote the line, which may hold a secret.
#[derive(Debug)]
pub struct Mistake {
    /// In bytes.
    pub at: usize,
    pub message: String,
}

impl Mistake {
    pub fn line(&self, text: &str) -> usize {
        1 + text.bytes().take(self.at).filter(|byte| *byte == b'\n').count()
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self { at: error.span().map_or(0, |span| span.start), message: error.message().into() }
    }
}
