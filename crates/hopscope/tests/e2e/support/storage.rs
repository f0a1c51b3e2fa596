//! Where a test's server keeps its data.

use std::path::Path;

pub struct Storage {
    /// For `hopscope serve`.
    pub arguments: Vec<String>,
}

impl Storage {
    pub fn new(home: &Path) -> Self {
        Self { arguments: vec!["--data".into(), home.join("data").display().to_string()] }
    }
}
