//! The `[eval]` table of `hopscope.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use hopscope_eval::{CheckSettings, ModelSettings, Patience, Plan, Rubric};
use hopscope_model::{Filter, Money, Nanos, Period};
use serde::{Deserialize, Deserializer, de};

use crate::clock;
use crate::sampling::Share;

#[derive(Deserialize)]
#[serde(remote = "Self", deny_unknown_fields, default)]
pub struct Settings {
    /// The model that judges when none is named.
    pub judge: Option<String>,
    pub models: BTreeMap<String, ModelSettings>,
    pub rubrics: BTreeMap<String, Rubric>,
    pub checks: CheckSettings,
    pub online: Vec<OnlineRule>,
    /// What the queue may spend in a day, over all projects.
    pub daily_usd: Money,
    /// The same for a model that has no price.
    pub daily_calls: u64,
    /// How many queued runs are judged at once.
    pub concurrency: NonZeroU8,
    timeout: Period,
    retries: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            judge: None,
            models: BTreeMap::new(),
            rubrics: BTreeMap::new(),
            checks: CheckSettings::default(),
            online: Vec::new(),
            daily_usd: Money::from_usd(5.0),
            daily_calls: 10_000,
            concurrency: NonZeroU8::MIN.saturating_add(3),
            timeout: Period(Nanos::seconds(120)),
            retries: 3,
        }
    }
}

/// Which runs are judged as they finish.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct OnlineRule {
    pub filter: FilterText,
    pub sample: Share,
    pub model: Option<String>,
    pub judges: Vec<String>,
}

/// Kept as text, since `since:` moves with the clock.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct FilterText(pub String);

impl TryFrom<String> for FilterText {
    type Error = hopscope_model::filter::FilterError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Filter::parse(&text, clock::now()).map(|_| Self(text))
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let settings = Self::deserialize(deserializer)?;
        settings.validate().map_err(de::Error::custom)?;
        Ok(settings)
    }
}

impl Settings {
    pub fn patience(&self) -> Patience {
        Patience { timeout: self.timeout.0, retries: self.retries }
    }

    fn validate(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.daily_usd >= Money(0), "eval.daily_usd must be 0 or more");
        anyhow::ensure!(self.timeout.0 > Nanos::ZERO, "eval.timeout must be more than 0");
        Plan::new(&[], &self.rubrics)?;
        for rule in &self.online {
            anyhow::ensure!(rule.model.is_some() || self.judge.is_some(), "eval.online needs a model, or eval.judge");
            Plan::new(&rule.judges, &self.rubrics)?;
        }
        Ok(())
    }
}
