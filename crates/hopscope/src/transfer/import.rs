//! `hopscope import`. Some threads read files, and others post what they find.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde::Serialize;
use walkdir::WalkDir;

use super::read::{self, BUFFER_BYTES, Item};
use super::tally::Tally;
use super::upload;
use crate::cli::{Client, RED, counted, outln, printable};

const MAX_READERS: usize = 4;
/// Requests that arrive together share a commit, which is what makes small files quick.
const SENDERS: usize = 8;
const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
pub struct ImportOptions {
    /// Files and folders of OTLP (protobuf, JSON or JSON Lines) or trace records, compressed or not; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Default, Serialize)]
struct Report {
    files: u64,
    #[serde(flatten)]
    imported: Tally,
    ignored_metrics: bool,
    /// By the path of the file.
    problems: BTreeMap<String, Problems>,
}

#[derive(Serialize)]
struct Problems {
    first: String,
    count: u64,
}

impl Report {
    fn problem(&mut self, path: &Path, problem: String) {
        self.problems.entry(path.display().to_string()).or_insert(Problems { first: problem, count: 0 }).count += 1;
    }
}

struct Import<'a> {
    client: &'a Client,
    report: Mutex<Report>,
    progress: ProgressBar,
    /// What stopped the import as a whole.
    failure: OnceLock<anyhow::Error>,
}

pub fn run(options: ImportOptions, client: &Client) -> anyhow::Result<ExitCode> {
    upload::check_server(client)?;
    let mut report = Report::default();
    let (files, bytes) = find_files(&options.paths, &mut report);
    report.files = files.len() as u64;
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}  {msg}  {eta} left")?;
    let progress = ProgressBar::new(bytes).with_style(style);
    let import = Import { client, report: Mutex::new(report), progress, failure: OnceLock::new() };

    let unread = Mutex::new(files.iter());
    let (found, unsent) = sync_channel(1);
    let unsent = Mutex::new(unsent);
    std::thread::scope(|scope| {
        for _ in 0..SENDERS {
            scope.spawn(|| import.send_all(&unsent));
        }
        let readers = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS);
        for found in vec![found; readers] {
            let (import, unread) = (&import, &unread);
            scope.spawn(move || {
                std::iter::from_fn(|| unread.lock().next()).try_for_each(|path| import.read_file(path, &found))
            });
        }
    });

    import.progress.finish_and_clear();
    let report = import.report.into_inner();
    print_report(&report, client.options.json)?;
    match import.failure.into_inner() {
        Some(failure) => Err(failure.context("the import stopped early, and can safely be repeated")),
        None if report.problems.is_empty() => Ok(ExitCode::SUCCESS),
        None => Ok(ExitCode::FAILURE),
    }
}

/// The files, and their size. Inside folders, what is hidden is passed over.
fn find_files(paths: &[PathBuf], report: &mut Report) -> (Vec<PathBuf>, u64) {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for path in paths {
        if !path.is_dir() {
            bytes += path.metadata().map_or(0, |metadata| metadata.len());
            files.push(path.clone());
            continue;
        }
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    bytes += entry.metadata().map_or(0, |metadata| metadata.len());
                    files.push(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => {
                    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                    report.problem(error.path().unwrap_or(path), cause);
                }
            }
        }
    }
    (files, bytes)
}

impl Import<'_> {
    fn read_file<'p>(&self, path: &'p Path, found: &SyncSender<(&'p Path, Item)>) -> anyhow::Result<()> {
        let send = |item| {
            ensure!(self.failure.get().is_none(), "the import has stopped");
            found.send((path, item)).map_err(|_| anyhow!("the import has stopped"))
        };
        let file: Box<dyn Read> = match path == Path::new(STANDARD_INPUT) {
            true => Box::new(io::stdin()),
            false => match File::open(path) {
                Ok(file) => Box::new(file),
                Err(error) => return send(Item::Problem(error.to_string())),
            },
        };
        let mut is_empty = true;
        read::read(&mut BufReader::with_capacity(BUFFER_BYTES, self.progress.wrap_read(file)), &mut |item| {
            is_empty = false;
            send(item)
        })?;
        if is_empty { send(Item::Problem("it holds no spans or log records".into())) } else { Ok(()) }
    }

    fn send_all(&self, unsent: &Mutex<Receiver<(&Path, Item)>>) {
        for (path, item) in std::iter::from_fn(|| unsent.lock().recv().ok()) {
            if self.failure.get().is_none()
                && let Err(error) = self.send(path, item)
            {
                self.failure.get_or_init(|| error);
            }
        }
    }

    fn send(&self, path: &Path, item: Item) -> anyhow::Result<()> {
        let problems = match item {
            Item::Request(request) => {
                let signal = request.signal;
                let outcome = upload::send_request(self.client, request)?;
                *self.report.lock().imported.of(signal) += outcome.accepted;
                outcome.problems
            }
            Item::Annotations(runs) => {
                let outcome = upload::send_annotations(self.client, &runs)?;
                self.report.lock().imported.annotations += outcome.accepted;
                outcome.problems
            }
            Item::Metrics => {
                self.report.lock().ignored_metrics = true;
                Vec::new()
            }
            Item::Problem(problem) => vec![problem],
        };
        let mut report = self.report.lock();
        problems.into_iter().for_each(|problem| report.problem(path, problem));
        self.progress.set_message(counted(report.imported.spans, "span"));
        Ok(())
    }
}

fn print_report(report: &Report, as_json: bool) -> anyhow::Result<()> {
    for (path, Problems { first, count }) in &report.problems {
        let more = if *count > 1 { format!(" (and {})", counted(count - 1, "more problem")) } else { String::new() };
        anstream::eprintln!("{RED}{}:{RED:#} {}{more}", printable(path), printable(first));
    }
    if as_json {
        outln!("{}", serde_json::to_string(report)?);
        return Ok(());
    }
    let mut line = format!("Imported {} from {}.", report.imported.describe(), counted(report.files, "file"));
    if !report.problems.is_empty() {
        line += &format!(" {} had problems.", counted(report.problems.len() as u64, "file"));
    }
    line.extend(report.ignored_metrics.then_some(" Metrics were ignored."));
    outln!("{line}");
    Ok(())
}
