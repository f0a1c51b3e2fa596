//! Reads over many runs.

use foldhash::HashSet;
use hopscope_model::filter::{SortKey, Test};
use hopscope_model::stats::{Dimension, MapEdge, StatsRow};
use hopscope_model::{Filter, RunSummary, StatsQuery, Text};
use rusqlite::Connection;

use super::connection::{blob, each_row};
use super::select::{Selection, count};
use super::{Project, user_sql};
use crate::codec::{decode, readable};
use crate::paging::{Cursor, page, signed};
use crate::rollup::{Answer, Facet, times_of};
use crate::suggest::{RECENT_RUNS, extend_thread, same_classes, suggestions};
use crate::tags::Tag;
use crate::{ListQuery, Queries, Result, RunPage, SqlLimits, SymptomTotals, Table, ThreadSummary};

impl Queries for Project {
    fn list(&self, query: &ListQuery) -> Result<RunPage> {
        // Sorting keeps only this many rows beyond the page, in case some cannot be read.
        const SPARE: usize = 32;
        // So few runs are sorted sooner than they are found in an index of all.
        const FEW: u64 = 2000;
        let (cursor, wanted) = (Cursor::of(query)?, query.limit.saturating_add(1));
        self.readers.read(|db| {
            let times = times_of(&query.filter);
            let times = cursor.as_ref().map_or(times.clone(), |cursor| cursor.narrow(times));
            let mut selection = match Selection::largest(&query.filter, &times, query.sort) {
                Some(largest) if !query.ascending && count(db, &query.filter)? > FEW => largest,
                _ => Selection::starting(db, &query.filter, &times, None)?,
            };
            let order = selection.sort(query.sort, query.ascending, cursor)?;
            let (ending, mut runs) = (format!("{order} LIMIT {}", signed(wanted.saturating_add(SPARE))), Vec::new());
            while_wanted(db, &selection, &ending, |run| {
                runs.push(run);
                runs.len() < wanted
            })?;
            let has_all = query.cursor.is_none() && runs.len() < wanted;
            let total = if has_all { runs.len() as u64 } else { count(db, &query.filter)? };
            page(query, runs, total)
        })
    }

    fn stats(&self, query: &StatsQuery) -> Result<Vec<StatsRow>> {
        Ok(self.gather(Answer::grouped(&query.filter, query.group_by.as_ref(), &query.steps))?.into_rows())
    }

    fn workflow_map(&self, filter: &Filter) -> Result<Vec<MapEdge>> {
        Ok(self.gather(Answer::new(Facet::Edge, filter))?.into_edges())
    }

    fn symptoms(&self, filter: &Filter) -> Result<Vec<SymptomTotals>> {
        let symptoms = self.gather(Answer::new(Facet::Symptom, filter))?.into_symptoms();
        self.readers.read(|db| {
            let mut all = Vec::new();
            for (kind, subject, figures) in symptoms {
                newest_first(db, filter, Some(Tag::symptom(kind, &subject)), |run| {
                    let (runs, spans, subject) = (figures.runs, figures.spans, subject.clone());
                    all.push(SymptomTotals { kind, subject, runs, spans, example: run.trace_id });
                    false
                })?;
            }
            Ok(all)
        })
    }

    fn threads(&self, filter: &Filter, offset: usize, limit: usize) -> Result<Vec<ThreadSummary>> {
        self.readers.read(|db| {
            let (mut seen, mut names, mut threads) = (HashSet::default(), Vec::new(), Vec::new());
            newest_first(db, filter, Some(Tag::threaded()), |run| {
                names.extend(run.thread.filter(|name| seen.insert(name.clone())));
                names.len() < offset.saturating_add(limit)
            })?;
            for name in names.into_iter().skip(offset).take(limit) {
                let (filter, mut thread) = (same_classes(filter).and(Test::Thread(name)), None);
                let mut selection = Selection::starting(db, &filter, &times_of(&filter), None)?;
                let order = selection.sort(SortKey::StartTime, true, None)?;
                each_row(db, &selection.sql("r.summary", &order), selection.params(), |row| {
                    decode(blob(row, 0)?).map(|run| extend_thread(&mut thread, run))
                })?;
                threads.extend(thread);
            }
            Ok(threads)
        })
    }

    fn values(&self, dimension: &Dimension, prefix: &str, limit: usize) -> Result<Vec<Text>> {
        let everything = Filter::default();
        let answer = Answer::grouped(&everything, Some(dimension), &[]);
        let values = match answer.suits_rollups() {
            true => self.gather(answer)?.into_rows().into_iter().filter_map(|row| row.group).collect(),
            false => self.of_recent_runs(|run| Answer::value_of(&run, dimension))?,
        };
        Ok(suggestions(values, prefix, limit))
    }

    fn attribute_keys(&self, limit: usize) -> Result<Vec<Text>> {
        Ok(suggestions(self.of_recent_runs(|run| run.attributes.into_keys())?, "", limit))
    }

    fn sql(&self, query: &str, limits: SqlLimits) -> Result<Table> {
        user_sql::run(&self.readers, query, limits)
    }
}

impl Project {
    fn of_recent_runs<I: IntoIterator<Item = Text>>(&self, values: impl Fn(RunSummary) -> I) -> Result<HashSet<Text>> {
        let (mut all, mut seen) = (HashSet::default(), 0);
        self.readers.read(|db| {
            newest_first(db, &Filter::default(), None, |run| {
                all.extend(values(run));
                seen += 1;
                seen < RECENT_RUNS
            })
        })?;
        Ok(all)
    }
}

fn newest_first(
    db: &Connection,
    filter: &Filter,
    tag: Option<Tag>,
    visit: impl FnMut(RunSummary) -> bool,
) -> Result<()> {
    let mut selection = Selection::starting(db, filter, &times_of(filter), tag)?;
    let order = selection.sort(SortKey::StartTime, false, None)?;
    while_wanted(db, &selection, &order, visit)
}

/// Gives `visit` the readable runs until it answers false.
fn while_wanted(
    db: &Connection,
    selection: &Selection,
    ending: &str,
    mut visit: impl FnMut(RunSummary) -> bool,
) -> Result<()> {
    let mut statement = db.prepare_cached(&selection.sql("r.summary", ending))?;
    let mut rows = statement.query(selection.params())?;
    while let Some(row) = rows.next()? {
        if readable(blob(row, 0).and_then(decode))?.is_some_and(|run| !visit(run)) {
            break;
        }
    }
    Ok(())
}
