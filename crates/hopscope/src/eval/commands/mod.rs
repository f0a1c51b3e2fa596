//! The commands `judge`, `score`, `dataset`, `replay` and `check`.

mod check;
mod dataset;
mod judge;
mod junit;
mod program;
mod replay;
mod score;

use std::num::NonZeroU8;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::cli::{Remote, write_bytes};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have a model score a run, or the runs that match a filter
    Judge(Box<Remote<judge::JudgeOptions>>),
    /// Give a run a score, a label or a note
    Score(Box<Remote<score::ScoreOptions>>),
    /// Keep runs as test cases
    Dataset(Box<Remote<dataset::DatasetOptions>>),
    /// Run one agent again from its recorded input, and show what changed
    Replay(Box<Remote<replay::ReplayOptions>>),
    /// Fail if a dataset regresses, or if fresh runs have problems
    Check(Box<Remote<check::CheckOptions>>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Judge(remote) => remote.run(judge::run),
            Self::Score(remote) => remote.run(score::run).map(|()| ExitCode::SUCCESS),
            Self::Dataset(remote) => remote.run(dataset::run).map(|()| ExitCode::SUCCESS),
            Self::Replay(remote) => remote.run(replay::run),
            Self::Check(remote) => remote.run(check::run),
        }
    }
}

fn exit_code(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    write_bytes((serde_json::to_string(value)? + "\n").as_bytes());
    Ok(())
}

fn read_file(file: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}

fn write_file(file: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    std::fs::write(file, contents).with_context(|| format!("cannot write {}", file.display()))
}

/// JSON has no NaN, so it would arrive as no number at all.
fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("not a number")
}

/// One argument that names a run. Anything else is a filter.
fn is_run_name(text: &str) -> bool {
    text == "last" || (4..=32).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Works on `jobs` items at a time, behind a progress bar, and stops at the first error. Results are in order.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: NonZeroU8,
    work: impl Fn(&T) -> anyhow::Result<R> + Sync,
) -> anyhow::Result<Vec<R>> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {elapsed}")?;
    let (bar, next, failed) =
        (ProgressBar::new(items.len() as u64).with_style(style), AtomicUsize::new(0), AtomicBool::new(false));
    bar.enable_steady_tick(std::time::Duration::from_millis(200));
    let results = parking_lot::Mutex::new(Vec::new());
    let take_turns = || {
        while !failed.load(Ordering::Relaxed) {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = items.get(position).map(&work) else { return };
            failed.fetch_or(result.is_err(), Ordering::Relaxed);
            results.lock().push((position, result));
            bar.inc(1);
        }
    };
    std::thread::scope(|scope| (0..jobs.get()).for_each(|_| drop(scope.spawn(take_turns))));
    bar.finish_and_clear();
    let mut results = results.into_inner();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
