//! Where a test's server keeps its data.

#[path = "../../../../../tests/clickhouse/database.rs"]
mod database;

use std::sync::Arc;

use self::database::{Database, VARIABLE};

#[derive(Clone)]
pub struct Storage {
    /// For `hopscope serve`.
    pub arguments: [String; 2],
    _database: Option<Arc<Database>>,
}

impl Storage {
    /// ClickHouse if the tests have been given one, and otherwise embedded.
    pub fn for_tests() -> Self {
        if std::env::var_os(VARIABLE).is_some() { Self::clickhouse() } else { Self::embedded() }
    }

    /// The folder `data` in the server's home.
    pub fn embedded() -> Self {
        Self { arguments: ["--data".into(), "data".into()], _database: None }
    }

    /// A new database, which lasts as long as any clone of this.
    pub fn clickhouse() -> Self {
        let database = Arc::new(Database::new());
        Self { _database: Some(database.clone()), ..Self::at(database.url.as_str()) }
    }

    pub fn at(url: &str) -> Self {
        Self { arguments: ["--store".into(), url.into()], _database: None }
    }
}
