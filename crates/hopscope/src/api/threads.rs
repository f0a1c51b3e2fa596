//! Conversations: the runs that share a thread id.

use axum::Json;
use axum::extract::{Path, Query};
use hopscope_model::filter::Test;
use hopscope_model::{Filter, RunSummary, Spend, Text, Timestamp};
use hopscope_store::{ListQuery, ThreadSummary};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::runs::page_size;
use super::{ApiError, ApiResult, ApiRouter, blocking, parse_filter};
use crate::access::Reader;
use crate::search::{self, LARGEST_PAGE};

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(list_threads)).routes(routes!(get_thread))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ThreadParams {
    /// A filter that one of the thread's runs must match
    q: Option<String>,
    offset: Option<u32>,
    /// Up to 1,000; 50 by default
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct ThreadList {
    threads: Vec<ThreadTotals>,
    next_offset: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct ThreadTotals {
    thread: Text,
    run_count: u64,
    failed_runs: u64,
    first_start: Timestamp,
    last_start: Timestamp,
    #[serde(flatten)]
    spend: Spend,
    user: Option<Text>,
    /// The first run's.
    query: Option<Text>,
}

impl From<ThreadSummary> for ThreadTotals {
    fn from(summary: ThreadSummary) -> Self {
        let ThreadSummary { thread, runs, failed_runs, first_start, last_start, spend, user, query } = summary;
        Self { thread, run_count: runs, failed_runs, first_start, last_start, spend, user, query }
    }
}

/// Conversations, the most recently active first
#[utoipa::path(get, path = "/api/threads", tag = "runs", params(ThreadParams), responses((status = 200, body = ThreadList)))]
async fn list_threads(Reader(project): Reader, Query(params): Query<ThreadParams>) -> ApiResult<ThreadList> {
    let (filter, limit) = (parse_filter(params.q.as_deref())?, page_size(params.limit)?);
    let offset = params.offset.unwrap_or_default() as usize;
    blocking(move || {
        let threads = project.store.threads(&search::resolve(&project, filter)?, offset, limit + 1)?;
        let next_offset = (threads.len() > limit).then_some(offset + limit);
        Ok(Json(ThreadList { threads: threads.into_iter().take(limit).map(Into::into).collect(), next_offset }))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Thread {
    #[serde(flatten)]
    totals: ThreadTotals,
    /// The first 1,000, oldest first. `/api/runs?q=thread:` pages through more.
    runs: Vec<RunSummary>,
}

/// A conversation's runs in order, with its totals
#[utoipa::path(get, path = "/api/threads/{thread}", tag = "runs", params(("thread" = String, Path)), responses((status = 200, body = Thread)))]
async fn get_thread(Reader(project): Reader, Path(thread): Path<String>) -> ApiResult<Thread> {
    blocking(move || {
        let filter = Filter::default().and(Test::Thread(thread.as_str().into()));
        let totals = project.store.threads(&filter, 0, 1)?.pop();
        let totals = totals.ok_or_else(|| ApiError::not_found(format!("there is no thread {thread:?}")))?.into();
        let in_order = ListQuery { filter, ascending: true, limit: LARGEST_PAGE, ..ListQuery::default() };
        Ok(Json(Thread { totals, runs: project.store.list(&in_order)?.runs }))
    })
    .await
}
