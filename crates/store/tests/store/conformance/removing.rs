//! Erasing, expiring and thinning.

use hopscope_model::{Part, RunRecord, StatsQuery};
use hopscope_store::{Backend, Document, Haste, Removal, Store};

use super::store;
use crate::samples::{good_record, id, listed, part, sorted, version, words};

/// Stores a run with `text` in all the places that hold a run's text.
pub fn fill(store: &dyn Store, runs: &[(u64, String)]) -> Vec<RunRecord> {
    let (mut parts, mut records, mut documents, mut texts) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (number, text) in runs {
        let (mut record, first_word) = (good_record(*number), text.split(' ').next().unwrap());
        record.run.summary.query = Some(first_word.into());
        record.run.spans[0].name = first_word.into();
        parts.push(Part { common: vec![text.len() / 2; *number as usize % 3], ..part(*number, 1, text) });
        documents.push(Document { key: number.to_string(), run: Some(id(*number)), json: format!("{first_word:?}") });
        texts.push((version(&record), words(text)));
        records.push(record);
    }
    store.append(&parts).unwrap();
    store.put_runs(&records).unwrap();
    store.put_documents("alerts", &documents).unwrap();
    store.index_words(&texts).unwrap();
    records
}

fn fill_two(store: &dyn Store) -> Vec<RunRecord> {
    fill(store, &[(1, "secret one".into()), (2, "secret two".into())])
}

pub fn erased_runs_stay_gone(backend: &dyn Backend) {
    let store = store(backend);
    let records = fill_two(&*store);
    assert_eq!(store.remove(&[id(1), id(9)], Removal::Erase).unwrap(), 1);
    for _ in 0..2 {
        assert_eq!((listed(&*store, ""), listed(&*store, "secret")), (vec![id(2)], vec![id(2)]));
        assert_eq!((store.parts(&[id(1)]).unwrap(), store.bodies(id(1), &[1]).unwrap()), (vec![vec![]], vec![]));
        assert_eq!((store.run_states(&[id(1)]).unwrap(), store.document("alerts", "1").unwrap()), (vec![None], None));
        assert_eq!(store.stats(&StatsQuery::default()).unwrap()[0].figures.runs, 1);
        let keys: Vec<_> = records.iter().flat_map(|record| &record.clues).map(|clue| clue.key).collect();
        assert_eq!(sorted(store.clues(&keys, &[]).unwrap()), sorted(records[1].clues.clone()));
        fill_two(&*store);
        store.reclaim(Haste::Now).unwrap();
    }
    let erased = sorted([id(1), id(9)]);
    assert_eq!(store.erased(None, 1).unwrap(), erased[..1]);
    assert_eq!(store.erased(Some(erased[0]), 9).unwrap(), erased[1..]);
}

pub fn expired_runs_can_return(backend: &dyn Backend) {
    let store = store(backend);
    fill_two(&*store);
    assert_eq!(store.remove(&[id(1)], Removal::Expire).unwrap(), 1);
    assert_eq!((listed(&*store, ""), store.erased(None, 9).unwrap()), (vec![id(2)], vec![]));
    assert!(store.document("alerts", "1").unwrap().is_some());
    fill_two(&*store);
    store.reclaim(Haste::Now).unwrap();
    assert_eq!(listed(&*store, "one"), [id(1)]);
}

pub fn thinning_takes_only_bodies(backend: &dyn Backend) {
    let store = store(backend);
    let records = fill_two(&*store);
    let (stats, size) = (store.stats(&StatsQuery::default()).unwrap(), store.run_sizes(&[id(1)]).unwrap()[0]);
    assert!(size.body_bytes == 10 && size.metadata_bytes > 0);
    store.thin(&[id(1)]).unwrap();
    store.index_words(&[(version(&records[0]), words("secret, read before thinning"))]).unwrap();
    assert_eq!((listed(&*store, "secret"), store.unindexed(9).unwrap()), (vec![id(2)], vec![]));
    assert_eq!((store.parts(&[id(1)]).unwrap()[0].len(), store.bodies(id(1), &[1]).unwrap()), (1, vec![]));
    assert_eq!(store.stats(&StatsQuery::default()).unwrap(), stats);
    assert_eq!(store.run_sizes(&[id(1)]).unwrap()[0].body_bytes, 0);
}

pub fn common_bodies_last_as_long_as_one_of_their_parts(backend: &dyn Backend) {
    let store = store(backend);
    let sharing = |run, digest| Part { common: vec![3, 6], ..part(run, digest, &format!("{run} Be brief.")) };
    store.append(&[sharing(1, 1), sharing(2, 1), sharing(2, 1)]).unwrap();
    store.append(&[sharing(3, 1), sharing(4, 1), sharing(1, 1)]).unwrap();
    store.remove(&[id(1)], Removal::Erase).unwrap();
    store.thin(&[id(2), id(2)]).unwrap();
    store.remove(&[id(2), id(3)], Removal::Expire).unwrap();
    store.replace_parts(id(4), &[1], &[sharing(4, 2)]).unwrap();
    assert_eq!(store.bodies(id(4), &[1, 2]).unwrap(), [(2, b"4 Be brief.".to_vec())]);
    assert_eq!(store.run_sizes(&[id(4)]).unwrap()[0].body_bytes, 11);
}
