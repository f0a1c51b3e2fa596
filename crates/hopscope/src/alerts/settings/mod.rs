//! The `[alerts]` table of `hopscope.toml`.

mod budget;
mod checked;
mod names;
mod rule;
mod sink;
mod threshold;

use hopscope_analysis::anomaly::{REMEMBERED_RUNS, Sensitivity};
use hopscope_model::{Nanos, Period};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer};

use checked::{checked_table, checked_value};

pub use budget::{Budget, BudgetPeriod};
pub use rule::{Rule, RuleText, Trigger};
pub use sink::{Sink, SinkKind};
pub use threshold::Threshold;

pub struct Settings {
    /// Where days and months begin.
    pub time_zone: TimeZone,
    /// How long alerts are kept.
    pub keep: Nanos,
    pub sinks: Vec<Sink>,
    pub rules: Vec<Rule>,
    pub budgets: Vec<Budget>,
    /// `None` turns anomalies off.
    pub anomalies: Option<Sensitivity>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            time_zone: TimeZone::UTC,
            keep: Nanos::seconds(90 * 24 * 3600),
            sinks: Vec::new(),
            rules: Vec::new(),
            budgets: Vec::new(),
            anomalies: Some(Sensitivity::default()),
        }
    }
}

pub fn demo_settings() -> Settings {
    let budgets = vec![Budget::for_project(BudgetPeriod::Day, 15.0), Budget::for_project(BudgetPeriod::Month, 300.0)];
    Settings { budgets, ..Settings::default() }
}

impl Settings {
    /// The sinks that a rule or budget names, or all if it has no list.
    pub fn sinks_for(&self, named: &Option<Vec<String>>) -> Vec<String> {
        named.clone().unwrap_or_else(|| self.sinks.iter().map(|sink| sink.name.clone()).collect())
    }

    /// The sinks that get every finding: those that no rule picks findings for.
    pub fn catch_all_sinks(&self) -> impl Iterator<Item = &String> {
        let pickers = || self.rules.iter().filter(|rule| matches!(rule.trigger, Trigger::Findings(_)));
        let is_picked_for =
            move |name| pickers().flat_map(|rule| rule.text.sinks.iter().flatten()).any(|sink| sink == name);
        self.sinks.iter().filter(move |sink| sink.findings && !is_picked_for(&sink.name)).map(|sink| &sink.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct SettingsText {
    time_zone: Option<Zone>,
    keep: Option<Length>,
    sinks: Vec<Sink>,
    rules: Vec<Rule>,
    budgets: Vec<Budget>,
    anomalies: AnomaliesText,
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |text: SettingsText| {
            let SettingsText { sinks, rules, budgets, anomalies, .. } = text;
            let (defaults, usual) = (Self::default(), Sensitivity::default());
            let sensitivity = Sensitivity {
                z: anomalies.z.map_or(usual.z, |z| z.0),
                min_runs: anomalies.min_runs.map_or(usual.min_runs, |runs| runs.0),
            };
            Ok(Self {
                time_zone: text.time_zone.map_or(defaults.time_zone, |zone| zone.0),
                keep: text.keep.map_or(defaults.keep, |keep| keep.0),
                anomalies: anomalies.enabled.unwrap_or(true).then_some(sensitivity),
                sinks,
                rules,
                budgets,
            })
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct AnomaliesText {
    enabled: Option<bool>,
    z: Option<Positive>,
    min_runs: Option<History>,
}

checked_value!(Zone(TimeZone), |name: String| {
    TimeZone::get(&name).map_err(|_| format!("{name:?} is not a time zone such as UTC or Europe/Berlin"))
});
checked_value!(Length(Nanos), |length: Period| at_least_a_second(length.0));
checked_value!(Positive(f64), |number: f64| {
    (number > 0.0 && number.is_finite()).then_some(number).ok_or_else(|| format!("{number} must be above 0"))
});
checked_value!(History(usize), |runs: usize| {
    let allowed = 5..=REMEMBERED_RUNS;
    allowed
        .contains(&runs)
        .then_some(runs)
        .ok_or_else(|| format!("min_runs is {runs}, and must be 5 to {REMEMBERED_RUNS}"))
});

fn at_least_a_second(length: Nanos) -> Result<Nanos, String> {
    (length >= Nanos::seconds(1)).then_some(length).ok_or_else(|| format!("{length} is less than a second"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SINK: &str = "[[sinks]]\nname = 'ops'\nkind = 'slack'\nurl = 'https://chat.example/hunter2'\n";

    #[test]
    fn mistakes_are_refused_with_their_line_and_without_secrets() {
        // Each follows the four lines of SINK.
        let cases = [
            ("colour = 1", 5, "unknown field `colour`"),
            ("[[sinks]]\nname = 'b'\nurl = 'ftp://hunter2'", 7, "http:// or https://"),
            ("[[sinks]]\nname = 'b'\nurl = 'http://a'\nsecret = 'whsec_hunter2'", 8, "24 to 64"),
            ("[[sinks]]\nname = 'b'\nurl_env = 'HOPSCOPE_TEST_UNSET'", 7, "HOPSCOPE_TEST_UNSET is not set"),
            ("[[sinks]]\nname = 'b'\nurl = 'http://a/hunter2'", 5, "needs secret"),
            ("[[rules]]\nname = 'r'\nfilter = 'agnet:x'", 7, "agnet"),
            ("[[rules]]\nname = 'r'\nfilter = 'since:1h'", 7, "window"),
            ("[[rules]]\nname = 'r'\nwhen = 'p95 > fast'", 7, "length of time"),
            ("[[rules]]\nname = 'r'\nwhen = 'error_rate > 5'", 7, "5%"),
            ("[[rules]]\nname = 'r'\nfilter = 'cost>1'\n[[rules]]\nname = 's'\nwhen = 'no_data'", 8, "needs a window"),
            ("[[budgets]]\nperiod = 'day'\nusd = -1", 7, "above 0"),
            ("[[budgets]]\nperiod = 'day'\nusd = 1\nwarn_at = 80", 8, "warn_at"),
            ("[[budgets]]\nperiod = 'day'\nusd = 1\nuser = 'a'\nagent = 'b'", 5, "only one of"),
            ("[anomalies]\nz = nan", 6, "above 0"),
        ];
        for (mistake, line, words) in cases {
            let text = format!("{SINK}{mistake}");
            let error = toml::from_str::<Settings>(&text).err().expect(mistake);
            assert!(error.message().contains(words) && !error.message().contains("hunter2"), "{}", error.message());
            assert_eq!(text[..error.span().unwrap().start].matches('\n').count() + 1, line, "{mistake}");
        }
    }

    #[test]
    fn a_time_zone_must_exist() {
        let error = toml::from_str::<Settings>("time_zone = 'Mars/Olympus'").err().unwrap();
        assert!(error.message().contains("not a time zone"));
    }
}
