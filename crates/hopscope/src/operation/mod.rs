//! Retention, erasure, backup and metrics. Not built yet.

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        match self {}
    }
}

pub fn routes() -> crate::api::ApiRouter {
    crate::api::ApiRouter::new()
}

#[derive(Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BodySettings {}

#[derive(Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetentionSettings {}

#[derive(Default)]
pub struct State {}

impl State {
    pub fn count_refusal(&self, _: &'static str) {}
}

pub fn start(_: &std::sync::Arc<crate::app::App>) {}
