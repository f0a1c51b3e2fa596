//! Finding runs.

use std::cmp::Ordering;

use fastrand::Rng;
use hopscope_model::filter::SortKey;
use hopscope_model::stats::Dimension;
use hopscope_model::{Filter, RunSummary, Spend, Timestamp};
use hopscope_store::{Backend, ListQuery, StoreError};

use super::store;
use crate::samples::{filter, good_record, id, listed, record, sorted, version, words};

pub fn lists_agree_with_filters_in_every_order(backend: &dyn Backend) {
    use SortKey::*;
    let (store, rng) = (store(backend), &mut Rng::with_seed(2));
    store.put_runs(&Vec::from_iter((1..60).map(|number| record(number, rng)))).unwrap();
    let records: Vec<_> = (1..150).map(|number| record(number, rng)).collect();
    store.put_runs(&records).unwrap();
    for _ in 0..300 {
        let keys =
            [StartTime, StartTime, StartTime, Duration, Cost, Tokens, Score, Findings, Agents, Status, Workflow, Query];
        let (sort, ascending) = (rng.choice(keys).unwrap(), rng.bool());
        let mut query = ListQuery { filter: filter(rng), sort, ascending, limit: rng.usize(10..80), cursor: None };
        let matching = records.iter().filter(|record| query.filter.matches(&record.run));
        let mut expected: Vec<_> = matching.map(|record| record.run.summary.clone()).collect();
        expected.sort_by(|a, b| order(a, b, sort, ascending));
        let mut found = Vec::new();
        loop {
            let page = store.list(&query).unwrap_or_else(|error| panic!("{error} in {query:?}"));
            assert_eq!((page.total, page.total_capped), (expected.len() as u64, false), "{query:?}");
            found.extend(page.runs);
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                break;
            }
        }
        assert!(found == expected, "{query:?}");
    }
}

fn order(a: &RunSummary, b: &RunSummary, sort: SortKey, ascending: bool) -> Ordering {
    let value = |run: &RunSummary| {
        let number = |number: i64| (number, String::new());
        match sort {
            SortKey::StartTime => Some(number(run.start_time.0)),
            SortKey::Duration => Some(number(run.duration_ms.0)),
            SortKey::Cost => run.cost_usd.map(|cost| number(cost.0)),
            SortKey::Tokens => run.total_tokens.map(|tokens| number(tokens as i64)),
            SortKey::Score => run.score.map(|score| number((score * 10.0) as i64)),
            SortKey::Findings => Some(number(run.finding_kinds.len() as i64)),
            SortKey::Agents => Some(number(run.agent_names.len() as i64)),
            SortKey::Status => Some(number(run.status as i64)),
            SortKey::Workflow => Some((0, run.workflow.to_string())),
            SortKey::Query => run.query.as_ref().map(|query| (0, query.to_lowercase())),
        }
    };
    let rising = (value(a), a.trace_id).cmp(&(value(b), b.trace_id));
    value(a).is_none().cmp(&value(b).is_none()).then(if ascending { rising } else { rising.reverse() })
}

pub fn totals_are_capped(backend: &dyn Backend) {
    let (store, mut template) = (store(backend), good_record(1));
    (template.run.spans, template.clues, template.symptoms) = Default::default();
    let put = |numbers: std::ops::RangeInclusive<u64>| {
        let copies = numbers.map(|number| {
            let mut record = template.clone();
            record.run.summary.trace_id = id(number);
            record
        });
        store.put_runs(&Vec::from_iter(copies)).unwrap();
        let page = store.list(&ListQuery { limit: 1, ..Default::default() }).unwrap();
        (page.total, page.total_capped)
    };
    assert_eq!(put(1..=10_000), (10_000, false));
    assert_eq!(put(10_001..=10_001), (10_000, true));
    assert_eq!(store.stats(&Default::default()).unwrap()[0].figures.runs, 10_001);
}

pub fn the_largest_of_many_come_first(backend: &dyn Backend) {
    let (store, rng) = (store(backend), &mut Rng::with_seed(5));
    let mut records: Vec<_> = (1..=2100).map(good_record).collect();
    for round in [2100, 700] {
        for summary in records[..round].iter_mut().map(|record| &mut record.run.summary) {
            summary.cost_usd = (rng.u8(..9) > 0).then(|| hopscope_model::Money(rng.i64(0..900)));
            summary.duration_ms = hopscope_model::Nanos(rng.i64(0..900));
            summary.total_tokens = (rng.u8(..9) > 0).then(|| rng.u64(0..900));
        }
        store.put_runs(&records[..round]).unwrap();
    }
    for sort in [SortKey::Cost, SortKey::Duration, SortKey::Tokens] {
        let (mut query, mut found) = (ListQuery { sort, limit: 1000, ..ListQuery::default() }, Vec::new());
        for _ in 0..3 {
            let page = store.list(&query).unwrap();
            query.cursor = page.next_cursor;
            found.extend(page.runs);
        }
        let mut expected = Vec::from_iter(records.iter().map(|record| record.run.summary.clone()));
        expected.sort_by_key(|run| {
            (
                run.cost_usd.filter(|_| sort == SortKey::Cost),
                (sort == SortKey::Duration).then_some(run.duration_ms),
                run.total_tokens.filter(|_| sort == SortKey::Tokens),
                run.trace_id,
            )
        });
        assert!(found.iter().eq(expected.iter().rev()), "{sort:?}");
    }
}

pub fn a_cursor_from_elsewhere_is_invalid(backend: &dyn Backend) {
    let store = store(backend);
    store.put_runs(&[good_record(1), good_record(2)]).unwrap();
    let by_start = store.list(&ListQuery { limit: 1, ..Default::default() }).unwrap().next_cursor.unwrap();
    for cursor in [by_start, "é".into(), String::new()] {
        let query = ListQuery { sort: SortKey::Cost, limit: 1, cursor: Some(cursor), ..Default::default() };
        assert!(matches!(store.list(&query), Err(StoreError::Invalid(_))));
    }
}

pub fn phrases_find_their_candidates(backend: &dyn Backend) {
    let store = store(backend);
    let mut records = [1, 2, 3].map(good_record);
    records[2].run.summary.settled = false;
    records[0].run.summary.user = Some("ann".into());
    store.put_runs(&records).unwrap();
    assert_eq!(store.unindexed(9).unwrap(), [version(&records[0]), version(&records[1])]);
    let texts = ["The Heat-pump's efficiency rose", "热泵的效率很高 NEAR \"quoted\" Élan"];
    store.index_words(&[0, 1].map(|at| (version(&records[at]), words(texts[at])))).unwrap();
    assert_eq!(store.unindexed(9).unwrap(), []);

    let finds = |filter: &str, runs: &[u64]| {
        assert_eq!(listed(&*store, filter), sorted(runs.iter().copied().map(id)), "{filter}")
    };
    for filter in ["heat", "\"HEAT-PUMP's effic\"", "\"eat-pump's efficiency\"", "rose heat"] {
        finds(filter, &[1, 3]);
    }
    for filter in ["效率", "泵", "高", "的效率很", "élan", r#""near \"quoted\"""#] {
        finds(filter, &[2, 3]);
    }
    finds("heat 效率", &[3]);
    finds("heat user:ann", &[1]);
    finds("heat is:open", &[3]);
    finds(&format!("heat id:{}", id(1)), &[1]);
    finds("-heat", &[1, 2, 3]);
    finds("\"*\"", &[1, 2, 3]);

    records[0].state.received = Timestamp(50);
    store.put_runs(&records[..1]).unwrap();
    finds("late", &[1, 3]);
    store.index_words(&[(store.unindexed(9).unwrap()[0], words("late"))]).unwrap();
    finds("late", &[1, 3]);
    finds("heat", &[3]);
}

pub fn threads_and_suggestions(backend: &dyn Backend) {
    let store = store(backend);
    let mut records = [1, 2, 3, 4].map(good_record);
    for ((record, thread), start) in records.iter_mut().zip([Some("Ta"), Some("tb"), Some("Ta"), None]).zip(1..) {
        let summary = &mut record.run.summary;
        (summary.thread, summary.start_time, summary.workflow) =
            (thread.map(Into::into), Timestamp(start), format!("w{start}").into());
        summary.attributes = [("tier".into(), "gold".into())].into();
    }
    store.put_runs(&records).unwrap();
    let [first, _, third, _] = records.map(|record| record.run.summary);

    let names =
        |offset| Vec::from_iter(store.threads(&Filter::default(), offset, 9).unwrap().into_iter().map(|t| t.thread));
    assert_eq!((names(0), names(1)), (vec!["Ta".into(), "tb".into()], vec!["tb".into()]));
    let [thread] =
        store.threads(&Filter::parse("workflow:w3", Timestamp(0)).unwrap(), 0, 9).unwrap().try_into().unwrap();
    let mut spend = Spend::default();
    [&first, &third].iter().for_each(|run| spend += run.spend());
    assert_eq!((thread.runs, thread.first_start, thread.last_start), (2, Timestamp(1), Timestamp(3)));
    assert_eq!((thread.spend, thread.query), (spend, first.query));

    assert_eq!(store.values(&Dimension::Workflow, "W", 2).unwrap(), ["w1", "w2"]);
    assert_eq!(store.values(&Dimension::Thread, "ta", 9).unwrap(), ["Ta"]);
    assert_eq!(store.values(&Dimension::Attribute("tier".into()), "", 9).unwrap(), ["gold"]);
    assert_eq!(store.attribute_keys(9).unwrap(), ["tier"]);
}
