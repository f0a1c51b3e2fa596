//! End-to-end tests of alerts.
