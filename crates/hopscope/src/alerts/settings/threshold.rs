//! A rule's `when` and `window`: a limit on the figures of many runs.

use hopscope_model::stats::Figures;
use hopscope_model::{Money, Nanos};

use super::at_least_a_second;

/// With fewer runs, one failure is an error rate of 25% or more.
const MIN_RUNS: u64 = 5;

#[derive(Clone)]
pub struct Threshold {
    limit: Limit,
    pub window: Nanos,
    window_as_written: String,
    min_runs: u64,
}

#[derive(Clone, Copy)]
struct Limit {
    quantity: Quantity,
    above: bool,
    value: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    ErrorRate,
    P95,
    Cost,
    MeanScore,
    Runs,
}

impl Threshold {
    pub fn new(when: &str, window: &str, min_runs: Option<u64>) -> Result<Self, String> {
        Ok(Self {
            limit: parse_limit(when)?,
            window: at_least_a_second(window.parse::<Nanos>().map_err(|error| error.to_string())?)?,
            window_as_written: window.into(),
            min_runs: min_runs.unwrap_or(MIN_RUNS),
        })
    }

    /// Checks a `when` alone.
    pub fn check(when: &str) -> Result<(), String> {
        parse_limit(when).map(drop)
    }

    pub fn needs_finished_runs(&self) -> bool {
        self.limit.quantity.is_per_run()
    }

    /// What is wrong with a window's figures, if anything.
    pub fn breach(&self, figures: &Figures) -> Option<String> {
        let Limit { quantity, above, value: limit } = self.limit;
        if quantity.is_per_run() && figures.runs < self.min_runs {
            return None;
        }
        let (name, value) = match quantity {
            Quantity::ErrorRate => ("The error rate", figures.error_rate?),
            Quantity::P95 => ("The p95 duration", figures.p95_ms?.as_millis_f64()),
            Quantity::Cost => ("The cost", figures.spend.cost_usd.unwrap_or_default().as_usd()),
            Quantity::MeanScore => ("The mean score", figures.mean_score?),
            Quantity::Runs => ("The number of runs", figures.runs as f64),
        };
        let (is_breached, side) = if above { (value > limit, "above") } else { (value < limit, "below") };
        is_breached.then(|| match quantity {
            Quantity::Runs if figures.runs == 0 => format!("No run has started for {}.", self.window_as_written),
            _ => format!(
                "{name} over {} is {}, {side} {}.",
                self.window_as_written,
                quantity.show(value),
                quantity.show(limit)
            ),
        })
    }

    /// Whether silence is enough to breach it.
    pub fn is_about_absence(&self) -> bool {
        !self.limit.above && !self.limit.quantity.is_per_run()
    }
}

impl Quantity {
    /// It needs finished runs, and enough of them.
    fn is_per_run(self) -> bool {
        matches!(self, Self::ErrorRate | Self::P95 | Self::MeanScore)
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::ErrorRate => format!("{:.1}%", 100.0 * value),
            Self::P95 => Nanos::from_millis_f64(value).to_string(),
            Self::Cost => Money::from_usd(value).to_string(),
            Self::MeanScore => format!("{value:.2}"),
            Self::Runs => value.to_string(),
        }
    }
}

fn parse_limit(text: &str) -> Result<Limit, String> {
    if text.trim() == "no_data" {
        return Ok(Limit { quantity: Quantity::Runs, above: false, value: 1.0 });
    }
    let unknown =
        || format!("{text:?} must be no_data, or error_rate, p95, cost, mean_score or runs with > or < and a value");
    let (name, value) = text.split_once(['<', '>']).ok_or_else(unknown)?;
    let number = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(unknown);
    let (quantity, value) = match (name.trim(), value.trim()) {
        ("error_rate", rate) => {
            let share = rate.strip_suffix('%').map_or_else(|| number(rate), |percent| Ok(number(percent)? / 100.0))?;
            if !(0.0..=1.0).contains(&share) {
                return Err(format!("an error rate is written as 5% or 0.05, not {rate}"));
            }
            (Quantity::ErrorRate, share)
        }
        ("p95", length) => (Quantity::P95, length.parse::<Nanos>().map_err(|error| error.to_string())?.as_millis_f64()),
        ("cost", usd) => (Quantity::Cost, number(usd.trim_start_matches('$'))?),
        ("mean_score", score) => (Quantity::MeanScore, number(score)?),
        ("runs", count) => (Quantity::Runs, number(count)?),
        _ => return Err(unknown()),
    };
    Ok(Limit { quantity, above: text.contains('>'), value })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_quantity_is_compared_in_its_own_unit() {
        let breach = |when: &str, runs: u64| {
            let mut figures = Figures { runs, error_rate: Some(0.2), mean_score: Some(2.5), ..Figures::default() };
            (figures.p95_ms, figures.spend.cost_usd) = (Some(Nanos::seconds(12)), Some(Money::from_usd(6.0)));
            Threshold::new(when, "1m", None).unwrap().breach(&figures)
        };
        assert_eq!(breach("error_rate > 5%", 10).unwrap(), "The error rate over 1m is 20.0%, above 5.0%.");
        for breached in ["p95>10s", "cost > $5", "mean_score < 3", "runs < 11"] {
            assert!(breach(breached, 10).is_some(), "{breached}");
        }
        for kept in ["error_rate > 0.2", "p95 > 1m", "cost > 6", "mean_score < 2.5", "no_data"] {
            assert!(breach(kept, 10).is_none(), "{kept}");
        }
        assert!(breach("error_rate > 5%", 4).is_none());
        assert!(breach("no_data", 0).is_some());
    }
}
