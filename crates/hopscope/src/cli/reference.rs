//! Keeps the manual true: its references are generated, and its commands and settings must parse.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use serde_json::Value;

use super::Cli;
use crate::config::Config;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[track_caller]
fn assert_current(page: &str, generated: &str) {
    let path = repository().join(page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "{page} is stale: run `UPDATE_DOCS=1 cargo test reference`"
    );
}

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

fn option_table<'a>(arguments: impl Iterator<Item = &'a clap::Arg>) -> String {
    let rows =
        arguments.filter(|argument| !["help", "version"].contains(&argument.get_id().as_str())).map(|argument| {
            let mut meaning = argument.get_help().map(cell).unwrap_or_default();
            if argument.get_action().takes_values() {
                let values: Vec<String> =
                    argument.get_possible_values().iter().map(|value| value.get_name().into()).collect();
                meaning.extend((!values.is_empty()).then(|| format!(" [{}]", values.join(", "))));
                let default = argument.get_default_values().first().filter(|value| !value.is_empty());
                meaning.extend(default.map(|value| format!(" [default: {}]", value.display())));
            }
            meaning.extend(argument.get_env().map(|name| format!(" [`{}`]", name.display())));
            format!("| `{}` | {} |\n", cell(argument), meaning.trim())
        });
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n| --- | --- |\n{rows}") }
}

#[test]
fn the_command_reference_is_current() {
    let mut cli = Cli::command();
    cli.build();
    let mut page = String::from(
        "# Commands\n\nGenerated from the binary's own help. Settings come from flags, then `HOPSCOPE_*`, then `hopscope.toml`.\n",
    );
    page += "\nEvery command that talks to a server takes these:\n";
    page +=
        &option_table(cli.find_subcommand("runs").unwrap().get_arguments().filter(|argument| argument.is_global_set()));
    let mut commands: Vec<&clap::Command> = cli.get_subcommands().collect();
    commands.reverse();
    while let Some(command) = commands.pop() {
        if command.get_name() != "help" {
            let (name, about) = (command.get_bin_name().unwrap(), command.get_about().unwrap());
            write!(page, "\n## {name}\n\n{about}.\n").unwrap();
            page += &option_table(command.get_arguments().filter(|argument| !argument.is_global_set()));
            commands.extend(command.get_subcommands().collect::<Vec<_>>().into_iter().rev());
        }
    }
    assert_current("docs/commands.md", &page);
}

#[test]
fn the_api_reference_is_current() {
    let written = std::fs::read_to_string(repository().join("docs/api.md")).unwrap();
    let mut page = written.split_inclusive("## Routes\n").next().unwrap().to_owned();
    page += "\nGenerated from the OpenAPI document.\n\n| Route | Answer | Query parameters |\n| --- | --- | --- |\n";
    let document = serde_json::to_value(crate::api::openapi()).unwrap();
    let mut names = std::collections::BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            assert!(
                names.insert(operation["operationId"].to_string()),
                "two routes are called {}",
                operation["operationId"]
            );
            let text =
                |value: &Value| cell(value.as_str().unwrap_or_else(|| panic!("{method} {path} lacks a summary")));
            let parameters =
                operation["parameters"].as_array().into_iter().flatten().filter(|parameter| parameter["in"] == "query");
            let parameters: Vec<String> =
                parameters.map(|parameter| format!("`{}`", text(&parameter["name"]))).collect();
            writeln!(
                page,
                "| `{} {path}` | {} | {} |",
                method.to_uppercase(),
                text(&operation["summary"]),
                parameters.join(", ")
            )
            .unwrap();
        }
    }
    assert_current("docs/api.md", &page);
}

/// Every page's name and text.
fn manual() -> Vec<(String, String)> {
    let pages = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.chain([repository().join("README.md")]).filter(|page| page.extension().is_some_and(|kind| kind == "md"));
    pages
        .map(|page| (page.file_name().unwrap().display().to_string(), std::fs::read_to_string(page).unwrap()))
        .collect()
}

#[test]
fn every_settings_example_is_valid() {
    let mut checked = 0;
    for (page, text) in manual() {
        let examples = text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        // One that names a variable is valid only where that is set.
        for example in examples.filter(|example| !example.contains("[dependencies]") && !example.contains("_env =")) {
            Config::parse(example).map(drop).unwrap_or_else(|mistake| panic!("{page}: {}", mistake.message));
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn every_command_example_parses() {
    let mut checked = 0;
    for (page, text) in manual() {
        let fenced =
            text.split("```").skip(1).step_by(2).filter(|block| block.starts_with("sh\n")).flat_map(str::lines);
        let indented = text.lines().filter_map(|line| line.strip_prefix("    "));
        for line in fenced.chain(indented).filter(|line| line.starts_with("hopscope ") && !line.ends_with('\\')) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{page}: {line}"));
            let command = words.iter().take_while(|word| !["|", ">", "<", "&", "&&"].contains(&word.as_str()));
            Cli::try_parse_from(command).map(drop).unwrap_or_else(|error| panic!("{page}: {line}\n{error}"));
            checked += 1;
        }
    }
    assert!(checked >= 10);
}
