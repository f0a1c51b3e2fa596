//! Users' own queries.

use hopscope_model::{Nanos, Run, Timestamp};
use hopscope_store::{Backend, SqlLimits, StoreError};
use serde_json::json;

use super::store;
use crate::samples::{good_record, id};

pub const LIMITS: SqlLimits = SqlLimits { time: Nanos::seconds(60), rows: 100 };

pub fn views_agree_with_the_runs(backend: &dyn Backend) {
    let store = store(backend);
    let mut records: Vec<_> = (1..=50).map(good_record).collect();
    records[0].run.summary.start_time = Timestamp(1_500_000_000);
    store.put_runs(&records).unwrap();
    let rows = |query: &str| json!(store.sql(query, LIMITS).unwrap().rows);
    let total = |of: fn(&Run) -> usize| json!([[records.iter().map(|record| of(&record.run)).sum::<usize>()]]);

    assert_eq!(rows("SELECT count(*) FROM runs;"), total(|_| 1));
    assert_eq!(rows("SELECT count(*) FROM runs JOIN spans USING (trace_id)"), total(|run| run.spans.len()));
    assert_eq!(rows("SELECT count(parent_id) FROM spans"), total(|run| run.spans.len() - 1));
    assert_eq!(
        rows("SELECT sum(input_tokens) FROM spans"),
        total(|run| run.summary.usage.input_tokens.unwrap_or(0) as usize)
    );
    assert_eq!(rows("WITH a AS (SELECT name FROM agents) SELECT count(name) FROM a"), total(|run| run.agents.len()));
    assert_eq!(rows("SELECT count(*) FROM hops"), total(|run| run.hops.len()));
    assert_eq!(rows("SELECT count(*) FROM findings"), total(|run| run.findings.len()));
    assert_eq!(rows("SELECT count(*) FROM scores WHERE source = 'judge'"), total(|run| run.scores.len()));
    let first = &records[0].run.summary;
    assert_eq!(
        rows(&format!("SELECT start_time, duration_ms, cost_usd, class FROM runs WHERE trace_id = '{}'", id(1))),
        json!([["1970-01-01T00:00:01.500000Z", first.duration_ms, first.cost_usd, "agentic"]])
    );
    let cut = store.sql("SELECT * FROM spans", LIMITS).unwrap();
    assert_eq!((cut.rows.len(), cut.truncated), (100, true));
}

pub fn views_have_the_documented_columns(backend: &dyn Backend) {
    let store = store(backend);
    let sections = include_str!("../../../../../docs/sql.md").split("\n### ").skip(1);
    let mut views = Vec::new();
    for section in sections {
        let view = section.split('`').nth(1).unwrap();
        let cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
        let columns: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert_eq!(store.sql(&format!("SELECT * FROM {view}"), LIMITS).unwrap().columns, columns);
        views.push(view);
    }
    assert_eq!(views, ["runs", "spans", "agents", "hops", "findings", "scores"]);
}

pub fn only_reading_views_is_allowed(backend: &dyn Backend) {
    let store = store(backend);
    store.put_runs(&[good_record(1)]).unwrap();
    for query in [
        "",
        "SELEC 1",
        "SELECT 1; SELECT 2",
        "DELETE FROM runs",
        "CREATE TABLE t (a INTEGER)",
        "SELECT * FROM documents",
        "SELECT * FROM parts",
        "SELECT summary FROM runs",
        "WITH runs AS (SELECT json FROM documents) SELECT * FROM runs",
    ] {
        assert!(matches!(store.sql(query, LIMITS), Err(StoreError::Invalid(_))), "{query}");
    }
    assert_eq!(store.sql("SELECT trace_id FROM runs", LIMITS).unwrap().rows, [[json!(id(1))]]);
}
