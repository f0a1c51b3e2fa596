//! A filter as SQL over `runs r`. Whatever a user wrote is a bound parameter.

use std::ops::RangeInclusive;

use hopscope_model::filter::{Measure, SortKey, Term, Test};
use hopscope_model::{Filter, OVERALL, Text, Timestamp};
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;
use rusqlite::{Connection, Params, params_from_iter};

use super::connection::number;
use super::runs::SPILL;
use super::search::match_expression;
use crate::Result;
use crate::codec::{decode, encode};
use crate::paging::{Cursor, MAX_TOTAL, SortValue, id_range, sort_value};
use crate::rollup::times_of;
use crate::tags::Tag;

/// The planner knows nothing of our tags, so each selection names the index that it starts from.
pub(super) struct Selection {
    from: &'static str,
    /// The run's start, as that index has it.
    start: &'static str,
    conditions: Vec<String>,
    values: Vec<Value>,
}

impl Selection {
    /// The runs that start within `times`, have the tag `also`, and match the filter's other terms.
    pub fn starting(
        db: &Connection,
        filter: &Filter,
        times: &RangeInclusive<Timestamp>,
        also: Option<Tag>,
    ) -> Result<Self> {
        let wanted = || filter.terms.iter().filter(|term| !term.negated).map(|term| &term.test);
        let tags: Vec<_> = wanted().filter_map(Tag::of).chain(also).filter(|tag| tag.is_selective()).collect();
        let has_words = wanted().any(|test| matches!(test, Test::Phrase(phrase) if match_expression(phrase).is_some()));
        let rarest = rarest(db, &tags, times, has_words)?;
        let mut selection = if wanted().any(|test| matches!(test, Test::Ids(_) | Test::IdPrefix(_))) {
            Self::new("runs r INDEXED BY runs_by_id", "r.start")
        } else if wanted().any(|test| *test == Test::Open) {
            Self::new("runs r INDEXED BY runs_unsettled", "r.start")
        } else if let Some(tag) = rarest {
            let mut selection = Self::new("labels l CROSS JOIN runs r ON r.id = l.run", "l.time");
            selection.require("l.tag = ?", [tag.0.into()]);
            selection
        } else if has_words {
            Self::new("runs r NOT INDEXED", "r.start")
        } else if filter.classes().len() == 1 {
            Self::new("runs r INDEXED BY runs_by_class", "r.start")
        } else {
            Self::new("runs r INDEXED BY runs_by_start", "r.start")
        };
        selection.require(format!("{} BETWEEN ? AND ?", selection.start), bounds(times));
        if let Some(tag) = also {
            let (condition, values) = has_tag(tag);
            selection.require(condition, values);
        }
        Ok(selection.matching(filter))
    }

    /// The same runs from an index that has them in order, for a list of the largest of many.
    pub fn largest(filter: &Filter, times: &RangeInclusive<Timestamp>, key: SortKey) -> Option<Self> {
        let from = match key {
            SortKey::Cost => "runs r INDEXED BY runs_by_cost",
            SortKey::Duration => "runs r INDEXED BY runs_by_duration",
            SortKey::Tokens => "runs r INDEXED BY runs_by_tokens",
            _ => return None,
        };
        // Any other test would have to look at runs in no order, which is slower than a scan.
        (filter.tests_only_time_and_class() && filter.classes().len() == 1).then(|| {
            let mut selection = Self::new(from, "r.start");
            selection.require("r.start BETWEEN ? AND ?", bounds(times));
            selection.matching(filter)
        })
    }

    /// The matching runs that start outside these whole quarters of an hour, but made a call within them.
    pub fn spilling(filter: &Filter, times: &RangeInclusive<Timestamp>) -> Self {
        let mut selection = Self::new(
            "(SELECT DISTINCT run FROM labels WHERE tag = ? AND time BETWEEN ? AND ?) l
            CROSS JOIN runs r ON r.id = l.run",
            "r.start",
        );
        selection.values.push(SPILL.0.into());
        selection.values.extend(bounds(times));
        selection.require("r.start NOT BETWEEN ? AND ?", bounds(times));
        selection.matching(filter)
    }

    /// Keeps the runs that may have something at these times.
    pub fn reaching(mut self, times: &RangeInclusive<Timestamp>) -> Self {
        self.require("r.start + r.reach >= ? AND r.start - r.reach <= ?", bounds(times));
        self
    }

    fn new(from: &'static str, start: &'static str) -> Self {
        Self { from, start, conditions: Vec::new(), values: Vec::new() }
    }

    fn matching(mut self, filter: &Filter) -> Self {
        self.require(format!("r.class IN ({})", class_list(filter)), []);
        for term in &filter.terms {
            if let Some((condition, values)) = condition(term) {
                self.require(if term.negated { format!("({condition}) IS NOT 1") } else { condition }, values);
            }
        }
        self
    }

    fn require(&mut self, condition: impl Into<String>, values: impl IntoIterator<Item = Value>) {
        self.conditions.push(condition.into());
        self.values.extend(values);
    }

    /// Keeps the runs that come after the cursor, and gives the clause that puts them in order.
    pub fn sort(&mut self, key: SortKey, ascending: bool, cursor: Option<Cursor>) -> Result<String> {
        let (direction, beyond) = if ascending { ("ASC", ">") } else { ("DESC", "<") };
        let column = match key {
            SortKey::StartTime => self.start.into(),
            SortKey::Duration => "r.duration".into(),
            SortKey::Cost => "r.cost".into(),
            SortKey::Tokens => "r.tokens".into(),
            SortKey::Score => "r.score".into(),
            _ => format!("sort_value(r.summary, x'{:02x}')", encode(&key)?[0]),
        };
        let unknown_last = if key == SortKey::StartTime { "" } else { "NULLS LAST" };
        if let Some(Cursor { value, trace_id, .. }) = cursor {
            let id = Value::Blob(trace_id.to_bytes().into());
            match value.map(sql_value) {
                None => self.require(format!("{column} IS NULL AND r.trace_id {beyond} ?"), [id]),
                Some(value) if key == SortKey::StartTime => {
                    self.require(format!("({column}, r.trace_id) {beyond} (?, ?)"), [value, id]);
                }
                Some(value) => self.require(format!("(({column}, r.trace_id) {beyond} (?, ?)) IS NOT 0"), [value, id]),
            }
        }
        Ok(format!("ORDER BY {column} {direction} {unknown_last}, r.trace_id {direction}"))
    }

    pub fn sql(&self, columns: &str, ending: &str) -> String {
        format!("SELECT {columns} FROM {} WHERE {} {ending}", self.from, self.conditions.join(" AND "))
    }

    pub fn params(&self) -> impl Params {
        params_from_iter(&self.values)
    }
}

/// How many runs match, up to one more than a list reports.
pub(super) fn count(db: &Connection, filter: &Filter) -> Result<u64> {
    let mut terms = filter.terms.iter().filter(|term| condition(term).is_some());
    let only_tag =
        terms.next().filter(|term| !term.negated && terms.next().is_none()).and_then(|term| Tag::of(&term.test));
    let selection = match only_tag.filter(|tag| tag.is_selective()) {
        // The index alone has the answer.
        Some(tag) => {
            let mut selection = Selection::new("labels", "time");
            selection.require(format!("tag = ? AND class IN ({})", class_list(filter)), [tag.0.into()]);
            selection.require("time BETWEEN ? AND ?", bounds(&times_of(filter)));
            selection
        }
        None => Selection::starting(db, filter, &times_of(filter), None)?,
    };
    let sql = format!("SELECT count(*) FROM ({})", selection.sql("1", &format!("LIMIT {}", MAX_TOTAL + 1)));
    Ok(number(db, &sql, selection.params())?.cast_unsigned())
}

fn class_list(filter: &Filter) -> String {
    let classes: Vec<_> = filter.classes().into_iter().map(|class| (class as u8).to_string()).collect();
    // An empty list would be folded away, leaving the planner no use for the named index.
    if classes.is_empty() { "-1".into() } else { classes.join(", ") }
}

/// The tag on the fewest runs. A search is a better start than a tag that is on many.
fn rarest(db: &Connection, tags: &[Tag], times: &RangeInclusive<Timestamp>, has_words: bool) -> Result<Option<Tag>> {
    const MANY: i64 = 1000;
    const SQL: &str = "SELECT count(*) FROM (SELECT 1 FROM labels WHERE tag = ? AND time BETWEEN ? AND ? LIMIT ?)";
    if tags.len() == 1 && !has_words {
        return Ok(tags.first().copied());
    }
    let counts = tags.iter().map(|tag| Ok((number(db, SQL, (tag.0, times.start().0, times.end().0, MANY))?, *tag)));
    let rarest = counts.collect::<Result<Vec<_>>>()?.into_iter().min();
    Ok(rarest.filter(|(count, _)| *count < MANY || !has_words).map(|(_, tag)| tag))
}

fn bounds(times: &RangeInclusive<Timestamp>) -> [Value; 2] {
    [times.start().0.into(), times.end().0.into()]
}

fn has_tag(tag: Tag) -> (String, Vec<Value>) {
    ("instr(r.tags, ?) > 0".into(), vec![Value::Blob(tag.0.to_le_bytes().into())])
}

/// What must hold for the term's test to pass. Class and time are dealt with for the whole filter.
fn condition(term: &Term) -> Option<(String, Vec<Value>)> {
    let (condition, values) = match &term.test {
        Test::Open => ("NOT r.settled", vec![]),
        Test::IdPrefix(prefix) => {
            let [first, last] = id_range(prefix).unwrap_or_default();
            ("r.trace_id BETWEEN ? AND ?", vec![Value::Blob(first.into()), Value::Blob(last.into())])
        }
        Test::Ids(ids) => {
            ("r.trace_id IN (SELECT unhex(value) FROM json_each(?))", vec![serde_json::json!(ids).to_string().into()])
        }
        Test::Phrase(phrase) if !term.negated => (
            "r.id IN (SELECT rowid FROM search.words WHERE words MATCH ?
                UNION ALL SELECT id FROM runs INDEXED BY runs_unindexed WHERE indexed IS NOT received)",
            vec![match_expression(phrase)?.into()],
        ),
        Test::Measure { measure, comparison, value } => {
            let (column, name) = match measure {
                Measure::CostUsd => ("r.cost / 1e9", None),
                Measure::DurationMs => ("r.duration / 1e6", None),
                Measure::Tokens => ("r.tokens", None),
                Measure::Spans => ("r.spans", None),
                Measure::Errors => ("r.errors", None),
                Measure::Hops => ("r.hops", None),
                Measure::Score(name) if *name == OVERALL => ("r.score", None),
                Measure::Score(name) => ("score_named(r.scores, ?)", Some(name.to_string().into())),
            };
            return Some((
                format!("{column} {} ?", comparison.symbol()),
                name.into_iter().chain([(*value).into()]).collect(),
            ));
        }
        other => return Tag::of(other).map(has_tag),
    };
    Some((condition.into(), values))
}

fn sql_value(value: SortValue) -> Value {
    match value {
        SortValue::Integer(value) => value.into(),
        SortValue::Real(value) => value.into(),
        SortValue::Text(value) => value.to_string().into(),
    }
}

/// Functions that look inside a run's encoded columns. What they cannot read is null.
pub(super) fn add_functions(db: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("score_named", 2, flags, |call| {
        let scores = call.get_raw(0).as_blob().ok().and_then(|bytes| decode::<Vec<(Text, f64)>>(bytes).ok());
        let wanted = call.get_raw(1).as_str().unwrap_or_default();
        Ok(scores.into_iter().flatten().find(|(name, _)| *name == wanted).map(|(_, mean)| mean))
    })?;
    db.create_scalar_function("sort_value", 2, flags, |call| {
        let [summary, key] = [0, 1].map(|at| call.get_raw(at).as_blob().unwrap_or_default());
        let arguments = decode(summary).ok().zip(decode(key).ok());
        Ok(arguments.and_then(|(summary, key)| sort_value(&summary, key)).map(sql_value))
    })?;
    Ok(())
}
