//! The command line. Every command but `serve`, `demo` and `move` is a client of a running server.

mod client;
mod cost;
mod diff;
mod doctor;
mod follow;
#[cfg(test)]
mod reference;
mod relocate;
mod runs;
mod serve;
mod show;
mod sql;
mod table;
mod terminal;
mod waterfall;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{access, alerts, api, demo, eval, mcp, operation, transfer};

pub use crate::wording::*;
pub use client::{Client, ClientOptions, segment};
pub use diff::print_diff;
pub use runs::{FilterArguments, run_table};
pub use serve::{ListenOptions, launch};
pub use show::print_run;
pub use table::Table;
pub use terminal::*;

/// See which agent went wrong, on which hop, with what input and at what cost
#[derive(Parser)]
#[command(name = "hopscope", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take OpenTelemetry, and serve the dashboard and the API
    Serve(serve::ServeOptions),
    /// Serve example runs from a throwaway folder
    Demo(demo::DemoOptions),
    /// List runs
    Runs(Remote<runs::RunsOptions>),
    /// Show one run's tree, with time and cost per agent
    Show(Remote<show::ShowOptions>),
    /// Compare two runs step by step
    Diff(Remote<diff::DiffOptions>),
    /// Break down cost by agent, model, user or anything else
    Cost(Remote<cost::CostOptions>),
    /// Query the views runs, spans, agents, hops, findings and scores
    Sql(Remote<sql::SqlOptions>),
    /// Say what is wrong with your instrumentation, and how to fix it
    Doctor(Remote<FilterArguments>),
    #[command(flatten)]
    Transfer(transfer::Command),
    #[command(flatten)]
    Alerts(alerts::Command),
    #[command(flatten)]
    Eval(eval::Command),
    #[command(flatten)]
    Operation(operation::Command),
    /// Copy a data folder to ClickHouse; run it again to resume
    Move(relocate::MoveOptions),
    /// Make, list and revoke API keys
    Keys(Remote<access::KeysOptions>),
    /// Give a coding agent read-only tools, over stdio
    Mcp(ClientOptions),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the API's OpenAPI document
    Openapi,
}

/// A command's own options, with those that say which server it talks to.
#[derive(clap::Args)]
pub struct Remote<T: clap::Args> {
    #[command(flatten)]
    options: T,
    #[command(flatten)]
    client: ClientOptions,
}

impl<T: clap::Args> Remote<T> {
    pub fn run<R>(self, command: impl FnOnce(T, &Client) -> anyhow::Result<R>) -> anyhow::Result<R> {
        command(self.options, &Client::new(self.client)?)
    }
}

pub fn main() -> ExitCode {
    // Fails only if one is installed already.
    #[expect(deprecated, reason = "the other provider, aws-lc, adds minutes to the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    run(Cli::parse().command).unwrap_or_else(|error| {
        anstream::eprintln!("{RED}error:{RED:#} {}", printable_lines(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(options) => serve::serve(options)?,
        Command::Demo(options) => demo::run(options)?,
        Command::Runs(remote) => remote.run(runs::run)?,
        Command::Show(remote) => remote.run(show::run)?,
        Command::Diff(remote) => remote.run(diff::run)?,
        Command::Cost(remote) => remote.run(cost::run)?,
        Command::Sql(remote) => remote.run(sql::run)?,
        Command::Doctor(remote) => remote.run(doctor::run)?,
        Command::Transfer(command) => return command.run(),
        Command::Alerts(command) => return command.run(),
        Command::Eval(command) => return command.run(),
        Command::Operation(command) => return command.run(),
        Command::Move(options) => relocate::run(options)?,
        Command::Keys(remote) => remote.run(access::KeysOptions::run)?,
        Command::Mcp(client) => mcp::serve_stdio(client)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hopscope", &mut script);
            write_bytes(&script);
        }
        Command::Openapi => outln!("{}", api::openapi().to_pretty_json()?),
    }
    Ok(ExitCode::SUCCESS)
}
