//! End-to-end tests of transfer.
