//! What the tests share.

pub mod corpus;
mod server;
mod span;
mod storage;

use std::time::{Duration, Instant};

pub use serde_json::{Value, json};
pub use server::*;
pub use span::*;
pub use storage::Storage;

/// Polls until `check` gives something. The limit is far beyond any real delay, so nothing here is timed.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

/// One field of each item of a JSON array.
pub fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap_or_else(|| panic!("not an array: {items}")).iter().map(|item| item[field].clone()).collect()
}
