//! Whether a run is much slower, dearer or worse than its workflow's latest runs.
//!
//! Latency and cost are compared as logarithms, since they vary by factors. The centre is the median,
//! and the spread comes from the bad side alone, so cheap and quick runs do not blunt the test.

use std::collections::VecDeque;

use hopscope_model::{
    AgentTotals, Finding, FindingKind, Money, Nanos, OVERALL, Run, RunStatus, RunSummary, SpanId, SpanView, Text,
    Timestamp, stable_hash,
};
use serde::{Deserialize, Serialize};

pub const REMEMBERED_RUNS: usize = 300;
/// How many standard deviations a normal distribution's 90th percentile lies above its median.
const Z_OF_P90: f64 = 1.2816;
/// Stands in for the spread of runs that are all alike: 15% of a latency or cost, 10% of a score.
const LEAST_LOG_SPREAD: f64 = 0.15;
const LEAST_SCORE_SPREAD: f64 = 0.1;
/// A smaller delay is scheduling noise, whatever its ratio.
const LEAST_DELAY_MS: f64 = 100.0;
/// Nothing but outliers for this long is a lasting change, and is learned afresh.
const NEW_NORMAL_AFTER: Nanos = Nanos::seconds(24 * 3600);
const MAX_AGENTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Latency,
    Cost,
    /// The score `overall`.
    Quality,
}

#[derive(Clone, Copy, Debug)]
pub struct Sensitivity {
    /// The z-score from which a run is an anomaly.
    pub z: f64,
    /// How many runs a baseline needs before it says anything.
    pub min_runs: usize,
}

impl Default for Sensitivity {
    fn default() -> Self {
        Self { z: 3.5, min_runs: 20 }
    }
}

/// An agent's part in a run's latency and cost.
#[derive(Clone, Debug)]
pub struct Share {
    agent: Text,
    critical: Nanos,
    cost: Option<Money>,
}

impl Share {
    pub fn all(run: &Run) -> Vec<Self> {
        let share = |it: &AgentTotals| Self { agent: it.name.clone(), critical: it.critical_ms, cost: it.own.cost_usd };
        run.agents.iter().map(share).collect()
    }
}

/// What is usual for one workflow. It holds no id and no name, so erasing a run leaves nothing here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline([Series; 3]);

impl Baseline {
    /// Whether the run is an outlier by no metric.
    pub fn finds_usual(&self, run: &RunSummary, sensitivity: Sensitivity) -> bool {
        let z = |metric: Metric| self.0[metric as usize].outlier(metric, metric.value(run)?, sensitivity);
        Metric::ALL.into_iter().all(|metric| z(metric).is_none())
    }

    /// The finding, if the run is an outlier.
    pub fn assess(&self, metric: Metric, run: &Run, sensitivity: Sensitivity) -> Option<Finding> {
        let (series, value) = (&self.0[metric as usize], metric.value(&run.summary)?);
        let z = series.outlier(metric, value, sensitivity)?;
        let usual = metric.unscaled(series.centre);
        let culprit = match metric {
            Metric::Quality => worst_scored(run),
            _ => series.culprit(metric, run, value - usual),
        };
        let (agent, span_id) = match culprit {
            Some((agent, span_id)) => (Some(agent), span_id),
            None => (None, run.spans.first()?.span_id),
        };
        let (time, money, times) = (Nanos::from_millis_f64, Money::from_usd, value / usual);
        let what = match metric {
            Metric::Latency => format!("took {}, {times:.1} times the usual {}", time(value), time(usual)),
            Metric::Cost => format!("cost {}, {times:.1} times the usual {}", money(value), money(usual)),
            Metric::Quality => format!("scored {value:.2}, against the usual {usual:.2}"),
        };
        let who = agent.as_ref().map(|agent| format!("; {agent} accounts for most of it")).unwrap_or_default();
        Some(Finding {
            kind: FindingKind::Anomaly,
            key: metric.key().into(),
            agent,
            span_id,
            message: format!("The run {what} (z = {z:.1}){who}."),
            cost_usd: (metric == Metric::Cost).then(|| money(value - usual)),
            time_ms: (metric == Metric::Latency).then(|| time(value - usual)),
            repaired: None,
        })
    }

    /// Learns from a run, unless it failed, is part of a broken trace or is an outlier.
    pub fn learn(&mut self, metric: Metric, summary: &RunSummary, shares: &[Share], sensitivity: Sensitivity) {
        let is_whole = summary.status == RunStatus::Ok && !summary.finding_kinds.contains(&FindingKind::BrokenTrace);
        let series = &mut self.0[metric as usize];
        if let Some(value) = metric.value(summary).filter(|_| is_whole)
            && series.learn(metric, value, summary.start_time, sensitivity)
        {
            series.learn_shares(metric.shares(shares), value);
        }
    }
}

impl Metric {
    pub const ALL: [Self; 3] = [Self::Latency, Self::Cost, Self::Quality];

    /// The key of its finding.
    pub fn key(self) -> &'static str {
        match self {
            Self::Latency => "anomaly:latency",
            Self::Cost => "anomaly:cost",
            Self::Quality => "anomaly:quality",
        }
    }

    /// `None` if it is unknown, or if another finding already explains it.
    fn value(self, summary: &RunSummary) -> Option<f64> {
        let has = |kind| summary.finding_kinds.contains(&kind);
        let value = match self {
            Self::Latency if has(FindingKind::Loop) || has(FindingKind::HopGap) => return None,
            Self::Cost if has(FindingKind::Loop) => return None,
            Self::Latency => summary.duration_ms.as_millis_f64(),
            Self::Cost => summary.cost_usd?.as_usd(),
            Self::Quality => summary.score?,
        };
        (self.scaled(value) as f32).is_finite().then_some(value)
    }

    /// Each agent's part of the value.
    fn shares(self, shares: &[Share]) -> impl Iterator<Item = (&Text, f64)> {
        shares.iter().filter_map(move |share| match self {
            Self::Latency => Some((&share.agent, share.critical.as_millis_f64())),
            Self::Cost => Some((&share.agent, share.cost?.as_usd())),
            Self::Quality => None,
        })
    }

    /// On this scale, more is worse.
    fn scaled(self, value: f64) -> f64 {
        if self == Self::Quality { -value } else { value.ln() }
    }

    fn unscaled(self, scaled: f64) -> f64 {
        if self == Self::Quality { -scaled } else { scaled.exp() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Series {
    /// Scaled, newest first.
    values: VecDeque<f32>,
    learned: u64,
    centre: f64,
    spread: f64,
    /// Each agent's mean part of a run, by the hash of its name.
    shares: Vec<(u64, f64)>,
    /// When the unbroken row of outliers began, and its length.
    streak: Option<(Timestamp, usize)>,
}

impl Series {
    /// The z-score, if it is an outlier's.
    fn outlier(&self, metric: Metric, value: f64, sensitivity: Sensitivity) -> Option<f64> {
        let count = self.values.len();
        if count < sensitivity.min_runs || (metric == Metric::Latency && value - self.centre.exp() < LEAST_DELAY_MS) {
            return None;
        }
        let least = match metric {
            Metric::Quality => LEAST_SCORE_SPREAD * self.centre.abs().max(0.5),
            _ => LEAST_LOG_SPREAD,
        };
        // A few runs may understate the spread.
        let doubt = (1.0 + 5.0 / count as f64).sqrt();
        let z = (metric.scaled(value) - self.centre) / (self.spread.max(least) * doubt);
        (z >= sensitivity.z).then_some(z)
    }

    /// Whether the value was taken in.
    fn learn(&mut self, metric: Metric, value: f64, time: Timestamp, sensitivity: Sensitivity) -> bool {
        if self.outlier(metric, value, sensitivity).is_some() {
            let (since, length) = self.streak.get_or_insert((time, 0));
            *length += 1;
            if *length < sensitivity.min_runs || time - *since < NEW_NORMAL_AFTER {
                return false;
            }
            *self = Self::default();
        }
        self.streak = None;
        self.values.push_front(metric.scaled(value) as f32);
        self.values.truncate(REMEMBERED_RUNS);
        self.learned += 1;
        // One more among hundreds hardly moves a percentile.
        if self.learned < 100 || self.learned.is_multiple_of(10) {
            let mut values = Vec::from(self.values.clone());
            let last = values.len() - 1;
            let mut ranked = |rank: usize| f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1);
            self.centre = ranked(last / 2);
            self.spread = (ranked(last * 9 / 10) - self.centre) / Z_OF_P90;
        }
        true
    }

    fn learn_shares<'a>(&mut self, shares: impl Iterator<Item = (&'a Text, f64)>, total: f64) {
        let weight = 1.0 / self.values.len().min(50) as f64;
        self.shares.iter_mut().for_each(|(_, mean)| *mean *= 1.0 - weight);
        // This makes room once an agent is gone.
        self.shares.retain(|(_, mean)| *mean > total * 1e-5);
        for (agent, share) in shares {
            let agent = stable_hash(agent.as_str());
            match self.shares.iter().position(|(known, _)| *known == agent) {
                Some(index) => self.shares[index].1 += weight * share,
                None if self.shares.len() < MAX_AGENTS => self.shares.push((agent, weight * share)),
                None => {}
            }
        }
    }

    /// The agent that is furthest above its usual part, and its weightiest span. `None` if more of the
    /// excess lies outside every agent.
    fn culprit(&self, metric: Metric, run: &Run, excess: f64) -> Option<(Text, SpanId)> {
        let usual = |agent: &Text| {
            let agent = stable_hash(agent.as_str());
            self.shares.iter().find(|(known, _)| *known == agent).map_or(0.0, |(_, mean)| *mean)
        };
        let shares = Share::all(run);
        let excesses: Vec<_> = metric.shares(&shares).map(|(agent, share)| (agent, share - usual(agent))).collect();
        let outside = excess - excesses.iter().map(|(_, excess)| excess).sum::<f64>();
        let (agent, _) = excesses.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, most)| *most > outside)?;
        let weight = |span: &&SpanView| match metric {
            Metric::Cost => span.call.as_ref().and_then(|call| call.cost_usd).unwrap_or_default().0,
            _ => span.self_ms.0 * i64::from(span.critical),
        };
        let span = run.spans.iter().filter(|span| span.agent.as_ref() == Some(agent)).max_by_key(weight)?;
        Some((agent.clone(), span.span_id))
    }
}

/// The agent whose span has the lowest score. A score on the whole run says nothing of whose fault it is.
fn worst_scored(run: &Run) -> Option<(Text, SpanId)> {
    let scores = run.scores.iter().filter(|score| score.name == OVERALL);
    let (_, worst) = scores.filter_map(|score| score.value.zip(score.span_id)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((run.spans.iter().find(|span| span.span_id == worst)?.agent.clone()?, worst))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taught(metric: Metric, values: impl IntoIterator<Item = f64>) -> Series {
        let mut series = Series::default();
        for (minute, value) in (0..).zip(values) {
            series.learn(metric, value, Timestamp(0) + Nanos::seconds(60 * minute), Sensitivity::default());
        }
        series
    }

    fn flags(series: &Series, metric: Metric, value: f64) -> bool {
        series.outlier(metric, value, Sensitivity::default()).is_some()
    }

    #[test]
    fn it_is_silent_until_there_is_enough_history() {
        assert!(!flags(&taught(Metric::Cost, [1.0; 19]), Metric::Cost, 1000.0));
        assert!(flags(&taught(Metric::Cost, [1.0; 20]), Metric::Cost, 1000.0));
    }

    #[test]
    fn at_zero_variance_only_a_large_change_for_the_worse_counts() {
        let series = taught(Metric::Latency, [1000.0; 50]);
        let flagged = [1.0, 1000.0, 1500.0, 2000.0].map(|millis| flags(&series, Metric::Latency, millis));
        assert_eq!(flagged, [false, false, false, true]);
        assert!(!flags(&taught(Metric::Latency, [2.0; 50]), Metric::Latency, 40.0));

        let series = taught(Metric::Quality, [4.0; 50]);
        assert_eq!(
            [100.0, 4.0, 3.0, 2.0].map(|score| flags(&series, Metric::Quality, score)),
            [false, false, false, true]
        );
        assert!(!flags(&taught(Metric::Quality, [0.0; 50]), Metric::Quality, 0.0));
    }

    #[test]
    fn outliers_do_not_drag_the_baseline_until_they_have_lasted_a_day() {
        let after = |outliers| taught(Metric::Cost, [1.0; 50].into_iter().chain(std::iter::repeat_n(5.0, outliers)));
        assert!(flags(&after(1000), Metric::Cost, 5.0));
        assert!(!flags(&after(1500), Metric::Cost, 5.0));
        assert!(flags(&after(1500), Metric::Cost, 25.0));
    }

    #[test]
    fn a_long_tail_is_not_taken_for_outliers() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut log_normal = || ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0).exp();
        let series = taught(Metric::Cost, (0..1000).map(|_| log_normal()));
        let false_alarms = (0..10_000).filter(|_| flags(&series, Metric::Cost, log_normal())).count();
        assert!(false_alarms <= 25, "{false_alarms}");
        assert!(flags(&series, Metric::Cost, 200.0));
    }
}
