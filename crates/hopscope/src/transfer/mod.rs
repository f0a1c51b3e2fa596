//! How data enters and leaves other than as live OTLP: files, and the trace-record API.

mod annotations;
mod export;
mod import;
mod parquet;
mod read;
mod request;
mod stream;
mod tally;
mod trace_record;
mod trace_record_api;
mod upload;

use std::process::ExitCode;

use crate::api::ApiRouter;
use crate::cli::Remote;

pub fn routes() -> ApiRouter {
    trace_record_api::routes().merge(stream::routes()).merge(annotations::routes())
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Load OTLP files and trace records
    Import(Remote<import::ImportOptions>),
    /// Write runs as OTLP, trace records or Parquet
    Export(Remote<export::ExportOptions>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Import(remote) => remote.run(import::run),
            Self::Export(remote) => remote.run(export::run),
        }
    }
}
