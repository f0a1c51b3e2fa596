//! A user's own query. ClickHouse parses it, the tree is checked, and it runs read-only over the project's views.

use serde::Deserialize;
use serde_json::Value;

use super::Project;
use super::client::{Client, Failure};
use super::record::view_column;
use super::sql_guard::{self, Catalogue};
use super::wire::{joined, text};
use crate::paging::signed;
use crate::views::{MAX_ANSWER_BYTES, MAX_QUERY_BYTES, VIEWS, View};
use crate::{Result, SqlLimits, StoreError, Table};

const MAX_WORKING_BYTES: u64 = 1 << 30;

/// Where the stores could differ, ClickHouse is asked to follow the standard.
const SETTINGS: [(&str, &str); 7] = [
    ("join_use_nulls", "1"),
    ("prefer_column_name_to_alias", "1"),
    ("union_default_mode", "DISTINCT"),
    ("enable_global_with_statement", "1"),
    ("output_format_json_quote_64bit_integers", "0"),
    ("http_write_exception_in_output_format", "0"),
    ("result_overflow_mode", "throw"),
];

const TIMEOUT_EXCEEDED: u32 = 159;
const TOO_SLOW: u32 = 160;
const MEMORY_LIMIT_EXCEEDED: u32 = 241;
const TOO_MANY_ROWS_OR_BYTES: u32 = 396;
/// An unknown database, too many queries, a lost connection or coordinator, and a wrong password.
const OUTAGES: [u32; 5] = [81, 202, 210, 999, 516];

#[derive(Deserialize)]
struct Answer {
    meta: Vec<Heading>,
    data: Vec<Vec<Value>>,
}

#[derive(Deserialize)]
struct Heading {
    name: String,
}

/// The view in the database, which takes the project as its parameter.
pub(super) fn stored_name(view: &View) -> String {
    format!("{}_of", view.name)
}

pub(super) fn definition(view: &View) -> String {
    let columns = view.columns.iter().map(|column| format!("{} AS {}", view_column(view, column.name), column.name));
    let nested = view.rows.map(|_| format!("ARRAY JOIN {}", view.name)).unwrap_or_default();
    format!("SELECT {} FROM records FINAL {nested} WHERE project = {{project:String}}", joined(columns))
}

impl Project {
    pub(super) fn run_user_sql(&self, query: &str, limits: SqlLimits) -> Result<Table> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(StoreError::Invalid(format!("a query may have {} kB", MAX_QUERY_BYTES / 1000)));
        }
        let client = SETTINGS
            .into_iter()
            .fold(self.client.within(limits.time.to_std()), |client, (name, value)| client.with(name, value));
        let client = client.with("max_memory_usage", MAX_WORKING_BYTES).with("max_result_bytes", MAX_ANSWER_BYTES);
        let client = client.with("readonly", 2);

        // What is checked is the text that will run: one statement, with no comment or semicolon.
        let parse = format!("SELECT formatQuery({}) AS query, parseQueryToJSON(query)", text(query));
        let parsed = ask(&client, &parse, limits)?.data.concat();
        let [Value::String(query), Value::String(tree)] = &parsed[..] else {
            return Err(StoreError::Unavailable("ClickHouse did not parse the query".into()));
        };
        let tree = serde_json::from_str(tree).map_err(|_| StoreError::Invalid("the query is too complex".into()))?;
        sql_guard::check(&tree, &Catalogue::read(&self.client)?).map_err(StoreError::Invalid)?;

        let project = text(self.name.as_str());
        let views = VIEWS
            .iter()
            .map(|view| format!("{} AS (SELECT * FROM {}(project = {project}))", view.name, stored_name(view)));
        let sql =
            format!("WITH {} SELECT * FROM ({query}) LIMIT {}", joined(views), signed(limits.rows).saturating_add(1));
        let Answer { meta, data: mut rows } = ask(&client, &sql, limits)?;
        let truncated = rows.len() > limits.rows;
        rows.truncate(limits.rows);
        Ok(Table { columns: meta.into_iter().map(|heading| heading.name).collect(), rows, truncated })
    }
}

fn ask(client: &Client, sql: &str, limits: SqlLimits) -> Result<Answer> {
    let answer = client.ask(sql, "JSONCompact").map_err(|failure| match failure {
        Failure::Rejected { code, message } if !OUTAGES.contains(&code) => StoreError::Invalid(match code {
            TIMEOUT_EXCEEDED | TOO_SLOW => format!("the query took more than {}", limits.time),
            MEMORY_LIMIT_EXCEEDED => format!("the query needs more than {} MB", MAX_WORKING_BYTES >> 20),
            TOO_MANY_ROWS_OR_BYTES => format!("the answer has more than {} MB", MAX_ANSWER_BYTES >> 20),
            _ => message,
        }),
        outage => outage.into(),
    })?;
    serde_json::from_reader(answer).map_err(|error| StoreError::Unavailable(format!("ClickHouse's answer: {error}")))
}
