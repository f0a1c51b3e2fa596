//! A run's clues as one small value.

use foldhash::HashMap;
use hopscope_model::{Clue, ClueKey, Evidence, Relation, Run, RunSummary, SpanId, Text, Timestamp};
use serde::{Deserialize, Serialize};

use crate::facts::Facts;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct PackedClues(Vec<PackedClue>);

#[derive(Debug, Serialize, Deserialize)]
struct PackedClue {
    /// Counts from that of the clue before.
    period: i64,
    hash: [u8; 8],
    evidence: Evidence,
    side: Relation,
    detail: u64,
    site: Site,
}

/// A clue's span, times and agent.
#[derive(Debug, Serialize, Deserialize)]
enum Site {
    /// The same as those of the run's span with this index.
    Span(usize),
    /// Times count from the run's start.
    Other { span_id: SpanId, start: i64, end: i64, agent: Option<Text> },
}

impl PackedClues {
    pub fn of(clues: &[Clue], run: &Run) -> Self {
        let indexes: HashMap<_, _> = run.spans.iter().enumerate().map(|(at, span)| (span.span_id, at)).collect();
        let site = |clue: &Clue| {
            let (origin, span_id) = (run.summary.start_time, clue.span_id);
            let same = indexes.get(&span_id).copied().filter(|at| {
                let span = &run.spans[*at];
                let start = origin + span.start_ms;
                (start, start + span.duration_ms.unwrap_or_default(), &span.agent)
                    == (clue.start, clue.end, &clue.agent)
            });
            let [start, end] = [clue.start, clue.end].map(|time| time.0.wrapping_sub(origin.0));
            same.map_or_else(|| Site::Other { span_id, start, end, agent: clue.agent.clone() }, Site::Span)
        };
        let mut period = 0;
        let packed = clues.iter().map(|clue| PackedClue {
            period: clue.key.period.wrapping_sub(std::mem::replace(&mut period, clue.key.period)),
            hash: clue.key.hash.to_le_bytes(),
            evidence: clue.evidence,
            side: clue.side,
            detail: clue.detail,
            site: site(clue),
        });
        Self(packed.collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = ClueKey> {
        let mut period = 0_i64;
        self.0.iter().map(move |clue| {
            period = period.wrapping_add(clue.period);
            ClueKey { period, hash: u64::from_le_bytes(clue.hash) }
        })
    }

    pub fn unpack(&self, run: &RunSummary, facts: &Facts) -> impl Iterator<Item = Clue> {
        self.0.iter().zip(self.keys()).filter_map(|(clue, key)| {
            let (span_id, [start, end], agent) = match &clue.site {
                Site::Span(at) => {
                    let span = facts.spans.get(*at)?;
                    let start = run.start_time + span.start;
                    (span.id, [start, start + span.duration.unwrap_or_default()], facts.name(span.agent).cloned())
                }
                Site::Other { span_id, start, end, agent } => {
                    (*span_id, [start, end].map(|time| Timestamp(time.wrapping_add(run.start_time.0))), agent.clone())
                }
            };
            let PackedClue { evidence, side, detail, .. } = *clue;
            Some(Clue { key, trace_id: run.trace_id, span_id, evidence, side, start, end, agent, detail })
        })
    }
}
