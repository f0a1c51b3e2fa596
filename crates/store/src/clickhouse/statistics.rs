//! Statistics. ClickHouse adds up the shares that lie in the runs' own rows, so that no run can count twice.
//!
//! A run whose calls lie on both sides of an end or a step is fetched and divided here.

use hopscope_model::Timestamp;
use hopscope_model::stats::Dimension;

use super::Project;
use super::record::cells_of;
use super::wire::{Blob, joined, text};
use crate::Result;
use crate::codec::decode;
use crate::rollup::{Answer, Bin, Cell, Columns, Group, MAX_EXACT, Share};

/// A step, the group of the cells, and the runs' value in the dimension.
type Key = (Option<Timestamp>, Blob, Option<String>);
/// Counts, totals, the first durations, and all of them as bins with their counts.
type Sums = (Vec<i64>, Vec<i128>, Vec<u64>, (Vec<u16>, Vec<u64>));

impl Project {
    pub(super) fn gather<'a>(&self, mut answer: Answer<'a>) -> Result<Answer<'a>> {
        let (first, last) = (answer.times.start().0, answer.times.end().0);
        let steps = joined(answer.steps.iter().map(|step| step.0));
        let step = |time: &str| match steps.is_empty() {
            true => "NULL::Nullable(Int64)".into(),
            false => format!("toNullable(roundDown({time}, [{steps}]::Array(Int64)))"),
        };
        let matching =
            format!("{} AND latest >= {first} AND earliest <= {last}", self.matching_at_any_time(answer.filter));
        let mut is_whole = format!("summable AND earliest >= {first} AND latest <= {last}");
        if !steps.is_empty() {
            is_whole += &format!(" AND {} = {}", step("earliest"), step("latest"));
        }
        let value = answer.dimension.and_then(run_value);
        let counts = joined((0..Columns::COUNTS).map(|at| format!("sum(cell.count{at})")));
        let totals = joined((0..Columns::TOTALS).map(|at| format!("sum(toInt128(cell.total{at}))")));
        let whole = format!(
            "SELECT {} AS step, cell.name AS name, {} AS value, [{counts}], [{totals}],
                groupArrayArray({})(cell.durations), sumMap(cell.bins, arrayMap(bin -> 1, cell.bins)), '', ''
            FROM records FINAL ARRAY JOIN {} AS cell WHERE {matching} AND {is_whole} GROUP BY step, name, value",
            step("earliest"),
            value.as_deref().unwrap_or("NULL::Nullable(String)"),
            MAX_EXACT + 1,
            cells_of(answer.facet),
        );
        let divided = self.pick(
            "NULL, '', NULL, [], [], [], ([], []), summary, facts",
            &format!("SELECT start, trace_id FROM records FINAL WHERE {matching} AND NOT ({is_whole})"),
        );
        // As one query, both halves see the same version of each run.
        self.client.each(&format!("{whole} UNION ALL {divided}"), |row: (Key, Sums, Blob, Blob)| {
            let ((step, Blob(group), run_value), sums, Blob(summary), Blob(facts)) = row;
            if summary.is_empty() {
                let group = if value.is_some() { Group::Named(run_value.map(Into::into)) } else { decode(&group)? };
                answer.add_cell(step, group, &cell(sums))
            } else {
                answer.add_run(&Share { summary: &decode(&summary)?, facts: &decode(&facts)?, sign: 1 }, |_| true)
            }
        })?;
        Ok(answer)
    }
}

/// As [`Answer::value_of`], in SQL.
pub(super) fn run_value(dimension: &Dimension) -> Option<String> {
    Some(match dimension {
        Dimension::Workflow => "run_workflow".into(),
        Dimension::Status => "run_status".into(),
        Dimension::User => "run_user_id".into(),
        Dimension::Thread => "run_thread_id".into(),
        Dimension::Attribute(key) => {
            format!("JSONExtract(assumeNotNull(run_attributes), {}, 'Nullable(String)')", text(key.as_str()))
        }
        Dimension::Agent | Dimension::Model | Dimension::Tool | Dimension::Finding => return None,
    })
}

fn cell((counts, totals, durations, (bins, sizes)): Sums) -> Cell {
    let mut cell = Cell::default();
    let (counts, totals) = (counts.try_into().unwrap_or_default(), totals.try_into().unwrap_or_default());
    cell.swap(&mut Columns { counts, totals });
    if durations.len() <= MAX_EXACT {
        durations.into_iter().for_each(|duration| cell.durations.add(duration, 1));
    } else {
        bins.into_iter().zip(sizes).for_each(|(bin, size)| cell.durations.add(Bin(bin).middle(), size.cast_signed()));
    }
    cell
}
