//! `hopscope move`: copies a data folder to ClickHouse.

use std::path::PathBuf;

use anyhow::Context;
use hopscope_store::{Copied, copy_project, open_embedded, open_url};
use indicatif::ProgressBar;

use super::outln;
use crate::access::Keys;

#[derive(clap::Args)]
pub struct MoveOptions {
    /// The data folder, whose server must be stopped; its data stays
    #[arg(long, env = "HOPSCOPE_DATA", value_name = "DIR", default_value = "hopscope-data")]
    data: PathBuf,
    /// Where to: clickhouse://HOST:8123/DATABASE
    #[arg(long, env = "HOPSCOPE_STORE", value_name = "URL", hide_env_values = true)]
    to: String,
}

pub fn run(options: MoveOptions) -> anyhow::Result<()> {
    // Opening would make a data folder of a mistyped path.
    anyhow::ensure!(options.data.join("projects").is_dir(), "{} is not a data folder", options.data.display());
    let (source, target) = (open_embedded(&options.data)?, open_url(&options.to)?);
    anyhow::ensure!(
        !target.is_in_service()?,
        "servers have used that database, and a move would undo what they changed; move to a new one"
    );
    for name in source.projects()? {
        let progress = ProgressBar::new_spinner();
        let report = |copied: Copied| progress.set_message(format!("{name}: {} runs", copied.runs));
        let outcome = copy_project(&*source.project(&name)?, &*target.project(&name)?, report);
        progress.finish_and_clear();
        let Copied { runs, runs_present, documents } =
            outcome.with_context(|| format!("project {name} is not whole yet; run the command again to resume"))?;
        outln!("{name}: {runs} runs ({runs_present} were there already) and {documents} documents");
    }
    let [original, copy] =
        [source, target].map(|store| store.project(&Default::default()).map(|it| Keys::new(it, false)));
    copy?.revoke_all_but(&original?)?;
    outln!("Start servers with `hopscope serve --store URL`.");
    Ok(())
}
