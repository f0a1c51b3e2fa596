//! `hopscope score`.

use hopscope_model::{Score, ScoreSource};

use super::{finite, print_json};
use crate::cli::{Client, outln, printable, score_text, segment};
use crate::eval::scores::NewScore;

#[derive(clap::Args)]
pub struct ScoreOptions {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Any name; `thumbs` is 1 or 0, and `overall` counts towards the run's own score
    name: String,
    #[arg(allow_negative_numbers = true, value_parser = finite)]
    value: Option<f64>,
    #[arg(long)]
    label: Option<String>,
    /// What went wrong, or right
    #[arg(long)]
    note: Option<String>,
    /// Score this span, and not the whole run
    #[arg(long, conflicts_with = "thread")]
    span: Option<String>,
    /// Score the conversation up to and including the run
    #[arg(long)]
    thread: bool,
    #[arg(long)]
    author: Option<String>,
    /// The score is a program's, and not a person's
    #[arg(long)]
    external: bool,
    /// Take the score back
    #[arg(long, conflicts_with_all = ["value", "label", "note"])]
    withdraw: bool,
}

pub fn run(options: ScoreOptions, client: &Client) -> anyhow::Result<()> {
    let path = format!("/api/runs/{}/scores", segment(&options.run));
    let score = NewScore {
        name: options.name,
        value: options.value,
        label: options.label,
        reason: options.note,
        source: Some(if options.external { ScoreSource::External } else { ScoreSource::Person }),
        author: options.author,
        span_id: options.span,
        thread: Some(options.thread),
    };
    if !options.withdraw {
        let show = |score: Score| outln!("{}", printable(&format!("{}: {}", score.name, score_text(&score))));
        return client.show(client.post(&path).json(&score), show);
    }
    client.send(client.delete(&path).query(&score))?;
    if client.options.json {
        return print_json(&serde_json::json!({"withdrawn": score.name}));
    }
    outln!("Withdrew {}.", printable(&score.name));
    Ok(())
}
