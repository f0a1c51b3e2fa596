//! Checks, judges, datasets and replay for Hopscope.
