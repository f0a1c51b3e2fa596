//! Evaluation. Not built yet.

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
pub struct Settings {}

pub struct State;

pub fn start(_: &std::sync::Arc<crate::app::App>) {}

pub fn observe(
    _: &crate::app::App,
    _: &std::sync::Arc<crate::project::Project>,
    _: &[crate::pipeline::RunUpdate],
) -> hopscope_store::Result<()> {
    Ok(())
}

impl State {
    pub fn new(_: &Settings) -> anyhow::Result<Self> {
        Ok(Self)
    }

    pub fn fingerprint(&self) -> u64 {
        0
    }
}

pub fn add_checks(_: &crate::app::App, _: &mut hopscope_model::Run) {}
