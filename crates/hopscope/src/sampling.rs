//! Picks a share of all runs. Judging and retention pick alike, so a smaller share lies within a larger.

use hopscope_model::{TraceId, stable_hash};
use serde::Deserialize;

/// From 0 to 1, and all runs by default.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl Share {
    pub const ALL: Self = Self(1.0);

    /// By a hash of the id, since a sender's ids need not be random.
    pub fn includes(self, run: TraceId) -> bool {
        ((stable_hash(run.to_bytes()) >> 11) as f64) < self.0 * (1_u64 << 53) as f64
    }
}

impl Default for Share {
    fn default() -> Self {
        Self::ALL
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&share) { Ok(Self(share)) } else { Err(format!("sample is from 0 to 1, not {share}")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_in_sequence_are_sampled_at_the_rate() {
        let count = |share| (1..=10_000).filter_map(TraceId::new).filter(|run| Share(share).includes(*run)).count();
        assert_eq!((count(0.0), count(1.0)), (0, 10_000));
        assert!((900..1100).contains(&count(0.1)));
    }
}
