//! `hopscope sql`.

use serde_json::Value;

use super::*;
use crate::api::sql::{SqlRequest, SqlResult};

#[derive(clap::Args)]
pub struct SqlOptions {
    /// One SELECT; - reads it from standard input
    query: String,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// How many rows, up to 100,000 [default: 10000]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
}

pub fn run(options: SqlOptions, client: &Client) -> anyhow::Result<()> {
    let query = if options.query == "-" { std::io::read_to_string(std::io::stdin())? } else { options.query };
    let request = client.post("/api/sql").json(&SqlRequest { query, limit: options.limit, csv: false });
    let warn_if_cut = |result: &SqlResult| {
        if result.truncated {
            eprintln!("Only the first {} are shown; --limit allows more.", counted(result.rows.len() as u64, "row"));
        }
    };
    if options.csv {
        let result: SqlResult = client.fetch(request)?;
        write_bytes(&result.to_csv()?);
        warn_if_cut(&result);
        return Ok(());
    }
    client.show(request, |result: SqlResult| {
        let mut table = Table::new(&result.columns);
        for row in &result.rows {
            table.row(row.iter().map(|cell| match cell {
                Value::Null => UNKNOWN.into(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            }));
        }
        table.print();
        warn_if_cut(&result);
    })
}
