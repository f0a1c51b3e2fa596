//! `[bodies]` and `[retention]`, and what they come to for one project.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use hopscope_eval::OVERALL;
use hopscope_model::{Nanos, Period, ProjectName, Score, stable_hash};
use serde::Deserialize;

use crate::config::Config;
use crate::sampling::Share;

const GRACE: Nanos = Nanos::seconds(3600);
/// `overall` runs from 1 to 5.
const LOW_OVERALL: f64 = 3.0;
/// Thumbs, checks and most other scores run from 0 to 1.
const LOW_OTHERWISE: f64 = 0.5;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BodySettings {
    sample: Option<Share>,
    grace: Option<Period>,
    low_score: BTreeMap<String, f64>,
    max_age: Option<Period>,
    projects: BTreeMap<ProjectName, ProjectBodies>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct ProjectBodies {
    sample: Option<Share>,
    grace: Option<Period>,
    low_score: BTreeMap<String, f64>,
    max_age: Option<Period>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RetentionSettings {
    max_age: Option<Period>,
    max_disk_mb: Option<NonZeroU32>,
    projects: BTreeMap<ProjectName, ProjectRetention>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct ProjectRetention {
    max_age: Option<Period>,
    max_disk_mb: Option<NonZeroU32>,
}

/// The projects that have settings of their own.
pub fn named_projects(config: &Config) -> impl Iterator<Item = &ProjectName> {
    config.bodies.projects.keys().chain(config.retention.projects.keys())
}

/// Ages count from when a run's last span arrived.
pub struct Policy {
    pub sample: Share,
    pub grace: Nanos,
    pub low_score: BTreeMap<String, f64>,
    pub bodies_max_age: Option<Nanos>,
    pub max_age: Option<Nanos>,
    pub max_disk_mb: Option<NonZeroU32>,
}

impl Policy {
    pub fn of(Config { bodies, retention, .. }: &Config, project: &ProjectName) -> Self {
        let own_bodies = bodies.projects.get(project).cloned().unwrap_or_default();
        let own = retention.projects.get(project).cloned().unwrap_or_default();
        Self {
            sample: own_bodies.sample.or(bodies.sample).unwrap_or_default(),
            grace: own_bodies.grace.or(bodies.grace).map_or(GRACE, |period| period.0),
            low_score: bodies.low_score.clone().into_iter().chain(own_bodies.low_score).collect(),
            bodies_max_age: own_bodies.max_age.or(bodies.max_age).map(|period| period.0),
            max_age: own.max_age.or(retention.max_age).map(|period| period.0),
            max_disk_mb: own.max_disk_mb.or(retention.max_disk_mb),
        }
    }

    /// How many bytes are to go: down to nine tenths of the cap, so that it is not hit again at once.
    pub fn excess(&self, disk_bytes: u64) -> u64 {
        let cap = self.max_disk_mb.map(|megabytes| u64::from(megabytes.get()) << 20);
        cap.filter(|cap| disk_bytes > *cap).map_or(0, |cap| disk_bytes - cap / 10 * 9)
    }

    pub fn is_low(&self, score: &Score) -> bool {
        let usual = if score.name == OVERALL { LOW_OVERALL } else { LOW_OTHERWISE };
        score.value.is_some_and(|value| value < self.low_score.get(score.name.as_str()).copied().unwrap_or(usual))
    }

    /// Changes with whatever decides which runs sampling spares.
    pub fn sampling_fingerprint(&self) -> u64 {
        stable_hash(format!("{} {:?}", self.sample.0, self.low_score))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(config: &str, project: &str) -> Policy {
        Policy::of(&toml::from_str(config).unwrap(), &project.parse().unwrap())
    }

    #[test]
    fn a_project_overrides_only_what_it_names() {
        let config = "bodies = {sample = 0.5, grace = '1m', projects.shop.sample = 0}\nretention.max_age = '1h'";
        let (shop, other) = (policy(config, "shop"), policy(config, "other"));
        assert_eq!((shop.sample, other.sample), (Share(0.0), Share(0.5)));
        assert_eq!((shop.grace, shop.max_age), (Nanos::seconds(60), Some(Nanos::seconds(3600))));
        assert!(toml::from_str::<Config>("bodies.sample = 5").is_err());
    }
}
