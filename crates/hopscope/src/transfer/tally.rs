//! What was imported or exported.

use hopscope_ingest::Signal;
use serde::Serialize;

use crate::wording::counted;

#[derive(Default, Serialize)]
pub struct Tally {
    pub spans: u64,
    pub log_records: u64,
    pub annotations: u64,
}

impl Tally {
    pub fn of(&mut self, signal: Signal) -> &mut u64 {
        match signal {
            Signal::Traces => &mut self.spans,
            Signal::Logs => &mut self.log_records,
        }
    }

    pub fn describe(&self) -> String {
        let others = [(self.log_records, "log record"), (self.annotations, "annotation")];
        let others = others
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| format!(", {}", counted(count, noun)));
        counted(self.spans, "span") + &others.collect::<String>()
    }
}
