//! Where the tools get their data: from this process, or from a server's API.

use std::sync::Arc;

use anyhow::Result;
use hopscope_model::Run;
use hopscope_model::diff::RunDiff;
use hopscope_model::filter::SortKey;
use hopscope_store::ListQuery;

use crate::api::runs::open_run;
use crate::api::spans::{SpanDetail, open_span};
use crate::api::sql::{self, SqlRequest, SqlResult};
use crate::api::{ApiError, ReadTurn, parse_filter};
use crate::app::App;
use crate::cli::{Client, segment};
use crate::project::Project;
use crate::search::{self, RunList};

pub enum Source {
    Local(Arc<App>, Arc<Project>),
    Remote(Client),
}

impl Source {
    /// A server that is asked through its API takes the turn itself.
    pub async fn turn(&self) -> Result<Option<ReadTurn>, ApiError> {
        match self {
            Self::Local(app, _) => ReadTurn::take(app).await.map(Some),
            Self::Remote(_) => Ok(None),
        }
    }

    pub fn list(
        &self,
        filter: &str,
        sort: SortKey,
        ascending: bool,
        limit: usize,
        cursor: Option<String>,
    ) -> Result<RunList> {
        match self {
            Self::Local(_, project) => {
                let query = ListQuery { filter: parse_filter(Some(filter))?, sort, ascending, limit, cursor };
                Ok(search::list(project, query).map_err(ApiError::from)?)
            }
            Self::Remote(client) => {
                let request =
                    client.get("/api/runs").query(&[("q", filter), ("order", if ascending { "asc" } else { "desc" })]);
                client.fetch(request.query(&[("sort", sort)]).query(&[("limit", limit)]).query(&[("cursor", cursor)]))
            }
        }
    }

    pub fn run(&self, run: &str) -> Result<Run> {
        match self {
            Self::Local(app, project) => Ok(open_run(app, project, run)?),
            Self::Remote(client) => client.fetch(client.get(&format!("/api/runs/{}", segment(run)))),
        }
    }

    pub fn span(&self, run: &str, span: &str) -> Result<SpanDetail> {
        match self {
            Self::Local(app, project) => Ok(open_span(app, project, run, span)?),
            Self::Remote(client) => {
                client.fetch(client.get(&format!("/api/runs/{}/spans/{}", segment(run), segment(span))))
            }
        }
    }

    pub fn diff(&self, a: &str, b: &str) -> Result<RunDiff> {
        match self {
            Self::Local(..) => Ok(hopscope_analysis::diff(&self.run(a)?, &self.run(b)?)),
            Self::Remote(client) => client.fetch(client.get("/api/diff").query(&[("a", a), ("b", b)])),
        }
    }

    pub fn sql(&self, query: String, limit: usize) -> Result<SqlResult> {
        match self {
            Self::Local(_, project) => Ok(sql::query(project, &query, Some(limit))?),
            Self::Remote(client) => {
                client.fetch(client.post("/api/sql").json(&SqlRequest { query, limit: Some(limit), csv: false }))
            }
        }
    }
}
