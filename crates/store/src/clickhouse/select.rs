//! A filter as SQL over `records`. Whatever a user wrote is a hash, a number or an escaped literal.

use std::ops::RangeInclusive;

use hopscope_model::filter::{Measure, SortKey, Term, Test};
use hopscope_model::{Filter, OVERALL, Timestamp};

use super::Project;
use super::record::sort_column;
use super::wire::{among, id, of_runs, text};
use crate::paging::{Cursor, SortValue, id_range};
use crate::rollup::times_of;
use crate::tags::Tag;

impl Project {
    /// The condition that a record passes the filter.
    pub(super) fn matching(&self, filter: &Filter) -> String {
        format!("{} AND {}", self.matching_at_any_time(filter), starting(&times_of(filter)))
    }

    pub(super) fn matching_at_any_time(&self, filter: &Filter) -> String {
        let mut all = vec![self.own.clone(), among("class", filter.classes().into_iter().map(|class| class as u8))];
        for term in &filter.terms {
            all.extend(
                self.condition(term)
                    .map(|condition| format!("{}({condition})", if term.negated { "NOT " } else { "" })),
            );
        }
        all.join(" AND ")
    }

    /// What must hold for the term's test to pass; never null. Class and time are dealt with for the whole filter.
    fn condition(&self, term: &Term) -> Option<String> {
        let by_id = |condition: String| match term.negated {
            true => condition,
            false => format!("(start, trace_id) IN ({})", self.keys(&condition)),
        };
        Some(match &term.test {
            Test::Open => "settled = 0".into(),
            Test::Ids(ids) => by_id(of_runs(ids)),
            Test::IdPrefix(prefix) => {
                let [first, last] = id_range(prefix).unwrap_or_default().map(u128::from_be_bytes);
                by_id(format!("trace_id BETWEEN '{first}' AND '{last}'"))
            }
            Test::Phrase(phrase) if !term.negated => self.may_contain(phrase)?,
            Test::Measure { measure, comparison, value } => {
                let column = match measure {
                    Measure::CostUsd => "run_cost_usd",
                    Measure::DurationMs => "run_duration_ms",
                    Measure::Tokens => "run_total_tokens",
                    Measure::Spans => "run_span_count",
                    Measure::Errors => "run_error_count",
                    Measure::Hops => "run_hop_count",
                    Measure::Score(name) if *name == OVERALL => "run_score",
                    Measure::Score(name) => {
                        &format!("if(mapContains(mean_scores, {0}), mean_scores[{0}], NULL)", text(name.as_str()))
                    }
                };
                format!("ifNull({column} {} {value:e}, 0)", comparison.symbol())
            }
            other => format!("has(tags, {})", Tag::of(other)?.0),
        })
    }
}

pub(super) fn starting(times: &RangeInclusive<Timestamp>) -> String {
    format!("start BETWEEN {} AND {}", times.start().0, times.end().0)
}

pub(super) fn order(key: SortKey, ascending: bool) -> String {
    let direction = if ascending { "ASC" } else { "DESC" };
    format!("ORDER BY {} {direction} NULLS LAST, trace_id {direction}", sort_column(key))
}

/// The condition that a record comes after the cursor.
pub(super) fn after(cursor: &Cursor, key: SortKey, ascending: bool) -> String {
    let (column, beyond) = (sort_column(key), if ascending { ">" } else { "<" });
    let by_id = format!("trace_id {beyond} {}", id(cursor.trace_id));
    let value = match &cursor.value {
        None => return format!("{column} IS NULL AND {by_id}"),
        Some(SortValue::Integer(value)) => value.to_string(),
        Some(SortValue::Real(value)) => format!("{value:e}"),
        Some(SortValue::Text(value)) => text(value.as_str()),
    };
    format!("({column} {beyond} {value} OR {column} = {value} AND {by_id} OR {column} IS NULL)")
}
