//! `hopscope delete`, `pin`, `retention` and `backup`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use indicatif::DecimalBytes;
use reqwest::Method;

use super::backup::{BackupReport, BackupRequest};
use super::erasure::Erasure;
use super::pins::PinState;
use super::retention::{RetentionPreview, Trial};
use crate::cli::{Client, FilterArguments, Remote, Table, count, counted, outln, segment};

#[derive(Subcommand)]
pub enum Command {
    /// Erase runs for good, such as those of user:u7 or thread:t1
    Delete(Remote<DeleteOptions>),
    /// Keep a run and its bodies, whatever sampling and retention say
    Pin(Remote<PinOptions>),
    /// Show what sampling and retention would remove, and remove nothing
    Retention(Remote<Trial>),
    /// Copy a running server's data into a new folder on its machine
    Backup(Remote<BackupOptions>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Delete(remote) => remote.run(delete),
            Self::Pin(remote) => remote.run(pin),
            Self::Retention(remote) => remote.run(retention),
            Self::Backup(remote) => remote.run(backup),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct DeleteOptions {
    #[command(flatten)]
    filter: FilterArguments,
    /// Do not ask. Without this and without a terminal, the runs are only counted
    #[arg(long, short)]
    yes: bool,
}

fn delete(options: DeleteOptions, client: &Client) -> anyhow::Result<()> {
    let request = || client.delete("/api/runs").query(&[("q", options.filter.text())]);
    if !options.yes {
        let counting = request().query(&[("dry_run", true)]);
        if client.options.json || !std::io::stdin().is_terminal() {
            return client.show(counting, |found: Erasure| {
                outln!("This would erase {}. Nothing is erased without --yes.", describe(&found));
            });
        }
        if !is_confirmed(&client.fetch(counting)?)? {
            outln!("Nothing was erased.");
            return Ok(());
        }
    }
    client.show(request(), |done: Erasure| outln!("Erased {}.", counted(done.deleted, "run")))
}

fn describe(found: &Erasure) -> String {
    match found.copies {
        0 => counted(found.matched, "run"),
        copies => format!("{} and {} with the same prompts", counted(found.matched, "run"), count(copies)),
    }
}

fn is_confirmed(found: &Erasure) -> std::io::Result<bool> {
    if found.matched == 0 {
        eprintln!("No run matches.");
        return Ok(false);
    }
    eprint!("Erase {}? It cannot be undone. [y/N] ", describe(found));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

#[derive(Args)]
pub struct PinOptions {
    /// A trace id, the start of one, or `last`
    run: String,
    /// Take the pin away
    #[arg(long)]
    remove: bool,
}

fn pin(options: PinOptions, client: &Client) -> anyhow::Result<()> {
    let method = if options.remove { Method::DELETE } else { Method::PUT };
    client.show(client.request(method, &format!("/api/runs/{}/pin", segment(&options.run))), |state: PinState| {
        outln!("{} run {}.", if state.pinned { "Pinned" } else { "Unpinned" }, state.trace_id);
    })
}

fn retention(trial: Trial, client: &Client) -> anyhow::Result<()> {
    client.show(client.get("/api/retention").query(&trial), |preview: RetentionPreview| {
        let mut table = Table::new(["", "RUNS", "SIZE"]);
        for (what, amount) in [
            ("Stored", preview.stored),
            ("Whole runs that would go", preview.expired),
            ("Bodies that would go", preview.thinned),
            ("Bodies that would go after the grace period", preview.thinned_later),
        ] {
            table.row([what.into(), count(amount.runs), DecimalBytes(amount.bytes).to_string()]);
        }
        table.print();
        outln!("The project takes {} on disk. Nothing was removed.", DecimalBytes(preview.disk_bytes));
    })
}

#[derive(Args)]
pub struct BackupOptions {
    /// A new or empty folder, which `hopscope serve --data` can then open
    folder: PathBuf,
}

fn backup(options: BackupOptions, client: &Client) -> anyhow::Result<()> {
    let request = BackupRequest { folder: std::path::absolute(options.folder)? };
    client.show(client.post("/api/backup").json(&request), |report: BackupReport| {
        let projects = counted(report.projects.len() as u64, "project");
        outln!("Copied {projects} ({}) to {}.", DecimalBytes(report.bytes), request.folder.display());
    })
}
