//! Statistics, against a plain count of the runs.

use std::collections::BTreeMap;

use fastrand::Rng;
use hopscope_model::filter::Test;
use hopscope_model::stats::{Dimension, Figures};
use hopscope_model::*;
use hopscope_store::{Backend, Removal, Store};

use super::store;
use crate::samples::{filter, good_record, id, record, sorted, spend_of, time};

pub fn statistics_equal_a_recount(backend: &dyn Backend) {
    let (store, rng) = (store(backend), &mut Rng::with_seed(3));
    let mut records = BTreeMap::new();
    for round in 0..24 {
        // Small batches are read before a store has folded them into its rollups.
        let count = if round % 8 == 0 { 200 } else { rng.usize(1..7) };
        let batch: Vec<_> = (0..count).map(|_| record(rng.u64(1..300), rng)).collect();
        store.put_runs(&batch).unwrap();
        records.extend(batch.into_iter().map(|record| (record.run.summary.trace_id, record)));
        if round % 5 == 4 {
            let gone: Vec<_> = (0..40).map(|_| id(rng.u64(1..300))).collect();
            store.remove(&gone, Removal::Expire).unwrap();
            records.retain(|run, _| !gone.contains(run));
        }
        for dimension in ["", "workflow", "agent", "model", "tool", "status", "finding", "user", "attr.app.customer"] {
            let mut steps = sorted((0..rng.usize(..2) * 6).map(|_| time(rng)));
            steps.dedup();
            check_stats(
                &*store,
                &StatsQuery { filter: filter(rng), group_by: dimension.parse().ok(), steps },
                &records,
            );
        }
        check_map_and_symptoms(&*store, &filter(rng), &records);
    }
    store.remove(&Vec::from_iter(records.into_keys()), Removal::Erase).unwrap();
    assert_eq!(store.stats(&StatsQuery::default()).unwrap(), []);
}

pub fn absurd_numbers_leave_no_trace(backend: &dyn Backend) {
    let store = store(backend);
    store.put_runs(&[good_record(1)]).unwrap();
    let before = store.stats(&StatsQuery::default()).unwrap();
    let absurd = (2..40).map(|number| {
        let mut record = good_record(number);
        let (summary, extreme) = (&mut record.run.summary, if number % 2 == 0 { i64::MAX } else { i64::MIN });
        (summary.start_time, summary.duration_ms, summary.cost_usd) =
            (Timestamp(extreme), Nanos(extreme), Some(Money(extreme)));
        (summary.usage.input_tokens, summary.score) = (Some(u64::MAX), Some([f64::NAN, f64::MAX][number as usize % 2]));
        record
    });
    store.put_runs(&Vec::from_iter(absurd)).unwrap();
    let figures = &store.stats(&StatsQuery::default()).unwrap()[0].figures;
    assert_eq!((figures.runs, figures.spend.usage.input_tokens), (39, Some(u64::MAX)));
    store.remove(&Vec::from_iter((2..40).map(id)), Removal::Expire).unwrap();
    assert_eq!(store.stats(&StatsQuery::default()).unwrap(), before);
}

#[derive(Default)]
struct Recount {
    figures: Figures,
    durations: Vec<i64>,
    scores: Vec<f64>,
}

fn check_stats(store: &dyn Store, query: &StatsQuery, records: &BTreeMap<TraceId, RunRecord>) {
    let (since, until) = query.filter.time_range();
    let step_of = |time: Timestamp| {
        let step = query.steps.iter().rfind(|step| **step <= time).copied();
        let in_range = since.is_none_or(|since| time >= since) && until.is_none_or(|until| time < until);
        (in_range && step.is_some() != query.steps.is_empty()).then_some(step)
    };
    let mut timeless = query.filter.clone();
    timeless.terms.retain(|term| !matches!(term.test, Test::Since(_) | Test::Until(_)));
    let mut expected = BTreeMap::<_, Recount>::new();
    for run in records.values().map(|record| &record.run).filter(|run| timeless.matches(run)) {
        recount(run, query.group_by.as_ref(), |group, time, add| {
            step_of(time).into_iter().for_each(|step| add(expected.entry((step, group.clone())).or_default()));
        });
    }
    let rows = store.stats(query).unwrap();
    let found: BTreeMap<_, _> = rows.into_iter().map(|row| ((row.step, row.group), row.figures)).collect();
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()), "{query:?}");
    for (found, Recount { figures, durations, scores }) in found.values().zip(expected.into_values()) {
        let counts = |of: &Figures| (of.runs, of.count, of.errors, of.spend);
        assert_eq!(counts(found), counts(&figures), "{query:?}");
        assert_eq!(found.total_tokens, figures.spend.usage.total(), "{query:?}");
        let durations = sorted(durations);
        for (percent, found) in [(50, found.p50_ms), (95, found.p95_ms), (99, found.p99_ms)] {
            let exact = durations.get((durations.len() * percent).div_ceil(100).saturating_sub(1));
            let tolerance = if durations.len() > 20 { 0.01 } else { 0.0 };
            assert_near(found.map(|found| found.0 as f64), exact.map(|exact| *exact as f64), tolerance);
        }
        assert_near(found.mean_ms.map(|mean| mean.0 as f64), mean(durations.iter().map(|nanos| *nanos as f64)), 1e-6);
        assert_near(found.mean_score, mean(scores.into_iter()), 1e-6);
    }
}

/// Gives `add` each group and time that the run counts in, with what it counts for.
fn recount(
    run: &Run,
    dimension: Option<&Dimension>,
    mut add: impl FnMut(Option<Text>, Timestamp, &dyn Fn(&mut Recount)),
) {
    let summary = &run.summary;
    let counted = |span: &SpanView| span.call.as_ref().is_some_and(|call| call.counted);
    let group_of = |span: &SpanView| match dimension {
        Some(Dimension::Agent) => span.agent.clone(),
        Some(Dimension::Tool) => span.tool.clone(),
        _ => span.call.as_ref().and_then(|call| call.model.clone()),
    };
    let by_span = matches!(dimension, Some(Dimension::Agent | Dimension::Model | Dimension::Tool));
    let mut groups = match dimension {
        None => vec![None],
        Some(Dimension::Workflow) => vec![Some(summary.workflow.clone())],
        Some(Dimension::Status) => vec![Some(summary.status.as_str().into())],
        Some(Dimension::User) => vec![summary.user.clone()],
        Some(Dimension::Thread) => vec![summary.thread.clone()],
        Some(Dimension::Attribute(key)) => vec![summary.attributes.get(key).cloned()],
        Some(Dimension::Finding) if summary.finding_kinds.is_empty() => vec![None],
        Some(Dimension::Finding) => summary.finding_kinds.iter().map(|kind| Some(kind.as_str().into())).collect(),
        Some(Dimension::Agent) => {
            sorted(run.spans.iter().filter(|span| span.agent.is_some() || counted(span)).map(group_of))
        }
        Some(Dimension::Model) => sorted(run.spans.iter().filter(|span| counted(span)).map(group_of)),
        Some(Dimension::Tool) => sorted(run.spans.iter().filter(|span| span.tool.is_some()).map(group_of)),
    };
    groups.dedup();
    for group in &groups {
        let spans = || run.spans.iter().filter(|span| !by_span || group_of(span) == *group);
        let is_unit = |span: &&SpanView| match dimension {
            Some(Dimension::Agent) => span.kind == SpanKind::Agent && span.agent.is_some(),
            Some(Dimension::Model) => counted(span),
            _ => true,
        };
        let units: Vec<_> = match by_span {
            true => spans().filter(is_unit).map(|span| (span.error.is_some(), span.duration_ms)).collect(),
            false => vec![(
                summary.status == RunStatus::Error,
                (summary.status != RunStatus::Running).then_some(summary.duration_ms),
            )],
        };
        add(group.clone(), summary.start_time, &|recount| {
            recount.figures.runs += 1;
            recount.figures.count += units.len() as u64;
            recount.figures.errors += units.iter().filter(|(failed, _)| *failed).count() as u64;
            recount.durations.extend(units.iter().filter_map(|(_, duration)| Some((*duration)?.0)));
            recount.scores.extend(summary.score);
        });
        for span in spans().filter(|span| counted(span)) {
            add(group.clone(), summary.start_time + span.start_ms, &|recount| {
                recount.figures.spend += spend_of([span].into_iter())
            });
        }
    }
    let of_calls = spend_of(run.spans.iter()).cost_usd;
    if summary.cost_usd != of_calls && dimension != Some(&Dimension::Tool) {
        let rest = Spend {
            cost_usd: summary.cost_usd.map(|stated| stated - of_calls.unwrap_or_default()),
            ..Spend::default()
        };
        for group in if by_span { vec![None] } else { groups } {
            add(group, summary.start_time, &|recount| recount.figures.spend += rest);
        }
    }
}

fn check_map_and_symptoms(store: &dyn Store, filter: &Filter, records: &BTreeMap<TraceId, RunRecord>) {
    let matching = || records.values().filter(|record| filter.matches(&record.run));
    let hops = || matching().flat_map(|record| &record.run.hops);
    let edges = store.workflow_map(filter).unwrap();
    assert_eq!(edges.iter().map(|edge| edge.count).sum::<u64>(), hops().count() as u64, "{filter:?}");
    for edge in &edges {
        let hops = || hops().filter(|hop| (&hop.from, &hop.to, hop.kind) == (&edge.from, &edge.to, edge.kind));
        let failures = hops().filter(|hop| hop.outcome == HopOutcome::Failed).count();
        assert_eq!((edge.count, edge.failures), (hops().count() as u64, failures as u64));
        assert_near(
            edge.mean_gap_ms.map(|gap| gap.0 as f64),
            mean(hops().filter_map(|hop| Some(hop.gap_ms?.0 as f64))),
            1e-6,
        );
    }
    let received = matching().map(|record| &record.run).flat_map(|run| {
        run.agents
            .iter()
            .filter(|agent| run.hops.iter().any(|hop| hop.to == agent.name))
            .map(|agent| agent.own.cost_usd)
    });
    let total = |costs: Vec<Option<Money>>| costs.into_iter().flatten().map(|cost| cost.0).sum::<i64>();
    assert_eq!(total(edges.iter().map(|edge| edge.cost_usd).collect()), total(received.collect()));

    let mut expected = BTreeMap::<_, (u64, u64, Option<_>)>::new();
    for RunRecord { run, symptoms, .. } in matching() {
        for symptom in symptoms {
            let (runs, spans, newest) = expected.entry(symptom.subject.clone()).or_default();
            (*runs, *spans) = (*runs + 1, *spans + symptom.spans);
            *newest = (*newest).max(Some((run.summary.start_time, run.summary.trace_id)));
        }
    }
    let found = store.symptoms(filter).unwrap().into_iter().map(|totals| {
        let newest = (records[&totals.example].run.summary.start_time, totals.example);
        (totals.subject, (totals.runs, totals.spans, Some(newest)))
    });
    assert_eq!(BTreeMap::from_iter(found), expected, "{filter:?}");
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

#[track_caller]
fn assert_near(found: Option<f64>, exact: Option<f64>, tolerance: f64) {
    let near = found.zip(exact).map_or(found == exact, |(found, exact)| (found - exact).abs() <= exact * tolerance);
    assert!(near, "{found:?} is not within {tolerance} of {exact:?}");
}
