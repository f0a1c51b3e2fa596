#![no_main]

use hopscope_ingest::{Encoding, Signal};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    hopscope_fuzz::ingest(Signal::Traces, Encoding::Protobuf, body);
    hopscope_fuzz::ingest(Signal::Logs, Encoding::Protobuf, body);
});
