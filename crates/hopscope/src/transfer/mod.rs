//! Import and export. Not built yet.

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
