//! Users' own SQL over the documented views.

use std::borrow::Cow;

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hopscope_model::Nanos;
use hopscope_store::SqlLimits;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiRouter, blocking};
use crate::access::Reader;
use crate::project::Project;

const TIME_LIMIT: Nanos = Nanos::seconds(10);
const DEFAULT_ROWS: usize = 10_000;
const MAX_ROWS: usize = 100_000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(run_sql))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlRequest {
    /// One SELECT over `runs`, `spans`, `agents`, `hops`, `findings` and `scores`. It gets 10 seconds.
    pub query: String,
    /// Up to 100,000 rows; 10,000 by default.
    pub limit: Option<usize>,
    /// Answer in CSV. The header `x-hopscope-truncated` then says if rows were left out.
    #[serde(default)]
    pub csv: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SqlResult {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// There were more rows than the limit.
    pub truncated: bool,
}

/// Run a read-only query
#[utoipa::path(post, path = "/api/sql", tag = "statistics", request_body = SqlRequest,
    responses((status = 200, content((SqlResult = "application/json"), (String = "text/csv")))))]
async fn run_sql(Reader(project): Reader, Json(request): Json<SqlRequest>) -> Result<Response, ApiError> {
    blocking(move || {
        let result = query(&project, &request.query, request.limit)?;
        if !request.csv {
            return Ok(Json(result).into_response());
        }
        let truncated = [("x-hopscope-truncated", result.truncated.to_string())];
        Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], truncated, result.to_csv().map_err(ApiError::internal)?)
            .into_response())
    })
    .await
}

pub fn query(project: &Project, sql: &str, limit: Option<usize>) -> Result<SqlResult, ApiError> {
    let rows = limit.unwrap_or(DEFAULT_ROWS);
    if !(1..=MAX_ROWS).contains(&rows) {
        return Err(ApiError::invalid(format!("limit is {rows}, and must be 1 to {MAX_ROWS}")));
    }
    let table = project.store.sql(sql, SqlLimits { time: TIME_LIMIT, rows })?;
    Ok(SqlResult { columns: table.columns, rows: table.rows, truncated: table.truncated })
}

impl SqlResult {
    pub fn to_csv(&self) -> Result<Vec<u8>, csv::Error> {
        let mut bytes = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut bytes);
        writer.write_record(self.columns.iter().map(|name| inert(name).into_owned()))?;
        for row in &self.rows {
            writer.write_record(row.iter().map(|cell| match cell {
                Value::Null => String::new(),
                Value::String(text) => inert(text).into_owned(),
                other => other.to_string(),
            }))?;
        }
        writer.flush()?;
        drop(writer);
        Ok(bytes)
    }
}

/// A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn csv_keeps_text_as_text_and_numbers_as_numbers() {
        let rows = vec![vec![json!("=1+1"), json!(-2.5)], vec![json!(" @x,\"y\""), Value::Null]];
        let result = SqlResult { columns: vec!["+a".into(), "b".into()], rows, truncated: false };
        assert_eq!(String::from_utf8(result.to_csv().unwrap()).unwrap(), "'+a,b\n'=1+1,-2.5\n\"' @x,\"\"y\"\"\",\n");
    }
}
