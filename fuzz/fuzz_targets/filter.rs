#![no_main]

use hopscope_model::{Filter, Timestamp};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Filter::parse(text, Timestamp(1_800_000_000_000_000_000)) {
        Ok(filter) => drop((filter.time_range(), filter.classes())),
        // The dashboard underlines this range.
        Err(error) => assert!(error.range.start <= error.range.end && error.range.end <= text.chars().count()),
    }
});
