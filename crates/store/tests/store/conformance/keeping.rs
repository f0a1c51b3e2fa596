//! What is put in comes out.

use std::cmp::Reverse;

use fastrand::Rng;
use hopscope_model::stats::Dimension;
use hopscope_model::{Part, ProjectName, RunRecord, StatsQuery, Timestamp};
use hopscope_store::{
    Backend, ChangeCursor, Document, KeyRange, Removal, SettledRun, Store, copy_project, open_embedded,
};

use super::store;
use crate::samples::{good_record, id, listed, part, record, sorted};

pub fn projects_are_apart(backend: &dyn Backend) {
    let name: ProjectName = "other".parse().unwrap();
    let (first, other) = (store(backend), backend.project(&name).unwrap());
    first.append(&[part(1, 1, "a")]).unwrap();
    first.put_runs(&[good_record(1)]).unwrap();
    assert_eq!(backend.projects().unwrap(), [ProjectName::default(), name]);
    assert_eq!((listed(&*first, ""), listed(&*other, "")), (vec![id(1)], vec![]));
    assert_eq!(other.parts(&[id(1)]).unwrap(), [[]]);
}

pub fn parts_are_kept_once_and_in_order(backend: &dyn Backend) {
    let store = store(backend);
    let bare = |digest| Part { bodies: Vec::new(), ..part(1, digest, "") };
    store.append(&[part(1, 7, "seven"), part(1, 3, ""), part(1, 7, "seven")]).unwrap();
    store.append(&[part(1, 7, "seven"), part(1, 9, "nine")]).unwrap();
    assert_eq!(store.parts(&[id(2), id(1)]).unwrap(), [vec![], vec![bare(3), bare(7), bare(9)]]);
    assert_eq!(store.bodies(id(1), &[3, 7, 8]).unwrap(), [(7, b"seven".to_vec())]);
    let mut runs = store.parts(&[id(1)]).unwrap();
    store.preload_bodies(&mut runs, 8).unwrap();
    assert!(runs[0].iter().map(|part| part.bodies.len()).sum::<usize>() <= 8);

    store.replace_parts(id(1), &[3, 7], &[part(1, 5, "both")]).unwrap();
    assert_eq!(store.parts(&[id(1)]).unwrap(), [[bare(5), bare(9)]]);
    assert_eq!(store.bodies(id(1), &[5, 7]).unwrap(), [(5, b"both".to_vec())]);
}

pub fn changes_miss_no_run(backend: &dyn Backend) {
    let store = store(backend);
    let mut cursor = ChangeCursor::default();
    let mut drain = || {
        let mut runs = std::collections::BTreeSet::new();
        loop {
            let changes = store.changes(cursor, 3).unwrap();
            cursor = changes.cursor;
            runs.extend(changes.runs);
            if !changes.more {
                return runs;
            }
        }
    };
    store.append(&Vec::from_iter((1..=10).map(|digest| part(digest % 5, digest, "")))).unwrap();
    assert_eq!(drain(), (0..5).map(id).collect());
    store.replace_parts(id(0), &[5, 10], &[]).unwrap();
    store.append(&[part(7, 1, "")]).unwrap();
    assert!(drain().contains(&id(7)));

    // Retention reads from the beginning, perhaps long after a run was repacked.
    store.replace_parts(id(7), &[1], &[part(7, 2, "")]).unwrap();
    assert!(store.changes(ChangeCursor::default(), 99).unwrap().runs.contains(&id(7)));
}

pub fn records_replace_their_last_version(backend: &dyn Backend) {
    let (store, rng) = (store(backend), &mut Rng::with_seed(1));
    for _ in 0..3 {
        let mut records: Vec<_> = (1..40).map(|number| record(number, rng)).collect();
        store.put_runs(&records).unwrap();

        let states = store.run_states(&[id(1), id(99)]).unwrap();
        let first = states[0].as_ref().unwrap();
        assert_eq!((&first.state, &first.summary, &states[1]), (&records[0].state, &records[0].run.summary, &None));
        let open = records.iter().map(|record| &record.run.summary).filter(|run| !run.settled);
        assert_eq!(sorted(store.unsettled().unwrap()), sorted(open.map(|run| run.trace_id)));

        let clues = || records.iter().flat_map(|record| record.clues.clone());
        let keys: Vec<_> = clues().map(|clue| clue.key).step_by(3).collect();
        assert_eq!(sorted(store.clues(&keys, &[]).unwrap()), sorted(clues().filter(|clue| keys.contains(&clue.key))));
        let others = clues().filter(|clue| keys.contains(&clue.key) && ![id(1), id(2)].contains(&clue.trace_id));
        assert_eq!(sorted(store.clues(&keys, &[id(1), id(2)]).unwrap()), sorted(others));

        records.retain(|record| record.state.analyser != 2);
        records.sort_by_key(|record| Reverse(record.run.summary.start_time));
        let found = store.run_states(&store.outdated(2, 5).unwrap()).unwrap().into_iter().flatten();
        let found: Vec<_> = found.map(|run| (run.state.analyser == 2, run.summary.start_time)).collect();
        assert_eq!(found, Vec::from_iter(records[..5].iter().map(|record| (false, record.run.summary.start_time))));
    }
}

pub fn settling_is_as_putting_again(backend: &dyn Backend) {
    let [settling, putting] = ["a", "b"].map(|name| backend.project(&name.parse().unwrap()).unwrap());
    let mut records: Vec<_> = (1..40).map(good_record).collect();
    records.iter_mut().for_each(|record| (record.run.summary.settled, record.state.hop_limit) = (true, Some(12)));
    let opened = records[1..].iter().cloned().map(|mut record| {
        (record.run.summary.settled, record.state.hop_limit, record.run.scores) = (false, None, Vec::new());
        record
    });
    settling.put_runs(&Vec::from_iter(opened)).unwrap();
    let settled = records.iter().cloned().map(|RunRecord { run, state, .. }| SettledRun {
        summary: run.summary,
        state,
        scores: run.scores,
    });
    settling.settle(&Vec::from_iter(settled)).unwrap();
    putting.put_runs(&records[1..]).unwrap();

    let contents = |store: &dyn Store| {
        let scores = store.sql("SELECT trace_id, name, value FROM scores ORDER BY 1, 2, 3", super::sql::LIMITS);
        let lists = (listed(store, "score.tone>2"), store.unsettled().unwrap(), store.unindexed(99).unwrap().len());
        let states = store.run_states(&Vec::from_iter((1..40).map(id))).unwrap();
        (scores.unwrap().rows, lists, states, store.stats(&StatsQuery::default()).unwrap())
    };
    assert_eq!(contents(&*settling), contents(&*putting));
    assert!(!listed(&*settling, "score.tone>2").is_empty());
}

pub fn documents_are_read_by_range(backend: &dyn Backend) {
    let store = store(backend);
    let document = |key: &str, json: &str| Document { key: key.into(), run: Some(id(1)), json: json.into() };
    store.put_documents("alerts", &["a", "b/1", "b/2", "b/é", "b%", "c"].map(|key| document(key, "1"))).unwrap();
    store.put_documents("alerts", &[document("a", "2")]).unwrap();
    store.put_documents("keys", &[document("b/3", "3")]).unwrap();
    store.delete_documents("alerts", &["c".into()]).unwrap();
    assert_eq!(store.document("alerts", "a").unwrap(), Some(document("a", "2")));
    assert_eq!(store.document("alerts", "c").unwrap(), None);
    assert_eq!(store.documents_at("alerts", &["c".into(), "b%".into()]).unwrap(), [document("b%", "1")]);
    assert_eq!(store.collections().unwrap(), ["alerts", "keys"]);

    let keys = |prefix: &str, after: Option<&str>, descending, limit| {
        let range = KeyRange { prefix: prefix.into(), after: after.map(String::from), descending, limit };
        Vec::from_iter(store.documents("alerts", &range).unwrap().into_iter().map(|document| document.key))
    };
    assert_eq!(keys("b/", None, false, None), ["b/1", "b/2", "b/é"]);
    assert_eq!(keys("b/", Some("b/1"), false, Some(1)), ["b/2"]);
    assert_eq!(keys("", Some("b/2"), true, None), ["b/1", "b%", "a"]);
}

pub fn a_copy_is_whole_in_both_directions(backend: &dyn Backend) {
    let (store, [first, last]) = (store(backend), [(); 2].map(|()| tempfile::tempdir().unwrap()));
    let source = super::store(&*open_embedded(first.path()).unwrap());
    let mut records: Vec<_> = (1..20).map(good_record).collect();
    records.iter_mut().for_each(|record| record.state.received = Timestamp(5));
    source.append(&Vec::from_iter((1..20).map(|run| part(run, 5, "analysed")))).unwrap();
    source.append(&[part(2, 6, "late"), part(20, 1, "never analysed")]).unwrap();
    source.put_runs(&records).unwrap();
    source.remove(&[id(19)], Removal::Erase).unwrap();
    let (collection, key) = ChangeCursor::DOCUMENT;
    let document = |key: &str| Document { key: key.into(), run: None, json: "7".into() };
    source.put_documents(collection, &[document(key), document("other")]).unwrap();

    // What a copy that was cut short leaves behind.
    store.restore(&[part(1, 5, "analysed")]).unwrap();
    let copy = || copy_project(&*source, &*store, |_| ()).map(|copied| (copied.runs, copied.runs_present)).unwrap();
    assert_eq!((copy(), copy()), ((19, 0), (19, 19)));
    store.backup(last.path()).unwrap();

    let (runs, keys) = (Vec::from_iter((1..=20).map(id)), records.iter().flat_map(|record| &record.clues));
    let keys: Vec<_> = keys.map(|clue| clue.key).collect();
    let contents = |store: &dyn Store| {
        let by_agent = store.stats(&StatsQuery { group_by: Some(Dimension::Agent), ..Default::default() });
        let parts = (store.parts(&runs).unwrap(), store.bodies(id(2), &[5, 6]).unwrap());
        let lists = (listed(store, "score.tone>2"), listed(store, "tool:fetch"), store.erased(None, 9).unwrap());
        (parts, lists, by_agent.unwrap(), store.run_states(&runs).unwrap(), sorted(store.clues(&keys, &[]).unwrap()))
    };
    for copy in [store, super::store(&*open_embedded(last.path()).unwrap())] {
        assert_eq!(contents(&*copy), contents(&*source));
        let changed = |cursor| sorted(copy.changes(ChangeCursor(cursor), 99).unwrap().runs);
        let analysed = copy.document(collection, key).unwrap().unwrap().json.parse().unwrap();
        assert_eq!((changed(0).len(), changed(analysed)), (19, sorted([id(2), id(20)])));
        assert_eq!(copy.document(collection, "other").unwrap(), Some(document("other")));
    }
}
