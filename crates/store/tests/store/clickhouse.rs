//! The store on ClickHouse. `tests/clickhouse/test` runs these.

#[path = "../../../../tests/clickhouse/database.rs"]
mod database;

use std::sync::Arc;

use hopscope_store::{Backend, open_url};

use self::database::Database;

fn open() -> (Arc<dyn Backend>, Database) {
    let database = Database::new();
    (open_url(database.url.as_str()).unwrap(), database)
}

conformance_tests!(open, #[ignore = "needs ClickHouse"]);
