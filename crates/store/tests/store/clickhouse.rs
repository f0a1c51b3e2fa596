//! The store on ClickHouse. `tests/clickhouse/test` runs these.

#[path = "../../../../tests/clickhouse/database.rs"]
mod database;

use std::sync::Arc;

use hopscope_model::{Nanos, StatsQuery, Timestamp};
use hopscope_store::{Backend, ChangeCursor, Haste, ListQuery, Removal, SqlLimits, StoreError, open_url};
use serde_json::json;

use self::database::Database;
use crate::conformance::removing::fill;
use crate::conformance::sql::LIMITS;
use crate::conformance::store;
use crate::samples::{good_record, id, listed, part, sorted};

const HOUR: Nanos = Nanos::seconds(3600);

fn open() -> (Arc<dyn Backend>, Database) {
    let database = Database::new();
    (server(&database), database)
}

fn server(database: &Database) -> Arc<dyn Backend> {
    open_url(database.url.as_str()).unwrap()
}

conformance_tests!(open, #[ignore = "needs ClickHouse"]);

#[test]
#[ignore = "needs ClickHouse"]
fn one_server_at_a_time_holds_the_lease_and_writes_records() {
    let (first, database) = open();
    let servers = [first, server(&database), server(&database)];
    let take = |at: usize, term| servers[at].lease(&at.to_string(), term).unwrap();
    for _ in 0..5 {
        let racers = std::thread::scope(|scope| {
            [0, 1, 2].map(|at| scope.spawn(move || take(at, HOUR))).map(|racer| racer.join())
        });
        assert!(racers.into_iter().flatten().filter(|won| *won).count() <= 1);
        assert_eq!([0, 1, 2].map(|at| take(at, Nanos::ZERO)), [false; 3]);
    }
    assert_eq!([0, 1, 0, 2].map(|at| take(at, HOUR)), [true, false, true, false]);

    // A term that is over before its claim is written.
    assert_eq!((take(0, Nanos(1)), take(1, HOUR), take(0, HOUR)), (false, true, false));
    assert!(matches!(store(&*servers[0]).put_runs(&[good_record(1)]), Err(StoreError::Unavailable(_))));
    store(&*servers[1]).put_runs(&[good_record(2)]).unwrap();
    assert_eq!(listed(&*store(&*servers[2]), ""), [id(2)]);
}

#[test]
#[ignore = "needs ClickHouse"]
fn changes_report_a_late_commit_and_repeat_nothing() {
    let (backend, database) = open();
    let store = store(&*backend);
    store.append(&[part(1, 1, "")]).unwrap();
    let first = store.changes(ChangeCursor::default(), 9).unwrap();
    let another_reader = store.changes(ChangeCursor::default(), 9).unwrap();
    let idle = store.changes(first.cursor, 9).unwrap();
    assert_eq!(another_reader.runs, first.runs);
    assert_eq!((first.runs, idle.runs), (vec![id(1)], vec![]));

    let stamped_earlier = format!(
        "INSERT INTO parts (project, trace_id, batch, version) SELECT 'default', '{}', 7, max(version) - 1 FROM parts",
        id(2).get()
    );
    database.sql(&stamped_earlier).unwrap();
    assert_eq!(store.changes(idle.cursor, 9).unwrap().runs, [id(2)]);
    // A reader that failed goes back to a cursor that it saved.
    assert!(store.changes(idle.cursor, 9).unwrap().runs.contains(&id(2)));
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_repacked_run_keeps_its_arrival_and_one_that_lost_it_gets_it_back() {
    let (backend, database) = open();
    let changed = || sorted(store(&*backend).changes(ChangeCursor::default(), 9).unwrap().runs);
    store(&*backend).append(&[part(1, 1, "same")]).unwrap();
    store(&*backend).replace_parts(id(1), &[1], &[part(1, 1, "same")]).unwrap();
    database.sql(&format!("INSERT INTO parts (project, trace_id) SELECT 'default', '{}'", id(2).get())).unwrap();
    database.sql("OPTIMIZE TABLE parts FINAL").unwrap();
    assert_eq!(changed(), [id(1)]);
    server(&database);
    assert_eq!(changed(), sorted([id(1), id(2)]));
}

#[test]
#[ignore = "needs ClickHouse"]
fn the_newest_runs_are_found_behind_many_old_versions() {
    let (backend, database) = open();
    let (store, mut records) = (store(&*backend), [1, 2, 3].map(good_record));
    database.sql("SYSTEM STOP MERGES records").unwrap();
    records.iter_mut().zip(1..).for_each(|(record, start)| record.run.summary.start_time = Timestamp(start));
    store.put_runs(&records).unwrap();
    (0..17).for_each(|_| store.put_runs(&records[2..]).unwrap());
    let page = store.list(&ListQuery { limit: 1, ..ListQuery::default() }).unwrap();
    assert_eq!((page.runs[0].trace_id, page.total, page.next_cursor.is_some()), (id(3), 3, true));
}

#[test]
#[ignore = "needs ClickHouse"]
fn racing_writers_leave_one_version_of_a_run_before_any_merge() {
    let (backend, database) = open();
    database.sql("SYSTEM STOP MERGES records").unwrap();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let (store, mut records) = (store(&*backend), [1, 2].map(good_record));
            scope.spawn(move || {
                for turn in 0..4 {
                    records[0].run.summary.start_time = Timestamp(writer * 10 + turn);
                    store.put_runs(&records).unwrap();
                }
            });
        }
    });
    assert_eq!(database.sql("SELECT countIf(NOT deleted) FROM records").unwrap(), "24");
    assert_eq!(listed(&*store(&*backend), ""), sorted([id(1), id(2)]));
    assert_eq!(store(&*backend).stats(&StatsQuery::default()).unwrap()[0].figures.runs, 2);
}

#[test]
#[ignore = "needs ClickHouse"]
fn reclaiming_purges_what_was_removed_and_nothing_else() {
    let (backend, database) = open();
    let (store, other) = (store(&*backend), backend.project(&"other".parse().unwrap()).unwrap());
    let texts = ["erasedword", "expiredword", "kept thinnedword", "returnedword"];
    let runs = Vec::from_iter((1..).zip(texts.map(String::from)));
    fill(&*store, &runs);
    fill(&*other, &[(1, "elsewhere".into())]);
    store.remove(&[id(1)], Removal::Erase).unwrap();
    store.remove(&[id(2), id(4)], Removal::Expire).unwrap();
    store.thin(&[id(3)]).unwrap();
    fill(&*store, &runs[3..]);

    // Without FINAL, a query sees every row on the disk.
    let holders = |condition: &str| {
        let tables = ["parts", "records", "words", "documents", "clues", "starts", "backlog"];
        let count = |table: &str| database.sql(&format!("SELECT count() FROM {table} WHERE {condition}")).unwrap();
        Vec::from_iter(tables.into_iter().filter(|table| count(table) != "0")).join(" ")
    };
    let with_word = |word| holders(&format!("position(toString(tuple(*)), '{word}') > 0"));
    store.reclaim(Haste::Routine).unwrap();
    assert_eq!(["erasedword", "thinnedword"].map(|word| with_word(word).is_empty()), [true, false]);
    store.reclaim(Haste::Now).unwrap();
    let found = ["erasedword", "expiredword", "thinnedword", "returnedword", "elsewhere"].map(with_word);
    assert_eq!(found, ["", "documents", "", "parts records words documents", "parts records words documents"]);

    // Makes the second pass due.
    database
        .sql("INSERT INTO removals SELECT project, 0, id, kind, passes, runs FROM removals FINAL WHERE kind = 0")
        .unwrap();
    store.reclaim(Haste::Now).unwrap();
    assert_eq!(holders(&format!("project = 'default' AND trace_id = '{}'", id(1).get())), "");
    assert_eq!((listed(&*store, ""), listed(&*other, "elsewhere")), (sorted([id(3), id(4)]), vec![id(1)]));
    assert_eq!(store.parts(&[id(3)]).unwrap()[0][0].metadata, part(3, 1, "").metadata);
    assert!(store.disk_bytes().unwrap() > 0);
}

#[test]
#[ignore = "needs ClickHouse"]
fn sql_is_confined_to_the_projects_views() {
    let (backend, _database) = open();
    let (store, other) = (store(&*backend), backend.project(&"other".parse().unwrap()).unwrap());
    store.put_runs(&[good_record(1)]).unwrap();
    other.put_runs(&[good_record(2)]).unwrap();
    for (query, reason) in [
        ("SELECT count() FROM records", "no such table"),
        ("SELECT * FROM system.one", "no such table"),
        ("SELECT * FROM runs_of(project = 'other')", "table functions"),
        ("SELECT 1 FROM runs, numbers(1)", "table functions"),
        ("SELECT (SELECT 1 SETTINGS max_threads = 1)", "SETTINGS"),
        ("SELECT 1 FORMAT CSV", "FORMAT"),
        ("SELECT 'other' IN projects", "IN takes"),
        ("SELECT globalNotIn('other', projects)", "IN takes"),
        ("WITH projects AS runs SELECT * FROM runs", "name of a table"),
        ("SELECT * FROM (WITH projects AS (SELECT 1) SELECT 1) AS a, projects", "cannot be a name"),
        ("SELECT currentDatabase()", "function currentDatabase"),
        ("SELECT * APPLY toString FROM runs", "not allowed"),
        ("SHOW TABLES", "only a SELECT"),
        ("SELECT 1) UNION ALL (SELECT 2", "Syntax error"),
    ] {
        match store.sql(query, LIMITS) {
            Err(StoreError::Invalid(message)) => assert!(message.contains(reason), "{query}: {message}"),
            other => panic!("{query}: {other:?}"),
        }
    }
    for query in [
        "WITH 'other' AS project SELECT trace_id FROM runs",
        "SELECT DISTINCT trace_id FROM spans WHERE kind IN ('llm', 'tool', 'agent') -- every kind",
        "SELECT anyIf(trace_id, EXISTS (SELECT 1)) AS trace_id FROM runs WHERE trace_id IN (SELECT trace_id FROM spans)",
        "SELECT first_value(trace_id) OVER (ORDER BY CASE status WHEN 'ok' THEN 1 END) FROM runs UNION SELECT trace_id FROM runs",
    ] {
        assert_eq!(store.sql(query, LIMITS).unwrap().rows, [[json!(id(1))]], "{query}");
    }
    let endless = format!(
        "SELECT sum(a0 + a1 + a2 + a3) FROM runs {}",
        Vec::from_iter((0..4).map(|at| format!("ARRAY JOIN range(1000) AS a{at}"))).join(" ")
    );
    assert!(store.sql(&endless, SqlLimits { time: Nanos::seconds(1), ..LIMITS }).is_err());
}

#[test]
#[ignore = "needs ClickHouse"]
fn the_first_format_opens_and_is_marked_as_the_second() {
    let (_backend, database) = open();
    database.sql("ALTER TABLE parts MODIFY COMMENT 'hopscope format 1'").unwrap();
    open_url(database.url.as_str()).unwrap();
    assert!(database.sql("SHOW CREATE TABLE parts").unwrap().contains("hopscope format 2"));
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_newer_format_and_foreign_tables_are_refused() {
    let (_backend, database) = open();
    for (comment, reason) in [("hopscope format 99", "use a newer one"), ("", "another program's table")] {
        database.sql(&format!("ALTER TABLE parts MODIFY COMMENT '{comment}'")).unwrap();
        assert!(
            matches!(open_url(database.url.as_str()), Err(StoreError::Refused(message)) if message.contains(reason))
        );
    }
}

#[tokio::test]
#[ignore = "needs ClickHouse"]
async fn it_can_be_used_and_dropped_inside_a_runtime() {
    let database = Database::new();
    assert_eq!(listed(&*store(&*server(&database)), ""), []);
    std::thread::spawn(|| drop(database)).join().unwrap();
}
