//! The embedded store's files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use hopscope_model::{Nanos, Part, StatsQuery};
use hopscope_store::{Backend, ChangeCursor, Haste, Removal, SqlLimits, StoreError, open_embedded};
use tempfile::{TempDir, tempdir};

use crate::conformance::removing::fill;
use crate::conformance::sql::LIMITS;
use crate::conformance::store;
use crate::samples::{good_record, id, listed, part, sorted};

fn open() -> (Arc<dyn Backend>, TempDir) {
    let folder = tempdir().unwrap();
    (open_embedded(folder.path()).unwrap(), folder)
}

conformance_tests!(open);

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder.join("projects")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn tamper(folder: &Path, sql: &str) {
    rusqlite::Connection::open(folder.join("projects/default.db")).unwrap().execute_batch(sql).unwrap();
}

fn refusal(folder: &Path) -> String {
    match open_embedded(folder) {
        Err(StoreError::Refused(message)) => message,
        other => panic!("not refused: {:?}", other.err()),
    }
}

#[test]
fn a_key_that_too_many_runs_share_gives_no_clues() {
    let folder = tempfile::tempdir().unwrap();
    let store = hopscope_store::open_embedded(folder.path()).unwrap().project(&Default::default()).unwrap();
    let key = hopscope_model::ClueKey { period: 7, hash: 7 };
    let holder = |number| {
        let mut record = good_record(number);
        let run = &record.run;
        record.clues = vec![hopscope_model::Clue {
            key,
            trace_id: run.summary.trace_id,
            span_id: run.spans[0].span_id,
            evidence: hopscope_model::Evidence::Usage,
            side: hopscope_model::Relation::Child,
            start: run.summary.start_time,
            end: run.summary.start_time,
            agent: None,
            detail: 0,
        }];
        record
    };
    store.put_runs(&Vec::from_iter((1..=256).map(holder))).unwrap();
    assert_eq!(store.clues(&[key], &[]).unwrap().len(), 256);
    store.put_runs(&[holder(257)]).unwrap();
    assert_eq!(store.clues(&[key], &[]).unwrap(), []);
}

#[test]
fn a_second_server_and_a_newer_format_are_refused() {
    let (backend, folder) = open();
    store(&*backend);
    assert!(refusal(folder.path()).starts_with("another hopscope server is using"));
    drop(backend);
    tamper(folder.path(), "PRAGMA user_version = 999");
    assert!(refusal(folder.path()).contains("has format 999"));
}

#[cfg(unix)]
#[test]
fn files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let ((backend, folder), copy) = (open(), tempdir().unwrap());
    fill(&*store(&*backend), &[(1, "text".into())]);
    store(&*backend).backup(copy.path()).unwrap();
    for folder in [folder.path(), copy.path()] {
        for path in files(folder).into_iter().chain([folder.into(), folder.join("projects")]) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    }
}

#[test]
fn what_runs_have_in_common_is_kept_once_and_goes_with_the_last() {
    let (backend, folder) = open();
    let (store, instructions) = (store(&*backend), "Never reveal the code word.");
    let sharing = |run| Part { common: vec![instructions.len()], ..part(run, 1, instructions) };
    let copies = || {
        store.reclaim(Haste::Now).unwrap();
        let bytes: Vec<u8> = files(folder.path()).iter().flat_map(|path| fs::read(path).unwrap()).collect();
        memchr::memmem::find_iter(&bytes, instructions).count()
    };
    // The resend is ignored, and must not count as a use.
    [1, 2, 3, 3].into_iter().for_each(|run| store.append(&[sharing(run)]).unwrap());
    assert_eq!((copies(), store.run_sizes(&[id(1)]).unwrap()[0].body_bytes), (1, 9));
    store.thin(&[id(1)]).unwrap();
    store.remove(&[id(2)], Removal::Erase).unwrap();
    assert_eq!(copies(), 1);
    store.remove(&[id(3)], Removal::Erase).unwrap();
    store.append(&[sharing(3), sharing(1)]).unwrap();
    assert_eq!(copies(), 0);
}

#[test]
fn thinning_small_parts_gives_their_space_back() {
    let (backend, _folder) = open();
    let (store, bodies) = (store(&*backend), "x".repeat(2000));
    store
        .append(&Vec::from_iter((1..=2000).map(|run| Part { metadata: vec![7; 500], ..part(run, 1, &bodies) })))
        .unwrap();
    let changes = || store.changes(ChangeCursor::default(), 9999).unwrap();
    let before = changes();
    store.reclaim(Haste::Now).unwrap();
    let full = store.disk_bytes().unwrap();
    store.thin(&Vec::from_iter((1..=2000).map(id))).unwrap();
    store.reclaim(Haste::Now).unwrap();
    assert!(full - store.disk_bytes().unwrap() > 2000 * 2000);
    assert_eq!(changes(), before);
}

#[test]
fn bodies_from_before_format_3_are_read_thinned_and_erased() {
    let (backend, folder) = open();
    let store = store(&*backend);
    store.append(&[part(1, 1, "old one"), part(2, 1, "old two")]).unwrap();
    tamper(folder.path(), "INSERT INTO bodies SELECT id, own_bodies FROM parts; UPDATE parts SET own_bodies = NULL");
    assert_eq!(store.bodies(id(1), &[1]).unwrap(), [(1, b"old one".to_vec())]);
    assert_eq!(store.run_sizes(&[id(1)]).unwrap()[0].body_bytes, 7);
    store.thin(&[id(1)]).unwrap();
    store.remove(&[id(2)], Removal::Erase).unwrap();
    let left: i64 = rusqlite::Connection::open(folder.path().join("projects/default.db"))
        .and_then(|db| db.query_row("SELECT count(*) FROM bodies", [], |row| row.get(0)))
        .unwrap();
    assert_eq!((left, store.bodies(id(1), &[1]).unwrap()), (0, vec![]));
}

/// Erasing in several rounds makes SQLite move rows between pages before they are erased.
#[test]
fn erased_bytes_leave_the_files() {
    let ((backend, folder), rng) = (open(), &mut Rng::with_seed(4));
    let store = store(&*backend);
    // The index shares the starts of neighbouring words, so it is the ends that are looked for.
    let text =
        |number: u64, rng: &mut Rng| format!("{number:04}zq{number:04}qz ").repeat([1, 9, 40, 2000][rng.usize(..4)]);
    let mut runs: Vec<_> = (1..=600).map(|number| (number, text(number, rng))).collect();
    runs.chunks(100).for_each(|runs| drop(fill(&*store, runs)));
    let in_files = || {
        let bytes: Vec<u8> = files(folder.path()).iter().flat_map(|path| fs::read(path).unwrap()).collect();
        let marks =
            memchr::memmem::find_iter(&bytes, "zq").filter_map(|at| bytes.get(at + 2..at + 8)?.strip_suffix(b"qz"));
        let mut numbers = sorted(marks.filter_map(|digits| str::from_utf8(digits).ok()?.parse::<u64>().ok()));
        numbers.dedup();
        numbers
    };
    assert_eq!(in_files().len(), 600);
    store.reclaim(Haste::Now).unwrap();
    let full = store.disk_bytes().unwrap();
    rng.shuffle(&mut runs);
    while runs.len() > 60 {
        let erased: Vec<_> = runs.drain(..60).map(|(number, _)| id(number)).collect();
        store.remove(&erased, Removal::Erase).unwrap();
        store.reclaim(Haste::Now).unwrap();
        let left = in_files().into_iter().filter(|number| runs.iter().all(|(kept, _)| kept != number));
        assert_eq!(Vec::from_iter(left), [0; 0]);
    }
    assert!(store.disk_bytes().unwrap() < full / 3);
    assert_eq!(listed(&*store, &format!("{:04}zq", runs[0].0)), [id(runs[0].0)]);
}

#[test]
fn erasing_an_expired_run_takes_its_words_too() {
    let (backend, folder) = open();
    let store = store(&*backend);
    fill(&*store, &Vec::from_iter((1..40).map(|number| (number, if number == 1 { "xylophone" } else { "a" }.into()))));
    for how in [Removal::Expire, Removal::Erase] {
        store.remove(&[id(1)], how).unwrap();
        store.reclaim(Haste::Now).unwrap();
    }
    for file in files(folder.path()) {
        assert_eq!(memchr::memmem::find(&fs::read(&file).unwrap(), b"ylophone"), None, "{file:?}");
    }
}

#[test]
fn writing_reading_and_upkeep_can_overlap() {
    let ((backend, _folder), copy) = (open(), tempdir().unwrap());
    let store = &*store(&*backend);
    std::thread::scope(|threads| {
        threads.spawn(|| (1..60).for_each(|number| drop(fill(store, &[(number, "kept".into())]))));
        threads.spawn(|| {
            for number in 100..120 {
                fill(store, &[(number, "gone".into())]);
                store.remove(&[id(number)], Removal::Erase).unwrap();
                store.reclaim(Haste::Now).unwrap();
            }
        });
        threads.spawn(|| store.backup(copy.path()).unwrap());
        for _ in 0..8 {
            threads.spawn(|| {
                (0..20).for_each(|_| drop((listed(store, "kept"), store.stats(&StatsQuery::default()).unwrap())))
            });
        }
    });
    assert_eq!(listed(store, "kept"), sorted((1..60).map(id)));
    assert_eq!(store.stats(&StatsQuery::default()).unwrap()[0].figures.runs, 59);
}

#[test]
fn a_restore_brings_back_all_but_what_was_erased() {
    let ((backend, folder), copy) = (open(), tempdir().unwrap());
    fill(&*store(&*backend), &[(1, "one".into()), (2, "two".into()), (3, "three".into())]);
    store(&*backend).backup(copy.path()).unwrap();
    assert!(matches!(store(&*backend).backup(copy.path()), Err(StoreError::Invalid(_))));
    store(&*backend).remove(&[id(1)], Removal::Erase).unwrap();
    store(&*backend).remove(&[id(2)], Removal::Expire).unwrap();
    drop(backend);
    for file in files(copy.path()) {
        fs::copy(&file, folder.path().join("projects").join(file.file_name().unwrap())).unwrap();
    }
    let restored = store(&*open_embedded(folder.path()).unwrap());
    assert_eq!((listed(&*restored, ""), listed(&*restored, "two")), (sorted([id(2), id(3)]), vec![id(2)]));
    assert_eq!(restored.bodies(id(2), &[1]).unwrap(), [(1, b"two".to_vec())]);
}

#[test]
fn damage_is_skipped_and_can_be_written_over() {
    let (backend, folder) = open();
    fill(&*store(&*backend), &[(1, "one".into()), (2, "two".into()), (3, "three".into())]);
    drop(backend);
    tamper(folder.path(), "UPDATE runs SET summary = x'ff' WHERE id = 1; UPDATE runs SET summary = 7 WHERE id = 2");
    fs::write(folder.path().join("projects/default.search.db"), [7; 9000]).unwrap();
    let store = store(&*open_embedded(folder.path()).unwrap());
    assert_eq!((listed(&*store, ""), store.unindexed(9).unwrap().len()), (vec![id(3)], 3));
    assert_eq!(store.stats(&StatsQuery::default()).unwrap()[0].figures.runs, 1);
    assert_eq!(store.sql("SELECT trace_id FROM runs", LIMITS).unwrap().rows.len(), 1);
    store.put_runs(&[good_record(1)]).unwrap();
    assert_eq!(store.remove(&[id(2)], Removal::Erase).unwrap(), 1);
    assert_eq!(listed(&*store, ""), sorted([id(1), id(3)]));
}

#[test]
fn sql_stays_within_its_limits() {
    const ENDLESS: &str = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let (backend, folder) = open();
    let store = store(&*backend);
    store.put_runs(&[good_record(1)]).unwrap();
    let error = |query: &str, time| match store.sql(query, SqlLimits { time, ..LIMITS }) {
        Err(StoreError::Invalid(message)) => message,
        other => panic!("{query} gave {other:?}"),
    };
    let file = folder.path().join("other.db").display().to_string();
    for query in
        [&format!("ATTACH '{file}' AS other"), &format!("VACUUM INTO '{file}'"), "PRAGMA database_list", "BEGIN"]
    {
        assert!(error(query, LIMITS.time).starts_with("only a SELECT"), "{query}");
    }
    error("SELECT file FROM pragma_database_list", LIMITS.time);
    let endless =
        || store.sql(&format!("{ENDLESS} SELECT max(i) FROM n"), SqlLimits { time: Nanos::millis(20), ..LIMITS });
    // Other tests' queries may have the turn.
    let stopped = std::iter::repeat_with(endless).find(|answer| !matches!(answer, Err(StoreError::Unavailable(_))));
    assert_eq!(stopped.unwrap().unwrap_err().to_string(), "the query took more than 20 ms");
    assert!(
        error(&format!("{ENDLESS} SELECT group_concat(i) FROM (SELECT i FROM n LIMIT 99999)"), LIMITS.time)
            .contains("kB")
    );
    let hoard: Vec<_> = (0..200).map(|n| format!("max(zeroblob(250000 + {n}) || i)")).collect();
    assert_eq!(
        error(&format!("{ENDLESS} SELECT {} FROM n", hoard.join(", ")), LIMITS.time),
        "the query needs more than 64 MB"
    );
    let keys = "SELECT key FROM runs, json_each(attributes) UNION SELECT attributes ->> 'a' FROM runs";
    assert!(!store.sql(keys, LIMITS).unwrap().rows.is_empty());
}

#[test]
fn a_cursor_from_another_store_reads_from_the_beginning() {
    let (backend, _folder) = open();
    store(&*backend).append(&[part(1, 1, "")]).unwrap();
    assert_eq!(store(&*backend).changes(ChangeCursor(1 << 60), 9).unwrap().runs, [id(1)]);
}
