//! Gathers the answer to one query, from rollups and from runs.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use hopscope_model::filter::Test;
use hopscope_model::stats::{Dimension, Figures, MapEdge, StatsRow};
use hopscope_model::{Filter, RunClass, RunSummary, SymptomKind, Text, Timestamp};

use super::{Cell, Cohort, Facet, Group, Share, Sink, times_of};
use crate::{Result, StoreError};

/// Bounds the memory of one query.
const MAX_ROWS: usize = 200_000;

pub(crate) struct Answer<'a> {
    pub facet: Facet,
    pub filter: &'a Filter,
    pub dimension: Option<&'a Dimension>,
    classes: Vec<RunClass>,
    /// The times that count.
    pub times: RangeInclusive<Timestamp>,
    pub steps: &'a [Timestamp],
    cells: HashMap<(Option<Timestamp>, Group), Cell>,
}

/// How a stretch of time lies among a query's range and steps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    Outside,
    Within(Option<Timestamp>),
    Across,
}

impl<'a> Answer<'a> {
    pub fn new(facet: Facet, filter: &'a Filter) -> Self {
        let times = times_of(filter);
        Self { facet, filter, dimension: None, classes: filter.classes(), times, steps: &[], cells: HashMap::default() }
    }

    pub fn grouped(filter: &'a Filter, dimension: Option<&'a Dimension>, steps: &'a [Timestamp]) -> Self {
        let facet = match dimension {
            Some(Dimension::Agent) => Facet::Agent,
            Some(Dimension::Model) => Facet::Model,
            Some(Dimension::Tool) => Facet::Tool,
            Some(Dimension::Finding) => Facet::Finding,
            _ => Facet::Run,
        };
        let mut answer = Self { dimension, steps, ..Self::new(facet, filter) };
        if let Some(first) = steps.first() {
            answer.times = *first.max(answer.times.start())..=*answer.times.end();
        }
        answer
    }

    /// Whether rollups can tell which runs count, and in which group.
    pub fn suits_rollups(&self) -> bool {
        let known = |test: &Test| {
            matches!(test, Test::Class(_) | Test::Since(_) | Test::Until(_) | Test::Workflow(_) | Test::Status(_))
        };
        self.filter.terms.iter().all(|term| known(&term.test))
            && !matches!(self.dimension, Some(Dimension::User | Dimension::Thread | Dimension::Attribute(_)))
    }

    pub fn wants(&self, cohort: &Cohort) -> bool {
        self.classes.iter().any(|class| cohort.is(*class))
            && self.filter.terms.iter().all(|term| match &term.test {
                Test::Workflow(name) => (cohort.workflow == *name) != term.negated,
                Test::Status(status) => (cohort.status == *status) != term.negated,
                _ => true,
            })
    }

    pub fn fit(&self, first: Timestamp, last: Timestamp) -> Fit {
        let step = |time| self.steps[..self.steps.partition_point(|start| *start <= time)].last().copied();
        if last < *self.times.start() || first > *self.times.end() {
            Fit::Outside
        } else if self.times.contains(&first) && self.times.contains(&last) && step(first) == step(last) {
            Fit::Within(step(first))
        } else {
            Fit::Across
        }
    }

    pub fn add_rollup(&mut self, step: Option<Timestamp>, cohort: &Cohort, group: Group, cell: &Cell) -> Result<()> {
        let group = match self.dimension {
            Some(Dimension::Workflow) => Group::Named(Some(cohort.workflow.clone())),
            Some(Dimension::Status) => Group::Named(Some(cohort.status.as_str().into())),
            _ => group,
        };
        self.add_cell(step, group, cell)
    }

    pub fn add_cell(&mut self, step: Option<Timestamp>, group: Group, cell: &Cell) -> Result<()> {
        self.cells.entry((step, group)).or_default().merge(cell);
        self.check_size()
    }

    /// Whether a run that lies between these times can be counted from its summary alone.
    pub fn suits_summary(&self, first: Timestamp, last: Timestamp) -> bool {
        matches!(self.facet, Facet::Run | Facet::Finding) && matches!(self.fit(first, last), Fit::Within(_))
    }

    /// Counts what falls at the times that are `wanted`.
    pub fn add_run(&mut self, share: &Share<'_>, wanted: impl Fn(Timestamp) -> bool) -> Result<()> {
        let by_run = self.dimension.filter(|_| self.facet == Facet::Run);
        let group = by_run.map(|dimension| Group::Named(Self::value_of(share.summary, dimension)));
        share.count(self.facet, &mut RunSink { answer: self, group, wanted });
        self.check_size()
    }

    /// A run's value in a dimension where it has at most one.
    pub fn value_of(summary: &RunSummary, dimension: &Dimension) -> Option<Text> {
        match dimension {
            Dimension::Workflow => Some(summary.workflow.clone()),
            Dimension::Status => Some(summary.status.as_str().into()),
            Dimension::User => summary.user.clone(),
            Dimension::Thread => summary.thread.clone(),
            Dimension::Attribute(key) => summary.attributes.get(key).cloned(),
            Dimension::Agent | Dimension::Model | Dimension::Tool | Dimension::Finding => None,
        }
    }

    fn check_size(&self) -> Result<()> {
        // Two steps are a period and the one before it, which share their rows in the end.
        if self.cells.len() > MAX_ROWS * if self.steps.len() == 2 { 2 } else { 1 } {
            return Err(StoreError::Invalid(format!("the answer has more than {MAX_ROWS} rows; narrow the filter")));
        }
        Ok(())
    }

    fn figures(self) -> impl Iterator<Item = ((Option<Timestamp>, Group), Figures)> {
        let filled = self.cells.into_iter().filter_map(|(key, mut cell)| cell.compact().then(|| (key, cell.figures())));
        let mut rows: Vec<_> = filled.collect();
        rows.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        rows.into_iter()
    }

    /// In order of step, then group.
    pub fn into_rows(self) -> Vec<StatsRow> {
        let row = |((step, group), figures)| match group {
            Group::Named(group) => Some(StatsRow { group, step, figures }),
            _ => None,
        };
        self.figures().filter_map(row).collect()
    }

    pub fn into_edges(self) -> Vec<MapEdge> {
        let edge = |((_, group), figures): (_, Figures)| match group {
            Group::Edge(from, to, kind) => Some(MapEdge {
                from,
                to,
                kind,
                count: figures.count,
                failures: figures.errors,
                failure_rate: figures.error_rate.unwrap_or_default(),
                mean_gap_ms: figures.mean_ms,
                cost_usd: figures.spend.cost_usd,
            }),
            _ => None,
        };
        self.figures().filter_map(edge).collect()
    }

    pub fn into_symptoms(self) -> impl Iterator<Item = (SymptomKind, Text, Figures)> {
        self.figures().filter_map(|((_, group), figures)| match group {
            Group::Symptom(kind, subject) => Some((kind, subject, figures)),
            _ => None,
        })
    }
}

struct RunSink<'s, 'a, F> {
    answer: &'s mut Answer<'a>,
    /// Stands in for the share's own groups.
    group: Option<Group>,
    wanted: F,
}

impl<F: Fn(Timestamp) -> bool> Sink for RunSink<'_, '_, F> {
    fn cell(&mut self, group: Group, time: Timestamp) -> Option<&mut Cell> {
        let Fit::Within(step) = self.answer.fit(time, time) else { return None };
        let key = (step, self.group.clone().unwrap_or(group));
        (self.wanted)(time).then(|| self.answer.cells.entry(key).or_default())
    }
}
