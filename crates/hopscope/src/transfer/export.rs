//! `hopscope export`.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use hopscope_model::{RunSummary, TraceId};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::parquet::Tables;
use super::read::{self, BUFFER_BYTES, Item};
use super::tally::Tally;
use super::{stream, trace_record};
use crate::cli::{Client, FilterArguments, RED, counted, outln, printable};
use crate::search::{LARGEST_PAGE, RunList};

const ANNOTATIONS_FILE: &str = "annotations.jsonl";
const RECORD_FETCHERS: usize = 4;

#[derive(clap::Args)]
pub struct ExportOptions {
    #[command(flatten)]
    filter: FilterArguments,
    /// The folder to write to. It is made if need be, and no file in it is overwritten
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    #[arg(long, short, value_enum, default_value_t = Format::Otlp)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Protobuf requests that any OTLP backend takes, and that import again with nothing lost
    Otlp,
    /// One JSON trace record for each run
    Records,
    /// One table for each SQL view
    Parquet,
}

struct Export<'a> {
    client: &'a Client,
    filter: String,
    folder: &'a Path,
    progress: ProgressBar,
}

/// What was written, for people and for `--json`, and what was not.
struct Written {
    description: String,
    counts: Value,
    problems: Vec<String>,
}

pub fn run(options: ExportOptions, client: &Client) -> anyhow::Result<ExitCode> {
    // With no filter everything goes, even the runs that lists leave out.
    let filter = Some(options.filter.text()).filter(|filter| !filter.trim().is_empty()).unwrap_or("is:any".into());
    let progress = ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {human_pos} spans")?);
    let export = Export { client, filter, folder: &options.out, progress };
    // A mistake in the filter or the key leaves no folder behind.
    export.page(1, None)?;
    std::fs::create_dir_all(&options.out).with_context(|| format!("cannot make {}", options.out.display()))?;
    let written = match options.format {
        Format::Otlp => export.otlp(),
        Format::Records => export.records(),
        Format::Parquet => export.parquet(),
    };
    export.progress.finish_and_clear();
    let Written { description, mut counts, problems } = written?;
    for problem in &problems {
        anstream::eprintln!("{RED}not exported:{RED:#} {}", printable(problem));
    }
    if client.options.json {
        counts["problems"] = json!(problems);
        outln!("{counts}");
    } else {
        outln!("Exported {description} to {}.", options.out.display());
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn create(folder: &Path, name: &str) -> anyhow::Result<File> {
    let path = folder.join(name);
    File::create_new(&path).with_context(|| format!("cannot create {}", path.display()))
}

impl Export<'_> {
    fn otlp(&self) -> anyhow::Result<Written> {
        let response = self.client.send(self.client.get(stream::PATH).query(&[("q", &self.filter)]))?;
        let (mut tally, mut problems, mut requests, mut annotations) = (Tally::default(), Vec::new(), 0, None);
        read::read(&mut BufReader::with_capacity(BUFFER_BYTES, response), &mut |item| {
            match item {
                Item::Request(request) => {
                    requests += 1;
                    self.write(&format!("{requests:06}.{}.pb", request.signal_name()), &request.encode())?;
                    *tally.of(request.signal) += request.count();
                    self.progress.set_position(tally.spans);
                }
                Item::Annotations(runs) => {
                    let file = match &mut annotations {
                        Some(file) => file,
                        None => annotations.insert(BufWriter::new(create(self.folder, ANNOTATIONS_FILE)?)),
                    };
                    runs.iter().try_for_each(|run| writeln!(file, "{}", json!(run)))?;
                    file.flush()?;
                    tally.annotations += runs.iter().map(|run| run.count()).sum::<u64>();
                }
                Item::Problem(problem) => problems.push(problem),
                Item::Metrics => {}
            }
            Ok(())
        })?;
        Ok(Written { description: tally.describe(), counts: json!(tally), problems })
    }

    fn records(&self) -> anyhow::Result<Written> {
        let mut problems = Vec::new();
        let runs = self.each_page(|runs| {
            std::thread::scope(|scope| {
                let shares = runs.chunks(runs.len().div_ceil(RECORD_FETCHERS).max(1));
                let fetchers: Vec<_> = shares.map(|share| scope.spawn(|| self.write_records(share))).collect();
                for fetcher in fetchers {
                    problems.extend(fetcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
                }
                Ok(())
            })
        })?;
        let runs = runs - problems.len() as u64;
        Ok(Written { description: counted(runs, "run"), counts: json!({"runs": runs}), problems })
    }

    /// Gives a problem for each run that the server could not give.
    fn write_records(&self, runs: &[RunSummary]) -> anyhow::Result<Vec<String>> {
        let mut problems = Vec::new();
        for run in runs {
            match self.fetch_record(run.trace_id) {
                Ok(text) => {
                    self.write(&format!("{}.json", trace_record::short_trace_id(run.trace_id)), text.as_bytes())?
                }
                Err(error) => problems.push(format!("run {}: {error:#}", run.trace_id)),
            }
            self.progress.inc(run.span_count);
        }
        Ok(problems)
    }

    fn fetch_record(&self, run: TraceId) -> anyhow::Result<String> {
        let record: Value = self.client.fetch(self.client.get(&format!("/api/dashboard/traces/{run}")))?;
        Ok(format!("{record:#}\n"))
    }

    fn parquet(&self) -> anyhow::Result<Written> {
        let mut tables = Tables::create(self.client, self.folder)?;
        let runs = self.each_page(|runs| tables.add(runs, &self.progress))?;
        tables.close()?;
        Ok(Written { description: counted(runs, "run"), counts: json!({"runs": runs}), problems: Vec::new() })
    }

    /// Gives how many runs there were.
    fn each_page(&self, mut visit: impl FnMut(&[RunSummary]) -> anyhow::Result<()>) -> anyhow::Result<u64> {
        let (mut cursor, mut count) = (None, 0);
        loop {
            let page = self.page(LARGEST_PAGE, cursor)?;
            count += page.runs.len() as u64;
            visit(&page.runs.into_iter().map(|run| run.summary).collect::<Vec<_>>())?;
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(count);
            }
        }
    }

    fn page(&self, limit: usize, cursor: Option<String>) -> anyhow::Result<RunList> {
        let request = self.client.get("/api/runs").query(&[("q", &self.filter)]).query(&[("limit", limit)]);
        self.client.fetch(request.query(&[("cursor", cursor)]))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        create(self.folder, name)?.write_all(bytes).with_context(|| format!("cannot write {name}"))
    }
}
