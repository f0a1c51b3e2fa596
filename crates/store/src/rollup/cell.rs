//! The sums behind one row of statistics.

use hopscope_model::stats::Figures;
use hopscope_model::{Money, Nanos, Spend, Usage};
use serde::{Deserialize, Serialize};

use super::sketch::Sketch;

/// Scores are summed in billionths, since floats do not subtract exactly.
const SCORE_SCALE: f64 = 1e9;

/// Wide enough that no sender's numbers overflow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sum {
    total: i128,
    /// How many values were known.
    known: i64,
}

impl Sum {
    fn add(&mut self, value: Option<impl Into<i128>>, sign: i64) {
        if let Some(value) = value {
            self.merge(Self { total: value.into() * i128::from(sign), known: sign });
        }
    }

    fn merge(&mut self, other: Self) {
        self.total = self.total.wrapping_add(other.total);
        self.known = self.known.wrapping_add(other.known);
    }

    fn unsigned(self) -> Option<u64> {
        (self.known > 0).then(|| self.total.clamp(0, u64::MAX.into()) as u64)
    }

    fn mean(self) -> Option<f64> {
        (self.known > 0).then(|| self.total as f64 / self.known as f64)
    }
}

/// A [`Spend`] and its total of tokens, which may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spent {
    calls: i64,
    unpriced: i64,
    /// Input, output, cache read, cache write, reasoning, total, and cost.
    sums: [Sum; 7],
}

impl Spent {
    pub fn add(&mut self, spend: &Spend, total_tokens: Option<u64>, sign: i64) {
        let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens } =
            spend.usage;
        let tokens =
            [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, total_tokens];
        self.calls += sign * spend.llm_calls.cast_signed();
        self.unpriced += sign * spend.unpriced_calls.cast_signed();
        self.sums.iter_mut().zip(tokens).for_each(|(sum, count)| sum.add(count, sign));
        self.sums[6].add(spend.cost_usd.map(|cost| cost.0), sign);
    }

    /// What this holds beyond `parts`, if anything.
    pub fn beyond(mut self, parts: &Self, sign: i64) -> Option<Self> {
        self.calls -= parts.calls;
        self.unpriced -= parts.unpriced;
        for (sum, parts) in self.sums.iter_mut().zip(parts.sums) {
            let total = sum.total - parts.total;
            let says_more = sum.known != 0 && (total != 0 || parts.known == 0);
            *sum = if says_more { Sum { total, known: sign } } else { Sum::default() };
        }
        (self != Self::default()).then_some(self)
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.unpriced += other.unpriced;
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, other)| sum.merge(other));
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub runs: i64,
    pub spans: i64,
    pub count: i64,
    pub errors: i64,
    pub runs_with_findings: i64,
    pub spent: Spent,
    score: Sum,
    duration: Sum,
    pub durations: Sketch,
}

/// A cell's numbers, which a database can add up column by column.
#[derive(Default)]
pub(crate) struct Columns {
    pub counts: [i64; Self::COUNTS],
    pub totals: [i128; Self::TOTALS],
}

impl Columns {
    pub const TOTALS: usize = 9;
    /// The first say how many values each total has.
    pub const COUNTS: usize = Self::TOTALS + 7;
}

impl Cell {
    /// Exchanges everything but the sketch.
    pub fn swap(&mut self, columns: &mut Columns) {
        let Self { runs, spans, count, errors, runs_with_findings, spent, score, duration, durations: _ } = self;
        let (known, others) = columns.counts.split_at_mut(Columns::TOTALS);
        let sums = spent.sums.iter_mut().chain([score, duration]);
        for (sum, (total, known)) in sums.zip(columns.totals.iter_mut().zip(known)) {
            std::mem::swap(&mut sum.total, total);
            std::mem::swap(&mut sum.known, known);
        }
        let counts = [runs, spans, count, errors, runs_with_findings, &mut spent.calls, &mut spent.unpriced];
        counts.into_iter().zip(others).for_each(|(own, other)| std::mem::swap(own, other));
    }

    pub fn add_duration(&mut self, duration: Option<Nanos>, sign: i64) {
        self.add_to_mean_duration(duration, sign);
        if let Some(duration) = duration {
            self.durations.add(duration.0.max(0).cast_unsigned(), sign);
        }
    }

    /// For where nobody asks for percentiles.
    pub fn add_to_mean_duration(&mut self, duration: Option<Nanos>, sign: i64) {
        self.duration.add(duration.map(|duration| duration.0), sign);
    }

    pub fn add_score(&mut self, score: Option<f64>, sign: i64) {
        let score = score.filter(|score| score.is_finite());
        self.score.add(score.map(|score| (score.clamp(-1e18, 1e18) * SCORE_SCALE).round() as i128), sign);
    }

    pub fn merge(&mut self, other: &Self) {
        self.runs += other.runs;
        self.spans += other.spans;
        self.count += other.count;
        self.errors += other.errors;
        self.runs_with_findings += other.runs_with_findings;
        self.spent.merge(&other.spent);
        self.score.merge(other.score);
        self.duration.merge(other.duration);
        self.durations.merge(&other.durations);
    }

    /// Readies the cell for storing or reading. False if nothing is in it.
    pub fn compact(&mut self) -> bool {
        self.durations.compact();
        [self.runs, self.spans, self.count, self.errors, self.runs_with_findings] != [0; 5]
            || self.spent != Spent::default()
            || [self.score, self.duration] != [Sum::default(); 2]
            || !self.durations.is_empty()
    }

    /// The cell must be compact.
    pub fn figures(&self) -> Figures {
        let whole = |count: i64| count.max(0).cast_unsigned();
        let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, total_tokens, _] =
            self.spent.sums.map(Sum::unsigned);
        let cost = self.spent.sums[6];
        let [p50_ms, p95_ms, p99_ms] =
            self.durations.percentiles([50, 95, 99]).map(|nanos| Some(Nanos(nanos?.cast_signed())));
        Figures {
            runs: whole(self.runs),
            spans: whole(self.spans),
            count: whole(self.count),
            errors: whole(self.errors),
            error_rate: (self.count > 0).then(|| self.errors as f64 / self.count as f64),
            runs_with_findings: whole(self.runs_with_findings),
            spend: Spend {
                llm_calls: whole(self.spent.calls),
                usage: Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens },
                cost_usd: (cost.known > 0).then(|| Money(cost.total.clamp(i64::MIN.into(), i64::MAX.into()) as i64)),
                unpriced_calls: whole(self.spent.unpriced),
            },
            total_tokens,
            cache_hit_rate: cache_read_tokens
                .zip(input_tokens.filter(|input| *input > 0))
                .map(|(read, input)| read as f64 / input as f64),
            mean_ms: self.duration.mean().map(|nanos| Nanos(nanos.round() as i64)),
            p50_ms,
            p95_ms,
            p99_ms,
            mean_score: self.score.mean().map(|score| score / SCORE_SCALE),
        }
    }
}
