//! Reads over many runs.

use foldhash::HashMap;
use hopscope_model::filter::{SortKey, Test};
use hopscope_model::stats::{Dimension, MapEdge, StatsRow};
use hopscope_model::{Filter, RunSummary, StatsQuery, Text, TraceId};

use super::Project;
use super::record::cells_of;
use super::select::{after, order, starting};
use super::statistics::run_value;
use super::wire::{Blob, joined};
use crate::codec::{decode, readable};
use crate::paging::{Cursor, MAX_TOTAL, page, signed};
use crate::rollup::{Answer, Facet, Group, times_of};
use crate::suggest::{RECENT_RUNS, extend_thread, same_classes, suggestions};
use crate::tags::Tag;
use crate::{ListQuery, Queries, Result, RunPage, SqlLimits, SymptomTotals, Table, ThreadSummary};

impl Queries for Project {
    fn list(&self, query: &ListQuery) -> Result<RunPage> {
        let (matching, wanted) = (self.matching(&query.filter), query.limit.saturating_add(1));
        let rest = Cursor::of(query)?.map_or("true".into(), |cursor| {
            let times = cursor.narrow(times_of(&query.filter));
            format!("{} AND {}", starting(&times), after(&cursor, query.sort, query.ascending))
        });
        let (condition, order) = (format!("{matching} AND {rest}"), order(query.sort, query.ascending));

        let runs = if query.sort == SortKey::StartTime && !query.ascending && query.filter.tests_only_time_and_class() {
            self.newest(&condition, wanted)?
        } else {
            self.summaries(&condition, &order, wanted)?
        };
        let total = match query.cursor.is_none() && runs.len() < wanted {
            true => runs.len() as u64,
            false => self.client.row(&format!(
                "SELECT count() FROM (SELECT 1 FROM records FINAL WHERE {matching} LIMIT {})",
                MAX_TOTAL + 1
            ))?,
        };
        page(query, runs, total)
    }

    fn stats(&self, query: &StatsQuery) -> Result<Vec<StatsRow>> {
        Ok(self.gather(Answer::grouped(&query.filter, query.group_by.as_ref(), &query.steps))?.into_rows())
    }

    fn workflow_map(&self, filter: &Filter) -> Result<Vec<MapEdge>> {
        Ok(self.gather(Answer::new(Facet::Edge, filter))?.into_edges())
    }

    fn symptoms(&self, filter: &Filter) -> Result<Vec<SymptomTotals>> {
        let symptoms = self.gather(Answer::new(Facet::Symptom, filter))?.into_symptoms();
        let newest: Vec<(Blob, TraceId)> = self.client.rows(&format!(
            "SELECT arrayJoin({}.name) AS name, argMax(trace_id, (start, trace_id)) FROM records FINAL WHERE {}
            GROUP BY name",
            cells_of(Facet::Symptom),
            self.matching(filter)
        ))?;
        let newest = newest.into_iter().map(|(group, run)| Ok((decode(&group.0)?, run)));
        let newest = newest.collect::<Result<HashMap<Group, _>>>()?;
        let totals = symptoms.filter_map(|(kind, subject, figures)| {
            let example = *newest.get(&Group::Symptom(kind, subject.clone()))?;
            Some(SymptomTotals { kind, subject, runs: figures.runs, spans: figures.spans, example })
        });
        Ok(totals.collect())
    }

    fn threads(&self, filter: &Filter, offset: usize, limit: usize) -> Result<Vec<ThreadSummary>> {
        let names: Vec<String> = self.client.rows(&format!(
            "SELECT assumeNotNull(run_thread_id) AS name FROM records FINAL WHERE {} AND has(tags, {})
            GROUP BY name ORDER BY max((start, trace_id)) DESC LIMIT {} OFFSET {}",
            self.matching(filter),
            Tag::threaded().0,
            signed(limit),
            signed(offset),
        ))?;
        let tags = joined(names.iter().filter_map(|name| Some(Tag::of(&Test::Thread(name.as_str().into()))?.0)));
        let members = format!("{} AND hasAny(tags, [{tags}]::Array(Int64))", self.matching(&same_classes(filter)));
        let mut threads = HashMap::<Option<Text>, _>::default();
        self.each_summary(&members, &order(SortKey::StartTime, true), usize::MAX, |run| {
            extend_thread(threads.entry(run.thread.clone()).or_default(), run);
        })?;
        Ok(names.into_iter().filter_map(|name| threads.remove(&Some(name.into()))?).collect())
    }

    fn values(&self, dimension: &Dimension, prefix: &str, limit: usize) -> Result<Vec<Text>> {
        let everything = Filter::default();
        let answer = Answer::grouped(&everything, Some(dimension), &[]);
        let distinct =
            |value| format!("SELECT DISTINCT {value} FROM records FINAL WHERE {}", self.matching(&everything));
        let mut values = Vec::new();
        match run_value(dimension) {
            _ if !answer.suits_rollups() => {
                values.extend(self.recent_runs()?.iter().filter_map(|run| Answer::value_of(run, dimension)));
            }
            Some(value) => {
                values.extend(
                    self.client.rows::<Option<String>>(&distinct(value))?.into_iter().flatten().map(Text::from),
                );
            }
            None => {
                for Blob(group) in
                    self.client.rows::<Blob>(&distinct(format!("arrayJoin({}.name)", cells_of(answer.facet))))?
                {
                    if let Group::Named(name) = decode(&group)? {
                        values.extend(name);
                    }
                }
            }
        }
        Ok(suggestions(values, prefix, limit))
    }

    fn attribute_keys(&self, limit: usize) -> Result<Vec<Text>> {
        Ok(suggestions(self.recent_runs()?.into_iter().flat_map(|run| run.attributes.into_keys()), "", limit))
    }

    fn sql(&self, query: &str, limits: SqlLimits) -> Result<Table> {
        self.run_user_sql(query, limits)
    }
}

impl Project {
    fn recent_runs(&self) -> Result<Vec<RunSummary>> {
        self.newest(&self.matching(&Filter::default()), RECENT_RUNS)
    }

    /// For a condition that most runs pass. `FINAL` reads its whole range, so the range is found without it.
    fn newest(&self, condition: &str, limit: usize) -> Result<Vec<RunSummary>> {
        const VERSIONS_PER_RUN: usize = 8;
        let (order, rows) = (order(SortKey::StartTime, false), signed(limit.saturating_mul(VERSIONS_PER_RUN)));
        let (since, has_all): (i64, bool) = self.client.row(&format!(
            "SELECT min(start), count() < {rows}
            FROM (SELECT start FROM records WHERE {condition} ORDER BY start DESC LIMIT {rows})"
        ))?;
        let sql = format!(
            "SELECT summary FROM records FINAL WHERE {condition} AND start >= {since} {order} LIMIT {}",
            signed(limit)
        );
        let mut runs = Vec::new();
        self.client.each(&sql, |Blob(summary): Blob| readable(decode(&summary)).map(|run| runs.extend(run)))?;
        if has_all || runs.len() == limit { Ok(runs) } else { self.summaries(condition, &order, limit) }
    }

    fn summaries(&self, condition: &str, order: &str, limit: usize) -> Result<Vec<RunSummary>> {
        let mut runs = Vec::new();
        self.each_summary(condition, order, limit, |run| runs.push(run))?;
        Ok(runs)
    }

    fn each_summary(
        &self,
        condition: &str,
        order: &str,
        limit: usize,
        mut visit: impl FnMut(RunSummary),
    ) -> Result<()> {
        let limit = if limit == usize::MAX { String::new() } else { format!("{order} LIMIT {}", signed(limit)) };
        let keys = format!("SELECT start, trace_id FROM records FINAL WHERE {condition} {limit}");
        self.client.each(&format!("{} {order}", self.pick("summary", &keys)), |Blob(summary): Blob| {
            readable(decode(&summary)).map(|run| run.into_iter().for_each(&mut visit))
        })
    }
}
