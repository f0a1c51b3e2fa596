//! Makes the database, its tables and its views.

use foldhash::HashMap;

use super::client::Client;
use super::wire::{joined, text};
use super::{NOW, record, user_sql};
use crate::views::VIEWS;
use crate::{Result, StoreError};

/// The span of a partition of parts.
pub(super) const WEEK: i64 = 7 * 24 * 3600 * 1_000_000_000;
/// The comment of each of our tables.
const FORMAT: &str = "hopscope format 2";
/// Its tables are the same, but a server that wrote it cannot read the blobs of later parts.
const EARLIER_FORMAT: &str = "hopscope format 1";
/// The first that can show how it parsed a user's query.
const OLDEST_VERSION: [u32; 2] = [26, 8];
/// Without these, ClickHouse answers before the disk has. A merge's source parts are soon deleted, so it syncs too.
const DURABLE: &str = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, \
    min_compressed_bytes_to_fsync_after_fetch = 1, old_parts_lifetime = 30";

/// Gives a client for the database.
pub(super) fn prepare(server: Client) -> Result<Client> {
    let database = server.database().to_owned();
    let (version, engine): (String, String) =
        server.row(&format!("SELECT version(), any(engine) FROM system.databases WHERE name = {}", text(&database)))?;
    if version.split('.').map_while(|number| number.parse::<u32>().ok()).lt(OLDEST_VERSION) {
        let [year, month] = OLDEST_VERSION;
        return Err(StoreError::Refused(format!("ClickHouse is version {version}; {year}.{month} or later is needed")));
    }
    if engine.is_empty() {
        server.execute(&format!("CREATE DATABASE IF NOT EXISTS `{database}`"))?;
    }
    let is_replicated = engine == "Replicated";
    let client = server.with("database", &database);
    let client = if is_replicated { client.with("insert_quorum", "auto") } else { client };

    let tables = client.rows("SELECT name, comment FROM system.tables WHERE database = currentDatabase()")?;
    let comments: HashMap<String, String> = tables.into_iter().collect();
    let definitions = definitions(is_replicated);
    for (name, _) in &definitions {
        if let Some(comment) =
            comments.get(name).filter(|comment| ![FORMAT, EARLIER_FORMAT].contains(&comment.as_str()))
        {
            return Err(StoreError::Refused(match comment.starts_with("hopscope format") {
                true => format!("{database}.{name} has {comment}, and this hopscope reads {FORMAT}; use a newer one"),
                false => format!("{database}.{name} is another program's table; choose another database"),
            }));
        }
    }
    for (_, statement) in definitions.iter().filter(|(name, _)| !comments.contains_key(name)) {
        client.execute(&format!("{statement} COMMENT '{FORMAT}'"))?;
    }
    if comments.get("parts").is_some_and(|comment| comment != FORMAT) {
        client.execute(&format!("ALTER TABLE parts MODIFY COMMENT '{FORMAT}'"))?;
    }
    restore_arrivals(&client)?;
    Ok(client)
}

/// Version 0.1.0 stored a repacked part with no arrival, which hides its run from retention.
fn restore_arrivals(client: &Client) -> Result<()> {
    const SQL: &str =
        "ALTER TABLE parts UPDATE batch = bitOr(digest, 1), arrived = greatest(received, 1) WHERE arrived = 0";
    let any_lost: bool = client.row("SELECT count() > 0 FROM parts WHERE arrived = 0")?;
    if any_lost { client.execute(&format!("{SQL} SETTINGS mutations_sync = 1")) } else { Ok(()) }
}

/// Each table and view, with the statement that makes it.
fn definitions(is_replicated: bool) -> Vec<(String, String)> {
    let lines = include_str!("schema.sql").lines().filter(|line| !line.trim_start().starts_with("--"));
    let columns = record::columns().iter().map(|column| format!("`{}` {} CODEC(ZSTD(1))", column.name, column.kind));
    let script = Vec::from_iter(lines)
        .join("\n")
        .replace("{replacing}", if is_replicated { "ReplicatedReplacingMergeTree" } else { "ReplacingMergeTree" })
        .replace("{now}", NOW)
        .replace("{week}", &WEEK.to_string())
        .replace("{durable}", DURABLE)
        .replace("{record}", &joined(columns));
    let tables = script.split(';').filter_map(|statement| {
        let (name, rest) = statement.trim().strip_prefix("CREATE TABLE ")?.split_once(' ')?;
        Some((name.to_owned(), format!("CREATE TABLE IF NOT EXISTS {name} {rest}")))
    });
    let views = VIEWS.iter().map(|view| {
        let name = user_sql::stored_name(view);
        let statement = format!("CREATE VIEW IF NOT EXISTS {name} AS ({})", user_sql::definition(view));
        (name, statement)
    });
    tables.chain(views).collect()
}
