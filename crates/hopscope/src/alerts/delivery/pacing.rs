//! When alike alerts may be sent: the first few at once, and a storm at widening intervals.

use std::collections::BTreeMap;

use hopscope_model::{Nanos, Timestamp};
use serde::{Deserialize, Serialize};

const FIRST_HOLD: Nanos = Nanos::seconds(5);
/// Further groups are paced only by the pause between messages.
const MAX_GROUPS: usize = 500;

#[derive(Default, Serialize, Deserialize)]
pub struct Pacing(BTreeMap<String, Group>);

#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    pub alerts: u64,
    pub latest_alert: String,
    sent_at: Timestamp,
    /// Zero until it is a storm.
    hold: Nanos,
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub burst: u64,
    pub calm_after: Nanos,
}

impl Pacing {
    pub fn held_until(&self, group: &str) -> Timestamp {
        self.0.get(group).map_or(Timestamp::default(), |group| group.sent_at + group.hold)
    }

    /// So many of a group's alerts are being sent, the oldest of them from `waiting_since`.
    pub fn note(
        &mut self,
        name: &str,
        alerts: u64,
        latest: &str,
        waiting_since: Timestamp,
        now: Timestamp,
        pace: Pace,
    ) {
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(name) {
            return;
        }
        let had_to_wait = waiting_since < self.held_until(name);
        let group = self.0.entry(name.into()).or_default();
        (group.alerts, group.latest_alert, group.sent_at) = (group.alerts + alerts, latest.into(), now);
        if group.alerts >= pace.burst {
            let hold = if had_to_wait { group.hold + group.hold } else { Nanos(group.hold.0 / 2) };
            group.hold = hold.max(FIRST_HOLD).min(pace.calm_after);
        }
    }

    pub fn next_calm(&self, pace: Pace) -> Option<Timestamp> {
        self.0.values().map(|group| group.sent_at + pace.calm_after).min()
    }

    /// Forgets the groups that have gone quiet, and gives those that were storms. No notice may be due.
    pub fn take_calmed(&mut self, now: Timestamp, pace: Pace) -> Vec<Group> {
        let calmed = self.0.extract_if(.., |_, group| group.sent_at + pace.calm_after <= now);
        calmed.map(|(_, group)| group).filter(|group| group.alerts > pace.burst).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACE: Pace = Pace { burst: 10, calm_after: Nanos::seconds(300) };

    /// The seconds at which messages leave, if an alert comes at each of `arrivals`.
    fn messages(pacing: &mut Pacing, arrivals: &[i64]) -> Vec<i64> {
        let at = |second| Timestamp(0) + Nanos::seconds(second);
        let (mut waiting, mut sent) = (Vec::new(), Vec::new());
        for second in 0..4000 {
            waiting.extend(arrivals.iter().filter(|arrival| **arrival == second));
            if !waiting.is_empty() && pacing.held_until("g") <= at(second) {
                pacing.note("g", waiting.len() as u64, "id", at(waiting[0]), at(second), PACE);
                waiting.clear();
                sent.push(second);
            }
        }
        sent
    }

    #[test]
    fn a_storm_is_sent_at_widening_intervals_and_then_calms() {
        let mut pacing = Pacing::default();
        let arrivals: Vec<i64> = (0..1000).map(|count| count / 10).collect();
        assert_eq!(messages(&mut pacing, &arrivals), [0, 5, 15, 35, 75, 155]);
        let calm = pacing.next_calm(PACE).unwrap();
        assert!(pacing.take_calmed(calm - Nanos(1), PACE).is_empty());
        assert_eq!(pacing.take_calmed(calm, PACE)[0].alerts, 1000);
    }

    #[test]
    fn a_trickle_is_never_held() {
        let arrivals: Vec<i64> = (0..50).map(|count| count * 60).collect();
        assert_eq!(messages(&mut Pacing::default(), &arrivals), arrivals);
    }
}
