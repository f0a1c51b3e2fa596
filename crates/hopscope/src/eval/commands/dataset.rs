//! `hopscope dataset`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use hopscope_eval::Expected;
use reqwest::Method;

use super::{is_run_name, print_json, read_file, write_file};
use crate::cli::*;
use crate::eval::datasets::{AddedCases, CaseEdit, CaseSummary, Dataset, DatasetList, NewCases};

#[derive(clap::Args)]
pub struct DatasetOptions {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the datasets
    List,
    /// List a dataset's cases
    Show { name: String },
    /// Add a run, one agent's invocation, or a sample of a filter's runs
    #[command(mut_arg("terms", |terms| terms.required(true).value_name("RUN|FILTER").help("A run's id, the start of one, `last`, or a filter")))]
    Add {
        name: String,
        #[command(flatten)]
        runs: FilterArguments,
        /// Take this agent's invocation, and not the whole run
        #[arg(long, conflicts_with = "span")]
        agent: Option<String>,
        /// Take this invocation or model call
        #[arg(long)]
        span: Option<String>,
        /// How many of a filter's runs, up to 1,000
        #[arg(long, default_value_t = 50)]
        sample: usize,
        #[command(flatten)]
        remarks: Remarks,
    },
    /// Change a case's note, or replace what it expects
    Edit {
        name: String,
        case: String,
        #[command(flatten)]
        remarks: Remarks,
    },
    /// Write a dataset as JSON Lines
    Export {
        name: String,
        /// The file to write, instead of standard output
        #[arg(long, short)]
        output: Option<PathBuf>,
    },
    /// Add the cases in a JSON Lines file
    Import { name: String, file: PathBuf },
    /// Delete a dataset, or one of its cases
    Delete { name: String, case: Option<String> },
}

#[derive(clap::Args)]
struct Remarks {
    /// Why the case is kept
    #[arg(long)]
    note: Option<String>,
    /// A right answer: a judge compares meanings, and with no judge the texts must be equal
    #[arg(long, value_name = "TEXT")]
    expect: Option<String>,
    /// Text that the output must have
    #[arg(long, value_name = "TEXT")]
    contains: Vec<String>,
    /// Text that the output must not have
    #[arg(long, value_name = "TEXT")]
    excludes: Vec<String>,
    /// A tool that must be called
    #[arg(long, value_name = "TOOL")]
    calls: Vec<String>,
}

impl From<Remarks> for CaseEdit {
    fn from(Remarks { note, expect, contains, excludes, calls }: Remarks) -> Self {
        let expected = Expected { output: expect, contains, excludes, tools: calls };
        Self { note, expected: Some(expected).filter(|expected| *expected != Expected::default()) }
    }
}

pub fn path(name: &str) -> String {
    format!("/api/datasets/{}", segment(name))
}

pub fn run(options: DatasetOptions, client: &Client) -> anyhow::Result<()> {
    match options.action.unwrap_or(Action::List) {
        Action::List => client.show(client.get("/api/datasets"), |list: DatasetList| {
            let mut table = Table::new(["DATASET", "CASES"]);
            list.datasets.iter().for_each(|dataset| table.row([dataset.name.clone(), count(dataset.cases)]));
            if list.datasets.is_empty() {
                outln!("No datasets yet. `hopscope dataset add NAME last` makes one.")
            } else {
                table.print()
            }
        }),
        Action::Show { name } => client.show(client.get(&path(&name)), |dataset: Dataset| print_cases(&dataset.cases)),
        Action::Add { name, runs, agent, span, sample, remarks } => {
            let (wanted, CaseEdit { note, expected }) = (runs.text(), remarks.into());
            let (run, q) = if is_run_name(&wanted) { (Some(wanted), None) } else { (None, Some(wanted)) };
            let new = NewCases { run, q, sample: Some(sample), agent, span_id: span, note, expected };
            report(client, &name, client.fetch(client.post(&(path(&name) + "/cases")).json(&new))?)
        }
        Action::Edit { name, case, remarks } => {
            let request = client.request(Method::PATCH, &format!("{}/cases/{}", path(&name), segment(&case)));
            client.show(request.json(&CaseEdit::from(remarks)), |case: CaseSummary| print_cases(&[case]))
        }
        Action::Export { name, output } => {
            let lines = client.send(client.get(&(path(&name) + "/export")))?.bytes()?;
            match output {
                Some(file) => write_file(&file, &lines)?,
                None => write_bytes(&lines),
            }
            Ok(())
        }
        Action::Import { name, file } => {
            let added = client.fetch(client.post(&(path(&name) + "/import")).body(read_file(&file)?));
            report(client, &name, added.with_context(|| file.display().to_string())?)
        }
        Action::Delete { name, case } => {
            let within = case.as_deref().map(|case| format!("/cases/{}", segment(case))).unwrap_or_default();
            client.send(client.delete(&(path(&name) + &within)))?;
            let deleted = case.unwrap_or(name);
            if client.options.json {
                return print_json(&serde_json::json!({"deleted": deleted}));
            }
            outln!("Deleted {deleted}.");
            Ok(())
        }
    }
}

fn report(client: &Client, name: &str, outcome: AddedCases) -> anyhow::Result<()> {
    if client.options.json {
        print_json(&outcome)?;
    } else {
        outcome.skipped.iter().for_each(|why| paragraph(YELLOW, "skipped  ", why));
        match &outcome.added[..] {
            [] => {}
            [id] => outln!("Added case {id} to {name}."),
            all => outln!("Added {} to {name}.", counted(all.len() as u64, "case")),
        }
    }
    if outcome.added.is_empty() {
        bail!("no case was added");
    }
    Ok(())
}

fn print_cases(cases: &[CaseSummary]) {
    let mut table = Table::new(["CASE", "AGENT", "EXPECTS", "NOTE", "INPUT"]);
    for case in cases {
        let expected = &case.expected;
        let texts = expected
            .contains
            .iter()
            .map(|text| format!("{text:?}"))
            .chain(expected.excludes.iter().map(|text| format!("no {text:?}")));
        let expects: Vec<String> = expected
            .output
            .iter()
            .cloned()
            .chain(texts)
            .chain(expected.tools.iter().map(|tool| format!("{tool}()")))
            .collect();
        let expects = Some(expects.join(", ")).filter(|expects| !expects.is_empty());
        table.row([
            case.id.clone(),
            or_unknown(case.agent.as_ref()),
            or_unknown(expects),
            or_unknown(case.note.as_ref()),
            or_unknown(case.input.as_ref()),
        ]);
    }
    table.print();
}
