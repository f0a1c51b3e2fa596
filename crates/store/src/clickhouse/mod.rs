//! The store that any number of servers share.
//!
//! Nothing is updated in place or added to a counter. A row is replaced by one with the same key
//! and a later version, so every write can be repeated. Versions come from ClickHouse's clock.

mod address;
mod changes;
mod client;
mod documents;
mod lease;
mod parts;
mod purge;
mod queries;
mod record;
mod runs;
mod schema;
mod search;
mod select;
mod sql_guard;
mod statistics;
mod transport;
mod upkeep;
mod user_sql;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use hopscope_model::{Nanos, ProjectName};
use parking_lot::Mutex;

use self::address::Address;
use self::client::Client;
use self::lease::Lease;
use self::wire::text;
use crate::{Backend, Result, Store};

/// ClickHouse's clock, in nanoseconds.
const NOW: &str = "toUnixTimestamp64Nano(now64(9))";
/// Projects are looked for between renewals of the lease, which must not wait long for that.
const DISCOVERY_TIME: Duration = Duration::from_secs(3);

/// Opens `clickhouse://HOST:8123/DATABASE`, creating the database and its tables if need be.
///
/// It is refused if a newer version of Hopscope made the tables. No error holds the password.
pub fn open_url(url: &str) -> Result<Arc<dyn Backend>> {
    let client = Client::new(Address::parse(url, |name| std::env::var(name).ok())?)?;
    Ok(Arc::new(Database { client: schema::prepare(client)?, lease: Arc::default() }))
}

struct Database {
    client: Client,
    lease: Arc<Lease>,
}

impl Backend for Database {
    fn projects(&self) -> Result<Vec<ProjectName>> {
        const SQL: &str = "SELECT DISTINCT name FROM projects ORDER BY name";
        let names: Vec<String> = self.client.within(DISCOVERY_TIME).rows(SQL)?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }

    fn project(&self, name: &ProjectName) -> Result<Arc<dyn Store>> {
        if !self.projects()?.contains(name) {
            self.client.execute(&format!("INSERT INTO projects (name) SELECT {}", text(name.as_str())))?;
        }
        let (own, client) = (format!("project = {}", text(name.as_str())), self.client.clone());
        Ok(Arc::new(Project { name: name.clone(), own, client, lease: self.lease.clone(), readers: Mutex::default() }))
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn lease(&self, holder: &str, term: Nanos) -> Result<bool> {
        self.lease.take(&self.client, holder, term)
    }

    fn is_in_service(&self) -> Result<bool> {
        self.client.row("SELECT count() > 0 FROM leases")
    }
}

struct Project {
    name: ProjectName,
    /// The condition that a row is this project's.
    own: String,
    client: Client,
    lease: Arc<Lease>,
    readers: Mutex<changes::Readers>,
}

impl Project {
    /// Takes rows whose first column is the project.
    fn insert(&self, table: &str, columns: &str, rows: impl IntoIterator<Item = impl wire::Put>) -> Result<()> {
        let rows = rows.into_iter().map(|row| (self.name.as_str(), row));
        self.client.insert(&format!("{table} (project, {columns}) FORMAT RowBinary"), wire::encode_rows(rows))
    }
}
